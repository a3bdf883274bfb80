"""run.json, which is the authority on what a folder's samples are.

The format's number rises only for a change that an earlier release would misread. New keys here,
new columns and new tables need no new number: what is unknown is kept, and what is missing has a
default. `migration` reads the earlier formats.
"""

import dataclasses
import hashlib
import json
import platform
import tomllib
from importlib import metadata
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from simulate.spec.experiment import Spec
from simulate.spec.study import Member, Value
from simulate.spec.table import unnest
from simulate.store.migration import record_of_today
from simulate.tables.dataset import STORED_AS, Dataset

FORMAT = 3
_LIBRARIES = ("numpy", "numba", "scipy", "pandas", "pyarrow", "python-flint")


class NewerFormat(Exception):
    """Its argument is the format's number."""


class _Extensible(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Timing(_Extensible):
    """One stretch of work."""

    sets: int
    seconds: float


class Kept(_Extensible):
    """Samples that other code made, from which the run went on all the same."""

    source_hash: str
    versions: dict[str, str]
    sets: int  # how many were stored when that code was left


class Entry(_Extensible):
    """What is kept of one experiment."""

    spec: str  # resolved, as TOML
    table_checksum: str | None = None  # of its data, if it has any
    findings: dict[str, Any] = {}  # `Model.findings`, once they are known
    stamp: str  # what each of its parts carries
    folder: str = Field(default="", pattern=r"^\d*$")  # that holds its parts, inside each table's
    setting: dict[str, Value] = {}
    draw: int | None = None

    def member(self, table: Dataset | None) -> Member:
        """The spec is not resolved again, so no later rule about specs can shut a run out."""
        tables = tomllib.loads(self.spec)
        given = tables.pop("origin")["given"]
        spec = Spec.of(unnest(tables) | {"data.table": table})
        return Member(
            dataclasses.replace(spec, given=given), self.setting, self.draw, self.findings
        )


class Record(_Extensible):
    """What run.json holds, but for its checksum. A single run is a study of one experiment."""

    format: int = FORMAT
    spec: str  # the text of spec.toml
    source_hash: str  # of the code that makes samples
    versions: dict[str, str]
    kept: list[Kept] = []
    timings: list[Timing] = []
    files: list[str] = []  # those derived from the samples, which a report may replace
    experiments: list[Entry] = []

    @property
    def checksum(self) -> str:
        """Of what gives the samples their meaning."""
        entries = [entry.model_dump() for entry in self.experiments]
        return _digest(json.dumps([self.spec, *entries], sort_keys=True))

    def encode(self) -> bytes:
        """The content of run.json."""
        return (
            json.dumps(self.model_dump() | {"checksum": self.checksum}, indent=2).encode() + b"\n"
        )


def new_record(source_hash: str) -> Record:
    """That of a folder with no experiments yet."""
    return Record(spec="", source_hash=source_hash, versions=library_versions())


def new_entry(member: Member, source_hash: str, *, folder: str) -> Entry:
    """Runs that differ only in their number of sets get the same stamp, and can share parts."""
    experiment = member.spec
    table_checksum = None
    unsized = experiment.by_key() | {"sweep.training_sets": None}
    if experiment.data:
        unsized["data.table"] = table_checksum = experiment.data.table.checksum
    return Entry(
        spec=experiment.to_toml(data_file=STORED_AS),
        table_checksum=table_checksum,
        stamp=_digest(json.dumps([unsized, source_hash], sort_keys=True)),
        folder=folder,
        setting=dict(member.setting),
        draw=member.draw,
    )


def decode_record(content: bytes) -> Record:
    """The record of any format up to today's. ValueError says how it is damaged."""
    fields = json.loads(content)
    if not isinstance(fields, dict) or not isinstance(fields.get("format"), int):
        raise ValueError("it names no format")
    if fields["format"] > FORMAT:
        raise NewerFormat(fields["format"])
    checksum = fields.pop("checksum", None)
    is_earlier = fields["format"] < FORMAT
    if is_earlier:
        fields = record_of_today(fields, checksum) | {"format": FORMAT}
    try:
        record = Record.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise ValueError(f"{'.'.join(map(str, error['loc']))}: {error['msg']}") from None
    if not is_earlier and checksum != record.checksum:
        raise ValueError("what it says of the run has been changed since it was written")
    return record


def library_versions() -> dict[str, str]:
    """Of Python, and of the libraries that samples depend on."""
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version()} | versions


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
