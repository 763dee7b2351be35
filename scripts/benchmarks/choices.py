"""How well a roster places learners, and forecasts their reviews, on real logs."""

import copy
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.bench import Bench
from ktbench import Roster

MASKS = (0, 1, 2)


def _data(name: str) -> Path:
    path = Path(os.environ.get("KTBENCH_DATA", ".")) / name
    if not path.exists():
        raise SystemExit(f"This needs {name} in the folder that KTBENCH_DATA names.")
    return path


def eedi_roster(folder: Path) -> tuple[Roster, pd.DataFrame]:
    """A roster that has recorded the validation and private learners, and the public ones' answers."""
    valid, private, public = (
        pd.read_csv(folder / f"{name}.csv")
        for name in (
            "valid_task_4",
            "test_private_task_4_more_splits",
            "test_public_task_4_more_splits",
        )
    )
    roster = Roster()
    roster.record_log(pd.concat([valid, private])[["UserId", "QuestionId", "IsCorrect"]])
    return roster, public


def placed_auc(roster: Roster, public: pd.DataFrame, mask: int, count: int, chosen: bool) -> float:
    """On each learner's targets, after at most `count` of their other questions."""
    roster, rng = copy.copy(roster), np.random.default_rng(mask)
    labels, forecasts = [], []
    for learner, own in public.groupby("UserId"):
        is_target = own[f"IsTarget_{mask}"] == 1
        pool, targets = own[~is_target], own[is_target]
        answers = dict(zip(pool["QuestionId"].astype("str"), pool["IsCorrect"], strict=True))
        for _ in range(min(count, len(answers))):
            if not chosen:
                item = rng.choice(list(answers))
            elif choice := roster.next(learner, "placement", list(answers)):
                item = choice.item
            else:
                break
            roster.record(learner, answers.pop(item), item)
        labels.append(targets["IsCorrect"])
        forecasts.append(roster.predict_pairs([learner] * len(targets), targets["QuestionId"]))
    return roc_auc_score(np.concatenate(labels), np.concatenate(forecasts))


def placement(bench: Bench) -> None:
    """Eedi: the AUC on the targets of masks 0 to 2, after chosen or random questions."""
    roster, public = eedi_roster(_data("eedi"))
    for chosen, counts in ((True, (5, 10, 30)), (False, (5, 10, 15, 20))):
        for count in counts:
            aucs = [placed_auc(roster, public, mask, count, chosen) for mask in MASKS]
            each = ", ".join(f"{auc:.4f}" for auc in aucs)
            print(f"  {count} {'chosen' if chosen else 'random'}: {np.mean(aucs):.4f} ({each})")


def anki_reviews(path: Path) -> pd.DataFrame:
    """With `is_scored` for the reviews after a day or more, but for the first sixth of those."""
    log = pd.read_csv(path)
    log["time"] = pd.to_datetime(log["review_time"], format="ISO8601")
    log = log.sort_values("time", kind="stable", ignore_index=True)
    is_spaced = log.groupby("card_id")["time"].diff() >= pd.Timedelta(days=1)
    is_scored = is_spaced & (is_spaced.cumsum() > is_spaced.sum() // 6)
    correct = log["review_rating"] > 1
    return log.assign(learner="one", item=log["card_id"], correct=correct, is_scored=is_scored)


def _fsrs(log: pd.DataFrame) -> np.ndarray:
    import fsrs

    scheduler, cards, forecasts = fsrs.Scheduler(enable_fuzzing=False), {}, []
    for row in log.itertuples():
        card, time = cards.get(row.item) or fsrs.Card(row.item), row.time.to_pydatetime()
        forecasts.append(scheduler.get_card_retrievability(card, time))
        cards[row.item] = scheduler.review_card(card, fsrs.Rating(row.review_rating), time)[0]
    return np.array(forecasts)


def _show(name: str, correct: pd.Series, forecast: np.ndarray, scored: pd.Series) -> None:
    correct, forecast = correct[scored], np.asarray(forecast)[scored]
    print(
        f"  {name}, {len(correct):,} answers: log loss {log_loss(correct, forecast):.4f}, "
        f"AUC {roc_auc_score(correct, forecast):.3f}"
    )


def reviews(bench: Bench) -> None:
    """The forecasts of an empty roster's `record_log`, on two logs of spaced practice."""
    log = anki_reviews(_data("samples/reviews/anki_one_person.csv"))
    forecast = Roster().record_log(log[["learner", "item", "correct", "time"]])
    _show("Anki", log["correct"], forecast, log["is_scored"])
    try:
        _show("Anki by py-fsrs", log["correct"], _fsrs(log), log["is_scored"])
    except ImportError:  # it is no dependency of ours
        print("  py-fsrs is not installed")

    log = pd.read_csv(_data("samples/reviews/cloze_statistics.csv.gz"))
    log = log[log["Outcome"] != "STUDY"].sort_values("Time", kind="stable", ignore_index=True)
    correct, is_posttest = log["Outcome"] == "CORRECT", log["Level (Unitname)"] == "Posttest"
    for item, skill in (("KC (Default)", "KC (Cluster)"), ("Step Name", "KC (Default)")):
        columns = {"learner": "Anon Student Id", "item": item, "skill": skill, "time": "Time"}
        answers = pd.DataFrame({role: log[name] for role, name in columns.items()})
        forecast = Roster().record_log(answers.assign(correct=correct), {"multi_skill": "distinct"})
        _show(f"the cloze post-test, with '{item}' as the item", correct, forecast, is_posttest)
