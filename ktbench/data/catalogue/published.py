"""The published response logs, each with its published split."""

import json
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.sparse import csr_array, load_npz

from ktbench.data.catalogue.download import Download
from ktbench.data.folds import FIXED_TEST, FOLDS, seeded_folds
from ktbench.data.log import one_hot
from ktbench.data.log_source import CatalogueLog
from ktbench.data.origin import Origin
from ktbench.data.platforms.sequences import parse_sequences, spread_pykt
from ktbench.data.skills import Skills
from ktbench.io.table import Table

_PYKT_SEED = 1024
# FORGET-SE's files number the skills, and its README names them.
_FORGET_SE_SKILLS = {
    "1": "Git",
    "2": "Design Patterns",
    "3": "Software Testing",
    "4": "Data Structures",
    "5": "Android",
    "6": "Tokeniser & Parser",
    "7": "Persistent Data",
    "8": "Refactoring",
    "9": "Design by Contract",
    "10": "Intellectual Property",
}
# The SHA-256 of each version's file of true concepts. No run reads these, so they are not in the
# config, where they would make a stored run look like another.
_SIMULATED5_INFO = [
    "7266b69f005b73f072c5afb544eaea94e9a16795be144d521dd9e042a2a208c9",
    "02505ff269aa971c35d771741a52b89f709f9bbae65c5fa97c73ad2bbff5f401",
    "d534a01da8c500624c259cacb643853a46b537151168c0f40a8367a313a7626d",
    "2bcbd0413c537e8010fe9f7ff65913f92d85fdefcca7b998907ecbae13972cbe",
    "80265c4443784ea1be9dbb142bcdaf880065021449433cb3f68e38c13533bc91",
]


class Published(CatalogueLog):
    download: Download

    def names_by_number(self, file: str, key: str | None = None) -> dict[str, str]:
        """Invert a published JSON map from original ids to the numbers in the files."""
        if file not in self.download.sha256:
            return {}
        numbers = json.loads(self.download.fetch(file).read_bytes())
        return {str(number): name.strip() for name, number in numbers.get(key, numbers).items()}

    def sequences(self, file: str, id_prefix: str) -> pd.DataFrame:
        text = self.download.fetch(file).read_text(encoding="utf-8")
        return parse_sequences(file, text, id_prefix)[0].frame


def _typed_rows(cells: pd.DataFrame, **original: dict[str, str]) -> tuple[pd.DataFrame, Skills]:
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
    frame["skills"], count = skill.codes, len(skill.categories)
    matrix = one_hot(np.append(np.arange(count), -1), count)  # the last row is for no skill
    return frame, Skills(matrix, skill.categories, table.categories("skill").categories)


