"""What `make run` hands to the command, seen through a stand-in that prints its arguments."""

import os
import subprocess

import pytest

from tests.support import ROOT


@pytest.fixture
def arguments_for(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "pip").touch()
    (tmp_path / ".has-base").touch()
    command = tmp_path / "bin" / "rbfcurves"
    command.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    command.chmod(0o755)

    def make(*variables):
        line = ["make", "-s", "run", f"VENV={tmp_path}", *variables]
        alone = {"PATH": os.environ["PATH"]}  # or it would inherit the variables of `make test`
        return subprocess.check_output(line, cwd=ROOT, env=alone, text=True).splitlines()

    return make


@pytest.mark.parametrize("answer", ["1", "yes", "true", "0", "no", "false", "off", "maybe", ""])
def test_only_a_yes_overwrites(arguments_for, answer):
    overwrites = "--overwrite" in arguments_for(f"OVERWRITE={answer}")
    assert overwrites == (answer in ("1", "yes", "true"))


@pytest.mark.parametrize(
    "name",
    ["cost$5.toml", 'say "a".toml', "`echo a`.toml", "it's, #1; (a).toml", "$(info a).toml", "-a"],
)
def test_the_name_of_a_spec_stays_text(arguments_for, name):
    assert arguments_for(f"SPEC={name}") == ["run", "--", name]
