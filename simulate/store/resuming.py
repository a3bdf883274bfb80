"""Whether a run may go on from the samples in a folder."""

import collections
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simulate.common.errors import RunFolderError
from simulate.spec.experiment import Spec
from simulate.spec.study import Member, in_words
from simulate.spec.values import show
from simulate.store.migration import unrecorded_keys, was_tuned
from simulate.store.record import Kept, Record, library_versions
from simulate.store.stored import StoredExperiment
from simulate.store.tables import SAMPLES, only_for

START_AGAIN = "choose another folder, or start again with --overwrite (OVERWRITE=1 in make)"

log = logging.getLogger(__name__)


def match_stored(
    folder: Path, stored: list[StoredExperiment], members: Sequence[Member]
) -> dict[int, StoredExperiment]:
    """By their places in `members`, the stored experiments that those go on from.

    A sweep's lists may be reordered, and it may have any number of sets that keeps those stored.
    It may gain [dynamics]. An experiment that is stored but no longer wanted is refused, unless it
    is a study's and has no samples yet.
    """
    unrecorded = {key for old in stored for key in unrecorded_keys(old.member.spec)}

    def meaning(spec: Spec) -> frozenset[tuple[str, Any]]:
        return frozenset(item for item in _meaning(spec, sized=False) if item[0] not in unrecorded)

    places = collections.defaultdict(list)
    for place, member in enumerate(members):
        for spec in {member.spec, only_for(SAMPLES, member.spec)}:
            places[meaning(spec)].append(place)
    matched: dict[int, StoredExperiment] = {}
    for old in stored:
        if not old.reached and old.member.labels:
            continue
        free = [
            place
            for place in places[meaning(old.member.spec)]
            if place not in matched and members[place].spec.sweep.training_sets >= old.reached
            if members[place].labels or not old.entry.folder  # a single run has no such folder
        ]
        if not free:
            raise RunFolderError(_why_not(folder, old, members))
        place = max(free, key=lambda place: _likeness(old.member, members[place]))
        if was_tuned(old.member.spec) and members[place].spec != old.member.spec:
            raise RunFolderError(
                f"an earlier release put a factor on the errors in {folder}, so they cannot be "
                f"added to: {START_AGAIN}"
            )
        matched[place] = old
    return matched


def _meaning(experiment: Spec, *, sized: bool) -> frozenset[tuple[str, Any]]:
    return frozenset(
        (
            key,
            tuple(sorted(value))
            if key.startswith("sweep.") and isinstance(value, tuple)
            else value,
        )
        for key, value in experiment.by_key().items()
        if sized or key != "sweep.training_sets"
    )


def _likeness(old: Member, new: Member) -> tuple[int, bool]:
    """How many of its varied values the new one has too, and whether it is the same draw."""
    values = new.spec.in_columns() | dict(new.setting) if old.setting else {}
    shared = sum(values.get(key) == value for key, value in old.setting.items())
    return shared, (old.draw or 0) == (new.draw or 0)


def _why_not(folder: Path, old: StoredExperiment, members: Sequence[Member]) -> str:
    nearest = max(members, key=lambda member: _likeness(old.member, member))
    if _likeness(old.member, nearest) != (len(old.member.setting), True) or (
        old.entry.folder and not nearest.labels
    ):
        return (
            f"{folder} holds a study with {in_words(old.member.labels)}, which this spec leaves "
            f"out. A study can grow, but not shrink: {START_AGAIN}"
        )
    then = old.member.spec
    now = nearest.spec
    if then.data and now.data and then.data.table != now.data.table:
        return (
            f"the table has changed: {folder} holds a run on {then.data.table}, not on "
            f"{now.data.table}. To go on with the first, run {folder / 'spec.toml'}. "
            f"Or {START_AGAIN}"
        )
    if not then.dynamics:
        now = only_for(SAMPLES, now)
    sized = now.sweep.training_sets < old.reached
    differing = dict(_meaning(then, sized=sized) ^ _meaning(now, sized=sized))
    there = then.by_key()
    here = now.by_key()
    changes = [
        f"  {key}: {show(there.get(key, 'unset'))} there, {show(here.get(key, 'unset'))} now"
        for key in there | here
        if key in differing
    ]
    return "\n".join([f"{folder} holds a run of another spec:", *changes, START_AGAIN])


def with_this_code(
    folder: Path, record: Record, source_hash: str, *, stored_sets: int, keep_samples: bool
) -> Record:
    """The record to go on with. Samples that other code made are kept only if that is asked."""
    versions = library_versions()
    if record.source_hash == source_hash:
        for name, version in versions.items():
            if (before := record.versions.get(name)) != version:
                log.warning(
                    "the stored samples were made with %s %s, not %s", name, before, version
                )
        return record
    if stored_sets and not keep_samples:
        raise RunFolderError(
            f"the samples in {folder} came from other code. `rbfcurves report` still reads them, "
            f"and --keep-samples goes on from them. Or {START_AGAIN}"
        )
    kept = Kept(source_hash=record.source_hash, versions=record.versions, sets=stored_sets)
    history = [*record.kept, kept] if stored_sets else record.kept
    return record.model_copy(
        update={"source_hash": source_hash, "versions": versions, "kept": history}
    )
