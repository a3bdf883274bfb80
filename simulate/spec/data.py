"""The rules of [data]: reading the table, choosing its columns, and checking them."""

import dataclasses
import difflib
from typing import Any

import numpy as np
import pandas as pd

from simulate.common.abridged import abridged
from simulate.dataset import READING_KEYS, Dataset
from simulate.experiment import Data
from simulate.sets.selection import Selection, select, unscaled
from simulate.spec.resolution import Resolution, Rule
from simulate.spec.tables import columns
from simulate.spec.tables.cells import Ambiguous
from simulate.spec.tables.generated import mackey_glass
from simulate.spec.tables.reading import SeveralSheets, read_file, read_frame
from simulate.spec.values import MAX_INPUTS
from simulate.study import in_words

SELECTION = "data"  # the key of the `Selection`, which is no key of a spec
_GENERATED = {"mackey-glass": mackey_glass}
_FEWEST_ROWS, _FEWEST_COUNTED = 3, 5
_NAMES_SHOWN = 12


def only_without_data(rule: Rule) -> Rule:
    """Make a key of [target] or [inputs] None where there is [data], which refuses it."""

    def resolve(spec: Resolution, key: str) -> Any:
        if spec.has_table("data") and key in spec.typed:
            spec.refuse(key, f"[data] takes the place of [{key.split('.')[0]}]; keep one of them")
        return None if spec.has_table("data") else rule(spec, key)

    return resolve


def table(spec: Resolution, key: str) -> Dataset:
    given = spec.written(key)
    if (given is None) == (spec.written("data.file") is None):
        spec.refuse("data.file", "give this, or in Python data.table, but not both")
    source = id(given), *(spec.written(f"data.{name}") for name in ("file", *READING_KEYS))
    lagged = bool(spec.written("data.lags"))
    return spec.once(("table", source, lagged, _mentioned(spec)), lambda: _read(spec, lagged))


def label(spec: Resolution, key: str) -> str:
    dataset = spec["data.table"]
    written = spec.written(key)
    if written is None and len(dataset.names) > 1:
        spec.refuse(key, f"needed: a name or a position. {_listed(dataset)}")
    return _column(spec, key, 0 if written is None else written)


def inputs(spec: Resolution, key: str) -> tuple[str, ...]:
    ignored = [_column(spec, "data.ignore", each) for each in spec.written("data.ignore") or ()]
    if (written := spec.written(key)) is not None:
        names = [_column(spec, key, each) for each in written]
        if spec["data.label"] in names or len(set(names)) < len(names):
            spec.refuse(key, "expected different columns, none of them the label")
    elif spec.written("data.lags"):
        names = []
    else:
        names = [name for name in spec["data.table"].names if name != spec["data.label"]]
    names = [name for name in names if name not in ignored]
    count = len(names) + len(spec.written("data.lags") or ())
    if not count:
        spec.refuse(
            key, f"no input is left; for a time series set data.lags. {_listed(spec['data.table'])}"
        )
    if count > MAX_INPUTS:
        spec.refuse(key, f"{count:,} inputs; the limit is {MAX_INPUTS:,}")
    return tuple(names)


def selection(spec: Resolution, _: str) -> Selection:
    """The examples, once every column that they use has been checked."""
    data = Data(**{name: spec[f"data.{name}"] for name in Data.model_fields})
    listed = spec.written("data.inputs") is not None
    return spec.once((SELECTION, data, listed), lambda: _checked_selection(spec, data))


def _checked_selection(spec: Resolution, data: Data) -> Selection:
    problems = [
        problem for name in (*data.inputs, data.label) if (problem := _problem(spec, data, name))
    ]
    if len(problems) > _NAMES_SHOWN:
        problems[_NAMES_SHOWN:] = [f"and {len(problems) - _NAMES_SHOWN} more"]
    if problems:
        spec.refuse(_source_key(spec), "\n  ".join(problems))

    examples = unscaled(data).dropna()
    if len(examples) < _FEWEST_ROWS:
        key = "data.lags" if data.lags else _source_key(spec)
        spec.refuse(
            key, f"only {len(examples)} complete examples are left; {_FEWEST_ROWS} are needed"
        )
    if (constant := examples.min() == examples.max()).any():
        name = constant.idxmax()
        remedy = "add it to data.ignore" if name in data.inputs else "there is nothing to learn"
        spec.refuse(_source_key(spec), f'the column "{name}" is constant: {remedy}')
    return select(data)


def _source_key(spec: Resolution) -> str:
    return "data.file" if "data.file" in spec.typed else "data.table"


def _read(spec: Resolution, lagged: bool) -> Dataset:
    given = spec.written("data.table")
    try:
        if given is None:
            given = _read_file(spec, lagged)
        elif not isinstance(given, Dataset):
            given = read_frame(pd.DataFrame(given), decimal=spec.written("data.decimal"))
        if len(repeated := given.frame.columns[given.frame.columns.duplicated()]):
            raise ValueError(f'more than one column is named "{repeated[0]}"; rename them')
    except ValueError as error:
        spec.refuse(_source_key(spec), str(error))
    return _with_gaps(given) if lagged else given


