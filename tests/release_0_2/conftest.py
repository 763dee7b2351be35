import shutil
import zipfile

import pytest

from tests.release_0_2.usage import HERE


@pytest.fixture(scope="session")
def _unpacked_0_2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release_0_2")
    for path in HERE.glob("archives/*.zip"):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
    return folder


@pytest.fixture(autouse=True)
def _in_a_users_folder(_unpacked_0_2, tmp_path, monkeypatch):
    """Each test has its own data and unfinished runs. The finished runs are shared, and only read."""
    folder, shared = tmp_path / "work", ("runs", "expected")
    shutil.copytree(_unpacked_0_2, folder, ignore=shutil.ignore_patterns(*shared))
    for name in shared:
        (folder / name).symlink_to(_unpacked_0_2 / name)
    monkeypatch.chdir(folder)
