"""Solving the cavity equations on a population's nodes, for any `Occupation` of them.

All is in coordinates z with E[zz'] = I. The response G is held as the thermal covariance TG, so
that T = 0 is no special case. The theory in time solves them at complex ridges, where nothing is
conjugated.
"""

from typing import Any, NamedTuple

import numpy as np

from theory.arrays import Array, in_pieces, weighted_gram
from theory.cholesky import Cholesky
from theory.curves.fixed_point import TOLERANCE, fixed_point
from theory.curves.occupations import Occupation
from theory.curves.replica import renormalised_temperature
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel
from theory.students.whitening import Nodes

_FLUCTUATION_NODES = 512
_ROUGH_TOLERANCE = 3e-4
_COSTLY = 10**8  # products in one pass over the nodes, from which the rough tolerance is taken
_COLUMNS = 192
_UNLEARNT = 1e-6  # a share of a mode's way from the prior to the best student
_FEW_MODES = 64  # which cost too little to leave any out
_LEAST_KEPT = 1e-12  # it is 1 less a leverage, so below this it is mostly rounding
_ALONE = "one row alone fixes some weights, so its error when left out is unknown"
_TINY = np.finfo(float).tiny ** 0.5


class Response(NamedTuple):
    """The solution for G. The arrays from `rates` on are over nodes."""

    nodes: Nodes
    occupation: Occupation
    solved_at: float  # T, or 1 where the prior drops out and the covariance is proportional to T
    thermal: float  # what scales `covariance` to the real T
    variance: Array  # of the prior, in each direction
    covariance: Array
    rates: Array  # f, how many times the node is expected in a set
    counts: Array  # w / fT
    own: Array  # T h, its leverage on a set that it is not in
    kept: Array  # E[d]

    @property
    def variances(self) -> Array:
        """v / T² of each node."""
        return self.rates * self.occupation.covariances(self.solved_at, self.own, self.own)

    @property
    def trained_leverage(self) -> Any:
        """T ψ'Gψ, on average over the examples of a set."""
        return self.nodes.weights @ (self.solved_at * self.counts * self.kept * self.own)


class MeanFit(NamedTuple):
    """The mean over training sets of a ridge fit."""

    response: Response
    bias: Array  # from the best student, in each resolved direction
    residuals: Array  # at each node
    noise: float  # of the labels that it fits

    def conjugate(self) -> "MeanFit":
        """That under the conjugate of its ridge."""
        arrays = "variance", "covariance", "counts", "own", "kept"
        response = self.response._replace(**{n: getattr(self.response, n).conj() for n in arrays})
        return MeanFit(response, self.bias.conj(), self.residuals.conj(), self.noise)


class Fits(NamedTuple):
    """How two fits to the same set vary together over the sets. In equilibrium they are one."""

    scatter: Array  # their covariance
    misses: Array  # Q: at each node, the mean product of their residuals on sets that it is not in
    trained: Any  # the mean product of their residuals on the set itself


def solve_response(
    basis: LinearModel,
    found: Nodes,
    occupation: Occupation,
    temperature: float,
    near: Response | None = None,
) -> Response:
    """G = (λ + Σ w ψψ')⁻¹, where each weight w depends on the leverage that G gives its node.

    Args:
        near: The solution on coarser nodes, to start from.
    """
    scales = basis.spectrum.scales
    least_squares = basis.flat or (temperature == 0 and occupation.distinct > basis.rank)
    solved_at = 1.0 if least_squares else temperature
    variance = np.full(len(scales), np.inf) if least_squares else (basis.prior * scales) ** 2
    tolerance = tolerance_on(found)
    pulls = occupation.examples * variance
    found = _without_frozen_modes(basis, found, pulls, solved_at, max(tolerance, _UNLEARNT))
    if near:
        guess = near.covariance
    else:
        renormalised = solved_at
        if not least_squares:
            renormalised = renormalised_temperature(variance, occupation.distinct, temperature)
        guess = 1 / (1 / variance[found.resolved] + occupation.examples / renormalised)
    if is_costly(found):
        found = in_single_precision(found, occupation)
    response = respond(found, occupation, variance, solved_at, guess, tolerance)
    return response._replace(thermal=temperature) if least_squares else response


