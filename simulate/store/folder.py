"""The run folder: reading it, and every change that is made to it.

`run.json` says what the run is, and `spec.toml` is a copy for people. A run on data keeps them
too. `stored` has the tables of results.
"""

import contextlib
import dataclasses
import itertools
import os
import time
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simulate.common.errors import RunFolderError
from simulate.models.problem import Problem, problem_of
from simulate.rare.tails import Pilots
from simulate.spec.experiment import Spec
from simulate.spec.study import Study, as_given, datasets_of
from simulate.store import files, parts
from simulate.store.pilots import pilots_table
from simulate.store.record import (
    FORMAT,
    NewerFormat,
    Record,
    Timing,
    decode_record,
    new_entry,
    new_record,
)
from simulate.store.resuming import START_AGAIN, match_stored, with_this_code
from simulate.store.stored import TABLES, StoredExperiment
from simulate.store.tables import PATHS, ResultTable, samples_of
from simulate.tables.dataset import STORED_AS, Dataset, stored_names

_DERIVED = ["summary.csv", "by_draw.csv", "dynamics.csv", "report.html"]
# Patterns for every name that a run writes.
_RESERVED = ("run.json", "spec.toml", STORED_AS.replace(".", "*."), *TABLES, *_DERIVED, "figures")
_PATIENCE = 10.0  # seconds between two writings of a study's findings


class _NoRecord(RunFolderError):
    """There is no run.json, or it is damaged."""


def load_run(path: str | os.PathLike[str]) -> tuple[Spec | Study, pd.DataFrame]:
    """Read a run folder of any release so far, even while its sweep is running.

    Args:
        path: The folder that `simulate.run` or `rbfcurves run` wrote.

    Returns:
        The `Spec` or `Study`, and the samples: a row for each stored set, ensemble, method, P and
        T. A part that cannot be read is named in a warning, and its sets are left out.

    Raises:
        RunFolderError: It is not a run folder, or its run.json is damaged or too new.
    """
    folder = RunFolder(path).open()
    return as_given(folder.study), folder.samples()


