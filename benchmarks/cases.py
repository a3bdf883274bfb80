"""The work that both sides are given, and what a timed attempt at it reports."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SETS, CHAINS = 64, 4
STEPS, WARMUP = 4000, 200  # per chain, on the fixed basis
THIN = {"mala": 4, "metropolis": 7}  # steps between measurements of ε and E: ours at this length
RELAXATION = {"times": [10, 100, 1000, 4000], "step": 1.0, "methods": "langevin"}
EXACT_SETS = {512: 4096, 8192: 256}
GRADIENTS = 20_000
TABLE_ROWS = 2000
ADAPTIVE_STEPS, ADAPTIVE_WARMUP = 1000, 500

_random = np.random.default_rng(1)
FIXED: dict[str, Any] = {
    "student": {"centres": _random.normal(size=(32, 5)), "widths": 2.0},
    "target": {"weights": _random.normal(size=32)},
    "prior": {"weights": 10.0},
    "sweep": {"examples": 512, "temperature": 0.1, "training_sets": SETS},
    "sampler": {"chains": CHAINS},
}


# Changes to it, each of which is timed beside it.
VARIANTS: dict[str, dict[str, Any]] = {
    "formula": {"target.formula": "tanh(x1 - 2 * x2) + sin(pi * x3)"},
    **{kernel: {"student.kernel": kernel} for kernel in ("laplace", "matern32", "matern52")},
    "scales": {"student.scales": [1, 1, 1, 2, 2]},
    "correlated": {"inputs.covariance": (np.eye(5) + 1) / 2},
    "uniform": {"inputs": {"low": -2, "high": 2}},
    "kernel-prior": {"prior.kind": "kernel"},
}


KERNEL: dict[str, Any] = {
    "student": {"inputs": 10, "units": np.inf, "widths": 4.0},
    "target": {"formula": "tanh(x1 - x2) + x3 * x4 / 2", "noise": 0.1},
    "prior": {"weights": 1.0},
    "sweep": {
        "examples": np.geomspace(16, 2048, 15).round(),
        "temperature": 0.01,
        "training_sets": 4,
    },
}
KERNEL_TESTS = 1024  # inputs, as many as each of our sets gets


def adaptive_case(seed: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    return {
        "student": {
            "centres": random.normal(size=(8, 4)),
            "widths": 1.5,
            "adapt": ["centres", "widths"],
        },
        "target": {"weights": 3 * random.normal(size=8)},
        "prior": {"weights": 10.0, "centres": 3.0, "log_widths": 1.0},
        "sweep": {"examples": 1024, "temperature": 0.01, "training_sets": 1},
        "sampler": {"chains": CHAINS, "start": "target", "tempering": False},
    }


ADAPTIVE = adaptive_case(0)

_SGD_STEPS = 50_000
_NOISY = {"target.noise": 0.1, "sweep.temperature": 0, "sweep.training_sets": SETS}
_MOVING = {"student.adapt": ["centres", "widths"], "target.weights": 3 * FIXED["target"]["weights"]}


def sgd_case(name: str) -> dict[str, Any]:
    """Changes to FIXED: plain SGD, one example a step, from zero weights."""
    rate = 0.05 if name == "sgd-adaptive" else 1.0
    changes = _NOISY | {"dynamics": {"times": rate * _SGD_STEPS, "rate": rate}}
    changes["sweep.ensembles"] = "high_t" if name == "sgd-fresh" else "quenched"
    return changes | (_MOVING if name == "sgd-adaptive" else {})


def friedman(rows: int, seed: int) -> pd.DataFrame:
    """Friedman's first problem (Annals of Statistics 19, 1991): five of its ten inputs matter."""
    random = np.random.default_rng(seed)
    x = random.uniform(size=(10, rows))
    signal = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return pd.DataFrame(x.T).add_prefix("x").assign(y=signal + random.normal(size=rows))


def table_case(rows: int) -> dict[str, Any]:
    sizes = np.geomspace(100, 1800, 10).round()
    return {
        "data": {"table": friedman(rows, seed=0), "label": "y"},
        "student": {"units": 50},
        "prior": {"weights": 10.0},
        "sweep": {"examples": sizes, "temperature": 0.1, "training_sets": 200},
    }


def many_units_case(width: float = 2.0) -> dict[str, Any]:
    """A thousand units on a table of four inputs, whose Gram matrix float64 cannot factorise."""
    table = friedman(9568, seed=0)[["x0", "x1", "x2", "x3", "y"]]
    return {
        "data": {"table": table, "label": "y"},
        "student": {"units": 1000, "centres": "rows", "widths": width},
        "prior": {"weights": 10.0},
        "sweep": {"examples": 4000, "temperature": 0.1, "training_sets": 16},
    }


class Attempt(NamedTuple):
    """`rate` is work per second. `answer` ± `error` is what the work found, to compare sides."""

    rate: float
    answer: float
    error: float


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the CPU seconds that it took."""
    start = time.process_time()
    return work(), time.process_time() - start


def over_sets(rate: float, by_set: Any) -> Attempt:
    return Attempt(rate, float(np.mean(by_set)), float(np.std(by_set, ddof=1) / len(by_set) ** 0.5))


def effective_samples(draws: Any) -> float:
    """ArviZ's bulk ESS of draws over (chain, draw)."""
    from arviz_stats.base import array_stats

    return float(array_stats.ess(np.asarray(draws), method="bulk"))


def over_draws(draws: Any, seconds: float) -> Attempt:
    ess = effective_samples(draws)
    return Attempt(ess / seconds, float(np.mean(draws)), float(np.std(draws) / ess**0.5))


def tuning_tables(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A thousand rows to tune a network on, and as many fresh ones."""
    table = friedman(2000, seed=seed)
    return table[:1000], table[1000:]
