"""XES3G5M (Liu et al. 2023), in the folder that its archive unpacks to."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from ktbench.data.log import ResponseLog
from ktbench.data.log_file import PyktFile
from ktbench.errors import InputError

_FOLDS, _TEST = (
    "question_level/train_valid_sequences_quelevel.csv",
    "question_level/test_quelevel.csv",
)


class XES3G5M(PyktFile):
    """The published split of its sequences of questions, and the questions' texts."""

    def split_files(self) -> tuple[Path, Path]:
        folds, test = self._folder() / _FOLDS, self._folder() / _TEST
        if not (folds.is_file() and test.is_file()):
            raise InputError(
                f"data=xes3g5m needs data.path= to be the folder that has {_FOLDS} and {_TEST}. "
                "For one such file alone, use data=pykt."
            )
        return folds, test

    def _folder(self) -> Path:
        return Path(str(self.required_path())).expanduser()

    def item_cells(self, log: ResponseLog) -> pd.DataFrame:
        if self.items is not None:
            return super().item_cells(log)
        path = self._folder() / "metadata" / "questions.json"
        try:
            rows = {id: _cells(each) for id, each in json.loads(path.read_bytes()).items()}
        except FileNotFoundError:
            log.origin.warn(f"{path} is missing, so the questions have no texts.")
            return pd.DataFrame()
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not XES3G5M's file of questions, or is damaged."
            ) from error
        return pd.DataFrame.from_dict(rows, "index", "str")


def _cells(question: dict[str, Any]) -> dict[str, str]:
    options = " ".join(map(str, (question.get("options") or {}).values()))
    return {
        "content": question["content"],
        "options": options,
        "analysis": question.get("analysis") or "",
        "type": question.get("type") or "",
    }
