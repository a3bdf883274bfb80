"""What becomes of the target when a key of the student is changed, by an override or by [vary].

A target inherits from the student whatever it does not give. Changing the student can therefore
change the task, and a comparison of students would then be none. Centres are drawn as the inputs
are, so changing those can do the same.
"""

import contextlib
import logging
from collections.abc import Mapping
from typing import Any

from simulate.experiment import PLAIN_UNITS, Experiment, Target
from simulate.spec.keys import override
from simulate.spec.resolution import Resolution, Unresolved
from simulate.spec.resolve import as_plain

log = logging.getLogger(__name__)


def changed(spec: Resolution, changes: Mapping[str, Any]) -> Resolution:
    """A spec with these changes. Under `target.follow = false` it keeps the target that it had."""
    after = spec.with_keys(override(spec.typed, changes))
    if (
        after.typed.get("target.follow") is not False
        or not followed(changes)
        or after.has_table("data")
    ):
        return after
    if held := target_of(before_followed_changes(spec, changes)):
        return spec.with_keys({**after.typed, **held})
    with contextlib.suppress(Unresolved):
        after.refuse("target.follow", "needs a whole [student], whose target is then kept")
    return after


def before_followed_changes(spec: Resolution, changes: Mapping[str, Any]) -> Resolution:
    """A spec with only those of the changes that are not `followed`."""
    others = {key: value for key, value in changes.items() if key not in followed(changes)}
    return spec.with_keys(override(spec.typed, others))


def target_of(spec: Resolution) -> dict[str, Any]:
    """The resolved keys of [target], or none if they cannot be worked out."""
    try:
        keys = as_plain({f"target.{name}": spec[f"target.{name}"] for name in Target.model_fields})
    except Unresolved:
        return {}
    plain = {f"target.{name}": value for name, value in PLAIN_UNITS.items()}
    return plain | keys if "target.units" in keys else keys


def unasked_move(before: Resolution, after: Resolution) -> str:
    """A phrase for how the target follows the student, unless it does not or the spec allows it."""
    if "target.follow" in after.typed or after.has_table("data"):
        return ""
    then, now = target_of(before), target_of(after)
    moved = [key for key in now if then and then.get(key) != now[key]]
    if not moved:
        return ""
    return (
        f"the target follows the student, so {', '.join(moved)} would change too. "
        "To compare settings on one target, give the target its own keys or set "
        "target.follow = false. If the target is meant to follow, set target.follow = true"
    )


def warn_if_target_moves(spec: Resolution, changes: Mapping[str, Any], after: Resolution) -> None:
    """For overrides, which may move the target where [vary] may not."""
    if keys := followed(changes):
        before = before_followed_changes(spec, changes)
        if move := unasked_move(before, after):
            log.warning("%s: %s", ", ".join(keys), move)


def warn_if_resolved_already(then: Experiment, now: Experiment) -> None:
    """Overriding a resolved spec draws and inherits nothing again, which is easily forgotten."""
    advice = "To have the rest follow, override the file or preset, and not the loaded spec"
    if now.seed != then.seed:
        log.warning(
            "seed: this spec is resolved, so only the training sets and chains change, and no "
            "centres or weights are drawn again. %s",
            advice,
        )
    if (
        then.target
        and now.target
        and _copies(then)
        and not _copies(now)
        and now.target == then.target
    ):
        log.warning(
            "student: this spec is resolved, so the target stays as it was, and no longer has the "
            "student's units. With a fixed basis it is now unrealizable. %s",
            advice,
        )


def _copies(experiment: Experiment) -> bool:
    student, target = experiment.student, experiment.target
    of_units = "centres", "widths", *PLAIN_UNITS
    return all(getattr(target, key, None) == getattr(student, key) for key in of_units)


def followed(changes: Mapping[str, Any]) -> list[str]:
    """The changed keys that a target may follow: the student's, and the inputs' distribution."""
    own = (key for key in changes if key.startswith(("student.", "inputs.")))
    return [key for key in own if key != "inputs.nodes"]
