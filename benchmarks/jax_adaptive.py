"""JAX and BlackJAX on the adaptive network: float64, `lax.scan`, and exponents as one product."""

import functools
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.mclmc_adaptation import MCLMCAdaptationState
from blackjax.mcmc import adjusted_mclmc_dynamic
from jax.scipy.linalg import solve_triangular

from benchmarks import cases
from benchmarks.cases import Attempt, over_draws, timed

jax.config.update("jax_enable_x64", True)

_TEMPERATURE = cases.ADAPTIVE["sweep"]["temperature"]
_MCLMC_STEPS, _MCLMC_THIN = 16.0, 4  # of integration in a proposal, and proposals in a draw
_STUDENT, _PRIOR = cases.ADAPTIVE["student"], cases.ADAPTIVE["prior"]
_COUNT, _INPUTS = _STUDENT["centres"].shape
_LOG_WIDTHS = np.full(_COUNT, np.log(_STUDENT["widths"]))
_TARGET = np.concatenate(
    [cases.ADAPTIVE["target"]["weights"], _STUDENT["centres"].ravel(), _LOG_WIDTHS]
)


def _outputs(basis: Any, inputs: Any) -> Any:
    centres, log_widths = basis[:-_COUNT].reshape(_COUNT, _INPUTS), basis[-_COUNT:]
    rows = jnp.column_stack([2 * centres, -jnp.ones(_COUNT), -(centres**2).sum(axis=1)])
    return jnp.exp((jnp.exp(-2 * log_widths)[:, None] * rows) @ inputs)


def _energy(position: Any, inputs: Any, labels: Any) -> Any:
    outputs = position[:_COUNT] @ _outputs(position[_COUNT:], inputs) / _COUNT**0.5
    return ((outputs - labels) ** 2).sum() / 2


def _prior(position: Any) -> Any:
    sizes = _COUNT, _COUNT * _INPUTS, _COUNT
    scales = np.repeat([_PRIOR["weights"], _PRIOR["centres"], _PRIOR["log_widths"]], sizes)
    standard = (position - np.repeat([0, 0, _LOG_WIDTHS[0]], sizes)) / scales
    return standard @ standard / 2


def _potential(position: Any, inputs: Any, labels: Any) -> Any:
    return _energy(position, inputs, labels) / _TEMPERATURE + _prior(position)


def _weights_given(basis: Any, inputs: Any, labels: Any) -> tuple[Any, Any, Any]:
    """The Cholesky factor of their precision, that times their mean, and the outputs."""
    features = _outputs(basis, inputs) / _COUNT**0.5
    precision = features @ features.T / _TEMPERATURE + jnp.eye(_COUNT) / _PRIOR["weights"] ** 2
    root = jnp.linalg.cholesky(precision)
    return root, solve_triangular(root, features @ labels / _TEMPERATURE, lower=True), features


def _collapsed(basis: Any, inputs: Any, labels: Any) -> Any:
    """Our energy: U with the weights integrated out."""
    root, pull, _ = _weights_given(basis, inputs, labels)
    free = jnp.log(root.diagonal()).sum() + (labels @ labels / _TEMPERATURE - pull @ pull) / 2
    return free + _prior(jnp.concatenate([jnp.zeros(_COUNT), basis]))


def _energy_given(basis: Any, key: Any, inputs: Any, labels: Any) -> Any:
    root, pull, features = _weights_given(basis, inputs, labels)
    weights = solve_triangular(root.T, pull + jax.random.normal(key, (_COUNT,)))
    return ((weights @ features - labels) ** 2).sum() / 2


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


def _nuts(metric: str, log_density: Any, key: Any, start: Any) -> tuple[Any, Any]:
    """A state after warm-up, and a step from it."""
    if metric == "low-rank":
        adaptation = blackjax.window_adaptation_low_rank(
            blackjax.nuts, log_density, max_rank=len(start) // 2, gradient_based_init=True
        )
    else:
        adaptation = blackjax.window_adaptation(
            blackjax.nuts, log_density, is_mass_matrix_diagonal=False
        )
    (state, tuned), _ = adaptation.run(key, start, num_steps=cases.ADAPTIVE_WARMUP)
    return state, lambda key, state: blackjax.nuts(log_density, **tuned).step(key, state)[0]


def _mclmc(log_density: Any, key: Any, start: Any) -> tuple[Any, Any]:
    """Likewise for adjusted MCLMC, with its own tuning of the step and of a diagonal metric."""
    kernel = adjusted_mclmc_dynamic.build_kernel(
        lambda key, _: jnp.ceil(jax.random.uniform(key) * (2 * _MCLMC_STEPS - 1)).astype(int)
    )
    first, tuning = jax.random.split(key)
    state, tuned, _ = blackjax.adjusted_mclmc_find_L_and_step_size(
        kernel,
        log_density,
        num_steps=5 * _MCLMC_THIN * cases.ADAPTIVE_WARMUP,  # of which a fifth are for tuning
        state=adjusted_mclmc_dynamic.init(start, log_density, first),
        rng_key=tuning,
        target=0.9,
        params=MCLMCAdaptationState(_MCLMC_STEPS * 1e-3, 1e-3, jnp.ones(len(start))),
        diagonal_preconditioning=True,
        target_num_integration_steps=_MCLMC_STEPS,
    )

    def propose(state: Any, key: Any) -> Any:
        return kernel(
            rng_key=key,
            state=state,
            logdensity_fn=log_density,
            step_size=tuned.step_size,
            inverse_mass_matrix=tuned.inverse_mass_matrix,
            integration_steps_params=(tuned.L / tuned.step_size,),
        )[0], None

    return state, lambda key, state: jax.lax.scan(
        propose, state, jax.random.split(key, _MCLMC_THIN)
    )[0]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _energies(method: str, collapsed: bool, key: Any, *data: Any) -> Any:
    def log_density(position: Any) -> Any:
        return -(_collapsed if collapsed else _potential)(position, *data)

    warm, keys = jax.random.split(key)
    warm_up = _mclmc if method == "mclmc" else functools.partial(_nuts, method)
    state, step = warm_up(log_density, warm, jnp.asarray(_TARGET[_COUNT * collapsed :]))

    def draw(state: Any, key: Any) -> Any:
        moving, weighting = jax.random.split(key)
        state = step(moving, state)
        if collapsed:
            return state, _energy_given(state.position, weighting, *data)
        return state, _energy(state.position, *data)

    return jax.lax.scan(draw, state, jax.random.split(keys, cases.ADAPTIVE_STEPS))[1]


def adaptive_ess(seed: int, method: str, collapsed: bool, inputs: Any, labels: Any) -> Attempt:
    """Two chains, one after the other: in a batch, each would wait for the longest trajectory.

    Args:
        method: "mclmc", or the metric of NUTS: "dense" or "low-rank".
    """
    keys, data = jax.random.split(jax.random.key(seed)), (_lifted(inputs), labels)
    chain = _energies.lower(method, collapsed, keys[0], *data).compile()
    return over_draws(*timed(lambda: [np.asarray(chain(key, *data)) for key in keys]))
