"""FOCoR's features: an attribute alone, or a student attribute crossed with a course attribute."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from ktbench.component import Stored
from ktbench.courses.attributes import UNSEEN, Attribute
from ktbench.courses.candidates import Pairs
from ktbench.courses.woe import WoeEncoder, count_by_fold, loss_saved, weights_of_evidence

_MIN_GAIN = 1e-4  # the share of the log loss that a cross must save, to be proposed
_MIN_LEAD = 0.1  # a smaller difference in weight of evidence is not given as a reason


@dataclass(frozen=True)
class Feature(Stored):
    name: str
    parts: tuple[int, ...]  # indices of attributes; a cross has the student's, then the course's

    def codes(self, pairs: Pairs) -> np.ndarray:
        """(pairs,) UNSEEN if any part is."""
        first = pairs.codes(self.parts[0])
        if len(self.parts) == 1:
            return first
        second = pairs.codes(self.parts[1])
        cell = first.astype(np.int64) * pairs.attributes[self.parts[1]].size + second
        return np.where((first == UNSEEN) | (second == UNSEEN), UNSEEN, cell)


def first_order(attributes: Sequence[Attribute]) -> list[Feature]:
    return [Feature(each.name, (at,)) for at, each in enumerate(attributes)]


def propose_crosses(pairs: Pairs, groups: np.ndarray, most: int, smoothing: float) -> list[Feature]:
    """The crosses that save most log loss beyond their two parts, cross-validated by `groups`.

    Every student attribute's best cross comes before any second best, so that near copies of one
    strong cross do not take all the places.
    """
    if not most:
        return []
    folds, labels = 4, pairs.enrolled.astype(np.int8)
    fold = pd.factorize(groups)[0] % folds

    def gain(feature: Feature) -> float:
        codes = feature.codes(pairs)
        if codes.max() > len(codes):  # mostly empty cells
            codes = pd.factorize(codes)[0]
        by_fold = count_by_fold(codes, codes.max() + 1, fold, folds, labels).swapaxes(0, 1)
        others = by_fold.sum(axis=0) - by_fold
        weights = np.concatenate([weights_of_evidence(each, smoothing) for each in others])
        return loss_saved(by_fold.reshape(-1, 2), weights)

    singles = first_order(pairs.attributes)
    alone = [max(gain(each), 0) for each in singles]
    sides = (
        [at for at, each in enumerate(pairs.attributes) if each.side == side]
        for side in ("student", "course")
    )
    crosses = [
        Feature(f"{singles[a].name} × {singles[b].name}", (a, b)) for a, b in product(*sides)
    ]
    table = pd.DataFrame(
        [(each.parts[0], gain(each) - sum(alone[at] for at in each.parts)) for each in crosses],
        columns=["student", "gain"],
    )
    table = table[table["gain"] > _MIN_GAIN].sort_values("gain", ascending=False, kind="stable")
    turn = table.groupby("student").cumcount().sort_values(kind="stable")
    return [crosses[at] for at in turn.index[:most]]


def code_table(features: Sequence[Feature], pairs: Pairs) -> pd.DataFrame:
    return pd.DataFrame({each.name: each.codes(pairs) for each in features}, copy=False)


def evidence(
    woe: WoeEncoder, features: Sequence[Feature], chosen: Sequence[int], pairs: Pairs
) -> np.ndarray:
    """(pairs, chosen) weights of evidence. `features` begins with all the first-order ones.

    If the student's half of a cross is unseen, as next term is, the course's half gives the weight.
    """
    weights = np.empty((len(pairs), len(chosen)), np.float32)
    for column, at in enumerate(chosen):
        weights[:, column] = woe.weigh(at, features[at].codes(pairs))
        if len(parts := features[at].parts) == 2:
            new = pairs.codes(parts[0]) == UNSEEN
            if new.any():
                weights[new, column] = woe.weigh(parts[1], pairs.codes(parts[1])[new])
    return weights


def supported_effects(
    woe: WoeEncoder,
    features: Sequence[Feature],
    chosen: Sequence[int],
    effects: np.ndarray,
    pairs: Pairs,
) -> np.ndarray:
    """(pairs, features) the effects of the `chosen` features, where the training counts agree.

    A cross is a reason only if students with that value take the course more often than others do.
    Otherwise its effect is that of the course's half, which is a reason only if it is popular.
    """
    every = range(len(features))
    weights = evidence(woe, features, every, pairs)
    kept = np.zeros(weights.shape)
    for effect, at in zip(effects.T, chosen, strict=True):
        course_half = features[at].parts[-1]
        if len(features[at].parts) == 1:
            kept[:, at] += effect
        else:
            stands_out = weights[:, at] > weights[:, course_half].clip(min=0) + _MIN_LEAD
            kept[:, at] += np.where(stands_out, effect, 0)
            kept[:, course_half] += np.where(stands_out, 0, effect)
    for at, attribute in enumerate(pairs.attributes):
        if attribute.side == "course":
            kept[weights[:, at] < _MIN_LEAD, at] = 0
        else:
            kept[pairs.codes(at) == UNSEEN, at] = 0
    return kept
