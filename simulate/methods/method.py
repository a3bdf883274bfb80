"""The interface that every way of getting thermal averages has."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from simulate.common.status import Status
from simulate.ensembles import Ensemble
from simulate.experiment import Experiment, Point
from simulate.models.model import Batch, ClosedForm
from simulate.models.problem import Problem
from theory.networks import Array

SHARED_COLUMNS = ("eps_g", "eps_g_se", "eps_t", "eps_t_se", "excess", "eps_bayes")


class Task(NamedTuple):
    """A batch to measure. InterruptedError should follow soon after `stop[0]` is set."""

    problem: Problem
    ensemble: Ensemble
    batch: Batch
    stop: Array

    @property
    def eps_offset(self) -> float:
        """The constant that measured errors leave out."""
        return 0.0 if self.ensemble.holds_out else self.problem.model.eps_offset


def error_columns(task: Task, *, eps: Array, energy: Array) -> dict[str, Array | float]:
    """`eps_g`, `excess` and `eps_t`, from averages as `ClosedForm` has them."""
    eps_0 = math.nan if task.ensemble.holds_out else task.problem.model.eps_0
    return {
        "eps_g": task.eps_offset + eps,
        "excess": eps + (task.eps_offset - eps_0),
        "eps_t": energy / task.batch.point.examples,
    }


class Rows:
    """A method's rows of the samples table for one batch. What is not filled in stays NaN.

    Attributes:
        status: For each set. It starts as the batch's own.
        columns: Arrays over sets, by name.
        networks: Parameters drawn on the batch's first set, if the method has any to show.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self.status = task.batch.status.copy()
        self.columns: dict[str, Array] = {}
        self.networks: dict[str, Array] | None = None
        if (infinite := (self.status == Status.IMPROPER) & task.batch.infinite).any():
            self.fill(
                infinite, eps_g=math.inf, excess=math.nan if task.ensemble.holds_out else math.inf
            )

    def fill(self, places: Array, **values: Array | float) -> None:
        """Write columns for the sets at these places in the batch."""
        for name, value in values.items():
            if name not in self.columns:
                self.columns[name] = np.full(len(self.status), math.nan)
            self.columns[name][places] = value

    def fill_errors(self, places: Array, *, eps: Array, eps_bayes: Array, energy: Array) -> None:
        """Write `eps_g`, `excess`, `eps_bayes` and `eps_t`, from averages as `ClosedForm` has."""
        errors = error_columns(self._task, eps=eps, energy=energy)
        self.fill(places, eps_bayes=self._task.eps_offset + eps_bayes, **errors)

    def fill_closed_form(self, places: Array, averages: ClosedForm) -> None:
        """Write the errors, `excess_clean` and `log_z`, from exact averages for these places."""
        self.fill_errors(
            places, eps=averages.eps, eps_bayes=averages.eps_bayes, energy=averages.energy
        )
        self.fill(places, excess_clean=averages.excess_clean, log_z=averages.log_z)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """A way to fill rows of the samples table.

    Attributes:
        name: As in `sweep.methods`.
        rank: Of the methods that were run, the one of least rank leads the verdict and figures.
        marker: Its Matplotlib marker.
        columns: What it writes beyond SHARED_COLUMNS. All are floats.
        needs_fixed_basis: Whether an adaptive network must refuse it.
        reaches_zero_temperature: Whether it has rows at T = 0.
        one_set_a_row: Whether row i is about the sweep's set i alone, as it is for `exact`.
    """

    name: str
    rank: int
    marker: str
    columns: ClassVar[tuple[str, ...]] = ()
    needs_fixed_basis: ClassVar[bool] = False
    reaches_zero_temperature: ClassVar[bool] = False
    one_set_a_row: ClassVar[bool] = True

    def applies(self, ensemble: Ensemble, point: Point) -> bool:
        """Whether it has rows in this ensemble at this point."""
        return point.temperature > 0 or self.reaches_zero_temperature

    def prepare(self, problem: Problem, ensemble: Ensemble, point: Point, stop: Array) -> None:  # noqa: B027
        """Work that all blocks share at a point. It is done once, and travels with the model."""

    @abstractmethod
    def measure(self, task: Task) -> Rows:
        """A row for each set of the batch, which must not depend on the other sets in it."""

    @abstractmethod
    def seconds(self, experiment: Experiment, point: Point) -> float:
        """Roughly how long one row takes, to cut a sweep into blocks by."""
