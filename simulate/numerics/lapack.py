"""LAPACK's Cholesky routines, called without the GIL, which SciPy's own wrappers hold."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from theory.arrays import Array


def factorise(matrix: Array) -> None:
    """Write L over the lower triangle of a symmetric matrix LL' in Fortran order.

    Raises:
        LinAlgError: In float64 it is not positive definite.
    """
    if _call("dpotrf", matrix):
        raise np.linalg.LinAlgError("the matrix is not positive definite")


def inverse_from(factor: Array) -> Array:
    """The lower triangle of (LL')⁻¹, and zeros above it, from what `factorise` left."""
    inverse = np.triu(factor.T).T
    _call("dpotri", inverse)
    return inverse


def _call(name: str, matrix: Array) -> int:
    assert matrix.flags.f_contiguous and matrix.dtype == float and len({*matrix.shape}) == 1
    size, status = ctypes.c_int(len(matrix)), ctypes.c_int()
    order = ctypes.byref(size)
    _routine(name)(b"L", order, matrix.ctypes.data, order, ctypes.byref(status))
    return status.value


@functools.cache
def _routine(name: str) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
