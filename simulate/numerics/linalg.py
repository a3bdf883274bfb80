"""Dense algebra on small `lanes.matrix` arrays, whose padding must hold zeros.

At these sizes LAPACK's call overhead, workspace and exceptions cost more than its arithmetic.
Triangles are upper triangular.
"""

import math

from simulate.numerics.lanes import LANES, load, store, total, zeros
from theory.jit import inlined, routine
from theory.networks import Array


@inlined
def clear(array: Array) -> None:
    for row in range(len(array)):
        for n in range(0, array.shape[1], LANES):
            store(array, row, n, zeros())


@inlined
def copy(source: Array, target: Array) -> None:
    """target[:] = source, for vectors."""
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def dot(left: Array, right: Array) -> float:
    """The product of two vectors, over the length of `right`."""
    result = 0.0
    for i in range(len(right)):
        result += left[i] * right[i]
    return result


@inlined
def row_dot(array: Array, i: int, j: int, columns: int) -> float:
    """array[i, :columns] · array[j, :columns]."""
    result = zeros()
    for n in range(0, columns, LANES):
        result += load(array, i, n) * load(array, j, n)
    return total(result)


@routine
def multiply(left: Array, right: Array, out: Array, inner: int, columns: int) -> None:
    """out[:, :columns] = left[:, :inner] @ right[:inner, :columns], four rows at a time."""
    last = len(left) - 1
    for n in range(0, columns, LANES):
        for a in range(0, len(left), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            sum_a = sum_b = sum_c = sum_d = zeros()
            for j in range(inner):
                values = load(right, j, n)
                sum_a += left[a, j] * values
                sum_b += left[b, j] * values
                sum_c += left[c, j] * values
                sum_d += left[d, j] * values
            store(out, a, n, sum_a)
            store(out, b, n, sum_b)
            store(out, c, n, sum_c)
            store(out, d, n, sum_d)


@routine
def add_gram(rows: Array, size: int, columns: int, gram: Array) -> None:
    """gram += rows[:size, :columns] @ its transpose, on and above the diagonal.

    Blocks of 4 by 2 stay in registers. One that overhangs the edge repeats the last row.
    """
    last = size - 1
    for a in range(0, size, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for u in range(a, size, 2):
            v = min(u + 1, last)
            au = bu = cu = du = av = bv = cv = dv = zeros()
            for n in range(0, columns, LANES):
                at_a, at_b, at_c = load(rows, a, n), load(rows, b, n), load(rows, c, n)
                at_d, at_u, at_v = load(rows, d, n), load(rows, u, n), load(rows, v, n)
                au, bu, cu, du = (
                    au + at_a * at_u,
                    bu + at_b * at_u,
                    cu + at_c * at_u,
                    du + at_d * at_u,
                )
                av, bv, cv, dv = (
                    av + at_a * at_v,
                    bv + at_b * at_v,
                    cv + at_c * at_v,
                    dv + at_d * at_v,
                )
            by_u = total(au), total(bu), total(cu), total(du)
            by_v = total(av), total(bv), total(cv), total(dv)
            for i in range(4):
                if a + i <= u:
                    gram[a + i, u] += by_u[i]
                if a + i <= v and v > u:
                    gram[a + i, v] += by_v[i]


@routine
def cholesky(gram: Array, triangle: Array, size: int, columns: int) -> None:
    """triangle' triangle = gram[:size, :size]. Columns beyond `size` are solved alongside.

    Only the upper part of `gram` counts. If it is not positive definite, NaN or inf spreads.
    """
    for j in range(size):
        start = j - j % LANES
        for n in range(start, columns, LANES):
            remainder = load(gram, j, n)
            for i in range(j):
                remainder -= triangle[i, j] * load(triangle, i, n)
            store(triangle, j, n, remainder)
        scale = 1 / math.sqrt(triangle[j, j])
        for n in range(start, columns, LANES):
            store(triangle, j, n, scale * load(triangle, j, n))
        for i in range(start, j):
            triangle[j, i] = 0.0


@routine
def invert(triangle: Array, inverse: Array, size: int) -> None:
    """The inverse of triangle[:size, :size], by back substitution."""
    for j in range(size - 1, -1, -1):
        scale = 1 / triangle[j, j]
        for n in range(j - j % LANES, size, LANES):
            known = zeros()
            for i in range(min(size, n + LANES) - 1, j, -1):
                known -= triangle[j, i] * load(inverse, i, n)
            store(inverse, j, n, scale * known)
        inverse[j, j] = scale


@routine
def condition(triangle: Array, inverse: Array, size: int) -> float:
    """|inverse| in Frobenius' norm had the triangle's columns unit length: a condition number."""
    result = 0.0
    for j in range(size):
        length = 0.0
        for i in range(j + 1):
            length += triangle[i, j] * triangle[i, j]
        result += length * row_dot(inverse, j, j, size)
    return math.sqrt(result)


@routine
def absorb(triangle: Array, rows: Array, size: int, columns: int) -> None:
    """Make triangle' triangle gain rows @ rows', by Householder reflections that consume `rows`.

    No product of the data is formed, so twice as many digits survive as with `add_gram`.
    """
    for j in range(size):
        corner, mass = triangle[j, j], row_dot(rows, j, j, columns)
        if mass < 1e-300:
            continue  # the squares underflow, so there is nothing here that float64 can add
        triangle[j, j] = -math.copysign(math.sqrt(corner * corner + mass), corner)
        head = corner - triangle[j, j]
        scale = -1 / (triangle[j, j] * head)
        for i in range(j + 1, size):
            share = scale * (head * triangle[j, i] + row_dot(rows, j, i, columns))
            triangle[j, i] -= share * head
            for n in range(0, columns, LANES):
                store(rows, i, n, load(rows, i, n) - share * load(rows, j, n))
