"""SGD's view of a fixed basis. A state is a shift of the weights, and an example its features."""

from typing import NamedTuple

import numpy as np

from simulate.models.fixed.expansion import Expansion
from simulate.models.fixed.statistics import write_features
from simulate.models.learner import TILE, SgdLayout
from simulate.numerics.lanes import LANES, item, load, matrix, padded_copy, store, total, zeros
from simulate.numerics.linalg import multiply
from simulate.numerics.units import CompiledUnits, compiled_units
from simulate.tasks.population import Examples, room_for
from theory.arrays import Array
from theory.compiling.jit import inlined_methods
from theory.students.fixed_basis import FixedBasis


@inlined_methods
class FixedLearner(NamedTuple):
    """A `Learner`. Its labels are residuals from the reference of the `Expansion`."""

    units: CompiledUnits
    reference: Array  # as in `write_features`
    mixing: Array  # from φ/√k to ψ, with no rows if they are the same
    outputs: Array  # a row per unit, then the labels, then one to work in
    features: Array  # a row for each ψ, which may be the first of `outputs`

    def write_rows(self, drawn: Examples, count: int, rows: Array, labels: Array) -> None:
        units = len(self.features)
        write_features(self.units, self.reference, drawn.inputs, count, self.outputs)
        multiply(self.mixing, self.outputs, self.features, units, count)
        for n in range(count):
            labels[n] = item(self.outputs, units, n)
            for unit in range(units):
                rows[np.uintp(n), np.uintp(unit)] = item(self.features, unit, n)

    def learn(
        self,
        before: Array,
        after: Array,
        path: int,
        rows: Array,
        row: int,
        label: float,
        rate: float,
    ) -> None:
        units = len(self.features)
        output = zeros()
        for n in range(0, units, LANES):
            output += load(before, path, n) * load(rows, row, n)
        pull = rate * (label - total(output))
        for n in range(0, units, LANES):
            store(after, path, n, load(after, path, n) + pull * load(rows, row, n))


def fixed_layout(basis: FixedBasis, expansion: Expansion) -> SgdLayout:
    functions, units = basis.functions, basis.units
    outputs = matrix(units + 2, TILE)
    learner = FixedLearner(
        units=compiled_units(functions),
        reference=expansion.to_subtract(functions),
        mixing=padded_copy(functions.mixed(np.eye(units)).T) if functions.mixes else matrix(0, 1),
        outputs=outputs,
        features=matrix(units, TILE) if functions.mixes else outputs[:units],
    )
    return SgdLayout(
        learner=learner,
        room=room_for(TILE, inputs=basis.inputs)._replace(labels=outputs[units:]),
        signal=not expansion.realizable,
        row_length=units,
        blank=np.zeros(units),
        slots=np.arange(units),
        prior_mean=-expansion.reference,
        prior_precision=np.full(units, 1 / basis.prior**2),
    )
