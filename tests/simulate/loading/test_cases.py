"""[cases]: keys that change together."""

import tomllib

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import analysis
import simulate
from simulate import SpecError, load_spec
from tests.support import SMALL_STUDY, run

PLAIN = {name: table for name, table in SMALL_STUDY.items() if name != "vary"}
CASES = {
    "Few, wide": {"student.units": 2, "student": {"widths": 2.0}},
    "many": {"student.units": 8, "prior.weights": 1},
}


def with_cases(cases=CASES, **changes):
    return load_spec(PLAIN | {"cases": cases}, changes)


def test_cases_combine_with_vary_and_draws_and_each_is_its_own_spec():
    study = with_cases(**{"vary.target.noise": [0, 0.3], "sweep.draws": 2})
    labels = [tuple(member.labels.values()) for member in study.experiments]
    assert labels == [(case, s, draw) for case in CASES for s in (0, 0.3) for draw in (0, 1)]
    alone = load_spec(PLAIN, CASES["many"] | {"target.noise": 0.3})
    assert study.experiments[6].spec == alone


def test_a_study_of_cases_survives_its_own_text():
    study = with_cases(**{"sweep.draws": 2})
    assert load_spec(tomllib.loads(study.to_toml())) == study


def test_a_change_reaches_every_case_or_the_one_that_it_names():
    everywhere = with_cases(**{"student.units": 5})
    assert [member.spec.student.units for member in everywhere.experiments] == [5, 5]
    in_one = with_cases(**{"cases.many.student.units": 6})
    assert [member.spec.student.units for member in in_one.experiments] == [2, 6]
    assert in_one.experiments[1].spec.prior.weights == 1


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        ({"cases": {}}, "a table for each case"),
        ({"cases": ["a", "b"]}, "a table for each case"),
        ({"cases": {"student.units": 3}}, "a named table of keys"),
        ({"cases": {"a": {"student.unit": 3}}}, r"cases\.a: .*did you mean student\.units"),
        ({"cases": {"a": {}, "b": {"student.units": 0}}}, "student.units = 0"),
        ({"cases": {"a": {"vary.seed": [1, 2]}}}, "cannot hold"),
        ({"cases": CASES, "vary": {"student.units": [2, 3]}}, r"under \[vary\] too"),
    ],
)
def test_bad_cases_are_refused_with_their_place(tables, said):
    with pytest.raises(SpecError, match=said):
        load_spec(PLAIN | tables)


def test_a_folder_takes_one_more_case(tmp_path):
    run(with_cases(), tmp_path)
    more = with_cases(CASES | {"third": {"student.widths": 0.8}})
    assert_frame_equal(run(more, tmp_path), run(more), check_exact=True)
    assert simulate.load_run(tmp_path)[0] == more


@pytest.mark.slow
def test_a_fixed_basis_and_an_adaptive_network_get_a_paired_ranking_and_one_report(tmp_path):
    spec = {
        "seed": 1,
        "student": {"inputs": 1},
        "target": {"weights": [1.5], "centres": [[0.3]], "widths": 0.7, "noise": 0.1},
        "sweep": {"examples": [64, 128], "temperature": 0.01, "training_sets": 20},
        "sampler": {"tempering": False},
        "cases": {
            "fixed": {"student.centres": [[-1], [0], [1]], "sweep.methods": "exact"},
            "adaptive": {"student.units": 1, "student.adapt": ["weights", "centres", "widths"]},
        },
    }
    samples = run(spec, tmp_path)
    summary, verdict = analysis.write_report(tmp_path)
    assert set(summary["q"]) == {3}
    assert list(pd.read_csv(tmp_path / "summary.csv")["case"].unique()) == ["fixed", "adaptive"]
    ranks = analysis.rank_settings(samples, summary, "eps_g").query("P == 128")
    by_set = samples.query("P == 128").pivot(index="set", columns="case", values="eps_g")
    behind = by_set["fixed"] - by_set["adaptive"]
    assert list(ranks["case"]) == ["adaptive", "fixed"]
    assert list(ranks.iloc[1][["behind", "behind_se"]]) == pytest.approx(
        [behind.mean(), behind.sem()]
    )
    assert "is least with case = adaptive" in verdict[0]
    assert (tmp_path / "figures" / "generalisation-by-case.pdf").exists()
