"""The overlaps of a basis as a `Factorisation`, with digits that are certain.

The factor comes from float64 where an error bound shows that to be enough, and otherwise from
ball arithmetic.
"""

import threading
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from theory.arrays import Array
from theory.networks import Terms
from theory.populations.gaussian.overlaps import Moments, moments, overlap_i
from theory.populations.population import ROUNDING, Factorisation

TOLERANCE = 1e-9  # the relative error that float64 must be shown to stay under
MAX_BALL_UNITS = 400
MAX_BALL_TARGET_UNITS = 1000
MAX_BITS = 8192
_CERTAIN_BITS = 60
_PIVOT_FLOOR = 1e-12
_DOUBT = (
    "float64 cannot resolve ε₀ for this basis, and ball arithmetic stops at "
    f"{MAX_BALL_UNITS} student units, {MAX_BALL_TARGET_UNITS} target units or {MAX_BITS} bits: "
    "use fewer or narrower units"
)

_precision_lock = threading.Lock()  # flint's working precision is global


def factorise(centres: Array, widths: Array, target: Terms, realizable: bool) -> Factorisation:
    """Factorise ε for distinct units. Of a realizable target ε₀ is known, and is not computed."""
    found = moments(centres, widths, target)
    rough = _in_floats(found)
    if _floats_suffice(rough, found, target, realizable):
        rough = rough._replace(certain=True, resolution=ROUNDING, doubt="")
    elif len(centres) <= MAX_BALL_UNITS and len(target.centres) <= MAX_BALL_TARGET_UNITS:
        rough = _in_balls(centres, widths, target, realizable) or rough
    return rough._replace(floor=0.0) if realizable else rough


def _in_floats(found: Moments) -> Factorisation:
    """Pivoted Cholesky, which stops where the remaining units are lost in rounding."""
    gram, cross, power = found
    packed, order, rank, _ = lapack.dpstrf(gram, tol=_PIVOT_FLOOR * gram.diagonal().max())
    upper, pivots = np.triu(packed)[:rank], order[:rank] - 1
    goal = solve_triangular(upper[:, :rank], cross[pivots], trans="T")
    factor = upper[:, np.argsort(order)]
    floor = float(power - goal @ goal) / 2
    resolution = np.sqrt(_PIVOT_FLOOR)
    return Factorisation(
        factor, goal, floor, pivots, certain=False, resolution=resolution, doubt=_DOUBT
    )


def _floats_suffice(rough: Factorisation, found: Moments, target: Terms, realizable: bool) -> bool:
    """Whether a first-order bound puts the factor's and ε₀'s relative errors under TOLERANCE.

    Scaled to a unit diagonal, each overlap is off by at most `rounding`: its exponent's rounding,
    then Cholesky's backward error. The inverse's trace turns that into the factor's error, and
    the sizes of the optimum and the target turn it into ε₀'s.
    """
    units, inputs = len(found.gram), len(target.slope)
    own = found.gram.diagonal()
    bumps = zip(target.centres, target.widths, strict=True)
    theirs = np.array([overlap_i([u], width, [u], width)[0, 0] for u, width in bumps])
    smallest = np.concatenate([own, theirs]).min()
    if len(rough.pivots) < units or smallest < 1e-280:
        return False
    rounding = ROUNDING * (units + len(theirs) + (inputs + 8) * (1 - np.log(smallest))) / 2
    norms = np.sqrt(own[rough.pivots])
    inverse = solve_triangular(rough.factor[:, rough.pivots] / norms, np.eye(units))
    size = np.abs(inverse @ rough.goal).sum() + np.abs(target.amplitudes) @ np.sqrt(theirs)
    size += np.linalg.norm(target.slope)
    floor_is_sure = realizable or rounding * size**2 / 2 < TOLERANCE * rough.floor
    return bool(rounding * (inverse**2).sum() < TOLERANCE and floor_is_sure)


def _in_balls(
    centres: Array, widths: Array, target: Terms, realizable: bool
) -> Factorisation | None:
    """Double the precision until the digits are certain; None if MAX_BITS is not enough."""
    import flint

    lift = np.frompyfunc(flint.arb, 1, 1)
    bits = 192 + 2 * len(centres)
    while bits <= MAX_BITS:
        with _precision_lock, flint.ctx.workprec(bits):
            found = moments(lift(centres), lift(widths), Terms(*map(lift, target)))
            if result := _ball_cholesky(found, realizable):
                return result
        bits *= 2
    return None


def _ball_cholesky(found: Moments, realizable: bool) -> Factorisation | None:
    """Pivoted Cholesky of [M | E φy] in balls, or None where a ball has grown too wide."""
    units = len(found.gram)
    bordered = np.column_stack([found.gram, found.cross])
    upper = np.zeros((units, units + 1), dtype=object)
    unexplained = np.append(found.gram.diagonal(), found.power)
    waiting, pivots = list(range(units)), []
    for row in range(units):
        pivot = max(waiting, key=lambda unit: unexplained[unit].mid())
        if not _is_certain(unexplained[pivot]):
            return None
        live = [*waiting, units]
        remainder = bordered[pivot, live] - upper[:row, pivot] @ upper[:row, live]
        upper[row, live] = remainder / unexplained[pivot].sqrt()
        unexplained[live] -= upper[row, live] * upper[row, live]
        waiting.remove(pivot)
        pivots.append(pivot)
    if not (realizable or _is_certain(unexplained[-1])):
        return None
    rounded = upper.astype(float)
    return Factorisation(
        factor=rounded[:, :-1],
        goal=rounded[:, -1],
        floor=float(unexplained[-1]) / 2,
        pivots=np.array(pivots),
        certain=True,
        resolution=ROUNDING,
    )


def _is_certain(ball: Any) -> bool:
    return bool(ball > 0 and ball.rel_accuracy_bits() >= _CERTAIN_BITS)
