"""[origin]: what a resolved spec records of where its values came from. Users do not write it."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tomli_w

from simulate.spec.resolution import SOURCE_KEYS, Resolution
from simulate.spec.table import Key, Table, nest
from simulate.spec.values import POSITIVE, SWITCH, whole

SEED = whole(0, 2**63 - 1)
_COMMENT = """
# The keys that were given. The others above were derived from these, and are derived again if a key
# of [data], [inputs], [student], [target] or [prior] changes. Make any edits above. To take every
# key there as given, delete from here on.
"""


def _recorded(keys: Resolution, name: str) -> bool:
    """Without a record of what was derived from the examples, those cannot be changed."""
    if keys.earlier and not keys.written(name):
        for changed in keys.changed:
            if changed.startswith(("data.", "inputs.")) and changed != "inputs.nodes":
                keys.refuse(
                    changed,
                    "this spec does not record which of its keys were derived from the examples, "
                    "so they would be out of date: change the spec that it was made from",
                )
    return keys.written(name)


@dataclass(frozen=True, kw_only=True, repr=False)
class Origin(Table):
    """These keys are carried among those that were given.

    Attributes:
        seed: That of the centres and the target, if `seed` was changed after they were drawn.
        draw: Which of a study's independent draws of them this is.
        recorded: Whether the given keys are known to hold nothing derived from the examples.
        overfit: For a stored run, the factor that an earlier release put on its held-out squared
            errors, for having chosen its network from all the rows.
        tuned: Whether that release also tuned the network, and so put the factor on its samples.
    """

    seed = Key(SEED)
    draw = Key(whole(0, 2**31), 0)
    recorded = Key(SWITCH, True, rule=_recorded)
    overfit = Key(POSITIVE)
    tuned = Key(SWITCH)


def resolved_text(
    values: Mapping[str, Any], given: Mapping[str, Any], *, table_checksum: str | None
) -> str:
    """The TOML of a resolved spec: these values by their dotted names, and then their origin."""
    checksums = {name: checksum_of(values[name]) for name in values if name not in SOURCE_KEYS}
    if table_checksum:
        checksums["data.table"] = table_checksum
    record = {"given": dict(given), "checksums": checksums}
    origin = {"checksum": checksum_of(record), **record}
    return tomli_w.dumps(nest(values)) + _COMMENT + tomli_w.dumps({"origin": origin})


def checksum_of(value: Any) -> str:
    """Eight digits, by which a value that has been edited in a file is noticed."""
    return f"{zlib.crc32(json.dumps(value, default=str, sort_keys=True).encode()):08x}"
