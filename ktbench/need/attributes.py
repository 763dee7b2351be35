"""Each answer's attributes as centred numbers, on scales that are fitted to the training learners."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ktbench.component import Stored
from ktbench.data.log import AFFECT, BEHAVIOUR, ResponseLog
from ktbench.errors import listing, warn

_FARTHEST = 5  # standard deviations; a question left open overnight must not swamp its step


@dataclass(frozen=True)
class Attributes(Stored):
    names: list[str]  # `correct`, and the behaviour columns that the training log has
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, log: ResponseLog) -> Self:
        present = [name for name in BEHAVIOUR if name in log.frame]
        names = ["correct", *(name for name in present if log.frame[name].notna().any())]
        values = _raw(log, names)
        spread = np.nanstd(values, axis=0)
        return cls(names, np.nanmean(values, axis=0), np.where(spread > 1e-9, spread, 1))

    def of(self, log: ResponseLog) -> np.ndarray:
        """(answers, names) in standard units. A missing value counts as the training mean."""
        values = np.nan_to_num((_raw(log, self.names) - self.centre) / self.spread)
        return values.clip(-_FARTHEST, _FARTHEST)

    def warn_of_missing(self, log: ResponseLog) -> None:
        if missing := [name for name in self.names if name not in log.frame]:
            warn(
                "The model was trained with %s, which this log lacks. The training average stands "
                "in, so the probabilities are less sure. If the column is there, name it with "
                "data.columns.%s=NAME.",
                listing(missing),
                missing[0],
            )

    def warn_of_other_scales(self, log: ResponseLog) -> None:
        shifts = np.abs(self.of(log).mean(axis=0))
        for name in [name for name, shift in zip(self.names, shifts, strict=True) if shift > 3]:
            if name != "correct":
                warn(
                    "'%s' is typically %g here, far from its values in training. Is it in another unit?",
                    name,
                    log.frame[name].median(),
                )


def _raw(log: ResponseLog, names: list[str]) -> np.ndarray:
    values = log.frame.reindex(columns=names).to_numpy(dtype=float, copy=True)
    skewed = ~np.isin(names, ["correct", *AFFECT])
    values[:, skewed] = np.log1p(values[:, skewed].clip(min=0))
    return values
