import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ktbench
from ktbench import InputError
from ktbench.tutor import files, state
from ktbench.tutor.roster import Roster
from tests.support import ROOT, SMALL_SCHOOL, demo_frame, real_data, succeed, train


@pytest.fixture(scope="module")
def frame():
    """A class at work, in order of time, with a list of skills in each row."""
    frame = demo_frame(learners=8, answers=30)[["learner", "item", "skill", "correct", "time"]]
    frame = frame.assign(skill=frame["skill"].str.split(";"), time=frame["time"] // 600 * 600)
    return frame.sort_values("time", kind="stable", ignore_index=True)


@pytest.fixture
def roster(frame):
    roster = Roster()
    roster.record_log(frame)
    return roster


def one_at_a_time(roster, frame):
    probabilities = []
    for row in frame.to_dict("records"):
        question = {"item": row.get("item"), "skills": row.get("skill"), "time": row.get("time")}
        probabilities.append(roster.predict(row["learner"], **question))
        if pd.notna(row["correct"]):
            roster.record(row["learner"], row["correct"], **question)
    return probabilities


def as_saved(roster):
    roster.save("compared")
    with np.load("compared") as arrays:
        return {name: arrays[name].tobytes() for name in arrays}


@pytest.mark.parametrize("without", [[], ["time"], ["item"], ["skill"]])
def test_a_log_and_one_answer_at_a_time_give_the_same_numbers(frame, without, monkeypatch):
    monkeypatch.setattr(state, "ROWS_AT_ONCE", 100)
    frame = frame.assign(
        correct=frame["correct"].mask(frame.index % 17 == 3),
        item=frame["item"].mask(frame.index % 19 == 5) if "skill" not in without else frame["item"],
        skill=[[] if row % 23 == 7 else skills for row, skills in enumerate(frame["skill"])],
    ).drop(columns=without)
    whole, single = Roster(), Roster()
    np.testing.assert_allclose(whole.record_log(frame), one_at_a_time(single, frame), atol=1e-6)
    pd.testing.assert_frame_equal(whole.mastery(), single.mastery())
    pd.testing.assert_series_equal(whole.difficulty(), single.difficulty())


def test_a_log_is_taken_in_order_of_time_and_answered_in_its_own(frame):
    frame = frame.assign(time=frame["time"] + frame.index / 1000)
    shuffled = frame.sample(frac=1, random_state=0)
    expected = Roster().record_log(frame)[shuffled.index]
    pd.testing.assert_series_equal(Roster().record_log(shuffled), expected, atol=1e-6)


@pytest.mark.parametrize(
    "settled", [{"multi_skill": "distinct"}, {"columns": {"answer_id": "key"}}]
)
def test_merged_rows_get_a_warning_whose_advice_makes_batches_agree(frame, settled, caplog):
    frame = frame.assign(time=frame["time"] + frame.index + 1)
    log = frame.loc[[0, *frame.index]].reset_index(drop=True).assign(key=range(len(frame) + 1))
    Roster().record_log(log[1:])
    assert "were merged" not in caplog.text
    Roster().record_log(log[:20])
    assert "were merged" in caplog.text

    caplog.clear()
    if "columns" in settled:
        log.loc[1, "key"] = 0
    roster = Roster()
    in_batches = pd.concat([roster.record_log(part, settled) for part in (log[:20], log[20:])])
    np.testing.assert_allclose(in_batches, Roster().record_log(log, settled), atol=1e-6)
    assert "were merged" not in caplog.text


def test_a_wide_table_takes_its_skills_from_a_table_of_items():
    answers = pd.DataFrame({"student": ["ann", "bob"], "q1": [1, 0], "q2": [1, 1], "q3": [0, 1]})
    Path("items.csv").write_text("item,skill\nq1,Area\nq2,Area\nq3,Ratio\n")
    roster = Roster()
    roster.record_log(answers, data={"items": "items.csv"})
    counts = roster.mastery("ann")[["skill", "answers", "right"]]
    assert counts.to_numpy().tolist() == [["Area", 2, 2], ["Ratio", 1, 0]]


def test_a_right_answer_never_lowers_mastery_and_a_wrong_one_never_raises_it(roster):
    rng = np.random.default_rng(0)
    for _ in range(40):  # a very easy item and a very hard one, on one skill
        roster.record(f"other {rng.integers(20)}", True, "easy", ["Area"])
        roster.record(f"other {rng.integers(20)}", False, "hard", ["Area"])
    before = roster.mastery("ann")["probability"]
    for day in np.cumsum(rng.choice([0, 0, 90], 150)):
        correct, item = rng.random() < 0.5, rng.choice(["easy", "hard", f"new {day}"])
        roster.record("ann", correct, item, ["Area", "Ratio"][: rng.integers(1, 3)], day * 86_400)
        after = roster.mastery("ann")["probability"]
        assert ((after - before).dropna() * (1 if correct else -1) > 0).all()
        before = after


def test_mastery_counts_answers_and_grows_uncertain_when_left_alone():
    roster = Roster()
    assert roster.mastery().empty and roster.mastery("ann").empty and roster.difficulty().empty
    for correct in [1, 0, 1, 1, 0, 1, 1, 1]:
        roster.record("ann", correct, skills="Area", time="2024-01-08")
    roster.record("bob", False, skills="Ratio")
    now, later = roster.mastery("ann"), roster.mastery("ann", time="2024-07-01")
    assert list(now) == [
        "learner",
        "skill",
        "probability",
        "answers",
        "right",
        "low",
        "high",
        "level",
    ]
    assert now[["skill", "answers", "right"]].to_numpy().tolist() == [
        ["Area", 8, 6],
        ["Ratio", 0, 0],
    ]
    assert later["probability"].equals(now["probability"])
    assert (
        later["low"][0] < now["low"][0] < now["probability"][0] < now["high"][0] < later["high"][0]
    )


def test_many_pairs_at_once_and_an_item_alone(roster, frame):
    pairs = [
        *frame[["learner", "item"]][::9].to_numpy(),
        ("nobody", "nothing"),
        (7, frame["item"][0]),
    ]
    expected = [roster.predict(learner, item) for learner, item in pairs]
    np.testing.assert_allclose(roster.predict_pairs(*zip(*pairs, strict=True)), expected, atol=1e-6)
    last = frame.iloc[-1]
    assert roster.predict("ann", last["item"]) == roster.predict("ann", last["item"], last["skill"])


def test_difficulty_finds_the_planted_order():
    rng = np.random.default_rng(0)
    difficulty, ability = np.linspace(-2, 2, 15), rng.normal(size=(150, 1))
    learner, item = np.divmod(np.arange(150 * 15), 15)
    correct = (rng.logistic(size=(150, 15)) < ability - difficulty).ravel()
    roster = Roster()
    roster.record_log(pd.DataFrame({"learner": learner, "item": item, "correct": correct}))
    assert np.abs(roster.difficulty().to_numpy() - difficulty).mean() < 0.3


def test_ids_and_times_may_be_written_in_several_ways():
    moment = datetime(2024, 3, 1, 9)
    abroad = datetime(2024, 3, 1, 11, tzinfo=timezone(timedelta(hours=2)))
    spellings = [
        (7, 12, [3, 4], moment),
        (" 7", "12", ("4", "3", 3), "2024-03-01 09:00"),
        (np.int64(7), 12.0, np.array([4, 3]), np.datetime64(moment)),
        (7.0, 12, {3, 4}, abroad),
        (7, 12, [3, 4], 1_709_283_600),
    ]
    results = set()
    for learner, item, skills, time in spellings:
        roster = Roster()
        roster.record(learner, np.True_, item, skills, time)
        results.add(roster.predict("7", "12", time="2024-03-01 12:00"))
    assert len(results) == 1 and results != {roster.predict("7", "12")}


@pytest.mark.parametrize(
    "change",
    [
        *({"learner": each} for each in (None, "", np.nan, True, ["ann"])),
        *({"correct": each} for each in (None, 0.5, 2, "no", np.nan, [1])),
        *({"skills": each} for each in (["new", None], [["a"]], {"a": 1}, b"a")),
        *({"time": each} for each in ("soon", "01/02/2024", np.inf, 1.7e12, [1], True)),
        {"time": np.timedelta64(3, "s")},
        pytest.param({"time": 10**400}, id="huge time"),
        {"correct": np.timedelta64(1, "s")},
        {"item": ["q"]},
        {"item": None, "skills": None},
    ],
    ids=repr,
)
def test_a_bad_argument_changes_nothing(change):
    roster = Roster()
    before = as_saved(roster)
    with pytest.raises(InputError):
        roster.record(**{"learner": "new", "correct": True, "item": "q", "skills": ["s"]} | change)
    assert as_saved(roster) == before


def test_neither_a_bad_log_nor_a_question_changes_anything(roster, frame):
    before = as_saved(roster)
    with pytest.raises(InputError, match="'maybe' is not an answer"):
        roster.record_log(frame.assign(correct=[*frame["correct"][:-1], "maybe"]))
    with pytest.raises(InputError, match="data frame or a path"):
        roster.record_log([1, 2])
    for settings in ("x", ["x"], {1: 2}):
        with pytest.raises(InputError, match="not a dict of settings"):
            roster.record_log(frame, settings)
    with pytest.raises(InputError, match="2 learners for 1 items"):
        roster.predict_pairs(["ann", "bob"], ["q"])
    roster.predict("nobody", "nothing", ["new"])
    roster.mastery("nobody")
    assert as_saved(roster) == before


def test_a_loaded_roster_goes_on_exactly_as_the_saved_one(frame):
    roster = Roster()
    roster.record_log(frame[:150])
    roster.save("class.roster")
    loaded = Roster.load("class.roster")
    assert one_at_a_time(loaded, frame[150:]) == one_at_a_time(roster, frame[150:])
    pd.testing.assert_frame_equal(loaded.mastery(), roster.mastery(), check_exact=True)


def test_a_failed_save_leaves_the_earlier_file(roster, monkeypatch):
    roster.save("class.roster")
    before = Path("class.roster").read_bytes()

    def full_disk(file, **arrays):
        file.write(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="No space"):
        roster.save("class.roster")
    assert Path("class.roster").read_bytes() == before


def test_what_is_not_a_roster_is_refused(roster, monkeypatch):
    roster.save("whole")
    Path("cut").write_bytes(Path("whole").read_bytes()[:-200])
    Path("text").write_text("learner,skill\n")
    Path("empty").touch()
    np.savez("arrays.npz", a=np.ones(2))
    for path in ("cut", "text", "empty", "arrays.npz", "missing", ".", None, "a" * 300):
        with pytest.raises(InputError):
            Roster.load(path)
    for path in (".", "text/inside", "", "a" * 300):
        with pytest.raises(InputError):
            roster.save(path)
    monkeypatch.setattr(files, "FORMAT", 0)
    with pytest.raises(InputError, match="in format 3"):
        Roster.load("whole")


def test_threads_lose_no_answer():
    roster = Roster()

    def work(thread):
        for count in range(300):
            roster.record(f"{thread} {count % 50}", count % 2, f"q{count}", ["Area"])
            assert 0 < roster.predict("ann", f"q{count}") < 1

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert roster.mastery()["answers"].tolist() == [6] * 300


def test_opens_a_run_of_live_and_no_other(frame):
    train("run", "model=live", *SMALL_SCHOOL, "task.audit=0")
    roster, first = Roster.load("run"), frame.groupby("learner").head(1)
    asked = first[["learner", "item", "skill", "time"]].itertuples(index=False)
    expected = ktbench.load("run").predict(first)["probability"]
    np.testing.assert_allclose([roster.predict(*row) for row in asked], expected, atol=1e-6)
    assert len(roster.mastery("ann")) == 12
    assert roster.predict("ann", "Area 3") != Roster().predict("ann", "Area 3")
    train("other", "model=marginal", *SMALL_SCHOOL)
    with pytest.raises(InputError, match="not a run of model=live"):
        Roster.load("other")


def test_needs_no_torch():
    program = (
        "import sys; from ktbench import cli; from ktbench.tutor.roster import Roster\n"
        f"assert cli.run(['train', 'model=live', 'hydra.run.dir=run', *{SMALL_SCHOOL}]) == 0\n"
        "Roster.load('run').record('ann', True, 'q'); assert 'torch' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", program], check=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )


