import contextlib
import io
import os

import pytest
from hypothesis import settings

import simulate

os.environ["MPLBACKEND"] = "agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def sketch(name, figure):
    """Draw it once and small, with no layout, which still fails on what cannot be drawn."""
    figure.set_layout_engine("none")
    figure.savefig(drawn := io.BytesIO(), format="png", dpi=30)
    return {f"{name}.{kind}": drawn.getvalue() for kind in ("png", "pdf")}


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


@pytest.fixture(autouse=True)
def quick_figures(monkeypatch, request):
    """Most of a small report's time goes into its figures, and the theory behind its map."""
    monkeypatch.setattr("analysis.figures.gaps._MAP_SIZE", 3)
    if not request.node.get_closest_marker("real_figures"):
        monkeypatch.setattr("analysis.report.page.render", sketch)
