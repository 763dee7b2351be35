"""The wheel, and the set-up that the scripts share."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT, SMALL_SCHOOL

# Stands in for Python, so that no package is fetched: it logs each call, and pip fails on request.
FAKE_PYTHON = """#!/bin/sh
echo "$*" >> "$CALLS"
case "$*" in
  "-c "*) exit "${TOO_OLD:-0}" ;;
  "--version") echo "Python 3.9.1" ;;
  "-m venv --clear "*) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python" ;;
  "-m pip install"*) exit "${PIP_FAILS:-0}" ;;
esac
"""


def test_a_wheel_built_from_the_sdist_works_in_any_folder(tmp_path):
    def built(kind, source):
        subprocess.run(
            [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", tmp_path / kind],
            cwd=source,
            check=True,
        )
        return next((tmp_path / kind).iterdir())

    with tarfile.open(built("sdist", ROOT)) as sdist:
        sdist.extractall("source", filter="data")
    zipfile.ZipFile(built("wheel", next(Path("source").iterdir()))).extractall("site")
    program = "import ktbench.cli, ktbench.config_files as c; print(c.CONFIGS); ktbench.cli.main()"
    result = subprocess.run(
        [sys.executable, "-c", program, "train", "model=dkt", *SMALL_SCHOOL],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert result.stdout.startswith(str(tmp_path / "site/ktbench/configs")), result.stderr
    assert len(list(Path("outputs").glob("*/report.html"))) == 1


@pytest.fixture
def wrapper(tmp_path):
    shutil.copytree(ROOT / "scripts", "my checkout/scripts")
    shutil.copy(ROOT / "pyproject.toml", "my checkout")
    python, calls = tmp_path / "python", tmp_path / "calls"
    python.write_text(FAKE_PYTHON)
    python.chmod(0o755)

    def run(**environment):
        calls.write_text("")
        environment = os.environ | {"PYTHON": str(python), "CALLS": str(calls)} | environment
        result = subprocess.run(
            ["my checkout/scripts/ktbench", "data"], env=environment, capture_output=True, text=True
        )
        return result, calls.read_text()

    return run


def test_an_interrupted_set_up_is_mended_and_a_whole_one_is_not_repeated(wrapper):
    result, calls = wrapper(PIP_FAILS="1")
    assert result.returncode == 1 and "bin/ktbench" not in calls
    result, calls = wrapper()
    assert result.returncode == 0 and "venv --clear" in calls and "--constraint" in calls
    assert wrapper()[1].splitlines() == [f"{Path.cwd()}/my checkout/.venv/bin/ktbench data"]
    Path("my checkout/scripts/constraints.txt").write_text("numpy==2.0.0")
    calls = wrapper()[1]
    assert "pip install" in calls and "venv --clear" not in calls


def test_an_unsupported_python_gets_a_clear_message(wrapper):
    result, _ = wrapper(TOO_OLD="1")
    assert (
        result.returncode == 2
        and "needs Python 3.11, 3.12 or 3.13, but found: Python 3.9.1" in result.stderr
    )
