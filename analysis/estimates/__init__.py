"""Every number that is estimated from samples, with its error and whether it can be trusted."""
