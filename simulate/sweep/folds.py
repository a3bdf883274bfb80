"""Running a tuned table: a network for each fold, and one for all the rows."""

import contextlib
import functools
from collections.abc import Iterator

import pyarrow as pa

from simulate.common.progress import progress_bar
from simulate.models.tuned import findings_of, predictions_of_set
from simulate.spec.study import Study
from simulate.store.folder import RunFolder
from simulate.store.tables import PREDICTIONS
from simulate.sweep.workers import Job, Work, Workers, completed


def cross_validate(
    study: Study,
    done: list[dict[range, pa.Table]],
    workers: Workers,
    folder: RunFolder | None,
    *,
    progress: bool,
) -> None:
    """Add to each experiment's `done` the sets that it lacks. A folder also gets its choices."""

    def work_of(place: int) -> Iterator[Work]:
        stored = {number for sets in done[place] for number in sets}
        for number in range(study.experiments[place].spec.sweep.training_sets):
            if number not in stored:
                yield functools.partial(predictions_of_set, number=number)
        if folder and not folder.stored[place].entry.findings:
            yield findings_of

    jobs = [Job(n, member.spec, [*work_of(n)]) for n, member in enumerate(study.experiments)]
    total = sum(len(job.work) for job in jobs)
    bar = progress_bar(total=total, desc="tuning", unit="network", shown=progress and total > 0)
    with bar, contextlib.closing(completed(workers, jobs)) as finished:
        for place, found in finished:
            if isinstance(found, dict):
                assert folder
                folder.keep(place, found)
            else:
                sets = range(found["set"].iloc[0], found["set"].iloc[0] + 1)
                table = pa.Table.from_pandas(found, PREDICTIONS.schema([]), preserve_index=False)
                done[place][sets] = table.replace_schema_metadata()
                if folder:
                    folder.stored[place].store({PREDICTIONS.name: (sets, done[place][sets])})
            bar.update()
