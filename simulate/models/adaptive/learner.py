"""SGD's view of an adaptive network. An example is its inputs, and units lie along the lanes.

A state has a section for the weights, one for each coordinate of the centres, and one for the ln
widths. Each is padded to whole registers, with units that are too far off to see anything.
"""

import math
from typing import NamedTuple

import numpy as np

from simulate.models.learner import TILE, SgdLayout
from simulate.numerics.activations import FAR
from simulate.numerics.elementary import decay
from simulate.numerics.lanes import (
    REGISTER,
    item,
    load_register,
    matrix,
    register_of_zeros,
    store,
    total,
)
from simulate.spec.experiment import Scenario
from simulate.tasks.population import Examples, room_for
from theory.arrays import Array
from theory.compiling.jit import inlined_methods

_OUTPUT, _SHARPNESS, _EXPONENT = range(3)  # the rows of `AdaptiveLearner.scratch`


@inlined_methods
class AdaptiveLearner(NamedTuple):
    """A `Learner`."""

    section: int  # its length
    root: float  # 1/√k
    stiffness: Array  # one row, of 1/scale² for each input
    moves_centres: bool
    moves_widths: bool
    scratch: Array  # for each unit: φ/√k, 1/σ², which stays if widths do, and -ln φ

    def write_rows(self, drawn: Examples, count: int, rows: Array, labels: Array) -> None:
        for n in range(count):
            labels[n] = item(drawn.labels, 0, n)
            for d in range(len(drawn.inputs)):
                rows[np.uintp(n), np.uintp(d)] = item(drawn.inputs, d, n)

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
        section, scratch, inputs = self.section, self.scratch, self.stiffness.shape[1]
        widths = (inputs + 1) * section
        # In short passes, since one long chain of operations would leave the CPU waiting.
        for n in range(0, section if self.moves_widths else 0, REGISTER):
            store(scratch, _SHARPNESS, n, decay(2.0 * load_register(before, path, widths + n)))
        for n in range(0, section, REGISTER):
            distance = register_of_zeros()
            for d in range(inputs):
                offset = item(rows, row, d) - load_register(before, path, (d + 1) * section + n)
                distance += item(self.stiffness, 0, d) * offset * offset
            store(scratch, _EXPONENT, n, load_register(scratch, _SHARPNESS, n) * distance)
        output = register_of_zeros()
        for n in range(0, section, REGISTER):
            feature = self.root * decay(load_register(scratch, _EXPONENT, n))
            store(scratch, _OUTPUT, n, feature)
            output += load_register(before, path, n) * feature

        pull = rate * (label - total(output))
        for n in range(0, section, REGISTER):
            change = pull * load_register(scratch, _OUTPUT, n)
            force = 2.0 * change * load_register(before, path, n)  # twice the change's in ln φ
            store(after, path, n, load_register(after, path, n) + change)
            if self.moves_widths:
                change = force * load_register(scratch, _EXPONENT, n)
                store(after, path, widths + n, load_register(after, path, widths + n) + change)
            force *= load_register(scratch, _SHARPNESS, n)
            for d in range(inputs if self.moves_centres else 0):
                place = (d + 1) * section + n
                offset = item(rows, row, d) - load_register(before, path, place)
                change = force * (item(self.stiffness, 0, d) * offset)
                store(after, path, place, load_register(after, path, place) + change)


def adaptive_layout(scenario: Scenario) -> SgdLayout:
    student, prior = scenario.student, scenario.prior
    units, inputs = student.units, student.inputs
    section = REGISTER * math.ceil(units / REGISTER)
    blank, mean, precision = np.zeros((3, inputs + 2, section))
    blank[1:-1] = FAR
    blank[1:-1, :units] = np.transpose(student.centres)
    mean[1:-1, :units] = np.array(prior.centres_mean or [0.0])[:, None]
    blank[-1, :units] = mean[-1, :units] = np.log(student.widths)

    places = np.arange(blank.size).reshape(blank.shape)[:, :units]
    parts = {
        "weights": (places[0], prior.weights),
        "centres": (places[1:-1].T.ravel(), prior.centres),
        "widths": (places[-1], prior.log_widths),
    }
    for slots, deviation in (parts[name] for name in student.adapt):
        precision.flat[slots] = 1 / (deviation or math.inf) ** 2

    scratch = matrix(3, section)
    scratch[_SHARPNESS, :section] = np.exp(-2 * blank[-1])
    learner = AdaptiveLearner(
        section=section,
        root=1 / math.sqrt(units),
        stiffness=1 / student.basis.scales[None] ** 2,
        moves_centres="centres" in student.adapt,
        moves_widths="widths" in student.adapt,
        scratch=scratch,
    )
    return SgdLayout(
        learner=learner,
        room=room_for(TILE, inputs=inputs),
        signal=True,
        row_length=inputs,
        blank=blank.ravel(),
        slots=np.concatenate([parts[name][0] for name in student.adapt]),
        prior_mean=mean.ravel(),
        prior_precision=precision.ravel(),
    )
