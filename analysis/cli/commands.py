"""What each command does. Each imports what it needs, so that bad input is refused at once."""

import contextlib
import gc
import os
import re
import sys
import textwrap
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from analysis.cli.console import complain
from simulate.common.cores import using_cores
from simulate.common.errors import InputError, RunFolderError, SpecError
from simulate.presets import PRESETS

Changes = list[tuple[str, Any]]


def dispatch(command: str, options: dict[str, Any]) -> int:
    """The exit status: 2 for bad input, 1 for any other failure."""
    commands: Any = {
        f.__name__: f for f in (run, theory, report, predict, validate, figures, presets)
    }
    try:
        gc.set_threshold(50_000)  # or, with so many libraries, a tenth of the time goes on garbage
        with using_cores(options.pop("workers", None)):
            status = commands[command](**options)
        print(end="", flush=True)  # so that a broken pipe shows here
        return status or 0
    except InputError as error:
        complain(textwrap.indent(str(error), "error: "))
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        advice = "What had finished is stored: mend this, and run the same command again."
        complain(f"error: {error}\n{advice}" if command == "run" else f"error: {error}")
        return 1


def run(
    *,
    source: str,
    label: str | None,
    changes: Changes,
    out: str | None,
    scheduler: str | None,
    overwrite: bool,
    keep_samples: bool,
    no_report: bool,
    tolerance: float | None,
) -> None:
    import simulate
    from simulate.sweep.cluster import connect

    spec = _load(source, label, changes)
    name = Path(source).stem
    if not name.strip("."):  # as a folder, that would be results/ itself or its parent
        name = Path(source).name
    folder = out or str(Path("results", name))
    with contextlib.ExitStack() as stack:
        executor = stack.enter_context(connect(scheduler)) if scheduler else None
        simulate.run(
            spec, folder, executor=executor, overwrite=overwrite, keep_samples=keep_samples
        )
        if no_report:
            _write_tables(folder, executor)
        else:
            _write_report(folder, tolerance, executor)


def _load(source: str, label: str | None, changes: Changes) -> Any:
    """With a label, the source is a table, unless it is a spec that the label changes."""
    import simulate

    is_spec = Path(source).suffix.lower() == ".toml" or source.lower() in PRESETS
    if label is None:
        try:
            return simulate.load_spec(source, dict(changes))
        except SpecError as error:
            if is_spec or not Path(source).exists():
                raise
            raise SpecError(*error.problems, "if it is a table, name its --label") from None
    column = int(label) if re.fullmatch(r"-\d+", label) else label
    written = source if is_spec else {"data": {"file": source}}
    return simulate.load_spec(written, {"data.label": column} | dict(changes))


def predict(folder: str, table: str) -> None:
    import pandas as pd

    import simulate

    if not Path(folder).expanduser().is_dir():  # which `fit` would take for a spec
        raise RunFolderError(f"{folder} is not a run folder: it has no run.json")
    network = simulate.fit(folder)
    mean, sd = network.predict(table, return_std=True)
    print(
        pd.DataFrame({"prediction": mean, "sd": sd}).to_csv(index=False, lineterminator="\n"),
        end="",
    )


def report(folder: str, tolerance: float | None) -> None:
    _write_report(folder, tolerance, None)


def _write_tables(folder: str, cluster: Executor | None) -> None:
    from analysis.cli.screen import numbers_of
    from analysis.report.results import write_tables
    from simulate.sweep.cluster import local_processes

    results = write_tables(folder, cluster or local_processes())
    print(numbers_of(results), end="")
    print(f"Tables: {', '.join(results.files())} in {folder}. `rbfcurves report` adds the rest")


def _write_report(folder: str, tolerance: float | None, cluster: Executor | None) -> None:
    from analysis.cli.screen import verdict_and_warnings
    from analysis.questions.closeness import TOLERANCE
    from analysis.report.page import publish_report
    from simulate.sweep.cluster import local_processes

    _, findings = publish_report(folder, tolerance or TOLERANCE, cluster or local_processes())
    print(verdict_and_warnings(findings), end="")
    print(f"Report: {Path(folder, 'report.html')}")


