"""Leave-one-out and WAIC for an adaptive network, from the draws of its chains.

Given the centres and widths, the weights are Gaussian, so each draw has a fixed basis's exact
answers. Only the centres and widths are then reweighted to leave an example out, by

    1 / p(y_i | the basis, the other examples) ∝ exp(r² / 2T(1 - H)) / √(1 - H).

That is the integrated importance sampling of Li, Qiu, Zhang and Feng (2016). Uneven weights get the
Pareto smoothing of Vehtari, Simpson, Gelman, Yao and Gabry (2024), and its warning.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.models.adaptive.potential import AdaptivePotential, place
from simulate.numerics.activations import activate
from simulate.numerics.elementary import log
from simulate.numerics.lanes import LANES, load, matrix, stack, store
from simulate.numerics.leverages import left_out, leverages, penalty, residuals
from simulate.numerics.linalg import copy
from simulate.tasks.energy import SummedEnergy
from theory.arrays import Array
from theory.compiling.jit import kernel

MOST_PARETO_K = 0.7
_EVEN = 0.8  # the effective share of the draws, above which weights need no smoothing
_ERROR, _SQUARE, _PENALTY = range(3)  # the rows of `_Tile.sums`


class Criteria(NamedTuple):
    """Means over the examples, as for a fixed basis.

    Attributes:
        pareto_k: The largest of the examples that were smoothed, or 0. Once one is over
            MOST_PARETO_K no more are, and `left_out` is NaN.
    """

    left_out: float
    penalty: float
    pareto_k: float


class _Bases(NamedTuple):
    """Over draws: the units as `SummedEnergy` places them, and the Gaussian of their amplitudes."""

    centres: Array
    sharpness: Array
    means: Array
    roots: Array  # of its covariance


class _Tile(NamedTuple):
    """Some examples, along the rows of each array."""

    inputs: Array
    features: Array  # a row for each unit, and then the labels
    log_weights: Array  # a row for each draw
    left_out: Array  # likewise
    sums: Array  # over draws: of ⟨e⟩ and its square, less the first draw's, and of Var(e)/T
    first: Array


def criteria_of(
    potential: AdaptivePotential, positions: Array, beta: float, stop: Array
) -> Criteria:
    """From draws over (draw, coordinate), in memory that does not grow with the examples."""
    energy = potential.training
    assert isinstance(energy, SummedEnergy)
    draws, (units, inputs) = len(positions), potential.units.centres.shape
    bases = _Bases(
        centres=np.zeros((draws, units, inputs)),
        sharpness=np.zeros((draws, units)),
        means=np.zeros((draws, units)),
        roots=stack(draws, units, units + 1),
    )
    _condition(potential._replace(collapsed=True), positions, beta, bases)

    longest = int(energy.sizes.max())
    log_weights, left_outs = matrix(draws, longest), matrix(draws, longest)
    errors = penalties = worst = 0.0
    for inputs_of, outputs, size in zip(energy.inputs, energy.outputs, energy.sizes, strict=True):
        if stop[0]:
            raise InterruptedError("the criteria were not finished")
        tile = _Tile(inputs_of, outputs, log_weights, left_outs, matrix(3, size), matrix(1, size))
        _weigh(bases, tile, size, 1 / beta)
        mean, square, within = tile.sums[:, :size] / draws
        penalties += np.sum(within + beta * (square - mean**2))
        if worst <= MOST_PARETO_K:
            error, pareto_k = _reweighted(left_outs[:, :size], log_weights[:, :size])
            errors += error
            worst = max(worst, pareto_k)
    count = energy.sizes.sum()
    return Criteria(
        errors / count if worst <= MOST_PARETO_K else math.nan, penalties / count, worst
    )


def _reweighted(values: Array, logs: Array) -> tuple[float, float]:
    """From arrays over (draw, example): the sum of the examples' means, and the largest k̂."""
    from arviz_stats.base import array_stats  # slow to import

    if not np.isfinite(peaks := logs.max(axis=0)).all():
        return math.nan, math.inf
    weights = np.exp(logs - peaks)
    weights /= weights.sum(axis=0)
    shares = 1 / (len(weights) * np.einsum("ij,ij->j", weights, weights))
    worst = 0.0
    for example in np.argsort(shares)[: np.sum(shares < _EVEN)]:
        try:
            with np.errstate(all="ignore"):  # ArviZ takes the log likelihood, and negates it
                smoothed, pareto_k = array_stats.psislw(-logs[:, example], r_eff=1.0)
        except ValueError:  # the largest weights are all one draw, at which a chain was stuck
            return math.nan, math.inf
        weights[:, example] = np.exp(smoothed)
        if (worst := max(worst, np.nan_to_num(pareto_k, nan=math.inf))) > MOST_PARETO_K:
            break
    return float(np.einsum("ij,ij->", weights, values)), float(worst)


@kernel
def _condition(potential: AdaptivePotential, positions: Array, beta: float, out: _Bases) -> None:
    units, inputs = potential.units.centres.shape
    for draw in range(len(positions)):
        place(potential, positions[draw], beta)
        for unit in range(units):
            out.sharpness[draw, unit] = potential.units.sharpness[unit]
            out.means[draw, unit] = potential.amplitudes[unit]
            copy(potential.inverse[unit], out.roots[draw, unit])
            for d in range(inputs):
                out.centres[draw, unit, d] = potential.training.centres[unit, d]  # type: ignore[attr-defined]


@kernel
def _weigh(bases: _Bases, tile: _Tile, count: int, temperature: float) -> None:
    units, features, sums = bases.means.shape[1], tile.features, tile.sums
    for draw in range(len(bases.means)):
        for unit in range(units):
            centre, sharpness = bases.centres[draw, unit], bases.sharpness[draw, unit]
            activate(tile.inputs, count, centre, sharpness, scale=1.0, out=features[unit])
        for n in range(0, count, LANES):
            leverage = leverages(bases.roots[draw], features, units, n) * (1 / temperature)
            residual = residuals(bases.means[draw], features, units, n)
            kept = 1.0 - leverage
            log_weight = residual * residual * (1 / temperature) / kept - log(kept)
            store(tile.log_weights, draw, n, 0.5 * log_weight)
            store(tile.left_out, draw, n, left_out(residual, leverage, temperature))

            error = 0.5 * (residual * residual + temperature * leverage)
            if draw == 0:
                store(tile.first, 0, n, error)
            error -= load(tile.first, 0, n)
            store(sums, _ERROR, n, load(sums, _ERROR, n) + error)
            store(sums, _SQUARE, n, load(sums, _SQUARE, n) + error * error)
            within = penalty(residual, leverage, temperature)
            store(sums, _PENALTY, n, load(sums, _PENALTY, n) + within)
