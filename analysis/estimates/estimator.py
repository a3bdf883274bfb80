"""The one estimator: of runs and studies, in equilibrium and in time."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.estimates.checks import Estimate, judge, z_exact
from analysis.estimates.columns import (
    QUANTILES,
    applicable_columns,
    completed,
    diagnostics,
    every_column,
    theories_of,
)
from analysis.estimates.points import Points
from analysis.estimates.points_builder import PointsBuilder
from analysis.estimates.provenance import require_own_rows, split_rows
from analysis.estimates.rows import label_columns
from analysis.estimates.tails import doubts, pareto_index
from analysis.predictions.notes import worded
from analysis.predictions.theory import averaged, beside, labelled
from analysis.statistics import average, mean_of, widening
from simulate.common.progress import if_slow
from simulate.common.status import STATUSES, Status
from simulate.models.problem import problem_for
from simulate.observables import EPS_G, EXCESS, Observable, observables_of
from simulate.rare.tails import Pilots
from simulate.spec.study import Member, Study
from simulate.store.tables import ResultTable, layout_of
from simulate.sweep.piloting import pilots_of
from simulate.sweep.workers import Map
from theory.arrays import Array

_MOST_NOISE = 1 / 3  # in a row, over the distance between the quartiles. It widens that by 12%


class Summary(NamedTuple):
    """A row for each point, after its labels: with the draws pooled, and apart.

    The tables have every column, and the theories' `notes` as records.

    Attributes:
        applicable: The columns that can apply to any of the experiments.
        warnings: Each `Model.warning`, with its experiment.
    """

    pooled: pd.DataFrame
    by_draw: pd.DataFrame
    applicable: set[str]
    warnings: list[tuple[Member, str]]

    def handed_over(self, table: pd.DataFrame) -> pd.DataFrame:
        """One of its tables as users get it: with the columns that apply, and its notes worded.

        No number is lost, even if the rows are of a method that the spec does not name.
        """
        has_numbers = table.select_dtypes("number").notna().any()
        wanted = self.applicable | set(has_numbers.index[has_numbers])
        wanted |= {f"{name}_se" for name in wanted}
        columns = [name for name in every_column(layout_of(table)) if name in wanted]
        in_words = table.assign(theory_note=table["notes"].map(worded).astype("str"))
        return in_words[[*label_columns(table), *columns]]


class _Draw(NamedTuple):
    """One experiment, at this place among the study's."""

    place: int
    member: Member
    rows: pd.DataFrame
    pilots: Pilots


class _Setting(NamedTuple):
    """The tables of one setting's draws. Their column `member` and the warnings hold places."""

    pooled: pd.DataFrame
    by_draw: pd.DataFrame
    theory: pd.DataFrame
    applicable: set[str]
    warnings: dict[int, str]


def estimate_study(
    study: Study, table: pd.DataFrame, pilots: Sequence[Pilots] | None = None, map_: Map = map
) -> Summary:
    """`estimate` at every point that has samples or paths, beside the theories that describe it.

    Args:
        pilots: Those of each of the study's experiments. By default they are found.
        map_: What works through the settings, as the built-in does.
    """
    members = study.experiments
    if table.empty:
        return _without_rows(study, layout_of(table))
    positions = split_rows(study, table)
    if pilots is None:
        pilots = pilots_of(study, only=positions)
    settings = [
        [_Draw(at, members[at], table.iloc[positions[at]], pilots[at]) for at in places]
        for _, places in itertools.groupby(positions, lambda at: members[at].setting)
    ]
    results = map_(_estimate_setting, settings)
    found = list(if_slow(results, "summary", "setting", total=len(settings)))

    of_draws = pd.concat([each.theory for each in found], ignore_index=True)
    of_settings = averaged(of_draws.assign(member=of_draws.pop("setting")))
    pooled = pd.concat([each.pooled for each in found]).merge(of_settings)
    by_draw = pd.concat([each.by_draw for each in found]).merge(of_draws)
    return Summary(
        pooled=completed(labelled(pooled, [each.setting for each in members])),
        by_draw=completed(labelled(by_draw, [each.labels for each in members])),
        applicable=set().union(*(each.applicable for each in found)),
        warnings=[(members[at], said) for each in found for at, said in each.warnings.items()],
    )


