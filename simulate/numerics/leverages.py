"""What a Gaussian over the weights says of each example of its own training set."""

from simulate.numerics.lanes import Lanes, item, load, zeros
from theory.arrays import Array
from theory.compiling.jit import inlined


@inlined
def leverages(root: Array, features: Array, units: int, first: int) -> Lanes:
    """|root' ψ|² for the examples from `first` on, which lie along the rows of `features`.

    The root is an upper triangle in a `lanes.matrix`, and is taken four columns at a time.
    """
    total = zeros()
    for j in range(0, units, 4):
        a = b = c = d = zeros()
        for i in range(min(j + 4, units)):
            values = load(features, i, first)
            a += item(root, i, j) * values
            b += item(root, i, j + 1) * values
            c += item(root, i, j + 2) * values
            d += item(root, i, j + 3) * values
        total += (a * a + b * b) + (c * c + d * d)
    return total


@inlined
def residuals(weights: Array, features: Array, units: int, first: int) -> Lanes:
    """The labels, which are the row after the features, less the outputs of these weights."""
    left = load(features, units, first)
    for i in range(units):
        left -= item(weights[None], 0, i) * load(features, i, first)
    return left


@inlined
def left_out(residual: Lanes, leverage: Lanes, temperature: float) -> Lanes:
    """⟨e⟩ of an example, had it been left out: (r²/(1 - H)² + T H/(1 - H)) / 2."""
    growth = 1.0 / (1.0 - leverage)
    return 0.5 * growth * (growth * residual * residual + temperature * leverage)


@inlined
def penalty(residual: Lanes, leverage: Lanes, temperature: float) -> Lanes:
    """Var(e)/T of an example, which WAIC adds to the training error: H r² + T H²/2."""
    return leverage * (residual * residual + 0.5 * temperature * leverage)
