"""Each sentence and table of the verdict is true of the run."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import analysis
from analysis.estimates.summary import summarise_study
from analysis.predictions.equilibrium import theory_rows
from analysis.predictions.notes import Note
from analysis.questions.causes import Cause, main_cause
from analysis.report.results import Results
from analysis.report.tables import theory_notes
from analysis.report.verdict import verdict
from analysis.report.wording import with_error
from simulate import load_spec
from simulate.models.problem import problem_of
from simulate.spec.study import as_study
from tests.support import awkward, case, draw_set, run, summary_of
from theory.curves.replica import left_to_the_prior


def findings_of(spec):
    """The summary, all the verdict's text, and its tables by the name of their first column."""
    samples = run(spec)
    results = Results(as_study(spec), samples, summarise_study(as_study(spec), samples))
    summary = results.summary
    findings = verdict(results, 0.1)
    tables = {each.table.columns[0]: each.table for each in findings if each.table is not None}
    return summary, " ".join(each.text for each in findings), tables


def test_a_sampler_that_diverged_at_one_point_is_not_said_just_to_agree():
    text = findings_of(awkward("part-diverged"))[1]
    assert "at 1 of 2 points, and is flagged diverged at 1." in text


def test_rows_with_ratios_are_compared_though_the_quenched_ones_have_none():
    summary, text, _ = findings_of(awkward("units-never-met"))
    assert list(summary["ratio"].notna()) == [False, False, True, True]
    assert "No point can" not in text
    assert "In the high-T ensemble" in text


def test_a_crossing_at_the_last_point_is_no_onset():
    spec = awkward("accidental-crossing")
    summary, _, tables = findings_of(spec)
    assert summary["ratio"].iloc[-1] == pytest.approx(1, abs=0.01)
    assert list(tables["T"].loc[0, ["points within 10%", "P as measured"]]) == [
        "1 of 2",
        "none: it only crosses",
    ]
    assert analysis.high_t_onset(spec, summary)["measured"][0] == math.inf


def test_the_conditions_for_eq_18_include_the_priors():
    sweep = {"examples": 3200, "temperature": 1, "training_sets": 10}
    summary, _, tables = findings_of(
        awkward("figure-1", target={"centres": "gaussian"}, sweep=sweep)
    )
    causes = tables["cause"].set_index("cause")
    assert float(causes["adds"]["the prior"]) == pytest.approx(summary["ratio"][0] - 1, abs=0.02)
    assert causes["is negligible for"]["the prior"] == "no P/T up to 10¹²"


def test_the_verdict_counts_close_points_and_its_figure_shows_the_same_curve():
    sweep = {"examples": [25, 60, 400], "temperature": [0.03, 1], "methods": "splitting"}
    summary, text, tables = findings_of(awkward("figure-1", sweep=sweep))
    assert list((summary["ratio"] - 1).abs().le(0.1).groupby(summary["T"]).sum()) == [1, 0]
    assert list(tables["T"]["points within 10%"]) == ["1 of 3", "0 of 3"]
    assert "furthest off at P = 25, T = 1," in text  # a third of eq. 18, against twice it
    assert analysis.plot_causes(summary, Figure().add_subplot()).get_title("left") == "$T$ = 1"


def test_splitting_leads_and_the_sampler_is_checked_against_exact():
    sweep = {"examples": 32, "methods": ["exact", "langevin", "splitting"]}
    summary, text, _ = findings_of(case("rare-peak", sweep=sweep))
    by_method = summary.set_index("method")
    assert with_error(*by_method.loc["splitting", ["ratio", "ratio_se"]]) in text
    assert "langevin agrees with exact" in text
    assert list(by_method["z_exact"].dropna().index) == ["langevin"]


def test_a_note_names_the_points_that_it_is_about():
    table = theory_rows(as_study(case("rare-peak", sweep={"examples": [16, 512]})))
    (note,) = theory_notes(table)
    assert note.endswith("(at P = 16, T = 0.001)")