def load_dynamics(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read the paths in a run folder, as `run_dynamics` gives them. Without [dynamics] it has none.

    Args:
        path: The folder that `simulate.run` or `rbfcurves run` wrote.

    Raises:
        RunFolderError: It is not a run folder, or its run.json is damaged or too new.
    """
    return RunFolder(path).open().rows(PATHS)


class RunFolder:
    """Call `open` to read one. To change one, hold `locked`, and `begin` a run inside that.

    Attributes:
        stored: The results of each of the study's experiments.
    """

    record: Record
    study: Study
    stored: list[StoredExperiment]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._findings: dict[int, dict[str, Any]] = {}  # that run.json does not have yet
        self._next_writing = 0.0
        self._is_locked = False

    def open(self, at_hand: Mapping[str, Dataset] | None = None) -> Self:
        """Read run.json, and any data, but for those `at_hand` under their checksums."""
        self.record = self._read_record()
        tables = {
            checksum: (at_hand or {}).get(checksum) or self._stored_data(name, checksum)
            for checksum, name in self._data_files().items()
        }
        entries = self.record.experiments
        members = [entry.member(tables.get(entry.table_checksum or "")) for entry in entries]
        self._holds(Study(tuple(members), tomllib.loads(self.record.spec), self.path.resolve()))
        return self

    def samples(self) -> pd.DataFrame:
        """Its `rows` of the samples, in the layout that its experiments have."""
        return self.rows(samples_of(self.study.experiments[0].spec))

    def rows(self, layout: ResultTable) -> pd.DataFrame:
        """Those of the sound parts of the samples or of the paths."""
        return layout.concatenate((each.member, each.rows(layout)) for each in self.stored)

    @contextlib.contextmanager
    def locked(self, *, create: bool = False) -> Iterator[Self]:
        """Keep other processes out. Unless it may be created, it is a run folder, and is opened."""
        if not create:
            self._read_record()  # so that no lock is left in any other folder
        elif self.path.is_file():
            raise RunFolderError(f"{self.path} is a file: choose a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        with files.lock(self.path):
            self._is_locked = True
            try:
                yield self if create else self.open()
            finally:
                self._is_locked = False
                if self._findings:
                    self._update()

    def begin(
        self, study: Study, source_hash: str, *, overwrite: bool, keep_samples: bool
    ) -> list[dict[ResultTable, dict[range, pa.Table]]]:
        """Make the folder ready, and return what each experiment has already, by table."""
        tables = datasets_of(study)
        holds_run = self._holds_a_run(tables, overwrite=overwrite)
        unchanged = holds_run and not overwrite and self.study == study
        earlier_data = self._data_files().values() if holds_run else []
        matched = {}
        if holds_run and not overwrite:
            matched = match_stored(self.path, self.stored, study.experiments)
            stored_sets = sum(len(sets) for each in self.stored for sets in each.blocks)
            self.record = with_this_code(
                self.path,
                self.record,
                source_hash,
                stored_sets=stored_sets,
                keep_samples=keep_samples,
            )
        else:
            self._clear(self.record.files if holds_run else _DERIVED)
            self.record = new_record(source_hash)

        taken = {old.entry.folder for old in matched.values()}
        unused = (name for number in itertools.count(1) if (name := f"{number:04d}") not in taken)
        entries = []
        for place, member in enumerate(study.experiments):
            old = matched.get(place)
            folder = old.entry.folder if old else next(unused) if member.labels else ""
            kept = old.entry.model_dump(include={"stamp", "findings"}) if old else {}
            entries.append(new_entry(member, source_hash, folder=folder).model_copy(update=kept))
        self._update(experiments=entries, spec=study.to_toml(data_file=STORED_AS))
        self._holds(study)

        for checksum, name in self._data_files().items():
            files.write(self.path / name, tables[checksum].encode())
        files.remove(self.path, sorted({*earlier_data} - {*self._data_files().values()}))
        if not (unchanged and (self.path / "spec.toml").exists()):  # which may have notes in it
            files.write(self.path / "spec.toml", self.record.spec.encode())
        return [each.repaired() for each in self.stored]

    def problem(self, place: int) -> Problem:
        """One experiment with its model. A locked folder keeps its ε₀, and what else was found."""
        stored = self.stored[place]
        problem = problem_of(stored.member.spec, stored.entry.findings)
        if self._is_locked and not stored.entry.findings:
            self.keep(place, problem.model.findings())
        return problem

    def keep(self, place: int, findings: dict[str, Any]) -> None:
        """Store what was found of one experiment, by the time that the lock is given up."""
        self._findings[place] = findings
        if time.monotonic() > self._next_writing:
            self._update()
            self._next_writing = time.monotonic() + _PATIENCE

    def keep_findings(self) -> None:
        """Make the model of each experiment that has samples and no findings, as in format 1."""
        for place, stored in enumerate(self.stored):
            if stored.blocks and not stored.entry.findings:
                self.problem(place)

    def keep_pilots(self, place: int, pilots: Pilots, source_hash: str) -> None:
        """Store those of one experiment, if the folder is locked."""
        if self._is_locked:
            self.stored[place].store({"pilots": (range(1), pilots_table(pilots, source_hash))})

    def note_timing(self, sets: int, seconds: float) -> None:
        """Record how long some sets took."""
        self._update(timings=[*self.record.timings, Timing(sets=sets, seconds=round(seconds, 3))])

    def add(self, derived: dict[str, bytes]) -> None:
        """Write files that are derived from the samples. Listing them marks them as ours."""
        self._update(files=sorted({*self.record.files, *derived}))
        for name, content in derived.items():
            files.write(self.path / name, content)

    def publish(self, derived: dict[str, bytes]) -> None:
        """`add`, and remove every other derived file."""
        self.add(derived)
        files.remove(self.path, sorted({*self.record.files} - derived.keys()))
        self._update(files=sorted(derived))

    def _read_record(self) -> Record:
        try:
            return decode_record((self.path / "run.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise _NoRecord(f"{self.path} is not a run folder: it has no run.json") from None
        except ValueError as error:
            raise _NoRecord(f"{self.path / 'run.json'} is damaged ({error})") from None
        except NewerFormat as number:
            raise RunFolderError(
                f"{self.path} has format {number}, and this release reads up to {FORMAT}: "
                "upgrade rbf-learning-curves"
            ) from None

    def _holds(self, study: Study) -> None:
        self.study = study
        pairs = zip(self.record.experiments, study.experiments, strict=True)
        specs = [member.spec for member in study.experiments]
        schemas = {layout.name: layout.schema(specs) for layout in (samples_of(specs[0]), PATHS)}
        self.stored = [StoredExperiment(self.path, *pair, schemas) for pair in pairs]

    def _clear(self, derived: list[str]) -> None:
        """Remove what this package wrote, and nothing else."""
        files.remove(self.path, derived)
        for folder in self._folders_of_parts():
            for path in parts.list_parts(folder):
                path.unlink()
            if folder.name not in TABLES and not any(folder.iterdir()):
                folder.rmdir()

    def _folders_of_parts(self) -> list[Path]:
        tables = [self.path / name for name in TABLES]
        inner = [each for table in tables for each in table.glob("*/") if each.name.isdecimal()]
        return [*tables, *inner]

    def _data_files(self) -> dict[str, str]:
        return stored_names(
            filter(None, (entry.table_checksum for entry in self.record.experiments))
        )

    def _stored_data(self, name: str, checksum: str) -> Dataset:
        path = self.path / name
        table = None
        with contextlib.suppress(OSError, ValueError, TypeError, pa.ArrowException):
            table = Dataset.decode(pq.read_table(pa.BufferReader(path.read_bytes())))
        if not table or table.checksum != checksum:
            raise _NoRecord(
                f"{path} is missing or damaged; running the first spec again restores it"
            )
        return dataclasses.replace(table, keys={"file": str(path.resolve())})

    def _holds_a_run(self, tables: Mapping[str, Dataset], *, overwrite: bool) -> bool:
        """Open the folder's run, if it has one. Refuse a folder that a new run would spoil."""
        try:
            self.open(tables)
        except _NoRecord as reason:
            if any(map(parts.list_parts, self._folders_of_parts())):
                if not overwrite:
                    raise RunFolderError(
                        f"{reason}, yet there are samples: {START_AGAIN}"
                    ) from None
            elif taken := [path.name for name in _RESERVED for path in self.path.glob(name)]:
                raise RunFolderError(
                    f"{self.path} is not a run folder, and a run would write over its "
                    f"{', '.join(taken)}: choose another folder"
                ) from None
            return False
        return True

    def _update(self, **changes: Any) -> None:
        if self._findings:
            entries = self.record.experiments.copy()
            for place, findings in self._findings.items():
                entries[place] = entries[place].model_copy(update={"findings": findings})
            changes = {"experiments": entries} | changes
            self._findings = {}
        self.record = self.record.model_copy(update=changes)
        files.write(self.path / "run.json", self.record.encode())
