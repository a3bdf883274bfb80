"""A fixed basis, whose energy is quadratic in the weights.

    examples -> statistics -> gaussian -> closed_form        (the method `exact`)
                statistics ------------> potential           (the samplers)

The samplers take only their coordinates from `gaussian`, so they are a check on it.
"""
