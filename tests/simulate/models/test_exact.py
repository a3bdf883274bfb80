import math

import mpmath
import numpy as np
import pytest

import simulate
from simulate.models.problem import _model_of
from tests.support import awkward, case, draw_set, precise_moments, run, summary_of
from theory.populations.gaussian import factorisation

FLAT = {"weights": math.inf}
TWINS = {"centres": [[0.3, 0.1], [0.3, 0.1], [-1.0, 0.5]]}


def exact(name, examples, temperature, sets=2, **tables):
    sweep = {
        "examples": examples,
        "temperature": temperature,
        "training_sets": sets,
        "methods": "exact",
    }
    spec = case(name, sweep=sweep | tables.pop("sweep", {}), **tables)
    return spec, run(spec)


@mpmath.workdps(400)
def precise_averages(spec, number):
    """(ε_g, ε_t, ln Z) from the definitions. T = 0 is taken as a temperature of 1e-60."""
    (size, heat), student, target = spec.grid[0], spec.student, spec.target.rule
    heat, prior, units = mpmath.mpf(heat or "1e-60"), mpmath.mpf(spec.prior.weights), student.units
    inputs, noisy = draw_set(spec, number, size)
    clean = draw_set(simulate.load_spec(spec, {"target.noise": 0}), number, size)[1]

    def design(centres, widths):
        def bump(x, centre, width):
            return mpmath.exp(
                -sum((mpmath.mpf(a) - b) ** 2 for a, b in zip(x, centre, strict=True))
                / mpmath.mpf(width) ** 2
            )

        rows = [[bump(x, *unit) for unit in zip(centres, widths, strict=True)] for x in inputs]
        return mpmath.matrix(rows) / mpmath.sqrt(len(centres))

    psi = design(student.centres, student.widths)
    labels = design(target.centres, target.widths) * mpmath.matrix(list(target.weights))
    labels += mpmath.matrix(list(noisy - clean))
    ridge = heat / prior**2
    inverse = (psi.T * psi + ridge * mpmath.eye(units)) ** -1
    mean = inverse * (psi.T * labels)
    sigma, cross, power = precise_moments(student.centres, student.widths, target)
    misfit = mpmath.norm(psi * mean - labels) ** 2
    eps_g = (
        power
        - 2 * mpmath.fdot(mean, cross)
        + mpmath.fdot(mean, sigma * mean)
        + heat * mpmath.fdot(sigma, inverse)
    )
    energy = misfit + heat * mpmath.fdot(psi.T * psi, inverse)
    log_z = (
        mpmath.log(mpmath.det(inverse * (ridge or 2 * mpmath.pi * heat)))
        - (misfit + ridge * mpmath.norm(mean) ** 2) / heat
    )
    return float(eps_g / 2), float(energy / 2 / size), float(log_z / 2)


@pytest.mark.parametrize(
    ("name", "examples", "temperature", "tables"),
    [
        ("realizable", 600, 0.1, {}),
        ("realizable", 20, 1e-20, {}),
        ("realizable", 20, 1e12, {}),
        ("unrealizable", 40, 0.01, {"prior": FLAT}),
        ("unrealizable", 5, 0.01, {}),
        ("unrealizable", 8, 0.01, {"prior": FLAT}),
        ("noisy", 33, 0.04, {}),
        ("noisy", 33, 0, {}),
        ("noisy", 5, 0, {}),
        ("unrealizable", 20, 0, {"student": TWINS}),
        ("unrealizable", 20, 0.1, {"student": TWINS}),
        ("close-centres", 30, 0.1, {"prior": FLAT}),
        ("far-centre", 30, 0.1, {}),
        ("far-centre", 300, 0.1, {"prior": FLAT}),
        pytest.param("fifty-units", 100, 0.001, {"prior": FLAT}, marks=pytest.mark.slow),
        pytest.param("wide-units", 30, 0.1, {}, marks=pytest.mark.slow),
    ],
)
def test_it_matches_high_precision_on_the_same_set(name, examples, temperature, tables):
    spec, samples = exact(name, examples, temperature, **tables)
    row, (eps_g, eps_t, log_z) = samples.iloc[1], precise_averages(spec, 1)
    assert row["status"] == "ok"
    assert row["eps_g"] == pytest.approx(eps_g, rel=1e-6, abs=0)
    assert row["eps_t"] == pytest.approx(eps_t, rel=1e-6, abs=1e-26)
    assert row["log_z"] == (pytest.approx(log_z, rel=1e-6, abs=1e-12) if temperature else -math.inf)


