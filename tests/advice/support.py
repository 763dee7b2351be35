"""Getting advice, and checking what it says against the answers by plain counting."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ktbench.advice.advice import advise as advice_for
from ktbench.advice.course import read_course
from tests.support import real_data, source, succeed

TALLY = r"no answers yet|1 answer, which was \w+|\d+ of (?:the last )?\d+ answers right"


def course_of(log, learners=None, direct_edges=False, id_column=None, **data):
    file = source(path=log, skill_separator=";", **data)
    return read_course(file, learners, direct_edges, id_column)


def advice_of(log, top=3, **options):
    """As `ktbench advise` makes it, which takes twice as long with its settings and files."""
    return advice_for(course_of(log, **options), None, None, top, see=5)


def tables_of(log, **options):
    tables = advice_of(log, **options).tables()
    ids = {"learner": str, "skill": str, "level": str}
    return {
        name: table.astype({column: ids[column] for column in ids.keys() & set(table)})
        for name, table in tables.items()
    }


def advise(answers, *settings):
    """The tables that the command writes. `answers` is a path, or a frame with skills joined by ";"."""
    if isinstance(answers, pd.DataFrame):
        answers.to_csv("answers.csv", index=False)
        answers = "answers.csv"
    succeed("advise", f"data.path={answers}", "data.skill_separator=;", "out=out", *settings)
    text = dict.fromkeys(["learner", "skill", "item", "flag", "text"], str)
    return {
        name: pd.read_csv(Path("out", f"{name}.csv"), dtype=text).fillna(dict.fromkeys(text, ""))
        for name in ("mastery", "items", "next")
    }


def log_of(histories):
    """From {learner: {skill: "1001"}}. The nth answer on a skill is to its nth question."""
    rows = [
        (learner, f"{skill} {number}", skill, int(mark))
        for learner, skills in histories.items()
        for skill, marks in skills.items()
        for number, mark in enumerate(marks)
    ]
    return pd.DataFrame(rows, columns=["learner", "item", "skill", "correct"])


def quiz(learners, questions, seed=0):
    """A simulated test as a wide table."""
    rng = np.random.default_rng(seed)
    margin = rng.normal(0.3, 1.5, (learners, 1)) - np.linspace(-1, 1, questions)
    right = rng.logistic(size=margin.shape) < margin
    names = pd.Index([f"pupil {number}" for number in range(learners)], name="learner")
    columns = [f"Q{number + 1}" for number in range(questions)]
    return pd.DataFrame(right.astype(int), names, columns).reset_index()


def moodle_report(attempts):
    """From (name, marks) such as "10-", or None for an attempt in progress, a grades report.

    Each attempt begins on 1 March 2024 and ends on 4 March, a minute after the one before it.
    """
    questions = max(len(marks or "") for _, marks in attempts)
    rows = []
    for minute, (name, marks) in enumerate(attempts):
        first, last = name.split()
        cells = [mark.replace("?", "Requires grading") for mark in marks or "-" * questions]
        rows.append(
            {
                "Surname": last,
                "First name": first,
                "Email address": f"{first}@example.org".lower(),
                "State": "Finished" if marks else "In progress",
                "Started on": f"1 March 2024 9:{minute:02} AM",
                "Completed": f"4 March 2024 9:{minute:02} AM" if marks else "-",
                f"Grade/{questions}.00": str(marks.count("1")) if marks else "-",
                **{f"Q. {at + 1} /1.00": cell for at, cell in enumerate(cells)},
            }
        )
    return pd.DataFrame(rows)


def dbe_class():
    """DBE-KT22's answers before and after 1 November 2021, and the class that was then at work."""
    log = pd.read_csv(real_data("samples/dbe_kt22_answers.csv.gz"), dtype=str)
    log = log.set_axis(["learner", "item", "skill", "correct", "time"], axis=1)
    log = log.astype({"correct": int})
    before, later = log[log["time"] < "2021-11-01"], log[log["time"] >= "2021-11-01"]
    return before, later, before.loc[before["time"] > "2021-06-01", "learner"].drop_duplicates()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def marks_of(text):
    return [int(mark == "✓") for mark in re.findall("[✓✗]", text)]


def check_tally(words, marks):
    """The answers that the words are about, once they have been found true."""
    if words == "no answers yet":
        assert marks == []
    elif words.startswith("1 answer,"):
        assert marks == [int(words.endswith("right"))]
    else:
        right, count = map(int, re.findall(r"\d+", words))
        assert len(marks) > count if "the last" in words else len(marks) == count
        marks = marks[-count:]
        assert sum(marks) == right
    return marks


def check_reasons(steps, log):
    """Every sentence of every reason is known here, and true. `log` is the class's, in order."""
    on_skill, on_item, skills_of, current = {}, {}, {}, set(log["learner"])
    if "time" in log:
        times = pd.to_datetime(log["time"], unit="s" if log["time"].dtype.kind in "if" else None)
        current = set(log.loc[times >= times.max() - pd.Timedelta(weeks=8), "learner"])
    for learner, item, skills, correct in log[["learner", "item", "skill", "correct"]].to_numpy():
        on_item.setdefault((learner, item), []).append(correct)
        for skill in skills.split(";"):
            on_skill.setdefault(skill, {}).setdefault(learner, []).append(correct)
            skills_of.setdefault(item, set()).add(skill)

    for step in steps.itertuples():
        marks = on_skill.get(step.skill, {}).get(step.learner, [])
        tries = on_item.get((step.learner, step.item), [])
        said = re.fullmatch(
            rf"(?:(?:Comes before|Related to) “(?P<later>.+)” \((?P<on_later>{TALLY})\)[^.]*\. "
            r"|On the trained model's path to “.+”\. )?"
            rf"(?:(?P<level>\w+)[^:]*: (?P<tally>{TALLY})"
            r"|No answers on this skill yet(?:; begun by (?P<others>\d+) (?:classmate|current learner)s?)?)\."
            r" ?(?P<question>.*)",
            step.reason,
        )
        assert said, step
        if said["later"]:
            assert 0 in check_tally(said["on_later"], on_skill[said["later"]][step.learner])
        counted = check_tally(said["tally"] or "no answers yet", marks)
        if said["level"] == "Weak":
            assert len(counted) >= 4 and sum(counted) < len(counted) / 2, step
        elif said["level"] == "Secure":
            assert len(counted) >= 4 and sum(counted) >= 0.75 * len(counted), step
        elif said["level"] == "Mixed":
            assert set(counted) == {0, 1}, step
        elif said["level"] is None:
            assert int(said["others"] or 0) == len(current & set(on_skill.get(step.skill, {}))), (
                step
            )
        assert {
            "They have not answered this question": step.item and tries == [],
            "They got this question wrong": tries == [0],
            "Their last answer to this question was wrong": len(tries) > 1 and tries[-1] == 0,
            "No fitting question was found, so set a new one": step.item == "",
            "": step.item == "",
        }[re.split("[.;]", said["question"])[0]], step
        assert step.skill in skills_of.get(step.item, {step.skill}), step
