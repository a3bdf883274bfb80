"""Running an experiment: cutting it into blocks, and handing those to workers."""
