from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ktbench.component import Stored
from ktbench.errors import InputError
from ktbench.storage.state import load_state, save_state


def test_state_comes_back_as_it_was():
    frame = pd.DataFrame({"id": ["007", "NA"], "weight": [0.5, np.nan]})
    plain = {"a": [1, None, (2.5, "é")], 3: b"\x00\xff", "dict": {"array": True}}
    save_state(
        Path("state"), [plain, np.eye(2, dtype=np.float32), frame, pd.Index(frame["id"].tolist())]
    )
    found = load_state(Path("state"))
    assert found[0] == plain and found[3].tolist() == ["007", "NA"]
    np.testing.assert_array_equal(found[1], np.eye(2, dtype=np.float32), strict=True)
    pd.testing.assert_frame_equal(found[2], frame)


def test_other_objects_are_neither_saved_nor_built():
    with pytest.raises(TypeError, match="cannot be saved"):
        save_state(Path("state"), {"a": object()})
    impostor = dataclass(type("Path", (Stored,), {"__module__": "pathlib"}))
    save_state(Path("state"), impostor())
    with pytest.raises(InputError, match="is not a subclass"):
        load_state(Path("state"))
