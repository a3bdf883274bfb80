"""A student of which only the weights adapt."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from simulate.common.status import Status
from simulate.costs import FixedCosts
from simulate.models.fixed import closed_form, gaussian, table_modes
from simulate.models.fixed.batch import FixedBatch
from simulate.models.fixed.closed_form import Averages
from simulate.models.fixed.criteria import Criteria, criteria_of_sets
from simulate.models.fixed.expansion import Errors, expand
from simulate.models.fixed.learner import fixed_layout
from simulate.models.fixed.statistics import statistic_of_average, statistics_of_sets
from simulate.models.learner import SgdLayout
from simulate.models.model import (
    Batch,
    Findings,
    Model,
    Offers,
)
from simulate.spec.experiment import Scenario
from simulate.spec.sweep import Point
from simulate.tasks.population import DrawablePopulation
from simulate.tasks.task import ErrorMeasure, ErrorWeights, Split, Task
from simulate.tasks.training_sets import GivenSets, Sets, TrainingSets
from theory.arrays import Array
from theory.curves.node_error import NodeErrors, Training, node_errors
from theory.students.fixed_basis import FixedBasis

_BATCH_BYTES = 2**23  # of sufficient statistics, so that they stay in the CPU's last cache


class FixedModel(Model):
    """Each set is reduced once to its sufficient statistic, which every method and T then share."""

    offers = Offers.CLOSED_FORM | Offers.DENSITY
    usual_methods = "exact", "langevin", "metropolis"
    # With the many units that tables need, Metropolis takes minutes.
    usual_methods_on_tables = usual_methods_in_time = "exact", "langevin"
    costs = FixedCosts
    basis: FixedBasis

    def __init__(
        self, scenario: Scenario, population: DrawablePopulation, findings: Findings | None = None
    ) -> None:
        super().__init__(scenario, population)
        student = scenario.student
        self.basis = self.regression = FixedBasis(
            student.centres,
            student.widths,
            population,
            scenario.prior.weights,
            kernel=student.kernel,
            scales=student.scales,
            prior_kind=scenario.prior.kind,
        )
        assert isinstance(self.basis.population, DrawablePopulation)
        self.population = self.basis.population  # which may have given up its closed forms
        self.expansion = expand(self.basis)
        self.errors = Errors.of_population(self.expansion, self.basis.floor)
        self.eps_0, self.eps_offset = self.basis.eps_0, self.basis.floor
        self.free_parameters, self.warning = self.basis.rank, self.basis.warning
        self.realizable = self.basis.realizable

    @property
    def eps_0_se(self) -> float:
        return self.basis.eps_0_se

    def node_errors(self, training: Training) -> NodeErrors:
        return node_errors(self.basis, training)

    def on_sets(
        self, task: Task, sets: TrainingSets, grid: list[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        held = len({point.examples for point in grid}) + (len(grid) // 4 if criteria else 0)
        for numbers in self._in_batches(sets.numbers, sizes=held, rows=task.rows_listed):
            some = sets._replace(numbers=numbers)
            yield from self._at_points(task, some, numbers, grid, stop, criteria=criteria)

    def on_average(self, repeats: range, grid: list[Point]) -> Iterator[Batch]:
        for point in grid:
            statistic = statistic_of_average(self.expansion, point.examples)
            for numbers in self._in_batches(repeats, sizes=1):
                batch = self.batch(
                    np.repeat(statistic[None], len(numbers), axis=0),
                    point,
                    numbers,
                    ranks=np.full(len(numbers), self.basis.rank),
                    error_weights=ErrorWeights(),
                    energy_offset=point.examples * self.basis.floor,
                )
                if point.temperature == 0 and self.basis.certain:
                    batch.settle_on_the_best_student()
                yield batch

    def on_given_sets(
        self, task: Task, sets: GivenSets, points: Sequence[Point], stop: Array, *, criteria: bool
    ) -> Iterator[Batch]:
        held = 1 + (len(points) // 4 if criteria else 0)
        for numbers in self._in_batches(
            range(len(sets.normals)), sizes=held, rows=task.rows_listed
        ):
            some = sets._replace(normals=sets.normals[numbers.start : numbers.stop])
            for batch in self._at_points(task, some, numbers, points, stop, criteria=criteria):
                if stop[0]:
                    raise InterruptedError("the sets were not finished")
                yield batch

    def linearised(self, inputs: Array, labels: Array) -> Array:
        features = self.basis.features(inputs)
        return np.column_stack([features, labels - features @ self.expansion.reference])

    def sgd_layout(self) -> SgdLayout:
        return fixed_layout(self.basis, self.expansion)

    def _at_points(
        self,
        task: Task,
        sets: Sets,
        numbers: range,
        points: Sequence[Point],
        stop: Array,
        *,
        criteria: bool,
    ) -> Iterator[Batch]:
        splits = task.splits(sets, sorted({point.examples for point in points}))
        if criteria or not table_modes.suits(self.basis, points):
            return self._by_reflections(splits, numbers, points, stop, criteria=criteria)
        listed = list(splits)

        @functools.cache
        def by_reflections() -> dict[Point, FixedBatch]:
            batches = self._by_reflections(listed, numbers, points, stop, criteria=False)
            return {batch.point: batch for batch in batches}

        modes = table_modes.modes_of(self.basis)
        return modes.batches(listed, numbers, points, lambda point: by_reflections()[point], stop)

    def _by_reflections(
        self,
        splits: Iterable[Split],
        numbers: range,
        points: Sequence[Point],
        stop: Array,
        *,
        criteria: bool,
    ) -> Iterator[FixedBatch]:
        reduce = functools.partial(statistics_of_sets, self.basis.functions, self.expansion)
        for trained, measures in splits:
            statistics = dict(zip(measures, reduce(trained, list(measures), stop), strict=True))
            errors = {size: self._errors(measure, stop) for size, measure in measures.items()}
            batches = (
                self.batch(
                    statistics[point.examples],
                    point,
                    numbers,
                    ranks=self._ranks(trained, point, len(numbers)),
                    error_weights=measures[point.examples].weights,
                    errors=errors[point.examples],
                )
                for point in points
                if point.examples in measures
            )
            yield from self._with_criteria(list(batches), trained, stop) if criteria else batches

    def _errors(self, measure: ErrorMeasure, stop: Array) -> Errors:
        """ε as a quadratic form in the weights: the population's, or each set's on its own rows."""
        _, rows, counts = measure
        if rows is None or counts is None:
            return self.errors
        functions = self.basis.functions
        (statistics,) = statistics_of_sets(functions, self.expansion, rows, [counts.max()], stop)
        return Errors.of_rows(statistics, counts)

    def _with_criteria(
        self, batches: list[FixedBatch], sets: Sets, stop: Array
    ) -> list[FixedBatch]:
        solved = sorted((each for each in batches if each.gaussians), key=lambda each: each.point)
        pairs = [(each.point.examples, each.gaussians) for each in solved if each.gaussians]
        found = (
            criteria_of_sets(self.basis.functions, self.expansion, sets, pairs, stop)
            if pairs
            else []
        )
        for batch, criteria in zip(solved, found, strict=True):
            batch.criteria = Criteria(*np.where(batch.singular, math.nan, criteria))
        return batches

    def _ranks(self, sets: Sets, point: Point, count: int) -> Array:
        """Ψ has the rank of a set's distinct inputs, which matters unless the prior makes it up."""
        if not (self.basis.flat or point.temperature == 0):
            return np.full(count, self.basis.rank)
        source, most = sets.source(signal=True), self.basis.rank
        return sets.population.distinct_inputs(source, sets.streams(), point.examples, most=most)

    def batch(
        self,
        statistics: Array,
        point: Point,
        sets: range,
        *,
        ranks: Array,
        error_weights: ErrorWeights,
        errors: Errors | None = None,
        energy_offset: float = 0.0,
    ) -> FixedBatch:
        """Solve sets with these statistics, whose Ψ have these ranks, and judge each of them.

        Args:
            errors: Each set's own ε, in place of the population's.
        """
        basis, expansion, temperature = self.basis, self.expansion, point.temperature
        errors = errors or self.errors
        singular = (ranks < basis.units) & (basis.flat or temperature == 0)
        if singular.all():
            gaussians, averages = None, closed_form.blank_averages(len(sets))
        else:
            gaussians = gaussian.solve(
                statistics, expansion.reference, temperature=temperature, prior=basis.prior
            )
            averages = closed_form.gaussian_averages(expansion, errors, statistics, gaussians)
        for rank in set(ranks[singular].tolist()):
            places = ranks == rank
            found = self._singular_averages(errors.at(places), statistics[places], point, rank)
            averages.put(places, found)

        resolved = closed_form.is_resolved(basis, expansion, averages)
        failure = np.where(singular & basis.flat, Status.IMPROPER, Status.ILL_CONDITIONED)
        return FixedBatch(
            point=point,
            sets=sets,
            status=np.where(resolved, Status.OK, failure),
            infinite=ranks < basis.rank,  # the data miss a direction that the inputs do not
            basis=basis,
            expansion=expansion,
            statistics=statistics,
            errors=errors,
            error_weights=error_weights,
            energy_offset=energy_offset,
            gaussians=gaussians,
            averages=averages,
            ranks=ranks,
            singular=singular,
        )

    def _singular_averages(
        self, errors: Errors, statistics: Array, point: Point, rank: int
    ) -> Averages:
        """Where the data leave some directions free, and either T or the prior's pull is zero."""
        if self.basis.flat:
            return closed_form.blank_averages(len(statistics))
        averages = closed_form.zero_temperature_averages(
            self.expansion, errors, statistics, rank=rank, prior=self.basis.prior
        )
        if rank == point.examples < self.basis.rank:  # so few examples are fitted exactly
            averages.energy[:] = averages.energy_bayes[:] = 0.0
        return averages

    def _in_batches(self, numbers: range, *, sizes: int, rows: int = 0) -> list[range]:
        """As many sets at a time as suit the CPU, if each holds so many statistics and rows."""
        floats = sizes * (self.basis.units + 8) ** 2 + rows
        length = max(_BATCH_BYTES // (8 * floats), 1)
        return [numbers[first : first + length] for first in range(0, len(numbers), length)]
