"""Item analysis: how hard each question is, whether it tells learners apart, and which need a look.

The course page and the class page both show it. A question is judged on each learner's first answer
to it, as later ones follow feedback.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.analysis.item_response import fit_item_response
from ktbench.data.log import ResponseLog, one_hot

ENOUGH_LEARNERS = 20  # to judge a question
_FEWEST_LEARNERS = 10  # to doubt a question's key, and to fit the model
_FEWEST_OF_EACH = 4  # right and wrong answers, for a low correlation to count against a question
_OTHER_QUESTIONS = 3  # that a learner must have answered, to be compared on this one
_SHARED_QUESTIONS, _SHARED_BY = 3, 5  # the model needs so many, with so many learners each
ONE_SIDED_95 = 1.645  # standard errors

_STRONGER_FAIL = "learners who did better on other questions got it wrong more often"
WRONG_KEY = f"check the key: it looks wrong or reversed, as {_STRONGER_FAIL}"
PERHAPS_WRONG_KEY = (
    f"check the key: it may be wrong or reversed, as {_STRONGER_FAIL}, though with so few learners "
    "that could be chance"
)
NOBODY_RIGHT = "check the key: hardly any learner got it right the first time"
TOO_EASY = "tells little: nearly every learner got it right the first time"
UNRELATED = "tells little: stronger and weaker learners did about equally well"
SLIGHTLY_REVERSED = "tells little: weaker learners did slightly better, which could be chance"
TOO_FEW = "too few answers to judge"
KEY_FLAGS = (WRONG_KEY, PERHAPS_WRONG_KEY, NOBODY_RIGHT)
# The flags that call for a change, the most urgent first. TOO_FEW is the only other one.
FLAGS_BY_URGENCY = (
    WRONG_KEY,
    NOBODY_RIGHT,
    PERHAPS_WRONG_KEY,
    SLIGHTLY_REVERSED,
    UNRELATED,
    TOO_EASY,
)

_ITEM_ESTIMATES = ["difficulty", "difficulty_se", "slope", "slope_se"]
_LEARNER_ESTIMATES = ["ability", "ability_se"]


@dataclass(frozen=True, eq=False)
class ItemAnalysis:
    """The tables have a row for each of the log's items and learners, in the log's order.

    `answers` and `share_right` count every answer. All else rests on first answers. `difficulty`,
    `slope` and `ability` are those of `item_response`, and `discrimination` is the correlation of
    an item's first answers with how well the learners did on their other questions.
    """

    # item, skills, learners, answers, share_right, first_share_right, difficulty, difficulty_se,
    # slope, slope_se, discrimination, flag
    items: pd.DataFrame
    learners: pd.DataFrame  # learner, answers, share_right, ability, ability_se
    reliability: float | None  # of the abilities
    left_out: str  # why the model was not fitted, so that its estimates are NaN; or ""
    # Under the log's row numbers and codes: `learner`, `item`, `correct`, the `residual` (the answer
    # less its question's mean), and the learner's mean residual `elsewhere`, or NaN with too few.
    first_answers: pd.DataFrame


def analyse_items(log: ResponseLog) -> ItemAnalysis:
    item = _item_column(log)
    answers = pd.DataFrame({"learner": log.learner, "item": item.codes, "correct": log.correct})
    answers = answers.dropna().astype(np.int64)
    first = _first_answers(answers, len(item.categories))

    items = pd.DataFrame({"item": item.categories.astype("str"), "skills": _skill_labels(log)})
    counts, first_share = _tally(first, "item", len(items))
    items["learners"] = counts
    items["answers"], items["share_right"] = _tally(answers, "item", len(items))
    items["first_share_right"] = first_share
    items[_ITEM_ESTIMATES] = np.nan
    correlation, compared = _discrimination(first, len(items))
    items["discrimination"] = correlation
    items["flag"] = pd.array(_flags(correlation, compared, counts, first_share), dtype="str")

    learners = pd.DataFrame({"learner": log.learner_names})
    learners["answers"], learners["share_right"] = _tally(answers, "learner", len(learners))
    learners[_LEARNER_ESTIMATES] = np.nan
    if left_out := _why_left_out(first):
        return ItemAnalysis(items, learners, None, left_out, first)

    learner_number, learner_rows = pd.factorize(first["learner"].to_numpy(), sort=True)
    item_number, item_rows = pd.factorize(first["item"].to_numpy(), sort=True)
    fit = fit_item_response(learner_number, item_number, first["correct"].to_numpy())
    for name in _ITEM_ESTIMATES:
        items.loc[item_rows, name] = getattr(fit, name)
    for name in _LEARNER_ESTIMATES:
        learners.loc[learner_rows, name] = getattr(fit, name)
    return ItemAnalysis(items, learners, fit.reliability, "", first)


def skills_of_items(log: ResponseLog) -> csr_array:
    """(items, skills) not zero where any answer to the item has the skill."""
    item = _item_column(log)
    return (one_hot(item.codes, len(item.categories)).T @ log.skills).tocsr()


def _item_column(log: ResponseLog) -> pd.Categorical:
    """(answers,) with the code -1 where the log names no item."""
    if "item" in log.frame:
        return log.frame["item"].array
    return pd.Categorical.from_codes(np.full(len(log), -1), pd.Index([], dtype="str"))


def _first_answers(answers: pd.DataFrame, items: int) -> pd.DataFrame:
    answers = answers[answers["item"] >= 0]
    first = answers[~(answers["learner"] * items + answers["item"]).duplicated()]
    learner, item, correct = (first[name].to_numpy() for name in ("learner", "item", "correct"))
    residual = _less_item_mean(correct, item)
    others = np.bincount(learner)[learner] - 1
    elsewhere = (np.bincount(learner, residual)[learner] - residual) / np.maximum(others, 1)
    elsewhere[others < _OTHER_QUESTIONS] = np.nan
    return first.assign(residual=residual, elsewhere=elsewhere)


def _less_item_mean(values: np.ndarray, item: np.ndarray) -> np.ndarray:
    return values - np.bincount(item, values)[item] / np.bincount(item)[item]


def _tally(answers: pd.DataFrame, by: str, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows,) the number of answers of each learner or item, and the share of them that are right."""
    marks = answers.groupby(by)["correct"].agg(["size", "mean"]).reindex(range(rows))
    return marks["size"].fillna(0).to_numpy(dtype=int), marks["mean"].to_numpy()


