"""A user's table as it was read, which a resolved spec carries and a run folder keeps."""

import dataclasses
import hashlib
import io
import json
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

STORED_AS = "data-as-read.parquet"
READING_KEYS = ("header", "decimal", "sheet", "ignore_rows")  # which a stored copy does not need
MISSING = r"|NA|na|N/A|n/a|n\.a\.|NaN|nan|NAN|NULL|null|None|<NA>|\?|\.|-+|–|—|#[A-Z/0]+[!?]|#N/A"
ACCOUNT = b"rbfcurves.dataset"


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Two are equal if they hold the same names and values, wherever those came from.

    Attributes:
        frame: A column is float64 if all of it is numbers or missing, and otherwise text. The index
            holds each row's number in its source.
        source: What to call that source, such as "concrete.csv".
        row_word: What its rows are called: "line" or "row".
        named: Whether it had a header. If not, the columns are "0", "1", ...
        passed_over: A phrase for each title or comment that is not part of the table.
        first_text: For each column, the number of the first row that makes it text, or None.
        comments: The numbers of the lines that are comments, or on which a quoted cell goes on.
        empty_rows: Those of the rows under its header that were written with only empty cells.
        decimal: The decimal mark that it was read with, if that was given or its cells showed it.
        headings: The columns that positions count, if they are not those of `frame`. That has an
            index after them, and lacks any that were large and not used.
        aside: The columns of that index which no key names, and which `checksum` leaves out.
        hint: What else may mend its missing values.
        keys: The keys of [data] that read it again.
        request: How a spec asked for it, by which `data.copies` names it. A DataFrame has none.
    """

    frame: pd.DataFrame
    source: str
    row_word: str
    named: bool
    passed_over: list[str]
    first_text: list[int | None]
    comments: list[int] = dataclasses.field(default_factory=list)
    empty_rows: list[int] = dataclasses.field(default_factory=list)
    decimal: str | None = None
    headings: list[str] | None = None
    aside: list[str] = dataclasses.field(default_factory=list)
    hint: str = ""
    keys: Mapping[str, Any] = dataclasses.field(default_factory=lambda: {"file": STORED_AS})
    request: str = ""

    @property
    def names(self) -> list[str]:
        """Of the columns, from left to right."""
        return self.headings or list(self.frame.columns)

    @cached_property
    def checksum(self) -> str:
        """A short name for its content, which is the same in every release."""
        frame = self.frame.drop(columns=self.aside)
        digest = hashlib.sha256(json.dumps(list(frame.columns)).encode())
        for _, column in frame.items():
            if column.dtype == float:  # each NaN, and each zero, is the same as any other
                values = np.where(column.isna(), np.nan, column + 0.0)
                digest.update(values.astype("<f8").tobytes())
            else:
                digest.update(json.dumps(column.fillna("").tolist()).encode())
        return digest.hexdigest()[:16]

    def encode(self) -> bytes:
        """A Parquet file that pandas can read, and that `decode` restores whole."""
        not_kept = {"frame", "keys", "request", "empty_rows"}
        names = {field.name for field in dataclasses.fields(self)} - not_kept
        account = json.dumps({name: getattr(self, name) for name in sorted(names)})
        table, buffer = pa.Table.from_pandas(self.frame), io.BytesIO()
        table = table.replace_schema_metadata(table.schema.metadata | {ACCOUNT: account})
        pq.write_table(table, buffer, compression="zstd")
        return buffer.getvalue()

    @classmethod
    def decode(cls, table: pa.Table) -> Self | None:
        """The dataset in a Parquet file, if `encode` wrote that."""
        account = (table.schema.metadata or {}).get(ACCOUNT)
        if not account:
            return None
        stored = json.loads(account)
        known = {field.name for field in dataclasses.fields(cls)} & stored.keys()
        return cls(frame=table.to_pandas(), **{name: stored[name] for name in known})

    def without_rows(self, numbers: Collection[int]) -> Self:
        """Less the rows of these numbers. A column that they made text stays so."""
        if not (numbers := [n for n in numbers if n not in self.keys.get("ignore_rows", ())]):
            return self
        frame, skipped = without_rows(self.frame, numbers, self.row_word)
        keys = {**self.keys, "ignore_rows": [*self.keys.get("ignore_rows", ()), *numbers]}
        passed_over = self.passed_over + skipped
        return dataclasses.replace(self, frame=frame, passed_over=passed_over, keys=keys)

    def with_gaps(self) -> Self:
        """As a time series, in which an empty line has no value, unless all are spaced alike."""
        numbers = self.frame.index
        lines = pd.RangeIndex(numbers[0], numbers[-1] + 1).difference(self.comments)
        step = np.diff(lines.get_indexer(numbers)).min() if len(numbers) > 1 else 1
        return dataclasses.replace(self, frame=self.frame.reindex(numbers.union(lines[::step])))

    def with_every_row(self) -> Self:
        """With its gaps, and with the empty rows before its first values and after its last."""
        frame = self.with_gaps().frame
        return dataclasses.replace(self, frame=frame.reindex(frame.index.union(self.empty_rows)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and other.checksum == self.checksum

    def __hash__(self) -> int:
        return hash(self.checksum)

    def __repr__(self) -> str:
        rows, columns = self.frame.shape
        return f"<{self.source}: {rows:,} × {columns:,}, checksum {self.checksum}>"


def without_rows(
    frame: pd.DataFrame, numbers: Collection[int], row_word: str
) -> tuple[pd.DataFrame, list[str]]:
    """Less the rows of these numbers, and a phrase for each."""
    if absent := [number for number in numbers if number not in frame.index]:
        raise ValueError(f"data.ignore_rows has {row_word} {absent[0]}, where there is nothing")
    kept = frame.drop([*numbers]) if numbers else frame
    return kept, [f"{row_word} {n} (in data.ignore_rows)" for n in numbers]


def stored_names(checksums: Iterable[str]) -> dict[str, str]:
    """The name in a run folder of each of its tables, by their checksums."""
    names = {checksum: STORED_AS.replace(".", f"-{checksum}.") for checksum in checksums}
    return dict.fromkeys(names, STORED_AS) if len(names) == 1 else names
