"""What a program can rely on.

`python -m tests.released.interface` prints it as JSON, from which each release's file here is made.
"""

import contextlib
import inspect
import io
import json
import re

import analysis
import simulate
import theory
from analysis.cli import main
from simulate.spec.written import FIELDS
from tests.support import SMALL_STUDY

SMALL = {"sweep": {"training_sets": 30, "examples": [64, 128], "temperature": 1}}
IN_TIME = {"times": [0, 10], "methods": "exact"}


def describe_default(default):
    if default is inspect.Parameter.empty:
        return None
    return getattr(default, "__name__", None) or repr(default)


def signatures():
    """[name, kind, default] of each parameter of each exported function and constructor."""
    found = {}
    for package in theory, simulate, analysis:
        for name in package.__all__:
            exported = getattr(package, name)
            if name.endswith(("Error", "Spec")):  # these take anything, and check it themselves
                found[f"{package.__name__}.{name}"] = []
                continue
            found[f"{package.__name__}.{name}"] = [
                [parameter.name, parameter.kind.name, describe_default(parameter.default)]
                for parameter in inspect.signature(exported).parameters.values()
            ]
    return found


def flags():
    """The options that each command's help names."""
    found = {}
    for command in "run", "theory", "report", "validate", "figures", "presets":
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            main([command, "--help"])
        found[command] = sorted(set(re.findall(r"--[a-z-]+", text.getvalue())))
    return found


def keys():
    """The keys of each table of a spec."""
    tables = {}
    for key in FIELDS:
        table, _, name = key.rpartition(".")
        tables.setdefault(table, []).append(name)
    return tables


def columns():
    """The columns of each table that a public function returns."""
    spec = simulate.load_spec("realizable", SMALL)
    samples = simulate.run(spec, progress=False)
    summary = analysis.summarise(spec, samples)
    trajectory = simulate.train(spec, 64, 1.0)
    in_time = simulate.load_spec(spec, {"dynamics": IN_TIME})
    paths = simulate.run_dynamics(in_time, progress=False)
    dynamics = analysis.summarise_dynamics(in_time, paths, samples)
    study = simulate.load_spec(SMALL_STUDY, {"sweep.draws": 2, "dynamics": IN_TIME})
    of_study = simulate.run(study, progress=False)
    paths_of_study = simulate.run_dynamics(study, progress=False)
    tables = {
        "run of a study": of_study,
        "summarise of a study": analysis.summarise(study, of_study),
        "summarise by draw": analysis.summarise(study, of_study, by_draw=True),
        "summarise_dynamics of a study": analysis.summarise_dynamics(study, paths_of_study),
        "theory_table of a study": analysis.theory_table(study),
        "run_dynamics": paths,
        "summarise_dynamics": dynamics,
        "stopping_times": analysis.stopping_times(dynamics),
        "rank_settings": analysis.rank_settings(samples, summary),
        "run": samples,
        "summarise": summary,
        "theory_table": analysis.theory_table(spec),
        "examples_needed": analysis.examples_needed(spec, 0.01),
        "high_t_onset": analysis.high_t_onset(spec, summary),
        "rank_theories": analysis.rank_theories(spec, samples, summary),
        "learning_coefficient": analysis.learning_coefficient(spec, summary),
        "posterior": sorted(trajectory.posterior),
        "averages": sorted(trajectory.averages),
    }
    return {name: list(table) for name, table in tables.items()}


if __name__ == "__main__":
    parts = signatures, flags, keys, columns
    text = json.dumps({part.__name__: part() for part in parts}, indent=1)
    print(re.sub(r"\n {3,}|\n  (?=])", "", text))  # a line for each name
