"""Pooled draws, the mean predictor, the evidence, and the choice between settings."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats

import analysis
import theory
from analysis.cli import main
from analysis.predictions.theory import averaged
from analysis.report.settings import best_settings
from simulate import fixed_basis, load_spec
from tests.support import EXPECTED, SMALL_STUDY, awkward, case, draw_set, run, summary_of


@pytest.fixture(scope="module")
def study():
    study = load_spec(SMALL_STUDY, {"sweep.draws": 4})
    samples = run(study)
    return study, samples, analysis.summarise(study, samples)


def test_each_draw_has_its_own_runs_summary_and_the_pool_is_their_mean(study):
    spec, samples, pooled = study
    by_draw, labels = analysis.summarise(spec, samples, by_draw=True), ["student.widths", "draw"]
    own = by_draw.query("`student.widths` == 1.5 and draw == 2")
    own = own.drop(columns=[*labels, "draw_share"])
    own, alone = own.reset_index(drop=True), summary_of(spec.experiments[6].spec)
    # Its pilot is briefer, and may judge a tail otherwise where that is a near thing.
    is_judged_alike = own["heavy_tails"] == alone["heavy_tails"]
    assert is_judged_alike.any()
    assert_frame_equal(own[is_judged_alike], alone[is_judged_alike])
    assert_frame_equal(own[["eps_g", "eps_bayes", "eps_t"]], alone[["eps_g", "eps_bayes", "eps_t"]])

    columns, point = ["eps_g", "eps_bayes", "eps_0", "cavity"], ["student.widths", "P"]
    means = by_draw.groupby(point)[columns].mean()
    assert_frame_equal(pooled.set_index(point)[columns], means)
    assert_frame_equal(
        analysis.theory_table(spec).set_index(point)[columns[2:]], means[columns[2:]]
    )
    ok = pooled.set_index(point).query("status == 'ok'")
    assert len(ok) >= 2
    assert (ok["eps_g_se"] >= by_draw.groupby(point)["eps_g"].sem()[ok.index] * (1 - 1e-12)).all()
    assert set(pooled["draws"]) == {4}


def test_the_reference_mean_predictor_and_evidence_by_every_method():
    methods = ["splitting", "exact", "langevin", "metropolis", "mala", "hmc"]
    spec = case("noisy", sweep={"examples": 64, "methods": methods, "training_sets": 100})
    summary = summary_of(spec)
    for column in "eps_bayes", "log_evidence":
        wanted = EXPECTED.query("case == 'noisy' and column == @column").iloc[0]
        error = np.hypot(summary[f"{column}_se"], wanted["se"])
        assert ((summary[column] - wanted["value"]).abs() < 4 * error).all()
    assert ((summary["eps_g"] - summary["eps_bayes"]) > 10 * summary["eps_bayes_se"]).all()
    assert summary["cavity_eps_bayes"][0] == pytest.approx(summary["eps_bayes"][0], rel=0.1)


def test_the_evidence_is_the_gaussian_density_of_the_labels():
    spec = case("noisy", sweep={"examples": 12, "methods": "exact", "training_sets": 1})
    inputs, labels = draw_set(spec, 0, 12)
    features = fixed_basis(spec).features(inputs)
    density = stats.multivariate_normal(cov=9 * features @ features.T + 0.04 * np.eye(12))
    assert summary_of(spec)["log_evidence"][0] == pytest.approx(density.logpdf(labels), rel=1e-9)


@given(st.integers(1, 7) | st.integers(12, 40))
def test_at_zero_temperature_the_mean_predictor_is_the_minimum_norm_fit(size):
    sweep = {"examples": size, "temperature": 0, "methods": "exact", "training_sets": 1}
    spec = case("noisy", sweep=sweep)
    basis, (inputs, labels) = fixed_basis(spec), draw_set(spec, 0, size)
    weights = np.linalg.lstsq(basis.features(inputs), labels)[0]
    assert run(spec)["eps_bayes"][0] == pytest.approx(basis.error(weights), rel=1e-6)


def test_the_evidence_picks_the_variance_of_the_noise():
    sweep = {"examples": 512, "temperature": [0.02, 0.03, 0.04, 0.055, 0.08], "methods": "exact"}
    spec = case("noisy", sweep=sweep)
    samples = run(spec)
    ranks = analysis.rank_settings(samples, analysis.summarise(spec, samples), "log_evidence")
    assert (ranks["T"][0], ranks["tied"].sum()) == (pytest.approx(spec.target.noise**2), 1)


def test_with_the_target_held_its_own_width_wins_and_differences_are_paired():
    sweep = {"examples": 256, "temperature": 0.01}
    spec = awkward(
        "inherited-widths",
        target={"follow": False},
        sweep=sweep,
        vary={"student.widths": [0.5, 1, 2]},
    )
    samples = run(spec)
    ranks = analysis.rank_settings(samples, analysis.summarise(spec, samples))
    assert ranks["student.widths"][0] == 1
    by_set = samples.pivot(index="set", columns="student.widths", values="eps_bayes")
    difference = by_set[ranks["student.widths"][1]] - by_set[1]
    assert ranks["behind"][1] == pytest.approx(difference.mean())
    assert ranks["behind_se"][1] == pytest.approx(difference.sem())


@pytest.mark.parametrize("name", ["high_t_prior", "asymptotic", "annealed", "replica", "cavity"])
def test_each_theorys_mean_predictor_at_large_p(name):
    """Least squares on noisy labels has the excess k s² / 2P, which the high-T limit leaves out."""
    basis = fixed_basis(case("noisy", prior={"weights": 100}))
    found = getattr(theory, name)(basis, 10**5, 0.04).eps_bayes
    expected = 8 * 0.04 / 2e5
    assert found == pytest.approx(0 if name == "high_t_prior" else expected, abs=0.01 * expected)


def test_a_studys_report(tmp_path, capsys):
    spec = load_spec(SMALL_STUDY, {"sweep.draws": 3, "sweep.examples": [64, 256]})
    (tmp_path / "in.toml").write_text(spec.to_toml())
    assert main(["run", str(tmp_path / "in.toml"), "--out", str(tmp_path / "run")]) == 0
    said, page = (
        " ".join(capsys.readouterr().out.split()),
        (tmp_path / "run/report.html").read_text(),
    )
    summary, by_draw = (pd.read_csv(tmp_path / "run" / f"{n}.csv") for n in ("summary", "by_draw"))
    assert (len(summary), len(by_draw)) == (4, 12)
    best = summary.query("P == 256").nsmallest(1, "eps_bayes")["student.widths"].item()
    assert f"error is least with student.widths = {best}," in said
    assert re.search(r"The draws make \d+%", page)
    assert "The evidence picks" in said
    assert "for this network only" not in page
    figures = re.findall(r'<figure id="([^"]+)"', page)
    assert figures[0] == "mean-predictor-by-student-widths"
    assert sorted(figures) == sorted(path.stem for path in tmp_path.glob("run/figures/*.png"))
    assert (tmp_path / "run/figures/generalisation-by-student-widths.pdf").exists()
    assert analysis.load_runs(tmp_path / "run")["eps_g"].tolist() == pytest.approx(summary["eps_g"])


def test_mirror_images_cannot_be_told_apart(tmp_path):
    spec = {
        "target": {"centres": [[0.0]], "weights": [1.0], "widths": 1},
        "sweep": {"examples": 256, "temperature": 0.1, "methods": "exact"},
        "vary": {"student.centres": [[[0.5]], [[-0.5]]]},
    }
    run(spec, tmp_path)
    said = " ".join(analysis.write_report(tmp_path).verdict)
    assert "no clear margin" in said
    assert "for this network only" in said


def ranked(spec, by=None):
    samples = run(spec)
    return analysis.rank_settings(samples, analysis.summarise(spec, samples), by), samples


@pytest.mark.slow
def test_a_setting_that_is_far_worse_in_every_draw_is_not_tied():
    spec = awkward("worst-is-tied", sweep={"examples": 128})
    ranks, samples = ranked(spec)
    keys = ["student.widths", "student.units"]
    by_draw = samples.groupby([*keys, "draw"])["eps_bayes"].mean().unstack()
    ranks = ranks.set_index(keys).dropna(subset="behind")
    logs = np.log(by_draw / by_draw.loc[ranks.index[0]]).loc[ranks.index[1:]]
    chances = pd.Series(stats.ttest_1samp(logs, 0, axis=1).pvalue, logs.index)
    assert ranks["eps_bayes"].iloc[-1] > 10 * ranks["eps_bayes"].iloc[0]
    assert not ranks["tied"].iloc[-1]
    assert ranks["tied"][chances.index[chances > 0.05]].all()


def test_equal_settings_are_told_apart_no_more_often_for_being_many():
    """Twelve settings get errors of one distribution, at each of many P."""
    changes = {"sweep.examples": [*range(200, 220)], "sweep.ensembles": "high_t"}
    spec = load_spec(SMALL_STUDY, changes | {"vary.student.widths": np.linspace(1, 2, 12)})
    samples = run(spec)
    noise = 0.01 * np.random.default_rng(0).normal(size=len(samples))
    summary = analysis.summarise(spec, samples)
    samples["eps_g"] = 1 + noise
    means = samples.groupby(["student.widths", "P"], sort=False)["eps_g"].mean()
    summary["eps_g"] = means.to_numpy()
    ranks = analysis.rank_settings(samples, summary, "eps_g")
    one_at_a_time = ranks["behind"] > stats.t.ppf(0.975, 19) * ranks["behind_se"]
    assert (~ranks["tied"]).mean() < 0.05 < one_at_a_time.mean()


def test_with_data_the_settings_are_ranked_on_held_out_rows():
    sweep = {"examples": 150, "temperature": 0.1, "methods": "exact", "training_sets": 50}
    ranks, samples = ranked(case("table", sweep=sweep, vary={"student.widths": [1, 2]}))
    means = samples.groupby(["ensemble", "student.widths"])["eps_bayes"].mean()
    assert list(ranks["eps_bayes"]) == pytest.approx(sorted(means["held_out"]))
    assert list(ranks["eps_bayes"]) != pytest.approx(sorted(means["quenched"]), rel=0.01)


def test_an_evidence_that_rare_sets_dominate_is_not_ranked():
    spec = awkward("outlier-trained-on", vary={"student.widths": [1, 1.5]})
    assert ranked(spec, "log_evidence")[0]["behind"].isna().all()
    assert ranked(spec, "eps_g")[0]["behind"].notna().all()


def test_a_theory_that_one_draw_lacks_has_no_mean_over_the_others():
    draws = pd.DataFrame(
        {
            "member": 0,
            "P": 8,
            "T": 1.0,
            "eps_0": [1.0, 2.0],
            "cavity": [1, np.nan],
            "notes": [(), ()],
        }
    )
    (row,) = averaged(draws.assign(eps_0_se=np.nan)).itertuples()
    assert (row.eps_0, np.isnan(row.cavity)) == (1.5, True)
    (on_nodes,) = averaged(draws.assign(eps_0_se=[2.0, 4.0])).itertuples()
    assert on_nodes.eps_0_se == pytest.approx(np.hypot(row.eps_0_se, 3))  # draws share their nodes


@pytest.mark.parametrize(("t", "tied"), [(4.0, True), (4.6, False)])
def test_three_draws_are_compared_by_students_t_on_two_degrees_of_freedom(t, tied):
    """Whose 95% point is 4.3, however many the sets."""
    sweep = {"examples": 64, "draws": 3, "ensembles": "high_t"}
    spec = load_spec(SMALL_STUDY, {"sweep": sweep})
    samples = run(spec)
    summary = analysis.summarise(spec, samples).assign(eps_g=[1.0, 2.0])
    log_ratios = 0.1 * (samples["draw"] - 1 + t / 3**0.5) * (samples["student.widths"] == 1.5)
    samples["eps_g"] = 10.0 ** samples["draw"] * np.exp(log_ratios)
    second = analysis.rank_settings(samples, summary, "eps_g").iloc[1]
    assert (second["t_statistic"], second["tied"]) == (pytest.approx(t), tied)


def test_an_evidence_that_is_far_behind_in_every_draw_is_not_tied(study):
    _, samples, summary = study
    behind = np.take([10, 15, 20, 300], samples["draw"]) * (samples["student.widths"] == 0.7)
    samples = samples.assign(log_z=-behind)
    summary = summary.assign(log_evidence=summary["student.widths"], log_evidence_se=1.0)
    ranks = analysis.rank_settings(samples, summary, "log_evidence")
    assert list(ranks["tied"]) == [True, False] * 2
    assert list(ranks["behind_se"][::2]) == [0, 0]
    assert stats.ttest_1samp([10, 15, 20, 300], 0).pvalue > 0.05


def test_the_only_setting_with_an_error_bar_is_not_called_the_best(study):
    spec, samples, _ = study
    samples = samples.assign(status=np.where(samples["student.widths"] == 0.7, "unmixed", "ok"))
    said = next(best_settings(samples, analysis.summarise(spec, samples)))
    assert "no setting can be called the best, since only student.widths = 1.5" in said.text
