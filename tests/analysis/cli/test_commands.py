import io
import math
import re
import subprocess
import sys
import time
import tomllib

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import analysis
import simulate
from analysis.cli import main
from analysis.cli.screen import verdict_and_warnings
from analysis.figures import paper
from analysis.report.findings import Finding, Topic, under
from analysis.report.wording import with_error
from simulate.common import progress
from tests.support import REFERENCE, ROOT, case, run, stored_parts, wait_for


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        try:
            status = main([*map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.mark.slow
def test_run_writes_the_folder_and_report_reads_a_partial_one(call, tmp_path):
    status, out, err = call(
        "run",
        "unrealizable",
        "--set",
        "sweep.examples=128,256",
        "--set",
        "sweep.temperature=[0.01, 1]",
    )
    folder = tmp_path / "results" / "unrealizable"
    assert (status, "200/200" in err) == (0, True)
    assert "results/unrealizable/report.html" in out
    summary = pd.read_csv(folder / "summary.csv")
    assert summary["z_exact"].abs().max() < 4
    worst, page = (
        summary.query("method == 'splitting'").nlargest(1, "ratio").iloc[0],
        (folder / "report.html").read_text(),
    )
    assert page.index(
        f"{with_error(worst.ratio, worst.ratio_se)} times what it predicts"
    ) < page.index("<img")
    assert (
        page.count("<img")
        == len(list(folder.glob("figures/*.png")))
        == len(list(folder.glob("figures/*.pdf")))
        >= 5
    )
    without_images = re.sub(r'src="data:image/png;base64,[\w+/=]+"', "", page)
    assert not re.search(r"http|src=|href=(?!\"#)|url\(|@import", without_images)

    stored_parts(folder)[0].unlink()
    status, out, _ = call("report", folder, "--tolerance", "5%")
    said = " ".join(out.split())
    assert (status, "This run is partial" in said, "within 5%" in said) == (0, True, True)


@pytest.mark.slow
def test_no_report_writes_tables_and_keeps_a_report_that_still_holds(call, tmp_path, caplog):
    command = (
        "run",
        "linear",
        "--set=sweep.examples=512",
        "--set=sweep.methods=exact",
        "--no-report",
    )
    folder = tmp_path / "results" / "linear"
    assert call(*command)[0] == 0
    assert not list(folder.glob("report.html")) + list(folder.glob("figures/*"))
    summary = (folder / "summary.csv").read_bytes()
    assert call("report", folder)[0] == call(*command)[0] == 0
    assert (folder / "summary.csv").read_bytes() == summary
    assert (folder / "report.html").exists()
    assert "are removed" not in caplog.text
    call(*command, "--set=sweep.training_sets=210")
    assert "are removed" in caplog.text
    assert not (folder / "report.html").exists()


def test_slow_work_is_named_and_quick_work_is_not(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 60)
    with progress.said_if_slow("hurrying"):
        list(progress.if_slow(range(3), "skipping", "step"))
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_PATIENCE", 0.01)
    with progress.said_if_slow("waiting"):
        wait_for(lambda: "waiting..." in capsys.readouterr().err)
    for _ in progress.if_slow(range(3), "counting", "step"):
        time.sleep(0.05)
    assert "counting" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "tables", "said"),
    [
        (
            "realizable",
            {
                "prior": {"weights": math.inf},
                "sweep": {"examples": [3, 9, 64], "temperature": [0, 1]},
            },
            "improper",
        ),
        (
            "realizable",
            {"prior": {"weights": math.inf}, "sweep": {"examples": 3, "temperature": 1}},
            "No point can",
        ),
        (
            "noisy",
            {"sweep": {"methods": "langevin"}, "sampler": {"step_size": 3}},
            "diverged: lower",
        ),
        (
            "noisy",
            {"sweep": {"training_sets": 1, "ensembles": "high_t", "alpha_beta": [1, 2]}},
            "<th>αβ</th>",
        ),
        ("realizable", {"sweep": {"examples": 64, "temperature": 1}}, "at least ±4.3 of them"),
        (
            "one-unit",
            {
                "student": {"centres": [[1.0] * 200]},
                "prior": {"weights": 1},
                "sweep": {"examples": 64, "ensembles": ["quenched", "high_t"]},
            },
            "almost never meet",
        ),
        ("wide-units", {"prior": {"weights": math.inf}}, "ill_conditioned"),
        ("adaptive-one-unit", {"sweep": {"examples": 40, "temperature": 1}}, "trained networks"),
    ],
)
@pytest.mark.slow
def test_awkward_runs_still_get_a_report_with_their_name_as_text(tmp_path, name, tables, said):
    folder = tmp_path / "<i>$a_b^c^&"
    run(case(name, **tables | {"sweep": {"training_sets": 3} | tables.get("sweep", {})}), folder)
    analysis.write_report(folder)
    page = (folder / "report.html").read_text()
    assert said in page
    assert "&lt;i&gt;$a_b^c^&amp;" in page
    assert "<i>" not in page


