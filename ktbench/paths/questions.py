"""Which question to ask on a skill."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.component import Stored
from ktbench.data.vocabulary import UNKNOWN
from ktbench.paths.episodes import Answers

AIM = 0.7  # the chance of a right answer that suits practice best
QUESTIONS_TRIED = 30  # of each skill: the most answered, whose difficulty is best known


@dataclass(frozen=True, eq=False)
class QuestionBank(Stored):
    items: np.ndarray  # (skills, QUESTIONS_TRIED) codes, padded with UNKNOWN
    other_skills: np.ndarray  # the same shape: how many more each one asks for

    @classmethod
    def of(cls, log: Answers) -> Self:
        row, skill = log.skills[:, 1:].nonzero()
        others = np.diff(log.skills.indptr)[row] - 1
        asked = pd.DataFrame({"skill": skill, "item": log.item[row], "others": others})
        pairs = asked[asked["item"] != UNKNOWN].groupby(["skill", "item"], as_index=False)
        pairs = pairs.agg(answers=("others", "size"), others=("others", "min"))
        pairs = pairs.sort_values("answers", ascending=False, kind="stable")
        pairs = pairs.groupby("skill").head(QUESTIONS_TRIED)
        found = np.zeros((2, log.skills.shape[1] - 1, QUESTIONS_TRIED), np.int32)
        found[:, pairs["skill"], pairs.groupby("skill").cumcount()] = pairs[["item", "others"]].T
        return cls(*found)

    def best(self, skill: np.ndarray, chances: np.ndarray, met: csr_array) -> np.ndarray:
        """(B,) a place in each skill's row of `items`, whose `chances` are (B, QUESTIONS_TRIED).

        `met` is (B, item codes): how often each learner has had each. The least met come first.
        """
        items = self.items[skill]
        times = met[np.arange(len(skill))[:, None], items].toarray()
        penalty = 2 * times + np.abs(chances - AIM) + 0.05 * self.other_skills[skill].clip(0, 10)
        return np.where(items == UNKNOWN, np.inf, penalty).argmin(axis=1)
