"""Moving about class.html: by links and history, by keyboard, and on a phone."""

import pandas as pd
import pytest

from tests.advice.support import log_of, moodle_report, texts
from tests.support import demo_frame

pytestmark = pytest.mark.xdist_group("browser")

LONG_SKILL = "Solving simultaneous equations by elimination, where neither coefficient is one"
LONG_TEXT = "A train leaves at noon. " * 20 + "x" * 80 + " When does it arrive?"


@pytest.fixture(scope="module")
def wordy():
    """Thirty weak learners, with long names, skills and questions."""
    skills = [f"{LONG_SKILL} {number}" for number in range(14)]
    marks = ["10000", "01000", "00100", "00010", "00001"]
    log = log_of(
        {f"{'n' * 60}@school.example/{n}": dict.fromkeys(skills, marks[n % 5]) for n in range(30)}
    )
    log = pd.concat([log, log_of({f"able {n}": dict.fromkeys(skills, "11111") for n in range(5)})])
    days = log.groupby("learner").cumcount()
    return log.assign(time=1_700_000_000 + 86_400 * days, **{"question text": LONG_TEXT})


def who(page):
    """The learner shown, once the view and the list to choose from have been found to agree."""
    (name,) = texts(page, "#learner-view .who")
    assert texts(page, "#pick option:checked") == [name]
    return name


def focused(page, selector):
    return page.evaluate("(selector) => document.activeElement.matches(selector)", selector)


def tab_to(page, selector):
    """How many presses of Tab it took."""
    for presses in range(1, 40):
        page.keyboard.press("Tab")
        if focused(page, selector):
            return presses
    pytest.fail(f"Tab does not reach {selector}")


def open_everything(page):
    for _ in range(2):  # what opens may hold more
        page.evaluate(
            "document.querySelectorAll('details').forEach((each) => { each.open = true; })"
        )
        page.wait_for_function("!document.querySelector('details[open] > summary:only-child')")


def test_back_and_reload_show_the_same_learner(opened):
    histories = {name: {"A": "0000"} for name in ("ann", "bo & co #1", "cy", "di")}
    page = opened(log_of(histories))
    page.click("#map a:has-text('bo & co #1')")
    page.click("#next")
    page.select_option("#pick", label="di")
    page.click("nav a[href='#map']")
    page.reload()
    seen = [who(page)]
    for _ in range(4):
        page.go_back()
        seen.append(who(page))
    assert seen == ["di", "di", "cy", "bo & co #1", "ann"]
    page.go_forward()
    page.reload()
    assert who(page) == "bo & co #1"

    address = page.url
    opened(log_of({"abe": {"A": "1"}, **histories})).goto(address)
    assert who(page) == "bo & co #1"
    opened(log_of({"abe": {"A": "1"}})).goto(address)
    assert "is not on this page" in page.inner_text("#learner-view")


def test_a_cell_of_the_map_opens_its_learner_at_its_skill(opened):
    page = opened(log_of({"ann": {"A": "0000", "B & C": "0100"}, "bob": {"A": "1111"}}))
    page.locator("#map tr:has-text('ann') td[title^='B & C']").click()
    for _ in range(2):
        assert who(page) == "ann" and texts(page, "#spot h4") == ["On B & C"]
        assert texts(page, "#spot b") == [f"B & C {number}" for number in range(4)]
        assert 0 < page.locator("#spot").bounding_box()["y"] < 400
        page.reload()
    page.locator("#map tr:has-text('bob') td[title^='B & C']").click()
    assert who(page) == "bob" and "No marked answers yet" in page.inner_text("#spot")


def test_the_page_works_by_keyboard(opened):
    page = opened(demo_frame(60, 60))
    press = page.keyboard.press
    assert tab_to(page, "#see a") <= 8
    press("End")
    press("Enter")
    press("ArrowRight")
    assert focused(page, "#see .rest a")

    assert tab_to(page, "#map .box *") <= 6
    for key in ["PageDown", "ArrowUp", "End", "ArrowLeft"]:
        press(key)
    learner, skill = texts(page, "#map tbody th")[8], texts(page, "#map th.skill")[-2]
    press("Enter")
    assert who(page) == learner and texts(page, "#spot h4") == [f"On {skill}"]
    assert focused(page, "#spot")
    page.go_back()
    assert focused(page, "#map tbody tr:nth-child(9) td:nth-last-child(2)")

    assert tab_to(page, "#next") <= 4
    before = who(page)
    press("Enter")
    assert who(page) > before
    assert tab_to(page, "#questions .box *") <= 5
    for _ in range(5):
        press("ArrowDown")
    press("Enter")
    page.wait_for_selector("#questions .group a")
    press("ArrowDown")
    press("Enter")
    assert who(page) == texts(page, "#questions .group a")[0]