def theory(
    *,
    source: str,
    label: str | None,
    changes: Changes,
    csv: bool,
    examples_for: dict[str, float] | None,
    measure: bool,
    in_time: bool,
) -> None:
    from analysis.report import examples
    from simulate.spec.study import as_study

    if measure and examples_for is None:
        raise SpecError("--measure needs --examples-for EPS_G; `rbfcurves run` measures a sweep")
    study = as_study(_load(source, label, changes))
    if examples_for is None and study.is_tuned and not in_time:
        _print_tuned(study, csv=csv)
    elif examples_for is None:
        _print_theory(study, csv=csv, in_time=in_time)
    else:
        _print_plans(study, examples_for, csv=csv, measure=measure)
    if said := examples.notes(study):
        complain("note: " + " ".join(said))


def _print_tuned(study: Any, *, csv: bool) -> None:
    from analysis.predictions.tuned import on_the_sweep
    from analysis.report.findings import aligned
    from analysis.report.tables import as_csv
    from analysis.report.tuned import in_brief

    table = on_the_sweep(study)
    print(as_csv(table) if csv else f"{aligned(in_brief(table))}\n", end="")


def _print_theory(study: Any, *, csv: bool, in_time: bool) -> None:
    from analysis.predictions.equilibrium import THEORIES, theory_rows
    from analysis.predictions.in_time import THEORIES_IN_TIME, predicted_stops, theory_rows_in_time
    from analysis.predictions.theory import handed_over
    from analysis.report.tables import as_csv, theory_notes

    rows = theory_rows_in_time(study) if in_time else theory_rows(study)
    table = handed_over(rows, study.keys, THEORIES_IN_TIME if in_time else THEORIES)
    if csv:
        print(as_csv(table), end="")
        return
    hidden = table.columns.str.contains("_eps_t|_eps_bayes|_note|^(?:draws|q|eps_noise)$")
    shown = table.loc[:, ~hidden].dropna(axis=1, how="all")
    print(shown.to_string(index=False, na_rep="", float_format="{:.5g}".format))
    if in_time and len(stops := predicted_stops(study)):
        print("\nThe best time to stop, which is inf where stopping gains nothing:")
        print(stops.to_string(index=False, na_rep="unknown", float_format="{:.3g}".format))
    for note in theory_notes(rows):
        complain(f"note: {note}")


def _print_plans(study: Any, wanted: dict[str, float], *, csv: bool, measure: bool) -> None:
    from analysis.cli.screen import as_text
    from analysis.questions.planning import plans_for, with_worded_notes
    from analysis.report.plans import in_brief
    from analysis.report.tables import as_csv

    plans = plans_for(study, **wanted, measure=measure)
    if csv:
        print(as_csv(with_worded_notes(plans)), end="")
    else:
        print("".join(map(as_text, in_brief(plans, wanted))), end="")


def validate() -> int:
    from analysis import validation

    table = validation.validate()
    print(
        table.to_string(
            index=False, float_format="{:.6g}".format, formatters={"z": "{:+.2f}".format}
        )
    )
    failed = int((~table["passed"]).sum())
    print(f"\n{len(table) - failed} of {len(table)} checks pass, with |z| < {validation.MAX_Z:g}.")
    return 1 if failed else 0


def figures(out: str) -> None:
    from analysis.figures.paper import paper_figures

    folder = Path(out).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in paper_figures().items():
        (folder / name).write_bytes(content)
        print(folder / name)


def presets(name: str | None) -> None:
    texts = {preset: path.read_text(encoding="utf-8") for preset, path in PRESETS.items()}
    if name is None:
        for preset, text in texts.items():
            print(f"{preset:16}{text.splitlines()[0].removeprefix('# ')}")
    elif name.lower() in texts:
        print(texts[name.lower()], end="")
    else:
        raise SpecError(f"{name}: no such preset; the presets are {', '.join(texts)}")
