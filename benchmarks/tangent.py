"""How near the tangent theory comes on random adaptive networks: python -m benchmarks.tangent

Each network learns a target of its own size, in the high-T ensemble. There `high_t_prior` would be
exact for a linear model, so all of its error comes from the network's curvature.
"""

import numpy as np
import pandas as pd

import analysis
import simulate
from theory.students.tangent import TOO_WIDE

_SEEDS = range(100, 120)


def network(seed: int) -> simulate.Spec:
    random = np.random.default_rng(seed)
    inputs, units = random.integers(1, 4, size=2)
    width, adapt = inputs**0.5, [["centres"], ["centres", "widths"]][seed % 2]
    target = {
        "centres": random.normal(size=(units, inputs)),
        "weights": random.choice([-1, 1], units) * random.uniform(1, 3, units),
    }
    spec = {
        "seed": seed,
        "student": {"inputs": inputs, "units": units, "widths": width, "adapt": adapt},
        "target": target,
        "prior": {"weights": 3.0},
        "sweep": {"alpha": [2, 8, 32, 128], "temperature": 0.01, "training_sets": 2},
    }
    return simulate.load_spec(spec, {"sweep.ensembles": "high_t"})


def main() -> None:
    summaries = (
        analysis.summarise(spec, simulate.run(spec, progress=False))
        for spec in map(network, _SEEDS)
    )
    rows = pd.concat(summaries, ignore_index=True).query("status == 'ok'")
    errors = (rows["high_t_prior"] / rows["eps_g"] - 1).abs().dropna()
    print("| Points | Count | Median error | Largest |\n|---|---|---|---|")
    for noted, own in errors.groupby(rows["theory_note"].str.contains(TOO_WIDE, regex=False)):
        name = "With a warning" if noted else "Without a warning"
        print(f"| {name} | {len(own)} | {own.median():.1%} | {own.max():.0%} |")


if __name__ == "__main__":
    main()
