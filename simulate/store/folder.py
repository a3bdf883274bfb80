"""The run folder: reading it, and every change that is made to it.

`run.json` says what the run is, and `spec.toml` is a copy for people. A run on data keeps them
too. Each table of results is a folder of parts. A block of sets is done once its part of
`samples` is there, so that is written last.
"""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simulate.dataset import STORED_AS, Dataset
from simulate.errors import RunFolderError
from simulate.experiment import Experiment
from simulate.models.problem import Problem, problem_of
from simulate.store import files, parts
from simulate.store.record import FORMAT, NewerFormat, Record, Timing, decode_record, new_record
from simulate.store.resuming import START_AGAIN, require_same_experiment, with_this_code
from simulate.store.samples import SamplesReader, concatenate

TABLES = ("networks", "samples")  # in the order in which a block's parts are written
_RESERVED = ("run.json", "spec.toml", *TABLES, "summary.csv", "report.html", "figures")
_SET_ASIDE = "set-aside"

log = logging.getLogger(__name__)


class _NoRecord(RunFolderError):
    """There is no run.json, or it is damaged."""


def load_run(path: str | os.PathLike[str]) -> tuple[Experiment, pd.DataFrame]:
    """Read a run folder of any release so far, even while its sweep is running.

    Args:
        path: The folder that `simulate.run` or `rbfcurves run` wrote.

    Returns:
        The resolved spec, and the samples: a row for each stored set, ensemble, method, P and T.
        A part that cannot be read is named in a warning, and its sets are left out.

    Raises:
        RunFolderError: It is not a run folder, or its run.json is damaged or too new.
    """
    folder = RunFolder(path).open()
    return folder.experiment, folder.samples()


