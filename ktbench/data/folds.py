"""Folds, seeded or given with the data, and the part that each plays in a run."""

import numpy as np
import pandas as pd

from ktbench.data.origin import Origin
from ktbench.data.values import to_numbers
from ktbench.errors import InputError, listing
from ktbench.io.table import Table

TRAIN, VALID, TEST = 0, 1, 2
FOLDS = 5
FIXED_TEST, FIXED_VALID, FIXED_TRAIN = -1, -2, -3  # the folds of answers whose part is given
# The values of data.fold, grouped by the test set that they give.
FoldGroups = tuple[tuple[int, ...], ...]
EACH_ITS_OWN: FoldGroups = tuple((fold,) for fold in range(FOLDS))
_SEED = 20090101  # not the run's seed: every run of a data set must get the same split
SIDES = {FIXED_TRAIN: "train", FIXED_VALID: "valid", FIXED_TEST: "test"}
_SPELLINGS = {
    FIXED_TRAIN: "train(ing)?",
    FIXED_VALID: "val(id(ation)?)?|dev",
    FIXED_TEST: r"test(ing)?|-1(\.0)?",
}


def seeded_folds(count: int, unit: str) -> np.ndarray:
    """(count,) a fold for each unit. The caller puts the units in an order that is its own."""
    if count < FOLDS:
        raise InputError(
            f"There are too few {unit} to split: {count}, and {FOLDS} folds need at least {FOLDS}. "
            f"Give more {unit}, or check that data.columns names the right column."
        )
    # RandomState is frozen across NumPy versions, so the split is too.
    return np.random.RandomState(_SEED).permutation(count) % FOLDS


def parts_of(folds: np.ndarray, fold: int) -> np.ndarray:
    """TRAIN, VALID or TEST for each unit: test on `fold` and validate on the next one.

    Where a test set is published, `fold` chooses the validation fold instead.
    """
    if not 0 <= fold < FOLDS:
        raise InputError(f"data.fold={fold} does not exist. Choose from 0 to {FOLDS - 1}.")
    fixed = (folds == FIXED_TEST).any()
    test, valid = (FIXED_TEST, fold) if fixed else (fold, (fold + 1) % FOLDS)
    return np.select([folds == test, folds == valid], [TEST, VALID], TRAIN).astype(np.int8)


def read_folds(table: Table, column: str, origin: Origin) -> np.ndarray:
    """(rows,) each row's fold, from 0, or the side that its label fixes."""
    cells = table.categories(column)
    if (cells.codes < 0).any():
        table.reject(column, cells.codes < 0, "is no fold. Give every row one, or remove the row.")
    labels = pd.Series(cells.categories, dtype="str")
    folds = np.zeros(len(labels), dtype=np.int32)
    for side, spelling in _SPELLINGS.items():
        folds[labels.str.lower().str.fullmatch(spelling)] = side
    free = folds == 0
    numbers, unreadable = to_numbers(labels[free])
    if 0 in numbers and ((numbers >= 0) & (numbers < 1e6) & (numbers % 1 == 0)).all():
        folds[free] = numbers
    elif free.any():
        keys = labels[free] if (unreadable | np.isnan(numbers)).any() else numbers
        folds[free] = pd.factorize(keys, sort=True)[0]
        in_order = labels[free].groupby(folds[free]).first()
        origin.note(f"data.fold counts from 0 through the folds {listing(in_order)}.")
    return folds[cells.codes]


