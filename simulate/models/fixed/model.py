"""A student of which only the weights adapt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simulate.experiment import Point, SamplerSettings, Scenario
from simulate.models.fixed import closed_form, gaussian
from simulate.models.fixed.closed_form import Averages
from simulate.models.fixed.expansion import expand
from simulate.models.fixed.potential import Coordinates, QuadraticPosterior
from simulate.models.fixed.statistics import statistic_of_average, statistics_of_sets
from simulate.models.model import Batch, ClosedForm, Model, Posterior
from simulate.sets.population import DrawablePopulation
from simulate.sets.training_sets import TrainingSets
from simulate.splitting.pilot import Pilot
from simulate.splitting.repeats import Plan
from simulate.status import Status
from theory.fixed_basis import FixedBasis
from theory.networks import Array

_BATCH_BYTES = 2**21  # of sufficient statistics, so that they stay in the CPU's cache
_CHAINS_TOGETHER = 256


class FixedModel(Model):
    """Each set is reduced once to its sufficient statistic, which every method and T then share."""

    basis: FixedBasis

    def __init__(self, scenario: Scenario, population: DrawablePopulation) -> None:
        super().__init__(scenario, population)
        student = scenario.student
        self.basis = FixedBasis(student.centres, student.widths, population, scenario.prior.weights)
        self.expansion = expand(self.basis)
        self.eps_0, self.eps_offset = self.basis.eps_0, self.basis.floor
        self.free_parameters, self.warning = self.basis.rank, self.basis.warning
        self.pilots: dict[Point, Pilot] = {}  # these two are filled by `rare_sets`
        self.plans: dict[Point, Plan] = {}

    def on_sets(self, sets: TrainingSets, grid: list[Point], stop: Array) -> Iterator[Batch]:
        sizes = sorted({point.examples for point in grid})
        for numbers in self.in_batches(sets.numbers, sizes=len(sizes)):
            some = sets._replace(numbers=numbers)
            found = statistics_of_sets(self.expansion, some, sizes, stop)
            statistics = dict(zip(sizes, found, strict=True))
            for point in grid:
                rank = min(point.examples, self.basis.rank)
                yield self.batch(statistics[point.examples], point, numbers, rank=rank)

    def on_average(self, repeats: range, grid: list[Point]) -> Iterator[Batch]:
        for point in grid:
            statistic = statistic_of_average(self.expansion, point.examples)
            for numbers in self.in_batches(repeats, sizes=1):
                batch = self.batch(
                    np.repeat(statistic[None], len(numbers), axis=0),
                    point,
                    numbers,
                    rank=self.basis.rank,
                    energy_offset=point.examples * self.basis.floor,
                )
                if point.temperature == 0 and self.basis.certain:
                    batch.settle_on_the_best_student()
                yield batch

    def batch(
        self, statistics: Array, point: Point, sets: range, *, rank: int, energy_offset: float = 0.0
    ) -> "FixedBatch":
        """Solve sets with these statistics, whose Ψ has this rank, and judge each of them."""
        basis, expansion, gaussians = self.basis, self.expansion, None
        improper = rank < basis.units and basis.flat
        if improper:
            averages = closed_form.blank_averages(len(sets))
        elif rank < basis.units and point.temperature == 0:
            averages = closed_form.zero_temperature_averages(
                expansion, statistics, rank=rank, prior=basis.prior
            )
            if rank < basis.rank:
                averages.energy[:] = 0.0  # fewer examples than units are fitted exactly
        else:
            gaussians = gaussian.solve(
                statistics, expansion.reference, temperature=point.temperature, prior=basis.prior
            )
            averages = closed_form.gaussian_averages(expansion, statistics, gaussians)

        resolved = closed_form.is_resolved(basis, expansion, averages)
        failure = Status.IMPROPER if improper else Status.ILL_CONDITIONED
        return FixedBatch(
            point=point,
            sets=sets,
            status=np.where(resolved, Status.OK, failure),
            infinite=rank < basis.rank,  # the data miss a direction that the inputs do not
            model=self,
            statistics=statistics,
            energy_offset=energy_offset,
            gaussians=gaussians,
            averages=averages,
        )

    def in_batches(self, numbers: range, *, sizes: int) -> list[range]:
        """As many sets at a time as suit the CPU, if each has a statistic at this many sizes."""
        length = max(_BATCH_BYTES // (8 * sizes * (self.basis.units + 8) ** 2), 1)
        return [numbers[first : first + length] for first in range(0, len(numbers), length)]


@dataclass(kw_only=True)
class FixedBatch(Batch):
    """Sets as their sufficient statistics, with the Gaussians that those give where T > 0."""

    model: FixedModel
    statistics: Array
    energy_offset: float  # a constant of E that the statistics leave out
    gaussians: gaussian.Gaussians | None
    averages: Averages

    def settle_on_the_best_student(self) -> None:
        """E = P ε at T = 0 has no excess at all, so what a solution leaves is only its rounding."""
        self.status = np.where(self.status == Status.IMPROPER, Status.IMPROPER, Status.OK)
        for column in self.averages.eps, self.averages.eps_clean, self.averages.energy:
            column[:] = 0.0
        self.averages.log_z[:] = -math.inf

    def closed_form(self) -> ClosedForm:
        model, averages, temperature = self.model, self.averages, self.point.temperature
        return ClosedForm(
            eps=averages.eps,
            energy=averages.energy + self.energy_offset,
            excess_clean=closed_form.resolved_clean_excess(model.basis, model.expansion, averages),
            log_z=averages.log_z - (self.energy_offset / temperature if temperature else 0.0),
        )

    def posteriors(self, settings: SamplerSettings) -> Iterator[tuple[Array, Posterior]]:
        sound = np.flatnonzero(self.status == Status.OK)
        together = max(_CHAINS_TOGETHER // settings.chains, 1)
        for first in range(0, len(sound), together):
            places = sound[first : first + together]
            posterior = QuadraticPosterior(
                self.model.expansion,
                self.statistics[places],
                self._coordinates(places, plain=not settings.precondition),
                temperature=self.point.temperature,
                prior=self.model.basis.prior,
                energy_offset=self.energy_offset,
                from_target=settings.start == "target",
            )
            yield places, posterior

    def _coordinates(self, places: Array, *, plain: bool) -> Coordinates:
        """This is all that a sampler takes from the Gaussians. Their mean keeps x small."""
        assert self.gaussians is not None
        units = self.model.basis.units
        if plain:
            axes = np.broadcast_to(np.eye(units), (len(places), units, units))
        else:
            axes = math.sqrt(self.gaussians.temperature) * self.gaussians.root[places, :, :units]
        return Coordinates(origin=self.gaussians.mean[places, :units], axes=axes, plain=plain)
