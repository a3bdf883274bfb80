"""Studies whose reports are easily broken: by a failing figure, by a user's text, by two keys."""

import csv
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import analysis
import simulate
from simulate import load_spec
from tests.support import SMALL_STUDY, awkward, run, summary_of


def new_axes():
    return Figure().add_subplot()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.slow
def test_a_study_may_vary_its_ensembles(tmp_path):
    run(awkward("vary-ensembles"), tmp_path)
    summary = analysis.write_report(tmp_path).summary
    assert list(summary["sweep.ensembles"]) == list(summary["ensemble"])
    assert list((tmp_path / "figures").glob("*.pdf"))


@pytest.mark.failing_figures
def test_a_figure_that_fails_costs_nothing_else(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("analysis.report.slices.plot_curves", lambda *_, **__: 1 / 0)
    run(load_spec(SMALL_STUDY, {"sweep.draws": 2}), tmp_path)
    analysis.write_report(tmp_path)
    assert "generalisation-by-student-widths is left out" in caplog.text
    assert len(pd.read_csv(tmp_path / "summary.csv")) == 4
    assert "How much do the draws differ?" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_letters_that_the_font_lacks_get_one_plain_warning(tmp_path, caplog):
    inputs = np.random.default_rng(0).normal(size=60)
    table = pd.DataFrame({"温度": inputs, "产量": np.sin(inputs)})
    sweep = {"examples": 40, "temperature": 0.1, "methods": "exact", "ensembles": "held_out"}
    run(
        {"data": {"table": table, "label": "产量"}, "student": {"units": 3}, "sweep": sweep},
        tmp_path,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        analysis.write_report(tmp_path)
    (said,) = caplog.messages
    assert "font has no" in said
    assert "产量" in (tmp_path / "report.html").read_text()


def test_a_name_that_looks_like_a_formula_or_markup_stays_text(tmp_path):
    names = ["=1+1", "<b>$x_$</b>", "-1"]
    cases = {name: {"student.widths": 1 + place} for place, name in enumerate(names)}
    run({**SMALL_STUDY, "vary": {}, "cases": cases}, tmp_path)
    assert list(analysis.write_report(tmp_path).summary["case"].unique()) == names
    with (tmp_path / "summary.csv").open(encoding="utf-8") as lines:
        assert {row["case"] for row in csv.DictReader(lines)} == {"'=1+1", *names[1:]}
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_a_slice_of_two_keys_says_what_it_holds_and_a_pooled_eps_0_has_its_error():
    study = load_spec(SMALL_STUDY, {"vary.student.units": [2, 4], "sweep.draws": 3})
    summary = summary_of(study)
    by_draw = [simulate.fixed_basis(member.spec).eps_0 for member in study.experiments[:3]]
    widened = 1 + (0.8 + 3.5 * np.log(by_draw).std(ddof=1)) / 3**0.5
    assert summary["eps_0_se"][0] == pytest.approx(pd.Series(by_draw).sem() * widened)
    rows = summary[summary["student.units"] == 4]
    ax = analysis.plot_curves(rows, new_axes(), x="student.widths", colour="P")
    assert "$k$ = 4" in ax.get_title("left")


@pytest.mark.slow
def test_cases_in_such_letters_do_too(tmp_path, caplog):
    cases = {"窄的": {"student.widths": 0.7}, "宽的": {"student.widths": 1.5}}
    run({**SMALL_STUDY, "vary": {}, "cases": cases}, tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        summary = analysis.write_report(tmp_path).summary
        assert len(caplog.messages) == 1
        analysis.plot_curves(summary, x="case").figure.savefig(tmp_path / "mine.pdf")
    assert len(caplog.messages) == 2
    plt.close("all")
