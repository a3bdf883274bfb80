"""What [vary], ranges and `sweep.draws` expand into, and what becomes of the target."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simulate
from simulate import SpecError, load_spec
from tests.support import ROOT, SMALL_STUDY

INHERITED = ROOT / "tests" / "awkward" / "inherited-widths.toml"
WIDTHS = {"vary": {"student.widths": [0.5, 1, 2]}}


def test_every_combination_and_draw_is_an_experiment():
    study = load_spec(SMALL_STUDY, {"vary.prior.weights": [1, 3, 10], "sweep.draws": 2})
    labels = [tuple(member.labels.values()) for member in study.experiments]
    assert labels == [(w, p, d) for w in (0.7, 1.5) for p in (1, 3, 10) for d in (0, 1)]
    for member in study.experiments:
        assert (member.spec.student.widths[0], member.spec.prior.weights) == (
            *member.setting.values(),
        )


def test_draw_0_is_the_plain_run_and_a_draw_is_the_same_for_every_setting():
    study = load_spec(SMALL_STUDY, {"sweep.draws": 3})
    assert study.experiments[0].spec == load_spec(SMALL_STUDY, {"student.widths": 0.7})
    drawn = [(each.spec.student.centres, each.spec.target) for each in study.experiments]
    assert drawn[:3] == drawn[3:]
    assert len({centres for centres, _ in drawn}) == len({target for _, target in drawn}) == 3
    assert {member.spec.seed for member in study.experiments} == {SMALL_STUDY["seed"]}


def test_draws_place_the_centres_of_a_table_again():
    study = load_spec("mackey-glass", {"student.units": 6, "sweep.draws": 2})
    assert len({member.spec.student.centres for member in study.experiments}) == 2


@given(st.floats(1e-6, 1e3), st.floats(1.5, 1e3), st.integers(2, 30), st.booleans())
def test_a_range_has_its_ends_and_even_steps(start, factor, points, linear):
    span = {"from": start, "to": start * factor, "points": points}
    span |= {"spacing": "linear"} if linear else {}
    values = np.array(load_spec("linear", {"sweep.temperature": span}).sweep.temperature)
    assert len(values) == points
    np.testing.assert_allclose(values[[0, -1]], [start, start * factor], rtol=1e-11)
    steps = np.diff(values if linear else np.log(values))
    np.testing.assert_allclose(steps, steps[0], rtol=1e-7)


def test_counts_in_a_range_are_rounded_and_given_once():
    spec = load_spec("linear", {"sweep.examples": {"from": 1, "to": 8, "points": 8}})
    assert spec.sweep.examples == (1, 2, 3, 4, 6, 8)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"vary.student.widths": [1, -2]}, "student.widths = -2"),
        ({"vary.student.width": [1, 2]}, "did you mean student.widths"),
        ({"vary.student.widths": []}, "a list of values"),
        ({"vary.student.widths": [1, 1.0]}, "repeated"),
        ({"vary.student.units": [4, 5], "student.centres": "grid"}, "student.units = 5"),
        ({"vary.prior.weights": {"from": 0, "to": 1, "points": 3}}, "positive ends"),
        ({"vary.prior.weights": {"from": 1, "to": 2}}, "points"),
        ({"vary.prior.weights": {"from": 1, "to": 2, "points": 2600}}, "5,000 experiments"),
        ({"sweep.draws": 2600}, "5,000 experiments"),
        ({"student.units": 4000, "student.inputs": 4, "sweep.draws": 2000}, "units × inputs"),
    ],
)
def test_a_bad_experiment_is_refused_before_any_work(tmp_path, changes, said):
    with pytest.raises(SpecError, match=said):
        simulate.run(load_spec(SMALL_STUDY, changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_draws_of_a_spec_with_nothing_to_draw_are_refused():
    with pytest.raises(SpecError, match="nothing is drawn"):
        load_spec(ROOT / "tests" / "reference" / "linear.toml", {"sweep.draws": 2})


def test_varying_the_student_moves_the_target_only_when_asked(caplog):
    with pytest.raises(SpecError, match=r"target\.widths would change too"):
        load_spec(INHERITED, WIDTHS)
    held = load_spec(INHERITED, WIDTHS | {"target.follow": False})
    assert {member.spec.target for member in held.experiments} == {load_spec(INHERITED).target}
    moved = load_spec(INHERITED, WIDTHS | {"target.follow": True})
    assert [member.spec.target.widths[0] for member in moved.experiments] == [0.5, 1, 2]
    assert not caplog.text

    assert load_spec(INHERITED, {"student.widths": 2}).target.widths[0] == 2
    assert "the target follows the student" in caplog.text


@pytest.mark.parametrize(
    ("change", "said"),
    [({"seed": 5}, "no centres or weights are drawn again"), ({"student.widths": 2}, "now unreal")],
)
def test_overriding_a_resolved_spec_says_what_does_not_follow(caplog, change, said):
    load_spec(load_spec("realizable"), change)
    assert said in caplog.text


def test_a_study_is_written_as_a_spec_that_gives_it_again(tmp_path):
    study = load_spec(SMALL_STUDY, {"sweep.draws": 2})
    (tmp_path / "again.toml").write_text(study.to_toml())
    assert load_spec(tmp_path / "again.toml") == study


def test_what_needs_one_experiment_says_how_to_choose_it():
    with pytest.raises(SpecError, match=r"experiments\[i\]"):
        simulate.train(SMALL_STUDY, 16, 0.1)
