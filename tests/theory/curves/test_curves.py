import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

import theory
from simulate.tasks.table import TableExamples
from tests.support import EXPECTED, basis_of
from theory.curves import CURVES, cavity_equations
from theory.curves.cavity import errors_of, independent_draws
from theory.curves.held_out import held_out
from theory.curves.planning import high_t_holds_from
from theory.students.linear_model import nodes_of

FINITE_SETS = ["asymptotic", "annealed", "replica", "cavity"]
FLAT = {"prior": {"weights": math.inf}}
ONE_UNIT = theory.FixedBasis(
    [[0.2]], 1.0, theory.Network([1.5], [[-0.4]], 0.8), prior=0.7, noise=0.3
)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in EXPECTED.query("column == 'eps_0'")["case"].unique()
        if "adaptive" not in name and name != "one-unit"
    ],
)
def test_reference_values(name):
    basis = basis_of(name)
    rows = EXPECTED[(EXPECTED["case"] == name) & EXPECTED["column"].isin(["eps_0", *CURVES])]
    assert len(rows) >= 2
    for row in rows.itertuples():
        found = (
            basis.eps_0 if row.column == "eps_0" else CURVES[row.column](basis, row.P, row.T).eps_g
        )
        allowed = 1e-8 * row.value if math.isnan(row.se) else 4 * row.se
        assert abs(found - row.value) <= allowed, row


@pytest.mark.parametrize("name", ["realizable", "unrealizable", "linear", "noisy", "fifty-units"])
def test_cavity_training_error_is_near_the_measured_one(name):
    """The theory is an approximation, so it is allowed 0.5% beside the reference's own error."""
    for row in EXPECTED.query("case == @name and column == 'eps_t'").itertuples():
        assert (
            abs(theory.cavity(basis_of(name), row.P, row.T).eps_t - row.value)
            < 0.005 * row.value + 4 * row.se
        )


def over_the_weight(function):
    def integrand(weight):
        density = np.exp(-(weight**2) / (2 * ONE_UNIT.prior**2)) / (
            ONE_UNIT.prior * np.sqrt(2 * np.pi)
        )
        student = theory.Network([weight], ONE_UNIT.centres, ONE_UNIT.widths)
        return density * function(theory.generalisation_error(student, ONE_UNIT.target))

    return integrate.quad(integrand, -9, 9, epsabs=0, epsrel=1e-11)[0]


def test_the_high_t_limit_matches_quadrature():
    z = over_the_weight(lambda eps: np.exp(-12 * eps / 0.5))
    eps_g = over_the_weight(lambda eps: eps * np.exp(-12 * eps / 0.5)) / z
    assert theory.log_z0(ONE_UNIT, 12, 0.5) == pytest.approx(np.log(z), rel=1e-9)
    assert theory.high_t_prior(ONE_UNIT, 12, 0.5).eps_g == pytest.approx(eps_g, rel=1e-9)


@pytest.mark.parametrize("examples", [1, 12])
def test_annealed_matches_quadrature(examples):
    def factor(eps):
        return 1 + (2 * eps + ONE_UNIT.noise**2) / 0.5

    z = over_the_weight(lambda eps: factor(eps) ** (-examples / 2))
    eps_g = over_the_weight(lambda eps: eps * factor(eps) ** (-examples / 2)) / z
    eps_t = (
        over_the_weight(
            lambda eps: (eps + ONE_UNIT.noise**2 / 2) * factor(eps) ** (-examples / 2 - 1)
        )
        / z
    )
    found = theory.annealed(ONE_UNIT, examples, 0.5)
    assert (found.eps_g, found.eps_t) == pytest.approx((eps_g, eps_t), rel=1e-9)


@pytest.mark.parametrize("changes", [{}, FLAT])
@pytest.mark.parametrize("name", ["unrealizable", "linear"])
def test_eq_4_holds_for_the_free_energy(name, changes):
    basis, beta, step = basis_of(name, **changes), 3.0, 1e-5
    above, below = (b * theory.free_energy(basis, 40, 1 / b) for b in (beta + step, beta - step))
    assert theory.high_t_prior(basis, 40, 1 / beta).eps_t == pytest.approx(
        (above - below) / (2 * step * 40), rel=1e-8
    )


