"""Random legal specs and studies, resolved, stored, read back, grown and overridden."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import analysis
import simulate
from simulate import SpecError, load_spec
from simulate.spec.study import as_study
from tests.support import run

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RANDOM.normal(size=60), "b": RANDOM.normal(3, 2, size=60)})
TABLE = TABLE.assign(
    site=np.arange(60) % 6 * 1.5, y=np.sin(TABLE["a"]) + RANDOM.normal(0, 0.1, size=60)
)
TABLE.loc[::13, "b"] = 4.5

SWEEP = {"sweep.examples": [12], "sweep.temperature": [0.1], "sweep.training_sets": 2}
# The values that each key may take. Its default comes first, wherever it has one.
OF_ANY = {
    "seed": [0, 7],
    "student.units": [3, 4],
    "student.widths": [1, 1.7],
    "student.kernel": ["gaussian", "laplace"],
    "student.scales": [1, 2],
    "student.adapt": [["weights"], ["centres"]],
    "prior.kind": ["independent", "kernel"],
    "prior.weights": [10, 2],
    "sweep.criteria": [False, True],
    "sweep.examples": [[12], [8, 16]],
    "sweep.temperature": [[0.1], [50]],
    "sampler.chains": [4, 2],
}
OF_A_RULE = {
    "inputs.covariance": [1, [1, 4]],
    "inputs.means": [0, 3, [[-1, 0], [1, 0]]],
    "student.centres": ["inputs", "gaussian", "pivoted"],
    "target.kernel": ["gaussian", "matern32"],
    "target.scales": [1, [1, 3]],
    "target.units": [2, 3],
    "target.noise": [0, 0.1],
    "target.follow": [True, False],
}
OF_A_TABLE = {
    "data.missing_values": [[], [4.5]],
    "data.groups": ["site"],
    "data.ignore": [[], ["b"]],
    "data.standardise": [True, False],
    "student.tune": [False, True],
    "student.centres": ["kmeans", "rows"],
}
RULE = {"student.inputs": 2, "student.units": 3, "inputs.nodes": 1024} | SWEEP
DATA = {"data.table": TABLE, "data.label": "y", "data.missing": "drop", "student.units": 3} | SWEEP
TUNED = {name: DATA[name] for name in DATA if name not in ("student.units", "sweep.temperature")}


def some_keys(choices, most):
    names = st.lists(st.sampled_from(sorted(choices)), max_size=most, unique=True)
    return names.flatmap(
        lambda own: st.fixed_dictionaries({name: st.sampled_from(choices[name]) for name in own})
    )


@st.composite
def documents(draw, *, studies):
    """A spec's keys, and the choices that suit it."""
    base = draw(st.sampled_from([RULE, RULE, DATA, TUNED]))
    choices = OF_ANY | (OF_A_RULE if base is RULE else OF_A_TABLE)
    keys = base | draw(some_keys(choices, 5))
    if studies and draw(st.booleans()):
        varied = draw(st.sampled_from(sorted(choices.keys() - {"target.follow", "data.groups"})))
        keys = {name: keys[name] for name in keys if name != varied}
        keys |= {f"vary.{varied}": choices[varied], "sweep.draws": draw(st.sampled_from([1, 2]))}
        keys |= {"target.follow": draw(st.booleans())} if base is RULE else {}
    return keys, choices


def loaded(source, overrides=None):
    """The spec, or None if it is refused."""
    try:
        return load_spec(source, overrides)
    except SpecError:
        return None


def specs_of(spec):
    return [member.spec for member in as_study(spec).experiments]


@settings(max_examples=30)
@given(documents(studies=True))
@pytest.mark.slow
def test_a_stored_run_reads_back_as_it_was_run_and_grows(tmp_path_factory, document):
    keys, _ = document
    spec = loaded(keys | {"sweep.methods": "exact"})
    assume(spec)
    folder = tmp_path_factory.mktemp("run")
    first = {name: value[:1] for name, value in keys.items() if name.startswith("vary.")}
    smaller = loaded(keys | first | {"sweep.methods": "exact", "sweep.training_sets": 1})
    if smaller and specs_of(smaller)[0].scenario == specs_of(spec)[0].scenario:
        run(smaller, folder)
    samples = run(spec, folder)
    assert_frame_equal(samples, run(spec))

    stored, stored_samples = simulate.load_run(folder)
    assert stored == spec == load_spec(folder / "spec.toml")
    assert_frame_equal(stored_samples, samples)
    assert [each.given for each in specs_of(stored)] == [
        tomllib.loads(each.to_toml())["origin"]["given"] for each in specs_of(spec)
    ]
    assert len(analysis.summarise(stored, stored_samples))


