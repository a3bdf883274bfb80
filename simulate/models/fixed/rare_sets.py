"""A fixed basis's exact averages as a function of the training set, with its pilots and plans."""

import math
from collections.abc import Sequence

import numpy as np

from simulate.common.status import Status
from simulate.experiment import Point
from simulate.models.fixed.model import FixedModel, Site
from simulate.models.fixed.statistics import statistics_of_sets
from simulate.models.model import ClosedForm
from simulate.sets.training_sets import GivenSets
from simulate.splitting.particles import SCORE, SetFunction
from simulate.splitting.pilot import Pilot, plain_count, plain_normals, run_pilot
from simulate.splitting.plan import make_plan
from simulate.splitting.repeats import Plan
from theory.networks import Array

_MAX_SECONDS = 5e-3  # for one set, beyond which even a pilot is too dear
_MAX_NORMALS = 2**16  # in one set, since a pilot holds a few hundred sets at once


def seconds_per_set(model: FixedModel, point: Point) -> float:
    """Roughly what it costs to draw and solve one set."""
    units, inputs = model.basis.units, model.basis.inputs
    solving = 1e-6 + 2e-8 * units**2 + 3e-10 * units**3
    if point.temperature == 0 and point.examples < units:
        solving *= 4  # by a singular value decomposition
    return solving + 1e-9 * point.examples * (5 + 3 * inputs + units + units**2 / 50)


def set_function(model: FixedModel, site: Site, stop: Array) -> SetFunction:
    """Its columns are those of `ClosedForm`, so the score is the measured error."""
    return SetFunction(
        evaluate=lambda normals: _closed_forms(model, [site], normals, stop)[0],
        shape=(site.point.examples, site.population.normals_per_example),
        seconds=seconds_per_set(model, site.point),
    )


def has_pilot(model: FixedModel, site: Site) -> bool:
    """There is none where a single set is very dear."""
    normals = site.point.examples * site.population.normals_per_example
    return seconds_per_set(model, site.point) <= _MAX_SECONDS and normals <= _MAX_NORMALS


def plain_scores(model: FixedModel, sites: Sequence[Site], stop: Array) -> dict[Site, Array]:
    """Where the pilots start, at sites that differ only in T and so share their plain sets."""
    functions = [set_function(model, site, stop) for site in sites]
    plain = plain_normals(functions[0].shape, max(map(plain_count, functions)))
    scores = np.hstack([_closed_forms(model, sites, some, stop)[..., SCORE] for some in plain])
    return dict(zip(sites, scores, strict=True))


def pilot_at(
    model: FixedModel, site: Site, stop: Array, scores: Array | None = None
) -> Pilot | None:
    """The pilot, which the model then keeps. It goes on from its `plain_scores`, if given."""
    if site not in model.pilots and has_pilot(model, site):
        model.pilots[site] = run_pilot(set_function(model, site, stop), scores)
    return model.pilots.get(site)


def plan_at(model: FixedModel, site: Site, stop: Array) -> Plan | None:
    """The plan, which the model then keeps. There is none without a pilot that reached the mean."""
    if site not in model.plans and (pilot := pilot_at(model, site, stop)) and pilot.reached:
        model.plans[site] = make_plan(set_function(model, site, stop), pilot)
    return model.plans.get(site)


def _closed_forms(model: FixedModel, sites: Sequence[Site], normals: Array, stop: Array) -> Array:
    """Over (site, set, column), for sites that differ only in T. An unresolved set has NaN."""
    population, (examples, _) = sites[0]
    values = np.empty((len(sites), len(normals), len(ClosedForm._fields)))
    for some in model.in_batches(range(len(normals)), sizes=1):
        sets = GivenSets(population, normals[some.start : some.stop])
        (statistics,) = statistics_of_sets(model.expansion, sets, [examples], stop)
        if stop[0]:
            raise InterruptedError("the splitting was stopped")
        for own, site in zip(values, sites, strict=True):
            batch = model.batch_of(sets, statistics, site.point, some)
            sound = batch.status == Status.OK
            own[some.start : some.stop] = np.where(sound, batch.closed_form(), math.nan).T
    return values
