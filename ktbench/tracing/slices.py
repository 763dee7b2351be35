"""The metrics of parts of the scored answers, which show where a model works and where it does not."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ktbench.data.splits import LogPart
from ktbench.data.vocabulary import UNKNOWN
from ktbench.evaluation.metrics import auc_by_group, row_losses
from ktbench.evaluation.panels import Panel
from ktbench.tracing.examples import Examples

# With fewer of either, a slice shows its count and no metric.
FEWEST_ANSWERS, FEWEST_LEARNERS = 50, 5
_BANDS = {"0": 0, "1 to 4": 1, "5 to 19": 5, "20 to 99": 20, "100 to 499": 100, "500 or more": 500}
_MOST_SHOWN = 12  # values of one column in the report


def slices(part: LogPart, examples: Examples, probability: np.ndarray) -> pd.DataFrame:
    """The table of slices.csv. An answer with several skills counts under each."""
    labels = examples.labels.astype(float)
    ranks = pd.factorize(probability, sort=True)[0]
    per_answer = {
        "share_right": labels,
        "mean_probability": probability,
        "acc": (probability >= 0.5) == labels,
        "log_loss": row_losses(labels, probability),
        "rmse": (probability - labels) ** 2,
    }
    tables = []
    for by, rows, values in _keys(part, examples):
        code, size = values.codes.astype(np.int64), len(values.categories)
        count = np.bincount(code, minlength=size)
        learner = examples.questions.sequence[rows]
        learners = np.bincount(pd.unique(code << 32 | learner) >> 32, minlength=size)
        with np.errstate(invalid="ignore"):
            table = pd.DataFrame({"auc": auc_by_group(code, ranks[rows], labels[rows], size)})
            for name, each in per_answer.items():
                table[name] = np.bincount(code, each[rows], size) / count
        table["rmse"] **= 0.5
        table[(count < FEWEST_ANSWERS) | (learners < FEWEST_LEARNERS)] = np.nan
        counts = {"by": by, "value": values.categories, "count": count, "learners": learners}
        tables.append(pd.DataFrame(counts).join(table)[count > 0])
    return pd.concat(tables, ignore_index=True)


def _keys(part: LogPart, examples: Examples) -> Iterator[tuple[str, np.ndarray, pd.Categorical]]:
    """Each way to divide the scored answers: its name, some answers, and the slice of each."""
    log, chosen = part.log, part.chosen
    everyone = np.arange(len(examples.labels))
    band = np.digitize(part.position[chosen], list(_BANDS.values())) - 1
    by = "position" if log.origin.is_ordered else "answers seen"
    yield by, everyone, pd.Categorical.from_codes(band, list(_BANDS))
    if "item" in log.frame:
        item = log.frame["item"].array.codes
        rows = np.flatnonzero(item[chosen] >= 0)
        is_retry = pd.Index(log.learner.astype(np.int64) << 32 | item + 1).duplicated()[chosen]
        if log.origin.is_ordered:
            yield "try", rows, _either(is_retry[rows], "first", "retry")
        yield "item", rows, _either(examples.questions.item[rows] == UNKNOWN, "seen", "unseen")
    for name, column in part.log.groups.items():
        values = column.array[chosen]
        if values.isna().any():
            values = values.set_categories(values.categories.union(["(none)"])).fillna("(none)")
        yield str(name), everyone, values
    row, skill = log.skills[np.flatnonzero(chosen)].tocoo().coords
    yield "skill", row, pd.Categorical.from_codes(skill, log.skill_names)


def _either(is_second: np.ndarray, first: str, second: str) -> pd.Categorical:
    return pd.Categorical.from_codes(is_second.astype(np.int8), [first, second])


def slice_panels(table: pd.DataFrame) -> list[Panel]:
    size = table.groupby("by")["count"].rank(method="first", ascending=False)
    shown = table[size <= _MOST_SHOWN].rename(columns=lambda name: name.replace("_", " "))
    caption = "Position counts the learner's earlier answers. " * ("position" in set(table["by"]))
    caption += (
        f"With under {FEWEST_ANSWERS} answers or "
        f"{FEWEST_LEARNERS} learners, a slice is too small to judge. The {_MOST_SHOWN} largest of "
        "each kind are shown; tables/slices.csv has them all."
    )
    return [Panel("table", "Where the model works", shown, caption)]
