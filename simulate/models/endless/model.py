"""A student of endless units, which is trained by the method `exact` alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simulate.common.status import Status
from simulate.costs import EndlessCosts
from simulate.models.endless.averages import Averages, Student, Test
from simulate.models.model import Batch, ClosedForm, Findings, Model, Offers
from simulate.spec.experiment import Scenario
from simulate.spec.sweep import Point
from simulate.tasks.population import DrawablePopulation
from simulate.tasks.task import ErrorMeasure, ErrorWeights, Task
from simulate.tasks.training_sets import GivenSets, Sets, TrainingSets
from theory.arrays import Array
from theory.curves.endless import CURVES_OF_KERNELS
from theory.curves.prediction import Curve
from theory.populations.nodes import NodePopulation
from theory.populations.rule import RulePopulation
from theory.students.endless import EndlessNetwork, TargetProcess

_TEST_REPEATS = 4
_BATCH_ROWS = 2**20  # that a task may list for the sets of one batch


@dataclass(kw_only=True)
class EndlessBatch(Batch):
    """Sets as their averages, which are arrays over the sets."""

    averages: Averages
    error_weights: ErrorWeights
    criteria: bool

    def closed_form(self) -> ClosedForm:
        found, weights = self.averages, self.error_weights
        blank = np.full(len(self.sets), math.nan)
        return ClosedForm(
            eps=weights.eps * found.eps - weights.energy * found.energy,
            eps_bayes=weights.eps * found.eps_bayes - weights.energy * found.energy_bayes,
            energy=found.energy,
            excess_clean=blank,
            log_z=found.log_z,
            specific_heat=blank,
            target_energy=blank,
            eps_loo=found.eps_loo if self.criteria else blank,
            eps_waic=found.eps_waic if self.criteria else blank,
        )

    def test_errors(self) -> dict[str, Array]:
        return {"eps_g_se": self.averages.eps_se, "eps_bayes_se": self.averages.eps_bayes_se}


class EndlessModel(Model):
    """Each set is factorised once at each T, and that serves all of its sizes.

    A table is tested on its own rows. Otherwise each set gets fresh test inputs, so that their
    error is part of the scatter of the sets, and leaves the mean over sets unbiased.
    """

    offers = Offers.CLOSED_FORM
    usual_methods = usual_methods_on_tables = usual_methods_in_time = ("exact",)
    why_not_offered = "cannot train endless units"
    costs = EndlessCosts
    realizable = False
    free_parameters = math.inf
    regression: EndlessNetwork

    def __init__(
        self, scenario: Scenario, population: DrawablePopulation, findings: Findings | None = None
    ) -> None:
        super().__init__(scenario, population)
        assert isinstance(population, NodePopulation)
        unit, prior, target = scenario.student.basis, scenario.prior.weights, scenario.target
        process = None
        if target and target.amplitude:
            process = TargetProcess(target.unit, target.amplitude**2, target.noise)
        self._student = Student(unit, prior, process)
        self.regression = EndlessNetwork(unit, population, prior, process)
        self.eps_0 = self.regression.eps_0

    @property
    def curves(self) -> Mapping[str, Curve]:
        return CURVES_OF_KERNELS

    def on_sets(
        self, task: Task, sets: TrainingSets, grid: list[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        length = _BATCH_ROWS // (task.rows_listed + len(grid)) + 1
        for first in range(0, len(sets.numbers), length):
            some = sets._replace(numbers=sets.numbers[first : first + length])
            yield from self._at_points(task, some, some.numbers, grid, stop, criteria=criteria)

    def on_given_sets(
        self, task: Task, sets: GivenSets, points: Sequence[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        numbers = range(len(sets.normals))
        return self._at_points(task, sets, numbers, points, stop, criteria=criteria)

    def linearised(self, inputs: Array, labels: Array) -> Array:
        """A row can be extreme by its label. No input has more leverage than another."""
        assert isinstance(self.population, NodePopulation)
        return np.column_stack([np.ones(len(labels)), labels - self.population.nodes.labels.mean()])

    def _at_points(
        self,
        task: Task,
        sets: Sets,
        numbers: range,
        points: Sequence[Point],
        stop: Array,
        *,
        criteria: bool,
    ) -> Iterator[EndlessBatch]:
        for trained, measures in task.splits(sets, sorted({point.examples for point in points})):
            curves: dict[float, list[int]] = {}  # the increasing sizes at each T
            for size, temperature in sorted(points):
                if size in measures:
                    curves.setdefault(temperature, []).append(size)
            found: dict[float, list[Averages]] = {temperature: [] for temperature in curves}
            for inputs, labels, test in self._with_tests(trained, measures):
                for temperature, sizes in curves.items():
                    if stop[0]:
                        raise InterruptedError("the sets were not finished")
                    own = inputs[: sizes[-1]], labels[: sizes[-1]], np.array(sizes)
                    found[temperature].append(self._student.averages(*own, temperature, test))

            for temperature, sizes in curves.items():
                for size, columns in zip(sizes, np.transpose(found[temperature]), strict=True):
                    averages = Averages(*columns)
                    yield EndlessBatch(
                        point=Point(size, temperature),
                        sets=numbers,
                        status=np.where(np.isnan(averages.eps), Status.ILL_CONDITIONED, Status.OK),
                        averages=averages,
                        error_weights=measures[size].weights,
                        criteria=criteria,
                    )

    def _with_tests(
        self, sets: Sets, measures: Mapping[int, ErrorMeasure]
    ) -> Iterator[tuple[Array, Array, Test]]:
        """The inputs and labels of each set, and the test that all of its sizes share."""
        _, rows, counts = measures[max(measures)]
        examples = sets.examples(max(measures))
        if rows is None or counts is None:
            return ((inputs, labels, self._test_for(inputs)) for inputs, labels in examples)
        listed = zip(examples, rows.examples(counts.max()), counts, strict=True)
        return (
            (*trained, Test(inputs[:count], labels[:count], np.full((1, count), 1 / count)))
            for trained, (inputs, labels), count in listed
        )

    def _test_for(self, trained_on: Array) -> Test:
        """Fresh inputs are seeded by the set's first, so that an error is a function of the set."""
        population = self.population
        if not isinstance(population, RulePopulation):
            assert isinstance(population, NodePopulation)
            inputs, labels, weights, _ = population.nodes
            return Test(inputs, labels, weights[None])
        distribution = population.distribution
        # In single precision, so that machines which round differently agree.
        first = np.float32((trained_on[0] - distribution.mean) / distribution.deviations)
        random = np.random.default_rng(np.array(first).view(np.uint32))
        inputs, weights = distribution.fresh_nodes(population.node_count, _TEST_REPEATS, random)
        return Test(inputs, population.rule(inputs), weights)
