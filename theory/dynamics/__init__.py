"""The error during training: by Langevin dynamics, and by SGD on fresh examples."""
