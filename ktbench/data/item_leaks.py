"""Item columns that were computed from the log's answers, as the share right is.

Such a column tells a model how the held-out answers went, and a new item would not have it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.answers import comparable
from ktbench.data.ids import places_in
from ktbench.data.item_content import ItemContent, kind_of, numbers_in
from ktbench.data.log import ResponseLog
from ktbench.errors import listing

# Correlations over the items. A teacher's rating of difficulty has about 0.3 to 0.6 with the share
# right, and a cut of that share into "easy" and "hard" has 0.8.
_MOST_WITH_SHARE, _MOST_WITH_COUNT = 0.75, 0.98
_FEWEST_ITEMS = 5
_CHANCE = 0.001  # that a column of noise correlates so much


def without_item_leaks(content: ItemContent, log: ResponseLog, are_named: bool) -> ItemContent:
    """Leave such columns out. If the user has named them they stay, and the run is marked."""
    totals = log.frame.groupby("item", observed=True)["correct"].agg(["sum", "size"]).astype(float)
    totals.index = totals.index.astype("str")
    columns, numbers = (_computed(each, totals) for each in (content.cells, content.vectors))
    if not (columns or numbers):
        return content
    finding = (
        "These follow the items' answers in the log so closely that they seem computed from them, "
        "the held-out answers included:"
    )
    if numbers:
        log.origin.warn(f"{finding} {listing(numbers)} of data.item_vectors. Leave them out.")
    if columns:
        advice = "Leave them out." if are_named else "They are left out."
        log.origin.warn(f"{finding} {listing(columns)}. {advice}")
    if numbers or are_named:
        log.origin.leaks.append("answer_in_item_column")
    return content if are_named else replace(content, cells=content.cells.drop(columns=columns))


def _computed(frame: pd.DataFrame, totals: pd.DataFrame) -> list[str]:
    """The names of the columns that follow the items' shares right, or their counts of answers."""
    if not frame.size:
        return []
    rows = places_in(frame.index, totals.index)
    frame, totals = frame.iloc[rows[rows >= 0]], totals[rows >= 0]
    right, answers = totals["sum"].to_numpy(), totals["size"].to_numpy()
    # An item with few answers has an uncertain share, which a model's estimate would not follow.
    weights = answers / (answers + 20)
    share = pd.Series(right / answers).rank().to_numpy()
    found = []
    for name, column in frame.items():
        is_text = column.dtype.kind != "f"
        values = _figures_in(column) if is_text else column.to_numpy(float)
        ranks, counts = pd.Series(values).rank().to_numpy(), (right, answers - right, answers)
        is_computed = _follows(share, ranks, weights, _MOST_WITH_SHARE)
        is_computed |= any(_follows(each, values, weights, _MOST_WITH_COUNT) for each in counts)
        if is_text and kind_of(column) == "category":
            codes = pd.factorize(comparable(column))[0]
            is_computed |= _follows(share, codes, weights, _MOST_WITH_SHARE)
        if is_computed:
            found.append(str(name))
    return found


def _figures_in(column: pd.Series) -> np.ndarray:
    """Each cell's number, or its share as in "31/58" or "53% right". NaN where it has neither."""
    fraction = column.str.extract(r"^([0-9]+) ?(?:/|of) ?([1-9][0-9]*)\D{0,10}$").astype(float)
    percent = column.str.extract(r"([0-9]+)(?:[.,][0-9]+)? ?%")[0].astype(float)
    shares = (fraction[0] / fraction[1]).fillna(percent / 100).to_numpy()
    numbers = numbers_in(column)
    return numbers if np.isnan(numbers).sum() <= np.isnan(shares).sum() else shares


def _follows(target: np.ndarray, values: np.ndarray, weights: np.ndarray, most: float) -> bool:
    """Whether numbers, or the integer codes of categories, explain the target beyond `most` and luck."""
    from scipy.special import fdtrc

    is_present = ~np.isnan(values)
    target, values, weights = target[is_present], values[is_present], weights[is_present]
    if len(target) < _FEWEST_ITEMS or np.ptp(target) == 0 or np.ptp(values) == 0:
        return False
    target = target - np.average(target, weights=weights)
    if values.dtype.kind == "f":
        values, terms = values - np.average(values, weights=weights), 1
        explained = (weights * values @ target) ** 2 / (weights @ values**2)
    else:
        sums, sizes = np.bincount(values, weights * target), np.bincount(values, weights)
        explained, terms = (sums**2 / sizes).sum(), len(sizes) - 1
    share, spare = min(explained / (weights @ target**2), 1 - 1e-12), len(target) - terms - 1
    chance = fdtrc(terms, spare, share / terms / (1 - share) * spare)
    return bool(share > most**2 and chance < _CHANCE)
