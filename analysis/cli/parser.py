"""The command line's grammar."""

import argparse
import contextlib
import tomllib
from typing import Any


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # slow to import

        print(parser.prog, version("rbf-learning-curves"))
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    """Each option's `dest` is an argument of its command's function in `commands`."""
    about = "Learning curves of Gaussian RBF networks: theory against Monte Carlo."
    parser = argparse.ArgumentParser(prog="rbfcurves", description=about)
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, does: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")

    run = command("run", "simulate a sweep, compare it with the theory, and write a report")
    theory = command("theory", "print the theory on a sweep's grid, with no simulation")
    report = command("report", "write the summary and the report again, from stored samples")
    predict = command("predict", "print as CSV what a run's network predicts for a table's rows")
    command("validate", "check theory against experiment on cases with known answers")
    figures = command("figures", "draw the paper's figures 1 to 4")
    presets = command("presets", "list the presets, or print one to edit")

    for takes_spec in run, theory:
        takes_spec.add_argument(
            "source", metavar="SPEC", help="a TOML file, a preset's name, or with --label a table"
        )
        takes_spec.add_argument(
            "--label", metavar="COLUMN", help="the column of a table to predict"
        )
        takes_spec.add_argument(
            "--set",
            dest="changes",
            type=_change,
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="change a key, as in sweep.training_sets=50; may be repeated",
        )
    run.add_argument("--out", metavar="DIR", help="the run folder (default: results/<spec name>)")
    run.add_argument(
        "--no-report",
        action="store_true",
        help="write the samples and tables, but no page or figures",
    )
    where = run.add_mutually_exclusive_group()
    for works in where, theory, report:
        works.add_argument(
            "--workers", type=_workers, metavar="N", help="how many cores to use (default: all)"
        )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this dask.distributed scheduler"
    )
    stored = run.add_mutually_exclusive_group()
    stored.add_argument("--overwrite", action="store_true", help="discard the run stored in DIR")
    stored.add_argument(
        "--keep-samples",
        action="store_true",
        help="go on from the samples in DIR although other code made them",
    )
    report.add_argument("folder", metavar="DIR", help="a run folder, finished or not")
    for reports in run, report:
        reports.add_argument(
            "--tolerance",
            type=_share,
            metavar="SHARE",
            help="how near eq. 18 or equilibrium counts as close, as a share of its excess error "
            "(default: 0.1)",
        )
    theory.add_argument("--csv", action="store_true", help="every column, at full precision")
    question = theory.add_mutually_exclusive_group()
    question.add_argument(
        "--in-time",
        action="store_true",
        help="at the times of [dynamics], with the best to stop at",
    )
    question.add_argument(
        "--examples-for",
        type=_error,
        metavar="EPS_G",
        help="print how many examples this error needs; rmse=4.5 gives it in the label's units",
    )
    theory.add_argument(
        "--measure", action="store_true", help="with --examples-for, find it by simulation too"
    )
    figures.add_argument(
        "--out", default="results/paper", metavar="DIR", help="default: %(default)s"
    )
    predict.add_argument("folder", metavar="DIR", help="the folder of a run on a table")
    predict.add_argument("table", metavar="TABLE", help="a file with the same input columns")
    presets.add_argument("name", nargs="?", metavar="NAME")
    return parser


def _change(text: str) -> tuple[str, Any]:
    """The value is TOML, but a shell eats quotes and brackets, so bare words and lists pass too."""
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(
            f"{text}: expected KEY=VALUE, as in sweep.training_sets=50"
        )

    def parse(text: str) -> Any:
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            if "," in text or text.startswith("["):
                return [parse(item.strip(" []")) for item in text.split(",")]
            return {"true": True, "false": False}.get(text.lower(), text)

    return key.strip(), parse(value.strip())


def _error(text: str) -> dict[str, float]:
    """As an argument of `examples_needed`."""
    name, _, value = text.lower().rpartition("=")
    if name.strip() in ("", "eps_g", "rmse"):
        with contextlib.suppress(ValueError):
            return {name.strip() or "eps_g": float(value)}
    raise argparse.ArgumentTypeError(f"{text}: expected a number, or an RMSE as in rmse=4.5")


def _workers(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text}: expected a whole number, at least 1")
    return int(text)


def _share(text: str) -> float:
    try:
        if 0 < (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return share
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text}: expected a number between 0 and 1, such as 0.05")
