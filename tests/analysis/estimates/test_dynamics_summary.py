"""dynamics.csv: its error bars, flags, stopping times and report."""

import math

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.cli import main
from simulate import load_spec
from tests.support import REFERENCE, SMALL_STUDY, awkward, case, follow, run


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_an_improper_point_has_early_means_and_no_late_ones():
    sweep = {"examples": 8, "temperature": 0.01, "training_sets": 100}
    spec = load_spec(
        early_stopping(sweep, times=[10, 1e12], methods="exact"), {"prior.weights": math.inf}
    )
    rows = dynamics_of(spec)
    assert rows["status"].tolist() == ["ok", "heavy_tail"]
    assert rows["equilibrium"].isna().all()


@pytest.mark.slow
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


LATE = {"dynamics": {"times": [1e14], "methods": "exact"}, "sweep.methods": "exact"}


@pytest.mark.parametrize(
    ("spec", "sweep", "statuses"),
    [
        (
            "unrealizable",
            {"examples": [16, 32], "temperature": [0.001, 0.01]},
            {"ok", "heavy_tail"},
        ),
        (case("table"), {"examples": [20, 399], "training_sets": 50}, {"ok", "heavy_tail"}),
        (awkward("outlier-trained-on"), {}, {"ok"}),
        (awkward("outlier-held-out"), {"training_sets": 20}, {"heavy_tail"}),
        (load_spec(SMALL_STUDY, {"vary.student.widths": [1.5], "sweep.draws": 3}), {}, {"ok"}),
        (
            awkward("worst-is-tied", **{"student.widths": 0.6, "student.units": 4, "seed": 5}),
            {"draws": 8, "examples": 128},
            {"ok"},
        ),
    ],
    ids=["single", "table", "outlier-in", "outlier-out", "pooled", "skewed-draws"],
)
@pytest.mark.slow
def test_at_a_late_time_exact_is_the_summary(spec, sweep, statuses):
    spec = load_spec(spec, LATE | {f"sweep.{key}": value for key, value in sweep.items()})
    summary = analysis.summarise(spec, run(spec))
    late = analysis.summarise_dynamics(spec, follow(spec))
    names = [f"{name}{se}" for name in ("eps_g", "eps_t", "excess") for se in ("", "_se")]
    columns = ["P", "T", *names, "status", "eps_g_median", "draws", "draw_share", "eps_0_se"]
    pd.testing.assert_frame_equal(
        late.filter(columns), summary.filter(columns), rtol=1e-6, atol=1e-12
    )
    assert set(summary["status"]) >= statuses


def test_the_paths_of_a_clean_table_are_ok_as_its_equilibrium_is():
    rows = dynamics_of(awkward("clean-paths-flagged", sweep={"training_sets": 2000}))
    assert set(rows["status"]) == {"ok"}
    assert analysis.stopping_times(rows)["best_time"][0] == rows["time"][rows["eps_g"].idxmin()]


def path(errors, statuses=None):
    """By hand: ε₀ is 1, and equilibrium is 2."""
    rows = pd.DataFrame({"time": 10.0 ** np.arange(len(errors)), "eps_g": errors})
    rows = rows.assign(ensemble="quenched", method="exact", P=8, T=1.0, status=statuses or "ok")
    known = {"eps_0": 1.0, "equilibrium": 2.0, "equilibrium_se": 0.01, "eps_g_se": 0.01}
    return rows.assign(**known, gain=2 - rows["eps_g"], gain_se=0.001, eps_g_median=rows["eps_g"])


def test_settling_is_measured_in_the_excess_and_not_in_the_whole_error():
    (stop,) = analysis.stopping_times(path([3, 2.15, 2.09, 2]), 0.1).itertuples()
    assert (stop.unsettled, stop.settled) == (10, 100)


@pytest.mark.parametrize(("gain", "pays"), [(0.002, False), (0.004, True)])
def test_stopping_pays_from_three_standard_errors(gain, pays):
    assert analysis.stopping_times(path([3, 2 - gain, 2]))["pays"][0] == pays


def test_no_time_is_the_best_if_a_flagged_one_may_be_better():
    (stop,) = analysis.stopping_times(path([3, 2.5, 2], ["ok", *["heavy_tail"] * 2])).itertuples()
    assert (math.isnan(stop.best_time), math.isnan(stop.settled), stop.flagged_times) == (1, 1, 2)


@pytest.mark.slow
def test_settling_is_unknown_where_the_late_times_are_flagged(tmp_path):
    run(awkward("settling-unknown", sweep={"training_sets": 50}), tmp_path)
    said = " ".join(analysis.write_report(tmp_path).verdict)
    assert pd.read_csv(tmp_path / "dynamics.csv")["status"].iloc[-1] == "heavy_tail"
    assert "not seen by" not in said


@pytest.mark.slow
def test_a_flow_that_rounding_decides_is_flagged_with_the_cause():
    sweep = {"ensembles": "high_t", "temperature": 0, "training_sets": 2}
    spec = load_spec("plateau", {"sweep": sweep})
    paths = follow(spec)
    rows = analysis.summarise_dynamics(spec, paths)
    spread = paths.groupby(["P", "time"], sort=False)["eps_g"].agg(np.ptp).to_numpy()
    differ = rows[spread > 1e-6 * rows["eps_g"]]
    assert len(differ)
    assert (differ["status"] != "ok").all()
    assert differ["advice"].str.contains("rounding decides").any()


def test_a_flagged_equilibrium_is_not_shown_beside_a_path():
    spec = early_stopping({"examples": [64, 256], "temperature": 0.1}, times=[3], methods="exact")
    samples = run(spec)
    samples.loc[0, "status"] = "unmixed"
    rows = analysis.summarise_dynamics(spec, follow(spec), samples)
    assert rows[["equilibrium", "gain"]].notna().to_numpy().tolist() == [[False] * 2, [True] * 2]
