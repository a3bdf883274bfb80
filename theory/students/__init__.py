"""A student facing a population: its best weights, its ε₀, and what the curves need of it."""
