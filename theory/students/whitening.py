"""A population's quadrature nodes, in the coordinates in which a basis is white."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from theory.arrays import Array, in_pieces, weighted_gram
from theory.cholesky import Cholesky, multiply
from theory.populations.population import ROUNDING, Quadrature

_GOOD, _SOUND, _USABLE = 0.025, 0.05, 0.6  # rms error in the eigenvalues of E[zz'], which are all 1
_LEAST_SEEN = 0.1  # any of those eigenvalues, or the rule has missed a direction
_NODES_FOR_A_MODE = 4  # with fewer, a rule's moments are seldom usable
_RESOLVED = 1e4 * ROUNDING
_SETTLED = 0.005  # the relative change in an answer from one rule to the next
# With so many features on the nodes, twice the nodes take tens of seconds, and this change will do.
_MANY_FEATURES, _ROUGHLY_SETTLED = 2**22, 0.02


class Modes(NamedTuple):
    """ε(a) = ε₀ + |scales * (directions' a) - goal|² / 2. The eigenvalues η of Σ are scales²."""

    scales: Array
    directions: Array
    goal: Array


class Nodes(NamedTuple):
    """E[g] ≈ weights @ g, over the whitened features z (E[zz'] = I) and the best residual r."""

    weights: Array
    features: Array
    residuals: Array
    resolved: Array  # the directions in `features`; the rest are blurred or frozen
    sound: bool  # whether their answer may be taken even if a coarser rule's differs from it

    def agree(self, coarser: float, own: float, *, leniency: float = 1.0) -> bool:
        """Whether a coarser rule's number is so near to theirs that no finer one is needed."""
        tolerance = _ROUGHLY_SETTLED if self.features.size > _MANY_FEATURES else _SETTLED
        return has_settled(coarser, own, tolerance=leniency * tolerance)


class Refinements:
    """Ever finer `Nodes`. Each is made when it is first asked for, by any thread, and then kept."""

    def __init__(self, make: Callable[[], Iterator[Nodes]]) -> None:
        self._make = make
        self._made: list[Nodes] = []
        self._rest = make()
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[Nodes]:
        for level in itertools.count():
            with self._lock:
                if level == len(self._made):
                    try:
                        self._made.extend(itertools.islice(self._rest, 1))
                    except BaseException:  # such as Ctrl-C, which would end a generator for good
                        self._rest = itertools.islice(self._make(), level, None)
                        raise
            if level == len(self._made):
                return
            yield self._made[level]


def has_settled(coarser: float, finer: float, *, tolerance: float = _SETTLED) -> bool:
    """Whether two rules agree so well on a number that no finer one is needed."""
    return abs(coarser - finer) <= tolerance * abs(finer)


def resolved_modes(spectrum: Modes, norms: Array) -> Array:
    """Which of them stand clear of the rounding of the features that they are sums of."""
    return spectrum.scales > least_resolved(spectrum, norms)


def least_resolved(spectrum: Modes, norms: Array) -> Array:
    """The scale that each of them needs for that."""
    return np.maximum(_RESOLVED * (norms @ np.abs(spectrum.directions)), 1e-150)


def whitened_nodes(
    rules: Iterable[Quadrature],
    along: Callable[[Array], Callable[[Array], Array]],
    *,
    spectrum: Modes,
    norms: Array,
    realizable: bool,
) -> Iterator[Nodes]:
    """The nodes of each rule, up to the first that reproduces the known second moments well.

    Args:
        along: As in `LinearModel`, and so are the `norms`.
    """
    scales, directions, goal = spectrum
    resolved = resolved_modes(spectrum, norms)
    whitened = along(directions[:, resolved] / scales[resolved])
    for rule in rules if resolved.any() else ():
        if rule.rough and len(rule.weights) < _NODES_FOR_A_MODE * resolved.sum():
            continue
        features = np.empty((resolved.sum(), len(rule.weights))).T  # as passes over them prefer
        for own, inputs in in_pieces(features, rule.inputs):
            own[:] = whitened(inputs)
        moments, identity = weighted_gram(features, rule.weights), np.eye(resolved.sum())
        mismatch = np.linalg.norm(moments - identity) / len(identity) ** 0.5
        sees_all = Cholesky(moments - _LEAST_SEEN * identity).rank == len(identity)
        if not (mismatch < _USABLE and sees_all):
            continue

        # Make the known moments exact, E[zz'] = I and E[zr] = 0, so that the large-P limit is too.
        # A triangle does that without mixing a weak mode into a stronger one.
        residuals = np.zeros(len(features))
        if not realizable:
            residuals = rule.labels - features @ goal[resolved]
        multiply(Cholesky.of_all(moments).inverted().lower, features.T)
        residuals -= features @ (rule.weights * residuals @ features)
        sound = mismatch < _SOUND and not rule.rough
        yield Nodes(rule.weights, features, residuals, resolved, sound)
        if sound and mismatch < _GOOD:
            return
