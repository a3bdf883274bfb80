"""A fixed basis, whose energy is quadratic in the weights.

    examples -> statistics -> gaussian -> closed_form        (`exact`)
                statistics ------------> relaxation          (`exact`, in time)
                statistics ------------> potential           (the samplers)

The samplers take only their coordinates from `gaussian`, so they are a check on it.
"""
