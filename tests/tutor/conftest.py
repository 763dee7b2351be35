import pytest

from ktbench import Roster


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store' / 'tutor.db'}"
    return request.getfixturevalue("postgres").new_database().url


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def any_roster(request, tmp_path):
    if request.param == "memory":
        yield Roster()
        return
    is_file = request.param == "sqlite"
    where = (
        tmp_path / "tutor.db" if is_file else request.getfixturevalue("postgres").new_database().url
    )
    with Roster.open(where) as roster:
        yield roster
