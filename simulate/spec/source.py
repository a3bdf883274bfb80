"""The table that [data] names: from a file, a DataFrame, a run's copy or a built-in series."""

import dataclasses
import difflib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simulate.common.abridged import abridged
from simulate.spec.resolution import Resolution
from simulate.study import in_words
from simulate.tables import columns
from simulate.tables.dataset import READING_KEYS, Dataset
from simulate.tables.generated import mackey_glass
from simulate.tables.numbers import Ambiguous
from simulate.tables.reading import Options, read_file, read_frame
from simulate.tables.workbooks import SeveralSheets

NAMES_SHOWN = 12
_GENERATED = {"mackey-glass": mackey_glass}
_COLUMN_KEYS = ("label", "inputs", "groups", "time", "categories", "ignore")


def table(spec: Resolution, key: str) -> Dataset:
    given = spec.written(key)
    if (given is None) == (spec.written("data.file") is None):
        spec.refuse("data.file", "give this, or in Python data.table, but not both")
    keys = "file", *READING_KEYS, *_COLUMN_KEYS
    asked = tuple(spec.written(f"data.{name}") for name in keys)
    lagged = bool(spec.written("data.lags"))
    return spec.once(("table", id(given), asked, lagged, _codes(spec)), lambda: _read(spec))


def source_key(spec: Resolution) -> str:
    """The key that a fault in the table itself is told under."""
    return "data.file" if "data.file" in spec.typed else "data.table"


def column(spec: Resolution, key: str, wanted: str | int) -> str:
    """The name of a column, from its position or from its name in any case."""
    dataset = spec["data.table"]
    names = dataset.names if isinstance(wanted, int) else [*dataset.names, *dataset.frame]
    if name := find(wanted, list(dict.fromkeys(names))):
        return name
    hint = f"Positions run from 0 to {len(names) - 1}. "
    if isinstance(wanted, str):
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f'Did you mean "{close[0]}"? ' if close else ""
    spec.refuse(key, f'there is no column "{wanted}". {hint}{listed(dataset)}')


def listed(dataset: Dataset) -> str:
    """Its columns, for a message."""
    if not dataset.named:
        return (
            f"No header was found, so the columns are 0 to {len(dataset.names) - 1}; "
            "data.header = true makes one of the first row"
        )
    return "The columns are " + abridged([f'"{name}"' for name in dataset.names], NAMES_SHOWN)


def find(wanted: str | int, names: list[str]) -> str | None:
    """The one of these names that is wanted, if there is one."""
    if isinstance(wanted, int):
        return names[wanted] if -len(names) <= wanted < len(names) else None
    alike = [name for name in names if folded(name) == folded(wanted)]
    return wanted if wanted in names else alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    """A name, but for its case and its spaces."""
    return " ".join(name.split()).casefold()


def _mentioned(spec: Resolution, *names: str) -> list[str | int]:
    """The columns that these keys of [data] give."""
    written = [spec.written(f"data.{name}") for name in names]
    lists = [each if isinstance(each, tuple) else [each] for each in written if each is not None]
    return [wanted for each in lists for wanted in each]


def _found(spec: Resolution, names: list[str], *keys: str) -> set[str]:
    return {name for wanted in _mentioned(spec, *keys) if (name := find(wanted, names))}


def _used(spec: Resolution, names: list[str]) -> set[str]:
    takes_all = spec.written("data.inputs") is None and not spec.written("data.lags")
    inputs = (
        {*names} if takes_all or len(names) == 1 else _found(spec, names, "inputs", "categories")
    )
    return inputs - _found(spec, names, "ignore") | _found(spec, names, "label", "groups", "time")


def _codes(spec: Resolution) -> tuple[str, ...]:
    return tuple(
        each for each in spec.written("data.missing_values") or () if isinstance(each, str)
    )


def _read(spec: Resolution) -> Dataset:
    named = {folded(each) for each in _mentioned(spec, *_COLUMN_KEYS) if isinstance(each, str)}
    keys = {name: spec.written(f"data.{name}") for name in READING_KEYS}
    keys = {name: value for name, value in keys.items() if value is not None}
    options = Options(
        **keys,
        codes=_codes(spec),
        is_name=lambda cell: folded(cell) in named and not cell.isdigit(),
        used=lambda names: _used(spec, names),
        levels=lambda names: _found(spec, names, "groups", "categories"),
    )
    counts_lines = bool(spec.written("data.lags") and not _mentioned(spec, "time", "groups"))
    given = spec.written("data.table")
    try:
        if given is None:
            given = _read_file(spec, keys, options, counts_lines)
        elif isinstance(given, Dataset):
            given = given.without_rows(options.ignore_rows)
        else:
            given = read_frame(pd.DataFrame(given), options)
        if len(repeated := given.frame.columns[given.frame.columns.duplicated()]):
            raise ValueError(f'more than one column is named "{repeated[0]}"; rename them')
    except ValueError as error:
        spec.refuse(source_key(spec), str(error))
    if any(folded(name) in named for name in given.aside):
        aside = [name for name in given.aside if folded(name) not in named]
        given = dataclasses.replace(given, aside=aside)
    return with_gaps(given) if counts_lines else given


def _read_file(
    spec: Resolution, keys: dict[str, Any], options: Options, counts_lines: bool
) -> Dataset:
    written = spec.written("data.file")
    asked = {"file": written.as_posix(), **keys, "lags": counts_lines, "codes": options.codes}
    request = in_words({name: value for name, value in asked.items() if value or name in keys})
    copies = dict(spec.written("data.copies") or ())
    path = spec.folder / copies.get(request, written).expanduser()
    if not path.exists() and (generate := _GENERATED.get(str(written))):
        made = read_frame(generate(), options, f"the built-in series {written}")
        return dataclasses.replace(made, keys={"file": str(written)} | keys)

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
    if options.header is None and columns.starts_like_pandas_header(found):
        first = f"{found.row_word} {found.frame.index[0]}"
        raise ValueError(f"is {first} (0, 1, ...) a header? Set data.header to true or false")
    pa.default_memory_pool().release_unused()  # that of the text, which is larger than the numbers
    keys = {"file": str(path.resolve())} | keys | {"header": found.named}
    return dataclasses.replace(found, keys=keys, request=request)


def with_gaps(dataset: Dataset) -> Dataset:
    """In a time series an empty line is a time with no value, unless all lines are spaced alike."""
    numbers = dataset.frame.index
    lines = pd.RangeIndex(numbers[0], numbers[-1] + 1).difference(dataset.comments)
    step = np.diff(lines.get_indexer(numbers)).min() if len(numbers) > 1 else 1
    every = numbers.union(lines[::step])
    return dataclasses.replace(dataset, frame=dataset.frame.reindex(every))