def is_costly(nodes: Nodes) -> bool:
    """Whether passes over them take long enough to be worth saving."""
    return nodes.features.size * nodes.features.shape[1] > _COSTLY


def in_single_precision(nodes: Nodes, occupation: Occupation) -> Nodes:
    """Passes over them are twice as quick, and a quadrature's own error is far larger than that.

    A table's rows have no such error, and are left as they are.
    """
    if occupation.discrete:
        return nodes
    return nodes._replace(features=nodes.features.astype(np.float32))


def tolerance_on(nodes: Nodes) -> float:
    """That of an iteration in equilibrium. Even the rough one is well under the nodes' error."""
    return _ROUGH_TOLERANCE if is_costly(nodes) else TOLERANCE


def _without_frozen_modes(
    basis: LinearModel, found: Nodes, pulls: Array, temperature: float, unlearnt: float
) -> Nodes:
    """Treat as unresolved the modes that the prior holds still, given P times its variance in each.

    They are most of the modes of many smooth units, and together they change the answer by under
    the share `unlearnt`. What the target has in them becomes part of the residual.
    """
    from_each_on = np.cumsum(pulls[::-1])[::-1]
    is_kept = from_each_on > unlearnt * min(temperature, pulls.max())
    is_kept[:_FEW_MODES] = True
    if (columns := is_kept[found.resolved]).all():
        return found
    goal = np.where(is_kept, 0.0, basis.spectrum.goal)[found.resolved]
    return found._replace(
        features=found.features[:, : columns.sum()],  # a view, since the kept modes come first
        residuals=found.residuals + found.features @ goal,
        resolved=found.resolved & is_kept,
    )


def respond(
    found: Nodes,
    occupation: Occupation,
    variance: Array,
    solved_at: float,
    guess: Array,
    tolerance: float = TOLERANCE,
) -> Response:
    """`solve_response`, given the fields of `Response` that have these names, and a guess at TG."""
    pulls = occupation.examples * np.abs(variance[~found.resolved])
    if (pulls > max(tolerance, _UNLEARNT) * solved_at).any():
        raise NoAnswer("float64 cannot resolve directions of the basis that the data would fix")
    precision = 1 / variance[found.resolved]
    rates = occupation.examples * found.weights

    def given(counts: Array) -> Response:
        covariance = _inverse(np.diag(precision) + weighted_gram(found.features, rates * counts))
        leverage = _quadratic_forms(found.features, covariance) + _TINY
        kept = 1 - occupation.discrete * rates * counts * leverage
        if np.abs(kept).min() <= _LEAST_KEPT:
            raise NoAnswer(_ALONE)
        return Response(
            nodes=found,
            occupation=occupation,
            solved_at=solved_at,
            thermal=1.0,
            variance=variance,
            covariance=covariance,
            rates=rates,
            counts=counts,
            own=leverage / kept,
            kept=kept,
        )

    def update(logs: Array) -> tuple[Array, Response]:
        response = given(np.exp(logs))
        return np.log(occupation.counts(solved_at, response.own)), response

    start = _quadratic_forms(found.features, guess) + _TINY
    return fixed_point(update, np.log(occupation.counts(solved_at, start)), tolerance)


def mean_fit(basis: LinearModel, response: Response) -> MeanFit:
    """m = P G E[d ψ y], for the labels themselves."""
    (_, features, residuals, resolved, _), covariance = response.nodes, response.covariance
    # Unlike a matrix product, einsum makes no copy of the features in the other's type.
    pull = np.einsum("i,ij->j", response.rates * response.counts * residuals, features)
    bias = covariance @ (pull - basis.spectrum.goal[resolved] / response.variance[resolved])
    return MeanFit(response, bias, residuals - np.einsum("ij,j->i", features, bias), basis.noise)


