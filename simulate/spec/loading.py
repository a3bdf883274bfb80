"""Where specs come from: presets, files and dicts."""

import difflib
import functools
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from simulate.common.errors import SpecError
from simulate.experiment import Experiment
from simulate.models.problem import Problem, problem_of
from simulate.presets import PRESETS
from simulate.spec import following
from simulate.spec.keys import VARY, known_keys, override
from simulate.spec.resolution import Resolution
from simulate.spec.resolve import resolve, start
from simulate.spec.varying import expand, is_study
from simulate.study import Study, as_study
from theory.students.fixed_basis import FixedBasis

Source = str | os.PathLike[str] | Mapping[str, Any] | Experiment | Study


def load_spec(source: Source, overrides: Mapping[str, Any] | None = None) -> Experiment | Study:
    """Check a spec and resolve it: draw, read or inherit whatever it does not write out.

    Args:
        source: A preset's name, the path of a TOML file, a dict with the same tables, a `Spec` or
            a `Study`.
        overrides: Keys to replace, by dotted name or in tables. They are applied before
            resolving, so what is drawn follows them, unless `source` is a `Spec`. Giving a varied
            key a value takes it out of [vary], and out of every case.

    Returns:
        The resolved `Spec`. With [cases], [vary] or several `sweep.draws`, a `Study` of such specs.

    Raises:
        SpecError: With a sentence for everything that is wrong.

    Example:
        >>> spec = load_spec("unrealizable", {"student.units": 3, "sweep": {"examples": [16, 64]}})
        >>> spec
        <Spec: k = 3, p = 2, target of 5 units; 8 points × 200 sets, by splitting, exact, ...>
        >>> len(spec.student.centres), spec.sweep.examples
        (3, (16, 64))
    """
    if isinstance(source, Experiment | Study) and not overrides:
        return source
    document, folder = _document(source)
    typed, unknown = known_keys(document)
    changes, unknown_changes = known_keys(overrides or {})
    try:
        spec = _resolve(start(typed, folder), changes)
    except SpecError as error:
        raise SpecError(*unknown, *unknown_changes, *error.problems) from None
    if unknown or unknown_changes:
        raise SpecError(*unknown, *unknown_changes)
    if isinstance(source, Experiment) and isinstance(spec, Experiment):
        following.warn_if_resolved_already(source, spec)
    return spec


def load_study(source: Source) -> Study:
    """`load_spec`, with a single experiment as a study of one."""
    return as_study(load_spec(source))


def load_experiment(source: Source, overrides: Mapping[str, Any] | None = None) -> Experiment:
    """`load_spec`, for what can only be about one experiment."""
    if isinstance(spec := load_spec(source, overrides), Study):
        raise SpecError(
            f"this needs one experiment, and the spec is a study of {len(spec.experiments):,}. "
            "Give each varied key one value and set sweep.draws = 1, or in Python take "
            "`load_spec(...).experiments[i].spec`"
        )
    return spec


def load_in_two_steps(source: Source) -> tuple[Experiment, Callable[[], Experiment]]:
    """An experiment whose optimism, which is slow to find, is left at 1; and a call to find it."""
    document, folder = _document(source)
    typed, unknown = known_keys(document)
    if isinstance(source, Experiment) or unknown or is_study(typed):
        return load_experiment(source), functools.partial(load_experiment, source)
    whole = start(typed, folder)
    unmeasured = {"student.optimism": 1.0} if whole.has_table("data") else {}
    return resolve(whole.with_keys(unmeasured | typed)), functools.partial(resolve, whole)


def load_problem(source: Source | Problem) -> Problem:
    """The experiment of a source, with its model. A problem stands for itself."""
    return source if isinstance(source, Problem) else problem_of(load_experiment(source))


def fixed_basis(spec: Source) -> FixedBasis:
    """A spec's student, target or table, prior and noise, as the functions of `theory` take them.

    Args:
        spec: A preset's name, the path of a TOML file, a dict, or a `Spec`.

    Raises:
        SpecError: The spec is a study, or its centres or widths adapt.

    Example:
        >>> import theory
        >>> basis = fixed_basis("unrealizable")
        >>> round(basis.kappa, 1), round(basis.t_eff, 4)
        (10.3, 0.0055)
        >>> theory.replica(basis, [64, 256], 0.1).excess.round(4)
        array([0.0071, 0.0017])
    """
    experiment = load_experiment(spec)
    if experiment.student.adaptive:
        raise SpecError('student.adapt: a fixed basis adapts only its "weights"')
    basis = problem_of(experiment).model.basis
    assert basis
    return basis


def _document(source: Source) -> tuple[Mapping[str, Any], Path]:
    """A source's tables, and the folder where their paths start."""
    if isinstance(source, Experiment):
        return source.in_full(), Path()
    if isinstance(source, Study):
        return source._document, source._folder
    if isinstance(source, Mapping):
        return source, Path()
    path = Path(source).expanduser()
    path = path if path.is_file() else PRESETS.get(str(source).lower(), path)
    return _read(path), path.parent


def _resolve(written: Resolution, changes: dict[str, Any]) -> Experiment | Study:
    typed = override(written.typed, changes)
    if not is_study(typed):
        after = following.changed(written, changes)
        spec: Experiment | Study = resolve(after)
    else:
        if typed.get("target.follow") is False:  # then the target is that of the student as written
            followed = following.followed(changes)
            changes = {key: changes[key] for key in changes if key not in followed} | {
                VARY + key: [changes[key]] for key in followed
            }
        after = written.with_keys(override(written.typed, changes))
        spec = expand(after)
    following.warn_if_target_moves(written, changes, after)
    return spec


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except FileNotFoundError:
        close = difflib.get_close_matches(path.name, PRESETS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the presets are {', '.join(PRESETS)}"
        raise SpecError(f"{path}: no such file or preset; {hint}") from None
    except OSError as error:
        raise SpecError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise SpecError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SpecError(f"{path}: not valid TOML: {error}") from None
