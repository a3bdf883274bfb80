"""The specs that ship with the package. The first line of each says what it is for."""

from pathlib import Path

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
