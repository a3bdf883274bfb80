"""A fixed basis's exact averages as a function of the training set, with its pilots and plans."""

import math

import numpy as np

from simulate.experiment import Point
from simulate.models.fixed.model import FixedModel, Site
from simulate.models.fixed.statistics import statistics_of_sets
from simulate.models.model import ClosedForm
from simulate.sets.training_sets import GivenSets
from simulate.splitting.particles import SetFunction
from simulate.splitting.pilot import Pilot, run_pilot
from simulate.splitting.plan import make_plan
from simulate.splitting.repeats import Plan
from simulate.status import Status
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
    population, point = site

    def evaluate(normals: Array) -> Array:
        values = np.empty((len(normals), len(ClosedForm._fields)))
        for some in model.in_batches(range(len(normals)), sizes=1):
            sets = GivenSets(population, normals[some.start : some.stop])
            (statistics,) = statistics_of_sets(model.expansion, sets, [point.examples], stop)
            if stop[0]:
                raise InterruptedError("the splitting was stopped")
            batch = model.batch_of(sets, statistics, point, some)
            sound = batch.status == Status.OK
            values[some.start : some.stop] = np.where(sound, batch.closed_form(), math.nan).T
        return values

    shape = point.examples, population.normals_per_example
    return SetFunction(evaluate, shape, seconds_per_set(model, point))


def pilot_at(model: FixedModel, site: Site, stop: Array) -> Pilot | None:
    """The pilot, which the model then keeps. There is none where a single set is very dear."""
    function = set_function(model, site, stop)
    affordable = function.seconds <= _MAX_SECONDS and math.prod(function.shape) <= _MAX_NORMALS
    if affordable and site not in model.pilots:
        model.pilots[site] = run_pilot(function)
    return model.pilots.get(site)


def plan_at(model: FixedModel, site: Site, stop: Array) -> Plan | None:
    """The plan, which the model then keeps. There is none without a pilot that reached the mean."""
    if site not in model.plans and (pilot := pilot_at(model, site, stop)) and pilot.reached:
        model.plans[site] = make_plan(set_function(model, site, stop), pilot)
    return model.plans.get(site)
