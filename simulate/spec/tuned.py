"""The rules of `student.tune`. A tuned spec holds what was given, and leaves the rest open.

Nothing is chosen here: that is work, which `simulate.run` and `simulate.fit` do.
"""

import math
from collections.abc import Callable
from typing import Any

from simulate.spec.data import examples_of
from simulate.spec.resolution import Resolution
from simulate.spec.table import Rule
from simulate.tasks.ensembles import ENSEMBLES, FORWARD, usual_tests
from simulate.tasks.folds import TUNED_FOLDS, blocks_of

FEWEST_ROWS = 10
NO_GIBBS = "a tuned table is measured by cross-validation, and is not trained at a temperature"
GIVE_UNITS = f"{NO_GIBBS}; to study it as a population, give student.units in place of student.tune"
_SHARES = (1 / 8, 1 / 4, 1 / 2, 1, 2, 10)  # of the rows, in the sweep
# How the names of the keys begin that a tuned table has no use for.
_OF_GIBBS = ("sweep.alpha", "sweep.simulate_up_to", "prior.centres", "prior.log_widths")


def unless_tuned(rule: Rule) -> Rule:
    """The rule of a key that a tuned spec leaves as it was given, or else leaves open."""

    def resolve(keys: Resolution, name: str) -> Any:
        if not keys["student.tune"]:
            return rule(keys, name)
        return keys.written(name) if name in keys.given else None

    return resolve


def if_left_open(usual: Callable[[Resolution], Any], rule: Rule) -> Rule:
    """The rule of a key that has its `usual` value in a tuned spec that does not give it."""

    def resolve(keys: Resolution, name: str) -> Any:
        is_open = keys["student.tune"] and name not in keys.given
        return usual(keys) if is_open else rule(keys, name)

    return resolve


def whether_to_tune(keys: Resolution, name: str) -> bool:
    """The rule of `student.tune`."""
    if keys.written(name) and not keys.has_table("data"):
        keys.refuse(name, "needs [data], whose rows choose the network")
    if keys.written(name) and keys.adaptive:
        keys.refuse(name, "chooses a fixed basis; remove this key or student.adapt")
    if keys.written(name) and keys.endless:
        keys.refuse(name, "chooses the number of units itself; remove this key or student.units")
    is_given = {"student.units", "student.centres"} & keys.given.keys()
    by_default = keys.has_table("data") and not (is_given or keys.adaptive)
    return keys.written(name) if name in keys.given else by_default


def usual_sizes(keys: Resolution) -> tuple[int, ...]:
    """The default of `sweep.examples`. No forecast goes beyond groups or a series."""
    rows = examples_of(keys)
    is_independent = rows.groups is None and rows.times is None
    sizes = (int(share * len(rows.labels)) for share in _SHARES if share <= 1 or is_independent)
    return tuple(size for size in sizes if size >= min(FEWEST_ROWS, len(rows.labels)))


def usual_sets(keys: Resolution) -> int:
    """The default of `sweep.training_sets`, with which every row is tested once."""
    rows = examples_of(keys)
    if rows.times is not None:
        return TUNED_FOLDS
    return min(TUNED_FOLDS, int(blocks_of(rows).max()) + 1)


def check_unused_keys(keys: Resolution) -> None:
    """Refuse what only a Gibbs experiment has a use for."""
    if not keys["student.tune"]:
        return
    is_unused = {
        "sweep.methods": {*(keys.written("sweep.methods") or ())} - {"exact"},
        "sweep.ensembles": {*keys["sweep.ensembles"]} - {*usual_tests(examples_of(keys))},
        "sweep.criteria": keys.written("sweep.criteria"),
        "sweep.draws": keys.written("sweep.draws") > 1,
    }
    for name in keys.given:
        if name.startswith(_OF_GIBBS) or is_unused.get(name):
            keys.refuse(name, GIVE_UNITS)


def check_network(keys: Resolution) -> None:
    """Refuse what would leave a tuned table, or one of its folds, with no network."""
    if not keys["student.tune"]:
        return
    rows = examples_of(keys)
    if (count := len(rows.labels)) < FEWEST_ROWS:
        advice = "give student.units, sweep.examples and sweep.temperature"
        found = f"{count} examples are too few, and {FEWEST_ROWS} are needed"
        keys.refuse("student.tune", f"{found}: {advice}")
    for name in keys["sweep.ensembles"]:
        cut_of = ENSEMBLES[name].cut
        if cut_of and min(len(cut_of(rows, n, keys["seed"]).known) for n in range(TUNED_FOLDS)) < 2:
            key = "data.time" if name == FORWARD.name else "data.groups"
            keys.refuse(key, "so many rows go together that a fold has only one left to train on")
    if min(keys["sweep.examples"]) < 2:
        keys.refuse("sweep.examples", "a tuned network needs at least 2")
    if len(set(keys["student.widths"] or ())) > 1:
        keys.refuse("student.widths", "student.tune needs units of one width")
    if keys["student.layout"] not in (None, "pivoted") and not keys["student.units"]:
        needed = f'needed for centres = "{keys["student.layout"]}"; only "pivoted" finds it'
        keys.refuse("student.units", needed)
    if keys["sweep.temperature"] == (0,) and not keys["prior.weights"]:
        keys.refuse("prior.weights", "needed, since at T = 0 no ridge can choose it")
    if keys["prior.weights"] == math.inf and not keys["sweep.temperature"]:
        keys.refuse("sweep.temperature", "needed, since under a flat prior no ridge can choose it")
