"""The cases of `make calibrate`."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import simulate

_TESTS = Path(__file__).parents[2] / "tests"
_SETS = [(1, 10), (1, 20), (1, 50), (1, 200)]
_DRAWS = [(5, 40), (8, 100), (20, 50)]
_IN_TIME = {"dynamics.methods": "exact", "sweep.methods": "exact"}
_FLAT = {"prior.weights": math.inf, "sweep.temperature": 1}
_PREFIXED = {"P": "sweep.examples", "T": "sweep.temperature"}


class Case(NamedTuple):
    """A spec, and the runs that are made of it.

    Attributes:
        kind: The line of the printed table that it counts in.
        source: A preset, or a spec under tests/.
        pools: The number of sets in the pool of each method.
        runs: The numbers of draws and of sets that a run may have.
    """

    kind: str
    source: str
    changes: dict[str, Any]
    pools: dict[str, int]
    runs: list[tuple[int, int]] = _SETS

    def spec(self, method: str) -> simulate.Spec | simulate.Study:
        """That of one pool."""
        source = _TESTS / f"{self.source}.toml" if "/" in self.source else self.source
        changes = {_PREFIXED.get(key, key): value for key, value in self.changes.items()}
        pool = {"sweep.methods": method, "sweep.training_sets": self.pools[method]}
        return simulate.load_spec(source, changes | pool)


def _both(kind: str, source: str, **changes: Any) -> Case:
    return Case(kind, source, changes, {"splitting": 2_000, "exact": 100_000})


def _exact(kind: str, source: str, sets: int = 50_000, **changes: Any) -> Case:
    return Case(kind, source, changes, {"exact": sets})


def _drawn(source: str, **changes: Any) -> Case:
    return Case("pooled draws", source, changes | {"sweep.draws": 400}, {"exact": 200}, _DRAWS)


_GAUSSIAN = "Gaussian inputs"
_ENDLESS = "endless units"
_TABLE = "tables"
_OUTLIER = "tables with an outlier"
_PATHS = "paths"
_SINGULAR = "a singular network"
_ONE_SET = "criteria for a fixed basis"
_CRITERIA = {"sweep.criteria": True}
_SGD = "SGD"
_SGD_TIMES = {"dynamics.times": [20, 200, 2000]}
_ADAPTIVE = "a regular adaptive network"
_NEAR_THE_TARGET = {
    "sweep.ensembles": "quenched",
    "sampler.tempering": False,
    "sampler.start": "target",
}
CASES = [
    Case(_ADAPTIVE, "awkward/light-tail-flagged", {"P": [32, 128]}, {"hmc": 1_000}),
    Case(_ADAPTIVE, "adaptive", {"P": 128} | _NEAR_THE_TARGET, {"hmc": 300}),
    Case(_ADAPTIVE, "awkward/noisy-coefficient", {"P": 128} | _CRITERIA, {"hmc": 1_000}),
    Case(
        _SINGULAR,
        "reference/one-spare-unit",
        {"P": 100, "T": [0.01, 0.04]} | _CRITERIA,
        {"hmc": 600},
    ),
    _exact(_ONE_SET, "reference/noisy", P=[16, 32, 256], T=0.01, **_CRITERIA),
    _both(_ONE_SET, "reference/unrealizable", P=[16, 64], T=0.01, **_CRITERIA),
    _exact(_ONE_SET, "reference/table", P=[40, 399], **_CRITERIA),
    _drawn("width", P=64, **{"student.widths": 1.26}),
    _drawn("model-size", T=0.09, **{"student.units": 16}),
    _drawn("unrealizable", P=256, T=0.01),
    _drawn("realizable", P=64, T=0.1),
    _drawn("linear", P=256, T=0.1),
    _both(_GAUSSIAN, "reference/one-unit", P=[3, 5, 8, 16]),
    _both(_GAUSSIAN, "reference/few-sets"),
    _both(_GAUSSIAN, "reference/realizable", P=[16, 32], **_FLAT),
    _both(_GAUSSIAN, "reference/unrealizable", P=[32, 128], T=0.001),
    _exact(_GAUSSIAN, "reference/unrealizable", P=[32, 512], T=[0.01, 1]),
    _exact(_GAUSSIAN, "reference/linear"),
    Case(_ADAPTIVE, "awkward/light-tail-flagged", {"P": 64}, {"langevin": 200}),
    _exact(
        "sets too costly for a pilot", "reference/fifty-units", 10_000, P=[1_000], T=[0.001, 0.1]
    ),
    _exact(_ENDLESS, "reference/endless-tanh", 10_000, P=[4, 16, 64], **_CRITERIA),
    _exact(_ENDLESS, "reference/endless-matern", 10_000, P=[8, 64], T=[0, 0.01]),
    _exact(_ENDLESS, "reference/mismatched-process", 10_000, P=[8, 64]),
    _exact(_ENDLESS, "reference/matched-process", 10_000, P=32, T=0, **{"target.noise": 0}),
    _exact(_ENDLESS, "reference/endless-tanh", 10_000, P=32, T=1e-6, **{"target.noise": 0}),
    _exact(_TABLE, "reference/table", P=[40, 150, 399]),
    _exact(_TABLE, "awkward/clean-paths-flagged", P=[20, 30], T=0.1, **{"dynamics.times": 10}),
    Case(_OUTLIER, "awkward/outlier-held-out", {}, {"splitting": 200, "exact": 50_000}),
    _exact(_OUTLIER, "awkward/outlier-held-out", P=[200, 1_000, 1_900]),
    _both(_OUTLIER, "awkward/outlier-trained-on"),
    _exact(_OUTLIER, "awkward/outlier-trained-on", P=[1_000, 5_000]),
    _exact(_PATHS, "reference/early-stopping", **_IN_TIME),
    _exact(_PATHS, "awkward/clean-paths-flagged"),
    _exact(_PATHS, "awkward/settling-unknown"),
    Case(_PATHS, "reference/from-the-prior", {"dynamics.times": [3, 300]}, {"exact": 2_000}),
    *(
        _exact(_SGD, "reference/sgd", 10_000, **changes, **_SGD_TIMES)
        for changes in (
            {"P": 128},
            {"sweep.ensembles": "high_t", "dynamics.rate": 5, "dynamics.batch": 1},
            {
                "sweep.ensembles": "high_t",
                "dynamics.rate": 7,
                "dynamics.batch": 4,
                "target.noise": 0,
            },
        )
    ),
]
