"""What the plots draw, and that they leave a notebook and the user's settings working."""

import io
import re

import matplotlib as mpl
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient

import analysis
import simulate
import theory
from analysis.report.results import results_of
from simulate import fixed_basis, load_spec, train
from simulate.store.folder import RunFolder
from tests.support import SMALL_STUDY, case, follow, run, summary_of
from theory.curves.cavity import FLUCTUATES

SWEEP = {"examples": [4, 8, 64, 256], "temperature": [0, 1e-4, 0.1], "methods": "exact"}


@pytest.fixture(scope="module")
def summary():
    return summary_of(case("noisy", sweep=SWEEP | {"training_sets": 60}))


@pytest.fixture
def ax():
    return Figure().add_subplot()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def has_line(ax, values):
    drawn = (np.asarray(line.get_ydata(), float) for line in ax.lines)
    return any(len(each) == len(values) and np.allclose(each, values, atol=0) for each in drawn)


def test_any_column_against_a_key_with_the_chosen_theory(ax):
    rows = summary_of(load_spec(SMALL_STUDY, {"sweep.examples": 256}))
    analysis.plot_curves(rows, ax, x="student.widths", y="eps_bayes", theories="replica")
    (points,) = ax.containers
    assert list(points.lines[0].get_xdata()) == [0.7, 1.5]
    assert list(points.lines[0].get_ydata()) == list(rows["eps_bayes"])
    bars = [np.ptp(segment[:, 1]) / 2 for segment in points.lines[2][0].get_segments()]
    assert bars == pytest.approx(rows["eps_bayes_se"])
    assert has_line(ax, rows["replica_eps_bayes"])
    assert not has_line(ax, rows["cavity_eps_bayes"])


@pytest.mark.parametrize("name", ["cavity", "replica"])
def test_a_theory_has_a_star_just_where_it_has_a_warning(summary, ax, name):
    rows = summary[summary["T"] == 0.1]
    warned = rows[rows["theory_note"].str.contains(FLUCTUATES, regex=False)]
    assert 0 < len(warned) < len(rows)
    analysis.plot_curves(rows, ax, theories=name)
    stars = [y for line in ax.lines if line.get_marker() == (6, 2, 0) for y in line.get_ydata()]
    expected = list(warned["cavity"]) if name == "cavity" else []
    assert [y for y in stars if np.isfinite(y)] == expected
    assert ("theory in doubt" in legend(ax)) == bool(expected)


def test_a_users_own_column_of_notes_is_left_alone(summary, ax):
    analysis.plot_curves(summary.assign(notes="for figure 2"), ax, theories="cavity")
    assert "theory in doubt" in legend(ax)


def test_a_reports_figures_have_those_stars_too(ax, tmp_path):
    simulate.run(case("noisy", sweep=SWEEP | {"training_sets": 20}), tmp_path, progress=False)
    rows = results_of(RunFolder(tmp_path).open(), None).summary
    assert "theory in doubt" in legend(analysis.plot_curves(rows, ax, theories="cavity"))


@pytest.mark.parametrize("ensemble", ["quenched", "high_t"])
@pytest.mark.parametrize("in_time", [False, True])
def test_the_limit_of_the_training_error_has_the_noise_that_was_trained_on(ax, ensemble, in_time):
    sweep = {"examples": 20_000, "temperature": 1, "methods": "exact", "ensembles": ensemble}
    spec = case("early-stopping", sweep=sweep | {"training_sets": 20})
    spec = load_spec(spec, {"dynamics": {"times": [1, 100], "methods": "exact"}})
    if in_time:
        rows = analysis.summarise_dynamics(spec, follow(spec))
        analysis.plot_dynamics(rows, ax, y="eps_t", theories="high_t_prior")
    else:
        rows = summary_of(spec)
        analysis.plot_training(rows, ax, theories="high_t_prior")
    line = next(each for each in ax.lines if each.get_linestyle() == "--")
    allowed = 4 * rows["eps_t_se"] + spec.student.units * spec.target.noise**2 / 20_000
    assert (np.abs(line.get_ydata() - rows["eps_t"]) < allowed).all()
    assert (allowed < spec.target.noise**2 / 8).all()


def test_only_errors_on_a_whole_table_are_called_so(summary, ax):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"])
    sweep = {"examples": [10, 20], "temperature": 1, "methods": "exact", "ensembles": "quenched"}
    spec = {"data": {"table": table, "label": "y"}, "student": {"units": 2}, "sweep": sweep}
    analysis.plot_excess(summary_of(load_spec(spec)), ax)
    assert "whole table" in legend(ax)
    assert "whole table" not in legend(analysis.plot_excess(summary, Figure().add_subplot()))


