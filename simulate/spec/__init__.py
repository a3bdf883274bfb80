"""The spec as people write it, and how it resolves to an experiment.

loading -> keys (names and overrides) -> written (each value alone) -> resolve (keys together)

For a study, `varying` does the last two for each of its experiments.
"""
