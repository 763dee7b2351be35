"""What each name under `leaks` in metrics.json means."""

_MEANINGS = {
    "repeated_rows": "an answer with several skills is repeated, so the row before gives it away",
    "duplicated_rows": "the published file holds copies of answers, which cannot be told from retries",
    "suspected_repeats": "rows seem to repeat the answer above them, and nothing tells which; "
    "data.columns.answer_id=NAME or data.multi_skill=distinct settles it",
    "shared_learners": "a learner is on both sides of the given split, not only with later answers",
    "copied_learners": "a learner is in the log under two ids, so one trains and the other is tested",
    "answer_in_column": "a column that the model reads gives away the answer that it predicts",
    "row_split": "a learner's answers are divided between training and test",
    "window_split": "a learner's windows are divided between training and test",
    "same_row_features": "the model sees the hints, attempts, duration or affect of the answer it predicts",
    "audit": "a prediction moved when its own answer, or a later one, was changed",
    "training_learners": "some of the scored learners were trained on",
    "same_window_label": "the label is computed from answers that the model also reads",
    "outcome_columns": "a feature is known only after the student has enrolled",
}


def explain(leak: str) -> str:
    return f"{leak}: {_MEANINGS[leak]}" if leak in _MEANINGS else leak
