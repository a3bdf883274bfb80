"""The limits on what a spec may ask for. docs/spec.md lists them."""

LARGEST, SMALLEST = 1e30, 1e-30  # so that products of a few values stay inside float64
MAX_INPUTS = 10_000
MAX_UNITS = 4_000
MAX_ADAPTIVE_PARAMETERS = 2_000
MAX_EXAMPLES = 10**12
MAX_POINTS = 10_000  # of a sweep's grid
MAX_EXPERIMENTS = 5_000  # in a study
MAX_TIMES = 1_000
MAX_PIECES = 100  # of a schedule