def test_a_figure_fits_a_column_and_marks_what_needs_marking(summary):
    ax = analysis.plot_generalisation(summary)
    figure = ax.figure
    figure.draw_without_rendering()
    plt.close(figure)
    assert figure.get_figwidth() == 3.4
    box = ax.get_legend().get_window_extent()
    assert box.x0 >= 0 <= box.y0
    assert box.x1 <= figure.bbox.x1
    assert box.y1 < ax.xaxis.label.get_window_extent().y0
    assert {"$P = k$", "no mean: quantiles", "cavity theory"} <= set(legend(ax))
    assert "annealed theory" not in legend(ax)
    colours = dict(zip(legend(ax), ax.get_legend().get_lines(), strict=True))
    frozen, cold = (mpl.colors.to_rgb(colours[f"$T$ = {t}"].get_color()) for t in (0, 0.0001))
    assert np.abs(np.subtract(frozen, cold)).sum() > 0.8


def test_zero_has_a_tick_of_its_own_on_a_log_axis(summary, ax):
    analysis.plot_curves(summary.query("P == 256"), ax, x="T")
    assert (ax.get_xscale(), len(ax.containers[0].lines[0].get_xdata())) == ("log", 3)
    assert "0" in [tick.get_text() for tick in ax.get_xticklabels()]


def test_a_map_has_a_cell_for_each_pair(summary, ax):
    rows = summary.query("P >= 64")
    analysis.plot_map(rows, ax, x="P", y="T", value="eps_bayes")
    expected = rows.pivot(index="T", columns="P", values="eps_bayes")
    np.testing.assert_array_equal(ax.collections[0].get_array(), expected)


def test_several_runs_are_each_drawn_against_their_own_theory(tmp_path, ax):
    for width in 0.7, 1.5:
        changes = {"student.widths": width, "sweep.examples": [64, 256]}
        run(load_spec(SMALL_STUDY, changes), tmp_path / str(width))
    runs = analysis.load_runs(*tmp_path.iterdir())
    analysis.plot_excess(runs, ax, theories="cavity")
    for _, rows in runs.groupby("run"):
        assert has_line(ax, rows["cavity"] - rows["eps_0"])


def test_a_table_of_theory_gives_lines_and_samples_a_clear_error(ax):
    table = analysis.theory_table(load_spec("linear", {"sweep.temperature": 1}))
    assert has_line(analysis.plot_excess(table, ax), table["cavity"] - table["eps_0"])
    with pytest.raises(ValueError, match="these are samples"):
        analysis.plot_excess(run(SMALL_STUDY))
    with pytest.raises(ValueError, match="did you mean 'eps_0'"):
        analysis.plot_curves(table, y="eps_o")


def test_a_users_text_is_not_markup(summary, ax):
    names = "$a_b^c^$", "_hidden"
    rows = pd.concat([summary.query("T == 0.1").assign(run=name) for name in names])
    analysis.plot_generalisation(rows, ax).figure.draw_without_rendering()
    assert {f"run = {name}" for name in names} <= set(legend(ax))


def test_a_saved_figure_has_true_type_fonts(summary):
    figure = analysis.plot_ratio(summary).figure
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    plt.close(figure)
    assert b"/Type3" not in pdf.getvalue()
    assert b"/FontFile2" in pdf.getvalue()


@pytest.mark.slow
def test_the_report_ignores_the_users_settings(tmp_path):
    run(load_spec(SMALL_STUDY, {"student.widths": 1.5, "sweep.examples": 256}), tmp_path)
    analysis.write_report(tmp_path)
    plain = (tmp_path / "figures" / "ratio.png").read_bytes()
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        analysis.write_report(tmp_path)
    assert (tmp_path / "figures" / "ratio.png").read_bytes() == plain
    assert not (tmp_path / "figures" / "gap-map.png").exists()  # one point is no map


@pytest.mark.slow
def test_a_notebook_shows_every_figure(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    cells = [
        "import analysis\ntable = analysis.theory_table('linear')\nanalysis.plot_excess(table);",
        "analysis.plot_map(table, x='P', y='T', value='cavity');",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
        "analysis.plot_ratio(table);",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [sum("image/png" in out.get("data", {}) for out in c.outputs) for c in notebook.cells]
    assert shown == [1, 1, 1, 1]


def test_theories_take_arrays_and_objects_have_short_reprs():
    basis, sizes, temperatures = fixed_basis("linear"), [64, 256, 1024], [[0.01], [1.0]]
    found = theory.cavity(basis, sizes, temperatures)
    assert found.eps_g.shape == found.eps_bayes.shape == (2, 3)
    assert found.eps_g[1, 2] == theory.cavity(basis, 1024, 1.0).eps_g
    spec = load_spec("linear")
    for thing in spec, spec.student, spec.target.rule, basis, found, train(spec, 64, 0.1):
        assert len(re.sub(r"\s+", " ", repr(thing))) < 400
        assert " at 0x" not in repr(thing)


def test_at_one_size_a_curve_in_alpha_beta_is_not_split_by_temperature():
    table = analysis.theory_table(load_spec("linear", {"sweep.examples": 512}))
    ax = analysis.plot_curves(table, x="alpha_beta", theories="cavity")
    assert max(len(line.get_xdata()) for line in ax.lines) == len(table) > 1


def test_every_marker_is_at_its_own_value(summary, ax):
    analysis.plot_curves(summary, ax, methods="all")
    places = np.concatenate([bars.lines[0].get_xdata() for bars in ax.containers])
    assert sorted(places) == sorted(summary["P"][summary["status"] == "ok"])
