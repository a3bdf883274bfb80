"""[data]: a table in place of a target, and which of its columns play which part."""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StrictStr

from simulate.common.limits import MAX_INPUTS
from simulate.spec import data_source
from simulate.spec.resolution import Resolution
from simulate.spec.table import Key, Table, key
from simulate.spec.values import (
    SWITCH,
    Accepts,
    AnyNumberOf,
    Column,
    Columns,
    Distinct,
    Finite,
    Frame,
    List,
    Size,
    Whole,
    one_of,
)
from simulate.tables.checks import Unlearnable, require_learnable
from simulate.tables.dataset import Dataset
from simulate.tables.likely_mistakes import likely_mistakes
from simulate.tables.names import listed
from simulate.tables.roles import Roles
from simulate.tables.selection import Selection, select

_COLUMN = Accepts(Column, "the name or position of a column")
_COLUMNS = Accepts(Columns, "the names or positions of columns")
_COLUMN_OR_NONE = Accepts(Column | tuple[()], "the name or position of a column, or [] for none")
_SETTLING_KEYS = ("data.missing_values", "data.ignore_rows", "data.groups")
log = logging.getLogger(__name__)


def _label(keys: Resolution, name: str) -> str:
    dataset = keys["data.table"]
    written = keys.written(name)
    if written is None and len(dataset.names) > 1:
        keys.refuse(name, f"needed: a name or a position. {listed(dataset)}")
    return data_source.column(keys, name, 0 if written is None else written)


def _groups_or_time(keys: Resolution, name: str) -> str | None:
    if keys.written(name) in (None, ()):
        return None
    column = data_source.column(keys, name, keys.written(name))
    if column == keys["data.label"]:
        keys.refuse(name, "expected a column other than the label")
    return column


def _day_first(keys: Resolution, name: str) -> bool | None:
    if name in keys.given and not keys["data.time"]:
        keys.refuse(name, "needs data.time, the column of dates")
    return keys.written(name)


def _named_in(keys: Resolution, name: str) -> list[str]:
    return [data_source.column(keys, name, each) for each in keys.written(name) or ()]


def _inputs(keys: Resolution, name: str) -> tuple[str, ...]:
    """Unless they are listed: every other column, or for a series only its categories."""
    label, lags = keys["data.label"], keys.written("data.lags") or ()
    columns = _named_in(keys, name)
    if label in columns or len(set(columns)) < len(columns):
        keys.refuse(name, "expected different columns, none of them the label")
    if name not in keys.given:
        if not lags:
            others = label, keys["data.groups"], keys["data.time"]
            columns = [each for each in keys["data.table"].names if each not in others]
        columns += [each for each in _named_in(keys, "data.categories") if each not in columns]
    left_out = *_named_in(keys, "data.ignore"), label
    columns = [each for each in columns if each not in left_out]

    count = len(columns) + len(lags)
    if not count:
        present = listed(keys["data.table"])
        keys.refuse(name, f"no input is left; for a time series set data.lags. {present}")
    if count > MAX_INPUTS:
        keys.refuse(name, f"{count:,} inputs; the limit is {MAX_INPUTS:,}")
    return tuple(columns)


def _categories(keys: Resolution, name: str) -> tuple[str, ...] | None:
    columns = _named_in(keys, name)
    if keys["data.label"] in columns:
        keys.refuse(name, "the label must be a number, as this is regression")
    return tuple(each for each in keys["data.inputs"] if each in columns) or None


@dataclass(frozen=True, kw_only=True, repr=False)
class Data(Table, Roles):
    """Examples from a table, in place of a target. `table.frame` is the table as it was read."""

    table: Dataset = key(
        Accepts(Frame, "a pandas DataFrame"), rule=data_source.table, instead_of="data.file"
    )
    label: str = key(_COLUMN, rule=_label)
    inputs: tuple[str, ...] = key(_COLUMNS, rule=_inputs)
    categories: tuple[str, ...] | None = key(_COLUMNS, rule=_categories)
    groups: str | None = key(_COLUMN_OR_NONE, rule=_groups_or_time)
    time: str | None = key(_COLUMN, rule=_groups_or_time)
    day_first: bool | None = key(SWITCH, rule=_day_first)
    lags: tuple[int, ...] | None = key(
        Accepts(Distinct[Size], "different whole numbers, each at least 1")
    )
    missing: str = key(one_of(["refuse", "drop"]), "refuse")
    missing_values: tuple[float | str, ...] | None = key(
        Accepts(AnyNumberOf[StrictStr | Finite], "numbers or texts"),
        rule=lambda keys, name: keys.written(name) or None,
    )
    standardise: bool = key(SWITCH, True)

    file = Key(
        Accepts(Path, "the path of a text file, a workbook or Parquet"), instead_of="data.table"
    )
    header = Key(SWITCH)
    decimal = Key(Accepts(Literal[".", ","], '"." or ","'))
    sheet = Key(Accepts(Annotated[str, Field(coerce_numbers_to_str=True)], "the name of a sheet"))
    ignore = Key(_COLUMNS)
    ignore_rows = Key(
        Accepts(AnyNumberOf[Whole], "the numbers of lines or rows, as messages give them")
    )
    copies = Key(Accepts(List[tuple[str, Path]], "pairs, as a run folder's spec.toml has them"))

    @staticmethod
    def why_absent(keys: Resolution) -> str:
        return "" if keys.has_table("data") else "there is no [data]"


def replaced_by_data(keys: Resolution, table: str) -> str:
    """The `why_absent` of the tables that describe examples which are drawn."""
    if keys.has_table("data"):
        return f"[data] takes the place of [{table}]; keep one of them"
    return ""


def examples_of(keys: Resolution) -> Selection:
    """The table's examples, once every column that they use has been checked.

    Examples that are kept were checked when they were first made, so no later check shuts them out.
    """
    data = keys.table("data", Data)
    lists_inputs = "data.inputs" in keys.given

    def check() -> Unlearnable | None:
        try:
            require_learnable(data, lists_inputs=lists_inputs)
        except Unlearnable as fault:
            return fault
        return None

    if not keys.kept and (fault := keys.once(("checks", data, lists_inputs), check)):
        is_in_file = fault.role == "table" and "data.file" in keys.given
        keys.refuse("data.file" if is_in_file else f"data.{fault.role}", str(fault))
    _heed_likely_mistakes(keys, data)
    return keys.once(("examples", data), lambda: select(data))


def _heed_likely_mistakes(keys: Resolution, data: Data) -> None:
    """Refuse those that have a key which is not given, and warn of the others once in a study."""
    was_accepted = keys.earlier and not any(name.startswith("data.") for name in keys.changed)
    if was_accepted and keys.written("data.table") is data.table:  # and so was warned of
        return
    settling = {name: keys.written(name) for name in _SETTLING_KEYS if name in keys.given}
    mistakes = keys.once(
        ("mistakes", data, *settling.items()), lambda: likely_mistakes(data, settling)
    )
    for name in () if was_accepted else _SETTLING_KEYS:
        sentences = [mistake.sentence for mistake in mistakes if mistake.key == name]
        if sentences and name not in settling:
            sentences.append(f"If the table is meant as it is, set {name} = [].")
            keys.refuse(name, " ".join(sentences))
    for mistake in mistakes:
        keys.once(mistake.sentence, functools.partial(log.warning, "%s", mistake.sentence))
