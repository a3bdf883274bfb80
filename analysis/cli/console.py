"""Writing to streams that may be missing, or whose encoding may have no Greek."""

import codecs
import io
import sys
import unicodedata

_SIGNS = {"≫": ">>", "≥": ">=", "≤": "<=", "±": "+-", "×": "x", "√": "sqrt ", "¹": "^1"}


def prepare_streams() -> None:
    """Make stdout and stderr spell out any character that they cannot encode."""
    codecs.register_error("rbfcurves.spell", _spell)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="rbfcurves.spell")


def complain(message: str) -> None:
    """Write a line to stderr, if there is one. Plain `print` would put it among the results."""
    if sys.stderr is not None:
        print(message, file=sys.stderr)


def _spell(error: UnicodeError) -> tuple[str, int]:
    """ε₀ becomes epsilon0."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if (name := unicodedata.name(character, "")).startswith("GREEK"):
        spelt = name.split()[-1].lower()
    else:
        spelt = _SIGNS.get(character) or unicodedata.normalize("NFKC", character)
    return spelt.encode("ascii", "backslashreplace").decode(), error.start + 1