class RunFolder:
    """Call `open` to read one. To change one, hold `locked`, and `open` or `begin` inside that."""

    record: Record
    experiment: Experiment

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def open(self, at_hand: Dataset | None = None) -> Self:
        """Read run.json, and any data, unless those are the ones `at_hand`."""
        try:
            self.record = decode_record((self.path / "run.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise _NoRecord(f"{self.path} is not a run folder: it has no run.json") from None
        except ValueError as error:
            raise _NoRecord(f"{self.path / 'run.json'} is damaged ({error})") from None
        except NewerFormat as number:
            raise RunFolderError(
                f"{self.path} has format {number}, and this release reads up to {FORMAT}: "
                "upgrade rbf-learning-curves"
            ) from None
        table = None
        if checksum := self.record.table_checksum:
            table = at_hand if at_hand and at_hand.checksum == checksum else self._stored_data()
        self.experiment = self.record.experiment(table)
        return self

    def problem(self) -> Problem:
        """The experiment with its model, which takes the stored ε₀ where there is one."""
        return problem_of(self.experiment, self.record.findings)

    def samples(self) -> pd.DataFrame:
        """The rows of the sound parts."""
        return concatenate(self._samples_parts(set_aside=False)).to_pandas()

    def table(self, name: str) -> pd.DataFrame | None:
        """One of the other TABLES, or None if it has no sound part."""
        found = self._parts(name, lambda table, _: table, set_aside=False)
        return (
            pa.concat_tables(found.values(), promote_options="default").to_pandas()
            if found
            else None
        )

    @contextlib.contextmanager
    def locked(self, *, create: bool = False) -> Iterator[Self]:
        """Keep other processes out. Unless it may be created, it must be a run folder already."""
        if not create:
            self.open()
        elif self.path.is_file():
            raise RunFolderError(f"{self.path} is a file: choose a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        with files.lock(self.path):
            yield self

    def begin(
        self, experiment: Experiment, source_hash: str, *, overwrite: bool, keep_samples: bool
    ) -> dict[range, pa.Table]:
        """Make the folder ready for an experiment, and return the samples that count towards it."""
        table = experiment.data.table if experiment.data else None
        holds_run = self._holds_a_run(table, overwrite=overwrite)
        unchanged = holds_run and not overwrite and self.experiment == experiment
        if holds_run and not overwrite:
            stored = parts.list_parts(self.path / "samples").values()
            reached = max((sets.stop for sets in stored), default=0)
            require_same_experiment(self.path, self.experiment, experiment, reached)
            self.record = with_this_code(
                self.path,
                self.record,
                source_hash,
                stored_sets=sum(map(len, stored)),
                keep_samples=keep_samples,
            )
        else:
            files.remove(
                self.path, self.record.files if holds_run else ["summary.csv", "report.html"]
            )
            for name in TABLES:
                for path in parts.list_parts(self.path / name):
                    path.unlink()
            self.record = new_record(experiment, source_hash)

        self.experiment = experiment
        self._update(spec=experiment.to_toml(data_file=STORED_AS))
        if table:
            files.write(self.path / STORED_AS, table.encode())
        else:
            files.remove(self.path, [STORED_AS])
        if not (unchanged and (self.path / "spec.toml").exists()):  # which may have notes in it
            files.write(self.path / "spec.toml", self.record.spec.encode())
        for name in TABLES:
            for draft in (self.path / name).glob(".sets-*.tmp"):
                draft.unlink()
        return self._samples_parts(set_aside=True)

    def store_findings(self, problem: Problem) -> None:
        """Keep ε₀, and whatever was found on the way to it."""
        if not self.record.findings:
            self._update(findings=problem.model.findings())

    def store(self, tables: dict[str, tuple[range, pa.Table]]) -> None:
        """Write a part of each of some TABLES, given the sets that it covers and its rows."""
        for name in sorted(tables, key=TABLES.index):
            sets, table = tables[name]
            path = self.path / name / parts.part_name(sets)
            files.write(path, parts.encode(table, self.record.stamp))

    def note_timing(self, sets: int, seconds: float) -> None:
        """Record how long some sets took."""
        self._update(timings=[*self.record.timings, Timing(sets=sets, seconds=round(seconds, 3))])

    def publish(self, derived: dict[str, bytes]) -> None:
        """Replace the files derived from the samples. Listing them is what marks them as ours."""
        before = set(self.record.files)
        self._update(files=sorted(before | derived.keys()))
        for name, content in derived.items():
            files.write(self.path / name, content)
        files.remove(self.path, sorted(before - derived.keys()))
        self._update(files=sorted(derived))

    def _stored_data(self) -> Dataset:
        path, table = self.path / STORED_AS, None
        with contextlib.suppress(OSError, ValueError, TypeError, pa.ArrowException):
            table = Dataset.decode(pq.read_table(pa.BufferReader(path.read_bytes())))
        if not table or table.checksum != self.record.table_checksum:
            raise _NoRecord(
                f"{path} is missing or damaged; running the first spec again restores it"
            )
        return dataclasses.replace(table, keys={"file": str(path.resolve())})

    def _holds_a_run(self, table: Dataset | None, *, overwrite: bool) -> bool:
        """Open the folder's run, if it has one. Refuse a folder that a new run would spoil."""
        try:
            self.open(table)
        except _NoRecord as reason:
            if parts.list_parts(self.path / "samples"):
                if not overwrite:
                    raise RunFolderError(
                        f"{reason}, yet there are samples: {START_AGAIN}"
                    ) from None
            elif taken := [name for name in _RESERVED if (self.path / name).exists()]:
                raise RunFolderError(
                    f"{self.path} is not a run folder, and a run would write over its "
                    f"{', '.join(taken)}: choose another folder"
                ) from None
            return False
        return True

    def _samples_parts(self, *, set_aside: bool) -> dict[range, pa.Table]:
        return self._parts("samples", SamplesReader(self.experiment).conform, set_aside=set_aside)

    def _parts(
        self, name: str, conform: Callable[[pa.Table, range], pa.Table], *, set_aside: bool
    ) -> dict[range, pa.Table]:
        """A table's sound parts, in order. Any other is named, and is never deleted."""
        tables, covered = {}, 0
        for path, sets in parts.list_parts(self.path / name).items():
            try:
                if not covered <= sets.start < sets.stop <= self.experiment.sweep.training_sets:
                    raise ValueError("its sets are stored twice, or are not in the sweep")
                tables[sets] = conform(parts.decode(path.read_bytes(), self.record.stamp), sets)
                covered = sets.stop
            except ValueError as error:
                action = "it is left out"
                if set_aside:
                    moved = files.move_into(self.path / _SET_ASIDE, path)
                    action = f"it is now {moved}, and any sets that are missing are computed again"
                log.warning("%s cannot be used (%s): %s", path, error, action)
        return tables

    def _update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        files.write(self.path / "run.json", self.record.encode())
