"""Where specs come from: presets, files and dicts."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simulate.errors import SpecError
from simulate.presets import PRESETS
from simulate.spec.draft import Draft
from simulate.spec.resolve import resolve
from simulate.spec.schema import Spec

Source = str | os.PathLike[str] | Mapping[str, Any] | Spec


def load_spec(source: Source, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Validate and resolve a preset's name, a TOML file's path, a dict or a spec.

    `overrides` replaces keys by dotted name, as in {"sweep.training_sets": 50}. All that is wrong
    is raised as one SpecError.
    """
    folder = Path()
    if isinstance(source, Spec):
        if not overrides:
            return source
        document: Mapping[str, Any] = source.by_key()
    elif isinstance(source, Mapping):
        document = source
    else:
        path = Path(source).expanduser()
        path = path if path.is_file() else PRESETS.get(str(source).lower(), path)
        document, folder = _read(path), path.parent
    return resolve(Draft(document, overrides or {}), folder)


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