def test_a_note_is_given_once_though_the_rows_of_a_point_have_different_theories():
    of_both = Note("cavity", "rough"), Note("held_out", "rough")
    table = pd.DataFrame({"P": 8, "T": 1.0, "notes": [of_both, of_both[1:]]})
    assert theory_notes(table) == ["cavity, held_out: rough"]


def test_the_distribution_figure_agrees_with_plain_sets_and_goes_deeper():
    spec = case("rare-peak", sweep={"examples": 32, "training_sets": 20})
    ax = analysis.plot_distribution(spec, summary_of(spec), Figure().add_subplot())
    values, chances = max((line.get_data() for line in ax.lines), key=lambda xy: len(xy[0]))
    many = {"examples": 32, "methods": "exact", "training_sets": 100_000}
    plain = run(case("rare-peak", sweep=many))["excess"]
    for chance in 0.3, 0.03, 0.003:
        place = (chances < chance).argmax()
        miss = math.log((plain > values[place]).mean() / chances[place])
        assert abs(miss) < 4 * math.sqrt(-math.log10(chance)) / 5
    assert chances.min() < 1e-6


def test_a_default_prior_that_matters_is_named_and_eq_18_stays_in_the_figure():
    spec = awkward("default-prior", sweep={"examples": [400, 6400], "training_sets": 10})
    summary, text, _ = findings_of(spec)
    found = re.search(r"is ([\d,]+) with this prior, and ([\d,]+) with prior.weights = inf", text)
    ours, papers = (int(each.replace(",", "")) for each in found.groups())
    assert (ours > 10**7, 500 < papers < 2000) == (True, True)
    ax = analysis.plot_curves(summary, Figure().add_subplot())
    assert any("eq. 18" in text.get_text() for text in ax.get_legend().get_texts())
    assert "package's default" not in findings_of(load_spec(spec, {"prior.weights": 3}))[1]


def test_a_theory_that_the_measured_mean_contradicts_gets_a_note():
    summary = summary_of(awkward("cavity-without-note", sweep={"training_sets": 50}))
    is_low = summary["cavity"] - summary["eps_0"] < 0.8 * summary["excess"]
    assert is_low.any()
    assert summary["theory_note"][is_low].str.contains("cavity[^;]*contradicts").all()


@pytest.mark.parametrize("factor", [0.7, 1, 1.4])
def test_a_mean_contradicts_a_theory_from_either_side(factor):
    spec = case("noisy", sweep={"examples": 512, "methods": "exact"})
    samples = run(spec)
    samples[["eps_g", "excess"]] *= factor
    (note,) = analysis.summarise(spec, samples)["theory_note"]
    assert bool(re.search("cavity[^;]*contradicts", note)) == (factor != 1)


def test_directions_that_the_examples_leave_free_are_the_priors_doing():
    spec = awkward("free-directions")
    summary, text, _ = findings_of(spec)
    problem = problem_of(spec)
    basis = problem.model.basis

    def in_free_directions(number):
        free = np.linalg.svd(basis.features(draw_set(spec, number, 10)[0]))[2][10:].T
        lost = free @ (free.T @ basis.optimal_weights)
        return np.sum((basis.prior * basis.factor @ free) ** 2) / 2 + basis.error(
            basis.optimal_weights - lost
        )

    measured = np.mean([in_free_directions(number) for number in range(200)])
    assert measured == pytest.approx(summary["excess"][0], rel=0.01)
    assert left_to_the_prior(basis, 10, 1e-4) == pytest.approx(measured, rel=0.05)
    assert main_cause(problem, summary.iloc[0]) is Cause.FREE_DIRECTIONS
    assert "prior's variance" in text

    enough = load_spec(spec, {"sweep.examples": 120})
    assert main_cause(problem_of(enough), summary_of(enough).iloc[0]) is Cause.UNEVEN_EXAMPLES
