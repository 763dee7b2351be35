"""Finding the concept that a user names."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.log import ResponseLog
from ktbench.data.vocabulary import UNKNOWN, Vocabulary
from ktbench.errors import InputError, suggest


def match_concepts(wanted: pd.Index, log: ResponseLog) -> np.ndarray:
    """Indices of the log's skills, by name, else by id, else by name in any case; -1 for none."""
    return Vocabulary(log.skill_names, log.skill_ids).lookup(wanted) - 1


def find_concept(name: str, log: ResponseLog, setting: str) -> int:
    (found,) = match_concepts(pd.Index([name.strip()], dtype="str"), log)
    if found < 0:
        raise InputError(
            f"{setting}='{name}' is not the name or id of a skill. {suggest(name, log.skill_names)}"
        )
    return int(found)


def with_known_concepts(log: ResponseLog, known: Vocabulary) -> ResponseLog:
    """The log, with an empty column for each concept of training that nobody in it has begun.

    Where the log has only the ids of known concepts, their names become a second way to find them.
    """
    assert known.ids is not None
    codes = known.skill_codes(log)
    alias = known.names.insert(UNKNOWN, "")[codes]
    only_id = (codes != UNKNOWN) & (log.skill_ids == log.skill_names) & ~alias.isin(log.skill_ids)
    absent = ~np.isin(np.arange(1, len(known)), codes) & ~known.names.isin(log.skill_names)
    names = log.skill_names.append(known.names[absent])
    # Another export may use the same number for another skill, and ids must stay distinct.
    free_ids = known.ids.where(~known.ids.isin(log.skill_ids), known.names)
    ids = log.skill_ids.where(~only_id, alias).append(free_ids[absent])
    skills = csr_array(
        (log.skills.data, log.skills.indices, log.skills.indptr), (len(log), len(names))
    )
    return replace(log, skills=skills, skill_names=names, skill_ids=ids)
