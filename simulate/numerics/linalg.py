"""Dense algebra on small `lanes.matrix` arrays, whose padding must hold zeros.

At these sizes LAPACK's call overhead, workspace and exceptions cost more than its arithmetic.
Triangles are upper triangular.
"""

import math

from simulate.numerics.lanes import (
    LANES,
    REGISTER,
    Lanes,
    item,
    load,
    load_register,
    register_of_zeros,
    store,
    total,
    zeros,
)
from theory.arrays import Array
from theory.compiling.jit import inlined, routine

FULL, UPPER, LOWER, BOTH_UPPER = range(4)  # the shapes of matrices, whose zeros are skipped

_Three = tuple[Lanes, Lanes, Lanes]


@inlined
def clear(array: Array) -> None:
    for row in range(len(array)):
        for n in range(0, array.shape[1], LANES):
            store(array, row, n, zeros())


@inlined
def copy(source: Array, target: Array) -> None:
    """target[:] = source, for rows of the same length."""
    for n in range(0, len(source), LANES):
        store(target[None], 0, n, load(source[None], 0, n))


@inlined
def copy_some(source: Array, target: Array, count: int) -> None:
    """target[:count] = source[:count], for vectors that need not be padded."""
    whole = count - count % LANES
    for n in range(0, whole, LANES):
        store(target[None], 0, n, load(source[None], 0, n))
    for n in range(whole, count):
        target[n] = source[n]


@inlined
def dot(left: Array, right: Array) -> float:
    """The product of two rows, over the length of the shorter."""
    result = zeros()
    for n in range(0, min(len(left), len(right)), LANES):
        result += load(left[None], 0, n) * load(right[None], 0, n)
    return total(result)


@inlined
def times(symmetric: Array, vector: Array, first: int) -> Lanes:
    """The lanes of symmetric @ vector from `first` on."""
    a = b = c = d = zeros()  # four sums, so that none waits for the last
    whole = len(symmetric) - len(symmetric) % 4
    for i in range(0, whole, 4):
        a += item(vector[None], 0, i) * load(symmetric, i, first)
        b += item(vector[None], 0, i + 1) * load(symmetric, i + 1, first)
        c += item(vector[None], 0, i + 2) * load(symmetric, i + 2, first)
        d += item(vector[None], 0, i + 3) * load(symmetric, i + 3, first)
    for i in range(whole, len(symmetric)):
        a += item(vector[None], 0, i) * load(symmetric, i, first)
    return (a + b) + (c + d)


@inlined
def quadratic(curvature: Array, slope: Array, x: Array, gradient: Array) -> float:
    """x' curvature x / 2 + slope·x, for a symmetric curvature. It also writes the gradient."""
    wide, twice = len(x) - len(x) % (4 * LANES), zeros()
    for n in range(0, wide, 4 * LANES):  # four lanes at a time share each number of x
        a = b = c = d = zeros()
        for i in range(len(curvature)):
            factor = item(x[None], 0, i)
            a += factor * load(curvature, i, n)
            b += factor * load(curvature, i, n + LANES)
            c += factor * load(curvature, i, n + 2 * LANES)
            d += factor * load(curvature, i, n + 3 * LANES)
        twice += _add_slope(a, slope, x, gradient, n)
        twice += _add_slope(b, slope, x, gradient, n + LANES)
        twice += _add_slope(c, slope, x, gradient, n + 2 * LANES)
        twice += _add_slope(d, slope, x, gradient, n + 3 * LANES)
    for n in range(wide, len(x), LANES):
        twice += _add_slope(times(curvature, x, n), slope, x, gradient, n)
    return total(twice) / 2


@inlined
def _add_slope(product: Lanes, slope: Array, x: Array, gradient: Array, first: int) -> Lanes:
    """From lanes of curvature @ x, write those of the gradient, and return twice their terms."""
    uphill = product + load(slope[None], 0, first)
    store(gradient[None], 0, first, uphill)
    return (uphill + load(slope[None], 0, first)) * load(x[None], 0, first)


