"""Us beside the peers, in turn on one core: python -m benchmarks.compare [ROW ...]

Every variant of a peer is tried, and the fastest goes on to the timed rounds.
"""

import argparse
import functools
import importlib
import itertools
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from benchmarks import ours
from benchmarks.cases import VARIANTS, Attempt

_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_LOOPS = "xla_cpu_small_while_loop_byte_threshold=1000000000"
_XLA = {"stock": "", "tuned": f"--xla_backend_extra_options={_LOOPS}"}
_GENERATORS = ("threefry2x32", "rbg")
_CORE = {min(os.sched_getaffinity(0))}
_MAX_Z = 5.0

Contender = Callable[[int], Attempt]  # of the seed


class Row(NamedTuple):
    unit: str
    ours: Contender
    peers: dict[str, Contender]
    warm: bool = True  # whether a peer needs an untimed call to compile
    same_answer: bool = True
    trials: int = 1  # of each peer, to choose the best


def _enter(flags: str, cores: set[int]) -> None:
    os.sched_setaffinity(0, cores)
    os.environ["XLA_FLAGS"] = flags


@functools.cache
def _process(flags: str, pinned: bool) -> ProcessPoolExecutor:
    """XLA reads its flags once, so each setting has a process of its own."""
    cores = _CORE if pinned else os.sched_getaffinity(0)
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, (flags, cores))


def _call(name: str, *arguments: Any) -> Attempt:
    module, function = name.split(".")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(*arguments)


def _in_process(name: str, *arguments: Any, flags: str = "", pinned: bool = True) -> Contender:
    return lambda seed: _process(flags, pinned).submit(_call, name, seed, *arguments).result()


def _from_scratch(module: str, **environment: str) -> Contender:
    """Starts per CPU second of a new interpreter."""

    def attempt(_: int) -> Attempt:
        code = f"from benchmarks.{module} import first_result; print(*first_result())"
        before = sum(os.times()[2:4])
        output = subprocess.check_output(
            [sys.executable, "-c", code],
            env=os.environ | environment,
            preexec_fn=lambda: os.sched_setaffinity(0, _CORE),
        )
        return Attempt(1 / (sum(os.times()[2:4]) - before), *map(float, output.split()[1:]))

    return attempt


def _jax(label: str, function: str, *arguments: Any) -> dict[str, Contender]:
    name = function if "." in function else f"jax_peers.{function}"
    return {f"{label}, {xla} XLA": _in_process(name, *arguments, flags=_XLA[xla]) for xla in _XLA}


def _blackjax(function: str, method: str) -> dict[str, Contender]:
    variants = (_jax(f"BlackJAX {method}, {name}", function, method, name) for name in _GENERATORS)
    return {label: contender for variant in variants for label, contender in variant.items()}


def _many_units_in_numpy(width: float, seed: int) -> Attempt:
    """Its table is slow to make, so that waits until the row is asked for."""
    return _in_process("numpy_peers.many_units", width, *ours.many_units_table())(seed)


