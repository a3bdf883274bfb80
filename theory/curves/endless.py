"""The learning curves of endless units, from their kernel on N nodes.

Nodes cannot stand for a distribution as they do for a few units, since a kernel has more modes than
there are nodes, and would learn the nodes by heart. So each curve is taken on nodes that are held
out. What is left of their error falls as 1/N, and Quenouille's (1949) jackknife over the two halves
of the nodes removes it. A table's rows are its whole population, and need neither.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from theory.arrays import Array
from theory.curves.kernel_equations import UNRESOLVED, LeftOut, solve
from theory.curves.occupations import Occupation, WithoutReplacement, WithReplacement
from theory.curves.prediction import Curve, Errors, curve
from theory.curves.replica import errors_of_modes
from theory.no_answer import NoAnswer
from theory.students.endless import USUAL_NODES, EndlessNetwork, KernelNodes

TOO_FEW_NODES = "so many modes are learnt that it needs more nodes: raise inputs.nodes, up to 8,192"
TOO_MANY_ROWS = f"for endless units it needs a table of at most {USUAL_NODES:,} rows"
# How many modes may be learnt, as a share of the nodes: before more are taken, and at most.
_FEW_LEARNT, _MOST_LEARNT = 1 / 16, 1 / 4
_NODES_FOR_MODES = 1024
_CLEAR = 8  # times what the later modes add to it, for a mode to be resolved
_LEAST_RIDGE = 1e-13  # beside eigenvalues that add up to 1, and are rounded at 1e-16


class _Shrinkage(NamedTuple):
    """What a ridge t does to modes with the eigenvalues η, of which it keeps shares t / (t + η)."""

    ridge: float
    learnt: float  # Σ (1 - kept), the effective number of parameters
    overlap: float  # Σ (1 - kept)²
    bias: float  # Σ kept² × the target's power


class _TooFewNodes(NoAnswer):
    pass


@curve
def high_t_prior(student: EndlessNetwork, examples: float, temperature: float) -> Errors:
    """`theory.high_t_prior`, which is the whole high-temperature limit, as there is no eq. 18."""
    if temperature == 0:
        return Errors(excess=0.0, excess_bayes=0.0, eps_t=student.floor)
    ridge = temperature / (examples * student.prior**2)

    def shrinkage(nodes: KernelNodes) -> _Shrinkage:
        return _shrinkage(student, nodes, lambda found: ridge / found.ridge - 1)

    def errors(nodes: KernelNodes, found: _Shrinkage) -> Errors:
        excess = (found.bias + temperature * found.learnt / examples) / 2
        return Errors(excess, excess_bayes=found.bias / 2, eps_t=student.floor + excess)

    return _on_enough_nodes(student, shrinkage, errors)


@curve
def replica(student: EndlessNetwork, examples: float, temperature: float) -> Errors:
    """`theory.replica`: that of Sollich (1999), and of Canatar, Bordelon and Pehlevan (2021)."""
    student.require_enough_examples(examples, temperature)

    def errors(nodes: KernelNodes, found: _Shrinkage) -> Errors:
        renormalised = student.prior**2 * found.ridge * examples
        return errors_of_modes(
            student,
            bias=found.bias,
            overlap=found.overlap / examples,
            thermal=renormalised * found.learnt / examples,
            left=temperature / renormalised,
        )

    return _on_enough_nodes(student, _after(student, examples, temperature), errors)


@curve
@functools.lru_cache(maxsize=256)
def cavity(student: EndlessNetwork, examples: float, temperature: float) -> Errors:
    """`theory.cavity`, by the `kernel_equations`."""
    student.require_enough_examples(examples, temperature)
    is_table = student.population.size < math.inf

    def errors(nodes: KernelNodes, found: _Shrinkage) -> Errors:
        occupation: Occupation = WithReplacement(examples, len(nodes))
        if not is_table:
            occupation = WithoutReplacement(examples, 1 / nodes.weights)
        guess = student.prior**2 * found.ridge * found.learnt
        misses, own = solve(student, nodes, occupation, temperature, guess)
        pulls = occupation.counts(temperature, own) * own
        kept = 1 / (1 + occupation.rate * pulls)
        trained = occupation.trained(temperature, own, own) * (misses + student.noise**2)
        eps_t = nodes.weights @ (trained + temperature * pulls * kept) / 2
        if is_table:  # whose rows count whether they are in the set or not
            spreads = occupation.rate * occupation.covariances(temperature, own, own)
            misses, own = kept**2 * (1 + own**2 * spreads) * misses, kept * own
        elif ((occupation.rate - 1) * own > temperature / 2).any():
            raise _TooFewNodes(TOO_FEW_NODES)
        bayes = nodes.weights @ misses / 2 - student.floor
        return Errors(bayes + nodes.weights @ own / 2, bayes, eps_t)

    return _on_enough_nodes(student, _after(student, examples, temperature), errors)


def leading_modes(student: EndlessNetwork) -> tuple[Array, Array]:
    """The eigenvalues that the nodes resolve, and the target's power in each or else NaN.

    What a distribution has in its later modes is spread over all those of its N nodes.
    """
    nodes = _for_the_modes(student)
    spread = _CLEAR / len(nodes) if student.population.size == math.inf else 0.0
    eigenvalues, powers = (
        np.where(own > spread * np.cumsum(own[::-1])[::-1], own, math.nan) for own in nodes.spectrum
    )
    count = np.logical_and.accumulate(eigenvalues > _LEAST_RIDGE).sum()
    return eigenvalues[:count], powers[:count]


def shares_learnt(student: EndlessNetwork, examples: float, temperature: float) -> Array:
    """`theory.shares_learnt`, of the `leading_modes`. They are NaN beyond the nodes' reach."""
    eigenvalues, _ = leading_modes(student)
    try:
        found = _after(student, examples, temperature)(_for_the_modes(student))
    except NoAnswer:
        return eigenvalues * math.nan
    return eigenvalues / (eigenvalues + found.ridge)


