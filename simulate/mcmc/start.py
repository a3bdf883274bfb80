"""Where chains begin."""

import numpy as np

from simulate.experiment import SamplerSettings as Sampler
from simulate.mcmc import tuning
from simulate.mcmc.chains import Chains
from simulate.mcmc.landscape import Landscape
from simulate.mcmc.samplers import LANGEVIN, MALA, METHODS
from simulate.numerics.lanes import padded_copy
from simulate.numerics.streams import Key, normals, streams
from theory.networks import Array


def first_chains(landscape: Landscape, name: str, settings: Sampler, key: Key) -> Chains:
    """Chains with streams named by `key`, and the first guess at their steps and ladder."""
    method, dimension, count = METHODS[name], landscape.dimension, settings.chains
    betas = np.array([landscape.beta])
    if settings.tempering:
        betas = tuning.first_ladder(landscape.beta, landscape.prior_beta, dimension)
    shape = count, len(betas)
    own = streams((*key, chain) for chain in range(count + 1))
    positions = landscape.starts(own[count], count * len(betas)).reshape(*shape, dimension)

    power = 1.0 if method.code in (LANGEVIN, MALA) else 0.5  # their h is a length squared
    stiffness: float | Array
    metrics, stiffness = np.empty((*shape, 0, 0)), landscape.stiffness
    if landscape.scales is not None:  # a cautious start, from which warm-up learns
        stiffness = 1 + betas / landscape.prior_beta
        if settings.precondition:
            metrics = padded_copy(np.tile(np.diag(landscape.scales), (*shape, 1, 1)))
    steps = np.full(shape, settings.step_size or method.step(dimension) / stiffness**power)
    positions, momenta = padded_copy(np.array([positions, normals(own[count], *shape, dimension)]))
    headings = np.zeros(shape, dtype=np.int64)
    return Chains(dimension, positions, momenta, steps, metrics, headings, betas, own[:count])
