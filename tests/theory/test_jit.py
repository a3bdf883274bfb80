import os
import subprocess
import sys

import pytest

CALLEE = "from theory.jit import routine\n@routine\ndef inner():\n    return {}\n"
CALLER = """
from theory.jit import kernel
from toy.callee import inner
@kernel
def outer():
    return inner()
print(outer(), len(outer.stats.cache_hits))
"""


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def call(value, cache=tmp_path / "cache"):
        (package / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-B", "-c", "import toy.caller"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    return call


def test_editing_a_callee_never_runs_stale_code(toy):
    assert [toy(value).stdout.split() for value in (1, 1, 2)] == [
        ["1", "0"],
        ["1", "1"],
        ["2", "0"],
    ]


def test_it_runs_with_nowhere_to_cache(toy, tmp_path):
    (tmp_path / "file").touch()
    done = toy(3, cache=tmp_path / "file" / "cache")
    assert done.stdout.split() == ["3", "0"]
    assert "set NUMBA_CACHE_DIR" in done.stderr
