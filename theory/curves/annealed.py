"""The annealed approximation, with the residual on an example taken to be Gaussian."""

import functools
import math

import numpy as np
from scipy.special import softmax

from theory.arrays import Array
from theory.curves.high_temperature import excess_at_load, log_volume, parts_at_load
from theory.curves.prediction import PERFECT, Errors, curve, interpolates_exactly
from theory.no_answer import Diverges, NoAnswer
from theory.students.linear_model import LinearModel

_FEWEST_STEPS, _LONGEST_STEP = 200, 0.15  # in ln τ
_LOG_LOAD_RANGE = 300.0
_NEGLIGIBLE = 45.0  # in ln of the weight


@curve
def annealed(basis: LinearModel, examples: float, temperature: float) -> Errors:
    """The annealed approximation, which averages Z over the sets before taking its logarithm.

    If the residual on an example is Gaussian, the weights have the density

        p(a) [1 + (2ε(a) + s²) / T]^(-P/2),

    a mixture of high-T densities. With a flat prior, ε_g = ε₀ + k (T + 2ε₀ + s²) / 2(P - k - 2).
    It favours sets that happen to be easy, so its ε_t is far too low at small T.

    The density is that of a fit to labels whose noise has the variance T + 2ε + s². The mean
    predictor keeps the part of that fit's scatter which is not due to T.
    """
    if interpolates_exactly(basis, examples, temperature):
        return PERFECT
    rank, misfit = basis.rank, basis.unexplained
    if basis.flat:
        if examples <= rank + 2:
            raise Diverges(f"with a flat prior the annealed mean needs P > k + 2 = {rank + 2}")
        excess = rank * (temperature + misfit) / (2 * (examples - rank - 2))
        bayes = excess * misfit / (temperature + misfit)
        work = rank + (examples - rank) * misfit / (temperature + misfit)
    else:
        loads, weights = _mixture(basis, examples, temperature)
        excesses = excess_at_load(basis, loads)
        excess = float(weights @ excesses)
        work = float(weights @ (loads * (misfit + 2 * excesses)))
        bias, unlearnt, scatter = (weights @ part for part in parts_at_load(basis, loads))
        bayes = bias + scatter * (misfit + 2 * bias) / (
            temperature + misfit + 2 * (bias + unlearnt)
        )
    return Errors(excess, excess_bayes=bayes, eps_t=temperature * work / (2 * examples))


def _mixture(basis: LinearModel, examples: float, temperature: float) -> tuple[Array, Array]:
    """The trapezium rule in ln τ for the weight τ^(P/2) exp(-τ (T + s²) / 2) Z₀(load τ).

    The peak's width runs from tens down to P^(-1/2), so the grid closes in on it.
    """
    low, high = -_LOG_LOAD_RANGE, _LOG_LOAD_RANGE
    while True:
        logs, volumes, excesses = _on_grid(basis, low, high)
        loads, steps = np.exp(logs), len(logs) - 1
        decay = loads * (temperature + basis.unexplained) / 2
        log_weights = examples / 2 * (logs - logs.mean()) - decay + volumes
        # The excess can grow by many orders towards small loads, and make a faint tail count.
        log_terms = log_weights + np.log(excesses + np.finfo(float).tiny)
        (live,) = np.nonzero(
            (log_weights >= log_weights.max() - _NEGLIGIBLE)
            | (log_terms >= log_terms.max() - _NEGLIGIBLE)
        )
        first, last = max(live[0] - 1, 0), min(live[-1] + 1, steps)
        if max(-logs[first], logs[last]) == _LOG_LOAD_RANGE:
            raise NoAnswer("the annealed integral reaches beyond the range of float64")
        if last - first > steps // 2:
            return loads, softmax(log_weights)
        low, high = logs[first], logs[last]


@functools.lru_cache(maxsize=32)  # the first grid is the longest, and is the same at every P and T
def _on_grid(basis: LinearModel, low: float, high: float) -> tuple[Array, Array, Array]:
    """Values of ln τ from `low` to `high`, with `log_volume` and the excess error at each."""
    logs = np.linspace(low, high, 1 + max(_FEWEST_STEPS, math.ceil((high - low) / _LONGEST_STEP)))
    return logs, log_volume(basis, np.exp(logs)), excess_at_load(basis, np.exp(logs))
