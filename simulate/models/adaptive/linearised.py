"""Sets solved as if the network were linear in its parameters around the best fit.

That takes microseconds where sampling takes a second. Near a regular optimum the averages then
scatter over sets as the real ones do, which is all that a pilot asks of them. So the prior is
centred on the best fit, which moves every set's averages alike.
"""

from dataclasses import dataclass

import numpy as np

from simulate.models.model import Batch, ClosedForm
from simulate.tasks.task import ErrorWeights
from theory.arrays import Array

_COLD = 1e-9  # in place of T = 0, where there are paths and no equilibrium


@dataclass(kw_only=True)
class LinearisedBatch(Batch):
    """Sets as least-squares problems, in parameters that are in units of their priors.

    Attributes:
        products: Of the slopes ψ and then the best fit's residuals, summed over each set.
        moments: E[ψψ'].
        floor: The best fit's own error.
    """

    products: Array
    moments: Array
    floor: float
    error_weights: ErrorWeights

    def closed_form(self) -> ClosedForm:
        temperature = self.point.temperature or _COLD
        gram = self.products[:, :-1, :-1]
        pull = self.products[:, :-1, -1]
        precision = gram + temperature * np.eye(len(self.moments))
        covariance = np.linalg.inv(precision)
        shift = np.vecdot(covariance, pull[:, None])

        least = (self.products[:, -1, -1] - np.vecdot(shift, pull)) / 2  # of E and the prior
        energy_bayes = least - temperature * np.vecdot(shift, shift) / 2
        energy = energy_bayes + temperature * np.sum(gram * covariance, axis=(1, 2)) / 2
        eps_bayes = self.floor + np.vecdot(shift @ self.moments, shift) / 2
        eps = eps_bayes + temperature * np.sum(self.moments * covariance, axis=(1, 2)) / 2
        weights = self.error_weights
        unknown = np.full(len(eps), np.nan)
        return ClosedForm(
            eps=weights.eps * eps - weights.energy * energy,
            eps_bayes=weights.eps * eps_bayes - weights.energy * energy_bayes,
            energy=energy,
            excess_clean=unknown,
            log_z=-least / temperature - np.linalg.slogdet(precision / temperature).logabsdet / 2,
            specific_heat=unknown,
            target_energy=self.products[:, -1, -1] / 2,
            eps_loo=unknown,
            eps_waic=unknown,
        )
