"""One step of each sampler, on any potential: the interface in `sampler`, and a file for each."""
