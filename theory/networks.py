"""The networks and target rules of sections 2.2 and 2.3, and rules that are given as formulas."""

import functools
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from theory.arrays import Array, as_finite, in_pieces
from theory.basis import Basis
from theory.formula import Formula

_NUMBERS_SHOWN = 4  # in a repr


class Terms(NamedTuple):
    """A rule as y(x) = Σ_j amplitudes_j φ_j(x) + slope·x: all that the closed forms see."""

    amplitudes: Array
    centres: Array
    widths: Array
    slope: Array


class Network:
    """An RBF network (section 2.2), as a student or as a target. By default it is the paper's:

        f(x) = k^(-1/2) Σ_i a_i exp(-r_i²),    r_i = |(x - u_i) / scales| / σ_i

    Args:
        weights: The a_i, of shape (k,).
        centres: The u_i, of shape (k, p).
        widths: The σ_i: one number, or k.
        kernel: The function of r: "gaussian", "laplace", "matern32" or "matern52".
        scales: One for each input. By default they are all 1.

    Example:
        >>> network = Network(weights=[1.0, -2.0], centres=[[0.0], [1.0]], widths=0.8)
        >>> network([[0.0], [1.0]]).round(3)
        array([ 0.411, -1.266])
    """

    def __init__(
        self,
        weights: ArrayLike,
        centres: ArrayLike,
        widths: ArrayLike,
        *,
        kernel: str = "gaussian",
        scales: ArrayLike | None = None,
    ) -> None:
        self.basis = Basis(centres, widths, kernel=kernel, scales=scales)
        self.centres, self.widths = self.basis.centres, self.basis.widths
        self.inputs = self.basis.inputs
        self.weights = as_finite("weights", weights, dimensions=1)
        if len(self.weights) != len(self.centres):
            raise ValueError(f"{len(self.weights)} weights for {len(self.centres)} centres")

    @classmethod
    def of(cls, basis: Basis, weights: ArrayLike) -> Self:
        """The network that gives the units of a basis these weights."""
        return cls(weights, basis.centres, basis.widths, kernel=basis.kernel, scales=basis.scales)

    @property
    def plain(self) -> bool:
        """Whether it has `terms`."""
        return self.basis.plain

    @property
    def amplitudes(self) -> Array:
        return self.weights / np.sqrt(len(self.weights))

    @property
    def terms(self) -> Terms:
        if not self.plain:
            raise ValueError("the closed forms are only for Gaussian units with no scales")
        return Terms(self.amplitudes, self.centres, self.widths, np.zeros(self.inputs))

    def __call__(self, inputs: ArrayLike) -> Array:
        """The outputs, of shape (n,), for `inputs` of shape (n, p)."""
        pieces = in_pieces(as_finite("inputs", inputs, dimensions=2))
        return np.concatenate([self.basis.outputs(x) @ self.amplitudes for (x,) in pieces])

    def __repr__(self) -> str:
        if self.centres.size > _NUMBERS_SHOWN or not self.plain:
            return "<Network: k = {}, p = {}>".format(*self.centres.shape)
        return f"Network({self.weights.tolist()}, {self.centres.tolist()}, {self.widths.tolist()})"


class LinearTarget:
    """The linear rule y(x) = p^(-1/2) γ·x (section 2.3), which no RBF network can copy.

    Args:
        gamma: γ, of shape (p,).

    Example:
        >>> LinearTarget([2.0, 0.0, 0.0, 0.0])([[1.0, 5.0, 5.0, 5.0]])
        array([1.])
    """

    plain = True

    def __init__(self, gamma: ArrayLike) -> None:
        self.gamma = as_finite("gamma", gamma, dimensions=1)
        self.inputs = len(self.gamma)
        self.slope = self.gamma / np.sqrt(self.inputs)

    @property
    def terms(self) -> Terms:
        return Terms(np.zeros(0), np.zeros((0, self.inputs)), np.zeros(0), self.slope)

    def __call__(self, inputs: ArrayLike) -> Array:
        """The outputs, of shape (n,), for `inputs` of shape (n, p)."""
        return np.asarray(inputs) @ self.slope

    def __repr__(self) -> str:
        if len(self.gamma) > _NUMBERS_SHOWN:
            return f"<LinearTarget: p = {len(self.gamma)}>"
        return f"LinearTarget({self.gamma.tolist()})"


