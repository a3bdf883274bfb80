"""The mean predictor of a basis that a spec gives, trained on all the rows of its table."""

from functools import cached_property

import numpy as np

from simulate.common.errors import SpecError
from simulate.common.limits import MAX_UNITS
from simulate.models.placed import made_again
from simulate.spec.experiment import Spec
from simulate.tables.selection import select
from simulate.tasks.ensembles import HELD_OUT
from simulate.tasks.folds import blocks_of
from simulate.tuning.network import Network, some_whole_groups
from simulate.tuning.placing import pivots
from simulate.tuning.process import Sample
from theory.arrays import Array
from theory.basis import Basis

_MOST_JUDGED = 20_000  # rows, on which the size of the error is measured


class MeanPredictor:
    """Ridge regression, in the units of the table's examples. It predicts as a regressor does.

    Args:
        temperatures: That of the least error on rows that are left out is taken.
        stored_factor: For a stored run, what its squared errors were multiplied by, in place of
            making the network again and keeping copies together.
    """

    def __init__(self, spec: Spec, temperatures: list[float], stored_factor: float | None) -> None:
        assert spec.data
        rows = select(spec.data)
        blocks = rows.groups if stored_factor else blocks_of(rows)
        self._spec, self._stored_factor = spec, stored_factor
        self._rows = Sample(rows.inputs, rows.labels, blocks)
        self.judged = some_whole_groups(self._rows, _MOST_JUDGED)
        ridges = [each / spec.prior.weights**2 for each in temperatures]
        self._network = _trained(self._rows, _units_of(spec), ridges, self.judged)
        self.temperature = temperatures[ridges.index(self._network.ridge)]
        self.n_units_ = self._network.basis.units

    @property
    def misses(self) -> Array:
        """Of the `judged` rows, by networks that those had no part in placing or training."""
        return self._fairly_left_out[0]

    @cached_property
    def _fairly_left_out(self) -> tuple[Array, float]:
        """The `misses`, and the noise that they show as a share of that which the network sees."""
        own = self._network
        if not (own.noise and (folds := self._spec.folds(HELD_OUT))):
            return own.misses, 1.0
        misses, growths = np.empty((2, len(self.judged)))
        for fold in folds:
            is_new = ~fold.known[self.judged]
            if is_new.any():
                scenario, origin = made_again(self._spec.scenario, fold)
                rows = self._rows._replace(labels=self._rows.labels - origin)
                other = _trained(rows, scenario.basis, [own.ridge], self.judged[is_new])
                misses[is_new], growths[is_new] = other.misses, other.variances / other.noise
        return misses, np.mean(misses**2) / growths.mean() / own.noise

    def predict(self, inputs: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The mean label of each row, and if asked the standard deviation of a new one."""
        network = self._network
        if not return_std:
            return network.mean(inputs)
        factor = self._stored_factor or self._fairly_left_out[1]
        return network.mean(inputs), np.sqrt(factor * network.variance(inputs))


def _units_of(spec: Spec) -> Basis:
    """The mean of endless units has one on each row, but for those that are sums of the others."""
    if not spec.student.endless:
        return spec.scenario.basis
    assert spec.data
    rows = select(spec.data).distinct_inputs
    if len(rows) > MAX_UNITS:
        found = f"to predict, it needs a unit on each of {len(rows):,} rows"
        raise SpecError(f"student.units = inf: {found}; give at most {MAX_UNITS:,}")
    every = spec.student.basis.at(rows)
    centres = rows[pivots(every, len(rows), np.random.default_rng(0))]
    return Basis(
        centres, every.widths[0], kernel=every.kernel, scales=every.scales, prior_kind="kernel"
    )


def _trained(rows: Sample, basis: Basis, ridges: list[float], judged: Array) -> Network:
    try:
        return Network(rows, basis, None, ridges, judged=judged)
    except FloatingPointError:
        raise SpecError("sweep.temperature: one row alone fixes some weights; raise it") from None
