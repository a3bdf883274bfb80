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

import analysis
import simulate
from benchmarks import cases

_FIXED = {"sweep.methods": ["exact", "langevin"], "sampler.steps": 2000}
_ADAPTIVE = {"sampler.steps": 200, "sampler.warmup": 200}
_MANY_UNITS = {
    "student.centres": "gaussian",
    "student.inputs": 5,
    "student.units": 320,
    "target.weights": "gaussian",
}
_GROWTH: list[tuple[str, dict[str, Any], dict[str, Any]]] = [
    ("fixed basis", cases.FIXED, _FIXED),
    ("10 × P", cases.FIXED, _FIXED | {"sweep.examples": 5120}),
    ("10 × k", cases.FIXED, _FIXED | _MANY_UNITS),
    ("10 × sets", cases.FIXED, _FIXED | {"sweep.training_sets": 640}),
    ("10 × steps", cases.FIXED, _FIXED | {"sampler.steps": 20_000}),
    ("P = 10⁷, 2 sets", cases.FIXED, _FIXED | {"sweep.examples": 10**7, "sweep.training_sets": 2}),
    ("10⁷ steps, 1 set", cases.FIXED, _FIXED | {"sampler.steps": 10**7, "sweep.training_sets": 1}),
    ("adaptive", cases.ADAPTIVE, _ADAPTIVE),
    ("adaptive, 10 × P", cases.ADAPTIVE, _ADAPTIVE | {"sweep.examples": 10_240}),
    ("adaptive, 10 × steps", cases.ADAPTIVE, _ADAPTIVE | {"sampler.steps": 2000}),
]
_TABLE_ROWS = (10_000, 100_000, 1_000_000)
_TABLE_SPEC = """
data = { file = "table.csv", label = "y" }
student.units = 50
sweep = { examples = [100, 300, 1000, 3000, 9000], temperature = 0.1 }
"""


def _measure(base: dict[str, Any], changes: dict[str, Any]) -> tuple[float, float]:
    simulate.run(
        simulate.load_spec(
            base, {"sweep.training_sets": 1, "sampler.steps": 8, "sampler.warmup": 8}
        ),
        progress=False,
    )
    spec = simulate.load_spec(base, changes)
    _, seconds = cases.timed(lambda: simulate.run(spec, workers=1, progress=False))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _wall(*arguments: str, **environment: str) -> float:
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("rbfcurves"), *arguments]
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start


def _table_to_report(rows: int) -> tuple[float, float]:
    """The wall time and peak memory of `rbfcurves run`, from a CSV file, with every default."""
    with tempfile.TemporaryDirectory() as scratch:
        cases.friedman(rows, seed=0).to_csv(f"{scratch}/table.csv", index=False)
        Path(scratch, "table.toml").write_text(_TABLE_SPEC)
        seconds = _wall("run", f"{scratch}/table.toml", f"--out={scratch}/run")
    return seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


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


def _apart(measure: Callable[..., tuple[float, float]], *arguments: Any) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    print("| Sweep | CPU seconds | Peak MB |\n|---|---|---|")
    for label, base, changes in _GROWTH:
        seconds, megabytes = _apart(_measure, base, changes)
        print(f"| {label} | {seconds:.2f} | {megabytes:.0f} |")

    print("\n| Rows of a table | Seconds to its report | Peak MB |\n|---|---|---|")
    _apart(_table_to_report, _TABLE_ROWS[0])  # to compile
    for rows in _TABLE_ROWS:
        seconds, megabytes = _apart(_table_to_report, rows)
        print(f"| {rows:,} | {seconds:.0f} | {megabytes:.0f} |")

    together, apart = _apart(_study_overhead)
    print(f"\n100 experiments: {together:.1f} s as a stored study, {apart:.1f} s one by one")

    print("\n| Command | Seconds |\n|---|---|")
    print(f"| `rbfcurves --help` | {_wall('--help'):.2f} |")
    grid = (
        "sweep.examples=25,50,100,200,400,800,1600,3200",
        "sweep.temperature=0.0001,0.001,0.01,0.1,1",
    )
    seconds = _wall(
        "theory", "unrealizable", *(f"--set={change}" for change in ("student.units=50", *grid))
    )
    print(f"| `rbfcurves theory`, k = 50, 40 points | {seconds:.1f} |")
    for preset in "unrealizable", "adaptive", "spare-units":
        with tempfile.TemporaryDirectory() as scratch:
            command = "run", preset, f"--out={scratch}/run", "--overwrite"
            first = _wall(*command, NUMBA_CACHE_DIR=scratch)
            print(f"| `rbfcurves run {preset}`, compiling included | {first:.0f} |")
            if preset != "spare-units":  # which has the kernels of `adaptive`
                command += "--set=sweep.training_sets=1", "--set=sweep.examples=32"
                cold, warm = (_wall(*command, NUMBA_CACHE_DIR=f"{scratch}/again") for _ in range(2))
                print(f"| its compiling | {cold - warm:.0f} |")


if __name__ == "__main__":
    main()
