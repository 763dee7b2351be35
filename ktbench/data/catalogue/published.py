"""The published response logs, each with its published split."""

import json
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from ktbench.data.catalogue.download import Download
from ktbench.data.folds import FIXED_TEST, seeded_folds
from ktbench.data.logs.assembly import ParsedRows, one_hot
from ktbench.data.logs.shapes.sequences import parse_sequences, spread_pykt
from ktbench.data.logs.source import LogSource
from ktbench.data.origin import Account, Origin
from ktbench.io.table import Table


class Published(LogSource):
    download: Download

    def names_by_number(self, file: str, key: str | None = None) -> dict[str, str]:
        """Invert a published JSON map from original ids to the numbers in the files."""
        if file not in self.download.sha256:
            return {}
        numbers = json.loads(self.download.fetch(file).read_bytes())
        return {str(number): name.strip() for name, number in numbers.get(key, numbers).items()}

    def sequences(self, file: str, id_prefix: str) -> pd.DataFrame:
        return parse_sequences(
            file, self.download.fetch(file).read_text(encoding="utf-8"), id_prefix
        ).frame


def parsed_rows(cells: pd.DataFrame, **original: dict[str, str]) -> ParsedRows:
    """Rows from text, with the original ids of each role that has a map."""
    table = Table("", cells)

    def renamed(role: str) -> pd.Categorical:
        names = original.get(role, {})
        return table.categories(role).rename_categories(lambda number: names.get(number, number))

    frame = pd.DataFrame({role: renamed(role) for role in ("learner", "item") if role in cells})
    frame["correct"] = (cells["correct"] == "1").to_numpy(dtype=np.float32)
    if "fold" in cells:
        frame["fold"] = cells["fold"].to_numpy(dtype=np.int8)
    skill = renamed("skill")
    skills = one_hot(skill.codes, len(skill.categories))
    ids = table.categories("skill").categories
    return ParsedRows(frame, skills, skill.categories, ids, Account(len(frame)))


def with_fixed_test(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """Join a published training and test set, with seeded folds of the first to validate on."""
    codes, learners = pd.factorize(train["learner"])
    folds = seeded_folds(len(learners), "learners")[codes]
    return pd.concat([train.assign(fold=folds), test.assign(fold=FIXED_TEST)])


class FiveFolds(Published):
    """The five test folds of the AKT paper, which together are the data set."""

    def rows(self, origin: Origin) -> ParsedRows:
        files = [name for name in self.download.sha256 if name.endswith(".csv")]
        cells = pd.concat(
            self.sequences(file, f"{fold}-").assign(fold=fold) for fold, file in enumerate(files)
        )
        return parsed_rows(
            cells,
            skill=self.names_by_number("skill.json"),
            item=self.names_by_number("problems.json"),
        )


class PyktSplit(Published):
    def rows(self, origin: Origin) -> ParsedRows:
        tables = (
            self.reader().read(self.download.fetch(file), lambda name: name in ("fold", "uid"))
            for file in ("train_valid.csv", "test.csv")
        )
        return parsed_rows(
            pd.concat(spread_pykt(table).frame for table in tables),
            skill=self.names_by_number("keyid2idx.json", "concepts"),
            learner=self.names_by_number("keyid2idx.json", "uid"),
        )


class PiechSplit(Published):
    def rows(self, origin: Origin) -> ParsedRows:
        # With neither items nor an order id, the copies in these files cannot be merged.
        origin.leaks.append("duplicated_rows")
        train, test = (
            self.sequences(f"builder_{part}.csv", f"{part}-") for part in ("train", "test")
        )
        return parsed_rows(with_fixed_test(train, test))


class Simulated5(Published):
    version: Annotated[int, Field(ge=0, le=4)]

    def rows(self, origin: Origin) -> ParsedRows:
        file = self.download.fetch(list(self.download.sha256)[self.version])
        grid = pd.read_csv(file, header=None).rename_axis(index="learner", columns="skill")
        cells = grid.stack().rename("correct").reset_index().astype("str")
        half = len(cells) // 2  # the paper trains on the first 2,000 learners
        return parsed_rows(with_fixed_test(cells[:half], cells[half:]))
