"""The theories on a run's grid, in equilibrium and in time."""
