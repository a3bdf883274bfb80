"""Whether the nodes' errors are honest: python -m benchmarks.nodes

The paper's setting is run twice on the same sets: with closed forms, and written as a formula. So
the two differ only by the error of the nodes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import simulate
from simulate.models.problem import problem_of
from simulate.spec.target import Target
from theory.curves.node_error import Training

_NETWORKS = 300
_COLUMNS = ["eps_g", "eps_bayes", "excess"]
_T_95 = 2.131  # Student's t on the 15 degrees of freedom of 16 repeats


def as_formula(target: Target) -> str:
    """A linear target, or a network of Gaussian units, written out."""
    if not target.units:
        return "z"
    terms = []
    for amplitude, centre, width in zip(*target.rule.terms[:3], strict=True):
        square = " + ".join(f"(x{d} - {u})**2" for d, u in enumerate(centre, 1))
        terms.append(f"{amplitude} * exp(-({square}) / {width**2})")
    return " + ".join(terms)


def misses(seed: int, most_nodes: int = 2**16) -> Iterator[dict[str, Any]]:
    """On one random network, each error less the closed form's, in the nodes' standard errors."""
    random = np.random.default_rng(seed)
    inputs = int(random.integers(1, 9))
    network = {"units": 3, "widths": inputs**0.5, "centres": "gaussian"}
    closed = simulate.load_spec(
        {
            "seed": seed,
            "student": {
                "inputs": inputs,
                "units": random.integers(2, 5 * inputs),
                "widths": random.uniform(0.8, 2) * inputs**0.5,
            },
            "target": (network if seed % 2 else {"kind": "linear"}) | {"noise": 0.1},
            "sweep": {"examples": [100, 10_000], "temperature": 0.03, "training_sets": 20}
            | {"methods": "exact", "ensembles": ["quenched", "high_t"]},
        }
    )
    nodes = 2 ** random.integers(11, most_nodes.bit_length())
    changes = {"target.formula": as_formula(closed.target), "inputs.nodes": nodes}
    written = simulate.load_spec(closed, changes)
    model = problem_of(written).model
    if model.warning:  # then it gives no error bar
        return

    yield {"column": "eps_0", "z": (model.eps_0 - problem_of(closed).model.eps_0) / model.eps_0_se}

    point = ["ensemble", "P", "T"]
    ours, theirs = (
        simulate.run(spec, progress=False).set_index(point) for spec in (written, closed)
    )
    for (ensemble, *place), by_set in (ours[_COLUMNS] - theirs[_COLUMNS]).groupby(point):
        errors = model.node_errors(Training(*place, quenched=ensemble == "quenched"))
        for name in _COLUMNS:  # what differs from set to set is in the sets' own error bar
            error = np.hypot(getattr(errors, name), by_set[name].sem())
            yield {"column": f"{name}, {ensemble}", "z": by_set[name].mean() / error}


def main() -> None:
    found = pd.DataFrame(miss for seed in range(_NETWORKS) for miss in misses(seed))
    print(f"{(found['column'] == 'eps_0').sum()} of {_NETWORKS} networks have no warning")
    sizes = found["z"].abs().groupby(found["column"])
    table = {"median |z|": sizes.median(), "outside 95%": sizes.agg(lambda z: (z > _T_95).mean())}
    print(pd.DataFrame(table | {"largest |z|": sizes.max()}).round(3).to_string())


if __name__ == "__main__":
    main()