def test_nothing_is_cut_that_does_not_open(opened, wordy):
    page = opened(wordy)
    assert "When does it arrive?" not in page.inner_text("body")
    page.locator("#see h4 a").first.click()
    for holder in ("#teach", ".steps", "#questions"):
        page.locator(f"{holder} .opener").first.click()
        page.wait_for_selector(f"{holder} .wording:has-text('When does it arrive?')")
    assert page.locator("#see h4 a:visible, #see .after a:visible").count() == 13
    page.click("#see summary:text-is('and 17 more')")
    assert set(texts(page, "#see h4 a:visible, #see .after a:visible")) == set(
        wordy["learner"][wordy["correct"] == 0]
    )
    page.click("#teach summary:text-is('and 3 more')")
    assert set(texts(page, "#teach h4, #teach .after bdi:visible")) == set(wordy["skill"])
    page.locator("#see summary:text-is('And 11 more skills')").first.click()
    assert page.locator("#see article").first.locator("li:visible").count() == 14
    is_cut = "(each) => each.scrollHeight > each.clientHeight + 2 || each.scrollWidth > each.clientWidth + 2"
    assert not page.locator("#map th.skill button").evaluate_all(f"(all) => all.some({is_cut})")


@pytest.mark.parametrize("kind", ["course", "quiz"])
def test_the_page_fits_a_phone(opened, wordy, kind):
    attempts = [("Ann A", "10-" * 10), ("Ann A", "110" * 10), ("Bo B", "011" * 10), ("Cy C", None)]
    page = opened(wordy if kind == "course" else moodle_report(attempts))
    page.set_viewport_size({"width": 390, "height": 844})
    page.locator("#map tr:has(.cell:not(.mark4)) td.cell").first.click()
    assert 0 < page.locator("#spot").bounding_box()["y"] < 600
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    # The map alone scrolls sideways, and its names leave room for its cells.
    too_wide = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth + 1).length"
    assert page.locator("#learner .box, #questions .box, article").evaluate_all(too_wide) == 0
    assert page.locator("#map tbody th").first.bounding_box()["width"] < 150
    nav = page.locator("nav").bounding_box()
    assert nav["y"] == 0 and nav["height"] < 50


def test_search_is_blind_to_accents(opened):
    typed = {
        "Søren": ["soren", "soeren", "SØREN"],
        "Weiß": ["weiss"],
        "Łukasz": ["lukasz"],
        "Đặng": ["dang"],
        "Ægir": ["aegir"],
        "Zoë Müller": ["muller, zoe", "mueller"],
        "Işıl": ["isil"],
    }
    page = opened(log_of({name: {f"Skill of {name}": "01"} for name in typed}))
    for name, spellings in typed.items():
        for spelling in spellings:
            page.fill("#find-learner", spelling)
            assert texts(page, "#map tbody th") == [name]
    page.fill("#find-skill", "soren")
    assert texts(page, "#map th.skill") == ["Skill of Søren"]


def test_a_row_that_seems_to_contradict_itself_says_why(opened):
    ann = {"Fell": "1" * 14 + "0000" + "0010000100", "Thin": "11", "Rose": "0000000111"}
    others = {f"other {n}": {"Thin": "000000" if n else "111111"} for n in range(9)}
    retries = log_of({"ann": {"Tried": "000000"}}).assign(item="once")
    more = log_of({"other 0": {"Tried": "111"}})
    page = opened(pd.concat([log_of({"ann": ann, **others}), retries, more]), top=20)
    rows = page.locator("[aria-label=skills] tbody tr").all()
    rows = {row.locator("th").inner_text(): row.inner_text() for row in rows}
    assert "weak" in rows["Fell"] and "2 of the last 10" in rows["Fell"]
    assert "16 of 28" not in rows["Fell"] and "18 earlier answers (14 right)" in rows["Fell"]
    assert "2 of 2" in rows["Thin"] and "%" not in rows["Thin"]
    assert "mixed" in rows["Rose"] and "the last three were right" in rows["Rose"]
    assert "too few" in rows["Tried"] and "tries at only 1 question" in rows["Tried"]
    card = texts(page, ".steps article:has(h5:has-text('Thin'))")[0]
    assert "2 of 2 answers right" in card and "how others did: 11% got it right" in card
