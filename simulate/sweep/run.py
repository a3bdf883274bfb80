"""Running a sweep. Only the calling process writes files."""

import contextlib
import functools
import itertools
import logging
import os
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from simulate.common.cores import cores
from simulate.common.errors import SpecError
from simulate.common.progress import progress_bar
from simulate.loading.sources import Source, load_study
from simulate.models.problem import Problem, problem_for
from simulate.rare.tails import Pilots
from simulate.spec.study import Study, in_words
from simulate.store.folder import RunFolder
from simulate.store.tables import PATHS, PREDICTIONS, SAMPLES, ResultTable, only_for
from simulate.sweep import cluster, limits
from simulate.sweep.block import run_block
from simulate.sweep.folds import cross_validate
from simulate.sweep.piloting import pilots_of
from simulate.sweep.shares import blocks_of, shares_of
from simulate.sweep.workers import Job, completed, on_threads, source_hash

log = logging.getLogger(__name__)


class _Options(NamedTuple):
    workers: int | None
    executor: Executor | None
    overwrite: bool
    keep_samples: bool
    progress: bool


def run(
    spec: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    keep_samples: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Train on every set of a sweep, by each of its methods, at each P and T.

    The table is the same whatever the workers, and however often the run was stopped.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, a `Spec` or a `Study`.
        out: A run folder. Results are stored there as they finish, and what is stored already is
            not done again. That includes the paths of any [dynamics]. Without one, nothing is
            written.
        workers: How many threads to use. The default is one per core.
        executor: In place of threads, any `concurrent.futures` executor, such as a Dask client's
            `get_executor()`.
        overwrite: Discard the run that `out` holds.
        keep_samples: Go on from samples in `out` that another version of the code made.
        progress: Show a progress bar on stderr.

    Returns:
        The samples: a row for each set, ensemble, method, P and T, with that set's thermal averages
        `eps_g` = ⟨ε⟩ and `eps_t` = ⟨E⟩/P, a `status`, and diagnostics. `analysis.summarise`
        averages them over sets. A study's rows start with a column for each varied key, and `draw`.
        For a tuned table each set is a fold, with a row for each example that it was tested on.

    Raises:
        SpecError: The spec is wrong, or needs more memory than the machine has, or more steps
            than the limit.
        RunFolderError: `out` holds something else, or is in use.

    Example:
        >>> sweep = {"examples": [16, 64], "temperature": 0.1, "methods": "exact"}
        >>> samples = run({"student": {"inputs": 2, "units": 4}, "sweep": sweep}, progress=False)
        >>> samples.groupby("P")["eps_g"].mean().round(4).to_dict()
        {16: 0.0449, 64: 0.0037}
    """
    options = _Options(workers, executor, overwrite, keep_samples, progress)
    return _sweep(load_study(spec), out, options, wanted=SAMPLES)


def run_dynamics(
    spec: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    keep_samples: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Follow training in time on every set of a sweep, as the spec's [dynamics] asks.

    It takes the arguments of `run`. With `out` the two fill the same folder with both of their
    tables, so whichever is called second only reads.

    Returns:
        The paths: a row for each set, ensemble, method, P, T and `time`, with `eps_g` and `eps_t`
        averaged over the thermal noise. `analysis.summarise_dynamics` averages them over sets.

    Example:
        >>> from simulate import load_spec
        >>> dynamics = {"times": [0, 100, 1e6], "methods": "exact"}
        >>> spec = load_spec("early-stopping", {"dynamics": dynamics, "sweep.temperature": 0.004})
        >>> run_dynamics(spec, progress=False).groupby("time")["eps_g"].mean().round(3).to_dict()
        {0.0: 0.032, 100.0: 0.005, 1000000.0: 0.021}
    """
    study = load_study(spec)
    if not all(member.spec.dynamics for member in study.experiments):
        raise SpecError("dynamics.times: needed to follow training, as in [0, 1, 10, 100]")
    options = _Options(workers, executor, overwrite, keep_samples, progress)
    return _sweep(study, out, options, wanted=PATHS)


def _sweep(
    study: Study, out: str | os.PathLike[str] | None, options: _Options, *, wanted: ResultTable
) -> pd.DataFrame:
    workers, executor, overwrite, keep_samples, progress = options
    if workers is not None and (executor is not None or workers < 1):
        raise ValueError("workers must be at least 1, and cannot be given with an executor")
    if overwrite and keep_samples:
        raise ValueError("overwrite discards the samples that keep_samples keeps: choose one")
    threads = 0 if executor else workers or cores()
    specs = [member.spec for member in study.experiments]
    if out is None:
        specs = [only_for(wanted, spec) for spec in specs]  # since nothing would keep the other
    if study.is_tuned:
        wanted = PREDICTIONS
    else:
        limits.require_feasible(specs, threads=threads)

    with contextlib.ExitStack() as stack:
        folder = None
        held: list[dict[ResultTable, dict[range, pa.Table]]] = [{wanted: {}} for _ in specs]
        if out is not None:
            folder = stack.enter_context(RunFolder(out).locked(create=True))
            held = folder.begin(
                study, source_hash(), overwrite=overwrite, keep_samples=keep_samples
            )
        done = [tables[wanted] for tables in held]
        pool = stack.enter_context(
            cluster.workers_of(executor) if executor else on_threads(threads)
        )
        if study.is_tuned:
            cross_validate(study, done, pool, folder, progress=progress)
            return wanted.concatenate(zip(study.experiments, done, strict=True))

        shares = [*map(shares_of, specs, held)]
        limits.warn_if_long(itertools.chain(*shares), threads=threads)

        # Pilots that nothing here needs or keeps are left to the summary, unless they can be sent.
        pilots: list[Pilots] = [{} for _ in specs]
        if folder or executor or any("splitting" in spec.sweep.methods for spec in specs):
            pilots = pilots_of(study, folder, pool, progress=progress)

        def jobs() -> Iterator[Job]:
            """Each experiment's model is made when its turn comes, while the workers are busy."""
            warned = {""}
            for place, member in enumerate(study.experiments):
                later = len(specs) - 1 - place
                for spec, others in (share for share in shares[place] if share.left):
                    model = (folder.problem(place) if folder else problem_for(member)).model
                    if model.warning not in warned:
                        setting = f" ({in_words(member.labels)})" if member.labels else ""
                        log.warning(model.warning + setting)
                        warned.add(model.warning)
                    plans = {site: each.plan for site, each in pilots[place].items() if each.plan}
                    blocks = blocks_of(spec, others, threads=threads, later=later)
                    work = [functools.partial(run_block, sets=sets, plans=plans) for sets in blocks]
                    yield Job(place, Problem(spec, model), work)

        started = time.monotonic()
        total = sum(spec.sweep.training_sets for spec in specs)
        stored = total - sum(share.left for share in itertools.chain(*shares))
        bar = progress_bar(total=total, initial=stored, desc="training", unit="set", shown=progress)
        stack.enter_context(bar)
        for place, tables in stack.enter_context(contextlib.closing(completed(pool, jobs()))):
            if folder:
                folder.stored[place].store(tables)
            if wanted.name in tables:
                sets, rows = tables[wanted.name]
                done[place][sets] = rows
            bar.update(max(len(sets) for sets, _ in tables.values()))
        if folder and stored < total:
            folder.note_timing(total - stored, time.monotonic() - started)
    return wanted.concatenate(zip(study.experiments, done, strict=True))
