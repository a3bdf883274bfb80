"""Other inputs, targets and units: their keys, their sets, and every way to train on them."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import analysis
import simulate
from simulate.models.problem import problem_of
from simulate.store.networks import networks_in, some_networks
from simulate.tasks.training_sets import GivenSets
from tests.support import REFERENCE, case, draw_set, follow, run, summary_of
from theory.students.optimum import error_and_gradient

EXPECTED = pd.read_csv(REFERENCE / "nodes.csv")
SMALL = {"student": {"units": 4}, "sweep": {"examples": 16, "temperature": 0.1}}
TWO = {"student.inputs": 2}
FEW_NODES = {"nodes": 2**12}
ADAPTIVE = {
    "student": {"centres": [[0.5, 0.0], [-1.0, 1.0]], "widths": 1.0, "scales": [1.0, 0.5]},
    "sweep": {"examples": 200, "temperature": 0.02, "training_sets": 3},
}


@pytest.mark.parametrize("name", EXPECTED["case"].unique())
def test_reference_values(name):
    sweep = {"methods": ["exact", "splitting", "langevin"], "training_sets": 100}
    summary = summary_of(case(name, sweep=sweep))
    assert set(summary["status"]) == {"ok"}
    summary["high_t_prior_se"] = summary["node_error"]
    for wanted in EXPECTED.query("case == @name").itertuples():
        rows = summary[summary["P"] == wanted.P]
        error = np.hypot(rows[f"{wanted.column}_se"], wanted.se)
        assert len(rows) == 3
        assert ((rows[wanted.column] - wanted.value).abs() < 4 * error).all(), wanted
        assert (error < 0.05 * wanted.value).all()


def mixture(x):
    return 0.25 * stats.norm.cdf(x, -2, 0.5) + 0.75 * stats.norm.cdf(x, 1, 0.5)


@pytest.mark.parametrize(
    ("inputs", "direction", "cdf"),
    [
        ({"covariance": [[2, 0.6], [0.6, 0.5]]}, [1, -2], stats.norm(0, 1.6**0.5).cdf),
        ({"covariance": [[1, 2], [2, 4]]}, [1, 1], stats.norm(0, 3).cdf),
        ({"covariance": [1, 4], "means": [3, 1]}, [1, 1], stats.norm(4, 5**0.5).cdf),
        ({"covariance": 0.25, "means": [[0, -2], [5, 1]], "shares": [1, 3]}, [0, 1], mixture),
        ({"low": [0, -1], "high": [2, 1]}, [1, 1], stats.triang(0.5, -1, 4).cdf),
    ],
)
def test_sets_given_normals_nodes_and_centres_all_have_the_distribution(inputs, direction, cdf):
    spec = simulate.load_spec(SMALL, TWO | {"inputs": inputs | FEW_NODES, "target.noise": 0.5})
    population = problem_of(spec).model.population
    normals = np.random.default_rng(0).normal(size=(1, 20_000, population.normals_per_example))
    for x, labels in draw_set(spec, 0, 20_000), *GivenSets(population, normals).examples(20_000):
        assert stats.kstest(x @ direction, cdf).pvalue > 1e-4
        assert stats.kstest(1.1 * x @ direction, cdf).pvalue < 1e-4
        noise = labels - spec.target.rule(x)
        assert stats.kstest(noise, stats.norm(0, 0.5).cdf).pvalue > 1e-4
        assert abs(stats.pearsonr(noise, x @ direction).statistic) < 4 / 20_000**0.5

    nodes, _, weights, _ = population.nodes
    quantiles = cdf(nodes @ direction)
    assert [weights @ quantiles, weights @ quantiles**2] == pytest.approx([1 / 2, 1 / 3], abs=0.005)
    many = simulate.load_spec(SMALL, TWO | {"inputs": inputs, "student.units": 2000})
    assert stats.kstest(np.dot(many.student.centres, direction), cdf).pvalue > 1e-4


def test_the_papers_inputs_and_units_mean_the_same_when_written_out():
    keys = {"student.kernel": "Gaussian", "student.scales": 1, "prior.kind": "independent"}
    plain = simulate.load_spec(SMALL, TWO | {"sweep.methods": "exact"})
    assert simulate.load_spec(plain, keys) == plain
    written = {"inputs.covariance": np.eye(2), "inputs.means": 0, "sweep.methods": "exact"}
    assert simulate.load_spec(SMALL, written) == plain


def test_what_follows_the_inputs():
    box = {"inputs": {"low": [0, 10], "high": [1, 30]}}
    grid = simulate.load_spec(SMALL | box, {"student.centres": "grid", "target.follow": True})
    assert grid.student.centres == ((0, 10), (0, 30), (1, 10), (1, 30))
    adaptive = simulate.load_spec(SMALL, {"inputs.covariance": [7, 11], "student.adapt": "centres"})
    assert adaptive.prior.centres == pytest.approx(6)
    one_input = simulate.load_spec(SMALL, {"student.inputs": 1, "inputs.means": [-1, 1]})
    assert np.ravel(one_input.scenario.distribution.span(deviations=3)).tolist() == [-4, 4]
    assert (one_input.inputs.means, one_input.inputs.shares) == (((-1,), (1,)), (0.5, 0.5))


def test_a_target_takes_the_students_units_unless_it_gives_its_own():
    written = SMALL | {"student": {"units": 4, "kernel": "laplace", "scales": [1, 2]}}
    assert simulate.fixed_basis(written | {"inputs": FEW_NODES}).eps_0 == 0
    own = simulate.load_spec(written, {"target": {"kernel": "gaussian", "scales": 1}})
    assert (own.target.kernel, own.target.scales) == ("gaussian", (1, 1))
    assert simulate.load_spec(tomllib.loads(own.to_toml())) == own
    assert simulate.load_spec(own, {"student.kernel": "matern32"}).target == own.target

    vary = {"vary": {"student.kernel": ["gaussian", "matern32"]}}
    with pytest.raises(simulate.SpecError, match=r"target\.kernel would change too"):
        simulate.load_spec(written, vary)
    held = simulate.load_spec(
        SMALL | {"student": {"units": 4, "inputs": 2}}, vary | {"target.follow": False}
    )
    assert [member.spec.target.kernel for member in held.experiments] == ["gaussian"] * 2


def test_a_study_of_inputs_holds_its_target_or_says_so():
    written = {"student": {"inputs": 1, "units": 2}, "sweep": SMALL["sweep"]}
    written["vary"] = {"inputs.covariance": [1, 9]}
    with pytest.raises(simulate.SpecError, match=r"target\.centres would change too"):
        simulate.load_spec(written)
    first, wide = (
        each.spec for each in simulate.load_spec(written, {"target.follow": False}).experiments
    )
    assert wide.target == first.target
    assert np.ravel(wide.student.centres) == pytest.approx(3 * np.ravel(first.student.centres))


def test_a_study_allows_for_pivoting_that_stops_early():
    written = SMALL | {"inputs.low": 0, "student.inputs": 1, "student.centres": "pivoted"}
    written |= {"target.formula": "x1", "inputs.nodes": 2**10}
    study = simulate.load_spec(written, {"vary.student.units": [20, 40]})
    assert study.values("student.units") == [20, 40]
    assert max(member.spec.student.units for member in study.experiments) < 20
    by_alpha = {"student.units": 60, "student.widths": 0.2, "sweep.alpha": 2, "sweep.draws": 20}
    with pytest.raises(simulate.SpecError, match="α would be another P in each"):
        simulate.load_spec(written, by_alpha)


def test_an_override_drops_the_keys_of_the_old_kind():
    assert simulate.load_spec("unrealizable", {"target.formula": "x1"}).target.gamma is None
    assert simulate.load_spec("linear", {"target.formula": "z"}).target.gamma
    assert case("two-clusters", inputs={"kind": "uniform"}).inputs.high == (1, 1)
    assert case("two-clusters", inputs={"high": 2}).inputs.means is None
    assert case("uniform-matern", inputs={"covariance": 2}).inputs.kind == "gaussian"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs.covariance": [[1, 2], [2, 1]]}, "a negative variance"),
        ({"inputs.covariance": [[1, 0.5], [0.4, 1]]}, "symmetric, and is not in row 1, column 2"),
        ({"inputs.covariance": [1, 0]}, "variances must be positive"),
        ({"inputs.covariance": [1, 2, 3]}, "has 3 values, but student.inputs is 2"),
        ({"inputs.covariance": [[1]]}, "needs 2 rows and columns"),
        ({"inputs.means": [[0, 0, 0]]}, "has 3 columns"),
        ({"inputs.shares": [1, 2]}, "has 2 values, and needs 1"),
        ({"inputs.low": [0, 2]}, "x2 would run from 2 to 1"),
        ({"inputs.low": 0, "inputs.means": 1}, 'only for inputs.kind = "gaussian"'),
        ({"inputs.nodes": 5000}, "a power of two, such as 8192"),
        ({"inputs.nodes": 1024, "student.units": 65}, "need at least 1,040"),
        ({"inputs.nodes": 2**24, "student.inputs": 5}, "nodes × inputs may be at most"),
        ({"inputs.low": 0, "data.file": "mackey-glass", "data.lags": [1, 2]}, "of [inputs]"),
        ({"student.kernel": "cubic"}, 'there is no "cubic"'),
        ({"student.kernel": "laplace", "student.adapt": "widths"}, "are Gaussian"),
        ({"student.scales": [1, 2, 3]}, "has 3 values"),
        ({"student.centres": "pivoted", "student.widths": [1, 1, 1, 2]}, "of one width"),
        ({"prior.kind": "kernel", "student.widths": [1, 1, 1, 2]}, "of one width"),
        ({"prior.kind": "kernel", "student.adapt": "centres"}, "needs a fixed basis"),
        ({"prior.kind": "kernel", "student.centres": [[0, 1]] * 4}, "from sums of the others"),
        ({"target.kind": "formula"}, "target.formula: needed"),
        ({"target.kind": "linear", "target.kernel": "laplace"}, 'only for target.kind = "rbf"'),
    ],
)
def test_bad_keys_are_refused(changes, message):
    with pytest.raises(simulate.SpecError) as refusal:
        simulate.load_spec(SMALL, TWO | changes)
    (problem,) = refusal.value.problems
    assert message in problem


@pytest.mark.slow
def test_a_study_of_inputs_resumes_and_reports_its_onsets(tmp_path):
    def study(sets):
        vary = {"inputs.high": [1, 2], "target.formula": ["x1 * x2", "-z"]}
        sweep = {"examples": [100, 4000], "temperature": 0.1, "methods": "exact"}
        sweep["training_sets"] = sets
        return case("uniform-matern", vary=vary, sweep=sweep, inputs=FEW_NODES)

    run(study(10), tmp_path)
    assert_frame_equal(run(study(30), tmp_path), run(study(30)), check_exact=True)
    assert_frame_equal(run(tmp_path / "spec.toml"), run(study(30)), check_exact=True)
    said = " ".join(analysis.write_report(tmp_path).verdict)
    assert "stay within 10%, with target.formula = x1 * x2" in said
    assert "the 20 units leave out" in said
    assert (
        "have uniform inputs, and are labelled by y = x1 * x2"
        in (tmp_path / "report.html").read_text()
    )


@pytest.mark.slow
def test_training_in_time_moves_the_weights_of_the_kernel_priors_features():
    dynamics = {"times": [3, 30], "methods": ["exact", "langevin"]}
    sweep = {"examples": 60, "training_sets": 20, "ensembles": ["quenched", "high_t"]}
    spec = case("uniform-matern", sweep=sweep, dynamics=dynamics)
    rows = analysis.summarise_dynamics(spec, follow(spec))
    assert set(rows["status"]) == {"ok"}
    assert rows["z_exact"].abs().max() < 4
    limit = rows.query("ensemble == 'high_t' and method == 'exact'")
    assert list(limit["eps_g"]) == pytest.approx(list(limit["high_t_prior"]))

    trajectory = simulate.train(spec, 60, 0.01)
    weights, eps = (trajectory.posterior[name][0, -1] for name in ("weights", "eps"))
    inputs, labels = draw_set(simulate.load_spec(spec, {"target.noise": 0}), 1, 100_000)
    losses = (simulate.fixed_basis(spec).features(inputs) @ weights - labels) ** 2 / 2
    assert abs(losses.mean() - eps) < 4 * stats.sem(losses)
    drawn = some_networks(spec.scenario, trajectory.posterior)[-1]  # as `plot_networks` has it
    last = simulate.fixed_basis(spec).features(inputs[:9]) @ trajectory.posterior["weights"][-1, -1]
    assert drawn(inputs[:9]) == pytest.approx(last)


def adaptive(name, **tables):
    keys = {"student.adapt": ["centres", "widths"], "student.kernel": "gaussian"}
    return simulate.load_spec(REFERENCE / f"{name}.toml", ADAPTIVE | keys | tables)


@pytest.mark.slow
def test_an_adaptive_networks_slopes_allow_for_scales_and_for_the_nodes_weights():
    spec = adaptive("two-clusters")
    population, basis = problem_of(spec).model.population, spec.student.basis
    at = error_and_gradient(population, basis)

    def error(point):
        units = basis.moved(point[2:6].reshape(2, 2), np.exp(point[6:]))
        inputs, labels, weights, _ = population.nodes
        return weights @ (units.outputs(inputs) @ point[:2] - labels) ** 2 / 2

    point = np.random.default_rng(0).normal(size=8) / 2
    slopes = [(error(point + h) - error(point - h)) / 2e-6 for h in 1e-6 * np.eye(8)]
    assert at(point)[0] == pytest.approx(error(point))
    assert at(point)[1] == pytest.approx(slopes, rel=1e-6, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["two-clusters", "correlated-tanh"])
def test_an_adaptive_network_that_is_held_still_matches_exact(name):
    sweep = {"sweep.ensembles": ["quenched", "high_t"], "inputs.nodes": 2**12}
    held = {"student.adapt": "widths", "prior.log_widths": 1e-5, "sampler.tempering": False}
    moving = run(adaptive(name, **sweep | held))
    fixed = run(adaptive(name, **sweep | {"student.adapt": "weights", "sweep.methods": "exact"}))
    for column in "eps_g", "eps_t":
        assert ((moving[column] - fixed[column]).abs() < 4 * moving[f"{column}_se"]).all()
    assert list(moving["eps_bayes"]) == pytest.approx(list(fixed["eps_bayes"]), rel=1e-3)


@pytest.mark.slow
def test_an_adaptive_network_finds_its_target_on_other_inputs(tmp_path):
    target = {"kind": "rbf", "weights": [3, -3], "noise": 0.1}
    spec = adaptive("two-clusters", target=target, sweep=ADAPTIVE["sweep"] | {"training_sets": 12})
    run(spec, tmp_path)
    (row,) = analysis.write_report(tmp_path).summary.itertuples()
    assert (row.status, row.eps_0) == ("ok", 0)
    assert abs(row.eps_g - row.cavity) < 4 * row.eps_g_se < row.eps_g
    assert 0.99 < row.overlap <= 1
    assert (tmp_path / "figures" / "networks.png").exists()
    stored = networks_in(pd.read_parquet(tmp_path / "networks"), spec.student)
    errors = [problem_of(spec).model.population.error(network) for network in stored]
    assert max(errors) < 10 * row.eps_g
