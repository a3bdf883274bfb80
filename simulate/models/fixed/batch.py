"""Some sets of a fixed basis at one point, solved and ready for any method."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from simulate.common.status import Status
from simulate.models.fixed import closed_form, gaussian
from simulate.models.fixed.closed_form import Averages
from simulate.models.fixed.criteria import Criteria
from simulate.models.fixed.expansion import Errors, Expansion
from simulate.models.fixed.potential import Coordinates, QuadraticPosterior
from simulate.models.fixed.relaxation import averages_in_time
from simulate.models.model import (
    Batch,
    ClosedForm,
    Moment,
    Posterior,
    Start,
)
from simulate.numerics.streams import normals
from simulate.spec.sampler import SamplerSettings
from simulate.tasks.task import ErrorWeights
from theory.arrays import Array
from theory.ornstein_uhlenbeck import Course, first_weights
from theory.schedule import Schedule
from theory.students.fixed_basis import FixedBasis

_CHAINS_TOGETHER = 256


@dataclass(kw_only=True)
class FixedBatch(Batch):
    """Sets as their sufficient statistics, with the Gaussians that those give where T > 0."""

    basis: FixedBasis
    expansion: Expansion
    statistics: Array
    errors: Errors
    error_weights: ErrorWeights
    energy_offset: float  # a constant of E that the statistics leave out
    gaussians: gaussian.Gaussians | None
    averages: Averages
    ranks: Array  # of each set's Ψ, wherever that matters
    singular: Array  # for each set, whether it has no such Gaussian
    criteria: Criteria | None = None

    def settle_on_the_best_student(self) -> None:
        """E = P ε at T = 0 has no excess at all, so what a solution leaves is only its rounding."""
        self.status = np.where(self.status == Status.IMPROPER, Status.IMPROPER, Status.OK)
        for name in "eps", "eps_clean", "eps_bayes", "energy", "energy_bayes":
            getattr(self.averages, name)[:] = 0.0
        self.averages.log_z[:] = -math.inf
        self.averages.specific_heat[:] = self.basis.rank / 2

    def closed_form(self) -> ClosedForm:
        averages, temperature = self.averages, self.point.temperature
        clean = closed_form.resolved_clean_excess(self.basis, self.expansion, averages)
        blank = np.full(len(self.sets), math.nan)
        left_out, penalty = self.criteria or (blank, blank)
        residuals = self.statistics[:, :, self.basis.units]  # of the reference
        return ClosedForm(
            eps=self._measured(averages.eps, averages.energy),
            eps_bayes=self._measured(averages.eps_bayes, averages.energy_bayes),
            energy=averages.energy + self.energy_offset,
            excess_clean=clean * math.nan if self.error_weights.held_out else clean,
            log_z=averages.log_z - (self.energy_offset / temperature if temperature else 0.0),
            specific_heat=averages.specific_heat,
            target_energy=np.vecdot(residuals, residuals) / 2 if self.basis.realizable else blank,
            eps_loo=left_out,
            eps_waic=averages.energy / self.point.examples + penalty,
        )

    def independent_draws(self, streams: Array, count: int) -> tuple[Array, Array, Array]:
        basis, reference = self.basis, self.expansion.reference
        units, statistic = basis.units, self.statistics[0]
        design, residuals = statistic[:, :units], statistic[:, units]
        (drawn,) = normals(streams, count, units)
        if self.gaussians is None:  # T = 0, and the directions that are left free keep the prior
            rank = self.ranks[0]
            left, scales, right = np.linalg.svd(design, full_matrices=False)
            fitted = (residuals @ left[:, :rank] / scales[:rank]) @ right[:rank]
            shifts = fitted + (basis.prior * drawn - reference) @ right[rank:].T @ right[rank:]
        else:
            root = math.sqrt(self.point.temperature) * self.gaussians.root[0, :, :units]
            shifts = self.gaussians.mean[0, :units] + drawn @ root.T
        eps = np.sum((shifts @ self.errors.factor[0].T + self.errors.offset[0]) ** 2, axis=1) / 2
        energy = np.sum((shifts @ design.T - residuals) ** 2, axis=1) / 2
        return reference + shifts, self._measured(eps, energy), energy + self.energy_offset

    def relaxation(
        self, start: Start, times: Sequence[float], schedule: Schedule
    ) -> Iterator[Moment]:
        basis, expansion = self.basis, self.expansion
        first = first_weights(start, units=basis.units, prior=basis.prior)
        courses = (Course(*self.point, time, basis.prior, *first, schedule) for time in times)
        for averages in averages_in_time(expansion, self.errors, self.statistics, courses):
            resolved = closed_form.is_resolved(basis, expansion, averages)
            yield Moment(
                status=np.where(resolved, Status.OK, Status.ILL_CONDITIONED),
                eps=self._measured(averages.eps, averages.energy),
                energy=averages.energy + self.energy_offset,
            )

    def posteriors(self, settings: SamplerSettings) -> Iterator[tuple[Array, Posterior]]:
        sound = np.flatnonzero(self.status == Status.OK)
        together = max(_CHAINS_TOGETHER // settings.chains, 1)
        for first in range(0, len(sound), together):
            places = sound[first : first + together]
            coordinates = self._coordinates(places, plain=not settings.precondition)
            posterior = self._posterior(
                places, coordinates, self.point.temperature, from_target=settings.start == "target"
            )
            yield places, posterior

    def plain_posteriors(self, temperature: float, most: int) -> Iterator[tuple[Array, Posterior]]:
        units = self.basis.units
        for places in np.split(np.arange(len(self.sets)), range(most, len(self.sets), most)):
            axes = np.broadcast_to(np.eye(units), (len(places), units, units))
            shifts = Coordinates(origin=np.zeros((len(places), units)), axes=axes, plain=True)
            yield places, self._posterior(places, shifts, temperature, from_target=False)

    def _measured(self, eps: Array, energy: Array) -> Array:
        """`ClosedForm.eps`, from ε less its floor, and from E."""
        if not (weights := self.error_weights).held_out:
            return eps
        with np.errstate(invalid="ignore"):  # an unresolved set may hold inf
            return weights.eps * (self.errors.floor + eps) - weights.energy * energy

    def _posterior(
        self, places: Array, coordinates: Coordinates, temperature: float, *, from_target: bool
    ) -> Posterior:
        return QuadraticPosterior(
            self.expansion.reference,
            self.errors.at(places),
            self.statistics[places],
            coordinates,
            temperature=temperature,
            prior=self.basis.prior,
            error_weights=self.error_weights,
            energy_offset=self.energy_offset,
            from_target=from_target,
        )

    def _coordinates(self, places: Array, *, plain: bool) -> Coordinates:
        """This is all that a sampler takes from the Gaussians. Their mean keeps x small."""
        assert self.gaussians is not None
        units = self.basis.units
        if plain:
            axes = np.broadcast_to(np.eye(units), (len(places), units, units))
        else:
            axes = math.sqrt(self.gaussians.temperature) * self.gaussians.root[places, :, :units]
        return Coordinates(origin=self.gaussians.mean[places, :units], axes=axes, plain=plain)
