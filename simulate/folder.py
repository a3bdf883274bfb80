"""The run folder: what is stored, whether a run may go on from it, and writing to it safely.

`run.json` is the authority on what the samples are. `spec.toml` is a copy for people.
"""

import contextlib
import hashlib
import json
import logging
import os
import platform
import tomllib
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import filelock
import pandas as pd
import pyarrow as pa

from simulate import parts
from simulate.errors import RunFolderError
from simulate.experiment import Spec
from simulate.samples import SCHEMA, cells
from simulate.spec.keys import show
from simulate.spec.loading import load_spec
from theory.sources import fingerprint

FORMAT = 1
_RECORD_KEYS = {"format", "spec", "stamp", "source_hash", "versions", "timings", "files"}
_RESERVED = ("run.json", "spec.toml", "samples", "summary.csv", "report.html", "figures")
_LIBRARIES = ("numpy", "numba", "scipy", "pandas", "pyarrow", "python-flint")
_START_AGAIN = "choose another folder, or start again with --overwrite (OVERWRITE=1 in make)"

log = logging.getLogger(__name__)


class _Unreadable(RunFolderError):
    pass


def code_hash() -> str:
    """Names the code that samples come from."""
    return fingerprint(["simulate.block"])


def load_run(path: str | os.PathLike[str]) -> tuple[Spec, pd.DataFrame]:
    """The spec and the samples stored in a run folder, finished or not."""
    folder = RunFolder(Path(path))
    spec = folder.open()
    tables = folder.read_parts(spec, repair=False)
    return spec, pa.concat_tables([SCHEMA.empty_table(), *tables.values()]).to_pandas()


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record: dict[str, Any] = {}

    @contextlib.contextmanager
    def locked(self, create: bool = False) -> Iterator[Self]:
        """Keep other processes out. The system frees the lock however this one ends."""
        if create and self.path.is_file():
            raise RunFolderError(f"{self.path} is a file: choose a folder")
        if create:
            self.path.mkdir(parents=True, exist_ok=True)
        else:
            self.open()
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise RunFolderError(
                f"{self.path} is in use by another process: let it finish"
            ) from None
        with held:
            yield self

    def open(self) -> Spec:
        """Read run.json."""
        try:
            record = json.loads((self.path / "run.json").read_bytes())
            if record["format"] > FORMAT:
                raise RunFolderError(
                    f"{self.path} has format {record['format']}, and this release reads {FORMAT}: "
                    "upgrade rbf-learning-curves"
                )
            self.record = {key: record[key] for key in sorted(_RECORD_KEYS)}
            return load_spec(tomllib.loads(record["spec"]))
        except (FileNotFoundError, NotADirectoryError):
            raise _Unreadable(f"{self.path} is not a run folder: it has no run.json") from None
        except (ValueError, LookupError, TypeError) as error:
            raise _Unreadable(f"{self.path / 'run.json'} is damaged ({error})") from None

    def begin(self, spec: Spec, overwrite: bool) -> dict[range, pa.Table]:
        """Make the folder ready for `spec`, and return the stored parts that count towards it."""
        stored = self._stored_spec(overwrite)
        if stored is None or overwrite:
            self._remove(self.record.get("files", ["summary.csv", "report.html"]))
            for path in parts.list_parts(self.path / "samples"):
                path.unlink()
            unsized = spec.by_key() | {"sweep.training_sets": None, "code": code_hash()}
            self.record = {
                "format": FORMAT,
                "stamp": hashlib.sha256(repr(unsized).encode()).hexdigest()[:16],
                "source_hash": code_hash(),
                "versions": _versions(),
                "timings": [],
                "files": [],
            }
        else:
            self._require_same_run(stored, spec)
        self._update(spec=spec.to_toml())
        if overwrite or stored != spec or not (self.path / "spec.toml").exists():
            self._write("spec.toml", spec.to_toml().encode())
        for leftover in self.path.glob("samples/.sets-*.tmp"):
            leftover.unlink()
        return self.read_parts(spec, repair=True)

    def read_parts(self, spec: Spec, repair: bool) -> dict[range, pa.Table]:
        """The sound parts, in order. Any other is named, and with `repair` removed."""
        tables, covered, rows = {}, 0, len(cells(spec))
        for path, sets in parts.list_parts(self.path / "samples").items():
            try:
                if not covered <= sets.start < sets.stop <= spec.sweep.training_sets:
                    raise ValueError("its sets are stored twice, or are not in the sweep")
                tables[sets] = parts.decode(path.read_bytes(), sets, rows, self.record["stamp"])
                covered = sets.stop
            except ValueError as error:
                action = "computing it again" if repair else "left out until the sweep is run again"
                log.warning("%s is damaged (%s): %s", path, error, action)
                if repair:
                    path.unlink()
        return tables

    def store(self, sets: range, table: pa.Table) -> None:
        self._write(f"samples/{parts.part_name(sets)}", parts.encode(table, self.record["stamp"]))

    def note_timing(self, sets: int, seconds: float) -> None:
        self._update(
            timings=[*self.record["timings"], {"sets": sets, "seconds": round(seconds, 3)}]
        )

    def publish(self, files: dict[str, bytes]) -> None:
        """Replace the files derived from the samples. Listing them is what marks them as ours."""
        before = set(self.record["files"])
        self._update(files=sorted(before | files.keys()))
        for name, content in files.items():
            self._write(name, content)
        self._remove(sorted(before - files.keys()))
        self._update(files=sorted(files))

    def _stored_spec(self, overwrite: bool) -> Spec | None:
        try:
            return self.open()
        except _Unreadable:
            if parts.list_parts(self.path / "samples"):
                if overwrite:
                    return None
                raise RunFolderError(
                    f"{self.path} has samples but no sound run.json: {_START_AGAIN}"
                ) from None
            if taken := [name for name in _RESERVED if (self.path / name).exists()]:
                raise RunFolderError(
                    f"{self.path} is not a run folder, and a run would write over its "
                    f"{', '.join(taken)}: choose another folder"
                ) from None
            return None

    def _require_same_run(self, stored: Spec, spec: Spec) -> None:
        old, new = stored.by_key(), spec.by_key()
        reached = max(
            (sets.stop for sets in parts.list_parts(self.path / "samples").values()), default=0
        )
        if new["sweep.training_sets"] >= reached:
            old["sweep.training_sets"] = new["sweep.training_sets"]
        changes = [
            f"  {key}: {show(old.get(key, 'unset'))} there, {show(new.get(key, 'unset'))} now"
            for key in old | new
            if old.get(key) != new.get(key)
        ]
        if changes:
            raise RunFolderError(
                "\n".join([f"{self.path} holds a run of another spec:", *changes, _START_AGAIN])
            )
        if self.record["source_hash"] != code_hash():
            raise RunFolderError(
                f"the samples in {self.path} came from other code, so they are not reused. "
                f"`rbfcurves report` still reads them; to run, {_START_AGAIN}"
            )
        for name, version in _versions().items():
            if (before := self.record["versions"].get(name)) != version:
                log.warning(
                    "the stored samples were made with %s %s, not %s", name, before, version
                )

    def _update(self, **changes: Any) -> None:
        self.record |= changes
        self._write("run.json", json.dumps(self.record, indent=2).encode() + b"\n")

    def _remove(self, names: list[str]) -> None:
        for path in (self.path / name for name in names):
            if path.resolve().is_relative_to(self.path.resolve()):
                path.unlink(missing_ok=True)

    def _write(self, name: str, content: bytes) -> None:
        """Write, then rename. The draft's name starts with a dot, which Parquet readers skip."""
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f".{path.name}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            draft.unlink(missing_ok=True)


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in _LIBRARIES
    }