def _for_the_modes(student: EndlessNetwork) -> KernelNodes:
    if student.population.size < math.inf:
        return rows_of(student)
    return next(nodes for nodes in student.nodes() if len(nodes) >= _NODES_FOR_MODES)


def rows_left_out(
    student: EndlessNetwork, places: Array, examples: float, temperature: float
) -> LeftOut:
    """The cavity solution for P of some of a table's rows, drawn without replacement."""
    rows, count = rows_of(student), len(places)
    if temperature == 0 and examples > count:
        raise NoAnswer("at T = 0 the table says nothing of a set with more rows")
    found = _after(student, min(examples, count / 2), temperature)(rows)
    guess = student.prior**2 * found.ridge * found.learnt
    return solve(student, rows.at(places), WithoutReplacement(examples, count), temperature, guess)


def rows_of(student: EndlessNetwork) -> KernelNodes:
    """Those of its table."""
    if not (rows := next(student.nodes(), None)):
        raise NoAnswer(TOO_MANY_ROWS)
    return rows


def _on_enough_nodes(
    student: EndlessNetwork,
    shrinkage: Callable[[KernelNodes], _Shrinkage],
    errors: Callable[[KernelNodes, _Shrinkage], Errors],
) -> Errors:
    if student.population.size < math.inf:
        rows = rows_of(student)
        return errors(rows, shrinkage(rows))
    most = student.most_nodes
    for nodes in student.nodes():
        try:
            halves = [shrinkage(half) for half in nodes.halves]
            allowed = _MOST_LEARNT if len(nodes) == most else _FEW_LEARNT
            if halves[0].learnt > allowed * len(nodes):
                continue
            coarse = np.mean([*map(errors, nodes.halves, halves)], axis=0)
            fine = np.array(errors(nodes, shrinkage(nodes)))
        except _TooFewNodes:
            continue
        return Errors(*np.divide(fine**2, coarse, out=fine, where=coarse > 0))
    raise NoAnswer(TOO_FEW_NODES)


def _after(
    student: EndlessNetwork, examples: float, temperature: float
) -> Callable[[KernelNodes], _Shrinkage]:
    """The replica theory's, whose ridge t = x/P solves P = λ/t + Σ η / (t + η)."""
    ridge = temperature / student.prior**2

    def surplus(found: _Shrinkage) -> float:
        return (ridge / found.ridge + found.learnt) / examples - 1

    return lambda nodes: _shrinkage(student, nodes, surplus)


def _shrinkage(
    student: EndlessNetwork, nodes: KernelNodes, surplus: Callable[[_Shrinkage], float]
) -> _Shrinkage:
    """That at which a surplus, which falls as the ridge grows, is zero.

    A distribution's is had from ridge regression on the nodes, by generalised cross-validation
    (Craven and Wahba, 1979), which the replica theory itself makes exact.
    """
    eigenvalues, powers = nodes.spectrum

    def at(log_ridge: float) -> _Shrinkage:
        ridge = math.exp(log_ridge)
        kept, learnt = ridge / (ridge + eigenvalues), eigenvalues / (ridge + eigenvalues)
        if student.population.size < math.inf:
            bias = max(float(kept**2 @ powers) - 2 * student.floor, 0.0)
            return _Shrinkage(ridge, learnt.sum(), float(learnt @ learnt), bias)
        square = np.mean(kept**2)
        overlap = len(nodes) * learnt.var() / square
        return _Shrinkage(
            ridge / kept.mean(), learnt.sum(), overlap, float(kept**2 @ powers / square)
        )

    low = math.log(_LEAST_RIDGE)
    if surplus(finest := at(low)) < 0:
        is_full = student.population.size == math.inf and finest.learnt > _MOST_LEARNT * len(nodes)
        raise _TooFewNodes(TOO_FEW_NODES) if is_full else NoAnswer(UNRESOLVED)
    from scipy.optimize import brentq  # slow to import, and a simulation has no use for it

    return at(brentq(lambda log_ridge: surplus(at(log_ridge)), low, 300.0, xtol=1e-12))


CURVES_OF_KERNELS: dict[str, Curve] = {
    each.__name__: each for each in (high_t_prior, replica, cavity)
}
