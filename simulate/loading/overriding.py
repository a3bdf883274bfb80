"""Changing some keys of a spec, and dropping those that the changes replace."""

from collections.abc import Mapping
from typing import Any

from simulate.loading.documents import CASES, VARY
from simulate.loading.resolving import DECLARED
from simulate.spec.values import word


def override(given: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The keys after some changes.

    A changed key replaces its own [vary], and is taken out of every case. So is a varied one.
    """
    merged = {}
    for name, value in given.items():
        if not _is_replaced(name.removeprefix(VARY), value, changes):
            merged[name] = value
    merged |= changes
    if CASES in given:
        shared = {name.removeprefix(VARY): changes[name] for name in changes if name != CASES}
        cases = {
            case: _without(override(own, shared), shared) for case, own in given[CASES].items()
        }
        for case, own_changes in changes.get(CASES, {}).items():
            cases[case] = override(cases.get(case, {}), own_changes)
        merged[CASES] = cases
    return merged


def _is_replaced(name: str, value: Any, changes: Mapping[str, Any]) -> bool:
    """Whether the changes give this key or its alternative, or leave no use for it."""
    if name == CASES:
        return False
    key = DECLARED[name]
    if name in changes or key.instead_of in changes:
        return True
    if key.dropped_by and key.dropped_by(changes, value):
        return True
    table, _, own_name = name.rpartition(".")
    kind = _new_kind(table, changes)
    if own_name == "kind":
        return kind is not None
    return kind is not None and bool(key.kinds) and kind not in key.kinds


def _new_kind(table: str, changes: Mapping[str, Any]) -> Any:
    """The kind that some changes give to a table, by name or by a key of that kind alone."""
    if f"{table}.kind" in changes:
        return word(changes[f"{table}.kind"])
    own = (DECLARED[name] for name in changes if name.startswith(f"{table}.") and name in DECLARED)
    return next((key.kinds[0] for key in own if key.implies_kind), None)


def _without(given: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in others}
