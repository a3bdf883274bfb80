"""Where chains begin."""

import math
from collections.abc import Sequence

import numpy as np

from simulate.mcmc.chains import Chains
from simulate.mcmc.potential import Density
from simulate.mcmc.samplers.sampler import Sampler
from simulate.mcmc.settings import Settings
from simulate.mcmc.tempering import first_ladder
from simulate.numerics.lanes import padded_copy
from simulate.numerics.streams import Key, normals, streams


def first_chains(
    density: Density, sampler: Sampler, settings: Settings, keys: Sequence[Key]
) -> Chains:
    """Chains with a first guess at their steps, metric and ladder. Each system has a key."""
    dimension, count = density.dimension, settings.chains
    betas = np.array([density.beta])
    if settings.tempering:
        betas = first_ladder(density.beta, density.prior_beta, dimension)
    shape = density.systems, count, len(betas)

    for_starting = streams((*key, count) for key in keys)
    positions = density.starts(for_starting, count * len(betas)).reshape(*shape, dimension)
    momenta = normals(for_starting, count, len(betas), dimension)

    guess = sampler.first_size(dimension) / density.stiffness(betas) ** sampler.size_power
    metrics = np.empty((*shape, 0, 0))
    if settings.precondition and not density.gaussian:
        metrics = padded_copy(np.tile(np.diag(density.scales), (*shape, 1, 1)))
    own = streams((*key, chain) for key in keys for chain in range(count))
    return Chains(
        dimension=dimension,
        time_scale=1.0 if settings.precondition else math.inf,
        positions=padded_copy(positions),
        momenta=padded_copy(momenta),
        step_sizes=np.full(shape, settings.step_size or guess[:, None]),
        metrics=metrics,
        headings=np.zeros(shape, dtype=np.int64),
        betas=betas,
        streams=own.reshape(len(keys), count, *own.shape[1:]),
    )
