"""A fixed basis's exact averages as a function of the training set, for `splitting`."""

import math

import numpy as np

from simulate.common.status import Status
from simulate.models.model import Model
from simulate.rare.particles import SetFunction
from simulate.spec.sweep import Point
from simulate.tasks.task import Task
from simulate.tasks.training_sets import GivenSets
from theory.arrays import Array


def set_function(
    model: Model, task: Task, point: Point, stop: Array, *, criteria: bool
) -> SetFunction:
    """Its columns are those of `ClosedForm`, so the score is the measured error."""

    def evaluate(normals: Array) -> Array:
        batches = model.on_given_sets(
            task, GivenSets(task.population, normals), [point], stop, criteria=criteria
        )
        solved = [np.where(b.status == Status.OK, b.closed_form(), math.nan) for b in batches]
        return np.hstack(solved).T

    shape = task.normals_of_a_set(point.examples)
    return SetFunction(evaluate, shape, model.pilot_seconds(task, point))