def given_parts(folds: np.ndarray, learner: np.ndarray, fold: int) -> np.ndarray:
    """(answers,) TRAIN, VALID or TEST. `fold` picks what the split leaves open."""
    present = np.unique(folds)
    numbered = present[present >= 0]
    open_parts = [
        part for part, side in ((TEST, FIXED_TEST), (VALID, FIXED_VALID)) if side not in present
    ]
    parts = np.select([folds == FIXED_TEST, folds == FIXED_VALID], [TEST, VALID], TRAIN)
    parts = parts.astype(np.int8)
    if len(present) < 2 or not (parts == TRAIN).any():
        found = [SIDES.get(each, each) for each in present]
        raise InputError(
            f"The given split has only {listing(found)}, and needs answers both to train on and to "
            "test on. Add the other side, or leave the split out with data.columns.fold=false."
        )
    if not open_parts:
        if fold != 0:
            raise InputError(
                f"data.fold={fold} does not exist: the validation and test answers are both given, "
                "so there is one split. Leave data.fold out."
            )
        return parts
    if len(numbered) < 2:  # one side is given, and the other is a fifth of the training learners
        fifths = _seeded_fifths(learner, parts == TRAIN)
        parts[parts_of(fifths, fold) == VALID] = open_parts[0]
        return parts

    if fold not in numbered:
        raise InputError(
            f"data.fold={fold} does not exist: no answer is in that fold. "
            f"Choose from {listing(numbered)}."
        )
    in_turn = np.roll(numbered, -np.searchsorted(numbered, fold))
    parts[folds == fold] = open_parts[0]
    if len(open_parts) == 2 and len(numbered) > 2:
        parts[folds == in_turn[1]] = VALID
    elif len(open_parts) == 2:  # of two folds, the one that is not tested on must also validate
        parts[_seeded_fifths(learner, parts == TRAIN) == 0] = VALID
    return parts


def fold_groups(folds: np.ndarray | None) -> FoldGroups:
    """For the (answers,) folds of a given split, or for seeded ones."""
    present = [] if folds is None else np.unique(folds).tolist()
    numbered = [fold for fold in present if fold >= 0]
    choices = numbered if len(numbered) > 1 else range(FOLDS)
    if FIXED_TEST not in present:
        return tuple((fold,) for fold in choices)
    return ((0,),) if FIXED_VALID in present else (tuple(choices),)


def _seeded_fifths(learner: np.ndarray, training: np.ndarray) -> np.ndarray:
    """(answers,) seeded folds of the training answers' learners, and FIXED_TEST for the rest."""
    codes, learners = pd.factorize(learner[training])
    folds = np.full(len(learner), FIXED_TEST)
    folds[training] = seeded_folds(len(learners), "training learners")[codes]
    return folds


def report_shared_learners(frame: pd.DataFrame, fold: int, origin: Origin) -> None:
    """A learner may be trained on and held out, but only if the held-out answers all come later.

    `frame` is a sorted log's, with its `fold` and any `order` still in it.
    """
    folds, learners = frame["fold"].to_numpy(), frame["learner"].array
    is_later = (frame.filter(["time", "order"]).diff() > 0).any(axis=1).to_numpy()
    test = folds == (FIXED_TEST if FIXED_TEST in folds else fold)
    valid = (folds == (FIXED_VALID if FIXED_VALID in folds else fold)) & ~test
    goes_on = learners.codes[1:] == learners.codes[:-1]
    for part, held_out, counted, where in (
        ("test", test, goes_on, "in and outside the test part"),
        (
            "validation",
            valid,
            goes_on & ~test[1:] & ~test[:-1],
            "in the validation part and in training",
        ),
    ):
        crossings = np.flatnonzero(counted & (held_out[1:] != held_out[:-1])) + 1
        if not len(crossings):
            continue
        shared = learners.categories[np.unique(learners.codes[crossings])]
        who = f"{len(shared):,} learners have answers both {where} ({listing(shared, 3)})"
        if (held_out[crossings] & is_later[crossings]).all():
            origin.warn(f"{who}. Their {part} answers all come later, so this is a split by time.")
            continue
        origin.leaks.append("shared_learners")
        origin.warn(
            f"{who}, and no time or order column shows that their {part} answers all come later, so "
            "the run is marked. Keep each learner on one side. If they are different people, give "
            "them different ids."
        )
        return
