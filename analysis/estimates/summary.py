"""The summary of a run or a study, and which of its rows lead."""

import itertools
from typing import NamedTuple

import pandas as pd

from analysis.estimates.draws import POOLED_COLUMNS, pool
from analysis.estimates.experiment import COLUMNS, estimate, summarise_experiment
from analysis.estimates.provenance import split_samples
from analysis.theories import with_labels
from simulate.common.progress import if_slow
from simulate.ensembles import ENSEMBLES
from simulate.methods import METHODS
from simulate.models.problem import Problem, problem_of
from simulate.spec.loading import Source, load_problem_or_study
from simulate.study import Study, Value, is_label


class StudySummary(NamedTuple):
    """The tables of summary.csv and by_draw.csv, and each warning with its labels."""

    pooled: pd.DataFrame
    by_draw: pd.DataFrame
    warnings: list[tuple[dict[str, Value], str]]


def summarise(
    spec: Source | Problem, samples: pd.DataFrame, *, by_draw: bool = False
) -> pd.DataFrame:
    """Average samples over their training sets, and set each point beside the theory.

    Args:
        spec: What the samples were made from: a preset's name, a path, a dict, a `Spec` or a
            `Study`.
        samples: From `simulate.run` or `simulate.load_run`, or some of those rows.
        by_draw: For a study, give each `draw` its own rows, as by_draw.csv does. By default the
            draws are pooled, and the errors include the scatter between them.

    Returns:
        The table of summary.csv, with a row per `ensemble`, `method`, `P` and `T`, and in a study
        per value of each varied key. Look at `status` first: only an "ok" row has `eps_g_se`, the
        standard error of ε_g = ⟨⟨ε⟩⟩. `ratio` is (ε_g - ε₀) / (qT/2P), which is 1 where eq. 18
        holds. docs/results.md lists every column.

    Raises:
        ValueError: The samples repeat a set, or come from another student, target, prior or grid.

    Example:
        >>> import simulate
        >>> sweep = {"examples": 256, "temperature": 0.1, "methods": "exact"}
        >>> spec = simulate.load_spec("realizable", {"sweep": sweep})
        >>> summary = summarise(spec, simulate.run(spec, progress=False))
        >>> summary[["P", "status", "ratio", "ratio_se"]].round(3)
             P status  ratio  ratio_se
        0  256     ok  1.024     0.003
    """
    loaded = load_problem_or_study(spec)
    if not isinstance(loaded, Study):
        return summarise_experiment(loaded, samples)
    summary = summarise_study(loaded, samples)
    return summary.by_draw if by_draw else summary.pooled


def summarise_study(study: Study, samples: pd.DataFrame) -> StudySummary:
    """Both tables. Experiments that have no samples yet have no rows."""
    pooled, by_draw, warnings = [], [], []
    parts = if_slow(split_samples(study, samples), "summary", "experiment")
    for setting, group in itertools.groupby(parts, key=lambda part: part[0].setting):
        draws = []
        for member, own in group:
            problem = problem_of(member.spec, member.findings)
            if problem.model.warning:
                warnings.append((member.labels, problem.model.warning))
            draws.append(estimate(problem, own))
            rows = [point.row for point in draws[-1].values()]
            by_draw.append(with_labels(pd.DataFrame(rows, columns=COLUMNS), member.labels))
        pooled.append(with_labels(pool(draws), setting))
    pooled = pooled or [pd.DataFrame(columns=[*study.keys, *POOLED_COLUMNS])]
    by_draw = by_draw or [pd.DataFrame(columns=[*study.keys, "draw", *COLUMNS])]
    return StudySummary(
        pd.concat(pooled, ignore_index=True), pd.concat(by_draw, ignore_index=True), warnings
    )


def matching(table: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """The rows that have these values in the columns that `labels` names."""
    return table[(table[labels.index] == labels).all(axis=1)]


def on_the_population(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows whose errors are over the whole population. Held-out ones have no ε₀."""
    held_out = [name for name, ensemble in ENSEMBLES.items() if ensemble.holds_out]
    return summary[~summary["ensemble"].isin(held_out)]


def label_columns(table: pd.DataFrame) -> list[str]:
    """Those that say which experiment a row is of: varied keys, `draw` and `run`."""
    return [name for name in table.columns if is_label(name)]


def leading(summary: pd.DataFrame, ensemble: str | None = None) -> pd.DataFrame:
    """The rows of each experiment's best method, in `ensemble` or else in the first one run."""
    ensemble = ensemble or min(summary["ensemble"], key=list(ENSEMBLES).index)
    rows = summary[summary["ensemble"] == ensemble]
    rank = rows["method"].map({name: method.rank for name, method in METHODS.items()})
    experiments = [rows[name] for name in ("ensemble", *label_columns(rows))]
    return rows[rank == rank.groupby(experiments, dropna=False, sort=False).transform("min")]


def comparable(summary: pd.DataFrame) -> pd.DataFrame:
    """The `leading` rows among the ensembles and methods with a ratio to eq. 18, if any has."""
    has_ratio = summary["ratio"].notna().groupby([summary["ensemble"], summary["method"]])
    candidates = summary[has_ratio.transform("any")]
    return leading(candidates if len(candidates) else summary)
