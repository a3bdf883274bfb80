"""A fixed basis, whose energy is quadratic in the weights.

    examples -> statistics -> gaussian -> closed_form        (`exact`)
                statistics ------------> relaxation          (`exact`, in time)
                statistics ------------> potential           (the samplers)

`rare_sets` offers the first line to `splitting`, as a function of the examples.
The samplers take only their coordinates from `gaussian`, so they are a check on it.
"""
