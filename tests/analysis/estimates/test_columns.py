"""A table has the columns that can apply to its spec, and no others."""

import pandas as pd
import pytest

import analysis
import simulate
from tests.support import SMALL_STUDY, case, follow, run

FEW = {"training_sets": 40, "examples": 200, "temperature": 0.1}
SHORT = {"steps": 400}
# Those that are empty when all is well.
WORDS = {"advice", "heavy_tails", "theory_note", "free_energy_note", "eps_loo_note"}


def empty_in(table):
    """An error bar stays with its mean, even where that is exact."""
    empty = {name for name in table if table[name].isna().all()} - WORDS
    return {name for name in empty if name.removesuffix("_se") not in {*table} - empty}


@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("realizable", {"sweep": FEW | {"methods": ["exact", "langevin", "splitting"]}}),
        ("unrealizable", {"sweep": FEW | {"methods": "exact", "criteria": True}}),
        ("noisy", {"sweep": FEW | {"methods": ["exact", "hmc"], "temperature": 0}}),
        ("noisy", {"sweep": FEW | {"methods": "hmc", "ensembles": "high_t"}}),
        ("uniform-matern", {"sweep": FEW | {"methods": "exact"}, "inputs": {"nodes": 2**14}}),
        ("table", {"sweep": FEW | {"methods": "exact"}}),
        ("table", {"sweep": FEW | {"methods": "exact", "ensembles": "held_out"}}),
        ("adaptive-one-unit", {"sweep": FEW | {"methods": "hmc"}, "sampler": SHORT}),
    ],
)
def test_no_column_is_empty_throughout(name, tables):
    spec = case(name, **tables)
    samples = run(spec)
    summary = analysis.summarise(spec, samples)
    assert set(summary["status"]) == {"ok"}
    assert not empty_in(samples)
    blurred = set(summary.filter(regex=r"_q\d\d$")) if "sampler" in tables else set()
    assert empty_in(summary) <= blurred  # by the noise of such short chains
    assert not empty_in(analysis.theory_table(spec))


@pytest.mark.parametrize("methods", [["exact"], ["exact", "langevin"], ["sgd"]])
def test_nor_is_any_in_time(methods):
    spec = case("in-time", sweep=FEW, dynamics={"times": [10], "methods": methods})
    paths = follow(spec)
    assert empty_in(paths) <= {"rate_limit"}  # which is worked out only near the limit
    assert not empty_in(analysis.summarise_dynamics(spec, paths, run(spec)))


def test_luck_removes_no_column():
    def columns_at(examples, sets):
        sweep = {"methods": "exact", "examples": examples, "training_sets": sets}
        spec = case("rare-peak", sweep=sweep)
        summary = analysis.summarise(spec, run(spec))
        return set(summary["status"]), list(summary)

    (sound, columns), (flagged, others) = columns_at(512, 50), columns_at(8, 1)
    assert (sound, flagged) == ({"ok"}, {"heavy_tail"})
    assert columns == others


def test_pandas_finds_every_column_of_a_study_in_its_folder(tmp_path):
    """It takes them from the first part, which here is stored before the second case is added."""
    plain = {"student.widths": 1.2, "sweep.training_sets": 2, "cases.plain": {"seed": 3}}
    run(simulate.load_spec(SMALL_STUDY, plain), tmp_path)
    more = {"cases.more": {"sweep.methods": "hmc", "sweep.criteria": True}}
    samples = run(simulate.load_spec(SMALL_STUDY, plain | more), tmp_path)
    assert samples[["acceptance", "eps_loo"]].notna().any().all()
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "samples")[list(samples)], samples)
