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

_BASE: dict[str, Any] = {
    "student": {"inputs": 5, "units": 10, "widths": 2.0},
    "target": {"kind": "linear"},
    "sweep": {"examples": [128, 512], "temperature": [0.01, 1], "training_sets": 100},
    "sampler": {"steps": 2000},
}
_TABLE = {key: _BASE[key] for key in ("sweep", "sampler")} | {"student": {"units": 50}}
_METHODS = {"sweep.methods": ["exact", "langevin"]}
_ADAPTIVE = {"sweep.training_sets": 4, "sampler.steps": 200, "sampler.warmup": 200}
_FORMULA = {"sweep.methods": "exact", "target": {"kind": "formula", "formula": "tanh(x1 - 2 * x2)"}}
_CRITERIA = {"sweep.methods": "exact", "sweep.criteria": True}
_ENDLESS = {"sweep.examples": [16, 64, 256, 1024], "sweep.training_sets": 20}
_SGD = {"sweep.methods": "exact", "dynamics.times": [10, 100, 1000], "dynamics.rate": 0.1}
_STUDY = [
    "sweep.methods=exact",
    "sweep.examples=[32,128]",
    "sweep.temperature=[0.01,0.1]",
    "sweep.training_sets=100",
    "sweep.draws=5",
    "vary.student.widths={from=0.6,to=1.5,points=20}",
]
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
    "Many units": (cases.many_units_case(), {"sweep.methods": "exact", "student.units": 100}),
    "Many units, 10 × k": (cases.many_units_case(), {"sweep.methods": "exact"}),
    "A formula": (_BASE, _FORMULA),
    "A formula, 8 × nodes": (_BASE, _FORMULA | {"inputs.nodes": 2**21}),
    "Endless units": (cases.KERNEL, _ENDLESS),
    "Endless units, 10 × sets": (cases.KERNEL, _ENDLESS | {"sweep.training_sets": 200}),
    "Criteria": (_BASE, _CRITERIA),
    "Criteria, 10 × P": (_BASE, _CRITERIA | {"sweep.examples": [1280, 5120]}),
    "SGD": (_BASE, _SGD),
    "SGD, 10 × steps": (_BASE, _SGD | {"dynamics.times": [100, 1000, 10_000]}),
    "Adaptive": (cases.ADAPTIVE, _ADAPTIVE),
    "Adaptive, 10 × P": (cases.ADAPTIVE, _ADAPTIVE | {"sweep.examples": 10_240}),
    "Adaptive, 10 × steps": (cases.ADAPTIVE, _ADAPTIVE | {"sampler.steps": 2000}),
}
_COMMANDS = {
    "`--help`": ["--help"],
    "`theory unrealizable`": ["theory", "unrealizable"],
    "`run unrealizable`": ["run", "unrealizable"],
    "`run unrealizable --no-report`": ["run", "unrealizable", "--no-report"],
    "`run adaptive`": ["run", "adaptive"],
    "A study of 20 settings and 5 draws": ["run", "unrealizable", *(f"--set={s}" for s in _STUDY)],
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


def _command(*arguments: str, **environment: str) -> tuple[float, float]:
    """The seconds of `rbfcurves` in an empty folder: by the wall clock, and of CPU time."""
    before = os.times()
    command = [Path(sys.executable).with_name("rbfcurves"), *arguments]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            command, env=os.environ | environment, cwd=scratch, capture_output=True, check=True
        )
    spent = np.subtract(os.times(), before)
    return spent[4], spent[2] + spent[3]


def _apart(measure: Callable[..., tuple[float, ...]], *arguments: Any) -> tuple[float, ...]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    kinds = "10,000 rows", "A formula", "Endless units", "Criteria", "SGD", "Adaptive"
    for name in "Fixed basis", *kinds:
        _apart(_phases, name)  # to compile
    print("| Run | Simulation | Theory | Tables | Report | Peak MB |", "|---" * 6 + "|", sep="\n")
    for name in _GROWTH:
        *seconds, megabytes = _apart(_phases, name)
        print(f"| {name} | {' | '.join(f'{each:.1f}' for each in seconds)} | {megabytes:.0f} |")

    seconds, share = _apart(_share_outside_kernels)
    print(f"\nA default sweep: {seconds:.1f} s, of which {share:.1%} is outside the kernels")

    print("\n| Command | Seconds | CPU seconds |\n|---|---|---|")
    for preset in "unrealizable", "adaptive":
        command = "run", preset, "--no-report", "--set=sweep.training_sets=1"
        command += ("--set=sweep.examples=32",)
        _command(*command)  # so that the cache is full below
        with tempfile.TemporaryDirectory() as cache:
            wall, cpu = np.subtract(_command(*command, NUMBA_CACHE_DIR=cache), _command(*command))
        print(f"| Compiling for `{preset}` | {wall:.0f} | {cpu:.0f} |")
    for label, arguments in _COMMANDS.items():
        wall, cpu = _command(*arguments)
        print(f"| {label} | {wall:.1f} | {cpu:.1f} |")


if __name__ == "__main__":
    main()
