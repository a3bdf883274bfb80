"""SGD in JAX: float64, one `lax.scan` over all sets and paths, and gradients written out."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import simulate
import theory
from benchmarks import cases
from benchmarks.cases import Attempt, over_sets, timed

jax.config.update("jax_enable_x64", True)

_PATHS = cases.SETS * cases.CHAINS


def sgd(seed: int, name: str, generator: str, ahead: int) -> Attempt:
    """Random numbers are drawn for `ahead` steps at a time. The last error is not timed."""
    spec = simulate.load_spec(cases.FIXED, cases.sgd_case(name))
    train = _training(spec, ahead)
    key = jax.random.key(seed, impl=generator)
    (weights, centres, log_widths), seconds = timed(lambda: jax.device_get(train(key)))
    networks = map(theory.Network, weights, centres, np.exp(log_widths))
    errors = [theory.generalisation_error(each, spec.target.rule) for each in networks]
    steps = spec.dynamics.times[-1] / spec.dynamics.rate
    return over_sets(_PATHS * steps / seconds, np.reshape(errors, (cases.SETS, -1)).mean(axis=1))


@functools.cache
def _training(spec: simulate.Spec, ahead: int) -> Any:
    student, rate, size = spec.student, spec.dynamics.rate, spec.grid[0].examples
    centres, target = np.array(student.centres), np.array(spec.target.weights)
    sharpness, root = student.widths[0] ** -2, student.units**-0.5
    is_fresh = spec.sweep.ensembles == ("high_t",)

    def examples(key: Any, shape: tuple[int, ...]) -> tuple[Any, Any]:
        """What a step needs of each, and the labels. The exponents are one product."""
        drawn = jax.random.normal(key, (*shape, student.inputs + 1))
        inputs = drawn[..., 1:]
        squares = (inputs**2).sum(axis=-1, keepdims=True) + (centres**2).sum(axis=1)
        features = root * jnp.exp(sharpness * (2 * inputs @ centres.T - squares))
        labels = features @ target + spec.target.noise * drawn[..., 0]
        return inputs if student.adaptive else features, labels

    def fixed_step(state: Any, example: Any) -> Any:
        (weights, *basis), (features, labels) = state, example
        pull = rate * (labels - (weights * features).sum(axis=1))
        return (weights + pull[:, None] * features, *basis), None

    def adaptive_step(state: Any, example: Any) -> Any:
        (weights, places, log_widths), (inputs, labels) = state, example
        offsets, sharp = inputs[:, :, None] - places, jnp.exp(-2 * log_widths)
        exponents = sharp * (offsets**2).sum(axis=1)
        features = root * jnp.exp(-exponents)
        change = rate * (labels - (weights * features).sum(axis=1))[:, None] * features
        force = 2 * change * weights
        places += (force * sharp)[:, None] * offsets
        return (weights + change, places, log_widths + force * exponents), None

    @jax.jit
    def train(key: Any) -> Any:
        of_sets, of_steps = jax.random.split(key)
        rows, labels = examples(of_sets, (cases.SETS * size,))
        first_rows = size * (np.arange(_PATHS) // cases.CHAINS)
        step = adaptive_step if student.adaptive else fixed_step

        def on_a_set(state: Any, picks: Any) -> Any:
            return step(state, (rows[picks], labels[picks]))

        def some_steps(state: Any, key: Any) -> Any:
            if is_fresh:
                return jax.lax.scan(step, state, examples(key, (ahead, _PATHS)))[0], None
            picks = (size * jax.random.uniform(key, (ahead, _PATHS), "float32")).astype("int32")
            return jax.lax.scan(on_a_set, state, first_rows + picks)[0], None

        state = (
            jnp.zeros((_PATHS, student.units)),
            jnp.tile(centres.T, (_PATHS, 1, 1)),
            jnp.tile(np.log(student.widths), (_PATHS, 1)),
        )
        keys = jax.random.split(of_steps, round(spec.dynamics.times[-1] / rate / ahead))
        weights, places, log_widths = jax.lax.scan(some_steps, state, keys)[0]
        return weights, places.mT, log_widths

    return train
