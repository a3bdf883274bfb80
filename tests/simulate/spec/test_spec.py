import math
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulate import SpecError, load_spec
from simulate.loading.resolving import DECLARED
from simulate.presets import PRESETS
from tests.support import case, run

CLEAN = """seed = 3
[student]
centres = [[0.5, 1.0], [-1.0, 0.25]]
widths = [1.5, 1.5]
[target]
kind = "rbf"
[sweep]
examples = [1000]
temperature = [0.5]
methods = ["exact"]
"""
BASE = tomllib.loads(CLEAN)


def problems(source=BASE, **tables):
    with pytest.raises(SpecError) as caught:
        load_spec(source, tables)
    return caught.value.problems


@pytest.mark.parametrize("name", PRESETS)
def test_a_resolved_spec_resolves_to_itself(name):
    spec = load_spec(name)
    assert load_spec(tomllib.loads(spec.to_toml())) == spec


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("centres", "centers"),
        CLEAN.upper(),
        CLEAN.replace("[1000]", "1e3").replace("[0.5]", "0.5").replace("[1.5, 1.5]", "1.5"),
        CLEAN.replace('["exact"]', '"Exact"'),
    ],
)
def test_files_as_people_write_them(tmp_path, text):
    (tmp_path / "spec.toml").write_bytes(text.encode())
    assert load_spec(tmp_path / "spec.toml") == load_spec(BASE)


def test_arrays_and_ranges_serve_as_lists():
    spec = load_spec(
        BASE,
        {
            "sweep.examples": range(10, 30, 10),
            "student.widths": np.float64(1.5),
            "seed": np.int64(3),
        },
    )
    assert spec == load_spec(BASE, {"sweep.examples": np.array([10, 20])})


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"sweep": {"temperature": [1, -0.5]}}, "entry 2 has -0.5"),
        ({"sweep": {"temperature": math.nan}}, "sweep.temperature = nan: expected"),
        ({"sweep": {"examples": 2.5}}, "sweep.examples = 2.5: expected different whole numbers"),
        ({"sweep": {"examples": [8, 8]}}, "a value is repeated"),
        ({"sweep": {"examples": 1e13}}, "1,000,000,000,000"),
        ({"sweep": {"training_sets": True}}, "sweep.training_sets = true: expected a whole number"),
        ({"sweep": {"trainig_sets": 5}}, "did you mean sweep.training_sets?"),
        ({"sweep": {"steps": 50}}, "did you mean sampler.steps?"),
        ({"swep": {"examples": 5}}, "did you mean sweep.examples?"),
        ({"sweep": {"methods": "nuts"}}, '"hmc"'),
        (
            {"sweep": {"methods": "mala", "temperature": 0}},
            'T = 0 needs a fixed basis and the method "exact"',
        ),
        ({"sweep": {"alpha": [1, 1.1]}}, "this gives P = [2, 2]"),
        ({"sweep": {"alpha": 1, "examples": 5}}, "not both"),
        ({"student": {"widths": 0}}, "student.widths = 0: expected a positive number"),
        ({"student": {"widths": [1, 2, 3]}}, "has 3 values, but student.units is 2"),
        ({"student": {"units": 3}}, "has 2 rows, but student.units is 3"),
        ({"student": {"units": 1e6}}, "from 1 to 4,000"),
        ({"student": {"centres": [[0, 1], [2]]}}, "row 2 has 1 numbers, but row 1 has 2"),
        ({"student": {"centres": [[0, 1], [2, math.inf]]}}, "entry 2 has inf"),
        ({"student": {"centres": [0, 1]}}, "Write rows"),
        ({"student": {"centres": "grid", "inputs": 2, "units": 2}}, "needs n^2 units"),
        ({"student": {"centres": "gausian"}}, '"gaussian", "grid"'),
        (
            {"student": {"adapt": "centres"}, "sweep": {"methods": "exact"}},
            '"exact" needs a fixed basis',
        ),
        ({"target": {"centres": [[0.0]]}}, "has 1 columns, but student.inputs is 2"),
        ({"target": {"weights": [1]}}, "has 1 values, but target.units is 2"),
        ({"target": {"units": 5}}, "give target.centres"),
        ({"target": {"kind": "linear", "gamma": [1]}}, "has 1 values, but student.inputs is 2"),
        ({"target": {"gamma": [1, 2]}}, 'only for target.kind = "linear"'),
        ({"sampler": {"precondition": 1}}, "true or false"),
        ({"sampler": {"tempering": True}}, "only one mode"),
        ({"prior": 3}, "expected a table"),
    ],
)
def test_a_mistake_gets_one_clear_message(tables, message):
    (problem,) = problems(**tables)
    assert message in problem


