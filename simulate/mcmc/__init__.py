"""Samplers, and the driver that warms them up, tunes, measures and diagnoses them."""