def with_fixed_test(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """Join a published training and test set, with seeded folds of the first to validate on."""
    codes, learners = pd.factorize(train["learner"])
    folds = seeded_folds(len(learners), "learners")[codes]
    return pd.concat([train.assign(fold=folds), test.assign(fold=FIXED_TEST)])


class FiveFolds(Published):
    """The five test folds of the AKT paper, which together are the data set."""

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        files = [name for name in self.download.sha256 if name.endswith(".csv")]
        cells = pd.concat(
            self.sequences(file, f"{fold}-").assign(fold=fold) for fold, file in enumerate(files)
        )
        return _typed_rows(
            cells,
            skill=self.names_by_number("skill.json"),
            item=self.names_by_number("problems.json"),
        )


class PyktSplit(Published):
    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        tables = (
            self.reader().read(self.download.fetch(file), lambda name: name in ("fold", "uid"))
            for file in ("train_valid.csv", "test.csv")
        )
        return _typed_rows(
            pd.concat(spread_pykt(table)[0].frame for table in tables),
            skill=self.names_by_number("keyid2idx.json", "concepts"),
            learner=self.names_by_number("keyid2idx.json", "uid"),
        )


class PiechSplit(Published):
    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        # With neither items nor an order id, the copies in these files cannot be merged.
        origin.leaks.append("duplicated_rows")
        train, test = (
            self.sequences(f"builder_{part}.csv", f"{part}-") for part in ("train", "test")
        )
        return _typed_rows(with_fixed_test(train, test))


class Simulated5(Published):
    version: Annotated[int, Field(ge=0, le=4)]
    shuffle: bool = False

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        file = self.download.fetch(list(self.download.sha256)[self.version])
        grid = pd.read_csv(file, header=None).rename_axis(index="learner", columns="skill")
        cells = grid.stack().rename("correct").reset_index().astype("str")
        if self.shuffle:
            cells = cells.groupby("learner", sort=False).sample(frac=1, random_state=0)
        half = len(cells) // 2  # the paper trains on the first 2,000 learners
        return _typed_rows(with_fixed_test(cells[:half], cells[half:]))

    def true_concepts(self) -> dict[str, str]:
        name = f"naive_c5_q50_s4000_v{self.version}_info.txt"
        sha256 = {name: _SIMULATED5_INFO[self.version]}
        file = replace(self.download, url=f"{self.download.url}/info", sha256=sha256).fetch(name)
        # A row for each exercise. One version has tabs, and the others commas.
        info = pd.read_csv(file, sep="[\t,]", header=None, dtype="str", engine="python")
        return {str(exercise): concept for exercise, concept in enumerate(info[2])}


def pykt_folds(learners: int) -> np.ndarray:
    """(learners,) the fold that pyKT's preprocessing gives each: a fifth to test, and five folds."""
    shuffled = pd.Series(np.arange(learners)).sample(frac=1, random_state=_PYKT_SEED)
    training = shuffled.iloc[: learners - learners // 5].sample(frac=1, random_state=_PYKT_SEED)
    folds = np.full(learners, FIXED_TEST)
    for fold, members in enumerate(np.array_split(training.to_numpy(), FOLDS)):
        folds[members] = fold
    return folds


class RebuiltPyktSplit(Published):
    """Rows that pyKT prepared, under its numbers for learners, split again by its recipe."""

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        columns = ["user", "item", "skill", "correct"]
        cells = pd.concat(
            pd.read_csv(self.download.fetch(file), usecols=columns, dtype="str")
            for file in self.download.sha256
        )
        number = cells["user"].to_numpy(dtype=int)
        cells["fold"] = pykt_folds(number.max() + 1)[number]
        return _typed_rows(cells.rename(columns={"user": "learner"}))


class GervetSplit(Published):
    """The training and test files of Gervet et al. 2020."""

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        cells = with_fixed_test(self._answers("train"), self._answers("test"))
        frame = pd.DataFrame(
            {
                "learner": pd.Categorical(cells["learner"]),
                "item": pd.Categorical(cells["item_id"]),
                "correct": cells["correct"].to_numpy(dtype=np.float32),
                "fold": cells["fold"].to_numpy(dtype=np.int8),
            }
        )
        # The files' `skill_id` numbers a combination of skills. The Q-matrix has the skills.
        q_matrix = csr_array(load_npz(self.download.fetch("q_mat.npz")), dtype=np.float32)
        frame["skills"] = cells["item_id"].to_numpy(dtype=int)
        names = pd.RangeIndex(q_matrix.shape[1]).astype("str")
        return frame, Skills(q_matrix, names, names)

    def _answers(self, part: str) -> pd.DataFrame:
        path = self.download.fetch(f"preprocessed_data_{part}.csv")
        return pd.read_csv(path, sep="\t", dtype="str").rename(columns={"user_id": "learner"})


class ForgetSE(Published):
    """The quizzes of FORGET-SE, a software engineering course."""

    threshold: Annotated[float, Field(gt=0, le=1)]

    def rows(self, origin: Origin) -> tuple[pd.DataFrame, Skills]:
        cells = pd.read_csv(self.download.fetch("forget_se.csv"), dtype="str")
        cells = cells.rename(columns={"user_id": "learner", "qid": "item", "sequence_id": "skill"})
        frame, skills = _typed_rows(cells, skill=_FORGET_SE_SKILLS)
        frame["correct"] = (cells["correct"].astype(float) >= self.threshold).astype("float32")
        frame["time"] = cells["log_id"].astype(float)  # seconds from an undisclosed moment
        return frame, skills
