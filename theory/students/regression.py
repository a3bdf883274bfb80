"""What every learning curve needs of a student whose training is ridge regression."""

from abc import ABC, abstractmethod

from theory.populations.population import Population


class Regression(ABC):
    """A student whose output is linear in its weights, of which there may be infinitely many.

    Attributes:
        population: Where its examples come from.
        floor: The part of ε that no weights can remove.
        prior: σ_α, the prior's standard deviation for each weight.
        noise: s, that of the noise on training labels.
        has_mean_predictor: Whether the curves give that error too.
        doubt: Why `floor` is not certain to be ε₀, if it is not.
    """

    population: Population
    floor: float
    prior: float
    noise: float
    has_mean_predictor = True
    doubt = ""

    @property
    def eps_0(self) -> float:
        """The least ε of any weights (eq. 15)."""
        return self.floor

    @property
    def unexplained(self) -> float:
        """The variance of the labels about the best student: 2ε₀ + s²."""
        return 2 * self.floor + self.noise**2

    @property
    def peak(self) -> int | None:
        """The P at which its error may be far higher than on either side, if there is one."""
        return None

    @abstractmethod
    def require_enough_examples(self, examples: float, temperature: float) -> None:
        """Raise `Diverges` where the mean error over training sets is known to be infinite."""

    def objection(self, curve: str) -> str:
        """Why the curve of this name has no number for it at any P and T, if that is so."""
        return ""

    def prior_hides_doubt(self, examples: float, temperature: float) -> bool:
        """Whether the prior holds still all that rounding blurs, so that ε_g needs no ε₀."""
        return False
