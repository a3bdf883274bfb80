"""Start-up, and how time and memory grow: python -m benchmarks.scaling

Each measurement is a new process, so that its peak memory is its own.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

import analysis
import simulate
from analysis.report.results import write_tables
from benchmarks import cases

_AWKWARD = Path(__file__).parents[1] / "tests" / "awkward"
_BASE: dict[str, Any] = {
    "student": {"inputs": 5, "units": 10, "widths": 2.0},
    "target": {"kind": "linear"},
    "sweep": {"examples": [128, 512], "temperature": [0.01, 1], "training_sets": 100},
    "sampler": {"steps": 2000},
}
_TABLE = {key: _BASE[key] for key in ("sweep", "sampler")} | {"student": {"units": 50}}
_METHODS = {"sweep.methods": ["exact", "langevin"]}
_ADAPTIVE = {"sweep.training_sets": 4, "sampler.steps": 200, "sampler.warmup": 200}
_GROWTH: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "Fixed basis": (_BASE, _METHODS),
    "10 × P": (_BASE, _METHODS | {"sweep.examples": [1280, 5120]}),
    "10 × k": (_BASE, _METHODS | {"student.units": 100}),
    "10 × sets": (_BASE, _METHODS | {"sweep.training_sets": 1000}),
    "10 × steps": (_BASE, _METHODS | {"sampler.steps": 20_000}),
    "10 experiments": (_BASE, _METHODS | {"sweep.draws": 10}),
    "100 experiments": (_BASE, _METHODS | {"sweep.draws": 100}),
    "10,000 rows": (_TABLE, {"rows": 10_000}),
    "100,000 rows": (_TABLE, {"rows": 100_000}),
    "Adaptive": (cases.ADAPTIVE, _ADAPTIVE),
    "Adaptive, 10 × P": (cases.ADAPTIVE, _ADAPTIVE | {"sweep.examples": 10_240}),
    "Adaptive, 10 × steps": (cases.ADAPTIVE, _ADAPTIVE | {"sampler.steps": 2000}),
}


def _phases(name: str) -> tuple[float, ...]:
    """The seconds of simulation, theory, tables and report, and then the peak memory in MB."""
    base, changes = _GROWTH[name]
    with tempfile.TemporaryDirectory() as scratch:
        if "rows" in changes:
            cases.friedman(changes["rows"], seed=0).to_csv(f"{scratch}/table.csv", index=False)
            changes = {"data": {"file": f"{scratch}/table.csv", "label": "y"}}
        marks, folder = [time.perf_counter()], f"{scratch}/run"
        spec = simulate.load_spec(base, changes)
        for phase in (
            lambda: simulate.run(spec, folder, progress=False),
            lambda: analysis.theory_table(spec),
            lambda: write_tables(folder),
            lambda: analysis.write_report(folder),
        ):
            phase()
            marks.append(time.perf_counter())
    return *np.diff(marks), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _share_outside_kernels() -> tuple[float, ...]:
    """Of a sweep with every default at k = 8: its CPU seconds, and the share of those in Python."""
    sweep = {"examples": [16, 64, 256, 1024], "temperature": [0.01, 1]}
    spec = simulate.load_spec({"student": {"inputs": 2, "units": 8}, "sweep": sweep})
    simulate.run(spec, workers=1, progress=False)
    inside = [0.0]

    def clocked(kernel: Any) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.thread_time()
            result = kernel(*arguments)
            inside[0] += time.thread_time() - start
            return result

        return call

    for module in [each for name, each in sys.modules.items() if name.startswith("simulate.")]:
        for name, value in list(vars(module).items()):
            if isinstance(value, Dispatcher) and value.overloads:
                setattr(module, name, clocked(value))
    _, seconds = cases.timed(lambda: simulate.run(spec, workers=1, progress=False))
    return seconds, 1 - inside[0] / seconds


def _wall(*arguments: str, **environment: str) -> float:
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("rbfcurves"), *arguments]
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start


def _study_overhead() -> tuple[float, float]:
    """The seconds of a stored study of 100 experiments, and of their simulation and theory."""
    spec = {
        "student": {"inputs": 2, "units": 8},
        "target": {"units": 5, "widths": 1.0},
        "sweep": {"examples": [32, 128], "temperature": 0.1, "training_sets": 50},
    }
    analysis.summarise(spec, simulate.run(spec, progress=False))  # to load the kernels
    start = time.perf_counter()
    for width in np.geomspace(0.51, 2.01, 100):
        single = simulate.load_spec(spec, {"student.widths": width})
        simulate.run(single, progress=False)
        analysis.theory_table(single)
    middle = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        study = simulate.load_spec(spec, {"vary.student.widths": np.geomspace(0.5, 2, 100)})
        simulate.run(study, scratch, progress=False)
        analysis.theory_table(study)
    return time.perf_counter() - middle, middle - start


def _apart(measure: Callable[..., tuple[float, ...]], *arguments: Any) -> tuple[float, ...]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    for name in "Fixed basis", "10,000 rows", "Adaptive":  # to compile
        _apart(_phases, name)
    print("| Run | Simulation | Theory | Tables | Report | Peak MB |", "|---" * 6 + "|", sep="\n")
    for name in _GROWTH:
        *seconds, megabytes = _apart(_phases, name)
        print(f"| {name} | {' | '.join(f'{each:.1f}' for each in seconds)} | {megabytes:.0f} |")

    seconds, share = _apart(_share_outside_kernels)
    print(f"\nA default sweep: {seconds:.1f} s, of which {share:.1%} is outside the kernels")
    together, apart = _apart(_study_overhead)
    print(f"\n100 experiments: {together:.1f} s as a stored study, {apart:.1f} s one by one")

    print("\n| Command | Seconds |\n|---|---|")
    print(f"| `rbfcurves --help` | {_wall('--help'):.2f} |")
    for command, name in (
        ("theory", "hundred-units"),
        ("run", "hundred-units"),
        ("run", "figure-1-unrealizable"),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            out = [f"--out={scratch}/run"] if command == "run" else []
            seconds = _wall(command, str(_AWKWARD / f"{name}.toml"), *out)
        print(f"| `rbfcurves {command} {name}.toml` | {seconds:.1f} |")
    for preset in "unrealizable", "adaptive":
        with tempfile.TemporaryDirectory() as scratch:
            command = "run", preset, f"--out={scratch}/run", "--overwrite", "--no-report"
            command += "--set=sweep.training_sets=1", "--set=sweep.examples=32"
            cold, warm = (_wall(*command, NUMBA_CACHE_DIR=scratch) for _ in range(2))
        print(f"| Compiling for `{preset}` | {cold - warm:.0f} |")


if __name__ == "__main__":
    main()
