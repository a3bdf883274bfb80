"""exp, log, sine and cosine on lanes: a reduction of the range, then a polynomial."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from simulate.numerics.lanes import Lanes, as_floats, as_words, at_most, polynomial
from theory.compiling.jit import inlined

ONE_BITS = 1023 << 52
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # n × the first is exact
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_HEADROOM = 60  # powers of two are built this much too large, so that subnormal results come out
_VANISHES = (1023 + _HEADROOM) * math.log(2)  # where that power's exponent field is zero
_ROUNDER = 1.5 * 2**52 + 1023 + _HEADROOM  # adding it leaves the biased exponent in the low bits


def _economised(taylor: list[float], low: float, high: float, degree: int) -> tuple[float, ...]:
    """A shorter series that is as good on [low, high], with the first two terms kept exact."""
    tail = Polynomial(taylor[2:]).convert(domain=[low, high], kind=Chebyshev).cutdeg(degree - 2)
    return *taylor[:2], *map(float, tail.convert(kind=Polynomial).coef)


def _alternating(powers: range) -> list[float]:
    return [(-1) ** n / math.factorial(power) for n, power in enumerate(powers)]


_EXP = _economised([term / 2**_HEADROOM for term in _alternating(range(18))], -0.35, 0.35, 11)
_HALVED = tuple(term * math.log(2) ** power for power, term in enumerate(_EXP))
_ATANH = _economised([2 / power for power in range(1, 30, 2)], 0, 0.03, 7)
_SINE = _economised(_alternating(range(1, 30, 2)), 0, 2.47, 8)
_COSINE = _economised(_alternating(range(0, 30, 2)), 0, 2.47, 8)


@inlined
def decay(t: Lanes) -> Lanes:
    """exp(-t) for t ≥ 0, inf and NaN included. It is 2ⁿ exp(-r), where r = t + n ln 2 is small."""
    t = at_most(t, _VANISHES)
    biased = t * (-1 / math.log(2)) + _ROUNDER
    n = biased - _ROUNDER
    r = t + n * _LN2_HIGH + n * _LN2_LOW
    return polynomial(r, _EXP) * as_floats(as_words(biased) << 52)


@inlined
def halved(t: Lanes) -> Lanes:
    """2⁻ᵗ for such a t. It is quicker than `decay`, since r = t + n needs no products."""
    t = at_most(t, 1023.0 + _HEADROOM)
    biased = _ROUNDER - t
    r = t + (biased - _ROUNDER)
    return polynomial(r, _HALVED) * as_floats(as_words(biased) << 52)


@inlined
def exp(x: Lanes) -> Lanes:
    """eˣ for any x. `decay` also holds for t down to -600, so it can give the root of this."""
    root = decay(at_most(x, 1000.0) * -0.5)
    return root * root


@inlined
def log(x: Lanes) -> Lanes:
    """ln x for a positive normal float. With x = 2ⁿ m and m near 1, ln m = 2 atanh((m-1)/(m+1))."""
    shifted = as_words(x) + (ONE_BITS - _ROOT_HALF_BITS)
    n = as_floats((shifted >> 52) | (ONE_BITS + (52 << 52))) - (2.0**52 + 1023)
    m = as_floats((shifted & ((1 << 52) - 1)) + _ROOT_HALF_BITS)
    s = (m - 1.0) / (m + 1.0)
    return n * math.log(2) + s * polynomial(s * s, _ATANH)


@inlined
def sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """For |angle| ≤ π/2."""
    square = angle * angle
    return angle * polynomial(square, _SINE), polynomial(square, _COSINE)