@inlined
def row_dot(array: Array, i: int, j: int, columns: int) -> float:
    """array[i, :columns] · array[j, :columns]."""
    result = zeros()
    for n in range(0, columns, LANES):
        result += load(array, i, n) * load(array, j, n)
    return total(result)


@routine
def multiply(
    left: Array, right: Array, out: Array, inner: int, columns: int, triangle: int = FULL
) -> None:
    """out[:, :columns] = left[:, :inner] @ right[:inner, :columns], four rows at a time.

    Zeros are skipped if `right` is an UPPER or a LOWER `triangle`, or if the two are BOTH_UPPER.
    """
    last = len(left) - 1
    for n in range(0, columns, LANES):
        last_term = min(inner, n + LANES) if triangle in (UPPER, BOTH_UPPER) else inner
        for a in range(0, len(left), 4):
            first = n if triangle == LOWER else a if triangle == BOTH_UPPER else 0
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            sum_a = sum_b = sum_c = sum_d = zeros()
            for j in range(first, last_term):
                values = load(right, j, n)
                sum_a += item(left, a, j) * values
                sum_b += item(left, b, j) * values
                sum_c += item(left, c, j) * values
                sum_d += item(left, d, j) * values
            store(out, a, n, sum_a)
            store(out, b, n, sum_b)
            store(out, c, n, sum_c)
            store(out, d, n, sum_d)


@routine
def add_products(left: Array, right: Array, columns: int, out: Array, shape: int) -> None:
    """out += left[:, :columns] @ right[:, :columns]', which is FULL or only its UPPER triangle.

    BOTH_UPPER is as UPPER, and also says that the two are upper triangles, whose zeros are skipped.
    Blocks of 4 by 3 stay in registers. One that overhangs an edge repeats the last row.
    """
    last_left, last_right = len(left) - 1, len(right) - 1
    upper = shape != FULL
    for a in range(0, len(left), 4):
        b, c, d = min(a + 1, last_left), min(a + 2, last_left), min(a + 3, last_left)
        for u in range(a if upper else 0, len(right), 3):
            v, w, zero = min(u + 1, last_right), min(u + 2, last_right), register_of_zeros()
            of_a = of_b = of_c = of_d = zero, zero, zero
            for n in range(u - u % REGISTER if shape == BOTH_UPPER else 0, columns, REGISTER):
                three = (
                    load_register(right, u, n),
                    load_register(right, v, n),
                    load_register(right, w, n),
                )
                of_a = _add_multiples(of_a, load_register(left, a, n), three)
                of_b = _add_multiples(of_b, load_register(left, b, n), three)
                of_c = _add_multiples(of_c, load_register(left, c, n), three)
                of_d = _add_multiples(of_d, load_register(left, d, n), three)
            _add_totals(of_a, out, a, (u, w), upper)
            if a < b:
                _add_totals(of_b, out, b, (u, w), upper)
            if b < c:
                _add_totals(of_c, out, c, (u, w), upper)
            if c < d:
                _add_totals(of_d, out, d, (u, w), upper)


@inlined
def _add_multiples(sums: _Three, factor: Lanes, values: _Three) -> _Three:
    return sums[0] + factor * values[0], sums[1] + factor * values[1], sums[2] + factor * values[2]


@inlined
def _add_totals(sums: _Three, out: Array, row: int, span: tuple[int, int], upper: bool) -> None:
    """To those of a row's columns that are in the span, of up to three, and are wanted."""
    first, last = span
    least = row if upper else 0
    if least <= first:
        out[row, first] += total(sums[0])
    if least <= first + 1 <= last:
        out[row, first + 1] += total(sums[1])
    if least <= first + 2 <= last:
        out[row, first + 2] += total(sums[2])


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
                remainder -= item(triangle, i, j) * load(triangle, i, n)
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
                known -= item(triangle, j, i) * load(inverse, i, n)
            store(inverse, j, n, scale * known)
        inverse[j, j] = scale


