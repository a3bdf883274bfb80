"""Whether a run may go on from the samples in a folder."""

import logging
from pathlib import Path
from typing import Any

from simulate.errors import RunFolderError
from simulate.experiment import Experiment
from simulate.spec.keys import show
from simulate.store.record import Kept, Record, library_versions

START_AGAIN = "choose another folder, or start again with --overwrite (OVERWRITE=1 in make)"

log = logging.getLogger(__name__)


def require_same_experiment(folder: Path, then: Experiment, now: Experiment, reached: int) -> None:
    """The sweep's lists may be reordered, and it may have any number of sets from `reached` on."""
    if then.data and now.data and then.data.table != now.data.table:
        raise RunFolderError(
            f"the table has changed: {folder} holds a run on {then.data.table}, not on "
            f"{now.data.table}. To go on with the first, run {folder / 'spec.toml'}. "
            f"Or {START_AGAIN}"
        )
    old, new = then.by_key(), now.by_key()
    if now.sweep.training_sets >= reached:
        old["sweep.training_sets"] = now.sweep.training_sets

    def meaning(key: str, value: Any) -> Any:
        return sorted(value) if key.startswith("sweep.") and isinstance(value, tuple) else value

    changes = [
        f"  {key}: {show(old.get(key, 'unset'))} there, {show(new.get(key, 'unset'))} now"
        for key in old | new
        if meaning(key, old.get(key)) != meaning(key, new.get(key))
    ]
    if changes:
        heading = f"{folder} holds a run of another spec:"
        raise RunFolderError("\n".join([heading, *changes, START_AGAIN]))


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
