"""class.html in headless Chromium."""

import re

import pandas as pd
import pytest

from tests.advice.support import TALLY, advise, check_tally, log_of, marks_of, quiz, texts
from tests.support import demo_frame

pytestmark = pytest.mark.xdist_group("browser")  # so that one process starts it


def test_this_week_and_a_learners_view_agree_with_the_answers(opened):
    log = demo_frame(25, 100)
    tables = advise(log)
    by_skill = log.assign(skill=log["skill"].str.split(";")).explode("skill")
    marks = by_skill.groupby(["learner", "skill"])["correct"].agg(list)
    last_times = log.groupby("learner")["time"].max()
    current = last_times.index[last_times >= last_times.max() - 56 * 86_400]
    page = opened()

    assert page.locator("#teach article").count() and page.locator("#see article").count() == 5
    for card in page.locator("#teach article").all():
        skill = card.locator("h4").inner_text()
        latest = marks.loc[current].xs(skill, level="skill").str[-10:]
        counts = f"{latest.map(sum).sum()} of {latest.map(len).sum()} answers right"
        assert re.search(rf"\b{counts} \(\d+%\), from {len(latest)} learners", card.inner_text())
        for row in card.locator("li").all():
            asked = log[
                log["learner"].isin(current) & (log["item"] == row.locator("b").first.inner_text())
            ]
            first = asked.drop_duplicates("learner")["correct"]
            assert row.locator(".figure").inner_text() == f"{first.sum()} of {len(first)}"
    for card in page.locator("#see article").all():
        learner = card.locator("h4 a").inner_text()
        own, rest = log[log["learner"] == learner], log[log["learner"] != learner]
        said = card.locator("p").inner_text()
        assert said.startswith("Lately, ")
        shown = check_tally(re.search(TALLY, said)[0], own["correct"].tolist())
        assert marks_of(card.locator(".marks").first.inner_text()) == shown
        others = own["item"].tail(20).map(rest.groupby("item")["correct"].mean())
        assert (f"average {others.mean():.0%} on" in said) == others.notna().all()
        for row in card.locator("li").all():
            on_skill = marks[learner, row.locator("b").text_content()]
            text = row.text_content()
            assert marks_of(text) == check_tally(re.search(TALLY, text)[0], on_skill)

    page.locator("#see h4 a").last.click()
    page.wait_for_selector(f".who bdi:text-is('{learner}')")
    steps = tables["next"][tables["next"]["learner"] == learner]
    for card, step in zip(texts(page, ".steps article"), steps.itertuples(), strict=True):
        assert step.reason in card and step.item in card
    rows = page.locator("#learner-view [aria-label=skills] tbody tr").all()
    shown = {row.locator("th").inner_text(): marks_of(row.inner_text()) for row in rows}
    assert shown == marks[learner].str[-10:].to_dict()
    page.click(".every summary")
    every_answer = page.locator("#learner-view [aria-label=answers]").inner_text()
    assert marks_of(every_answer) == own["correct"].tolist()


def test_the_map_tells_weak_from_thin_without_colour(opened):
    page = opened(log_of({"ann": {"A": "0000", "B": "0"}, "bob": {"A": "1" * 9}}))
    assert texts(page, "#map td.cell") == ["▼ 0/4", "? 0/1", "● 9/9", ""]
    assert page.get_by_role("gridcell", name="too few answers, right: 0 of 1").count() == 1
    page.fill("#find-skill", "b")
    assert texts(page, "#map td.cell") == ["? 0/1", ""]
    page.locator("#map td.cell").last.click()
    page.wait_for_selector(".who bdi:text-is('bob')")
    page.click("#next")
    assert texts(page, ".who") == ["ann"]
    assert "ann" in page.inner_text("#see") and "bob" not in page.inner_text("#see")


def test_a_level_that_the_chance_goes_against_says_so(opened):
    others = {f"other {n}": {"Easy": "1" * 8, "Hard": "0" * 8} for n in range(20)}
    ann = {"Hard": "1111", **dict.fromkeys("ABCD", "0" * 10)}
    bob = {"Easy": "00010", **dict.fromkeys("ABCD", "1" * 10)}
    mastery = advise(log_of({"ann": ann, "bob": bob, **others}))["mastery"]
    noted = mastery.dropna(subset="note")
    assert noted[["learner", "skill", "level"]].to_numpy().tolist() == [
        ["ann", "Hard", "secure"],
        ["bob", "Easy", "weak"],
    ]
    assert noted["probability"].round().tolist() == [0, 1]
    page = opened()
    for learner, skill, words in [("ann", "Hard", "is lower"), ("bob", "Easy", "is higher")]:
        page.select_option("#pick", label=learner)
        page.wait_for_selector(f".who bdi:text-is('{learner}')")
        (row,) = texts(page, "#learner-view tr:has-text('than these answers suggest')")
        assert row.startswith(skill) and words in row


def test_a_steps_chance_says_which_way_it_goes_against_the_answers(opened):
    others = {f"other {n}": {"Easy": "1" * 8, "Hard": "0" * 8} for n in range(8)}
    page = opened(log_of({"ann": {"Easy": "0000"}, "bob": {"Hard": "1110"}, **others}), top=9)
    for learner, skill, side in [("ann", "Easy", "higher"), ("bob", "Hard", "lower")]:
        page.select_option("#pick", label=learner)
        cards = texts(page, f".steps article:has(h5 bdi:text-is('{skill}'))")
        assert f"That is {side} than their answers suggest" in cards[0]


def test_the_most_missed_questions_come_first_even_if_few_answered_them(opened):
    easy = {f"pupil {n}": {"Easy": "11111" if n % 3 else "00000"} for n in range(30)}
    page = opened(log_of(easy | {f"pupil {n}": {"Hard": "0"} for n in range(30, 37)}))
    assert texts(page, "#questions tbody b")[0] == "Hard 0"


