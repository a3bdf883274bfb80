import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

CALLEE = "from theory.compiling.jit import routine\n@routine\ndef inner():\n    return {}\n"
CALLER = """
from theory.compiling.jit import kernel
from toy.callee import inner
@kernel
def outer():
    return inner()
print(outer(), len(outer.stats.cache_hits))
"""


@pytest.fixture
def toy(tmp_path):
    """Run a kernel whose callee returns `value`. It prints that, and whether it was cached."""
    package = tmp_path / "toy"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def call(value, script="import toy.caller", **variables):
        (package / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-B", "-c", script]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    return call


def test_editing_a_callee_never_runs_stale_code(toy):
    assert [toy(value).stdout for value in (1, 1, 2)] == ["1 0\n", "1 1\n", "2 0\n"]


def test_comments_and_uncompiled_code_do_not_cause_a_recompile(toy, tmp_path):
    toy(1)
    (tmp_path / "toy" / "planning.py").write_text("LIMIT = 3")
    assert toy("(1)  # a comment").stdout == "1 1\n"


def test_each_cpu_has_a_cache_of_its_own(toy, tmp_path):
    toy(1)
    toy(1, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert len(list(tmp_path.glob("cache/rbf-learning-curves/*/"))) == 2


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_an_empty_file_in_the_cache_is_made_again(toy, tmp_path, suffix):
    toy(1)
    (file,) = tmp_path.glob(f"cache/**/*.{suffix}")
    file.write_bytes(b"")
    assert [toy(1).stdout, toy(1).stdout] == ["1 0\n", "1 1\n"]


def test_the_sources_are_parsed_only_when_their_text_is_new(toy, tmp_path):
    script = (
        "import toy.caller, theory.compiling.sources as s; print(s._parse.cache_info().misses > 0)"
    )
    assert [toy(1, script).stdout for _ in range(2)] == ["1 0\nTrue\n", "1 1\nFalse\n"]
    (note,) = tmp_path.glob("cache/*/*.txt")
    note.write_text("")
    assert toy(1, script).stdout == "1 1\nTrue\n"


def test_a_users_own_record_does_not_spoil_the_cache_for_other_programs(toy, tmp_path):
    (tmp_path / "toy" / "first.py").write_text(
        "from theory.compiling.jit import kernel\n"
        "@kernel\ndef first(pair):\n    return pair[0][0]\n"
    )
    (tmp_path / "mine.py").write_text("import typing\nclass Mine(typing.NamedTuple):\n    x: int\n")
    start = "from toy.first import first; "
    toy(1, script=start + "from mine import Mine; first((Mine(1), 2.0))")
    (tmp_path / "mine.py").unlink()
    assert toy(1, script=start + "print(first(((3,), 2.0)))").stdout == "3\n"


def test_it_runs_with_nowhere_to_cache(toy, tmp_path):
    (tmp_path / "file").touch()
    done = toy(3, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"))
    assert done.stdout == "3 0\n"
    assert "set NUMBA_CACHE_DIR" in done.stderr


def test_a_failed_write_stops_nothing_and_never_lends_one_types_code_to_another(toy, tmp_path):
    source = tmp_path / "toy" / "double.py"
    source.write_text(
        "from theory.compiling.jit import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
    )
    call = "from toy.double import double; print(double({}))"
    toy(1, script=call.format(1))
    source.write_text(source.read_text() + "# Numba now numbers its files from 1 again\n")
    small_files = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); "
    cut_short = toy(1, script=small_files + call.format(1.25))
    assert (cut_short.stdout, "cannot be cached" in cut_short.stderr) == ("2.5\n", True)
    assert toy(1, script=call.format(1.25)).stdout == "2.5\n"
