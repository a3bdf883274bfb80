"""Drawing training sets, from each kind of population."""

from collections.abc import Callable

from simulate.experiment import Scenario
from simulate.sets.population import DrawablePopulation
from simulate.sets.rule import GaussianExamples, RuleExamples
from simulate.sets.selection import select
from simulate.sets.table import TableExamples
from theory.networks import Target
from theory.populations.rule import has_closed_forms


def _from_a_rule(scenario: Scenario) -> DrawablePopulation:
    assert scenario.target
    distribution, rule, noise = scenario.distribution, scenario.target.rule, scenario.target.noise
    if has_closed_forms(distribution, rule, scenario.student.basis):
        assert isinstance(rule, Target)
        return GaussianExamples(rule, noise)
    return RuleExamples(distribution, rule, noise, scenario.nodes)


def _from_a_table(scenario: Scenario) -> DrawablePopulation:
    assert scenario.data
    selection = select(scenario.data)
    return TableExamples(selection.inputs, selection.labels)


# By the table of a spec that gives the labels.
POPULATIONS: dict[str, Callable[[Scenario], DrawablePopulation]] = {
    "target": _from_a_rule,
    "data": _from_a_table,
}


def population_of(scenario: Scenario) -> DrawablePopulation:
    """The population that a scenario's examples come from."""
    (name,) = (name for name in POPULATIONS if getattr(scenario, name) is not None)
    return POPULATIONS[name](scenario)
