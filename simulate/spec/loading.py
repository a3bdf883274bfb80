"""Where specs come from: presets, files and dicts."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simulate.errors import SpecError
from simulate.experiment import Experiment
from simulate.models.problem import Problem, problem_of
from simulate.presets import PRESETS
from simulate.spec.resolve import resolve

Source = str | os.PathLike[str] | Mapping[str, Any] | Experiment


def load_spec(source: Source, overrides: Mapping[str, Any] | None = None) -> Experiment:
    """Check a spec and resolve it: draw, read or inherit whatever it does not write out.

    Args:
        source: A preset's name, the path of a TOML file, a dict with the same tables, or a `Spec`.
        overrides: Keys to replace, by dotted name or in tables. They are applied before
            resolving, so what is drawn follows them, unless `source` is resolved already.

    Returns:
        The resolved `Spec`.

    Raises:
        SpecError: With a sentence for everything that is wrong.

    Example:
        >>> spec = load_spec("realizable", {"student.units": 3, "sweep": {"examples": [16, 64]}})
        >>> len(spec.target.centres), spec.sweep.examples
        (3, (16, 64))
    """
    folder = Path()
    if isinstance(source, Experiment):
        if not overrides:
            return source
        document: Mapping[str, Any] = source.by_key()
    elif isinstance(source, Mapping):
        document = source
    else:
        path = Path(source).expanduser()
        path = path if path.is_file() else PRESETS.get(str(source).lower(), path)
        document, folder = _read(path), path.parent
    return resolve(document, overrides or {}, folder)


def load_problem(source: Source | Problem) -> Problem:
    """The experiment of a source, with its model. A problem stands for itself."""
    return source if isinstance(source, Problem) else problem_of(load_spec(source))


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
