"""The networks table: a few networks drawn from the chains, with a row for each of their units."""

import numpy as np
import pandas as pd
import pyarrow as pa

from simulate.spec.experiment import Scenario
from simulate.spec.student import Student
from simulate.store.tables import KEY_FIELDS, RowKey
from theory.arrays import Array
from theory.networks import Network

_KEPT = 24
_SCHEMA = pa.schema(
    [
        *KEY_FIELDS,
        *(("set", pa.int64()), ("draw", pa.int64()), ("unit", pa.int64())),
        *(("weight", pa.float64()), ("centre", pa.list_(pa.float64())), ("width", pa.float64())),
    ]
)


def some_networks(scenario: Scenario, parameters: dict[str, Array]) -> list[Network]:
    """Networks spread evenly over draws of the adapted parameters, which are over (chain, draw)."""
    student = scenario.student
    shape = parameters["weights"].shape[:2]
    places = np.unravel_index(np.linspace(0, np.prod(shape) - 1, _KEPT).astype(int), shape)

    def part(name: str, place: tuple[int, int]) -> Array:
        return parameters[name][place] if name in student.adapt else getattr(student, name)

    basis = scenario.basis

    def network(place: tuple[int, int]) -> Network:
        units = basis.moved(part("centres", place), part("widths", place))
        return Network.of(units, basis.unit_weights(part("weights", place)))

    return [network(place) for place in zip(*places, strict=True)]


def networks_table(networks: dict[RowKey, list[Network]], training_set: int) -> pa.Table:
    """The table of the networks that were drawn on one set."""
    rows = [
        (*key, training_set, draw, unit, network.weights[unit], centre, network.widths[unit])
        for key, drawn in networks.items()
        for draw, network in enumerate(drawn)
        for unit, centre in enumerate(network.centres.tolist())
    ]
    named = [dict(zip(_SCHEMA.names, row, strict=True)) for row in rows]
    return pa.Table.from_pylist(named, schema=_SCHEMA)


def networks_in(rows: pd.DataFrame, student: Student) -> list[Network]:
    """The networks in the rows of one key."""
    return [
        Network(units["weight"], np.stack(units["centre"]), units["width"], scales=student.scales)
        for _, units in rows.groupby("draw")
    ]
