"""Kernels, scales, the kernel prior and the spectrum."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

import analysis
import simulate
import theory
from simulate.tuning.placing import pivots
from tests.support import basis_of, case, draw_set, run, summary_of
from theory.basis import Basis

RANDOM = np.random.default_rng(0)
SCALES = np.array([1.0, 2.5])
KERNELS = {  # scikit-learn's, for these lengths
    "gaussian": lambda lengths: RBF(lengths / 2**0.5),
    "laplace": lambda lengths: Matern(lengths, nu=0.5),
    "matern32": lambda lengths: Matern(lengths, nu=1.5),
    "matern52": lambda lengths: Matern(lengths, nu=2.5),
}
TABLE = pd.DataFrame(RANDOM.normal(size=(60, 2)), columns=["a", "b"]).eval("y = sin(2 * a) + b**2")


def on_the_table(kernel, *, width=0.7, **student):
    """The kernel prior, by default with a centre on every row."""
    student = {"kernel": kernel, "widths": width, "scales": SCALES} | student
    sweep = {"examples": 40, "temperature": 0.05, "training_sets": 2, "methods": "exact"}
    return simulate.load_spec(
        {
            "data": {"table": TABLE, "label": "y", "standardise": False},
            "student": {"centres": "rows", "units": len(TABLE)} | student,
            "prior": {"kind": "kernel", "weights": 2.0},
            "sweep": sweep | {"ensembles": "quenched"},
        }
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_network_is_a_sum_of_scikit_learns_kernels(kernel):
    centres, inputs = np.random.default_rng(1).normal(size=(2, 4, 2))
    network = theory.Network([1, -2, 3, 0.5], centres, 0.7, kernel=kernel, scales=SCALES)
    wanted = KERNELS[kernel](0.7 * SCALES)(inputs, centres) @ network.weights / 2
    assert network(inputs) == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_centre_on_every_row_gives_scikit_learns_gaussian_process(kernel):
    spec = on_the_table(kernel)
    rows = TABLE[["a", "b"]].to_numpy()
    for number, found in run(spec).iterrows():
        process = GaussianProcessRegressor(
            4 * KERNELS[kernel](0.7 * SCALES), alpha=0.05, optimizer=None
        )
        mean, deviation = process.fit(*draw_set(spec, number, 40)).predict(rows, return_std=True)
        eps_bayes = np.mean((mean - TABLE["y"]) ** 2) / 2
        assert found["eps_bayes"] == pytest.approx(eps_bayes, rel=1e-8)
        assert found["eps_g"] == pytest.approx(eps_bayes + np.mean(deviation**2) / 2, rel=1e-8)
        log_evidence = found["log_z"] - 20 * np.log(2 * np.pi * 0.05)
        assert log_evidence == pytest.approx(process.log_marginal_likelihood_value_, rel=1e-8)


def test_pivoting_stops_at_the_rank_and_loses_nothing(caplog):
    spec = on_the_table("gaussian", width=4.0, centres="pivoted")
    assert f"pivoting stopped at {spec.student.units}," in caplog.text
    assert spec.student.units < 30
    rows = TABLE[["a", "b"]].to_numpy()
    features = simulate.fixed_basis(spec).features(rows)
    assert np.abs(features @ features.T - KERNELS["gaussian"](4 * SCALES)(rows)).max() < 1.1e-7
    with pytest.raises(simulate.SpecError, match='centres = "pivoted"'):
        on_the_table("gaussian", width=4.0)


def test_a_pivot_is_drawn_by_what_is_left_unexplained():
    """After the unit at 0, those at 0.5 and at 9 have 1 - K² = 1 - exp(-1/2) and 1."""
    candidates, random = Basis([[0.0], [0.5], [9.0]], 1.0), np.random.default_rng(0)
    pairs = [pivots(candidates, 2, random) for _ in range(1500)]
    near = [second == 1 for first, second in pairs if first == 0]
    odds = 1 - np.exp(-0.5)
    assert stats.binomtest(sum(near), len(near), odds / (odds + 1)).pvalue > 1e-4
    assert stats.binomtest(sum(near), len(near), 0.5).pvalue < 1e-4


def test_the_theories_need_no_eps_0_where_the_prior_hides_its_doubt():
    student = {"student.kernel": "gaussian", "student.widths": 8, "inputs.nodes": 2**14}
    sweep = {"examples": 400, "temperature": 0.01, "methods": "exact", "training_sets": 200}
    spec = case("uniform-matern", **student, prior={"kind": "independent"}, sweep=sweep)
    (row,) = summary_of(spec).itertuples()
    assert np.isnan([row.eps_0, row.high_t, row.asymptotic]).all()
    assert abs(row.cavity - row.eps_g) < 4 * row.eps_g_se < 0.02 * row.eps_g
    basis = simulate.fixed_basis(spec)
    assert np.isnan(theory.cavity(basis, 400, 0.01).excess)
    for temperature in 0, 1e-25:
        assert "cannot resolve ε₀" in theory.replica(basis, 400, temperature).reason


@pytest.mark.parametrize("name", ["noisy", "uniform-matern"])
def test_the_spectrum_is_that_of_drawn_examples(name):
    spec = case(name, target={"noise": 0})
    basis = simulate.fixed_basis(spec)
    inputs, labels = draw_set(spec, 0, 200_000)
    features = basis.features(inputs)
    eigenvalues, modes = np.linalg.eigh(features.T @ features / len(labels))
    assert basis.eigenvalues == pytest.approx(eigenvalues[::-1], rel=0.03)
    powers = (labels @ features @ modes / len(labels)) ** 2 / eigenvalues
    assert basis.target_powers == pytest.approx(powers[::-1], abs=0.02 * np.mean(labels**2))
    assert basis.target_powers.sum() + 2 * basis.eps_0 == pytest.approx(basis.population.power)


def test_the_share_learnt_is_that_of_ridge_regression_on_gaussian_features():
    basis, random = basis_of("uniform-matern"), np.random.default_rng(0)
    features = random.normal(size=(2000, 15, 20)) * basis.eigenvalues**0.5
    grams = features.mT @ features
    by_set = np.diagonal(np.linalg.solve(grams + 0.01 * np.eye(20), grams), axis1=1, axis2=2)
    assert theory.shares_learnt(basis, 15, 0.01) == pytest.approx(by_set.mean(axis=0), abs=0.03)
    flat = basis_of("uniform-matern", prior={"weights": np.inf})
    assert theory.shares_learnt(flat, 15, 0.01).sum() == pytest.approx(15)  # a projection's trace
    at_high_t = 15 * basis.eigenvalues / (15 * basis.eigenvalues + 0.01)
    assert at_high_t != pytest.approx(by_set.mean(axis=0), abs=0.1)


def test_the_figure_of_the_spectrum_draws_those_numbers():
    basis = basis_of("uniform-matern")
    ax = analysis.plot_spectrum(case("uniform-matern"), Figure().add_subplot())
    assert list(ax.lines[0].get_ydata()) == list(basis.eigenvalues)
    learnt = [list(line.get_ydata()) for line in ax.figure.axes[1].lines]
    assert learnt == [list(theory.shares_learnt(basis, size, 0.01)) for size in (10, 60, 400)]
    with pytest.raises(ValueError, match="only a fixed basis"):
        analysis.plot_spectrum("adaptive")


@pytest.mark.parametrize("spread", [1.0, 1e-6])
def test_distances_by_a_product_keep_their_digits(spread):
    """With a small spread, most pairs are in one of two tight clusters."""
    random = np.random.default_rng(0)
    centres = 1e3 + random.choice([0, 1], (40, 1)) + spread * random.normal(size=(40, 30))
    rows = np.vstack([centres[:3] + 1e-9, centres[:2], 1e3 + random.normal(size=(500, 30))])
    expected = np.sum((rows[:, None] - centres) ** 2, axis=2)
    np.testing.assert_allclose(Basis(centres, 1.0).squared_radii(rows), expected, rtol=1e-12)
