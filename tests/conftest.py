import importlib
import os

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def quick_figures(monkeypatch):
    """Most of a small report's time goes into the theory behind its map, and its PDFs' fonts."""
    monkeypatch.setattr("analysis.figures.gaps._MAP_SIZE", 3)
    monkeypatch.setitem(importlib.import_module("analysis.figures.style")._STYLE, "pdf.fonttype", 3)
