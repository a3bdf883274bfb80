"""Drawing from the paper's population: inputs from N(0, I), labelled by a rule, plus noise."""

from typing import NamedTuple

import numpy as np

from simulate.numerics.activations import FAR, activate
from simulate.numerics.lanes import LANES, load, padded, store, zeros
from simulate.numerics.streams import fill_normal
from simulate.sets.population import NOT_GIVEN, DrawablePopulation, Examples, Source
from theory.jit import compiled_methods
from theory.networks import Array, Terms
from theory.populations.gaussian.population import GaussianPopulation


class GaussianExamples(GaussianPopulation, DrawablePopulation):
    """The noise has a stream of its own, so that adding some leaves the inputs as they were."""

    @property
    def stream_names(self) -> tuple[str, ...]:
        return ("inputs", "noise") if self.noise else ("inputs",)

    @property
    def normals_per_example(self) -> int:
        return self.inputs + (self.noise > 0)

    def source(self, *, signal: bool = True, given: Array = NOT_GIVEN) -> Source:
        zero = Terms(
            amplitudes=np.zeros(0),
            centres=np.zeros((0, self.inputs)),
            widths=np.zeros(0),
            slope=np.zeros(self.inputs),
        )
        return GaussianSource(self.target.terms if signal else zero, self.noise, given)


@compiled_methods
class GaussianSource(NamedTuple):
    """The `Source` of eq. 2."""

    rule: Terms
    noise: float
    given: Array  # a row holds an example's inputs, and then its noise

    def begin(self) -> None:
        pass

    def draw(self, streams: Array, count: int, out: Examples) -> None:
        rule, inputs, labels, normals = self.rule, out.inputs, out.labels, out.scratch
        dimensions, first = len(inputs), 0
        if len(self.given):
            first = int(streams[0, 0, 0])
            streams[0, 0, 0] += count
            for n in range(count):
                for d in range(dimensions):
                    normals[np.uintp(n * dimensions + d)] = self.given[np.uintp(first + n), d]
        else:
            fill_normal(streams[0], normals[: count * dimensions])
        for d in range(dimensions):
            for n in range(count):
                inputs[d, n] = normals[np.uintp(n * dimensions + d)]
            inputs[d, count : padded(count)] = FAR

        for n in range(0, count, LANES):
            label = zeros()
            for d in range(dimensions):
                label += rule.slope[d] * load(inputs, d, n)
            store(labels, 0, n, label)
        for j in range(len(rule.amplitudes)):
            sharpness, amplitude = 1 / rule.widths[j] ** 2, rule.amplitudes[j]
            activate(inputs, count, rule.centres[j], sharpness, scale=amplitude, out=labels[1])
            for n in range(0, count, LANES):
                store(labels, 0, n, load(labels, 0, n) + load(labels, 1, n))
        labels[0, count : padded(count)] = 0.0

        if self.noise > 0:
            if len(self.given):
                for n in range(count):
                    normals[n] = self.given[np.uintp(first + n), dimensions]
            else:
                fill_normal(streams[1], normals[:count])
            for n in range(count):
                labels[0, n] += self.noise * normals[n]
