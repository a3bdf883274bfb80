"""The learning coefficient and the singular fluctuation, as far as a sweep has reached them."""

import enum
import math

import pandas as pd

from analysis.estimates.columns import completed
from analysis.estimates.rows import label_columns, leading, matching
from simulate.loading.sources import Source, load_problem
from simulate.models.problem import Problem, problem_for
from simulate.spec.experiment import Spec
from simulate.spec.study import Study
from simulate.tasks.ensembles import ENSEMBLES
from theory.populations.rule import has_closed_forms
from theory.students.singular import known_rlct

_COLUMNS = [
    *("ensemble", "P", "T", "value", "se", "drift", "regular"),
    *("drift_se", "singular_fluctuation", "singular_fluctuation_se", "known", "note"),
]
_APART = 1.5
_OF_UNITS = "student.units"
_SETTLED, _NOTICEABLE = 0.05, 0.01  # drifts, as shares of the value


class Drift(enum.Enum):
    """Whether a learning coefficient still moves as P/T grows."""

    UNKNOWN = enum.auto()  # the sweep has no smaller P/T to compare with
    CLEAR = enum.auto()
    SETTLED = enum.auto()
    HIDDEN = enum.auto()  # none is seen, but the errors are too large to rule one out


def learning_coefficient(spec: Source | Problem, summary: pd.DataFrame) -> pd.DataFrame:
    """The learning coefficient `rlct`, beside the q/2 of a regular network.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, or a `Spec`.
        summary: From `summarise`.

    Returns:
        A row per `ensemble`, at the largest P/T that has an error bar: `P`, `T`, the `value` and
        its `se`, `regular` = q/2, the `singular_fluctuation` with its error, and any `known` limit.
        That is approached slowly where there are spare units, so `drift`, the change from the last
        P/T that is at least a third smaller, shows with `drift_se` how settled the value is. Where
        there is no value, as for a target that the student cannot copy, `note` says why.
    """
    experiment, model = load_problem(spec)
    summary = completed(summary)
    if varied := [name for name in label_columns(summary) if summary[name].nunique() > 1]:
        raise ValueError(f"these rows differ in {varied[0]}: give only those of the spec's setting")
    shared = {"regular": model.free_parameters / 2, "known": _known(experiment), "note": ""}
    rows = []
    for ensemble in (
        name for name in summary["ensemble"].unique() if not ENSEMBLES[name].holds_out
    ):
        every = leading(summary[summary["T"] > 0], ensemble).sort_values(["alpha_beta", "P"])
        curve = every.dropna(subset="rlct_se").drop_duplicates("alpha_beta", keep="last")
        if len(curve):
            last = curve.iloc[-1]
            row = last[["ensemble", "P", "T", "singular_fluctuation", "singular_fluctuation_se"]]
            found = {"value": last["rlct"], "se": last["rlct_se"]}
            if len(earlier := curve[_APART * curve["alpha_beta"] <= last["alpha_beta"]]):
                found["drift"] = last["rlct"] - earlier["rlct"].iloc[-1]
                found["drift_se"] = math.hypot(last["rlct_se"], earlier["rlct_se"].iloc[-1])
            rows.append(row.to_dict() | shared | found)
        elif len(every):
            last = every.fillna({"rlct_note": ""}).iloc[-1]
            note = last["rlct_note"] or "no point has an error bar for it"
            rows.append(last[["ensemble", "P", "T"]].to_dict() | shared | {"note": note})
    return pd.DataFrame(rows, columns=_COLUMNS)


def drift_of(row: pd.Series) -> Drift:
    """Judge the drift in a row of `learning_coefficient`, allowing two standard errors."""
    size, margin = abs(row["drift"]), 2 * row["drift_se"]
    if math.isnan(size):
        return Drift.UNKNOWN
    if size > max(margin, _NOTICEABLE * row["value"]):
        return Drift.CLEAR
    return Drift.SETTLED if size + margin < _SETTLED * row["value"] else Drift.HIDDEN


def coefficients_by_units(study: Study, summary: pd.DataFrame) -> pd.DataFrame:
    """`learning_coefficient` with `spare_units`, for a study of how many adaptive units there are.

    Any other key is held at its first value. It is empty for any other study.
    """
    held = {key: value for key, value in study.experiments[0].labels.items() if key != _OF_UNITS}
    tables = [pd.DataFrame(columns=["spare_units", *_COLUMNS])]
    for member in study.experiments if _OF_UNITS in study.keys else ():
        rows = matching(summary, member.setting)
        if held.items() <= member.labels.items() and member.spec.spare_units is not None:
            found = learning_coefficient(problem_for(member), rows).dropna(subset="value")
            tables.append(found.assign(spare_units=member.spec.spare_units))
    return pd.concat(tables[1:] or tables, ignore_index=True)


def _known(experiment: Spec) -> float:
    student, target = experiment.student, experiment.target
    if not (target and target.units == 1 and target.weights and target.weights[0]):
        return math.nan
    is_plain = has_closed_forms(experiment.scenario.distribution, target.rule, student.basis)
    is_alike = student.inputs == 1 and len({*student.widths, *(target.widths or ())}) == 1
    if not (is_plain and is_alike and student.adapt == ("weights", "centres")):
        return math.nan
    if experiment.prior.centres_mean != (0,):
        return math.nan
    return known_rlct(
        spare_units=student.units - 1,
        prior_on_centres=experiment.prior.centres or math.inf,
        width=student.widths[0],
    )
