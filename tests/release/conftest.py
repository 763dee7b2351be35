import shutil
import sys
import zipfile

import pytest

from tests.release.usage import HERE


@pytest.fixture(scope="session")
def _unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    for path in HERE.glob("archives/*.zip"):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
    shutil.copytree(HERE / "user", folder, dirs_exist_ok=True)
    return folder


@pytest.fixture(autouse=True)
def _in_a_users_folder(_unpacked, tmp_path, monkeypatch, no_figures):
    """Each test has its own data and unfinished runs. The finished runs are shared, and only read."""
    folder = tmp_path / "work"
    shutil.copytree(_unpacked, folder, ignore=shutil.ignore_patterns("runs", "expected"))
    for name in ("runs", "expected"):
        (folder / name).symlink_to(_unpacked / name)
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    sys.modules.pop("momentum", None)  # today's manual has a module of the same name
    yield
    sys.modules.pop("momentum", None)
