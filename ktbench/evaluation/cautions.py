"""What a score must be read with: its interval, the baseline, and any reason to doubt it."""

import numpy as np

from ktbench.evaluation.intervals import Interval, Resamples, Scoring, interval
from ktbench.evaluation.outcome import Outcome

_FEW_LEARNERS = 30
_LOSS_BLOWN_UP = 2  # times the baseline's log loss


def has_few_learners(outcome: Outcome, scoring: Scoring) -> bool:
    return outcome.predictions[scoring.unit].nunique() < _FEW_LEARNERS


def intervals_and_doubts(
    outcome: Outcome, scoring: Scoring
) -> tuple[dict[str, Interval], list[str]]:
    """95% intervals of the scored part's metrics, and warnings."""
    draws = Resamples([outcome.predictions[scoring.unit]])
    resampled = draws.of(outcome.predictions, scoring, list(outcome.scored))
    learners, doubts = len(draws.learners), []
    if has_few_learners(outcome, scoring):
        part = "test" if outcome.test else "validation"
        who = scoring.unit if learners == 1 else f"{scoring.unit}s"
        doubts.append(
            f"These scores come from only {learners} {part} {who}. With others they could be very "
            "different, and even the intervals may be too narrow."
        )
    if outcome.baseline:
        headline = scoring.headline
        rule = draws.of(outcome.baseline.predictions, scoring, [headline])[headline]
        doubts += _against_baseline(outcome, scoring, resampled[headline] - rule)
    if learners == 1:  # every resample is the same, which would look like certainty
        resampled = {name: np.array([np.nan]) for name in resampled}
    return {name: interval(values) for name, values in resampled.items()}, doubts


def _against_baseline(outcome: Outcome, scoring: Scoring, leads: np.ndarray) -> list[str]:
    assert outcome.baseline is not None
    ours, rule, doubts = outcome.scored, outcome.baseline.metrics, []
    score, rule_score = ours.get(scoring.headline), rule.get(scoring.headline)
    if score is not None and rule_score is not None:
        figures = f"{scoring.headline} {score:.4f} against {rule_score:.4f}"
        low, high = interval(leads)
        if score <= rule_score:
            doubts.append(f"The model does not beat its baseline, {scoring.baseline}: {figures}.")
        elif low <= 0:
            doubts.append(
                f"The model does not clearly beat its baseline, {scoring.baseline}: {figures}, "
                f"and the lead could be from {low:+.4f} to {high:+.4f}."
            )
    loss, rule_loss = ours.get("log_loss"), rule.get("log_loss")
    if loss and rule_loss and loss > _LOSS_BLOWN_UP * rule_loss:
        doubts.append(
            f"The log loss is {loss:.2f}, where the baseline has {rule_loss:.2f}, so the "
            "probabilities are far off. If training diverged, lower model.lr."
        )
    return doubts
