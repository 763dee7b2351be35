"""One quiz: blanks, attempts, those who never finished, and the options chosen."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ktbench.advice.page import render
from tests.advice.support import advice_of, course_of, log_of, moodle_report, quiz, tables_of, texts
from tests.support import demo_frame, real_data

pytestmark = pytest.mark.xdist_group("browser")

OTHERS = [(f"Other{number} O", "111111110") for number in range(8)]


def show_all(page, holder):
    while (more := page.locator(f"{holder} button:text-is('Show more')")).is_visible():
        more.click()


def rows_of(page, table):
    cells = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return page.locator(f"{table} tbody tr").evaluate_all(cells)


def test_the_real_moodle_page_accounts_for_all_282_pupils(opened):
    path = real_data("samples/exports/moodle_grades_report.csv")
    report = pd.read_csv(path, dtype=str, keep_default_na=False)[:-1]
    report["name"] = report["First name"] + " " + report["Surname"]
    finished = report[report["State"] == "Finished"]
    best = finished["Grade/9.00"].astype(float).astype(int).groupby(finished["name"]).max()
    never = set(report["name"]) - set(best.index)
    assert (len(best), len(never)) == (272, 10)

    page = opened(str(path))
    assert "282 learners, 10 of them with no marked answer" in page.inner_text("header")
    assert texts(page, "main h2")[0] == "Questions"
    assert set(texts(page, "#absent a")) == never
    show_all(page, "#map")
    rows = rows_of(page, "#map-table")
    assert len(rows) == 282 == page.locator("#pick option").count()
    assert {name: mark.partition(" (")[0] for name, mark, *_ in rows} == {
        **{name: f"{right} of 9" for name, right in best.items()},
        **dict.fromkeys(never, "Never finished an attempt"),
    }
    assert {row[0]: int(row[2]) for row in rows if row[2]} == finished[
        "name"
    ].value_counts().to_dict()
    assert set(texts(page, "#see h4 a")) >= set(best.index[best == 0])
    assert set(texts(page, "#see a")) >= set(best.index[best < 5])

    # Each sheet, beside that pupil's rows of the file.
    page.click("#print-all")
    sheets = dict(zip(texts(page, ".sheet .who"), texts(page, ".sheet"), strict=True))
    assert set(sheets) == set(report["name"])
    signs = {"1.00": "✓", "0.00": "✗", "-": "–"}
    for name, own in finished.groupby("name"):
        attempts = own.filter(like="Q. ").map(signs.get).sum(axis=1)
        if len(own) > 1:
            assert all(marks in sheets[name] for marks in attempts), name
        answered = own[attempts != "–" * 9]
        last = pd.to_datetime(answered["Completed"], format="mixed").max()
        assert f"Last answered {last.day} {last:%B %Y}." in sheets[name]
        if attempts.tolist() == ["✓✓✓✓✗✓✓–✗"]:
            assert "mixed6 of 9, with 1 left blank" in sheets.pop(name)
    assert len(sheets) == 281
    assert "secure8 of 9" in sheets["Brittney Rupe"]
    assert "too few answers1 of 9, with 7 left blank" in sheets["Anthony Calhoun"]


def test_blanks_and_unfinished_attempts_are_shown(opened):
    attempts = [
        ("Ann A", "1111011-0"),
        ("Bo B", "0--------"),
        ("Cy C", None),
        ("Di D", "---------"),
        ("Ed E", "1100000--"),
        ("Ed E", "111111111"),
        ("Ed E", None),
        ("Flo F", "11111111?"),
    ]
    page = opened(moodle_report([*attempts, *OTHERS]))
    assert "up to 4 March 2024" in page.inner_text("header")
    assert texts(page, "#see h4 a") == ["Bo B"]
    assert texts(page, "#see article p") == ["0 of 9 right, with 8 left blank."]
    assert sorted(each.strip() for each in texts(page, "#absent div")) == [
        "Left every question blank: Di D",
        "Never finished an attempt: Cy C",
    ]
    book = {name: (mark, "".join(marks)) for name, mark, _, *marks in rows_of(page, "#map-table")}
    assert book["Ann A"] == ("6 of 9 (1 blank)", "✓✓✓✓✗✓✓–✗")
    assert book["Flo F"] == ("8 of 8", "✓✓✓✓✓✓✓✓?")

    row = page.locator("#questions tbody tr:has-text('Q. 8')")
    assert "10 of 12" in row.inner_text()
    row.locator("summary:has-text('Blank')").click()
    row.locator("a").first.wait_for()
    assert row.locator("a").all_text_contents() == ["Ann A", "Bo B"]

    page.select_option("#pick", label="Ann A")
    ((_, level, count, why, _),) = rows_of(page, "[aria-label=skills]")
    assert (level, count) == ("◆ mixed", "6 of 9, with 1 left blank") and "a blank is not" in why
    page.select_option("#pick", label="Ed E")
    assert [row[:2] for row in rows_of(page, "[aria-label=attempts]")] == [
        ["1", "2 of 9, with 2 left blank"],
        ["2 (best)", "9 of 9"],
        ["3", "Not finished"],
    ]
    page.select_option("#pick", label="Flo F")
    assert "Not marked, and so not counted: 1 answer." in page.inner_text("#learner-view")


def test_a_blank_withholds_secure_and_makes_nobody_weak():
    tables = tables_of(moodle_report([("Ann A", "1111011-0"), ("Bo B", "1111-----"), *OTHERS]))
    mastery = tables["mastery"].set_index("learner")[["level", "answers", "blank"]]
    assert mastery[:3].to_numpy().tolist() == [["mixed", 8, 1], ["mixed", 4, 5], ["secure", 9, 0]]
    assert tables["items"]["class_blank"].sum() == 6
    reason = tables["next"].query("learner == 'bo@example.org'")["reason"].iloc[0]
    assert "4 of 9 right, with 5 left blank. They left this question blank" in reason


def test_in_a_longer_log_only_recent_blanks_count():
    histories = {"old": "-----" + "1" * 20, "new": "1" * 20 + "-----", "lost": "0" + "-" * 24}
    rows = [
        (learner, f"q{at}", "A", mark, 1_700_000_000 + 86_400 * at)
        for learner, marks in (histories | {"full": "1" * 25}).items()
        for at, mark in enumerate(marks)
    ]
    advice = advice_of(pd.DataFrame(rows, columns=["learner", "item", "skill", "correct", "time"]))
    levels = advice.tables()["mastery"].set_index("learner")["level"]
    assert levels[["old", "new"]].tolist() == ["secure", "mixed"]
    (lost,) = advice.week.learners
    assert "1 answer, which was wrong, and 24 questions left blank" in lost.evidence


@pytest.mark.parametrize("asked", [lambda row: 8, lambda row: 2 + row % 5])
def test_questions_that_were_never_set_are_not_blanks(asked):
    wide, rng = quiz(30, 12).set_index("learner").astype(float), np.random.default_rng(0)
    for row in range(30):
        wide.iloc[row, rng.permutation(12)[asked(row) :]] = np.nan
    advice = advice_of(wide.reset_index())
    assert advice.standing["blank"].sum() == 0 and 'id="unasked"' in render(advice)


def test_an_attempt_drawn_from_a_bank_counts_whole():
    wide = quiz(12, 24).set_index("learner").astype(float)
    for row in range(12):
        wide.iloc[row, row : row + 12] = np.nan
    assert set(advice_of(wide.reset_index()).standing["latest"]) == {12}


def levels_of(log):
    mastery = tables_of(log)["mastery"]
    return dict(zip(mastery["learner"].str.partition("@")[0], mastery["level"], strict=True))


def test_a_level_rests_on_the_best_attempt_and_no_classmates_retake():
    attempts = [
        ("Ann A", "0" * 10 + "1" * 10),
        ("Bo B", "1" * 15 + "0" * 5),
        ("Cy C", "0" * 11 + "1" * 9),
    ]
    expected = {"ann": "mixed", "bo": "secure", "cy": "weak"}
    assert levels_of(moodle_report(attempts)) == expected
    retakes = [("Cy C", "1" * 20), *[("Cy C", "0" * 20)] * 5]
    assert levels_of(moodle_report(attempts + retakes)) == expected | {"cy": "secure"}


def test_a_learners_view_follows_the_best_attempt(opened):
    tries = [("ann", "BBBB"), ("ann", "ACCC"), ("ann", "BBDD"), ("ann", "DDDD")]
    tries += [(other, "AAAB") for other in "xyz"]
    rows = [(who, f"Q{at}", each, "A") for who, own in tries for at, each in enumerate(own)]
    log = pd.DataFrame(rows, columns=["learner", "item", "answer", "key"])
    page = opened(log)
    assert "In order, their marks were 0, 1, 0, 0." in page.inner_text("#see")
    page.select_option("#pick", label="ann")
    assert [row[2] for row in rows_of(page, "[aria-label='best attempt']")] == list("ACCC")
    ((_, level, count, marks, _),) = rows_of(page, "[aria-label=skills]")
    assert (level, count, marks[:4]) == ("▼ weak", "1 of 4", "✓✗✗✗")
    assert "Weak overall: 1 of 4 right in the best attempt." in page.inner_text(".steps")


@pytest.mark.parametrize("blank", ["-", ""])
def test_blanks_count_in_a_quiz_on_which_most_ran_out_of_time(blank):
    marks = ["111-------", "11--------", "1101------", "1111111011", "1111------", "10110-----"]
    report = moodle_report([(f"P{at} P", each) for at, each in enumerate(marks)])
    advice = advice_of(report.replace("-", blank))
    mastery = advice.tables()["mastery"]
    assert mastery["blank"].tolist() == [each.count("-") for each in marks]
    assert mastery["level"][4] == "mixed" and 'id="unasked"' not in render(advice)


def test_a_cell_that_says_skipped_is_a_blank():
    wide = quiz(8, 10)
    wide[["Q9", "Q10"]] = wide[["Q9", "Q10"]].astype(str)
    wide.loc[:3, "Q9"], wide.loc[4:, "Q10"] = "skipped", "skipped"
    assert len(course_of(wide).blanks) == 8


def test_a_question_of_a_quiz_with_no_row_is_a_blank():
    log = log_of({"short": {"A": "1111"}, **{f"p{n}": {"A": "110110110"} for n in range(9)}})
    tables = tables_of(log)
    assert tables["mastery"].set_index("learner").loc["short", ["level", "blank"]].tolist() == [
        "mixed",
        5,
    ]
    assert tables["items"]["class_blank"].sum() == 5


def test_retries_of_the_missed_questions_are_not_the_best_attempt():
    log = log_of({learner: {"A": "1000011000"} for learner in "abc"})
    retries = log.query("learner == 'a' and correct == 0").assign(correct=1)
    assert levels_of(pd.concat([log, retries])) == dict.fromkeys("abc", "weak")


def test_each_quiz_of_a_folder_is_a_skill(opened):
    weeks = {
        2: [("Ann A", "1" * 10 + "00"), ("Bo B", "0" * 12), ("Bo B", "10" * 6), ("Cy C", "1" * 12)],
        10: [("Ann A", "0100"), ("Bo B", "----")],
    }
    Path("quizzes").mkdir()
    for week, attempts in weeks.items():
        moodle_report(attempts).to_csv(f"quizzes/Week {week}.csv", index=False)
    page = opened("quizzes")
    assert texts(page, "#map th.skill") == ["Week 2", "Week 10"]
    assert {name: cells for name, _, _, *cells in rows_of(page, "#map-table")} == {
        "Ann A": ["● 10/12", "▼ 1/4"],
        "Bo B": ["◆ 6/12", " 0/4"],
        "Cy C": ["● 12/12", ""],
    }
    assert texts(page, "#questions summary:has-text('Blank')") == ["– Blank: 1"] * 4
    page.select_option("#pick", label="Cy C")
    assert "No marked answers to: Week 10." in page.inner_text("#learner-view")


def test_rows_after_first_rows_are_not_blanks():
    log = log_of({learner: {"A": "0110"} for learner in "abc"})
    course = course_of(log, first_rows=6)
    assert course.blanks.empty and course.absent.empty


def test_a_question_that_nobody_has_marked_is_listed(opened):
    page = opened(moodle_report([("Ann A", "101?"), ("Bo B", "110?"), ("Cy C", "011-")]))
    assert texts(page, "#unscored p") == ["Q. 4 (2 not marked, 1 blank)"]


def test_a_quiz_is_told_from_a_course():
    long = quiz(10, 6).melt("learner", var_name="item", value_name="correct")
    retaken = pd.concat([long, long[long["learner"] == "pupil 3"].assign(correct=1)])
    attempts = course_of(retaken).quiz.attempts
    assert len(attempts) == 11 and attempts.query("learner == 3")["right"].iloc[1] == 6
    weekly = long.assign(time=1_700_000_000 + long["item"].str[1:].astype(int) * 7 * 86_400)
    assert course_of(weekly).quiz is None
    one_is_late = long.assign(time=1_700_000_000 + long.index + (long.index == 59) * 86_400)
    assert course_of(one_is_late).quiz
    assert course_of(demo_frame(10, 30).drop(columns="time")).quiz is None


def chosen_options(page, item):
    """By option, whether it is right and who chose it."""
    page.fill("#find-question", item)
    row = page.locator(f"#questions tbody tr:has(b bdi:text-is('{item}'))")
    found = {}
    for group in row.locator("details.group").all():
        group.locator("summary").click()
        group.locator("a").first.wait_for()
        mark, option, count = re.match(r"(.) “(.*)”: (\d+)", group.text_content()).groups()
        found[option] = (mark == "✓", set(group.locator("a").all_text_contents()))
        assert len(found[option][1]) == int(count)
    return found, row.inner_text()


def test_real_options_show_whom_they_drew(opened):
    answers = pd.read_csv(real_data("eedi/valid_task_4.csv"), dtype=str)
    answers = answers[answers["UserId"].isin(answers["UserId"].unique()[:120])]
    item = answers["QuestionId"].mode()[0]
    own = answers[answers["QuestionId"] == item]
    page = opened(answers)
    assert chosen_options(page, item)[0] == {
        option: (option == own["CorrectAnswer"].iloc[0], set(who))
        for option, who in own.groupby("AnswerValue")["UserId"]
    }
    assert "The answers have no dates" in page.inner_text("#reading")


def test_a_wrong_key_shows_the_option_that_stronger_learners_chose(opened):
    log = quiz(60, 10).melt("learner", var_name="item", value_name="knows")
    log["answer"] = np.where(log["knows"], "B", np.where(log.index % 3, "A", "C"))
    log["key"] = np.where(log["item"] == "Q5", "A", "B")
    options, words = chosen_options(opened(log.drop(columns="knows")), "Q5")
    assert {option: is_right for option, (is_right, _) in options.items()} == {
        "A": 1,
        "B": 0,
        "C": 0,
    }
    assert "wrong or reversed" in words and "most common answer was “B”" in words
    weaker, stronger = sorted(map(int, re.findall(r"(\d+)% of the", words)))
    assert f"{weaker}% of the stronger half got it right, and {stronger}% of the weaker" in words
    assert weaker < stronger
    marked = (log["answer"] == log["key"])[log["item"] != "Q5"].groupby(log["learner"]).sum()
    stronger = set(marked.index[marked.rank() > 30.5])
    assert (
        f"({len(options['B'][1] & stronger)} stronger,"
        in words.partition("“B”")[2].partition("“")[0]
    )


def test_options_keep_their_case_and_add_up_to_the_marks(opened):
    right, wrong = True, False
    given = {
        "sodium": {("Na", right): 12, ("S", wrong): 8},
        "gas": {("CO", right): 7, ("Co", wrong): 7, ("CO2", wrong): 6},
        "genes": {("Aa", right): 17, ("AA", wrong): 1, ("aa", wrong): 2},
        "sql": {("NULL", right): 10, ("None", wrong): 10},
        "remarked": {("A", right): 12, ("B", right): 1, ("B", wrong): 7},
        "lost": {("A", right): 12, ("", right): 3, ("B", wrong): 4, ("", wrong): 1},
    }
    rows = [
        (f"p{at}", item, *answer)
        for item, counts in given.items()
        for at, answer in enumerate(Counter(counts).elements())
    ]
    page = opened(pd.DataFrame(rows, columns=["learner", "item", "choice", "correct"]))
    for item, counts in given.items():
        shown = texts(page, f"#questions tr:has(b bdi:text-is('{item}')) .group summary")
        other = {right: "Other right answers", wrong: "Other wrong answers"}
        assert {each.partition(" (")[0] for each in shown} == {
            f"{'✗✓'[mark]} {f'“{text}”' if text else other[mark]}: {count}"
            for (text, mark), count in counts.items()
        }


def test_a_key_that_nobody_chose_is_shown_and_case_is_otherwise_ignored():
    log = pd.DataFrame({"learner": list("wxyz") * 2, "item": list("PPPPQQQQ"), "key": "A"})
    table = advice_of(log.assign(answer=list("BbCCAABB"))).options.table.query("item == 0")
    assert table[["text", "is_right", "learners"]].to_numpy().tolist() == [
        ["A", True, 0],
        ["B", False, 2],
        ["C", False, 2],
    ]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (lambda log: log.index + 5000, []),  # the answer's id
        (lambda log: log["correct"], []),
        (lambda log: log.index // 2 % 2, []),  # it has nothing to do with the mark
        (
            lambda log: np.select(
                [log["correct"] == 1, log.index % 3 == 0], ["12", "7"], log.index + 50
            ),
            [("12", True), ("7", False)],
        ),
    ],
)
def test_options_are_shown_only_where_they_say_something(choice, expected):
    log = log_of(
        {f"pupil {n}": {"A": f"{n % 2}{n // 2 % 2}{n // 4 % 2}{n // 3 % 2}"} for n in range(40)}
    )
    options = advice_of(log.assign(choice=choice(log))).options.table
    assert list(zip(options["text"], options["is_right"], strict=True)) == expected * 4
