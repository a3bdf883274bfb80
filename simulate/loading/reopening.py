"""Taking a resolved spec back to the keys that were given for it, so that changes reach the rest.

Two things that were derived stay as they are. A new seed draws no centres or weights again, and a
new student leaves the target alone.
"""

import logging
from collections.abc import Mapping
from typing import Any

from simulate.common.errors import SpecError
from simulate.loading.documents import CASES, VARY
from simulate.spec.experiment import Spec
from simulate.spec.origin import checksum_of
from simulate.spec.resolution import SCENARIO_TABLES, SOURCE_KEYS, Earlier
from simulate.spec.table import frozen

_ADVICE = "To have the rest follow, override the file or preset, and not the loaded spec"
log = logging.getLogger(__name__)


def earlier_of(spec: Spec) -> Earlier:
    """The resolution that made a spec."""
    values = spec.by_key()
    table = values.pop("data.table", None)
    return Earlier(spec.given, values, table.checksum if table else None)


def earlier_in_file(
    written: Mapping[str, Any], origin: Mapping[str, Any]
) -> tuple[Earlier, dict[str, Any], dict[str, Any]]:
    """From the keys and the [origin] of a text that `Spec.to_toml` wrote.

    Returns:
        The resolution that made it, those of its given keys that are still there, and the keys that
        have been edited or added since.
    """
    record = {name: origin[name] for name in origin if name != "checksum"}
    if origin.get("checksum") != checksum_of(record):
        raise SpecError(
            "origin: this record has been edited or added to. Make the change in the tables above "
            "it, or delete it to take every key there as given"
        )
    given, checksums = record["given"], record["checksums"]
    values: dict[str, Any] = {}
    edits: dict[str, Any] = {}
    for name, value in written.items():
        if name not in SOURCE_KEYS:
            is_unchanged = checksums.get(name) == checksum_of(value)
            (values if is_unchanged else edits)[name] = value
    deleted = checksums.keys() - written.keys()
    remaining = {name: value for name, value in given.items() if name not in deleted}
    return Earlier(given, values, checksums.get("data.table")), remaining, edits


def holding(earlier: Earlier, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The keys to give before these changes, so that the two things which stay do so."""
    changed = {name.removeprefix(VARY) for name in changes}.union(*changes.get(CASES, {}).values())
    tables = {name.partition(".")[0] for name in changed}
    held: dict[str, Any] = {}
    if "seed" in changed:
        held["origin.seed"] = earlier.given.get("origin.seed", earlier.given.get("seed", 0))
    if "student" in tables and not earlier.table_checksum:
        held["target.follow"] = earlier.given.get("target.follow", False)
    return held


def warn_of_surprises(earlier: Earlier, now: Spec, *, was_edited: bool) -> None:
    """Say what did not follow a change, and which values of an edited file were replaced."""
    then, values = earlier.values, now.by_key()
    if now.seed != earlier.given.get("seed", 0) and not now.student.tune:
        log.warning(
            "seed: this spec is resolved, so only the training sets and chains change, and no "
            "centres or weights are drawn again. %s",
            _ADVICE,
        )
    differing = [name for name in then if frozen(then[name]) != values.get(name)]
    has_same_target = not any(name.startswith("target.") for name in differing)
    if has_same_target and _copies_target(then) and not _copies_target(values):
        log.warning(
            "student: this spec is resolved, so the target stays as it was, and no longer has the "
            "student's units. With a fixed basis it is now unrealizable. %s",
            _ADVICE,
        )
    derived = [name for name in differing if name.startswith(SCENARIO_TABLES)]
    if was_edited and derived:
        log.warning("the file was edited, so these keys were derived again: %s", ", ".join(derived))


def _copies_target(values: Mapping[str, Any]) -> bool:
    of_units = "centres", "widths", "kernel", "scales"
    return "target.centres" in values and all(
        values.get(f"target.{name}") == values.get(f"student.{name}") for name in of_units
    )
