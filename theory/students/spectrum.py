"""A student that is known only by its eigenvalues, and by the target's power in each mode."""

import math
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from theory.arrays import Array, as_finite
from theory.no_answer import NoAnswer
from theory.students.linear_model import LinearModel
from theory.students.whitening import Modes

_NO_FEATURES = "that needs the features themselves, and a Spectrum has only their eigenvalues"


class Spectrum(LinearModel):
    """A student for the curves that need only its spectrum, such as `high_t_prior` and `replica`.

    This is how Sollich (1999) and Canatar, Bordelon and Pehlevan (2021) describe a kernel. Their
    ridge is T/prior², so with `prior=1` it is the temperature. The other curves give no number,
    and say why.

    Args:
        eigenvalues: The η_i of Σ = E[ψψ'], or of a kernel, in any order.
        target_powers: The part of E[y²] that lies in each of those modes. Any in a mode whose
            eigenvalue is 0 can never be learnt, and is 2ε₀.
        prior: σ_α, the prior's standard deviation for each weight. inf is flat.
        noise: s, the standard deviation of the noise on training labels.

    Attributes:
        eigenvalues: Those above 0, largest first.
        target_powers: In the same order.

    Example:
        >>> from theory import replica
        >>> ranks = np.arange(1, 10_001)
        >>> student = Spectrum(ranks**-2.0, ranks**-2.0, prior=1)
        >>> replica(student, [10, 100], 0).eps_bayes.round(3)
        array([0.112, 0.012])
    """

    certain = True

    def __init__(
        self,
        eigenvalues: ArrayLike,
        target_powers: ArrayLike,
        prior: float = math.inf,
        noise: float = 0.0,
    ) -> None:
        sizes = as_finite("eigenvalues", eigenvalues, dimensions=1)
        powers = as_finite("target_powers", target_powers, dimensions=1)
        if len(powers) != len(sizes):
            raise ValueError(f"{len(powers):,} target_powers for {len(sizes):,} eigenvalues")
        if sizes.min() < 0 or powers.min() < 0:
            raise ValueError("eigenvalues and target_powers must not be negative")
        if not sizes.any():
            raise ValueError("some eigenvalues must be above 0")
        if not prior > 0:
            raise ValueError(f"prior must be positive, or inf for the flat prior, not {prior}")
        if not 0 <= noise < math.inf:
            raise ValueError(f"noise must be finite and at least 0, not {noise}")

        self.rank = self.units = int(np.count_nonzero(sizes))
        order = np.argsort(-sizes, kind="stable")[: self.rank]
        self.eigenvalues, self.target_powers = sizes[order], powers[order]
        self.floor = float(powers[sizes == 0].sum()) / 2
        self.prior, self.noise, self.realizable = float(prior), float(noise), not self.floor
        scales, self.goal = np.sqrt(self.eigenvalues), np.sqrt(self.target_powers)
        self.factor = sparse.diags_array(scales)
        self.spectrum = Modes(scales, sparse.eye_array(self.rank), self.goal)

    @property
    def population(self) -> NoReturn:  # type: ignore[override]
        """Whatever asks for its examples gets this reason in place of a number."""
        raise NoAnswer(_NO_FEATURES)

    def features(self, inputs: Array) -> NoReturn:
        raise NoAnswer(_NO_FEATURES)

    def __repr__(self) -> str:
        return f"<Spectrum: {self.rank:,} modes, prior = {self.prior:g}, noise = {self.noise:g}>"
