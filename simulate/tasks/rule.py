"""Drawing fresh inputs, and labelling them by a rule plus noise."""

import functools
import math
from typing import NamedTuple

import numpy as np

from simulate.numerics.activations import FAR
from simulate.numerics.lanes import padded
from simulate.numerics.streams import fill_normal, uniform
from simulate.tasks.labels import Labeller, labeller_of
from simulate.tasks.population import NOT_GIVEN, DrawableNodes, DrawablePopulation, Examples, Source
from theory.arrays import Array
from theory.basis import Basis
from theory.compiling.jit import compiled_methods, inlined
from theory.inputs import GaussianInputs, Inputs, UniformInputs
from theory.networks import LinearTarget, Rule, Target
from theory.populations.gaussian.population import GaussianPopulation
from theory.populations.rule import RulePopulation, has_closed_forms


class FreshExamples(DrawablePopulation):
    """The noise has a stream of its own, so that adding some leaves the inputs as they were."""

    distribution: Inputs
    rule: Rule

    @property
    def stream_names(self) -> tuple[str, ...]:
        return ("inputs", "noise") if self.noise else ("inputs",)

    @property
    def normals_per_example(self) -> int:
        return self.distribution.normals + (self.noise > 0)

    def source(self, *, signal: bool = True, given: Array = NOT_GIVEN) -> Source:
        rule = self.rule if signal else LinearTarget(np.zeros(self.inputs))
        labeller = labeller_of(rule, self.inputs)
        return FreshSource(_placing_of(self.distribution), labeller, self.noise, given)


class GaussianExamples(GaussianPopulation, FreshExamples):
    """The paper's setting, whose averages have closed forms."""


class RuleExamples(RulePopulation, DrawableNodes, FreshExamples):
    """Any other, whose averages are taken over nodes."""


def examples_of_rule(
    distribution: Inputs, rule: Rule, *, noise: float, student: Basis | None, nodes: int
) -> FreshExamples:
    """A rule's examples: in closed form if this student has one on them, or else over nodes."""
    on_nodes = functools.partial(RuleExamples, distribution, rule, noise, nodes)
    if student and has_closed_forms(distribution, rule, student):
        assert isinstance(rule, Target)
        return GaussianExamples(rule, noise, on_nodes)
    return on_nodes()


class Placing(NamedTuple):
    """x = origin + stretch × variates, where variates are normal, or uniform on [0, 1)."""

    uniform: bool
    stretch: Array  # a matrix, or one column for its diagonal
    origins: Array  # a row for each part of a mixture, or none if the origin is 0
    thresholds: Array  # of one more variate, which chooses the part


def _placing_of(distribution: Inputs) -> Placing:
    if isinstance(distribution, UniformInputs):
        sides = (distribution.high - distribution.low).reshape(-1, 1)
        return Placing(True, sides, distribution.low.reshape(1, -1), thresholds=np.zeros(0))
    assert isinstance(distribution, GaussianInputs)
    stretch = np.ascontiguousarray(distribution.root).reshape(distribution.count, -1)
    origins = distribution.means if distribution.means.any() else distribution.means[:0]
    return Placing(False, stretch, origins, distribution.thresholds)


@compiled_methods
class FreshSource(NamedTuple):
    """A `Source`."""

    placing: Placing
    rule: Labeller
    noise: float
    given: Array  # a row holds the normals of an example's inputs, and then that of its noise

    def begin(self) -> None:
        pass

    def draw(self, streams: Array, count: int, out: Examples) -> None:
        placing, variates, labels = self.placing, out.scratch, out.labels
        each = len(out.inputs) + (len(placing.thresholds) > 0)
        first = 0
        if len(self.given):
            first = int(streams[0, 0, 0])
            streams[0, 0, 0] += count
            for n in range(count):
                for d in range(each):
                    normal = self.given[np.uintp(first + n), d]
                    variate = math.erfc(-normal / math.sqrt(2)) / 2 if placing.uniform else normal
                    variates[np.uintp(n * each + d)] = variate
        elif placing.uniform:
            for n in range(count * each):
                variates[n] = uniform(streams[0])
        else:
            fill_normal(streams[0], variates[: count * each])

        _place(placing, variates, each, count, out.inputs)
        self.rule.label(out.inputs, count, labels)
        labels[0, count : padded(count)] = 0.0

        if self.noise > 0:
            if len(self.given):
                for n in range(count):
                    variates[n] = self.given[np.uintp(first + n), each]
            else:
                fill_normal(streams[1], variates[:count])
            for n in range(count):
                labels[0, n] += self.noise * variates[n]


@inlined
def _place(placing: Placing, variates: Array, each: int, count: int, inputs: Array) -> None:
    """Write the inputs of `count` examples, which have `each` variates, and pad them."""
    stretch, dimensions = placing.stretch, len(inputs)
    for d in range(dimensions):
        if stretch.shape[1] == 1:
            deviation = stretch[d, 0]
            for n in range(count):
                inputs[d, n] = deviation * variates[np.uintp(n * each + d)]
        else:
            for n in range(count):
                total = 0.0
                for other in range(dimensions):
                    total += stretch[d, other] * variates[np.uintp(n * each + other)]
                inputs[d, n] = total
        inputs[d, count : padded(count)] = FAR
    for n in range(count if len(placing.origins) else 0):
        part = 0
        for threshold in placing.thresholds:
            part += threshold < variates[np.uintp(n * each + dimensions)]
        for d in range(dimensions):
            inputs[d, n] += placing.origins[np.uintp(part), d]