def test_plots_draw_the_numbers_on_the_axes_given():
    spec = case("unrealizable", sweep={"methods": "exact", "temperature": 1})
    summary, ax = analysis.summarise(spec, run(spec)), Figure().add_subplot()
    assert analysis.plot_excess(summary, ax) is ax
    assert list(ax.containers[0].lines[0].get_ydata()) == list(summary["excess"])
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


def test_an_error_of_zero_is_not_lost_on_a_log_axis():
    spec = case("realizable", sweep={"methods": "exact", "examples": [2, 64], "temperature": 0})
    ax = analysis.plot_generalisation(analysis.summarise(spec, run(spec)), Figure().add_subplot())
    assert ax.get_ylim()[0] < 0


def test_theory_prints_full_precision(call):
    status, out, _ = call("theory", REFERENCE / "noisy.toml", "--csv")
    table = pd.read_csv(io.StringIO(out), converters={"cavity": float})
    assert (status, *table.columns[:3]) == (0, "P", "T", "eps_0")
    assert list(table["cavity"]) == list(analysis.theory_table(case("noisy"))["cavity"])


def test_theory_explains_what_it_leaves_out(call):
    _, out, err = call(
        "theory", "realizable", "--set", "prior.weights=inf", "--set", "sweep.examples=4"
    )
    assert "inf" in out
    assert "a flat prior needs P > k" in err


@pytest.mark.parametrize("flags", [(), ("--in-time",)])
def test_the_labels_noise_is_in_the_csv_and_not_among_the_printed_theories(call, flags):
    asked = "theory", "early-stopping", "--set", "dynamics.times=[0,10]", *flags
    assert "eps_noise" not in call(*asked)[1]
    assert "eps_noise" in call(*asked, "--csv")[1]


def test_theory_plans(call):
    _, out, _ = call(
        "theory", "realizable", "--set", "sweep.temperature=1", "--examples-for", "0.0011", "--csv"
    )
    assert pd.read_csv(io.StringIO(out)).set_index("theory")["examples"]["high_t"] == math.ceil(
        4 / 0.0011
    )


def test_a_plan_is_a_line_for_each_temperature_with_its_doubts_beneath(call):
    asked = "theory", "unrealizable", "--set", "sweep.temperature=0.01,1", "--examples-for", "0.05"
    _, table, note = call(*asked)[1].strip().split("\n\n")
    shown = pd.read_csv(io.StringIO(table), sep=r"\s+", dtype=str).set_index("T")
    plans = pd.read_csv(io.StringIO(call(*asked, "--csv")[1]))
    assert shown.size == len(plans)
    for plan in plans.itertuples():
        star = "*" if pd.notna(plan.note) else ""
        assert shown.loc[f"{plan.T:g}", plan.theory] == f"{plan.examples:.0f}{star}"
    assert re.fullmatch(r"\* cavity: .*\(at T = 0.01\)\.", note, re.DOTALL)


def test_a_note_that_all_theories_share_is_said_once(call):
    _, out, _ = call("theory", "linear", "--examples-for", "0.05")
    assert (out.count("never*"), out.count("never reached")) == (4 * 6, 1)
    assert "* high_t, high_t_prior, asymptotic, annealed, replica, cavity: never reached" in out


def test_a_printed_preset_is_that_preset(call):
    names = [line.split()[0] for line in call("presets")[1].splitlines()]
    released = {"realizable", "unrealizable", "linear", "high-t", "adaptive", "spare-units"}
    assert set(names) > released
    assert simulate.load_spec(tomllib.loads(call("presets", "linear")[1])) == simulate.load_spec(
        "linear"
    )


@pytest.mark.slow
def test_the_papers_figures_show_the_right_surfaces(call, tmp_path, monkeypatch):
    drawn, draw = [], paper._surface
    monkeypatch.setattr(paper, "_surface", lambda *given: drawn.append(given) or draw(*given))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert call("figures", "--out", "~/paper")[0] == 0
    files = {path.name: path.read_bytes() for path in (tmp_path / "home" / "paper").iterdir()}
    for kind, signature in ("png", b"\x89PNG"), ("pdf", b"%PDF"):
        assert all(files[f"figure-{number}.{kind}"].startswith(signature) for number in "1234")
    assert len(set(files.values())) == 8

    inputs = np.linspace(-9, 9, 3601)
    density = np.exp(-(inputs**2) / 2) / np.sqrt(2 * np.pi)

    def error(weight=1.0, centre=0.0, spread=1.0):
        student = weight * np.exp(-(((inputs - centre) / spread) ** 2))
        return np.trapezoid(density * (student - np.exp(-(inputs**2))) ** 2, inputs) / 2

    (_, _, outputs, *_), *errors = drawn
    assert np.abs(outputs[[0, -1]]).max() < 0.2 * np.abs(outputs).max()  # it dies away outside
    for x, y, heights, x_label, y_label, _ in errors:
        names = x_label.split()[0], y_label.split()[0]
        for place in (3, 40), (30, 11):
            expected = error(**dict(zip(names, (x[place], y[place]), strict=True)))
            assert heights[place] == pytest.approx(expected, rel=1e-9)


