"""The unit of work: the rows of a block of sets, as a pure function of the problem."""

import functools

import pyarrow as pa

from simulate.ensembles import ENSEMBLES
from simulate.methods import METHODS
from simulate.methods.dynamics import PATH_METHODS
from simulate.methods.dynamics.method import settings_of
from simulate.methods.method import Task
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.store.networks import networks_table, some_networks
from simulate.store.paths import paths_builder
from simulate.store.samples import RowKey, TableBuilder, samples_builder
from theory.networks import Array
from theory.sources import fingerprint

# By the name of a table: the sets that it has rows for, and those rows.
Tables = dict[str, tuple[range, pa.Table]]


def run_block(problem: Problem, sets: range, stop: Array) -> Tables:
    """The `samples` of these sets, and any `dynamics`.

    It raises InterruptedError soon after `stop[0]` is set. The block of set 0 of an adaptive
    network also gives `networks`, at the grid's first point with T > 0.
    """
    experiment = problem.experiment
    methods = [METHODS[name] for name in experiment.sweep.methods]
    samples, networks = samples_builder(experiment, sets), {}
    paths = paths_builder(experiment, sets) if experiment.dynamics else None
    shown = next((point for point in experiment.grid if point.temperature), None)
    with one_blas_thread():
        for ensemble in (ENSEMBLES[name] for name in experiment.sweep.ensembles):
            for batch in ensemble.batches(problem, sets, stop):
                if stop[0]:
                    raise InterruptedError("the sweep was stopped")
                task = Task(problem, ensemble, batch, stop)
                if paths:
                    _follow(task, paths)
                for method in (each for each in methods if each.applies(ensemble, batch.point)):
                    key = RowKey(ensemble.name, method.name, *batch.point)
                    rows = method.measure(task)
                    samples.add(key, batch.sets, rows)
                    if rows.networks and batch.sets[0] == 0 and batch.point == shown:
                        networks[key] = some_networks(experiment.student, rows.networks)

    tables = {"samples": (sets, samples.table())}
    if paths:
        tables["dynamics"] = sets, paths.table()
    if experiment.student.adaptive and sets[0] == 0:
        tables["networks"] = sets[:1], networks_table(networks, training_set=0)
    return tables


def _follow(task: Task, paths: TableBuilder) -> None:
    batch = task.batch
    for name in settings_of(task.problem.experiment).methods:
        if PATH_METHODS[name].applies(batch.point):
            key = RowKey(task.ensemble.name, name, *batch.point)
            paths.add(key, batch.sets, PATH_METHODS[name].follow(task))


@functools.cache
def source_hash() -> str:
    """Names the code that makes samples: this module, and all that it uses."""
    only_for_theory = ["theory.populations.gaussian.quadrature", "theory.whitening"]
    return fingerprint([__name__], ignoring=only_for_theory)