def _rows(cache: str) -> dict[str, Row]:
    data, rows = ours.adaptive_set(), {}
    for method in "mala", "metropolis":
        rows[method] = Row("steps/s", _in_process("ours.steps", method), _blackjax("steps", method))
    peers = _blackjax("fixed_ess", "hmc") | _jax(
        "BlackJAX nuts", "fixed_ess", "nuts", _GENERATORS[0]
    )
    peers["emcee"] = _in_process("numpy_peers.emcee_ess")
    rows["fixed-ess"] = Row("ESS/s", _in_process("ours.fixed_ess", "langevin"), peers)
    limit = {"independent draws in NumPy": _in_process("numpy_peers.independent_draws")}
    rows["fixed-limit"] = Row("ESS/s", rows["fixed-ess"].ours, limit)
    peers = {}
    for name in _GENERATORS:
        peers |= _jax(f"lax.scan, {name}", "relaxation", name)
    rows["relaxation"] = Row("steps/s", _in_process("ours.relaxation"), peers)
    for name in "sgd-set", "sgd-fresh", "sgd-adaptive":
        peers = {}
        for generator, ahead in itertools.product(_GENERATORS, (1, 50)):
            label = f"lax.scan, {generator}, {ahead} drawn at a time"
            peers |= _jax(label, "jax_sgd.sgd", name, generator, ahead)
        rows[name] = Row("steps/s", _in_process("ours.sgd", name), peers)
    for size in 512, 8192:
        peers = {
            f"NumPy, {n} at a time": _in_process("numpy_peers.exact", size, n) for n in (2, 8, 32)
        }
        rows[f"exact-{size}"] = Row("sets/s", _in_process("ours.exact", size), peers)
    for width in 0.5, 1, 2:
        peers = {"NumPy": functools.partial(_many_units_in_numpy, width)}
        rows[f"many-units-{width}"] = Row("sets/s", _in_process("ours.many_units", width), peers)
    gaussian = {"ours, on the paper's setting": _in_process("ours.exact", 8192)}
    for name in VARIANTS:
        varied = _in_process("ours.exact", 8192, name)
        rows[name] = Row("sets/s", varied, gaussian, same_answer=False)
    features, labels = ours.table_features()
    for name, checks in ("held-out", True), ("held-out-unchecked", False):
        peer = _in_process("sklearn_peer.held_out", checks, features, labels)
        rows[name] = Row("fits/s", _in_process("ours.held_out"), {"scikit-learn": peer})
    peers = {"scikit-learn's Gaussian process": _in_process("sklearn_peer.tuning")}
    rows["tuning"] = Row("fits/s", _in_process("ours.tuning"), peers, warm=False)
    peers = {"scikit-learn's Gaussian process": _in_process("sklearn_peer.kernel")}
    rows["kernel"] = Row("curves/s", _in_process("ours.kernel"), peers)
    rows["gradient"] = Row(
        "calls/s",
        _in_process("ours.gradient"),
        _jax("JAX", "jax_adaptive.gradient", *data),
    )
    for name, collapsed in ("adaptive-ess", False), ("adaptive-ess-collapsed", True):
        peers = {
            f"BlackJAX {method}": _in_process(
                "jax_adaptive.adaptive_ess", method, collapsed, *data, flags=_XLA["tuned"]
            )
            for method in ("dense", "mclmc", "low-rank")
            if collapsed or method != "low-rank"  # which does not converge on the plain energy
        }
        rows[name] = Row("ESS/s", _in_process("ours.adaptive_ess"), peers, warm=False, trials=3)
    cached = {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    peers = {
        f"BlackJAX mala, {xla} XLA": _from_scratch("jax_peers", XLA_FLAGS=_XLA[xla], **cached)
        for xla in _XLA
    }
    rows["start"] = Row("starts/s", _from_scratch("ours"), peers)
    one, two = (_in_process("ours.sweep", workers, pinned=False) for workers in (1, 2))
    rows["two-workers"] = Row("sets/s", two, {"ours, one worker": one})
    return rows


def _compare(name: str, row: Row, rounds: int) -> tuple[str, bool]:
    row.ours(0)
    trial = {}
    for label, peer in row.peers.items():
        if row.warm:
            peer(0)
        trial[label] = statistics.median(peer(100 * n).rate for n in range(row.trials))
        print(f"{name}: {label}: {trial[label]:,.4g} {row.unit}", file=sys.stderr)
    best = max(trial, key=trial.__getitem__)
    pairs = [(row.ours(seed), row.peers[best](seed)) for seed in range(1, rounds + 1)]
    ratios = [us.rate / peer.rate for us, peer in pairs]
    z = max(abs(us.answer - peer.answer) / math.hypot(us.error, peer.error) for us, peer in pairs)
    rates = (
        float(f"{statistics.median(attempt.rate for attempt in side):.3g}")
        for side in zip(*pairs, strict=True)
    )
    cells = [name, row.unit, *(f"{rate:,.10g}" for rate in rates), best]
    cells += [
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{z:.1f}" if row.same_answer else "",
    ]
    return f"| {' | '.join(cells)} |", z < _MAX_Z or not row.same_answer


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ.update(_ONE_THREAD)
    with tempfile.TemporaryDirectory() as cache:
        rows = _rows(cache)
        if unknown := set(options.rows) - set(rows):
            parser.error(f"no row {', '.join(unknown)}; the rows are {', '.join(rows)}")
        results = [_compare(name, rows[name], options.rounds) for name in options.rows or rows]
    print("| Row | Unit | Ours | Peer | Best peer | Median ratio (range) | z |")
    print("|---" * 7 + "|", *(line for line, _ in results), sep="\n")
    return 0 if all(agreed for _, agreed in results) else 1


if __name__ == "__main__":
    sys.exit(main())
