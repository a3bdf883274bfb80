import numpy as np
import pytest
from scipy import optimize

import theory
from tests.support import case

TARGET = theory.Network([2.0, -1.0], [[0.5], [-1.0]], [0.7, 1.3])


@pytest.mark.parametrize(
    ("centres", "widths", "adapt", "realizable"),
    [
        ([[0.0]] * 3, 1.0, ["centres", "widths"], True),
        ([[0.0]] * 2, [1.3, 0.7], ["centres"], True),
        ([[-1.0], [0.5]], 1.0, ["widths"], True),
        ([[0.0]] * 2, 1.0, ["centres"], False),
        ([[0.0]], 1.0, ["centres", "widths"], False),
    ],
)
def test_eps_0_is_zero_just_when_the_student_can_copy_the_target(
    centres, widths, adapt, realizable
):
    fit = theory.best_fit(centres, widths, TARGET, adapt, starts=4)
    assert fit.realizable == realizable == (fit.eps_0 == 0)
    assert theory.generalisation_error(fit.network, TARGET) == pytest.approx(fit.eps_0, abs=1e-10)


def test_the_best_of_several_modes_is_found():
    target = case("adaptive-three-bumps").target.rule

    def eps_0(centres):
        return theory.FixedBasis(np.reshape(centres, (2, 1)), 0.5, target).eps_0

    _, best, *_ = optimize.brute(eps_0, [(-2, 2), (-1.9, 2.1)], Ns=12, full_output=True)
    assert theory.best_fit([[-1.3], [-1.0]], 0.5, target, ["centres"]).eps_0 == pytest.approx(
        best, rel=1e-6
    )


def test_a_linear_target_cannot_tempt_it_below_zero():
    fit = theory.best_fit([[0.0], [1.0]], 1.0, theory.LinearTarget([1.0]), starts=4)
    assert 0 < fit.eps_0 < 1e-3