@pytest.mark.parametrize("key", ["weights", "centres", "log_widths"])
def test_an_adaptive_basis_refuses_a_flat_prior(key):
    assert problems("adaptive", prior={key: "Infinity"})
    (problem,) = problems("adaptive", prior={key: math.inf})
    assert problem.startswith(f"prior.{key} = inf: a flat prior is improper")


def test_one_chain_cannot_judge_an_adaptive_network():
    assert "stuck in a mode" in problems("adaptive", sampler={"chains": 1})[0]


def test_all_mistakes_are_listed_at_once():
    found = problems(
        student={"widths": [1, 2, 3]}, target={"weights": [1], "nois": 1}, sweep={"temperature": -1}
    )
    assert sorted(problem.split()[0] for problem in found) == [
        "student.widths",
        "sweep.temperature",
        "target.nois",
        "target.weights",
    ]
    assert len(problems({})) == 4


JUNK = st.recursive(
    st.booleans()
    | st.integers(-3, 5)
    | st.floats()
    | st.sampled_from(["grid", "gaussian", "linear", "centres", "", "."]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("key", DECLARED)
@given(value=JUNK)
def test_any_value_gives_a_sound_spec_or_a_spec_error(key, value):
    try:
        spec = load_spec(BASE, {key: value})
    except SpecError as error:
        assert all(problem.split()[0].rstrip(":") in DECLARED for problem in error.problems)
    else:
        assert load_spec(tomllib.loads(spec.to_toml())) == spec


def test_alpha_and_alpha_beta_count_the_adapted_parameters():
    spec = load_spec("adaptive", {"sweep.alpha": [2, 10.1], "sweep.alpha_beta": 4})
    assert spec.grid == [(16, 0.5), (81, 81 / 32)]


def test_each_key_draws_from_its_own_stream():
    first, second = load_spec("unrealizable"), load_spec("unrealizable", {"student.units": 12})
    assert first.target == second.target
    assert first.student.centres == second.student.centres[:8] != first.target.centres
    assert first.student != load_spec("unrealizable", {"seed": 2}).student


def test_changing_the_kind_of_target_drops_the_old_kinds_keys():
    assert load_spec("unrealizable", {"target.kind": "linear"}).target.weights is None
    assert load_spec("linear", {"target.kind": "rbf"}).target.gamma is None


def test_making_a_presets_basis_adapt_drops_its_fixed_basis_methods():
    assert "splitting" in load_spec("realizable").sweep.methods
    spec = load_spec("realizable", {"student.adapt": ["weights", "centres"]})
    assert spec.sweep.methods == ("hmc",)


def test_a_grid_of_centres():
    spec = load_spec("realizable", {"student.centres": "grid", "student.units": 9})
    assert spec.student.centres[:4] == ((-2, -2), (-2, 0), (-2, 2), (0, -2))
    assert spec.target.centres == spec.student.centres


@pytest.mark.parametrize(
    ("name", "sweep", "key"),
    [
        ("adaptive-one-unit", {"examples": 1e12}, "sweep.examples"),
        ("realizable", {"training_sets": 1e8, "examples": range(1, 2000)}, "sweep.training_sets"),
    ],
)
def test_a_sweep_past_the_machines_memory_is_refused_before_any_work(tmp_path, name, sweep, key):
    with pytest.raises(SpecError, match=f"GB: lower {key}"):
        run(case(name, sweep=sweep), tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_counts_that_rounding_has_moved_are_whole_numbers():
    spec = load_spec(BASE, {"sweep.examples": np.geomspace(8, 1024, 8)})
    assert spec.sweep.examples == tuple(2**power for power in range(3, 11))
