"""Which rows are copies, on tables whose copies are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulate.numerics.copies import linked, originals

RANDOM = np.random.default_rng(0)


def found(rows):
    return originals(rows[:, :-1], rows[:, -1])


@given(st.integers(0, 1000), st.integers(3, 8), st.integers(20, 120), st.sampled_from([2, 3, 16]))
def test_copies_are_found_whether_exact_or_rounded(seed, columns, count, decimals):
    rows = np.random.default_rng(seed).normal(size=(120, columns))
    expected = np.r_[np.arange(120), np.arange(count)]
    places = found(np.vstack([rows, rows[:count].round(decimals)]))
    assert (places[120:] == places[:count]).all()
    assert (places == expected).mean() > 0.95


def test_a_row_may_have_many_copies():
    rows = RANDOM.normal(size=(30, 3))
    np.testing.assert_array_equal(found(np.tile(rows, (20, 1))), np.tile(np.arange(30), 20))


def curve(count, noise, decimals=16):
    x = RANDOM.uniform(-2, 2, count)
    return np.column_stack([x, np.sin(x) + noise * RANDOM.normal(size=count)]).round(decimals)


LEVELS = RANDOM.integers(3, size=(300, 2))


@pytest.mark.parametrize(
    "rows",
    [
        curve(300, 0.0),
        curve(3000, 0.01),
        curve(3000, 0.3, decimals=3),
        np.column_stack([LEVELS, LEVELS.sum(axis=1)]).astype(float),
        RANDOM.integers(5, size=(500, 4)).astype(float),
    ],
    ids=["a curve", "a dense curve", "few digits", "few levels", "whole numbers"],
)
def test_rows_that_are_close_by_their_rule_or_by_chance_are_no_copies(rows):
    np.testing.assert_array_equal(found(rows), np.arange(len(rows)))


def test_a_copy_ties_two_groups_together():
    assert linked(np.array([0, 1, 1, 3, 4]), np.array([0, 0, 1, 1, 2])).tolist() == [0, 0, 0, 0, 1]
