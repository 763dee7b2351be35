"""Hashes by which a learner's answers are recognised, in another log or under another id."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ktbench.data.log import ResponseLog

_ROWS_AT_ONCE = 1_000_000
_ODD = np.uint64(0x9E3779B97F4A7C15)
# The kinds of stretch: how many answers it has, and whether their times are part of it.
_KINDS = ((4, True), (8, False), (16, False), (32, False))
_SAMPLED = 8  # stretches of each kind, for each learner
MOST_IDS = 4  # if more learners share a stretch, it comes from the course and not from copying
MANY_LEARNERS = 0.05  # a share that chance does not reach, and that can move a score
_BEYOND_CHANCE = 20  # times as many matches as chance gives


def hashed(values: np.ndarray | pd.Index) -> np.ndarray:
    return pd.util.hash_array(np.asarray(values))


def question_hashes(log: ResponseLog, rows: slice) -> np.ndarray:
    """(rows,) from the name of each answer's item or, in a log with none, of its skills."""
    if "item" in log.frame:
        items = log.frame["item"].array
        return np.append(hashed(items.categories), np.uint64(0))[items.codes[rows]]
    return log.skills[rows].astype(np.uint64) @ hashed(log.skill_names)


def in_slices(log: ResponseLog) -> Iterator[slice]:
    for start in range(0, len(log), _ROWS_AT_ONCE):
        yield slice(start, start + _ROWS_AT_ONCE)


def stretches(log: ResponseLog, one_in: int = 1) -> Iterator[pd.DataFrame]:
    """A row for each stretch of one learner's answers: `learner`, `kind`, `mark` and `decoy`.

    The mark is its hash, and the decoy is the hash that it would have with its last answer flipped.
    Chance matches a decoy about as often as a mark, and a copy matches only the mark. Stretches whose
    answers seldom change are left out, as any two strong learners share those. `one_in` keeps a
    share of the stretches, the same in any log.
    """
    for rows in in_slices(log):
        learner, correct = log.learner[rows], log.correct[rows].astype(np.uint64)
        changes = np.cumsum(np.append(False, correct[1:] != correct[:-1]))
        questions = question_hashes(log, rows)
        for kind, (length, is_timed) in enumerate(_KINDS):
            if len(learner) < length or (is_timed and "time" not in log.frame):
                continue
            asked = questions
            if is_timed:
                asked = questions + hashed(log.frame["time"].to_numpy()[rows])
            answers, flipped = hashed(asked + correct), hashed(asked + (1 - correct))
            first, last = slice(None, 1 - length), slice(length - 1, None)
            marks = _rolling_hash(answers, length)
            kept = (learner[first] == learner[last]) & (marks % np.uint64(one_in) == 0)
            kept &= changes[last] - changes[first] >= length // 4
            decoys = marks - answers[last] + flipped[last]
            columns = {"learner": learner[last], "mark": marks, "decoy": decoys}
            yield pd.DataFrame({name: each[kept] for name, each in columns.items()}).assign(
                kind=kind
            )


def _rolling_hash(values: np.ndarray, length: int) -> np.ndarray:
    """(values - length + 1,) a polynomial hash, in which the last value counts once."""
    span = 1
    while span < length:  # a power of two
        weight = np.uint64(pow(int(_ODD), span, 2**64))
        values = values[:-span] * weight + values[span:]
        span *= 2
    return values


def sample_of_stretches(log: ResponseLog, one_in: int = 1) -> pd.DataFrame:
    """A few stretches of each kind for each learner, spread evenly over their history."""
    none = np.empty(0, np.uint64)
    samples = [pd.DataFrame({"learner": log.learner[:0], "mark": none, "decoy": none, "kind": 0})]
    for found in stretches(log, one_in):
        _, first, count = np.unique(found["learner"], return_index=True, return_counts=True)
        places = first[:, None] + count[:, None] * np.arange(_SAMPLED) // _SAMPLED
        samples.append(found.iloc[np.unique(places)])
    return pd.concat(samples, ignore_index=True)


def shared_histories(
    sample: pd.DataFrame, log: ResponseLog, one_in: int = 1, fewest: int = 2
) -> pd.DataFrame:
    """Each sampled `learner` with each learner of the log who has their answers, as `other`.

    The two must share `fewest` sampled stretches of one kind. Two learners with the same number
    are taken to be one, and make no pair.
    """
    wanted = pd.Index(np.append(sample["mark"], sample["decoy"])).unique()
    found = [each[wanted.get_indexer(each["mark"]) >= 0] for each in stretches(log, one_in)]
    seen = pd.concat([sample[:0], *found])[["mark", "learner"]].drop_duplicates()
    seen = seen.set_axis(["value", "other"], axis=1).groupby("value").head(MOST_IDS + 1)
    is_common = seen.groupby("value")["other"].transform("size") > MOST_IDS

    def matches(column: str) -> pd.DataFrame:
        pairs = sample.reset_index(names="row").merge(seen, left_on=column, right_on="value")
        return pairs[pairs["learner"] != pairs["other"]]

    real, by_chance = matches("mark"), matches("decoy")
    real = real[~real["value"].isin(seen.loc[is_common, "value"])]
    real_count, chance_count = (
        np.bincount(each.drop_duplicates("row")["kind"], minlength=len(_KINDS))
        for each in (real, by_chance)
    )
    is_evidence = real_count >= np.maximum(_BEYOND_CHANCE * chance_count, _SAMPLED)
    # With no times, a few learners of a large class may agree by a chance too rare for decoys to show.
    learners = min(sample["learner"].nunique(), len(log.learner_names))
    matched = np.bincount(real.drop_duplicates(["kind", "learner"])["kind"], minlength=len(_KINDS))
    is_evidence &= np.array([is_timed for _, is_timed in _KINDS]) | (
        matched >= MANY_LEARNERS * learners
    )
    pairs = real[is_evidence[real["kind"]]].value_counts(["learner", "kind", "other"]).reset_index()
    return pairs.loc[pairs["count"] >= fewest, ["learner", "other"]].drop_duplicates()


def answer_hashes(log: ResponseLog, one_in: int) -> pd.DataFrame:
    """The `key`, `time` and `correct` of a share of the answers, the same in any log.

    `key` is a hash of the learner's id and the question, whose last bit is 0.
    """
    ids, parts = hashed(log.learner_names), []
    for rows in in_slices(log):
        questions = question_hashes(log, rows)
        keys = hashed(ids[log.learner[rows]] * _ODD + questions) >> 1
        kept = keys % np.uint64(one_in) == 0
        correct = log.correct[rows][kept].astype(np.uint64)
        time = log.frame["time"].to_numpy()[rows][kept].round() if "time" in log.frame else 0.0
        parts.append(pd.DataFrame({"key": keys[kept] << 1, "time": time, "correct": correct}))
    return pd.concat(parts, ignore_index=True)