@pytest.mark.parametrize("name", ["high_t_prior", "annealed", "replica", "cavity"])
def test_a_wide_prior_tends_to_the_flat_one_and_a_narrow_one_does_not(name):
    narrow, wide, flat = (
        CURVES[name](basis_of("unrealizable", prior={"weights": w}), 60, 0.1)
        for w in (0.5, 1e7, math.inf)
    )
    assert wide[:3] == pytest.approx(flat[:3], rel=1e-6)
    assert narrow.excess != pytest.approx(flat.excess, rel=0.05)


@pytest.mark.parametrize("prior", [0.5, math.inf])
def test_the_curves_that_ignore_the_prior_match_their_closed_forms(prior):
    """For one unit of width 1 at the origin, E[φ⁴]/E[φ²]² = 5/3, so κ = 2/3. T_eff = s²."""
    basis = theory.FixedBasis([[0.0]], 1.0, theory.Network([1.0], [[0.0]], 1.0), prior, noise=0.3)
    assert theory.high_t(basis, 5, 0.1).eps_g == pytest.approx(0.1 / 10)
    assert theory.asymptotic(basis, 5, 0.1).eps_g == pytest.approx(
        (0.1 * (1 + 2 / 15) + 0.09) / 10, rel=1e-3
    )


@pytest.mark.parametrize(
    ("case", "examples"), [("realizable", 3), ("unrealizable", 60), ("noisy", 60)]
)
@pytest.mark.parametrize("name", ["annealed", "replica", "cavity"])
def test_zero_temperature_is_the_limit(name, case, examples):
    frozen, cold = (CURVES[name](basis_of(case), examples, heat) for heat in (0, 1e-13))
    assert frozen.excess == pytest.approx(cold.excess, rel=1e-4)


@pytest.mark.parametrize("name", FINITE_SETS)
def test_every_theory_tends_to_the_limit_as_p_and_t_grow(name):
    basis = basis_of("unrealizable", **FLAT)
    assert CURVES[name](basis, 1e8, 1e6).excess == pytest.approx(
        theory.high_t(basis, 1e8, 1e6).excess, rel=1e-5
    )


@pytest.mark.parametrize("name", FINITE_SETS)
@pytest.mark.parametrize("examples", [3, 8, 9])
def test_a_flat_prior_diverges_near_p_equal_k(name, examples):
    found = CURVES[name](basis_of("unrealizable", **FLAT), examples, 0.1)
    assert found.eps_g == math.inf
    assert "P > k" in found.reason


def test_an_iteration_that_does_not_converge_gives_no_number(monkeypatch):
    monkeypatch.setattr("theory.curves.fixed_point._MAX_ITERATIONS", 1)
    found = theory.cavity(basis_of("unrealizable"), 20, 0.1)
    assert math.isnan(found.eps_g)
    assert "did not converge" in found.reason


def test_interpolating_noise_with_few_examples_gives_no_stray_number():
    assert "rare inputs" in theory.cavity(basis_of("noisy"), 6, 0).reason


@given(
    st.sampled_from(["realizable", "unrealizable", "noisy", "far-centre", "close-centres"]),
    st.sampled_from([0.1, 10.0, math.inf]),
    st.integers(1, 20) | st.integers(1, 10**9),
    st.just(0) | st.floats(1e-9, 1e9),
)
def test_a_curve_gives_a_number_or_a_reason(case, prior, examples, temperature):
    for curve in CURVES.values():
        found = curve(basis_of(case, prior={"weights": prior}), examples, temperature)
        assert bool(found.reason) != (0 <= found.excess < math.inf)


def test_planning_inverts_eq_18():
    basis = basis_of("unrealizable")
    assert theory.examples_needed(basis, basis.eps_0 + 0.003, 0.1, theory.high_t) == math.ceil(
        8 * 0.1 / 0.006
    )
    assert theory.examples_needed(basis, 0.99 * basis.eps_0, 0.1) == math.inf