def _without_rows(study: Study, layout: ResultTable) -> Summary:
    point = [*layout.keys, "status", "eps_g", "eps_g_se", "advice"]
    pooled = pd.DataFrame(columns=[*study.keys, *point, "notes"])
    by_draw = pd.DataFrame(columns=[*study.experiments[0].labels, *point, "notes"])
    return Summary(completed(pooled), completed(by_draw), set(point), [])


def _estimate_setting(draws: list[_Draw]) -> _Setting:
    places = [each.place for each in draws]
    sizes = [len(each.rows) for each in draws]
    rows = pd.concat([each.rows for each in draws])
    layout = layout_of(rows)
    kinds = list(rows[["ensemble", "method"]].drop_duplicates().itertuples(index=False, name=None))
    builder = PointsBuilder(rows, draw=np.repeat(np.arange(len(draws)), sizes))
    theories, applicable, warnings = [], set(), {}
    for draw in draws:
        problem = problem_for(draw.member)
        require_own_rows(problem, draw.rows)
        builder.add_draw(problem, draw.pilots)
        theory = beside(problem, theories_of(layout), kinds, layout.times(problem.experiment))
        applicable |= applicable_columns(problem, layout, theory.columns)
        theories.append(theory.assign(member=draw.place, setting=places[0]))
        if problem.model.warning:
            warnings[draw.place] = problem.model.warning

    points = builder.points()
    pooled = by_draw = estimate(points).assign(member=places[0])
    if len(draws) > 1:
        applicable.add("draw_share")
        apart = estimate(points.apart())
        by_draw = apart.assign(member=np.take(places, apart.pop("draw")))
    return _Setting(pooled, by_draw, pd.concat(theories), applicable, warnings)


def estimate(points: Points) -> pd.DataFrame:
    """A row for each point: its means, the error bars that can be trusted, and its status."""
    estimates = {each: estimate_of(points, each) for each in points.series}
    status, advice = judge(points, estimates)
    is_sound = status == Status.OK
    heavy = {each: doubts(points, each, mean, is_sound) for each, (mean, _) in estimates.items()}
    for place in np.flatnonzero(status == Status.HEAVY_TAIL).tolist():
        for each in (each for each in heavy if each.is_error):
            heavy[each][place] = advice[place]
    for place, remedy in heavy[EPS_G].items():
        status[place] = Status.HEAVY_TAIL
        advice[place] = remedy

    has_means = status <= Status.UNMIXED
    columns: dict[str, Any] = {}
    for observable, (mean, bias) in estimates.items():
        is_trusted = is_sound.copy()
        is_trusted[list(heavy[observable])] = False
        is_shown = is_trusted | (status == Status.OK) if observable.only_if_trusted else has_means
        seen_bias = np.sqrt(np.fmax(bias.value**2 - np.nan_to_num(bias.error) ** 2, 0.0))
        error = np.hypot.reduce([mean.error, seen_bias, points.node_error(observable)])
        error[~is_trusted] = math.nan
        columns[observable.name] = np.where(is_shown, mean.value, math.nan)
        columns[f"{observable.name}_se"] = error
        if observable.quantiles:
            columns |= _quantiles(observable, points, has_means)

    mean, bias = estimates[EPS_G]
    columns["eps_g"][(points["eps_g"] == math.inf).any(axis=(1, 2))] = math.inf
    counts = points.present.sum(axis=2)
    of_nodes = points.node_error(EPS_G)
    columns |= {
        "status": np.take(STATUSES, status),
        "advice": advice,
        "heavy_tails": [
            ", ".join(each.name for each in heavy if place in heavy[each])
            for place in range(len(status))
        ],
        "training_sets": np.where(counts > 0, counts, counts.max()).min(axis=1),
        "flagged_sets": (points.status > Status.OK).sum(axis=(1, 2)),
        "draws": (counts > 0).sum(axis=1),
        "draw_share": np.where(status == Status.OK, mean.share_of_draws, math.nan),
        "step_bias": np.where(has_means, bias.value, math.nan),
        "step_bias_se": np.where(has_means, bias.error, math.nan),
        "node_error": np.where(has_means & (of_nodes > 0), of_nodes, math.nan),
        "z_exact": np.where(has_means, z_exact(points), math.nan),
    }
    columns |= _diagnostics(points) | _notes(points)
    if not points.layout.in_time:
        columns |= _upper_tail(points, has_means & points.drawn)
    return pd.concat([points.keys, pd.DataFrame(columns)], axis=1)


