"""dynamics.csv: its error bars, flags, stopping times and report."""

import math

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.cli import main
from simulate import load_spec
from tests.support import REFERENCE, SMALL_STUDY, case, follow, run


def dynamics_of(spec):
    return analysis.summarise_dynamics(spec, follow(spec), run(spec))


def early_stopping(sweep=None, **dynamics):
    return case("early-stopping", sweep={"methods": "exact"} | (sweep or {}), dynamics=dynamics)


def test_stopping_early_is_found_with_its_paired_gain():
    spec = early_stopping(times=[0, 30, 300, 3000, 1e7, 1e8], methods="exact")
    paths, samples = follow(spec), run(spec)
    dynamics = analysis.summarise_dynamics(spec, paths, samples)
    assert (dynamics["status"] == "ok").all()
    stop = analysis.stopping_times(dynamics).iloc[0]
    gains = samples["eps_g"] - paths.query("time == 300")["eps_g"].to_numpy()
    assert stop[["best_time", "pays", "unsettled", "settled"]].tolist() == [300, True, 3000, 1e7]
    assert stop[["gain", "gain_se"]].tolist() == pytest.approx([gains.mean(), gains.sem()])


def test_stopping_does_not_pay_where_there_is_nothing_to_overfit():
    spec = case("from-the-prior", sweep={"methods": "exact"}, dynamics={"times": [30, 1e5, 1e6]})
    spec = load_spec(spec, {"sweep.training_sets": 20, "dynamics.methods": "exact"})
    assert not analysis.stopping_times(dynamics_of(spec))["pays"].any()


@pytest.mark.parametrize(
    ("step", "time", "status"), [(None, 3, "ok"), (15, 3, "unmixed"), (25, 300, "diverged")]
)
def test_a_bias_beyond_the_error_bar_is_flagged(step, time, status):
    row = dynamics_of(early_stopping(times=time, step=step)).iloc[-1]
    assert (row["method"], row["status"]) == ("langevin", status)
    assert math.isnan(row["eps_g_se"]) == (status != "ok")


def test_one_set_has_neither_an_error_bar_nor_a_false_alarm(tmp_path):
    run(early_stopping({"training_sets": 1, "examples": 256, "temperature": 0.1}), tmp_path)
    assert "with no error bar" in analysis.write_report(tmp_path).verdict[0]
    rows = pd.read_csv(tmp_path / "dynamics.csv")
    assert "unmixed" not in set(rows["status"])
    assert rows["eps_g_se"].isna().all()


def test_with_nothing_random_the_error_bar_is_the_bias():
    sweep = {"temperature": 0, "ensembles": "high_t", "training_sets": 2}
    rows = dynamics_of(early_stopping(sweep, times=[3, 30], methods="langevin"))
    assert (rows["status"] == "ok").all()
    miss = (rows["eps_g"] - rows["high_t_prior"]).abs()
    assert rows["eps_g_se"].to_numpy() == pytest.approx(miss, rel=0.1)


def test_an_improper_point_has_early_means_and_no_late_ones():
    sweep = {"examples": 8, "temperature": 0.01, "training_sets": 100}
    spec = load_spec(
        early_stopping(sweep, times=[10, 1e12], methods="exact"), {"prior.weights": math.inf}
    )
    rows = dynamics_of(spec)
    assert rows["status"].tolist() == ["ok", "heavy_tail"]
    assert rows["equilibrium"].isna().all()


def test_the_error_bars_cover_the_reference():
    spec = early_stopping({"training_sets": 8000}, times=[30], methods="exact")
    paths, wanted = follow(spec), pd.read_csv(REFERENCE / "dynamics.csv")
    truth = wanted.query("case == 'early-stopping' and time == 30 and column == 'eps_g'")["value"]
    runs = pd.concat(
        analysis.summarise_dynamics(spec, own) for _, own in paths.groupby(paths["set"] // 100)
    )
    z = (runs["eps_g"] - truth.item()) / runs["eps_g_se"]
    assert abs(z.std(skipna=False) - 1) < 4 / math.sqrt(2 * len(z))


def test_paths_and_samples_are_not_mistaken_for_each_other():
    spec = early_stopping({"training_sets": 3}, times=[1], methods="exact")
    paths = follow(spec)
    for call, said in (
        (lambda: analysis.summarise(spec, paths), "these are paths"),
        (lambda: analysis.summarise_dynamics(spec, run(spec)), "not paths"),
        (lambda: analysis.summarise_dynamics(spec, pd.concat([paths, paths])), "more than once"),
        (
            lambda: analysis.summarise_dynamics(load_spec(spec, {"dynamics.times": 2}), paths),
            "time 1",
        ),
        (lambda: analysis.plot_dynamics(paths), "summarise_dynamics"),
    ):
        with pytest.raises(ValueError, match=said):
            call()


@pytest.mark.slow
def test_a_study_pools_its_paths(tmp_path):
    study = load_spec(
        SMALL_STUDY, {"sweep.draws": 3, "dynamics": {"times": [0, 10], "methods": "exact"}}
    )
    paths = follow(study, tmp_path)
    last = study.experiments[-1]
    own = paths.query("`student.widths` == 1.5 and draw == 2").iloc[:, 2:].reset_index(drop=True)
    pd.testing.assert_frame_equal(own, follow(last.spec))
    analysis.write_report(tmp_path)
    pooled = pd.read_csv(tmp_path / "dynamics.csv").set_index(["student.widths", "P", "time"])
    by_draw = paths.groupby(["student.widths", "P", "time", "draw"])["eps_g"].mean().unstack()
    assert pooled["eps_g"].to_numpy() == pytest.approx(by_draw.mean(axis=1))
    assert not (pooled["eps_g_se"] < 0.999 * by_draw.sem(axis=1)).any()
    assert pooled["eps_g_se"].notna().any()


def test_the_figure_has_the_path_the_limit_and_equilibrium():
    rows = dynamics_of(early_stopping(times=[3, 30, 300], methods="exact"))
    ax = analysis.plot_dynamics(rows)
    drawn = [np.asarray(line.get_ydata(), dtype=float).tolist() for line in ax.lines]
    for column in "eps_g", "high_t_prior", "equilibrium":
        assert rows[column].tolist() in drawn
    assert ax.get_xscale() == "log"


@pytest.mark.slow
def test_gradient_flow_of_an_adaptive_network_has_a_report(tmp_path, capsys):
    changes = ["sweep.temperature=0", "sweep.training_sets=3", "dynamics.times=0,0.5,1"]
    command = ["run", "plateau", "--out", str(tmp_path), *(f"--set={each}" for each in changes)]
    assert main(command) == main(command) == 0
    assert "least at t = 1," in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "dynamics.csv")["eps_g"].is_monotonic_decreasing
    assert (tmp_path / "figures" / "training-in-time.pdf").exists()
