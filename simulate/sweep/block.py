"""The unit of work: the rows of a block of sets, as a pure function of the problem."""

from collections.abc import Iterator

import pyarrow as pa

from simulate.methods.method import Request
from simulate.models.problem import Problem
from simulate.numerics.blas import one_blas_thread
from simulate.rare.repeats import Plan
from simulate.spec.sweep import Point
from simulate.store.networks import networks_table, some_networks
from simulate.store.tables import RowKey, TableBuilder, tables_of
from simulate.tasks.ensembles import ENSEMBLES
from theory.arrays import Array

# By the name of a table: the sets that it has rows for, and those rows.
Tables = dict[str, tuple[range, pa.Table]]
Plans = dict[tuple[str, Point], Plan]  # for `splitting`, by the ensemble's name and the point


def run_block(problem: Problem, sets: range, stop: Array, plans: Plans | None = None) -> Tables:
    """The `samples` of these sets, and any `dynamics`.

    It raises InterruptedError soon after `stop[0]` is set. The block of set 0 of an adaptive
    network also gives `networks`, at the grid's first point with T > 0.
    """
    experiment = problem.experiment
    builders = {layout: TableBuilder(layout, experiment, sets) for layout in tables_of(experiment)}
    shown = next((point for point in experiment.grid if point.temperature), None)
    networks = {}
    with one_blas_thread():
        for request in _requests(problem, sets, stop, plans or {}):
            batch = request.batch
            for layout, builder in builders.items():
                for method in layout.methods.values():
                    key = RowKey(request.ensemble.name, method.name, *batch.point)
                    if key in builder.places:
                        rows = method.measure(request._replace(times=layout.times(experiment)))
                        builder.add(key, batch.sets, rows)
                        if rows.networks and batch.sets[0] == 0 and batch.point == shown:
                            networks[key] = some_networks(experiment.scenario, rows.networks)

    tables = {layout.name: (sets, builder.table()) for layout, builder in builders.items()}
    if experiment.student.adaptive and sets[0] == 0 and experiment.sweep.methods:
        tables["networks"] = sets[:1], networks_table(networks, training_set=0)
    return tables


def _requests(problem: Problem, sets: range, stop: Array, plans: Plans) -> Iterator[Request]:
    for ensemble in (ENSEMBLES[name] for name in problem.experiment.sweep.ensembles):
        for own, batch in problem.batches(ensemble, sets, stop):
            if stop[0]:
                raise InterruptedError("the sweep was stopped")
            yield Request(own, ensemble, batch, stop, plan=plans.get((ensemble.name, batch.point)))
