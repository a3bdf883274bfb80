"""How Numba's kernels are compiled and cached, and the fingerprints that name their code."""
