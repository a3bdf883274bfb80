"""The `RBFRegressor` that a tuned spec asks for, and its test on one fold of the table."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simulate.common.errors import SpecError
from simulate.numerics.blas import one_blas_thread
from simulate.spec.data import Data
from simulate.spec.experiment import Spec
from simulate.tables.selection import lines_of, select
from simulate.tasks.ensembles import ENSEMBLES
from simulate.tasks.folds import Cut, stretches
from theory.arrays import Array
from theory.ridge import straight_line

if TYPE_CHECKING:
    from simulate.tuning.regressor import RBFRegressor


def raw_data(spec: Spec) -> Data:
    """The table in its own units, so that no row has had a part in scaling another."""
    assert spec.data
    return dataclasses.replace(spec.data, standardise=False)


def measured_sizes(spec: Spec) -> list[int]:
    """The sweep's P that are within the table, and the table's own size."""
    count = len(select(raw_data(spec)).labels)
    return sorted({size for size in spec.sweep.examples or () if size < count} | {count})


def is_free(spec: Spec) -> bool:
    """Whether the network is all that its process would have it be, and so grows as that does."""
    return _given_arguments(spec).keys() <= {"kernel", "ties"}


def trained(
    spec: Spec, places: Array | None = None, findings: Mapping[str, Any] | None = None
) -> "RBFRegressor":
    """On some of the table's rows, or on all. With a run's `findings` there is no search."""
    from simulate.tuning.choosing import Choices  # these are slow to import
    from simulate.tuning.regressor import RBFRegressor

    rows = select(raw_data(spec))
    places = np.arange(len(rows.labels)) if places is None else np.sort(places)
    groups = None if rows.groups is None else rows.groups[places]
    if groups is None and rows.times is not None:
        groups = stretches(rows.times[places])
    choices = Choices.from_json(findings["choices"]) if findings else None
    regressor = RBFRegressor(**_given_arguments(spec), choices=choices, random_state=spec.seed)
    try:
        return regressor.fit(rows.inputs[places], rows.labels[places], groups)
    except (ArithmeticError, ValueError) as error:
        found = f"no network could be made from {len(places):,} rows, as {error}"
        raise SpecError(f"student.tune: {found}") from None


def findings_of(spec: Spec, stop: Array) -> dict[str, Any]:
    """What a run folder keeps of the network that is trained on all the rows."""
    return {"choices": trained(spec).choices_.to_json()}


@one_blas_thread()
def predictions_of_set(spec: Spec, number: int, stop: Array) -> pd.DataFrame:
    """A row for each example that is tested, at each P and in each ensemble."""
    tables = []
    for name in spec.sweep.ensembles:
        cut_of = ENSEMBLES[name].cut
        assert cut_of
        for size, table in _tests(spec, cut_of(select(raw_data(spec)), number, spec.seed), stop):
            tables.append(table.assign(ensemble=name, P=size, set=number))
    return pd.concat(tables).assign(scenario=spec.scenario.fingerprint)


def _tests(spec: Spec, cut: Cut, stop: Array) -> Iterator[tuple[int, pd.DataFrame]]:
    """Every P that is more than the cut has is tested by the one network of all that it has."""
    assert spec.data
    rows = select(raw_data(spec))
    inputs, labels = rows.inputs[cut.tested], rows.labels[cut.tested]
    found: dict[int, pd.DataFrame] = {}
    for size in measured_sizes(spec):
        if stop[0]:
            raise InterruptedError("the sweep was stopped")
        known = cut.known[:size]
        if len(known) not in found:
            network = trained(spec, known)
            columns = {
                "row": lines_of(spec.data)[cut.tested],
                "block": cut.blocks,
                "label": labels,
                "prediction": network.predict(inputs),
                "mean": rows.labels[known].mean(),
                "line": straight_line(rows.inputs[known], rows.labels[known])(inputs),
                "last_value": labels - rows.changes[cut.tested] if len(rows.changes) else np.nan,
                "trained_on": len(known),
            }
            found[len(known)] = pd.DataFrame(columns | network.growth_._asdict())
        yield size, found[len(known)]


def _given_arguments(spec: Spec) -> dict[str, Any]:
    """A spec gives lengths and centres in the units of `select`, and the regressor in raw ones."""
    assert spec.data
    student, rows = spec.student, select(spec.data)
    origins, units = rows.origins[:-1], rows.units[:-1]
    given = {"kernel": student.kernel, "units": student.units, "ties": rows.columns}
    arguments: dict[str, Any] = {name: value for name, value in given.items() if value}
    if student.scales:
        arguments["lengths"] = units * student.scales * (student.widths or [1.0])[0]
        arguments["stretch"] = not student.widths
    if student.centres:
        arguments["centres"] = origins + units * np.array(student.centres)
    elif student.layout != "pivoted":
        arguments["centres"] = student.layout
    if spec.prior.kind == "independent":
        arguments["prior"] = spec.prior.kind
    if spec.prior.weights and spec.curves:
        arguments["ridge"] = [each / spec.prior.weights**2 for each in spec.curves]
    return arguments
