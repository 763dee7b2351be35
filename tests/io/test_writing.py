from contextlib import nullcontext
from pathlib import Path

import pytest

from ktbench.io import writing


@pytest.mark.parametrize(("refusals", "expected"), [(3, "new"), (1000, "old")])
def test_a_file_that_another_process_is_reading_is_replaced_once_it_is_free(
    refusals, expected, tmp_path, monkeypatch
):
    path, replace, tries = tmp_path / "run.json", Path.replace, []
    path.write_text("old")

    def as_on_windows(new, old):
        tries.append(old)
        if len(tries) <= refusals:
            raise PermissionError
        return replace(new, old)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(writing, "_SECONDS_BETWEEN_TRIES", 0)
    with pytest.raises(PermissionError) if expected == "old" else nullcontext():
        writing.write_text(path, "new")

    assert path.read_text() == expected
    assert list(tmp_path.iterdir()) == [path]
