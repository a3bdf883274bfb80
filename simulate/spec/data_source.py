"""The table that [data] names: from a file, a DataFrame, a run's copy or a built-in series."""

import dataclasses
import difflib
from typing import Any

import pandas as pd
import pyarrow as pa

from simulate.spec.resolution import Resolution
from simulate.tables import columns, parquet
from simulate.tables.dataset import READING_KEYS, Dataset
from simulate.tables.generated import mackey_glass
from simulate.tables.names import find, folded, listed
from simulate.tables.numbers import Ambiguous
from simulate.tables.reading import Options, read_file, read_frame
from simulate.tables.workbooks import SeveralSheets

_GENERATED = {"mackey-glass": mackey_glass}
_COLUMN_KEYS = ("label", "inputs", "groups", "time", "categories", "ignore")


def table(keys: Resolution, key: str) -> Dataset:
    given = keys.written(key)
    if (given is None) == (keys.written("data.file") is None):
        keys.refuse("data.file", "give this, or in Python data.table, but not both")
    names = "file", *READING_KEYS, *_COLUMN_KEYS
    asked = tuple(keys.written(f"data.{name}") for name in names)
    lagged = bool(keys.written("data.lags"))
    return keys.once(("table", id(given), asked, lagged, _codes(keys)), lambda: _read(keys))


def source_key(keys: Resolution) -> str:
    """The key that a fault in the table itself is told under."""
    return "data.file" if "data.file" in keys.given else "data.table"


def column(keys: Resolution, key: str, wanted: str | int) -> str:
    """The name of a column, from its position or from its name in any case."""
    dataset = keys["data.table"]
    names = dataset.names if isinstance(wanted, int) else [*dataset.names, *dataset.frame]
    if name := find(wanted, list(dict.fromkeys(names))):
        return name
    hint = f"Positions run from 0 to {len(names) - 1}. "
    if isinstance(wanted, str):
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f'Did you mean "{close[0]}"? ' if close else ""
    keys.refuse(key, f'there is no column "{wanted}". {hint}{listed(dataset)}')


def _mentioned(keys: Resolution, *names: str) -> list[str | int]:
    """The columns that these keys of [data] give."""
    written = [keys.written(f"data.{name}") for name in names]
    lists = [each if isinstance(each, tuple) else [each] for each in written if each is not None]
    return [wanted for each in lists for wanted in each]


def _found(keys: Resolution, names: list[str], *roles: str) -> set[str]:
    return {name for wanted in _mentioned(keys, *roles) if (name := find(wanted, names))}


def _used(keys: Resolution, names: list[str]) -> set[str]:
    takes_all = keys.written("data.inputs") is None and not keys.written("data.lags")
    inputs = (
        {*names} if takes_all or len(names) == 1 else _found(keys, names, "inputs", "categories")
    )
    return inputs - _found(keys, names, "ignore") | _found(keys, names, "label", "groups", "time")


def _codes(keys: Resolution) -> tuple[str, ...]:
    return tuple(
        each for each in keys.written("data.missing_values") or () if isinstance(each, str)
    )


def _read(keys: Resolution) -> Dataset:
    named = {folded(each) for each in _mentioned(keys, *_COLUMN_KEYS) if isinstance(each, str)}
    reading = {name: keys.written(f"data.{name}") for name in READING_KEYS}
    reading = {name: value for name, value in reading.items() if value is not None}
    options = Options(
        **reading,
        codes=_codes(keys),
        is_name=lambda cell: folded(cell) in named and not cell.isdigit(),
        used=lambda names: _used(keys, names),
        levels=lambda names: _found(keys, names, "groups", "categories"),
    )
    counts_lines = bool(keys.written("data.lags") and not _mentioned(keys, "time", "groups"))
    given = keys.written("data.table")
    try:
        if given is None:
            given = _read_file(keys, reading, options, counts_lines)
        elif isinstance(given, Dataset):
            given = given.without_rows(options.ignore_rows)
        else:
            given = read_frame(pd.DataFrame(given), options)
        if len(repeated := given.frame.columns[given.frame.columns.duplicated()]):
            raise ValueError(f'more than one column is named "{repeated[0]}"; rename them')
    except ValueError as error:
        keys.refuse(source_key(keys), str(error))
    if any(folded(name) in named for name in given.aside):
        aside = [name for name in given.aside if folded(name) not in named]
        given = dataclasses.replace(given, aside=aside)
    return given.with_gaps() if counts_lines else given


def _read_file(
    keys: Resolution, reading: dict[str, Any], options: Options, counts_lines: bool
) -> Dataset:
    written = keys.written("data.file")
    asked = {"file": written.as_posix(), **reading, "lags": counts_lines, "codes": options.codes}
    request = ", ".join(
        f"{name} = {value}" for name, value in asked.items() if value or name in reading
    )
    copies = dict(keys.written("data.copies") or ())
    path = keys.folder / copies.get(request, written).expanduser()
    if not path.exists() and (generate := _GENERATED.get(str(written))):
        made = read_frame(generate(), options, f"the built-in series {written}")
        return dataclasses.replace(made, keys={"file": str(written)} | reading)

    try:
        found = read_file(path, options._replace(ignore_rows=()) if request in copies else options)
    except OSError as error:
        if not error.errno:  # as for a compressed file that is damaged
            raise ValueError(f"it cannot be read ({error})") from None
        raise ValueError(
            f"cannot read {path} ({error.strerror}). "
            "The spec.toml in a run's folder goes on without it, unless it is read another way"
        ) from None
    except Ambiguous as question:
        raise ValueError(f'{question} Set data.decimal to "." or ","') from None
    except SeveralSheets as sheets:
        raise ValueError(f"{sheets}; name one in data.sheet") from None
    names = [each for each in _mentioned(keys, *_COLUMN_KEYS) if isinstance(each, str)]
    is_settled = options.header is not None or path.suffix in parquet.SUFFIXES  # as a run's copy is
    if not is_settled and (doubt := columns.doubt_of_header(found, names)):
        raise ValueError(f"{doubt} Set data.header to true or false")
    pa.default_memory_pool().release_unused()  # that of the text, which is larger than the numbers
    reading = {"file": str(path.resolve())} | reading | {"header": found.named}
    return dataclasses.replace(found, keys=reading, request=request)
