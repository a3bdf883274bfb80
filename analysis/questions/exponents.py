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
from simulate.spec.experiment import Spec
from theory.basis import KERNELS

_THEORIES = ("replica", "cavity")
_COLUMNS = ["T", "P_from", "P_to", "exponent", "exponent_se", *_THEORIES, "limit"]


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
        `exponent_se`, and the same slope of the theories `replica` and `cavity`. Under the kernel
        prior, `limit` is the 2ν/(2ν + p) that endless units and examples would give, if T > 0 and
        the target is smooth enough. It is 1 for Gaussian units.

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
    excess_of = by_point(samples, rows, "excess")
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
                limit = _limit(member.spec) if place["T"] else math.nan
                found.append(place | _slopes(tail, excess_of) | {"limit": limit})
    return pd.DataFrame(found, columns=[*labels, *_COLUMNS])


def _slopes(rows: pd.DataFrame, excess_of: ByDrawAndSet) -> dict[str, Any]:
    """To first order the slope is a mean over sets, of each one's own part in it."""
    logs = np.log(rows["P"].to_numpy())
    weights = (logs.mean() - logs) / (len(logs) * logs.var())
    excess = rows["excess"].to_numpy()
    by_set = np.array([excess_of(row) for _, row in rows.iterrows()])
    parts = np.tensordot(weights / excess, by_set, axes=1)[None]
    widened = widening(average(by_set, ~np.isnan(by_set))).max()
    (of_sets,) = mean_of(parts, ~np.isnan(parts), drawn=np.array([True]), widened=widened).error
    of_nodes = rows[["node_error", "excess_se"]].min(axis=1, skipna=False).fillna(0)
    theories = rows[list(_THEORIES)].sub(rows["eps_0"], axis=0)
    return {
        "P_from": rows["P"].min(),
        "P_to": rows["P"].max(),
        "exponent": weights @ np.log(excess),
        "exponent_se": math.hypot(of_sets, np.abs(weights / excess) @ of_nodes),
        **np.log(theories.where(np.isfinite(theories) & (theories > 0))).T.dot(weights),
    }


def _limit(experiment: Spec) -> float:
    """Eigenvalues fall as i^-(1 + 2ν/p), so P^(p/(2ν + p)) modes are learnt, each at a cost 1/P."""
    if experiment.prior.kind != "kernel" or experiment.data:
        return math.nan
    smoothness = KERNELS[experiment.student.kernel].smoothness
    return 1 / (1 + experiment.student.inputs / (2 * smoothness))
