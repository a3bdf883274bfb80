"""How far a network of finitely many units under the kernel prior is from the kernel itself."""

from theory.curves.replica import effective_ridge
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel

_NEGLIGIBLE = 0.1  # as a share of the effective ridge


def kernel_left_out(basis: LinearModel) -> float:
    """The share of the kernel's variance that its units cannot make, which is 1 - tr Σ."""
    return max(1 - float(basis.spectrum.scales @ basis.spectrum.scales), 0.0)


def stands_for_the_kernel(basis: LinearModel, examples: float, temperature: float) -> bool:
    """Whether endless units would learn much the same from P examples.

    In the replica theory the modes that are left out would add their whole variance to the
    effective ridge. So they matter unless that is far larger.
    """
    try:
        return kernel_left_out(basis) <= _NEGLIGIBLE * effective_ridge(basis, examples, temperature)
    except NoAnswer:
        return False