@routine
def condition(triangle: Array, inverse: Array, size: int) -> float:
    """|inverse| in Frobenius' norm had the triangle's columns unit length: a condition number."""
    result = 0.0
    for j in range(size):
        length = 0.0
        for i in range(j + 1):
            length += item(triangle, i, j) ** 2
        result += length * row_dot(inverse, j, j, size)
    return math.sqrt(result)


@routine
def absorb(triangle: Array, rows: Array, size: int, columns: int, lower: bool = False) -> None:
    """Make triangle' triangle gain rows @ rows', by Householder reflections that consume `rows`.

    No product of the data is formed, so twice as many digits survive as with a Gram matrix.
    If `rows` is `lower` triangular, its zeros are skipped. Reflections are applied four at a time,
    so that each later row is read and written a quarter as often.
    """
    for a in range(0, size, 4):
        b, c, d, end = a + 1, a + 2, a + 3, min(a + 4, size)
        filled = min(end, columns) if lower else columns
        head_a, scale_a = _reflect(triangle, rows, a, end, filled)
        head_b, scale_b = _reflect(triangle, rows, b, end, filled)
        head_c, scale_c = _reflect(triangle, rows, c, end, filled)
        head_d, scale_d = _reflect(triangle, rows, d, end, filled)
        if end == size:
            return
        ab, _, bc, bd = _four_dots(rows, a, b, filled)
        ac, _, _, cd = _four_dots(rows, a, c, filled)
        ad = row_dot(rows, a, d, filled)
        for i in range(end, size):
            on_a, on_b, on_c, on_d = _four_dots(rows, a, i, filled)
            by_a = scale_a * (head_a * triangle[a, i] + on_a)
            by_b = scale_b * (head_b * triangle[b, i] + on_b - by_a * ab)
            by_c = scale_c * (head_c * triangle[c, i] + on_c - by_a * ac - by_b * bc)
            by_d = scale_d * (head_d * triangle[d, i] + on_d - by_a * ad - by_b * bd - by_c * cd)
            triangle[a, i] -= by_a * head_a
            triangle[b, i] -= by_b * head_b
            triangle[c, i] -= by_c * head_c
            triangle[d, i] -= by_d * head_d
            for n in range(0, filled, LANES):
                rest = load(rows, i, n) - by_a * load(rows, a, n) - by_b * load(rows, b, n)
                store(rows, i, n, rest - by_c * load(rows, c, n) - by_d * load(rows, d, n))


@routine
def _reflect(triangle: Array, rows: Array, j: int, end: int, filled: int) -> tuple[float, float]:
    """Fold rows[j] into the diagonal, and apply that to the rows up to `end`.

    Returns (head, scale), where the reflection is 1 - scale v v' and v = (head, rows[j]).
    """
    mass = row_dot(rows, j, j, filled) if j < end else 0.0
    if mass < 1e-300:
        return 0.0, 0.0  # the squares underflow, so there is nothing here that float64 can add
    corner = triangle[j, j]
    triangle[j, j] = -math.copysign(math.sqrt(corner * corner + mass), corner)
    head = corner - triangle[j, j]
    scale = -1 / (triangle[j, j] * head)
    for i in range(j + 1, end):
        share = scale * (head * triangle[j, i] + row_dot(rows, j, i, filled))
        triangle[j, i] -= share * head
        for n in range(0, filled, LANES):
            store(rows, i, n, load(rows, i, n) - share * load(rows, j, n))
    return head, scale


@inlined
def _four_dots(rows: Array, first: int, i: int, columns: int) -> tuple[float, float, float, float]:
    """Of rows[i] with the four rows from `first` on."""
    a = b = c = d = zeros()
    for n in range(0, columns, LANES):
        values = load(rows, i, n)
        a += values * load(rows, first, n)
        b += values * load(rows, first + 1, n)
        c += values * load(rows, first + 2, n)
        d += values * load(rows, first + 3, n)
    return total(a), total(b), total(c), total(d)