def solve_fits(
    one: MeanFit, other: MeanFit, tolerance: float | None = None, near: Fits | None = None
) -> Fits:
    """Q_i E[d] E[d'] = r_i r'_i + s s' + Σ_(j≠i) (ψ_i'Gψ_j)(ψ_i'G'ψ_j) v_j Q_j.

    Args:
        near: The solution on coarser nodes, to start from.
    """
    first, second = one.response, other.response
    (weights, features, *_), occupation = first.nodes, first.occupation
    of_the_mean = one.residuals * other.residuals + one.noise * other.noise
    variances = first.rates * occupation.covariances(first.solved_at, first.own, second.own)
    kept = first.kept * second.kept
    on_itself = occupation.discrete * variances * first.own * second.own * kept

    trained = weights * occupation.trained(first.solved_at, first.own, second.own)

    def update(spread: Array) -> tuple[Array, Fits]:
        misses = (of_the_mean + spread) / kept
        scatter = first.covariance @ weighted_gram(features, variances * misses) @ second.covariance
        image = _quadratic_forms(features, scatter) - on_itself * misses
        return image, Fits(scatter, misses, trained @ misses)

    start = _quadratic_forms(features, near.scatter) if near else np.zeros_like(kept)
    return fixed_point(update, start, tolerance or tolerance_on(first.nodes), is_linear=True)


def any_node_adds(response: Response, fits: Fits, limit: float) -> bool:
    """Whether one of them adds more than this to the trace of the scatter, which is v Q |Gz|²."""
    covariance, sizes = response.covariance, response.variances * fits.misses
    bounds = sizes * response.own * response.kept * np.linalg.norm(covariance, 1)
    may = bounds > limit
    shares = sizes[may] * np.sum((response.nodes.features[may] @ covariance) ** 2, axis=1)
    return bool((shares > limit).any())


def fluctuation(response: Response) -> float:
    """φ = E_x[h d² Σ_z v_z K(x, z)⁴] / E[h], for the variance of h that the equations neglect."""
    # K(x, z)⁴ is h(x)² h(z)² cos⁴, so draw x and z by all else, and average the cosines alone.
    (weights, features, *_), covariance = response.nodes, response.covariance
    leverage = response.own * response.kept
    for_z = np.maximum(response.variances, 0.0) * leverage**2
    for_x = weights * (leverage / (response.solved_at + leverage)) ** 2 * leverage
    if not for_x.sum() * for_z.sum() > 0:
        return 0.0
    generator, directions = np.random.default_rng(0), []
    for mass in for_x, for_z:
        drawn = generator.choice(len(mass), _FLUCTUATION_NODES, p=mass / mass.sum())
        directions.append(features[drawn] / np.sqrt(leverage[drawn, None]))
    squares = (directions[0] @ covariance @ directions[1].T) ** 2
    return float(for_x.sum() * for_z.sum() * np.mean(squares**2) / covariance.trace())


def _inverse(matrix: Array) -> Array:
    if np.iscomplexobj(matrix) or len(matrix) <= _COLUMNS:
        return np.linalg.inv(matrix)
    lower = Cholesky.of_all(matrix).inverted().inverse()
    return lower + np.tril(lower, -1).T


def _quadratic_forms(features: Array, matrix: Array) -> Array:
    """z' matrix z, at each node. A vector stands for the diagonal matrix."""
    if matrix.ndim == 1:
        return np.concatenate([rows**2 @ matrix for (rows,) in in_pieces(features)])
    if np.iscomplexobj(matrix):
        real, imaginary = matrix.real.copy(), matrix.imag.copy()
        return _quadratic_forms(features, real) + 1j * _quadratic_forms(features, imaginary)
    forms, unit = np.zeros(len(features)), np.abs(matrix).max(initial=_TINY)
    matrix = (matrix / unit).astype(features.dtype, copy=False)
    for first in range(0, len(matrix), _COLUMNS):  # of the matrix, folded onto its upper triangle
        end = first + _COLUMNS
        folded = matrix[:end, first:end].copy()
        folded[:first] += matrix[first:end, :first].T
        for rows, own in in_pieces(features, forms, columns=len(matrix)):
            own[:] += np.einsum("ij,ij->j", folded.T @ rows.T[:end], rows.T[first:end])
    return unit * forms
