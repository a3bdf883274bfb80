"""Where specs come from: presets, files and dicts."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simulate.common.errors import SpecError
from simulate.loading import targets
from simulate.loading.documents import VARY, known_keys
from simulate.loading.overriding import override
from simulate.loading.reopening import earlier_in_file, earlier_of, holding, warn_of_surprises
from simulate.loading.resolving import DECLARED, resolve
from simulate.loading.varying import expand, is_study
from simulate.models.problem import Problem, problem_of
from simulate.presets import PRESETS
from simulate.spec.experiment import Spec
from simulate.spec.resolution import SOURCE_KEYS, Resolution
from simulate.spec.study import Study, as_study
from simulate.store.migration import spec_file_of_today
from theory.students.fixed_basis import FixedBasis

Source = str | os.PathLike[str] | Mapping[str, Any] | Spec | Study


def load_spec(source: Source, overrides: Mapping[str, Any] | None = None) -> Spec | Study:
    """Check a spec and resolve it: draw, read or inherit whatever it does not write out.

    Args:
        source: A preset's name, the path of a TOML file, a dict with the same tables, a `Spec` or
            a `Study`.
        overrides: Keys to replace, by dotted name or in tables. Whatever was derived is derived
            again, though a `Spec` keeps what it drew under a new seed, and its target under a new
            student. Giving a varied key a value takes it out of [vary], and out of every case.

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
    if isinstance(source, Spec | Study) and not overrides:
        return source
    written, edits, problems = _opened(source)
    changes, unknown = known_keys(overrides or {})
    changes = override(edits, changes)
    if written.earlier:
        written = written.with_keys({**written.given, **holding(written.earlier, changes)})
    try:
        spec = _resolve(written, changes)
    except SpecError as error:
        raise SpecError(*problems, *unknown, *error.problems) from None
    if problems or unknown:
        raise SpecError(*problems, *unknown)
    if written.earlier and isinstance(spec, Spec):
        warn_of_surprises(written.earlier, spec, was_edited=bool(edits))
    return spec


def load_study(source: Source) -> Study:
    """`load_spec`, with a single experiment as a study of one."""
    return as_study(load_spec(source))


def load_experiment(source: Source, overrides: Mapping[str, Any] | None = None) -> Spec:
    """`load_spec`, for what can only be about one experiment."""
    if isinstance(spec := load_spec(source, overrides), Study):
        raise SpecError(
            f"this needs one experiment, and the spec is a study of {len(spec.experiments):,}. "
            "Give each varied key one value and set sweep.draws = 1, or in Python take "
            "`load_spec(...).experiments[i].spec`"
        )
    return spec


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
    if experiment.student.endless:
        raise SpecError("student.units = inf: `analysis.theory_table` has the curves of a kernel")
    basis = problem_of(experiment).model.basis
    assert basis
    return basis


def _opened(source: Source) -> tuple[Resolution, dict[str, Any], list[str]]:
    """A source's given keys, any that were edited after it was resolved, and its unknown keys."""
    if isinstance(source, Spec):
        table = {"data.table": source.data.table} if source.data else {}
        given = {**source.given, **table}
        return Resolution(given, DECLARED, Path(), earlier=earlier_of(source)), {}, []

    document, folder = _document(source)
    origin = document.get("origin")
    if not (isinstance(origin, Mapping) and origin.keys() & {"given", "checksums", "checksum"}):
        given, problems = known_keys(document)
        return Resolution(given, DECLARED, folder), {}, problems

    written, problems = known_keys({name: document[name] for name in document if name != "origin"})
    earlier, remaining, edits = earlier_in_file(written, origin)
    given, unknown = known_keys(remaining)
    given |= {name: written[name] for name in SOURCE_KEYS if name in written}
    return Resolution(given, DECLARED, folder, earlier=earlier), edits, problems + unknown


def _document(
    source: str | os.PathLike[str] | Mapping[str, Any] | Study,
) -> tuple[Mapping[str, Any], Path]:
    """A source's tables, and the folder where their paths start."""
    if isinstance(source, Study):
        return source._document, source._folder
    if isinstance(source, Mapping):
        return source, Path()
    path = Path(source).expanduser()
    path = path if path.is_file() else PRESETS.get(str(source).lower(), path)
    return spec_file_of_today(path, _read(path)), path.parent


def _resolve(written: Resolution, changes: dict[str, Any]) -> Spec | Study:
    given = override(written.given, changes)
    if not is_study(given):
        after = targets.changed(written, changes)
        spec: Spec | Study = resolve(after)
    else:
        if given.get("target.follow") is False:  # then the target is that of the student as written
            followed = targets.followed(changes)
            changes = {key: changes[key] for key in changes if key not in followed} | {
                VARY + key: [changes[key]] for key in followed
            }
        after = written.with_keys(override(written.given, changes))
        spec = expand(after)
    targets.warn_if_target_moves(written, changes, after)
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
