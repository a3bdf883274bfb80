"""Drawing training sets, from each kind of population."""

from collections.abc import Callable
from typing import Any

from simulate.experiment import Scenario
from simulate.sets.gaussian import GaussianExamples
from simulate.sets.population import DrawablePopulation
from simulate.sets.selection import select
from simulate.sets.table import TableExamples

# By the table of a spec that describes it, and made from that table.
POPULATIONS: dict[str, Callable[[Any], DrawablePopulation]] = {
    "target": lambda target: GaussianExamples(target.rule, target.noise),
    "data": lambda data: TableExamples(select(data).inputs, select(data).labels),
}


def population_of(scenario: Scenario) -> DrawablePopulation:
    """The population that a scenario's examples come from."""
    (name,) = (name for name in POPULATIONS if getattr(scenario, name) is not None)
    return POPULATIONS[name](getattr(scenario, name))