def _mentioned(spec: Resolution) -> frozenset[str]:
    """The names that the spec gives columns, which show a reader where the header is."""
    columns = [spec.written("data.label")]
    columns += [*(spec.written("data.inputs") or ()), *(spec.written("data.ignore") or ())]
    return frozenset(
        each.casefold() for each in columns if isinstance(each, str) and not each.isdigit()
    )


def _read_file(spec: Resolution, lagged: bool) -> Dataset:
    written = spec.written("data.file")
    options = {name: spec.written(f"data.{name}") for name in READING_KEYS}
    asked = {"file": written.as_posix(), **options, "lags": lagged or None}
    request = in_words({name: value for name, value in asked.items() if value is not None})
    copies = dict(spec.written("data.copies") or ())
    path = spec.folder / copies.get(request, written).expanduser()
    if not path.is_file() and (generate := _GENERATED.get(str(written))):
        made = read_frame(generate(), f"the built-in series {written}")
        return dataclasses.replace(made, keys={"file": str(written)})

    names = _mentioned(spec)
    try:
        found = read_file(path, is_name=lambda cell: cell.casefold() in names, **options)
    except OSError as error:
        raise ValueError(
            f"cannot read {path} ({error.strerror}). "
            "The spec.toml in a run's folder goes on without the file"
        ) from None
    except Ambiguous as question:
        raise ValueError(f'{question} Set data.decimal to "." or ","') from None
    except SeveralSheets as sheets:
        raise ValueError(f"{sheets}; name one in data.sheet") from None
    if options["header"] is None and columns.starts_like_pandas_header(found):
        first = f"{found.row_word} {found.frame.index[0]}"
        raise ValueError(f"is {first} (0, 1, ...) a header? Set data.header to true or false")
    options["header"] = found.named
    keys = {"file": str(path.resolve())} | {k: v for k, v in options.items() if v is not None}
    return dataclasses.replace(found, keys=keys, request=request)


def _with_gaps(dataset: Dataset) -> Dataset:
    """In a time series an empty line is a time with no value, unless all lines are spaced alike."""
    numbers = dataset.frame.index
    lines = pd.RangeIndex(numbers[0], numbers[-1] + 1).difference(dataset.comments)
    step = np.diff(lines.get_indexer(numbers)).min() if len(numbers) > 1 else 1
    every = numbers.union(lines[::step])
    return dataclasses.replace(dataset, frame=dataset.frame.reindex(every))


def _column(spec: Resolution, key: str, wanted: str | int) -> str:
    """The name of a column, from its position or from its name in any case."""
    names = spec["data.table"].names
    if isinstance(wanted, int):
        if -len(names) <= wanted < len(names):
            return names[wanted]
        hint = f"Positions run from 0 to {len(names) - 1}. "
    else:
        alike = [name for name in names if name.casefold() == " ".join(wanted.split()).casefold()]
        if wanted in names or len(alike) == 1:
            return wanted if wanted in names else alike[0]
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f'Did you mean "{close[0]}"? ' if close else ""
    spec.refuse(key, f'there is no column "{wanted}". {hint}{_listed(spec["data.table"])}')


def _listed(dataset: Dataset) -> str:
    if not dataset.named:
        return (
            f"No header was found, so the columns are 0 to {len(dataset.names) - 1}; "
            "data.header = true makes one of the first row"
        )
    return "The columns are " + abridged([f'"{name}"' for name in dataset.names], _NAMES_SHOWN)


def _problem(spec: Resolution, data: Data, name: str) -> str:
    """What keeps a column from being used, and the key that settles it; or nothing."""
    dataset = data.table
    is_input = name != data.label
    place = dataset.names.index(name)
    ignore = "add the column to data.ignore"
    try:
        remedy = f"mend it, or {ignore}" if is_input else "mend it, or choose another data.label"
        if not dataset.named and dataset.first_text[place] == dataset.frame.index[0]:
            remedy += "; if that is the header, set data.header = true"
        columns.require_numbers(dataset, place)
        if data.missing == "refuse" or dataset.frame[name].isna().all():
            remedies = [ignore] if is_input else []
            if data.missing == "refuse":
                remedies.insert(0, 'set data.missing = "drop" to leave such rows out')
            remedy = ", or ".join(remedies) or "choose another data.label"
            columns.require_complete(dataset, place)
    except ValueError as error:
        return f"{error}: {remedy}"
    if is_input and spec.written("data.inputs") is None and _is_index(dataset.frame[name]):
        return (
            f'the column "{name}" looks like an index of the rows: '
            "add it to data.ignore, or list data.inputs with it among them"
        )
    return ""


def _is_index(column: pd.Series) -> bool:
    if not columns.could_number_rows(column):
        return False
    counts = len(column) >= _FEWEST_COUNTED and column.max() - column.min() == len(column) - 1
    return bool(counts) or columns.has_index_name(str(column.name))