def test_an_empty_roster_learns_a_real_course_as_it_goes():
    log = pd.read_csv(real_data("samples/dbe_kt22_answers.csv.gz"))
    probability = Roster().record_log(log, data={"skill_separator": ";"})
    assert roc_auc_score(log["is_correct"], probability) >= 0.805


def test_mastery_in_a_real_course_foretells_later_answers():
    log = pd.read_csv(real_data("samples/dbe_kt22_answers.csv.gz"), dtype={"student_id": "str"})
    log = log.rename(columns={"student_id": "learner", "concepts": "skill"})
    log["skill"], early = log["skill"].str.split(";"), log["answered_at"] < "2021-11-01"
    roster = Roster()
    roster.record_log(log[early])
    later = log[~early].explode("skill").merge(roster.mastery(), on=["learner", "skill"])
    assert len(later) == 18_744
    assert roc_auc_score(later["is_correct"], later["probability"]) >= 0.685


def test_the_tutors_loop_of_the_manual():
    page = (ROOT / "docs/roster.md").read_text(encoding="utf-8")
    exec(page.partition("```python")[2].partition("```")[0], {})
    assert Roster.open("tutor.db").next("ann").item.startswith("Ratio")
    advise = page.partition("```sh\nktbench ")[2].partition("```")[0]
    Roster.open("tutor.db").items().to_parquet("items.parquet")
    succeed(*shlex.split(advise), "data.items=items.parquet")
    assert pd.read_csv("advice/mastery.csv")["level"].tolist() == ["secure"]
