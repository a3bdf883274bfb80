"""Any legal spec gets a report, with no warning of a library's, and its `ok` rows are right."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

import analysis
import simulate
from tests.support import run
from theory.basis import KERNELS

FAR = 1e-5  # the chance that an honest error bar misses by more than is allowed


def scales(low, high):
    return st.floats(math.log(low), math.log(high)).map(lambda x: float(f"{math.exp(x):.3g}"))


def some(values):
    return st.lists(values, min_size=1, max_size=2, unique=True)


def distributions(count):
    def each(values):
        return st.lists(values, min_size=count, max_size=count)

    correlated = st.floats(0.1, 0.9).map(lambda r: (r + (1 - r) * np.eye(count)).tolist())
    gaussian = {"covariance": each(scales(0.05, 5)) | correlated}
    mixture = {"means": st.lists(each(st.integers(-2, 2)), min_size=2, max_size=2)}
    uniform = {"low": each(st.integers(-2, 0)), "high": scales(0.5, 3)}
    kinds = (
        gaussian,
        gaussian | mixture | {"shares": st.tuples(scales(0.1, 10), st.just(1))},
        uniform,
    )
    nodes = {"nodes": st.sampled_from([2**12, 2**15])}
    return st.one_of(*(st.fixed_dictionaries(keys, optional=nodes) for keys in kinds))


def units_of(count):
    kernels = st.sampled_from([*KERNELS])
    lengths = st.lists(scales(0.3, 3), min_size=count, max_size=count)
    return st.fixed_dictionaries({}, optional={"kernel": kernels, "scales": lengths})


@st.composite
def beyond_the_paper(draw):
    written = draw(specs())
    count = written["student"]["inputs"]
    written["inputs"] = draw(distributions(count))
    written["student"] |= draw(units_of(count))
    written["student"]["centres"] = draw(st.sampled_from(["pivoted", "inputs", "gaussian"]))
    if written["student"]["centres"] == "pivoted":  # or it might rightly be refused
        written["prior"]["kind"] = draw(st.sampled_from(["kernel", "independent"]))
    if "units" in written["target"]:
        written["target"] |= draw(units_of(count))
    elif "kind" in written["target"]:
        formulas = st.sampled_from(["tanh(z)", "sign(x1) + z**2", "exp(-abs(x1)) * cos(3 * z)"])
        written["target"] |= {"kind": "formula", "formula": draw(formulas)}
    return written


@st.composite
def specs(draw):
    inputs, units = draw(st.integers(1, 6)), draw(st.integers(1, 8))
    other = {"units": 3, "centres": "gaussian", "widths": draw(scales(0.3, 8))}
    methods = draw(some(st.sampled_from(["exact", "splitting", "langevin", "metropolis"])))
    temperatures = scales(1e-4, 300)
    if set(methods) <= {"exact", "splitting"}:
        temperatures |= st.just(0)
    ensembles = ["quenched", *["high_t"] * (methods != ["splitting"] and draw(st.booleans()))]
    return {
        "seed": draw(st.integers(0, 999)),
        "student": {"inputs": inputs, "units": units, "widths": draw(scales(0.1, 15))},
        "target": draw(st.sampled_from([{}, other, {"kind": "linear"}]))
        | {"noise": draw(st.just(0) | scales(0.01, 1))},
        "prior": {"weights": draw(scales(0.1, 100) | st.just(math.inf))},
        "sweep": {
            "examples": draw(some(st.integers(1, 2 * units + 2) | st.integers(20, 300))),
            "temperature": draw(some(temperatures)),
            "training_sets": draw(st.sampled_from([40, 1, 5, 12, 27, 100])),
            "methods": methods,
            "ensembles": ensembles,
        },
    }


def check(written, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        spec = simulate.load_spec(written)
        run(spec, folder)
        rows = analysis.write_report(folder).summary.dropna(subset="eps_g_se")
        assert set(rows["status"]) <= {"ok"}
        for row in rows.itertuples():
            point = {"ensembles": row.ensemble, "examples": row.P, "temperature": row.T}
            if row.ensemble == "high_t":
                point |= {"methods": "exact", "training_sets": 2}
            else:
                point |= {"methods": "splitting", "training_sets": 300}
            long = run(simulate.load_spec(spec, {"seed": 1000, "sweep": point}))["eps_g"]
            freedom = row.training_sets - 1 or 100  # one repeat of a chain has its own error
            allowed = stats.t.isf(FAR / 2, freedom) * np.hypot(row.eps_g_se, long.sem())
            miss = abs(row.eps_g - long.mean(skipna=False))
            assert miss <= allowed + 1e-9 * row.eps_g, row[:11]


HUGE_ERRORS = {  # beyond 1e100, where the ticks of a log axis overflow
    "student": {"inputs": 6, "units": 1, "widths": 0.11},
    "target": {"kind": "linear", "noise": 0.11},
    "prior": {"weights": math.inf},
    "sweep": {"examples": 100, "temperature": [1, 1.01], "training_sets": 27}
    | {"methods": ["exact", "splitting"], "ensembles": ["quenched", "high_t"]},
    "seed": 799,
}


@pytest.mark.slow
def test_huge_errors_get_a_true_report(tmp_path):
    check(HUGE_ERRORS, tmp_path)


@pytest.mark.slow
@settings(max_examples=6, suppress_health_check=[HealthCheck.too_slow])
@given(written=specs())
def test_a_random_spec_gets_a_true_report(tmp_path_factory, written):
    check(written, tmp_path_factory.mktemp("run"))


@pytest.mark.slow
@settings(max_examples=12, suppress_health_check=[HealthCheck.too_slow])
@given(written=beyond_the_paper())
def test_so_does_one_with_other_inputs_targets_and_units(tmp_path_factory, written):
    check(written, tmp_path_factory.mktemp("run"))
