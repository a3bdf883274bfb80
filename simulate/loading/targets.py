"""What becomes of the target when a key of the student is changed, by an override or by [vary].

A target inherits from the student whatever it does not give. Changing the student can therefore
change the task, and a comparison of students would then be none. Centres are drawn as the inputs
are, so changing those can do the same.
"""

import contextlib
import logging
from collections.abc import Mapping
from typing import Any

from simulate.loading.overriding import override
from simulate.spec.resolution import Resolution, Unresolved
from simulate.spec.target import Target

log = logging.getLogger(__name__)


def changed(keys: Resolution, changes: Mapping[str, Any]) -> Resolution:
    """A spec with these changes. Under `target.follow = false` it keeps the target that it had."""
    after = keys.with_keys(override(keys.given, changes))
    if (
        after.given.get("target.follow") is not False
        or not followed(changes)
        or after.has_table("data")
    ):
        return after
    if held := target_of(before_followed_changes(keys, changes)):
        return keys.with_keys({**after.given, **held})
    with contextlib.suppress(Unresolved):
        after.refuse("target.follow", "needs a whole [student], whose target is then kept")
    return after


def before_followed_changes(keys: Resolution, changes: Mapping[str, Any]) -> Resolution:
    """A spec with only those of the changes that are not `followed`."""
    others = {key: value for key, value in changes.items() if key not in followed(changes)}
    return keys.with_keys(override(keys.given, others))


def target_of(keys: Resolution) -> dict[str, Any]:
    """The resolved keys of [target], or none if they cannot be worked out."""
    try:
        return keys.table("target", Target).by_key("target.")
    except Unresolved:
        return {}


def unasked_move(before: Resolution, after: Resolution) -> str:
    """A phrase for how the target follows the student, unless it does not or the spec allows it."""
    if "target.follow" in after.given or after.has_table("data"):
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


def warn_if_target_moves(keys: Resolution, changes: Mapping[str, Any], after: Resolution) -> None:
    """For overrides, which may move the target where [vary] may not."""
    if names := followed(changes):
        before = before_followed_changes(keys, changes)
        if move := unasked_move(before, after):
            log.warning("%s: %s", ", ".join(names), move)


def followed(changes: Mapping[str, Any]) -> list[str]:
    """The changed keys that a target may follow: the student's, its prior's and the inputs'."""
    own = (key for key in changes if key.startswith(("student.", "inputs.", "prior.weights")))
    return [key for key in own if key != "inputs.nodes"]
