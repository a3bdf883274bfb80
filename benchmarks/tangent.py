"""How near the tangent theory comes on random adaptive networks: python -m benchmarks.tangent

Each network learns a target of its own size, on 40 training sets at each of four sizes.
"""

import numpy as np
import pandas as pd

import analysis
import simulate
from analysis.theories import linear_model
from simulate.models.problem import problem_of
from theory.tangent import WIDE

_NETWORKS = 16


def network(seed: int) -> simulate.Spec:
    random = np.random.default_rng(seed)
    inputs, units = random.integers(1, 4, size=2)
    width, adapt = inputs**0.5, [["centres"], ["centres", "widths"]][seed % 2]
    target = {
        "centres": random.normal(size=(units, inputs)),
        "weights": random.choice([-1, 1], units) * random.uniform(1, 3, units),
        "noise": 0.1 * (seed % 4 > 1),
    }
    spec = {
        "seed": seed,
        "student": {"inputs": inputs, "units": units, "widths": width, "adapt": adapt},
        "target": target,
        "prior": {"weights": 3.0},
        "sweep": {"alpha": [2, 8, 32, 128], "temperature": 0.01, "training_sets": 40},
    }
    return simulate.load_spec(spec)


def points(spec: simulate.Spec) -> pd.DataFrame:
    rows = analysis.summarise(spec, simulate.run(spec, progress=False)).query("status == 'ok'")
    tangent = linear_model(problem_of(spec))
    spreads = [tangent.spread(size, heat) for size, heat in zip(rows["P"], rows["T"], strict=True)]
    error = (rows["cavity"] / rows["eps_g"] - 1).abs()
    return rows.assign(spread=spreads, error=error, noise=rows["eps_g_se"] / rows["eps_g"])


def main() -> None:
    found = pd.concat(points(network(seed)) for seed in range(_NETWORKS)).dropna(subset="error")
    groups = {
        "With no note": found[found["theory_note"] == ""],
        "Too wide": found[found["spread"] > WIDE],
        "With only the note on fluctuations": found.query("spread <= @WIDE and theory_note != ''"),
    }
    print("| Points | Count | Median error | Largest | Median noise |\n|---|---|---|---|---|")
    for name, rows in groups.items():
        shares = rows["error"].median(), rows["error"].max(), rows["noise"].median()
        print(f"| {name} | {len(rows)} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    main()
