"""The docs' examples run, and their references are complete."""

import os
import re
import shlex
import subprocess
import tomllib

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import analysis
import simulate
import theory
from analysis.cli import main
from analysis.estimates.columns import every_column
from simulate.common.status import STATUSES
from simulate.loading.resolving import DECLARED
from simulate.store.tables import PATHS, SAMPLES
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = [f"docs/tutorials/{page.name}" for page in sorted(ROOT.glob("docs/tutorials/*.md"))]
# A block of code, and any indented block after it, which shows what it prints.
EXAMPLE = re.compile(r"```(\w+)\n((?s:.*?))```\n((?:\n(?: {4}.*\n)+)*)")
NUMBER = re.compile(r"\d+(?:,\d{3}\b)*(?:\.\d+)?(?:e[-+]\d+)?")


def arguments_of(line):
    """What a line of shell asks of rbfcurves, by way of make if need be."""
    if line.startswith("make"):
        command = [*shlex.split(line, comments=True), "-ns"]
        alone = {"PATH": os.environ["PATH"]}  # or it would inherit the variables of `make test`
        line = subprocess.check_output(command, cwd=ROOT, env=alone, text=True)
    found = re.search(r"rbfcurves (.*)", line)
    return found and shlex.split(found[1], comments=True)


def words_and_numbers(text):
    numbers = [float(each.replace(",", "")) for each in NUMBER.findall(text)]
    return NUMBER.sub("#", text).split(), numbers


@pytest.mark.parametrize(
    "page",
    [
        "docs/api.md",
        *(
            pytest.param(page, marks=pytest.mark.slow)
            for page in (*TUTORIALS, "docs/running.md", "README.md")
        ),
    ],
)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code, shown in EXAMPLE.findall((ROOT / page).read_text()):
        if language == "toml":
            (tmp_path / "study.toml").write_text(code)
        elif language == "sh":
            for arguments in filter(None, map(arguments_of, code.splitlines())):
                assert main(arguments) == 0
        elif language == "python":
            exec(code, names)
        printed = capsys.readouterr().out
        if shown:
            (words, numbers), expected = words_and_numbers(printed), words_and_numbers(shown)
            assert words == expected[0]
            assert numbers == pytest.approx(expected[1], rel=0.02)  # other CPUs round otherwise
    plt.close("all")
    if summaries := list(tmp_path.glob("results/*/summary.csv")):
        summary = pd.concat(map(pd.read_csv, summaries))
        assert not (summary.filter(["z_exact"]).abs() >= 4).any(axis=None)
        assert set(summary["status"]) <= {"ok", "heavy_tail"}


def test_the_smallest_spec_is_whole():
    (_, code, _), *_ = EXAMPLE.findall((ROOT / "docs" / "spec.md").read_text())
    assert simulate.load_spec(tomllib.loads(code)).realizable


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("spec.md", [key for key in DECLARED if not key.startswith("origin.")]),
        ("results.md", [*every_column(SAMPLES), *SAMPLES.columns, "set", "scenario"]),
        ("results.md", [*every_column(PATHS), *PATHS.columns]),
        ("troubleshooting.md", STATUSES[1:]),
        ("api.md", [*theory.__all__, *simulate.__all__, *analysis.__all__]),
    ],
)
def test_every_public_name_is_documented(page, names):
    documented = re.findall(r"`([\w.]+)[`(]", (ROOT / "docs" / page).read_text())
    assert set(names) <= set(documented)


def test_the_manual_lists_the_summarys_columns_in_their_order():
    section = (ROOT / "docs" / "results.md").read_text().split("\n## summary.csv")[1]
    first_cells = re.findall(r"^\| (.*?) \|", section.split("\n## ")[0], re.MULTILINE)
    assert re.findall(r"`(\w+)`", " ".join(first_cells)) == every_column(SAMPLES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ]
