import contextlib
import os

import pytest
from hypothesis import settings

import simulate

os.environ["MPLBACKEND"] = "agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def shared_compiling():
    """The second worker compiles for adaptive networks while the first does for a fixed basis.

    Each then finds the other's kernels in the cache, and neither is compiled twice.
    """
    if os.environ.get("PYTEST_XDIST_WORKER") == "gw1":
        small = {"sweep": {"examples": 8, "training_sets": 1}, "sampler.steps": 8}
        simulate.run(simulate.load_spec("adaptive", small), progress=False)


@pytest.fixture(autouse=True)
def no_figure_is_left_out(monkeypatch, request):
    """A report only warns of a figure that fails, which would hide the fault from a test."""
    if not request.node.get_closest_marker("failing_figures"):
        monkeypatch.setattr("analysis.report.page._left_out_if_it_fails", contextlib.nullcontext)
