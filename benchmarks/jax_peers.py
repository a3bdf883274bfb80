"""JAX and BlackJAX on the fixed basis: float64, `lax.scan`, batched, whitened and tuned."""

import functools
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import cases
from benchmarks.cases import Attempt, effective_samples, over_sets, timed
from benchmarks.numpy_peers import (
    EXAMPLES,
    RIDGE,
    SIGMA,
    TEMPERATURE,
    UNITS,
    WEIGHTS,
    grams,
    measure,
    whitened,
)

jax.config.update("jax_enable_x64", True)


def _sampler(method: str, curvature: Any) -> Any:
    @jax.custom_jvp
    def log_density(position: Any) -> Any:
        return -position @ (curvature @ position) / 2

    @log_density.defjvp
    def _(positions: Any, changes: Any) -> Any:  # or the gradient would cost a second product
        downhill = -curvature @ positions[0]
        return downhill @ positions[0] / 2, downhill @ changes[0]

    if method == "mala":
        return blackjax.mala(log_density, 0.42)
    if method == "metropolis":
        walk = blackjax.mcmc.random_walk.normal(jnp.full(UNITS, 0.4))
        return blackjax.additive_step_random_walk(log_density, walk)
    if method == "hmc":  # a quarter turn, after which squares are uncorrelated
        return blackjax.hmc(log_density, np.pi / 8, jnp.ones(UNITS), 4)
    return blackjax.nuts(log_density, 0.6, jnp.ones(UNITS))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _chains(method: str, steps: int, thin: int, key: Any, *whitened: Any) -> Any:
    """(ε, E) over (draw, set, chain). Chains start in equilibrium, and so need no warm-up."""
    (curvatures, slopes, origins), shape = whitened, (cases.SETS, cases.CHAINS)

    def on_all(work: Any, *arguments: Any) -> Any:
        def on_a_set(curvature: Any, *own: Any) -> Any:
            return jax.vmap(getattr(_sampler(method, curvature), work))(*own)

        return jax.vmap(on_a_set)(curvatures, *arguments)

    def step(states: Any, key: Any) -> Any:
        return on_all("step", jax.random.split(key, shape), states)[0], None

    def draw(states: Any, key: Any) -> Any:
        states, _ = jax.lax.scan(step, states, jax.random.split(key, thin))
        return states, measure(states.position, slopes, origins[:, None])

    first, rest = jax.random.split(key)
    states = on_all("init", jax.random.normal(first, (*shape, UNITS)))
    return jax.lax.scan(draw, states, jax.random.split(rest, steps // thin))[1]


def _eps(seed: int, method: str, steps: int, thin: int, generator: str = "threefry2x32") -> Any:
    key = jax.random.key(seed, impl=generator)
    return np.asarray(_chains(method, steps, thin, key, *whitened(seed, cases.SETS)))[..., 0]


def steps(seed: int, method: str, generator: str) -> Attempt:
    eps, seconds = timed(lambda: _eps(seed, method, cases.STEPS, cases.THIN[method], generator))
    return over_sets(cases.SETS * cases.CHAINS * cases.STEPS / seconds, eps.mean(axis=(0, 2)))


def fixed_ess(seed: int, method: str, generator: str) -> Attempt:
    length = cases.STEPS // (8 if method == "nuts" else 1)
    eps, seconds = timed(lambda: _eps(seed, method, length, 1, generator))
    ess = sum(effective_samples(one) for one in eps.transpose(1, 2, 0))
    return over_sets(ess / seconds, eps.mean(axis=(0, 2)))


@jax.jit
def _relax(key: Any, curvature: Any, slope: Any) -> Any:
    """ε over (time, set, chain), from zero weights: two half steps, and a whole one of a copy."""
    size = cases.RELAXATION["step"] * TEMPERATURE / EXAMPLES

    def move(position: Any, noises: Any, size: float) -> Any:
        gradient = position @ curvature + slope
        return position - size * gradient + (size / 2) ** 0.5 * noises

    def step(state: Any, key: Any) -> Any:
        path, noise, coarse, coarse_noise = state
        first, second = jax.random.normal(key, (2, *path.shape))
        path = move(move(path, noise + first, size / 2), first + second, size / 2)
        both = (first + second) / 2**0.5
        return (path, second, move(coarse, coarse_noise + both, size), both), None

    misses = jnp.broadcast_to(-WEIGHTS, (cases.SETS, cases.CHAINS, UNITS))
    state, found = (misses, 0 * misses, misses, 0 * misses), []
    for length in np.diff(cases.RELAXATION["times"], prepend=0) / cases.RELAXATION["step"]:
        key, own = jax.random.split(key)
        state, _ = jax.lax.scan(step, state, jax.random.split(own, round(length)))
        found.append(((state[0] @ SIGMA) * state[0]).sum(axis=-1) / 2)
    return jnp.stack(found)


def relaxation(seed: int, generator: str) -> Attempt:
    def last_errors() -> Any:
        curvature = grams(np.random.default_rng(seed), cases.SETS, EXAMPLES) + RIDGE * np.eye(UNITS)
        key = jax.random.key(seed, impl=generator)
        return np.asarray(_relax(key, curvature / TEMPERATURE, RIDGE * WEIGHTS / TEMPERATURE))[-1]

    eps, seconds = timed(last_errors)
    count = 3 * cases.RELAXATION["times"][-1] / cases.RELAXATION["step"]
    return over_sets(eps.size * count / seconds, eps.mean(axis=1))


def first_result() -> Attempt:
    """As many MALA steps as ours takes by default."""
    return over_sets(0, _eps(0, "mala", 2304, cases.THIN["mala"]).mean(axis=(0, 2)))
