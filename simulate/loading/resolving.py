"""From the keys that were given to a `Spec`."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import pandas as pd

from simulate.common.errors import SpecError
from simulate.loading import methods
from simulate.spec import inputs, student, sweep, target, tuned
from simulate.spec.experiment import KEYS, Spec
from simulate.spec.origin import Origin
from simulate.spec.resolution import SOURCE_KEYS, Resolution, Unresolved

# Every key that a spec may have. Those of the origin can refuse a change before any slow work.
DECLARED = Origin.declared("origin.") | KEYS | methods.METHOD_KEYS
_CHECKS = (
    inputs.check_nodes,
    target.check_formula,
    student.check_parameters,
    tuned.check_unused_keys,
    tuned.check_network,
    sweep.check_grid,
    sweep.check_rows,
    methods.check_every_point_has_rows,
    methods.check_every_point_has_paths,
)


def resolve(keys: Resolution) -> Spec:
    """The experiment that some keys describe, or a SpecError with all that is wrong with them."""
    values = {}
    for name in DECLARED:
        with contextlib.suppress(Unresolved):
            values[name] = keys[name]
    for check in _CHECKS:
        with contextlib.suppress(Unresolved):
            check(keys)
    if keys.problems:
        raise SpecError(*keys.problems.values())
    # An empty `data.ignore_rows` reads nothing differently, and says that no row is a total.
    used_up = [name for name in (*SOURCE_KEYS, "sweep.draws") if not _is_empty(keys, name)]
    own = [name for name in keys.given if name not in used_up]
    given = {name: portable(keys, name) for name in own}
    return dataclasses.replace(Spec.of(values), given=given)


def _is_empty(keys: Resolution, name: str) -> bool:
    return isinstance(written := keys.written(name), tuple) and not written


def portable(keys: Resolution, name: str) -> Any:
    """A key as it was given, but with any file or DataFrame of centres written out."""
    is_table = isinstance(keys.written(name), Path | pd.DataFrame)
    return keys[name] if is_table else keys.given[name]
