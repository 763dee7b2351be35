"""What Chromium prints, as read back from the PDF."""

import io
import re

import pandas as pd
import pytest
from pypdf import PdfReader

from tests.advice.support import dbe_class, log_of, moodle_report, quiz, texts
from tests.support import demo_frame, real_data

pytestmark = pytest.mark.xdist_group("browser")


def printed(page, **paper):
    """The text of each page, without its spaces, as lines break anywhere."""
    pages = PdfReader(io.BytesIO(page.pdf(**paper))).pages
    return [squeezed(each.extract_text()) for each in pages]


def squeezed(text):
    return "".join(text.replace("ﬁ", "fi").replace("ﬂ", "fl").replace("ﬀ", "ff").split())


def named_on(pages):
    return [re.findall(r"<(\d+)>", text) for text in pages]


def test_182_real_learners_print_as_182_named_pages(opened):
    before, _, members = dbe_class()
    listed = pd.DataFrame({"id": members, "name": "<" + members + ">"})
    page = opened(before, learners=listed, items=str(real_data("samples/dbe_kt22_items.csv")))
    page.click("#print-all")
    pages = printed(page, format="A4")
    assert len(members) == 182
    assert named_on(pages) == [[each] for each in sorted(members, key=int)]
    skills = before["skill"].str.split(";").explode().groupby(before["learner"]).unique()
    for (learner,), text in zip(named_on(pages), pages, strict=True):
        assert all(squeezed(skill) in text for skill in skills[learner]), learner
        assert "Practisenext1." in text
        assert "Fromthedataframe" in text  # the foot of the sheet

    overview = printed(page, format="A4")
    assert len(overview) <= 8 and set().union(*named_on(overview)) == set(members)


def test_a_sheet_keeps_words_whole_and_stays_within_the_page(opened):
    log = demo_frame(6, 100)
    page = opened(pd.concat([log, log[:4].assign(learner="long", skill="Long" * 100)]))
    page.click("#print-all")
    lines = "names => names.map((name) => [name.textContent, name.getClientRects().length])"
    names = page.locator(".sheet tbody th bdi").evaluate_all(lines)
    assert {count for name, count in names if name == "Multiplication"} == {1}
    fits = "sheets => sheets.every((sheet) => sheet.scrollWidth <= sheet.clientWidth)"
    assert page.locator(".sheet").evaluate_all(fits)


def test_skills_named_in_a_line_keep_their_reason_and_the_overview_names_the_weak(opened):
    many = {f"Skill {n}": "1111" for n in range(60)}
    ann = many | {f"Rising {n}": "0000111" for n in range(31)} | {"Hard": "0000"}
    log = log_of({"ann": ann, "bo": {"Division": "000000"}})
    log = pd.concat(
        [log, log.query("skill == 'Division'").iloc[[0, 0, 1, 1]].assign(learner="ann")]
    )
    page = opened(log)
    page.click("#print-all")
    lines = " ".join(texts(page, ".sheet .line"))
    assert "Rising 1 (3 of 7, the last three right)" in lines and "Skill 1 (4 of 4);" in lines
    assert "Division (0 of 4, retries of 2 questions)" in lines
    page.click("#print-overview")
    assert set(texts(page, "[aria-label='weak skills'] tbody tr")) == {
        "ann333 of 465Hard",
        "bo0 of 6Division",
    }


def test_a_class_above_200_prints_a_named_page_each(opened):
    page = opened(quiz(205, 2).assign(learner=[f"<{number}>" for number in range(205)]))
    page.click("#print-all")
    assert named_on(printed(page)) == [[str(number)] for number in range(205)]


def test_no_learner_has_too_much_for_one_page(opened):
    long_skills = {f"Skill {n} " + "with a long name " * 12: "00100" for n in range(120)}
    histories = {"<1>": long_skills, "<2> " + "Long-named " * 300: {"A": "0100"}, "<3>": {"A": "0"}}
    log = log_of(histories)
    page = opened(log.assign(**{"question text": "A wordy question. " * 300}), top=40)
    for paper in ({"format": "A4"}, {"format": "Letter"}):
        page.click("#print-all")
        pages = printed(page, **paper)
        assert named_on(pages) == [["1"], ["2"], ["3"]]
        assert all("Fromthedataframe" in text for text in pages)
    shown, left_out = pages[0].count("(1of5)"), int(re.search(r"and(\d+)more", pages[0])[1])
    assert shown + left_out == 120
    page.click("#print-all")
    margin = dict.fromkeys(["top", "bottom"], "40mm")
    assert named_on(printed(page, format="A5", margin=margin)) == [["1"], ["2"], ["3"]]


def test_the_browsers_own_print_gives_the_learner_in_view_or_else_the_overview(opened):
    page = opened(moodle_report([("Ann <1>", "0000"), ("Bo <2>", "0001"), ("Cy <3>", None)]))
    assert set().union(*named_on(printed(page))) == {"1", "2", "3"}
    page.click("#see a:has-text('Bo')")
    assert named_on(printed(page)) == [["2"]]
    page.click("#next")
    page.click("#print-learner")
    (sheet,) = printed(page)
    assert named_on([sheet]) == [["3"]] and "Neverfinished" in sheet
    page.evaluate("scrollTo(0, 0)")
    assert "Learnerstosee" in "".join(printed(page))


@pytest.mark.parametrize("button", ["#print-overview", "#print-map"])
def test_a_printed_map_has_every_learner_and_fits_across_the_page(opened, button):
    log = demo_frame(45, 30)
    if button == "#print-map":
        log["skill"] = "The skill that is tested by " + log["item"]
    page = opened(log)
    page.click(button)
    page.set_viewport_size({"width": 695, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 695
    assert set(texts(page, "#map th.skill:visible")) == set(log["skill"].str.split(";").explode())
    assert set(texts(page, "#map tbody th:visible")) == set(log["learner"])
