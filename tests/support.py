"""Specs, reference values and independent answers that several test files share."""

import math
import subprocess
import sys
import time
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
from scipy import integrate, stats
from scipy.spatial.distance import cdist

import analysis
import simulate
from simulate.models.problem import problem_of
from simulate.tables.selection import select
from simulate.tasks.ensembles import ENSEMBLES

ROOT = Path(__file__).parents[1]
AWKWARD_TABLES = ROOT / "tests" / "awkward" / "tables"
REFERENCE = ROOT / "tests" / "reference"
EXPECTED = pd.read_csv(REFERENCE / "expected.csv")
SAMPLERS = ["langevin", "metropolis", "mala", "hmc"]
GO_ON = np.zeros(1, dtype=bool)  # a flag for stopping, which is never set
COMMAND = [str(Path(sys.executable).with_name("rbfcurves"))]
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
SMALL_STUDY = {
    "seed": 3,
    "student": {"inputs": 2, "units": 4},
    "target": {"units": 3, "widths": 1.2, "noise": 0.1},
    "prior": {"weights": 2},
    "sweep": {"examples": [16, 64], "temperature": 0.1, "training_sets": 20, "methods": "exact"},
    "vary": {"student.widths": [0.7, 1.5]},
}


def case(name, **tables):
    """A reference spec, with some keys changed: case("noisy", sweep={"examples": 8})."""
    return simulate.load_spec(REFERENCE / f"{name}.toml", tables)


def awkward(name, **tables):
    """Likewise, for a spec on which a flag, a theory or a sentence can easily go wrong."""
    return simulate.load_spec(ROOT / "tests" / "awkward" / f"{name}.toml", tables)


def basis_of(name, **tables):
    return problem_of(case(name, **tables)).model.basis


def draw_set(spec, number, size, ensemble="quenched"):
    """The inputs and labels of one of a spec's training sets."""
    return problem_of(spec).task(ENSEMBLES[ensemble]).examples(spec.seed, number, size)


def features_of(spec):
    """ψ = φ/√k on each row of a spec's table, and the labels."""
    table, student = select(spec.data), spec.student
    distances = cdist(table.inputs, student.centres) / student.widths
    return np.exp(-(distances**2)) / np.sqrt(student.units), table.labels


def run(spec, *arguments, **options):
    return simulate.run(spec, *arguments, progress=False, **options)


def follow(spec, *arguments, **options):
    return simulate.run_dynamics(spec, *arguments, progress=False, **options)


def summary_of(spec):
    return analysis.summarise(spec, run(spec))


def reference_eps_g(name, ensemble, examples, temperature):
    by_point = EXPECTED.set_index(["case", "column", "ensemble", "P", "T"])["value"]
    return by_point.to_dict()[name, "eps_g", ensemble, examples, temperature]


def expected_in_time(name, column):
    table = pd.read_csv(REFERENCE / "dynamics.csv")
    return table[(table["case"] == name) & (table["column"] == column)]


def one_unit_truth(examples):
    """ε_g = (T/2) E[φ²] E[1/S] at T = 1, with S = Σ φ² and E[1/S] = ∫ E[exp(-t φ²)]^P dt."""
    if examples <= 4:
        return math.inf
    inputs = np.linspace(0, 40, 40_001)
    density = 2 * stats.norm.pdf(inputs)

    def integrand(log_t):
        mean = integrate.trapezoid(density * np.exp(-np.exp(log_t - 2 * inputs**2)), inputs)
        return math.exp(log_t + examples * math.log(mean))

    reciprocal = integrate.quad(integrand, -40, 200, points=[-5, 0, 10], limit=500)[0]
    return reciprocal / (2 * math.sqrt(5))


def reference_z(name, samples, column):
    """For each point and method with a reference value, the miss in combined standard errors."""
    found = samples.groupby(["ensemble", "P", "T", "method"])[column].agg(["mean", "sem"])
    wanted = EXPECTED[(EXPECTED["case"] == name) & (EXPECTED["column"] == column)]
    both = found.reset_index().merge(wanted, on=["ensemble", "P", "T"])
    assert len(both) == len(found)
    z = (both["mean"] - both["value"]) / np.hypot(both["sem"], both["se"])
    assert z.notna().all()  # or `max` would pass over the point
    return z


def z_against(samples, expected, column="eps_g"):
    """The miss of each row, in its own thermal standard errors."""
    return (samples[column].to_numpy() - np.asarray(expected)) / samples[f"{column}_se"].to_numpy()


def pooled(z):
    return np.sum(z) / np.sqrt(len(z))


def printed_overlaps(u, u_widths, v, v_widths):
    """I as the paper prints it below eq. 13, in mpmath's current precision."""

    def one(u, s, v, t):
        u, v, s, t = mpmath.matrix(list(u)), mpmath.matrix(list(v)), mpmath.mpf(s), mpmath.mpf(t)
        spread = 1 + 2 / s**2 + 2 / t**2
        exponent = 4 / (s**2 * t**2 * spread) * mpmath.fdot(u, v)
        exponent -= (1 / s**2 - 2 / (s**4 * spread)) * mpmath.fdot(u, u)
        exponent -= (1 / t**2 - 2 / (t**4 * spread)) * mpmath.fdot(v, v)
        return spread ** (-mpmath.mpf(len(u)) / 2) * mpmath.exp(exponent)

    others = list(zip(v, v_widths, strict=True))
    return mpmath.matrix(
        [[one(*unit, *other) for other in others] for unit in zip(u, u_widths, strict=True)]
    )


def precise_moments(centres, widths, target):
    """(Σ, b, E[y²]) for an RBF target, in mpmath's current precision."""
    own, theirs = (centres, widths), (target.centres, target.widths)
    amplitudes = mpmath.matrix(list(target.weights)) / mpmath.sqrt(len(target.weights))
    cross = printed_overlaps(*own, *theirs) * amplitudes / mpmath.sqrt(len(centres))
    power = mpmath.fdot(amplitudes, printed_overlaps(*theirs, *theirs) * amplitudes)
    return printed_overlaps(*own, *own) / len(centres), cross, power


def rbfcurves(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )


def wait_for(condition, patience=180):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def stored_parts(folder):
    return sorted(Path(folder).glob("samples/sets-*.parquet"))


def on_table(source, **data):
    """A small experiment on a file or a frame, whose label is "y" unless `data` says otherwise."""
    data = {"table" if isinstance(source, pd.DataFrame) else "file": source, "label": "y"} | data
    sweep = {"examples": 4, "temperature": 1}
    return simulate.load_spec({"data": data, "student": {"units": 2}, "sweep": sweep})