def test_teaching_again_goes_by_the_weight_of_evidence(opened):
    histories = {
        f"pupil {n}": {"Thin": f"{n % 2}{n % 3 // 2}0", "One hard question": "01"}
        for n in range(60)
    }
    for n in range(5):
        histories[f"pupil {n}"]["Weak group"] = "00000"
    retries = log_of({f"pupil {n}": {"Retried": "0000"} for n in range(9)}).assign(item="only")
    page = opened(pd.concat([log_of(histories), retries]))
    assert texts(page, "#teach h4") == ["Weak group", "Thin"]


def test_those_who_left_are_not_in_this_weeks_plan(opened):
    log = log_of({"left": {"A": "00000"}, "here": {"A": "10000"}})
    page = opened(log.assign(time=log["learner"].map({"left": "2023-05-01", "here": "2024-05-01"})))
    assert texts(page, "#see h4 a") == ["here"]
    assert "up to 1 May 2024. It leaves out 1 learner" in page.inner_text("#week")


def test_a_level_that_rests_on_old_answers_is_dated(opened):
    log = log_of({"ann": {"Old": "00000", "New": "10000"}})
    page = opened(log.assign(time=log["skill"].map({"Old": "2022-03-04", "New": "2024-05-01"})))
    for holder in ("#see li", ".steps article", "[aria-label=skills] tbody tr"):
        dated = {("Old" in text, "4 March 2022" in text) for text in texts(page, holder)}
        assert dated == {(True, True), (False, False)}


def test_a_learners_sheet_counts_the_answers_whose_key_is_in_doubt(opened):
    log = quiz(150, 12).melt("learner", var_name="item", value_name="correct")
    log["correct"] = log["correct"].mask(log["item"] == "Q2", 1 - log["correct"])
    page = opened(log.assign(skill=log["item"].isin(["Q1", "Q2"]).map({True: "A", False: "B"})))
    (row,) = texts(page, "#learner-view [aria-label=skills] tr:has-text('in doubt')")
    assert row.startswith("A") and "in doubt for 1 of the answers" in row
    page.click(".every summary")
    page.wait_for_selector("[aria-label=answers]")
    assert texts(page, "[aria-label=answers] tr:has-text('in doubt') b") == ["Q2"]


def test_2000_learners_can_be_searched_sorted_and_printed(opened):
    wide = quiz(2000, 12)
    wide["Q7"] = 1 - wide["Q7"]
    page = opened(wide)
    assert len(texts(page, "#map-table tbody th")) == 40
    page.click("#map-table button:text-is('Learner')")
    assert texts(page, "#map-table tbody th")[9:11] == ["pupil 9", "pupil 10"]
    page.keyboard.press("Enter")
    assert texts(page, "#map-table tbody th")[0] == "pupil 1999"
    page.click("#map-table button:text-is('Show more')")
    assert "200 of 2,000" in page.inner_text("#map-table")
    page.fill("#find-learner", " PUPIL 1234")
    assert texts(page, "#map-table tbody th") == ["pupil 1234"]

    assert texts(page, "#keys li b") == ["Q7"] == texts(page, "#questions tbody b")[:1]
    page.click("#questions button:text-is('First answers right')")
    assert texts(page, "#questions tbody b")[0] == wide.iloc[:, 1:].mean().idxmin()
    page.fill("#find-question", "key")
    assert texts(page, "#questions tbody b") == ["Q7"]

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert texts(page, "#map tbody th:visible") == ["pupil 1234"]


def test_names_and_texts_stay_text(opened):
    markup = '</script><img src=x onerror="alert(1)"><!-- {{ 7 * 7 }} &amp'
    learner, skill, name, text = (f"={role}{markup}" for role in ("id", "skill", "name", "text"))
    log = log_of({who: {skill: "00001"} for who in (learner, "b", "c", "d")})
    items = pd.DataFrame({"item": log["item"].unique(), "skill": skill, "text": text})
    items.to_csv("questions.csv", index=False)
    log["choice"] = log["correct"].astype(str) + log["item"]
    listed = pd.DataFrame({"id": [learner, "b", "c", markup], "Full name": [name, "", "", ""]})
    listed.to_csv("class.csv", index=False)
    tables = advise(log, "data.items=questions.csv", "learners=class.csv")
    page = opened()
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })")
    page.wait_for_selector("[aria-label=answers]")
    page.locator("#map td.cell").first.click()
    page.click("#print-all")
    assert page.locator("img").count() == 0
    assert name in texts(page, "#map tbody th") and name in texts(page, "#see h4 a")
    page.click("#see h4 a:has-text('=name')")
    assert texts(page, "#learner-view > p bdi") == [learner]
    assert texts(page, "#teach h4") == [skill] == texts(page, "#map th.skill")
    assert texts(page, "#absent bdi") == [markup]
    assert set(texts(page, "#questions .group summary bdi")) == set(log["choice"])
    assert set(texts(page, "#questions tbody .wording")) == {text}
    assert set(tables["items"]["text"]) == {f"'{text}"}
    for table in tables.values():
        assert not table.map(lambda cell: str(cell).startswith("=")).any(axis=None)


def test_a_learner_to_see_has_a_count_of_the_weak_skills_that_are_not_shown(opened):
    weak_on = {"five": "abcde", "three": "abc"}
    log = log_of({name: dict.fromkeys(skills, "00000") for name, skills in weak_on.items()})
    cards = {card.split()[0]: card for card in texts(opened(log), "#see article")}
    assert "And 2 more skills" in cards["five"] and "more skill" not in cards["three"]
