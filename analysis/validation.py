"""Theory against experiment, where the answer is known: `rbfcurves validate`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.statistics import standard_error
from analysis.summary import summarise
from simulate.experiment import Spec
from simulate.mcmc.samplers import METHODS
from simulate.spec.loading import load_spec
from simulate.sweep import run
from simulate.trajectory import train
from theory.networks import Network

MAX_Z = 4.0
_TARGETS = ("realizable", "unrealizable", "linear")
_EXAMPLES, _TEMPERATURE = (
    4096,
    0.5,
)  # so many that the cavity theory's own error is far below the noise
_SWEEP = {
    "examples": _EXAMPLES,
    "temperature": _TEMPERATURE,
    "training_sets": 100,
    "methods": ["exact", *METHODS],
    "ensembles": ["quenched", "high_t"],
}

Check = tuple[
    str, float, float, float
]  # its name, then what was measured, what was expected, and z


def validate() -> pd.DataFrame:
    """A row per check. It has `passed` unless it is off by MAX_Z standard errors, or is flagged."""
    rows = []
    for seed, target in enumerate(_TARGETS, 1):  # a seed each, or they would share their noise
        spec = load_spec(target, {"seed": seed, "sweep": _SWEEP})
        rows += [(target, *check) for check in (*_sweep_checks(spec), _test_error_check(spec))]
    table = pd.DataFrame(rows, columns=["target", "check", "measured", "expected", "z"])
    return table.assign(passed=table["z"].abs() < MAX_Z)


def _sweep_checks(spec: Spec) -> Iterator[Check]:
    summary = summarise(spec, run(spec, progress=False)).set_index(["ensemble", "method"])

    def against(name: str, row: pd.Series, column: str, expected: float) -> Check:
        return name, row[column], expected, (row[column] - expected) / row[f"{column}_se"]

    exact = summary.loc["quenched", "exact"]
    yield against("exact eps_g against cavity", exact, "eps_g", exact["cavity"])
    yield against("exact eps_t against cavity", exact, "eps_t", exact["cavity_eps_t"])
    for method in METHODS:
        row, limit = summary.loc["quenched", method], summary.loc["high_t", method]
        z = row["z_exact"] if row["status"] == "ok" else np.nan
        yield f"{method} against exact", row["eps_g"], exact["eps_g"], z
        yield against(
            f"{method} at high T against high_t_prior", limit, "eps_g", limit["high_t_prior"]
        )


def _test_error_check(spec: Spec) -> Check:
    """Build a trained network from its definition, and try it on fresh inputs."""
    posterior = train(spec, _EXAMPLES, _TEMPERATURE).posterior
    network = Network(posterior["weights"][0, -1], spec.student.centres, spec.student.widths)
    inputs = np.random.default_rng(spec.seed).normal(size=(100_000, spec.student.inputs))
    errors = (network(inputs) - spec.target.rule(inputs)) ** 2 / 2
    expected = posterior["eps"][0, -1]
    z = (errors.mean() - expected) / standard_error(errors)
    return "test error against the closed form", errors.mean(), expected, z
