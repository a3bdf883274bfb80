"""A student of endless units under the kernel prior, which is a Gaussian process."""
