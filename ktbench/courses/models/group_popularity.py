"""The baseline that recommends what similar students took."""

import logging

import numpy as np
import pandas as pd
from scipy.special import logit

from ktbench.core.run import Run
from ktbench.courses.candidates import COURSE, Candidates, Pairs
from ktbench.courses.models.popularity import Popularity
from ktbench.data.columns import plain
from ktbench.errors import InputError, suggest
from ktbench.evaluation.metrics import smoothed_mean

logger = logging.getLogger(__name__)


class GroupPopularity(Popularity):
    """A course's enrolment rate among the training students who share the `group_by` attributes,
    smoothed towards its rate among all of them.

    With none named, attributes are added one at a time while the validation log loss falls.
    """

    group_by: str | list[str] | None = None
    smoothing = 10.0

    def fit(self, train: Candidates, valid: Candidates, run: Run) -> None:
        super().fit(train, valid, run)
        own = {at: each for at, each in enumerate(train.attributes) if each.side == "student"}
        names = [each.name for each in own.values()]
        chosen = self._search(train, valid, list(own)) if self.group_by is None else []
        for name in [self.group_by] if isinstance(self.group_by, str) else self.group_by or []:
            alike = [at for at, each in own.items() if plain(each.column) == plain(name)]
            if not alike:
                hint = suggest(name, names) if names else "Give their table with data.students=."
                raise InputError(f"model.group_by: students are not told apart by '{name}'. {hint}")
            chosen += alike
        self._count(train, chosen)
        self.names_ = [train.attributes[at].name for at in chosen]
        logger.info("Popularity is grouped by: %s", ", ".join(self.names_) or "nothing")

    def _count(self, train: Candidates, attributes: list[int]) -> None:
        self.attributes_ = attributes
        self.groups_ = np.unique(self._keys(train)[train.students])
        self.offered_, self.taken_ = train.counts(self._group(train), len(self.groups_) + 1)

    def _keys(self, source: Candidates | Pairs) -> np.ndarray:
        """(rows of the student table,) a hash of the codes of the group's attributes."""
        if not self.attributes_:
            rows = (
                len(source.people) if isinstance(source, Candidates) else source.student.max() + 1
            )
            return np.zeros(rows, np.uint64)
        codes = pd.DataFrame({at: source.side_codes[at] for at in self.attributes_})
        return pd.util.hash_pandas_object(codes, index=False).to_numpy()

    def _group(self, source: Candidates | Pairs) -> np.ndarray:
        """A group that training did not see gets the last number, which has no counts."""
        return pd.Index(self.groups_).get_indexer(self._keys(source)) % (len(self.groups_) + 1)

    def _rates(self, group: np.ndarray, course: np.ndarray) -> np.ndarray:
        cells = group, course
        return smoothed_mean(
            self.taken_[cells], self.offered_[cells], self.rates_[course], self.smoothing
        )

    def _search(self, train: Candidates, valid: Candidates, attributes: list[int]) -> list[int]:
        def loss(chosen: list[int]) -> float:
            self._count(train, chosen)
            offered, taken = valid.counts(self._group(valid), len(self.groups_) + 1)
            cells = offered.tocoo()
            rates, hits = self._rates(*cells.coords), taken[cells.coords]
            return -(hits @ np.log(rates) + (cells.data - hits) @ np.log1p(-rates))

        chosen: list[int] = []
        lowest = loss(chosen)
        while losses := {at: loss([*chosen, at]) for at in attributes if at not in chosen}:
            best = min(losses, key=losses.__getitem__)
            if losses[best] >= lowest:
                break
            chosen, lowest = [*chosen, best], losses[best]
        return chosen

    def predict(self, pairs: Pairs) -> np.ndarray:
        course = pairs.codes(COURSE) % len(self.rates_)  # UNSEEN becomes the last column
        return self._rates(self._group(pairs)[pairs.student], course)

    def needs(self) -> set[int]:
        return {COURSE, *self.attributes_}

    def effects(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        names, effects = super().effects(pairs)
        of_group = logit(self.predict(pairs)) - logit(super().predict(pairs))
        return [*names, " × ".join([*self.names_, *names])], np.column_stack([effects, of_group])

    def reasons(self, pairs: Pairs) -> tuple[list[str], np.ndarray]:
        """A group is a reason only if it is above the course's plain rate, not just the smoothed one."""
        names, effects = self.effects(pairs)
        average = self.taken_.sum(axis=0) / np.maximum(self.offered_.sum(axis=0), 1)
        effects[self.predict(pairs) <= average[pairs.codes(COURSE)], -1] = 0
        return names, effects

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"group_by": pd.DataFrame({"attribute": self.names_})}