class FormulaTarget:
    """A rule that is a `Formula` of the inputs x1 to xp, and of z = p^(-1/2) γ·x.

    Args:
        text: The formula.
        gamma: γ, of shape (p,). Without it there is no z.

    Example:
        >>> FormulaTarget("x2 * z", [2.0, 0.0, 0.0, 0.0])([[1.0, 5.0, 0.0, 0.0]])
        array([5.])
    """

    plain = False

    def __init__(self, text: str, gamma: ArrayLike | None = None) -> None:
        self.text = text
        self.linear = None if gamma is None else LinearTarget(gamma)

    def formula(self, inputs: int) -> Formula:
        """Parsed, for this many inputs."""
        return parsed_formula(self.text, inputs, has_z=self.linear is not None)

    def variables(self, inputs: Array) -> dict[str, Array]:
        """The value of each name, on inputs of shape (n, p)."""
        columns = [*inputs.T, self.linear(inputs)] if self.linear else inputs.T
        return dict(zip(formula_variables(inputs.shape[1]), columns, strict=False))

    def __call__(self, inputs: ArrayLike) -> Array:
        """The outputs, of shape (n,), for `inputs` of shape (n, p)."""
        rows = as_finite("inputs", inputs, dimensions=2)
        formula = self.formula(rows.shape[1])
        return np.concatenate([formula(self.variables(x)) for (x,) in in_pieces(rows)])

    def __repr__(self) -> str:
        return f"<FormulaTarget: {self.text}>"


def formula_variables(inputs: int) -> list[str]:
    """x1 to xp, and then z."""
    return [*(f"x{number}" for number in range(1, inputs + 1)), "z"]


@functools.lru_cache(maxsize=8)
def parsed_formula(text: str, inputs: int, *, has_z: bool) -> Formula:
    """A target's, of this many inputs."""
    return Formula(text, formula_variables(inputs)[: inputs + has_z])


Target = Network | LinearTarget
Rule = Target | FormulaTarget


def embed(target: Rule, basis: Basis, adapt: Collection[str] = ()) -> Network | None:
    """The student that computes `target` exactly, or None where none is known to.

    Distinct units are linearly independent, so each target unit needs a student unit that
    equals it in whatever does not adapt. Spare units get weight zero.
    """
    if not isinstance(target, Network):
        is_zero = isinstance(target, LinearTarget) and not target.slope.any()
        return Network.of(basis, np.zeros(basis.units)) if is_zero else None
    is_alike = target.basis.kernel == basis.kernel and (target.basis.scales == basis.scales).all()
    wanted: dict[tuple[float, ...], float] = defaultdict(float)
    for amplitude, centre, width in zip(
        target.amplitudes, target.centres, target.widths, strict=True
    ):
        wanted[(*centre, width)] += amplitude

    units = np.column_stack([basis.centres, basis.widths])
    frozen = np.array(["centres" not in adapt] * basis.inputs + ["widths" not in adapt])
    amplitudes = np.zeros(len(units))
    for unit, amplitude in wanted.items():
        if amplitude == 0:
            continue
        free = np.flatnonzero((amplitudes == 0) & (units == unit)[:, frozen].all(axis=1))
        if not (is_alike and free.size):
            return None
        units[free[0]], amplitudes[free[0]] = unit, amplitude
    return Network.of(basis.moved(units[:, :-1], units[:, -1]), amplitudes * np.sqrt(len(units)))
