"""Gaussian-process regression by Cholesky's factor, for all the first rows of a set at once.

With C = LL', the first P rows alone have the leading P × P blocks of L and of M = L⁻¹. So their
C⁻¹ = M'M is a sum over the first P rows of M, and one factorisation gives a whole learning curve.

LAPACK is called directly, since SciPy's wrappers hold the GIL and copy padded rows.
"""

import ctypes
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from theory.arrays import Array


class Cholesky:
    """L, written over a covariance matrix of which only the lower triangle is read.

    Attributes:
        rank: How many of the first rows are positive definite in float64. L is of those alone.
        log_pivots: ln L_ii. The first P add up to half the log determinant of so many rows.
    """

    def __init__(self, covariance: Array) -> None:
        size = len(covariance)
        failed_at = ctypes.c_int()
        _call("dpotrf", "U", size, covariance, failed_at)
        self.rank = failed_at.value - 1 if failed_at.value else size
        self._lower = covariance[: self.rank, : self.rank]
        self.log_pivots = np.log(self._lower.diagonal())

    @classmethod
    def of_all(cls, covariance: Array) -> "Cholesky":
        """Likewise, but a LinAlgError unless every row is kept."""
        if (factor := cls(covariance)).rank < len(covariance):
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        return factor

    def solve(self, labels: Array) -> Array:
        """C⁻¹y."""
        pulls = np.array(labels, dtype=float, ndmin=2)
        _call("dpotrs", "U", self.rank, 1, self._lower, pulls, ctypes.c_int())
        return pulls[0]

    def whiten(self, symmetric: Array) -> Array:
        """The lower triangle of L⁻¹ S L⁻ᵀ, written over that of S."""
        _call("dsygst", 1, "U", self.rank, symmetric, self._lower, ctypes.c_int())
        return symmetric

    def inverted(self) -> "InverseFactor":
        """M, which is written over L."""
        _call("dtrtri", "U", "N", self.rank, self._lower, ctypes.c_int())
        _call("dlaset", "L", self.rank - 1, self.rank - 1, 0.0, 0.0, self._lower[:, 1:])
        return InverseFactor(self._lower)


class InverseFactor:
    """M = L⁻¹. Results that depend on P have a row for each of some increasing sizes."""

    def __init__(self, lower: Array) -> None:
        self.lower = lower

    def precisions(self, sizes: Array | Sequence[int]) -> Array:
        """The diagonal of C⁻¹, which is 1 over the variance of each label given all the others."""
        return leading_sums(self.lower, self.lower, sizes)

    def inverse(self) -> Array:
        """The lower triangle of C⁻¹, with zeros above it, which is written over M."""
        _call("dlauum", "U", len(self.lower), self.lower, ctypes.c_int())
        return self.lower


def leading_sums(left: Array, right: Array, sizes: Array | Sequence[int]) -> Array:
    """For each size, the sum of left × right over so many first rows."""
    spans = (slice(*ends) for ends in itertools.pairwise([0, *sizes]))
    return np.cumsum([np.einsum("ij,ij->j", left[rows], right[rows]) for rows in spans], axis=0)


def multiply(lower: Array, columns: Array) -> Array:
    """lower @ columns, written over the columns. Only the first matrix's lower triangle is read."""
    rows, count = columns.shape
    _call("dtrmm", "R", "U", "N", "N", count, rows, 1.0, lower, columns)
    return columns


def add_gram(rows: Array, total: Array, weight: float) -> None:
    """Add weight × rows' rows to the lower triangle of `total`."""
    _call("dsyrk", "U", "N", len(total), len(rows), weight, rows, 1.0, total)


def _call(name: str, *arguments: Any) -> None:
    """Each matrix is passed with the step between its rows, so that Fortran sees its transpose."""
    pointers: list[Any] = []
    for each in arguments:
        if isinstance(each, np.ndarray):
            assert each.dtype == float and (each.strides[1] == 8 or each.shape[1] < 2)
            step = max(each.strides[0] // 8, each.shape[1], 1)
            pointers += [ctypes.c_void_p(each.ctypes.data), ctypes.byref(ctypes.c_int(step))]
        elif isinstance(each, str):
            pointers.append(each.encode())
        else:
            kind: Any = {int: ctypes.c_int, float: ctypes.c_double}.get(type(each))
            pointers.append(ctypes.byref(kind(each) if kind else each))
    _routine(name, len(pointers))(*pointers)


@functools.cache
def _routine(name: str, count: int) -> Any:
    from numba.extending import get_cython_function_address  # slow to import

    library = "blas" if name in ("dtrmm", "dsyrk") else "lapack"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)
