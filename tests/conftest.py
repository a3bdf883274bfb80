import io
import os

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def sketch(name, figure):
    """Draw it once and small, with no layout, which still fails on what cannot be drawn."""
    figure.set_layout_engine("none")
    figure.savefig(drawn := io.BytesIO(), format="png", dpi=30)
    return {f"{name}.{kind}": drawn.getvalue() for kind in ("png", "pdf")}


@pytest.fixture(autouse=True)
def quick_figures(monkeypatch, request):
    """Most of a small report's time goes into its figures, and the theory behind its map."""
    monkeypatch.setattr("analysis.figures.gaps._MAP_SIZE", 3)
    if not request.node.get_closest_marker("real_figures"):
        monkeypatch.setattr("analysis.report.page.render", sketch)