def estimate_of(points: Points, observable: Observable) -> Estimate:
    """Before any verdict. Draws that differ in the scale of ε_g skew every observable."""
    series = points.series[observable]
    present = points.present
    drawn = points.drawn
    scales = [EPS_G, observable] if observable.is_error else [EPS_G]
    widened = np.max([widening(average(points.series[each].values, present)) for each in scales], 0)
    mean = mean_of(
        series.values, present, drawn=drawn, own_errors=series.own_errors, widened=widened
    )
    # In equilibrium the bias is the difference of two chains. A coarse path shares the noise.
    of_bias = math.nan if points.layout.in_time else 2**0.5 * series.own_errors
    bias = mean_of(series.step_biases, present, drawn=np.zeros_like(drawn), own_errors=of_bias)
    return Estimate(mean, bias)


def _quantiles(observable: Observable, points: Points, shown: Array) -> dict[str, Array]:
    """Over single rows. In equilibrium those stand for sets, unless their own errors blur them."""
    series, are_sets = points.series[observable], points.drawn & (not points.layout.in_time)

    def at(cube: Array, *levels: float) -> Array:
        values = np.where(shown[:, None], cube.reshape(len(cube), -1), math.nan)
        by_point = pd.Series(values.ravel()).groupby(np.arange(values.size) // values.shape[1])
        return by_point.quantile(levels).to_numpy().reshape(len(values), -1).T

    found = dict(zip(QUANTILES, at(series.single, *QUANTILES.values()), strict=True))
    (noise,) = at(series.own_errors, 0.5)
    with np.errstate(invalid="ignore"):  # an improper set has an infinite error
        is_blurred = are_sets & (noise > _MOST_NOISE * (found["q75"] - found["q25"]))
    return {
        f"{observable.name}_{level}": np.where(is_blurred & (level != "median"), math.nan, values)
        for level, values in found.items()
    }


def _upper_tail(points: Points, shown: Array) -> dict[str, Array]:
    """Of the excess over single sets."""
    errors = points.series[EPS_G]
    index, share = np.full((2, len(shown)), math.nan)
    for place in np.flatnonzero(shown):
        excess = points.series[EXCESS].single[place][points.present[place]]
        if np.isnan(excess).any():
            excess = errors.single[place][points.present[place]]
        if len(excess) > 1 and excess.sum() > 0:
            index[place] = pareto_index(excess)
            share[place] = excess.max() / excess.sum()
    return {"tail_index": index, "largest_share": share}


def _diagnostics(points: Points) -> dict[str, Array]:
    found = {}
    for name, how in points.layout.columns.items():
        if how and name in points.columns:
            rows = pd.DataFrame(points[name].reshape(len(points.keys), -1))
            found[diagnostics(points.layout)[name]] = rows.agg(how, axis=1).where(
                rows.notna().any(axis=1)
            )
    return found


def _notes(points: Points) -> dict[str, list[str]]:
    names = {each.note for each in observables_of(in_time=points.layout.in_time) if each.note}
    return {
        name: [max(site.objections.get(name, "") for site in sites) for sites in points.sites]
        for name in names
    }
