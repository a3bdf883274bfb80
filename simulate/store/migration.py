"""Runs that were stored in formats 1 and 2. No other code knows how those were written.

Their specs left out a key that had the paper's value, such as a Gaussian kernel, and did not say
which keys were derived. A single run's entry stood at the top of run.json. A tuned network was
written out as a spec, and `student.optimism` was a factor on the errors of any network that the
rows had chosen. Today such a run is one with listed centres, whose origin keeps that factor.
"""

import contextlib
import hashlib
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simulate.models.problem import Problem
from simulate.spec.experiment import Spec
from simulate.spec.origin import resolved_text
from simulate.spec.table import frozen, nest, unnest

_ENTRY: dict[str, Any] = {
    "table_checksum": None,
    "findings": {},
    "folder": "",
    "setting": {},
    "draw": None,
}
_OF_A_SINGLE_RUN = ("table_checksum", "findings", "stamp")


def record_of_today(fields: Mapping[str, Any], checksum: str | None) -> dict[str, Any]:
    """The fields of run.json in format 3. ValueError if they were changed after being written."""
    try:
        own = {name: _ENTRY[name] for name in ("table_checksum", "findings")} | {**fields}
        entries = [_ENTRY | entry for entry in fields.get("experiments", [])]
        if not _is_intact(own, entries, checksum):
            raise ValueError("what it says of the run has been changed since it was written")
        is_single = not entries
        entries = entries or [{name: own[name] for name in ("spec", *_OF_A_SINGLE_RUN)}]
        entries = [entry | {"spec": _spec_of_today(entry)} for entry in entries]
    except (KeyError, TypeError) as error:
        raise ValueError(f"a field is missing or of the wrong kind: {error}") from None
    shared = {name: value for name, value in fields.items() if name not in _OF_A_SINGLE_RUN}
    return shared | {"experiments": entries} | ({"spec": entries[0]["spec"]} if is_single else {})


def spec_file_of_today(path: Path, document: dict[str, Any]) -> dict[str, Any]:
    """The tables of a TOML file. The spec.toml of a single run gains what today's would say.

    Its run.json has the spec as it was written, so edits to the file are still told apart.
    """
    if path.name != "spec.toml" or "origin" in document:
        return document
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # it is no such file
        fields = json.loads(path.with_name("run.json").read_bytes())
        if fields["format"] < 3:
            fields = record_of_today(fields, fields.get("checksum"))
        origin = tomllib.loads(fields["spec"])["origin"]
        if origin["given"]["origin.recorded"] is False:
            return nest(_with_real_values(unnest(document))) | {"origin": origin}
    return document


def stored_factor(experiment: Spec) -> float | None:
    """That on its held-out squared errors, if it is a stored run that had one."""
    return experiment.given.get("origin.overfit")


def was_tuned(experiment: Spec) -> bool:
    """Whether it is a stored run that an earlier release tuned."""
    return "origin.tuned" in experiment.given


def unrecorded_keys(experiment: Spec) -> list[str]:
    """Those that a stored run may have had, though its release did not write them down."""
    return ["student.layout"] if "origin.recorded" in experiment.given else []


def are_earlier_rows_of(problem: Problem, rows: pd.DataFrame) -> bool:
    """Whether some samples or paths were made for this problem by an earlier release.

    Those of format 1 name no scenario, but they still imply their ε₀.
    """
    if "scenario" in rows:
        return set(rows["scenario"]) == {_fingerprint(problem.experiment)}
    known = rows[np.isfinite(rows["eps_g"]) & np.isfinite(rows["excess"])]
    agrees = np.isclose(known["eps_g"], known["excess"] + problem.model.eps_0, rtol=1e-6, atol=0)
    return problem.model.eps_0_is_bound or bool(agrees.all())


def _is_intact(fields: dict[str, Any], entries: list[dict[str, Any]], checksum: str | None) -> bool:
    """Format 1 had no checksum, but its stamp was a hash of the spec's keys and of the code."""
    if fields["format"] == 1:
        keys = {
            name: frozen(value) for name, value in unnest(tomllib.loads(fields["spec"])).items()
        }
        keys |= {"sweep.training_sets": None, "code": fields["source_hash"]}
        return fields["stamp"] == _digest(repr(keys), 16)
    data = [fields["table_checksum"]] if fields["table_checksum"] else []
    meaning = [fields["spec"], fields["findings"], *data, *entries]
    return checksum == _digest(json.dumps(meaning, sort_keys=True), 16)


def _spec_of_today(entry: Mapping[str, Any]) -> str:
    """Any of its keys may have been given."""
    stored = unnest(tomllib.loads(entry["spec"]))
    values = _with_real_values(stored)
    given = {name: values[name] for name in values if name != "data.file"}
    origin = {"origin.overfit": "student.optimism", "origin.tuned": "student.tune"}
    given |= {name: stored[then] for name, then in origin.items() if stored.get(then)}
    given["origin.recorded"] = False
    return resolved_text(values, given, table_checksum=entry["table_checksum"])


def _with_real_values(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A resolved spec's keys, with those that it left out."""
    count = stored["student.inputs"]
    usual = {"prior.kind": "independent", "sweep.criteria": False}
    values: dict[str, Any] = {**stored} | {
        name: usual[name] for name in usual if name not in stored
    }
    values["student.tune"] = False
    values.pop("student.optimism", None)
    for network in ["student", "target"] if "target.units" in values else ["student"]:
        values.setdefault(f"{network}.kernel", "gaussian")
        scales = values.get(f"{network}.scales", 1.0)
        values[f"{network}.scales"] = scales if isinstance(scales, list) else [scales] * count
    if "target.kind" in values and values.setdefault("inputs.kind", "gaussian") == "gaussian":
        values.setdefault("inputs.covariance", [1.0] * count)
        values.setdefault("inputs.means", [[0.0] * count])
        values.setdefault("inputs.shares", [1.0])
    if "centres" in values["student.adapt"]:
        values.setdefault("prior.centres_mean", [0.0] * count)
    return values


def _fingerprint(experiment: Spec) -> str | None:
    """What format 2 wrote in the column `scenario`, or None if it had no such scenario."""
    scenario = experiment.scenario
    tables = {name: own.by_key() for name, own in scenario._asdict().items() if own}
    student, prior, inputs = tables["student"], tables["prior"], tables.get("inputs", {})
    if any(prior.pop("centres_mean", ())):
        return None
    for network in student, tables.get("target", {}):
        _leave_out(network, kernel="gaussian", scales=(1.0,) * scenario.student.inputs)
    _leave_out(prior, kind="independent")
    _leave_out(inputs, means=((0.0,) * scenario.student.inputs,), shares=(1.0,))
    del student["tune"]
    student.pop("layout", None)
    if was_tuned(experiment):
        student |= {"tune": True, "optimism": stored_factor(experiment)}
        _leave_out(student, optimism=None)
    if inputs and scenario.distribution.standard and "nodes" not in inputs:
        del tables["inputs"]
    if scenario.data:
        tables["table"] = {"checksum": tables["data"].pop("table").checksum}
    return _digest(json.dumps([*tables.values()], sort_keys=True), 12)


def _leave_out(table: dict[str, Any], **usual: Any) -> None:
    for name, value in usual.items():
        if table.get(name) == value:
            del table[name]


def _digest(text: str, digits: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:digits]
