"""The Rasch model: difficulties fitted on training answers, and any learner's ability from theirs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from ktbench.component import Stored
from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import CodedRows, Examples
from ktbench.tracing.features.earlier import Earlier

_ROUNDS = 8
_ABILITIES = np.linspace(-3, 3, 19)  # the grid on which an ability's posterior is computed


def skill_shares(rows: CodedRows) -> csr_array:
    """The skills matrix with each row summing to 1."""
    skills, counts = rows.skills, np.diff(rows.skills.indptr)
    shares = np.repeat(1 / counts.astype(np.float32), counts)
    return csr_array((shares, skills.indices, skills.indptr), skills.shape)


@dataclass(frozen=True)
class Rasch(Stored):
    """logit = ability + base + the mean ease of the skills + the ease of the item."""

    base: float
    skill_ease: np.ndarray
    item_ease: np.ndarray

    @classmethod
    def fit(cls, train: Examples, items: int) -> Self:
        """Newton steps on one kind of parameter at a time, under a standard normal prior."""
        rows, shares = train.questions, skill_shares(train.questions)
        base = float(np.log((train.labels.sum() + 1) / ((1 - train.labels).sum() + 1)))
        logit = np.full(len(rows), base, dtype=np.float32)
        skill, item = np.zeros(shares.shape[1]), np.zeros(items)
        ability = np.zeros(rows.sequence.max() + 1)

        def slopes() -> tuple[np.ndarray, np.ndarray]:
            probability = expit(logit)
            return train.labels - probability, probability * (1 - probability)

        for _ in range(_ROUNDS):
            error, curvature = slopes()
            step = ((shares.T @ error - skill) / (shares.T @ curvature + 1)).clip(-1, 1)
            skill += step
            logit += shares @ step
            for values, code in ((ability, rows.sequence), (item, rows.item)):
                error, curvature = (np.bincount(code, each, len(values)) for each in slopes())
                step = ((error - values) / (curvature + 1)).clip(-1, 1)
                if values is item:
                    step[UNKNOWN] = 0
                values += step
                logit += step[code]
        return cls(base, skill, item)

    def ease(self, rows: CodedRows) -> np.ndarray:
        """(rows,) the logit of a right answer from an average learner."""
        return self.base + skill_shares(rows) @ self.skill_ease + self.item_ease[rows.item]

    def ability(self, earlier: Earlier) -> np.ndarray:
        """(questions,) the posterior mean of the learner's ability, given the answers seen."""
        ease, sign = self.ease(earlier.history), 2 * earlier.history.correct - 1
        peak, mass, moment = (
            np.full(len(earlier.question), start) for start in (-np.inf, 0.0, 0.0)
        )
        for ability in _ABILITIES:  # a running softmax, to keep one grid point in memory at a time
            log_weight = earlier.total(log_expit(sign * (ease + ability))) - ability**2 / 2
            new_peak = np.maximum(peak, log_weight)
            kept, weight, peak = np.exp(peak - new_peak), np.exp(log_weight - new_peak), new_peak
            mass, moment = mass * kept + weight, moment * kept + weight * ability
        return moment / mass
