"""The pilots table: a row for each point, with all the tails that its pilot found."""

import dataclasses
import json

import numpy as np
import pyarrow as pa

from simulate.rare.distribution import Distribution
from simulate.rare.repeats import Plan
from simulate.rare.survey import Level
from simulate.rare.tails import Pilot, Pilots, Quantity, Tail
from simulate.spec.sweep import Point


def pilots_table(pilots: Pilots, source_hash: str) -> pa.Table:
    """It names the code that made it, since other code's pilots are run again."""
    rows = [
        {"ensemble": ensemble, "P": point.examples, "T": point.temperature, "code": source_hash}
        | {"plan": json.dumps(pilot.plan), "tails": [_row(*each) for each in pilot.tails.items()]}
        for (ensemble, point), pilot in pilots.items()
    ]
    return pa.Table.from_pylist(rows)


def pilots_in(table: pa.Table, source_hash: str) -> Pilots:
    """Those that this code made."""
    return {
        (row["ensemble"], Point(row["P"], row["T"])): Pilot(
            dict(map(_tail, row["tails"])), _plan(row["plan"])
        )
        for row in table.to_pylist()
        if row["code"] == source_hash
    }


def _row(quantity: Quantity, tail: Tail) -> dict[str, object]:
    verdict = {"reached": tail.reached, "good_for": float(tail.good_for)}
    return quantity._asdict() | verdict | dataclasses.asdict(tail.distribution)


def _tail(row: dict) -> tuple[Quantity, Tail]:
    distribution = Distribution(np.array(row["values"]), np.array(row["weights"]))
    quantity = Quantity(*(row[name] for name in Quantity._fields))
    return quantity, Tail(distribution, row["reached"], row["good_for"])


def _plan(text: str) -> Plan | None:
    if not (fields := json.loads(text)):
        return None
    plain, levels, copies, spread = fields
    return Plan(plain, tuple(Level(*level) for level in levels), tuple(copies), spread)
