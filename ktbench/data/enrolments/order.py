"""An order of students and courses that depends on neither the files' order nor their encoding."""

import numpy as np
import pandas as pd


def _portable(names: pd.Series) -> pd.Series:
    """Names outside ASCII all tie, as a wrongly guessed encoding would reorder them."""
    return names.where(names.str.isascii(), "")


def _marks(frame: pd.DataFrame) -> np.ndarray:
    """(rows,) a hash of each row's portable cells, whatever the order of the columns."""
    marks = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        marks += pd.util.hash_pandas_object(_portable(column), index=False).to_numpy()
    return marks


def canonical_order(
    frame: pd.DataFrame, by: list[str], own: np.ndarray, partners: pd.DataFrame, partner: np.ndarray
) -> np.ndarray:
    """The rows of `frame` sorted `by` its keys. Enrolment i joins row own[i] to partners[partner[i]].

    Names that tie are told apart by their attributes and their partners', and only then by name.
    """
    keys = []
    for key in by:
        codes, names = pd.factorize(frame[key], sort=True)
        if not names.str.isascii().all():
            row_marks, marks = _marks(frame), np.zeros(len(names), np.uint64)
            np.add.at(row_marks, own, _marks(partners)[partner])
            np.add.at(marks, codes, row_marks)
            keys += [pd.factorize(_portable(frame[key]), sort=True)[0], marks[codes]]
        keys.append(codes)
    return np.lexsort(keys[::-1])