def test_eq_4_holds_set_by_set():
    betas = np.array([5 + 1e-4, 5, 5 - 1e-4])
    _, samples = exact(
        "unrealizable", 30, 1 / betas, sets=5, sweep={"ensembles": ["quenched", "high_t"]}
    )
    log_z, eps_t = (samples[column].to_numpy().reshape(-1, 3) for column in ("log_z", "eps_t"))
    np.testing.assert_allclose((log_z[:, 2] - log_z[:, 0]) / 2e-4 / 30, eps_t[:, 1], rtol=1e-7)


def test_a_smaller_set_is_the_start_of_a_larger_one():
    together = exact("noisy", [10, 700, 1500], 0.1)[1].query("P == 700")
    np.testing.assert_allclose(together["eps_g"], exact("noisy", 700, 0.1)[1]["eps_g"], rtol=1e-9)


def test_a_flat_prior_with_too_few_examples_is_improper():
    _, samples = exact(
        "realizable", [7, 8], [0, 1], prior=FLAT, sweep={"methods": ["exact", "mala"]}
    )
    few = samples["P"] == 7
    assert set(samples["status"][few]) == {"improper"}
    assert (samples["eps_g"][few] == math.inf).all()
    assert set(samples["status"][~few]) == {"ok"}


def test_a_flat_prior_with_duplicate_units_is_improper():
    _, samples = exact(
        "unrealizable",
        50,
        1,
        prior=FLAT,
        student=TWINS,
        sweep={"ensembles": ["quenched", "high_t"]},
    )
    assert set(samples["status"]) == {"improper"}
    assert samples["eps_g"].isna().all()


@pytest.mark.parametrize("student", [{}, {"centres": [[0.0, 0.0], [40.0, 0.0]], "widths": 1.0}])
def test_what_float64_cannot_resolve_gets_no_number(student):
    sweep = {"methods": ["exact", "langevin"]}
    _, samples = exact("wide-units", 60, 0.1, prior=FLAT, student=student, sweep=sweep)
    assert set(samples["status"]) == {"ill_conditioned"}
    assert samples[["eps_g", "eps_t", "log_z"]].isna().all(axis=None)


def test_past_the_limit_of_ball_arithmetic_eps_g_is_still_right(monkeypatch, request):
    certain = exact("wide-units", 100, 0.1)[1]
    monkeypatch.setattr(factorisation, "MAX_BALL_UNITS", 10)
    _model_of.cache_clear()
    request.addfinalizer(_model_of.cache_clear)
    rough = exact("wide-units", 100, 0.1)[1]
    np.testing.assert_allclose(rough["eps_g"], certain["eps_g"], rtol=1e-3)


@pytest.mark.slow
def test_one_unit_more_than_ball_arithmetic_takes_changes_little():
    summary = summary_of(awkward("past-400-units"))
    assert list(summary["status"]) == ["ok", "ok"]
    assert abs(np.ptp(summary["eps_g"])) < 4 * np.hypot(*summary["eps_g_se"])
    assert summary["replica"].notna().all()


@pytest.mark.parametrize(
    ("name", "examples", "temperature", "ensemble"),
    [
        ("noisy", 12, 0.3, "quenched"),
        ("noisy", 12, 0.3, "high_t"),
        ("noisy", 3, 0, "quenched"),
        ("table", 30, 0.1, "held_out"),
    ],
)
def test_exact_draws_are_independent_and_of_the_gibbs_density(
    name, examples, temperature, ensemble
):
    spec = case(name)
    trajectory = simulate.train(spec, examples, temperature, "exact", ensemble=ensemble)
    eps = trajectory.posterior["eps"].ravel()
    error = eps.std() / len(eps) ** 0.5
    assert abs(eps.mean() - trajectory.averages["eps_g"]) < 4 * error
    assert abs(np.corrcoef(eps[1:], eps[:-1])[0, 1]) < 4 / len(eps) ** 0.5
    if ensemble == "high_t":
        return
    misses = trajectory.predict(trajectory.inputs) - trajectory.labels
    np.testing.assert_allclose(trajectory.posterior["energy"], np.sum(misses**2, -1) / 2, atol=1e-9)

    features, weights = (
        spec.scenario.basis.features(trajectory.inputs),
        trajectory.posterior["weights"],
    )
    warm = temperature or 1e-12
    precision = features.T @ features / warm + np.eye(features.shape[1]) / spec.prior.weights**2
    covariance = np.linalg.inv(precision)
    deviations = np.sqrt(covariance.diagonal())
    z = (
        weights.mean(axis=(0, 1)) - covariance @ features.T @ trajectory.labels / warm
    ) / deviations
    assert np.abs(z).max() < 4 / len(eps) ** 0.5
    np.testing.assert_allclose(weights.std(axis=(0, 1)), deviations, rtol=4 / (2 * len(eps)) ** 0.5)
