"""A network whose centres or widths adapt, so that every step passes over the examples."""
