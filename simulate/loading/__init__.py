"""From what people write to a `Spec` or a `Study`.

    sources -> documents (names and ranges) -> overriding -> resolving, or varying for a study

`reopening` takes a spec that was resolved before back to the keys that were given for it.
"""
