from hypothesis import given
from hypothesis import strategies as st

from simulate.sweep import shares
from tests.support import case


def blocks(sets, done=(), *, threads, later=0):
    spec = case("noisy", sweep={"training_sets": sets, "methods": "metropolis", "examples": 64})
    return shares.blocks_of(spec, list(done), threads=threads, later=later)


@given(st.integers(30, 5000), st.integers(0, 16), st.integers(0, 3))
def test_blocks_hold_every_set_that_is_not_done_once(sets, threads, later):
    cut = blocks(sets, [range(3, 10), range(20, 25)], threads=threads, later=later)
    assert [number for block in cut for number in block] == [
        *range(3),
        *range(10, 20),
        *range(25, sets),
    ]


def test_blocks_shrink_only_as_the_whole_run_nears_its_end(monkeypatch):
    monkeypatch.setattr(shares, "_SHORTEST", 0)
    monkeypatch.setattr(shares, "_LONGEST", 1e9)
    assert list(map(len, blocks(16, threads=2))) == [4, 3, 3, 2, 1, 1, 1, 1]
    assert blocks(16, threads=2, later=3) == [range(16)]
