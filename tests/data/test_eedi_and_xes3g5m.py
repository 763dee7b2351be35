"""Two published layouts, on generated files, and a log whose rows are in no order."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ktbench
from tests.support import read_json, real_data, refuse, source, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")
EEDI = "data/train_data/train_task_3_4.csv"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def eedi_release(learners=30, items=12):
    """Each learner answers the items in order, and the file has the rows shuffled."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(np.arange(learners * items), items)
    rows = pd.DataFrame(
        {"QuestionId": item, "UserId": user, "AnswerId": rng.permutation(len(user))}
    )
    rows["IsCorrect"] = (rng.random(len(rows)) < 0.3 + 0.4 * (user % 2)) * 1
    rows = rows.assign(CorrectAnswer=2, AnswerValue=rows["IsCorrect"] + 1)
    write(EEDI, rows.sample(frac=1, random_state=0).to_csv(index=False))
    dates = pd.Timestamp("2019-03-01 09:00") + pd.to_timedelta(item, "min")
    metadata = pd.DataFrame(
        {"AnswerId": rows["AnswerId"] * 1.0, "DateAnswered": dates.strftime("%F %T.000")}
    )
    metadata.loc[len(metadata)] = [np.nan, "2019-01-01 00:00:00.000"]
    write(
        "data/metadata/answer_metadata_task_3_4.csv",
        metadata.assign(Confidence=None, GroupId=1).to_csv(index=False),
    )
    lists = ['"[3, 32, 40]"', '"[3, 32, 40, 41]"', '"[3, 32]"']
    questions = "".join(f"{each},{lists[each % 3]}\n" for each in range(items))
    write("data/metadata/question_metadata_task_3_4.csv", f"QuestionId,SubjectId\n{questions}")
    subjects = '3,Maths,NULL,0\n32,Number,3,1\n40,"Squares, Cubes",32,2\n41,Decimals,32,2\n'
    write("data/metadata/subject_metadata.csv", f"SubjectId,Name,ParentId,Level\n{subjects}")
    return rows


def test_eedis_release_is_ordered_by_its_dates_and_has_the_most_specific_subjects():
    rows = eedi_release()
    read = ktbench.read(EEDI, settings={"data": "eedi_raw"})
    own = read[read["learner"] == "7"]
    assert own["item"].tolist() == [str(each) for each in range(12)] and len(read) == len(rows)
    assert own["correct"].tolist() == rows.query("UserId == 7")["IsCorrect"].tolist()
    assert [set(each) for each in own["skill"][:3]] == [
        {"Squares, Cubes"},
        {"Squares, Cubes", "Decimals"},
        {"Number"},
    ]
    assert "mastery" in train(
        "run", "model=live", "data=eedi_raw", f"data.path={EEDI}", "task.horizon=2"
    )
    assert "as it unpacks" in refuse("data", "data=eedi_raw", "data.path=data")


def test_nothing_claims_an_order_that_the_rows_lack():
    eedi_release()
    Path("data/metadata/answer_metadata_task_3_4.csv").unlink()
    data = ["data=eedi_raw", f"data.path={EEDI}"]
    for arguments in (
        ["train", "task.horizon=2"],
        ["train", "model=dgkt"],
        ["train", "model=cseal"],
        ["advise"],
    ):
        assert "needs answers in order" in refuse(*arguments, *data)
    with pytest.raises(ktbench.InputError, match="needs answers in order"):
        ktbench.train(model="dgkt", data=ktbench.read(EEDI, settings={"data": "eedi_raw"}))

    assert "mastery" not in train("runs/live", "model=live", *data)
    assert not any(each["kind"] == "heatmap" for each in read_json("runs/live/panels.json"))
    assert not {"position", "try"} & set(pd.read_csv("runs/live/tables/slices.csv")["by"])
    succeed("report", "runs=runs", "out=report", "resamples=10")
    assert "answers in no order" in Path("report/paper.md").read_text()

    succeed("analyse", *data, "out=course")
    assert pd.read_csv("course/curves.csv").empty and pd.read_csv("course/prerequisites.csv").empty
    assert (
        pd.read_csv("course/skills.csv")["rate"].isna().all()
        and len(pd.read_csv("course/items.csv")) == 12
    )
    assert "these are in none" in Path("course/course.html").read_text(encoding="utf-8")


def test_the_catalogues_eedi_is_the_published_rows_with_their_texts():
    files = sorted(real_data("eedi").glob("*.csv"))
    published = pd.concat(map(pd.read_csv, files)).groupby("QuestionId")["IsCorrect"].sum()
    eedi = source("eedi")
    log = eedi.with_item_content(eedi.load())
    right = log.frame.groupby(log.frame["item"].astype(int))["correct"].sum()
    assert right.tolist() == published.tolist() and (len(log), len(log.learner_names)) == (
        201_570,
        1476,
    )
    assert not log.origin.is_ordered and log.item_content.cells.loc["1", "text"].endswith(
        "3/8 than 1/3"
    )


def xes3g5m():
    """Learner 0 has two windows, of which the second is padded."""
    rng = np.random.default_rng(0)

    def row(fold, learner, items, padding=0):
        lists = [
            items,
            ["5_9" if each % 2 else "7" for each in items],
            rng.integers(2, size=len(items)),
            [1_600_000_000_000 + 60_000 * each for each in items],
        ]
        lists += [[1] * len(items)] * (fold >= 0)
        cells = ['"' + ",".join(map(str, [*each, *[-1] * padding])) + '"' for each in lists]
        return ",".join([str(fold), str(learner), *cells]) + "\n"

    header = "fold,uid,questions,concepts,responses,timestamps"
    folds = [row(0, 0, range(12)), row(0, 0, range(12, 15), 9)]
    folds += [row(each % 5, each, range(12)) for each in range(1, 20)]
    write(
        "xes/question_level/train_valid_sequences_quelevel.csv",
        f"{header},selectmasks\n" + "".join(folds),
    )
    write(
        "xes/question_level/test_quelevel.csv",
        f"{header}\n" + "".join(row(-1, each, range(16)) for each in (50, 51)),
    )
    questions = {
        str(each): {
            "content": f"小明有{each}个苹果",
            "kc_routes": ["应用题----加法"],
            "answer": ["3"],
            "analysis": "相加",
        }
        | {
            "options": {"A": "三", "B": "四"} if each % 2 else None,
            "type": "单选" if each % 2 else "填空",
        }
        for each in range(17)
    }
    write("xes/metadata/questions.json", json.dumps(questions, ensure_ascii=False))


def test_xes3g5m_has_its_published_split_and_its_texts():
    xes3g5m()
    settings = {"data": "xes3g5m"}
    read = ktbench.read("xes", settings=settings)
    own = read[read["learner"] == "0"]
    assert own["item"].tolist() == [str(each) for each in range(15)]
    assert [set(each) for each in own["skill"][:2]] == [{"7"}, {"5", "9"}]
    assert own["time"].iloc[1] == pd.Timestamp("2020-09-13 12:27:40")

    result = ktbench.train(model="live", data="xes", settings=settings)
    assert set(result.predictions["learner"]) == {"50", "51"} and not result.leaks
    vectors = result.predictor.codes.item_vectors
    assert "苹果" in vectors.vectoriser.ngrams and len(vectors.items) == 17

    write("xes/metadata/questions.json", "[1")
    assert "is damaged" in refuse("data", "data=xes3g5m", "data.path=xes")
    assert "data=pykt" in refuse("data", "data=xes3g5m", "data.path=xes/metadata")
