"""Numbering the ids that training saw, so that any other is known to be new."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.component import Stored
from ktbench.data.log import ResponseLog, one_hot
from ktbench.errors import listing, warn
from ktbench.io.categories import without_unused
from ktbench.io.writing import without_formula_marks

UNKNOWN = 0


@dataclass(frozen=True)
class Vocabulary(Stored):
    """Codes run from 1; UNKNOWN stands for a missing id and for any that training did not see."""

    names: pd.Index
    ids: pd.Index | None = None  # a second way to refer to each name

    def __len__(self) -> int:
        """The number of codes, UNKNOWN included."""
        return len(self.names) + 1

    @classmethod
    def of(cls, values: pd.Series | None) -> Self:
        """The values that occur in a categorical column."""
        used = [] if values is None else without_unused(values.array).categories
        return cls(pd.Index(used, dtype="str"))

    @classmethod
    def of_skills(cls, log: ResponseLog) -> Self:
        used = np.flatnonzero(np.bincount(log.skills.indices))
        return cls(log.skill_names[used], log.skill_ids[used])

    def lookup(self, names: pd.Index) -> np.ndarray:
        """Codes for names. A skill may also go by its id, or by its name in another letter case
        or as one of our CSV files has it."""
        codes = self.names.get_indexer(names)
        if self.ids is not None and (codes < 0).any():
            codes = np.where(codes >= 0, codes, self.ids.get_indexer(names))
            folded = pd.Series(range(len(self.names)), _folded(self.names))
            folded = folded[~folded.index.duplicated(keep=False)]
            codes = np.where(codes >= 0, codes, folded.reindex(_folded(names), fill_value=-1))
        return (codes + 1).astype(np.int32)

    def encode(self, values: pd.Series) -> np.ndarray:
        """Codes for a categorical column."""
        codes = np.append(self.lookup(values.cat.categories), np.int32(UNKNOWN))
        return codes[values.array.codes]

    def encode_skills(self, log: ResponseLog) -> csr_array:
        """(answers, codes) of ones. Every row has at least one: UNKNOWN if it has no known skill."""
        codes = self.skill_codes(log)
        known = log.skills @ one_hot(np.where(codes == UNKNOWN, -1, codes), len(self))
        skills = known + one_hot(np.where(np.diff(known.indptr) == 0, UNKNOWN, -1), len(self))
        skills.sort_indices()
        skills.data[:] = 1
        return skills

    def skill_codes(self, log: ResponseLog) -> np.ndarray:
        """(the log's skills,) their codes here."""
        by_name = self.lookup(log.skill_names)
        if UNKNOWN not in by_name:
            return by_name
        by_id = self.lookup(log.skill_ids)
        # Another export may use an id for another skill, so it counts only if the names agree as
        # far as they go: here the skill had no name, or one of the two has its id added.
        ours = self.names.insert(UNKNOWN, "")[by_id]
        agree = (ours == log.skill_ids) | (ours + " (" + log.skill_ids + ")" == log.skill_names)
        agree |= ours == log.skill_names + " (" + log.skill_ids + ")"
        return np.where((by_name == UNKNOWN) & agree, by_id, by_name)


def _folded(names: pd.Index) -> pd.Index:
    return without_formula_marks(names.astype("str")).str.normalize("NFKC").str.casefold()


def warn_of_unknown(kind: str, names: pd.Index, rows: int, fallback: str) -> None:
    if len(names):
        warn(
            "%s %s on %s rows were not seen in training (%s). %s",
            *(f"{len(names):,}", kind, f"{rows:,}", listing(names, most=3), fallback),
        )
