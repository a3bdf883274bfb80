"""JAX and BlackJAX at their best: float64, `lax.scan`, batched, whitened, and tuned beforehand."""

import functools
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import cases
from benchmarks.cases import Attempt, effective_samples, over_draws, over_sets, timed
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


def _log_density(position: Any) -> Any:
    return -position @ position / 2


def _sampler(method: str) -> Any:
    if method == "mala":
        return blackjax.mala(_log_density, 0.42)
    if method == "metropolis":
        walk = blackjax.mcmc.random_walk.normal(jnp.full(UNITS, 0.4))
        return blackjax.additive_step_random_walk(_log_density, walk)
    if method == "hmc":  # a quarter turn, after which squares are uncorrelated
        return blackjax.hmc(_log_density, np.pi / 8, jnp.ones(UNITS), 4)
    return blackjax.nuts(_log_density, 0.6, jnp.ones(UNITS))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _chains(method: str, steps: int, thin: int, key: Any, slopes: Any, origins: Any) -> Any:
    """(ε, E) over (draw, set, chain). Chains start in equilibrium, and so need no warm-up."""
    sampler, count = _sampler(method), len(slopes) * cases.CHAINS

    def step(states: Any, key: Any) -> Any:
        return jax.vmap(sampler.step)(jax.random.split(key, count), states)[0], None

    def draw(states: Any, key: Any) -> Any:
        states, _ = jax.lax.scan(step, states, jax.random.split(key, thin))
        positions = states.position.reshape(len(slopes), cases.CHAINS, UNITS)
        return states, measure(positions, slopes, origins[:, None])

    first, rest = jax.random.split(key)
    states = jax.vmap(sampler.init)(jax.random.normal(first, (count, UNITS)))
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
    """ε over (time, set, chain), from zero weights: two half steps, and a whole one of a twin."""
    size = cases.RELAXATION["step"] * TEMPERATURE / EXAMPLES

    def move(position: Any, noises: Any, size: float) -> Any:
        gradient = position @ curvature + slope
        return position - size * gradient + (size / 2) ** 0.5 * noises

    def step(state: Any, key: Any) -> Any:
        path, noise, twin, twin_noise = state
        first, second = jax.random.normal(key, (2, *path.shape))
        path = move(move(path, noise + first, size / 2), first + second, size / 2)
        both = (first + second) / 2**0.5
        return (path, second, move(twin, twin_noise + both, size), both), None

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


_STUDENT, _PRIOR = cases.ADAPTIVE["student"], cases.ADAPTIVE["prior"]
_COUNT, _INPUTS = _STUDENT["centres"].shape
_LOG_WIDTHS = np.full(_COUNT, np.log(_STUDENT["widths"]))
_TARGET = np.concatenate(
    [cases.ADAPTIVE["target"]["weights"], _STUDENT["centres"].ravel(), _LOG_WIDTHS]
)


def _energy(position: Any, inputs: Any, labels: Any) -> Any:
    weights, centres, log_widths = position[:_COUNT], position[_COUNT:-_COUNT], position[-_COUNT:]
    centres = centres.reshape(_COUNT, _INPUTS)
    rows = jnp.column_stack([2 * centres, -jnp.ones(_COUNT), -(centres**2).sum(axis=1)])
    exponents = (jnp.exp(-2 * log_widths)[:, None] * rows) @ inputs
    return ((weights @ jnp.exp(exponents) / _COUNT**0.5 - labels) ** 2).sum() / 2


def _potential(position: Any, inputs: Any, labels: Any) -> Any:
    sizes = _COUNT, _COUNT * _INPUTS, _COUNT
    scales = np.repeat([_PRIOR["weights"], _PRIOR["centres"], _PRIOR["log_widths"]], sizes)
    standard = (position - np.repeat([0, 0, _LOG_WIDTHS[0]], sizes)) / scales
    return (
        _energy(position, inputs, labels) / cases.ADAPTIVE["sweep"]["temperature"]
        + standard @ standard / 2
    )


def _lifted(inputs: Any) -> Any:
    return np.vstack([inputs, (inputs**2).sum(axis=0), np.ones(inputs.shape[1])])


@jax.jit
def _gradients(position: Any, inputs: Any, labels: Any) -> Any:
    def again(last: Any, _: Any) -> Any:  # each depends on the last, or XLA would compute only one
        nudged = position + 1e-300 * (last[0] + last[1])
        return jax.value_and_grad(_potential)(nudged, inputs, labels), None

    return jax.lax.scan(again, (0.0, 0 * position), length=cases.GRADIENTS)[0][1]


def gradient(seed: int, inputs: Any, labels: Any) -> Attempt:
    position = _TARGET + np.repeat([0, 0.01, 0], [_COUNT, _COUNT * _INPUTS, _COUNT])
    slopes, seconds = timed(lambda: np.asarray(_gradients(position, _lifted(inputs), labels)))
    length = float(np.linalg.norm(slopes))
    return Attempt(cases.GRADIENTS / seconds, length, 1e-10 * length)


@functools.partial(jax.jit, static_argnums=0)
def _nuts_energies(dense: bool, key: Any, inputs: Any, labels: Any) -> Any:
    def log_density(position: Any) -> Any:
        return -_potential(position, inputs, labels)

    warm, keys = jax.random.split(key)
    adaptation = blackjax.window_adaptation(
        blackjax.nuts, log_density, is_mass_matrix_diagonal=not dense
    )
    (state, tuned), _ = adaptation.run(warm, jnp.asarray(_TARGET), num_steps=cases.ADAPTIVE_WARMUP)

    def step(state: Any, key: Any) -> Any:
        state, _ = blackjax.nuts(log_density, **tuned).step(key, state)
        return state, _energy(state.position, inputs, labels)

    return jax.lax.scan(step, state, jax.random.split(keys, cases.ADAPTIVE_STEPS))[1]


def adaptive_ess(seed: int, dense: bool, inputs: Any, labels: Any) -> Attempt:
    """Two chains, one after the other: in a batch, each would wait for the longest trajectory."""
    keys, data = jax.random.split(jax.random.key(seed)), (_lifted(inputs), labels)
    chain = _nuts_energies.lower(dense, keys[0], *data).compile()
    return over_draws(*timed(lambda: [np.asarray(chain(key, *data)) for key in keys]))