@settings(max_examples=150)
@given(documents(studies=False), st.data())
def test_overriding_a_resolved_spec_leaves_nothing_stale(tmp_path_factory, document, data):
    """It gives what the same change to the first spec does, but for what is documented to stay."""
    keys, choices = document
    spec = loaded(keys)
    assume(spec)
    changes = data.draw(some_keys(choices, 2))
    tables = {name.partition(".")[0] for name in changes}
    folder = tmp_path_factory.mktemp("spec")
    if spec.data:
        (folder / "table.parquet").write_bytes(spec.data.table.encode())
    (folder / "spec.toml").write_text(spec.to_toml(data_file="table.parquet"))
    now = loaded(spec, changes)
    assert loaded(folder / "spec.toml", changes) == now

    drawn_as_before = {name: changes[name] for name in changes if name != "seed"}
    if "student" in tables and spec.target:
        drawn_as_before = {"target.follow": keys.get("target.follow", False)} | drawn_as_before
    if afresh := loaded(keys, drawn_as_before):
        assert now.by_key() == afresh.by_key() | {"seed": changes.get("seed", spec.seed)}
    else:
        assert now is None


@given(documents(studies=False))
def test_a_key_at_its_resolved_value_changes_nothing(document):
    spec = loaded(document[0])
    assume(spec)
    assert load_spec(spec.by_key()) == spec
    assert load_spec(spec.by_key()).scenario.fingerprint == spec.scenario.fingerprint


def test_the_inputs_take_the_centres_with_them():
    spec = load_spec(RULE)
    moved = load_spec(spec, {"inputs.means": 20})
    np.testing.assert_allclose(moved.student.centres, np.add(spec.student.centres, 20))
    assert moved.target.centres == moved.student.centres


@pytest.mark.parametrize("line", ["missing_values = [4.5]", 'groups = "site"'])
def test_editing_a_runs_spec_is_overriding_it(tmp_path, caplog, line):
    keys = {"data.table": TABLE, "data.label": "y", "data.missing": "drop"} | SWEEP
    keys |= {"student.units": 3, "sweep.methods": "exact"}
    run(keys, tmp_path)
    path = tmp_path / "spec.toml"
    path.write_text(path.read_text().replace("[data]\n", f"[data]\n{line}\n"))
    edited = load_spec(path)
    assert edited == load_spec(keys, {"data": tomllib.loads(line)})
    assert edited.student != load_spec(keys).student
    assert "student.centres" in caplog.text


def test_a_key_that_is_edited_or_deleted_by_hand_is_heeded(tmp_path):
    spec = load_spec(RULE | {"target.noise": 0.1})
    text = spec.to_toml().replace("\nnoise = 0.1\n", "\n").replace("weights = 10.0", "weights = 3")
    (tmp_path / "edited.toml").write_text(text)
    assert load_spec(tmp_path / "edited.toml") == load_spec(RULE | {"prior.weights": 3})


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace('"student.units" = 3', '"student.units" = 5'),
        lambda text: text + "steps = 1000\n",
    ],
)
def test_an_edit_that_lands_in_the_origin_is_refused(tmp_path, edit):
    (tmp_path / "edited.toml").write_text(edit(load_spec(RULE).to_toml()))
    with pytest.raises(SpecError, match="origin"):
        load_spec(tmp_path / "edited.toml")


def test_a_key_that_is_not_kept_is_no_attribute():
    assert not hasattr(load_spec(RULE).sweep, "draws")


def test_a_check_of_a_later_release_does_not_shut_a_stored_table_out(tmp_path, monkeypatch):
    spec = load_spec(DATA | {"sweep.methods": "exact"})
    run(spec, tmp_path)
    monkeypatch.setattr("simulate.tables.checks._FEWEST_ROWS", 1000)
    assert load_spec(tmp_path / "spec.toml", {"sweep.training_sets": 3}).data == spec.data
    assert loaded(DATA) is None


def test_a_direction_that_the_formula_does_not_use_is_refused():
    with pytest.raises(SpecError, match=r"target\.gamma"):
        load_spec(RULE | {"target.formula": "x1", "target.gamma": [1, 2]})
