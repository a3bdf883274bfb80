"""The rules of [data]: which columns play which part."""

import logging
from typing import Any

from simulate.experiment import Data
from simulate.spec import source
from simulate.spec.resolution import Resolution, Rule
from simulate.spec.values import MAX_INPUTS
from simulate.tables.checks import require_usable
from simulate.tables.likely_mistakes import likely_mistakes
from simulate.tables.selection import Selection, select

SELECTION = "data"  # the key of the `Selection`, which is no key of a spec

log = logging.getLogger(__name__)


def only_without_data(rule: Rule) -> Rule:
    """Make a key of [target] or [inputs] None where there is [data], which refuses it."""

    def resolve(spec: Resolution, key: str) -> Any:
        if spec.has_table("data") and key in spec.typed:
            spec.refuse(key, f"[data] takes the place of [{key.split('.')[0]}]; keep one of them")
        return None if spec.has_table("data") else rule(spec, key)

    return resolve


def resolved(spec: Resolution) -> Data:
    """All of [data], before its columns are checked."""
    return Data(**{name: spec[f"data.{name}"] for name in Data.model_fields})


def _label(spec: Resolution, key: str) -> str:
    dataset = spec["data.table"]
    written = spec.written(key)
    if written is None and len(dataset.names) > 1:
        spec.refuse(key, f"needed: a name or a position. {source.listed(dataset)}")
    return source.column(spec, key, 0 if written is None else written)


def _groups_or_time(spec: Resolution, key: str) -> str | None:
    if spec.written(key) is None:
        return None
    name = source.column(spec, key, spec.written(key))
    if name == spec["data.label"]:
        spec.refuse(key, "expected a column other than the label")
    return name


def _day_first(spec: Resolution, key: str) -> bool | None:
    if spec.written(key) is not None and not spec["data.time"]:
        spec.refuse(key, "needs data.time, the column of dates")
    return spec.written(key)


def _named_in(spec: Resolution, key: str) -> list[str]:
    return [source.column(spec, key, each) for each in spec.written(key) or ()]


def _inputs(spec: Resolution, key: str) -> tuple[str, ...]:
    ignored = _named_in(spec, "data.ignore")
    names = _named_in(spec, key)
    if spec["data.label"] in names or len(set(names)) < len(names):
        spec.refuse(key, "expected different columns, none of them the label")
    if spec.written(key) is None and not spec.written("data.lags"):
        others = spec["data.label"], spec["data.groups"], spec["data.time"]
        names = [name for name in spec["data.table"].names if name not in others]
    if spec.written(key) is None:
        names += [name for name in _named_in(spec, "data.categories") if name not in names]
    names = [name for name in names if name not in (*ignored, spec["data.label"])]
    count = len(names) + len(spec.written("data.lags") or ())
    if not count:
        columns = source.listed(spec["data.table"])
        spec.refuse(key, f"no input is left; for a time series set data.lags. {columns}")
    if count > MAX_INPUTS:
        spec.refuse(key, f"{count:,} inputs; the limit is {MAX_INPUTS:,}")
    return tuple(names)


def _categories(spec: Resolution, key: str) -> tuple[str, ...] | None:
    names = _named_in(spec, key)
    if spec["data.label"] in names:
        spec.refuse(key, "the label must be a number, as this is regression")
    return tuple(name for name in spec["data.inputs"] if name in names) or None


def _selection(spec: Resolution, _: str) -> Selection:
    """The examples, once every column that they use has been checked."""
    data = resolved(spec)

    def checked() -> Selection:
        require_usable(spec, data)
        if spec.written("data.table") is not data.table:  # or else they have been said before
            for sentence in likely_mistakes(data):
                spec.once(sentence, lambda said=sentence: log.warning("%s", said))  # type: ignore[misc]
        return select(data)

    return spec.once((SELECTION, data, spec.written("data.inputs") is None), checked)


RULES: dict[str, Rule] = {
    "data.table": source.table,
    "data.label": _label,
    "data.inputs": _inputs,
    "data.categories": _categories,
    "data.groups": _groups_or_time,
    "data.time": _groups_or_time,
    "data.day_first": _day_first,
    SELECTION: _selection,
    **dict.fromkeys(
        ["data.lags", "data.missing", "data.missing_values", "data.standardise"], Resolution.written
    ),
}
