"""From a table of samples or paths to `Points`: each observable's values, and each draw's facts."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd

from analysis.estimates.points import ABSENT, Points, Series, Site
from simulate.common.status import STATUSES
from simulate.models.problem import Problem
from simulate.observables import EPS_G, Measured, Observable, observables_of
from simulate.rare.tails import Pilot, Pilots
from simulate.spec.sweep import Point
from simulate.store.tables import layout_of
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array
from theory.curves.node_error import Training
from theory.no_answer import Diverges

_SINGLE = "_single"  # ends the columns in which a repeat of `splitting` has one plain set


class PointsBuilder:
    """The rows of one setting. Each draw is added in turn, so that only one model is needed."""

    def __init__(self, rows: pd.DataFrame, draw: Array) -> None:
        """`draw` is each row's place among the setting's draws."""
        self._layout = layout_of(rows)
        self._keys = rows[self._layout.keys].drop_duplicates(ignore_index=True)
        point = rows.groupby(self._layout.keys, sort=False).ngroup().to_numpy()
        _, set_place = np.unique(rows["set"], return_inverse=True)
        shape = len(self._keys), draw.max() + 1, set_place.max() + 1

        def laid_out(column: Array, blank: float) -> Array:
            cube = np.full(shape, blank)
            cube[point, draw, set_place] = column
            return cube

        self._status = laid_out(pd.Index(STATUSES).get_indexer(rows["status"]), ABSENT)
        numbers = rows.select_dtypes("number").dropna(axis=1, how="all")
        self._columns = {
            str(name): laid_out(column.to_numpy(float), math.nan)
            for name, column in numbers.items()
        }
        self._sites: list[list[Site]] = [[] for _ in range(len(self._keys))]
        self._series: dict[Observable, Series] = defaultdict(
            lambda: Series(*np.full((len(Series._fields), *shape), math.nan))
        )

    def add_draw(self, problem: Problem, pilots: Pilots) -> None:
        """Work out the observables on the rows of the next draw."""
        draw = len(self._sites[0])
        present = self._status[:, draw] != ABSENT
        columns = {name: cube[:, draw] for name, cube in self._columns.items()}
        observables = observables_of(in_time=self._layout.in_time)
        for name in self._keys["ensemble"].unique():
            own = present & (self._keys["ensemble"] == name).to_numpy()[:, None]
            for observable in observables:
                self._add_series(observable, Measured(problem, ENSEMBLES[name], columns, own), draw)

        for place, key in enumerate(self._keys.itertuples(index=False)):
            rows = Measured(problem, ENSEMBLES[key.ensemble], columns, (place, present[place]))
            site = self._site(key, rows, pilots)
            if site.time is not None and not site.method.is_random(site.experiment, site.point):
                for series in self._series.values():
                    series.own_errors[place, draw, present[place]] = 0.0
            for observable in observables:
                if present[place].any() and (objection := observable.objection(rows)):
                    site.objections[observable.note] = objection
                    self._series[observable].values[place, draw] = math.nan
            self._sites[place].append(site)

    def points(self) -> Points:
        """Once every draw has been added."""
        keys = list(self._keys.itertuples(index=False))
        places = {key: place for place, key in enumerate(keys)}
        errors = self._series[EPS_G].above_floor
        from_exact = np.full(errors.shape, math.nan)
        for place, key in enumerate(keys):
            exact = places.get(key._replace(method="exact"))
            if exact is not None and self._layout.methods[key.method].matches_exact:
                with np.errstate(invalid="ignore"):  # an improper set has an infinite error
                    from_exact[place] = errors[place] - errors[exact]
        columns = self._columns | {"from_exact": from_exact}
        series = dict(self._series)
        return Points(self._layout, self._keys, self._sites, self._status, columns, series)

    @np.errstate(invalid="ignore")
    def _add_series(self, observable: Observable, rows: Measured, draw: int) -> None:
        values = observable.values(rows)
        if np.isnan(values).all() and observable is not EPS_G and not observable.quantiles:
            return
        single = values
        if observable.quantiles:
            single = np.where(
                np.isnan(rows["sets_solved"]), values, observable.values(_single(rows))
            )
        found = (
            values,
            observable.above_floor(rows),
            observable.own_errors(rows),
            observable.step_biases(rows),
            single,
        )
        for cube, part in zip(self._series[observable], found, strict=True):
            cube[:, draw][rows.places] = part

    def _site(self, key: tuple, rows: Measured, pilots: Pilots) -> Site:
        ensemble, name, size, temperature, *time = key
        experiment, model = rows.problem
        point = Point(int(size), float(temperature))
        method = self._layout.methods[name]
        training = Training(*point, quenched=rows.ensemble.draws_sets)
        examples: float = point.examples
        if time:
            settings = experiment.in_time
            steps = np.nanmax(rows["steps"], initial=0)
            if method.draws_examples and steps and not training.quenched:  # much as on so many
                seen = steps * settings.examples_per_step
                training = Training(seen, seen * point.temperature / point.examples, quenched=True)
                examples = seen * method.paths_per_set(experiment, point)
            if not (steps if method.draws_examples else time[0]):
                examples = math.inf
            training = training._replace(time=time[0], start=settings.start)
        may_be_finite = True
        try:
            if model.regression and not time:
                model.regression.require_enough_examples(*point)
        except Diverges:
            may_be_finite = False
        return Site(
            experiment=experiment,
            method=method,
            point=point,
            time=time[0] if time else None,
            examples=examples,
            pilot=pilots.get((ensemble, point), Pilot({})),
            can_be_split=bool(model.basis and method.one_set_a_row and not time),
            realizable=model.realizable,
            hit_rate=model.basis.hit_rate if model.basis else 1.0,
            may_be_finite=may_be_finite,
            resolution=method.resolution(rows.problem),
            node_errors=model.node_errors(training),
            objections={},
        )


def _single(rows: Measured) -> Measured:
    """The sweep's own sets, which repeats of `splitting` carry for their quantiles."""
    names = {name.removesuffix(_SINGLE): name for name in rows.columns if name.endswith(_SINGLE)}
    names |= {"P": "P", "T": "T"}
    columns = {name: rows.columns[stored] for name, stored in names.items()}
    return Measured(rows.problem, rows.ensemble, columns, rows.places)
