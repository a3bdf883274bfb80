"""The results of one experiment in a run folder.

Each table of results is a folder of parts, inside which each experiment of a study has a folder of
its own. A set is done once both `samples` and any `dynamics` have a part with it.
"""

import functools
import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

from simulate.rare.tails import Pilots
from simulate.spec.study import Member
from simulate.store import files, parts
from simulate.store.pilots import pilots_in
from simulate.store.record import Entry
from simulate.store.tables import ResultTable, labelled, tables_of

TABLES = ("pilots", "networks", "dynamics", "samples")  # in the order in which parts are written
_UNLABELLED = ("pilots", "networks")  # which are one part each
_SET_ASIDE = "set-aside"

log = logging.getLogger(__name__)


class StoredExperiment:
    """Reads and writes the parts that carry one entry's stamp.

    Args:
        schemas: The whole study's, by the name of a table. All of its parts get every column,
            since `pandas.read_parquet` takes a folder's columns from the first part.
    """

    def __init__(
        self, run_folder: Path, entry: Entry, member: Member, schemas: Mapping[str, pa.Schema]
    ) -> None:
        self._schemas = schemas
        self._run_folder = run_folder
        self.entry = entry
        self.member = member

    @property
    def blocks(self) -> list[range]:
        """The sets that the names of its parts claim, in the table that has the most."""
        claimed = (
            parts.list_parts(self._folder(name)).values() for name in ("samples", "dynamics")
        )
        return list(max(claimed, key=lambda blocks: sum(map(len, blocks))))

    @property
    def reached(self) -> int:
        """The number after that of the last stored set."""
        return max((sets.stop for sets in self.blocks), default=0)

    def rows(self, layout: ResultTable, *, repair: bool = False) -> dict[range, pa.Table]:
        """The sound parts of the samples or of the paths, without their labels."""
        conform = functools.partial(layout.conform, self.member.spec)
        return self._parts(layout.name, conform, repair=repair)

    def repaired(self) -> dict[ResultTable, dict[range, pa.Table]]:
        """The `rows` of each table. The folder must be locked.

        Other parts are set aside, drafts are deleted, and the parts of a study that has grown gain
        any new labels and columns.
        """
        for draft in (path for name in TABLES for path in self._folder(name).glob(".sets-*.tmp")):
            draft.unlink()
        return {layout: self.rows(layout, repair=True) for layout in tables_of(self.member.spec)}

    def networks(self) -> pd.DataFrame | None:
        """The table of that name, or None if it has no sound part."""
        return next((table.to_pandas() for table in self._whole("networks")), None)

    def pilots(self, source_hash: str) -> Pilots:
        """Those that this code made, if it has any."""
        return next((pilots_in(table, source_hash) for table in self._whole("pilots")), {})

    def store(self, tables: dict[str, tuple[range, pa.Table]]) -> None:
        """Write a part of each of some TABLES, given the sets that it covers and its rows."""
        for name in sorted(tables, key=TABLES.index):
            sets, table = tables[name]
            table = table if name in _UNLABELLED else self._as_stored(name, table)
            content = parts.encode(table, self.entry.stamp)
            files.write(self._folder(name) / parts.part_name(sets), content)

    def _as_stored(self, name: str, table: pa.Table) -> pa.Table:
        if not self.member.labels:
            return labelled(table, {})
        empty = self._schemas[name].empty_table()
        filled = pa.concat_tables([empty, labelled(table, {})], promote_options="default")
        return labelled(filled, self.member.labels)

    def _is_out_of_date(self, name: str, table: pa.Table) -> bool:
        first, expected = table[:1], self._as_stored(name, table[:1])
        if set(first.schema) != set(expected.schema):
            return True
        return any(first[label] != expected[label] for label in self.member.labels)

    def _whole(self, name: str) -> Iterable[pa.Table]:
        return self._parts(name, lambda table, _: table, repair=False).values()

    def _folder(self, table: str) -> Path:
        return self._run_folder / table / self.entry.folder

    def _parts(
        self, name: str, conform: Callable[[pa.Table, range], pa.Table], *, repair: bool
    ) -> dict[range, pa.Table]:
        """A table's sound parts, in order. Any other is named, and is never deleted."""
        tables = {}
        covered = 0
        for path, sets in parts.list_parts(self._folder(name)).items():
            try:
                if not covered <= sets.start < sets.stop <= self.member.spec.sweep.training_sets:
                    raise ValueError("its sets are stored twice, or are not in the sweep")
                table = parts.decode(path.read_bytes(), self.entry.stamp)
                own = table if name in _UNLABELLED else labelled(table, {})
                tables[sets], covered = conform(own, sets), sets.stop
            except ValueError as error:
                action = "it is left out"
                if repair:
                    moved = files.move_into(self._run_folder / _SET_ASIDE, path)
                    action = f"it is now {moved}, and any sets that are missing are computed again"
                log.warning("%s cannot be used (%s): %s", path, error, action)
            else:
                if repair and self._is_out_of_date(name, table):
                    self.store({name: (sets, table)})
        return tables