def test_planning_looks_past_the_peak_at_p_equal_k():
    basis = basis_of("linear")
    goal = 1.1 * theory.replica(basis, 2, 1e-4).eps_g
    needed = theory.examples_needed(basis, goal, 1e-4, theory.replica)
    assert needed > basis.rank
    assert (
        theory.replica(basis, needed, 1e-4).eps_g
        <= goal
        < theory.replica(basis, needed - 1, 1e-4).eps_g
    )


def test_the_onset_of_eq_18_matches_the_closed_form():
    """With a flat prior and no misfit the replica ratio is P / (P - k)."""
    basis = basis_of("realizable", **FLAT)
    assert high_t_holds_from(basis, lambda _: 1.0, 0.12, theory.replica) == math.ceil(
        8 * 1.12 / 0.12
    )
    assert high_t_holds_from(basis_of("noisy"), lambda _: 0.04, 0.1, theory.cavity) == math.inf


@pytest.mark.parametrize("name", CURVES)
def test_narrow_integers_do_not_overflow(name):
    curve = CURVES[name]
    assert curve(ONE_UNIT, np.int16(20_000), 0.5) == curve(ONE_UNIT, 20_000, 0.5)


def test_a_function_as_target_is_told_where_to_go():
    with pytest.raises(TypeError, match=r"target\.formula"):
        theory.FixedBasis([[0.0]], 1.0, np.sin)


@pytest.mark.parametrize("size", [1, 128, 300])
def test_quadratic_forms_of_any_matrix_are_folded_rightly(size):
    random = np.random.default_rng(size)
    rows, matrix = (
        random.normal(size=(1100, size)),
        random.normal(size=(size, 2 * size)).view(complex),
    )
    expected = np.sum((rows @ matrix) * rows, axis=1)
    assert cavity_equations._quadratic_forms(rows, matrix) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("width", "examples", "temperature"), [(3, 50, 0.01), (3, 2000, 0.1), (1.4, 50, 1e9)]
)
def test_leaving_out_the_frozen_modes_changes_a_millionth(
    width, examples, temperature, monkeypatch
):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(600, 3))
    labels = np.sin(2 * inputs[:, 0]) + 0.1 * random.normal(size=600)

    def solved():
        basis = theory.FixedBasis(inputs[:200], width, TableExamples(inputs, labels), prior=3)
        found = CURVES["cavity"](basis, examples, temperature)
        unseen = held_out([(basis, np.full(600, True))], np.arange(600), examples, temperature)
        return found.eps_g, found.eps_t, found.eps_bayes, unseen.eps_g, unseen.eps_bayes

    quick = solved()
    monkeypatch.setattr(cavity_equations, "_FEW_MODES", 200)
    whole = solved()
    assert quick != whole
    assert quick == pytest.approx(whole, rel=3e-6)


def test_an_interruption_does_not_spoil_a_basis(monkeypatch):
    def fresh():
        return theory.FixedBasis([[0.2], [1.0]], 1.0, theory.Network([1.5], [[-0.4]], 0.8), prior=1)

    basis = fresh()
    with monkeypatch.context() as patch:
        patch.setattr(
            "theory.students.whitening.weighted_gram", mock.Mock(side_effect=KeyboardInterrupt)
        )
        with pytest.raises(KeyboardInterrupt):
            theory.cavity(basis, 50, 0.1)
    assert theory.cavity(basis, 50, 0.1).eps_g == theory.cavity(fresh(), 50, 0.1).eps_g


@pytest.mark.parametrize("examples", [30, 48, 400])
def test_the_rough_solution_for_costly_nodes_is_near_the_fine_one(examples, monkeypatch):
    centres = np.random.default_rng(0).normal(size=(48, 3))
    basis = theory.FixedBasis(centres, 1.2, theory.LinearTarget([1, 2, 3]), prior=10, noise=0.1)
    nodes, occupation = next(iter(nodes_of(basis))), independent_draws(basis, examples)

    def solved():
        return errors_of(basis, cavity_equations.solve_response(basis, nodes, occupation, 1e-4))

    fine = solved()
    monkeypatch.setattr("theory.curves.cavity_equations._COSTLY", 0)
    rough = solved()
    assert rough.excess != fine.excess
    assert (rough.excess, rough.eps_t) == pytest.approx((fine.excess, fine.eps_t), rel=5e-3)
