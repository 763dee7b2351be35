"""The wheel, and the set-up that the scripts share."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import matplotlib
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

INSTALLED_PROGRAM = """
import sys, ktbench.cli, ktbench.config_files
print(ktbench.config_files.CONFIGS)
roster = ktbench.Roster()
before = roster.predict("ann", "q")
roster.record("ann", True, "q")
assert roster.predict("ann", "q") > before
sys.argv[1:1] = ["train", "model=marginal"]
ktbench.cli.main()
"""


def contents(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in files if not {"__pycache__", ".DS_Store"} & set(path.parts)}


def test_a_wheel_built_from_the_sdist_is_whole_and_writes_nothing_where_it_is_installed(tmp_path):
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
    assert contents(Path("site/ktbench")) == contents(ROOT / "ktbench") | {
        Path("configs", path) for path in contents(ROOT / "configs")
    }

    # A file stands where Numba would make its folder, as permissions do not hold back root.
    Path("site/ktbench/live/__pycache__").touch()
    installed = contents(Path("site"))
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_CACHE_DIR": ""}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    result = subprocess.run(
        [sys.executable, "-c", INSTALLED_PROGRAM, *SMALL_SCHOOL],
        env=environment | {"MPLCONFIGDIR": matplotlib.get_cachedir()},
        capture_output=True,
        text=True,
    )
    assert result.stdout.startswith(str(tmp_path / "site/ktbench/configs")), result.stderr
    assert result.returncode == 0, result.stderr
    assert len(list(Path("outputs").glob("*/report.html"))) == 1
    assert contents(Path("site")) == installed
    assert sys.platform == "win32" or list(Path("home").rglob("steps.take_steps*.nbc"))


@pytest.fixture
def wrapper(tmp_path):
    if sys.platform == "win32":
        pytest.skip("the scripts are for Linux and macOS")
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


def test_the_checkout_is_found_whatever_cdpath_is(wrapper):
    result, calls = wrapper(CDPATH=".")  # which makes cd print the folder
    assert result.returncode == 0 and f"{Path.cwd()}/my checkout/.venv/bin/ktbench data" in calls


def test_git_leaves_line_ends_alone_where_it_is_set_to_change_them():
    """As it is on Windows, also in a clone that is then used from WSL."""
    for name in (".gitattributes", "scripts/setup.sh"):
        shutil.copy(ROOT / name, ".")
    for command in ("init --quiet", "add .", "checkout-index --all --prefix=clone/"):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command.split()], check=True)
    assert b"\r" not in Path("clone/setup.sh").read_bytes()


def test_an_unsupported_python_gets_a_clear_message(wrapper):
    result, _ = wrapper(TOO_OLD="1")
    assert (
        result.returncode == 2
        and "needs Python 3.11, 3.12 or 3.13, but found: Python 3.9.1" in result.stderr
    )