def _skill_labels(log: ResponseLog) -> pd.Series:
    """(items,) the names of each item's skills, joined."""
    skills = skills_of_items(log)
    skills.sort_indices()
    names = log.skill_names.to_numpy(dtype=object)[skills.indices].tolist()
    joined = ["; ".join(names[start:end]) for start, end in pairwise(skills.indptr)]
    return pd.Series(joined, dtype="str")


def _why_left_out(first: pd.DataFrame) -> str:
    if first.empty:
        return "The log does not say which question each answer is to."
    if first.loc[first["elsewhere"].notna(), "learner"].nunique() < _FEWEST_LEARNERS:
        return (
            f"Fewer than {_FEWEST_LEARNERS} learners answered "
            f"{_OTHER_QUESTIONS + 1} or more different questions."
        )
    if np.count_nonzero(np.bincount(first["item"]) >= _SHARED_BY) < _SHARED_QUESTIONS:
        return (
            f"Learners share too few questions to be compared: fewer than {_SHARED_QUESTIONS} "
            f"were answered by {_SHARED_BY} or more of them."
        )
    if not _shows_ability(first):
        return (
            "The answers say too little about ability: learners who did well on some questions "
            "did no better on others than chance would explain."
        )
    return ""


def _shows_ability(first: pd.DataFrame) -> bool:
    """Whether a learner's residuals on two questions agree in sign more than they would by chance.

    If not, the model would fit its slopes to noise, and report a reliability that is not there.
    """
    learner, residual = first["learner"].to_numpy(), first["residual"].to_numpy()
    sums, squares, fourths = (np.bincount(learner, residual**power) for power in (1, 2, 4))
    # Over the pairs of each learner's answers: the sum of the products, and of their squares.
    agreement, variance = (sums**2 - squares).sum() / 2, (squares**2 - fourths).sum() / 2
    return bool(variance > 1e-9 and agreement > ONE_SIDED_95 * np.sqrt(variance))


def _discrimination(first: pd.DataFrame, items: int) -> tuple[np.ndarray, np.ndarray]:
    """(items,) the correlation of first answers with `elsewhere`, and how many learners it rests on."""
    pairs = first.dropna(subset="elsewhere")
    item = pairs["item"].to_numpy()
    x, y = (_less_item_mean(pairs[name].to_numpy(), item) for name in ("correct", "elsewhere"))
    xy, xx, yy = (np.bincount(item, each, items) for each in (x * y, x * x, y * y))
    compared = np.bincount(item, minlength=items)
    is_defined = (xx * yy > 1e-12) & (compared > 3)
    correlation = np.divide(xy, np.sqrt(xx * yy), out=np.full(items, np.nan), where=is_defined)
    return correlation, compared


def _flags(
    correlation: np.ndarray, compared: np.ndarray, learners: np.ndarray, first_share: np.ndarray
) -> np.ndarray:
    """(items,) flags. They rest on the correlation, which needs no model and so serves any log."""
    # Fisher's interval: a low correlation counts only where chance would not explain it.
    margin = ONE_SIDED_95 / np.sqrt(np.maximum(compared - 3, 1))
    at_most = np.tanh(np.arctanh(np.clip(correlation, -0.999, 0.999)) + margin)
    is_reversed = (correlation < -0.1) & (at_most < 0)
    is_small = (compared >= _FEWEST_LEARNERS) & (compared < ENOUGH_LEARNERS)
    is_lopsided = np.minimum(first_share, 1 - first_share) * learners < _FEWEST_OF_EACH - 0.5
    rules = [
        (is_small & is_reversed, PERHAPS_WRONG_KEY),
        (learners < ENOUGH_LEARNERS, TOO_FEW),
        (first_share <= 0.05, NOBODY_RIGHT),
        (first_share >= 0.98, TOO_EASY),
        (compared < ENOUGH_LEARNERS, TOO_FEW),
        (is_lopsided & (correlation < 0.1), TOO_FEW),
        (is_reversed, WRONG_KEY),
        (correlation <= -0.2, PERHAPS_WRONG_KEY),
        ((correlation < -0.1) & (at_most < 0.2), SLIGHTLY_REVERSED),
        ((correlation < 0.05) & (at_most < 0.2), UNRELATED),
        ((correlation >= 0.1) | (at_most < 0.25) & (correlation >= 0.05), ""),
    ]
    return np.select([holds for holds, _ in rules], [flag for _, flag in rules], TOO_FEW)