SMALL = """
[student]
inputs = 1
units = 2
[sweep]
examples = 64
temperature = 1
training_sets = 2
methods = "exact"
"""


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("analysis.report.page.catalogue", lambda *_: [])


@pytest.mark.parametrize("name", ["...toml", "..toml"])
def test_a_spec_named_by_dots_gets_a_folder_of_its_own(call, tmp_path, no_figures, name):
    (tmp_path / name).write_text(SMALL)
    assert call("run", name)[0] == 0
    assert list(tmp_path.rglob("run.json")) == [tmp_path / "results" / name / "run.json"]


def test_a_latin_1_name_and_a_terminal_without_greek(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    name = b"caf\xe9".decode(errors="surrogateescape")
    (tmp_path / f"{name}.toml").write_text(SMALL)
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(["run", f"{name}.toml"]) == 0
    print("κ", flush=True)  # as a verdict or a warning may
    assert b"kappa" in terminal.buffer.getvalue()
    assert "<h1>caf\\xe9</h1>" in (tmp_path / "results" / name / "report.html").read_text()


class OnlyWrites:
    def write(self, text):
        pass


@pytest.mark.parametrize("stderr", [None, OnlyWrites()])
def test_it_runs_without_a_real_stderr(call, tmp_path, monkeypatch, no_figures, stderr):
    (tmp_path / "small.toml").write_text(SMALL)
    monkeypatch.setattr(sys, "stderr", stderr)
    assert call("run", "small.toml")[0] == 0
    assert call("run", "absent.toml")[:2] == (2, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run realisable", "did you mean realizable?"),
        ("run linear --set sweep.temperature=-1", "sweep.temperature = -1: expected"),
        ("run linear --set steps", "expected KEY=VALUE"),
        ("run linear --workers 0", "at least 1"),
        ("run linear --tolerance 10", "between 0 and 1"),
        ("run .", "cannot be read"),
        ("theory linear --examples-for nan", "expected a finite number"),
        ("theory linear --measure", "needs --examples-for"),
        ("report nowhere", "not a run folder"),
        ("presets nothing", "the presets are"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(call, tmp_path, arguments, message):
    status, out, err = call(*arguments.split())
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in err


def test_help_imports_nothing_heavy():
    code = "import sys, analysis.cli; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.23456, 0.012, "1.235 ± 0.012"),
        (3.47506e-3, 5.6e-7, "0.00347506 ± 0.00000056"),
        (2e-12, 3e-14, "2.000e-12 ± 3.0e-14"),
        (35123.4, 412.3, "35120 ± 410"),
        (0.5, math.nan, "0.5"),
    ],
)
def test_values_are_rounded_to_their_errors(value, error, text):
    assert with_error(value, error) == text


def test_the_terminal_gets_the_verdict_and_every_warning_and_nothing_else():
    long = pd.DataFrame({"P": range(40)})
    verdict = under(Topic.LIMIT, [Finding("The verdict:", long), Finding("More of it.")])
    others = [Finding("Left to the page."), Finding("A warning.", warns=True)]
    said = verdict_and_warnings(
        [*verdict, *under(Topic.LIMIT, [Finding("Detail:", long)]), *others]
    )
    assert said == "The verdict:\n\nMore of it.\n\nA warning.\n\n"


@pytest.mark.slow
def test_a_page_leaves_long_lists_to_the_files(tmp_path):
    spec = case("unrealizable", student={"centres": np.random.default_rng(0).normal(size=(60, 2))})
    run(
        simulate.load_spec(
            spec, {"sweep": {"examples": 512, "temperature": 1, "methods": "exact"}}
        ),
        tmp_path,
    )
    analysis.write_report(tmp_path)
    shown = (tmp_path / "report.html").read_text().partition("<pre>")[2]
    first, *_, last = (str(x) for x, _ in spec.student.centres)
    assert first in shown and last not in shown and last in (tmp_path / "spec.toml").read_text()


def test_the_version_is_the_projects(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert capsys.readouterr().out == f"rbfcurves {project['version']}\n"
