"""How fast a learning curve falls: the b of ε_g - ε₀ ∝ P^-b."""

import math
from typing import Any

import numpy as np
import pandas as pd

from analysis.estimates.columns import completed
from analysis.estimates.rows import label_columns, leading, matching
from analysis.questions.closeness import series_column
from analysis.questions.ranking import ByDrawAndSet, by_point
from analysis.statistics import average, mean_of, widening
from simulate.loading.sources import Source, load_study
from simulate.models.problem import problem_for
from simulate.spec.experiment import Spec
from simulate.spec.study import Member
from theory.arrays import Array
from theory.basis import KERNELS
from theory.curves.truncation import kernel_left_out, stands_for_the_kernel

_THEORIES = ("replica", "cavity")
_COLUMNS = [
    *("T", "P_from", "P_to", "exponent", "exponent_se", *_THEORIES),
    *("bayes_exponent", "bayes_exponent_se", "limit", "kernel_left_out", "is_the_kernels"),
]


def exponents(spec: Source, samples: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """The exponent b of ε_g - ε₀ ∝ P^-b on each learning curve, beside the theory's.

    It is the least-squares slope in logarithms, over the larger half of the sweep's P. Only
    quenched points with an error bar count, and a curve needs two. Give it fewer rows of the
    summary to choose other P. A sweep at fixed αβ has no such curves.

    Args:
        spec: What the run was made from: a preset's name, a path, a dict, a `Spec` or a `Study`.
        samples: The run's samples. All P share their sets, and the error allows for that.
        summary: From `summarise`.

    Returns:
        A row per `T`, and in a study per setting: the `exponent` from `P_from` to `P_to` with its
        `exponent_se`, and the same slope of the theories `replica` and `cavity`. `bayes_exponent`
        is that of the mean predictor's error over ε₀, which papers on kernels quote.
        Under the kernel prior, `kernel_left_out` is the share of the kernel's variance that the
        units lack, and `is_the_kernels` says whether that is too little to matter at these P. If
        so, `limit` is the 2ν/(2ν + p) that endless units and examples would give, where T > 0, the
        target is smooth enough and the inputs fill p dimensions. It is 1 for Gaussian units.
        For a process that is rougher than the student, the ν of the numerator is the process's.

    Example:
        >>> import analysis, simulate
        >>> sweep = {"examples": [1024, 2048, 4096], "temperature": 0.1, "methods": "exact"}
        >>> spec = simulate.load_spec("realizable", {"sweep": sweep})
        >>> samples = simulate.run(spec, progress=False)
        >>> found = exponents(spec, samples, analysis.summarise(spec, samples))
        >>> found[["P_from", "P_to", "exponent", "cavity"]].round(2)
           P_from  P_to  exponent  cavity
        0    2048  4096       1.0     1.0
    """
    labels = label_columns(summary)
    rows = leading(completed(summary).reset_index(drop=True), "quenched")
    of_sets = {name: by_point(samples, rows, name) for name in ("excess", "eps_bayes")}
    found = []
    for member in load_study(spec).experiments:
        if member.draw or series_column(member.spec) != "T":
            continue
        own = matching(rows, member.setting)
        for _, curve in own.groupby([*labels, "T"]):
            tail = curve[curve["P"] >= curve["P"].quantile(0.5, interpolation="lower")]
            tail = tail[(tail["excess"] > 0) & tail["excess_se"].notna()]
            if len(tail) > 1:
                place = tail[[*labels, "T"]].to_dict("records")[0]
                found.append(place | _slopes(tail, of_sets) | _of_the_kernel(member, tail))
    return pd.DataFrame(found, columns=[*labels, *_COLUMNS])


def _slopes(rows: pd.DataFrame, of_sets: dict[str, ByDrawAndSet]) -> dict[str, Any]:
    logs = np.log(rows["P"].to_numpy())
    weights = (logs.mean() - logs) / (len(logs) * logs.var())

    def slope(name: str, excess: Array) -> tuple[float, float]:
        """To first order it is a mean over sets, of each one's own part in it."""
        if not ((excess > 0) & rows[f"{name}_se"].notna()).all():
            return math.nan, math.nan
        by_set = np.array([of_sets[name](row) for _, row in rows.iterrows()])
        parts = np.tensordot(weights / excess, by_set, axes=1)[None]
        widened = widening(average(by_set, ~np.isnan(by_set))).max()
        (error,) = mean_of(parts, ~np.isnan(parts), drawn=np.array([True]), widened=widened).error
        of_nodes = rows[["node_error", f"{name}_se"]].min(axis=1, skipna=False).fillna(0)
        return weights @ np.log(excess), math.hypot(error, np.abs(weights / excess) @ of_nodes)

    exponent, error = slope("excess", rows["excess"].to_numpy())
    of_the_mean, its_error = slope("eps_bayes", (rows["eps_bayes"] - rows["eps_0"]).to_numpy())
    theories = rows[list(_THEORIES)].sub(rows["eps_0"], axis=0)
    return {
        "P_from": rows["P"].min(),
        "P_to": rows["P"].max(),
        "exponent": exponent,
        "exponent_se": error,
        "bayes_exponent": of_the_mean,
        "bayes_exponent_se": its_error,
        **np.log(theories.where(np.isfinite(theories) & (theories > 0))).T.dot(weights),
    }


def _of_the_kernel(member: Member, rows: pd.DataFrame) -> dict[str, Any]:
    """Eigenvalues fall as i^-(1 + 2ν/p), so P^(p/(2ν + p)) modes are learnt, each at a cost 1/P."""
    experiment, temperature = member.spec, rows["T"].iloc[0]
    if experiment.prior.kind != "kernel":
        return {"is_the_kernels": False}
    found: dict[str, Any] = {"kernel_left_out": 0.0, "is_the_kernels": True}
    if basis := problem_for(member).model.basis:
        stands = stands_for_the_kernel(basis, rows["P"].max(), temperature)
        found = {"kernel_left_out": kernel_left_out(basis), "is_the_kernels": stands}
    if found["is_the_kernels"] and temperature and not experiment.data:
        found["limit"] = _limit(experiment)
    return found


def _limit(experiment: Spec) -> float:
    """A rougher process leaves more error in the modes that are not yet learnt (Sollich, 2002)."""
    target, own = experiment.target, KERNELS[experiment.student.kernel].smoothness
    of_target = KERNELS[target.unit.kernel].smoothness if target and target.amplitude else own
    share = of_target / own if of_target < own else 1.0
    return share / (1 + experiment.scenario.distribution.dimension / (2 * own))
