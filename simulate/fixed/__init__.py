"""A fixed basis: each training set reduced to a triangle, and its Gaussian thermal averages."""
