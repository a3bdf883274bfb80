"""Labelling examples by a rule, in compiled code."""

from typing import NamedTuple, Protocol

import numpy as np

from simulate.numerics.lanes import LANES, load, store, zeros
from simulate.numerics.program import STRETCH, UNUSED, Program, program_of, run
from simulate.numerics.units import CompiledUnits, GaussianUnits, compiled_units
from theory.arrays import Array
from theory.compiling.jit import inlined, inlined_methods
from theory.networks import FormulaTarget, Network, Rule, formula_variables


class Labeller(Protocol):
    """A NamedTuple under `theory.compiling.jit.compiled_methods`."""

    def label(self, inputs: Array, count: int, labels: Array) -> None:
        """Write y into labels[0]. The row labels[1] is there to work in."""


def labeller_of(rule: Rule, inputs: int) -> Labeller:
    """For one thread, since it may hold room to work in."""
    if isinstance(rule, FormulaTarget):
        slope = rule.linear.slope if rule.linear else np.zeros(inputs)
        return FormulaLabels(slope, program_of(rule.formula(inputs), formula_variables(inputs)))
    if isinstance(rule, Network):
        return UnitLabels(np.zeros(inputs), compiled_units(rule.basis), rule.amplitudes)
    no_units = GaussianUnits(np.zeros((0, inputs)), np.zeros(0))
    return UnitLabels(rule.slope, no_units, amplitudes=np.zeros(0))


@inlined_methods
class UnitLabels(NamedTuple):
    """y = slope·x + Σ amplitudes_j φ_j(x)."""

    slope: Array
    units: CompiledUnits
    amplitudes: Array

    def label(self, inputs: Array, count: int, labels: Array) -> None:
        _project(self.slope, inputs, count, labels)
        for unit in range(len(self.amplitudes)):
            self.units.write(unit, inputs, count, self.amplitudes[unit], labels[1])
            for n in range(0, count, LANES):
                store(labels, 0, n, load(labels, 0, n) + load(labels, 1, n))


@inlined_methods
class FormulaLabels(NamedTuple):
    """y is a formula of each input, and then of z = slope·x."""

    slope: Array
    formula: Program

    def label(self, inputs: Array, count: int, labels: Array) -> None:
        formula = self.formula
        _project(self.slope, inputs, count, labels)
        for first in range(0, count, STRETCH):
            length = min(STRETCH, count - first)
            for d in range(len(formula.variables)):
                if formula.variables[d] != UNUSED:
                    values = inputs[d] if d < len(inputs) else labels[0]
                    for n in range(0, length, LANES):
                        store(
                            formula.rows, formula.variables[d], n, load(values[None], 0, first + n)
                        )
            run(formula, length)
            for n in range(0, length, LANES):
                store(labels, 0, first + n, load(formula.rows, formula.result, n))


@inlined
def _project(slope: Array, inputs: Array, count: int, labels: Array) -> None:
    for n in range(0, count, LANES):
        label = zeros()
        for d in range(len(inputs)):
            label += slope[d] * load(inputs, d, n)
        store(labels, 0, n, label)
