"""The theory on a spec's grid."""

import functools
import math
from typing import Any

import pandas as pd

from simulate.errors import SpecError
from simulate.experiment import Point, Spec
from simulate.problem import FixedProblem, Problem, blas, problem_of
from simulate.spec.loading import Source, load_spec
from theory import planning
from theory.curves import CURVES
from theory.curves.high_temperature import equipartition
from theory.curves.prediction import NoAnswer
from theory.fixed_basis import FixedBasis

QUENCHED = [name for name in CURVES if not name.startswith("high_t")]  # theories of finite sets
TRAINING = [f"{name}_eps_t" for name in QUENCHED]
_CAVITY_UNITS = 100  # beyond this, a search or a map by the cavity method takes minutes


def theory_table(spec: Source) -> pd.DataFrame:
    """A row per (P, T), with ε₀ and each theory's ε_g and ε_t. `theory_note` explains gaps."""
    columns = ["P", "T", "alpha", "alpha_beta", "eps_0", *CURVES, *TRAINING, "theory_note"]
    return predictions(load_spec(spec))[columns]


@functools.lru_cache(maxsize=8)
def predictions(spec: Spec) -> pd.DataFrame:
    """`theory_table`, and each theory's excess error, which ε_g - ε₀ may be too coarse to give."""
    problem = problem_of(spec)
    with blas().limit(limits=1):
        return pd.DataFrame([_row(spec, problem, point) for point in spec.grid])


def examples_needed(spec: Source, eps_g: float) -> pd.DataFrame:
    """For each temperature and theory, the least P from which ε_g stays at or under `eps_g`."""
    spec = load_spec(spec)
    problem = problem_of(spec)
    if not 0 <= eps_g < math.inf:
        raise SpecError(f"eps_g = {eps_g}: expected a finite number, at least 0")
    if not spec.sweep.temperature:
        raise SpecError("sweep.alpha_beta ties T to P: give sweep.temperature to plan at a fixed T")
    rows = []
    for temperature in sorted(spec.sweep.temperature):
        for name in CURVES if isinstance(problem, FixedProblem) else ["high_t"]:
            try:
                with blas().limit(limits=1):
                    size, note = _plan(spec, problem, name, eps_g, temperature), ""
            except NoAnswer as reason:
                size, note = math.nan, str(reason)
            if size == math.inf:
                note = f"never reached: eps_0 is {problem.eps_0:.4g}"
            rows.append({"T": temperature, "theory": name, "examples": size, "note": note})
    return pd.DataFrame(rows)


def free_parameters(spec: Spec) -> int:
    """The q of eq. 18, in which duplicates of a fixed unit count once."""
    problem = problem_of(spec)
    return problem.basis.rank if isinstance(problem, FixedProblem) else spec.student.parameters


def working_theory(basis: FixedBasis) -> str:
    """The best theory that is quick enough to ask at many points."""
    quick = basis.units <= _CAVITY_UNITS
    return (
        "cavity"
        if quick and not CURVES["cavity"](basis, 100 * basis.units, 1).reason
        else "replica"
    )


def _plan(spec: Spec, problem: Problem, name: str, eps_g: float, temperature: float) -> float:
    if isinstance(problem, FixedProblem):
        return planning.examples_needed(problem.basis, eps_g, temperature, CURVES[name])
    if eps_g <= problem.eps_0:
        return math.inf
    return math.ceil(
        equipartition(spec.student.parameters, 1, temperature) / (eps_g - problem.eps_0)
    )


def _row(spec: Spec, problem: Problem, point: Point) -> dict[str, Any]:
    size, temperature = point
    alpha = size / spec.student.parameters
    alpha_beta = alpha / temperature if temperature else math.inf
    if spec.sweep.alpha_beta:  # the value asked for, so that rows group by it
        alpha_beta = min(spec.sweep.alpha_beta, key=lambda asked: abs(asked - alpha_beta))
    row: dict[str, Any] = {"P": size, "T": temperature, "alpha": alpha, "alpha_beta": alpha_beta}
    row |= dict.fromkeys([*CURVES, *TRAINING, *(f"{name}_excess" for name in CURVES)], math.nan)
    row["eps_0"] = problem.eps_0
    if not isinstance(problem, FixedProblem):
        excess = equipartition(spec.student.parameters, *point)
        note = "" if problem.fit.realizable else "eps_0 is the best found, so an upper bound; "
        note += "the other theories need a fixed basis"
        return row | {
            "high_t": problem.eps_0 + excess,
            "high_t_excess": excess,
            "theory_note": note,
        }

    reasons: dict[str, list[str]] = {}
    for name, curve in CURVES.items():
        prediction = curve(problem.basis, *point)
        row |= {name: prediction.eps_g, f"{name}_excess": prediction.excess}
        if name in QUENCHED:
            row[f"{name}_eps_t"] = prediction.eps_t
        if prediction.reason:
            reasons.setdefault(prediction.reason, []).append(name)
    return row | {"theory_note": "; ".join(f"{', '.join(reasons[why])}: {why}" for why in reasons)}
