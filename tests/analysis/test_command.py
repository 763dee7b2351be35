"""`ktbench analyse`, its files and its page."""

from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import ktbench
from ktbench.data.catalogue.school import School
from tests.support import refuse, succeed

HOSTILE = "=<img src=x onerror=alert(1)> & $x$"


@cache
def school():
    """With a question that nobody gets right, and a name that must stay text."""
    log = School(500, 40, 4, 3, items=4, rates=(0.2, 0.3)).simulate(1).log
    log["correct"] = log["correct"].mask(log["item"] == "skill 0.1", 0)
    log["KC (Chapter)"] = log["skill"].isin(["skill 0", "skill 1"])
    return log.replace({"skill": {"skill 0": HOSTILE}, "item": {"skill 0.1": HOSTILE}})


def test_the_command_writes_what_the_function_gives():
    school().to_csv("answers.csv", index=False)
    said = succeed("analyse", "data.path=answers.csv", "skill_models=[KC (Chapter)]", "out=out")
    assert "Check the key of 1 question" in str(said)
    found = ktbench.analyse(school(), {"skill_models": ["KC (Chapter)"]})
    stems = {"skills", "curves", "prerequisites", "items", "learners", "skill_models"}
    assert found.tables.keys() == stems == {file.stem for file in Path("out").glob("*.csv")}
    found.save("again")
    for stem in stems:
        assert Path(f"out/{stem}.csv").read_bytes() == Path(f"again/{stem}.csv").read_bytes()
    skills = pd.read_csv("out/skills.csv")
    assert (
        " ".join(skills.columns[:8]) == "skill learners answers start rate rate_low rate_high flag"
    )
    assert f"'{HOSTILE}" in set(skills["skill"])
    assert skills["answers"].sum() == len(school())


def test_does_not_overwrite_a_file_of_the_users():
    Path("out").mkdir()
    Path("out/skills.csv").write_text("mine", encoding="utf-8")
    assert "skills.csv" in refuse("analyse", "data=demo", "out=out")
    with pytest.raises(ktbench.InputError, match="would be overwritten"):
        ktbench.analyse(school().head(80)).save("out")
    assert [file.name for file in Path("out").glob("*.*") if file.is_file()] == ["skills.csv"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"skill_models": ["chaptr"]}, r"no column 'chaptr' \(skill_models\)"),
        ({"skill_model": ["chapter"]}, "skill_models"),
        ({"model": "dkt"}, "only data settings"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(ktbench.InputError, match=message):
        ktbench.analyse(school().head(200), settings)


def test_refuses_a_log_whose_answers_are_all_right():
    with pytest.raises(ktbench.InputError, match="Every answer"):
        ktbench.analyse(school().head(200).assign(correct=1))


@pytest.mark.parametrize(
    ("part", "left_out"),
    [
        (lambda log: log[log["learner"] < 3], {"curves", "prerequisites", "skill_models", "items"}),
        (lambda log: log[log["learner"] >= 455], {"prerequisites"}),
        (lambda log: log.drop(columns="item"), {"items"}),
        (lambda log: log.assign(skill="all"), {"prerequisites"}),
        (
            lambda log: log.drop_duplicates(["learner", "skill"]).drop(columns="item"),
            {"curves", "prerequisites", "items"},
        ),
    ],
)
def test_a_part_that_the_log_cannot_give_is_left_out_with_the_reason(part, left_out):
    found = ktbench.analyse(part(school()))
    assert found.left_out.keys() == left_out
    page = found.report()
    assert page.count("Left out.") == len(left_out)
    assert all(why.replace("'", "&#39;") in page for why in found.left_out.values())
    assert found.tables["skills"]["rate"].isna().all() == ("curves" in left_out)


def test_the_page_leads_with_what_to_change_and_keeps_text_as_text(tab):
    page, faults = tab
    page.goto((ktbench.analyse(school()).save("out") / "course.html").resolve().as_uri())
    assert page.locator("h2").first.inner_text() == "What to change"
    assert page.locator("#changes h3").first.inner_text() == "1. Check the key of 1 question"
    assert page.locator("#changes li b").first.inner_text() == HOSTILE
    assert HOSTILE in page.locator("figcaption b").all_inner_texts()
    assert "A log is no experiment" in page.locator("#prerequisites").inner_text()
    assert page.locator("#prerequisites tr").count() > 1
    assert page.locator("img").count() == 0
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert not faults


def test_a_file_with_no_edge_is_still_a_graph():
    log = school()[school()["learner"] < 40]
    log.to_csv("answers.csv", index=False)
    graph = ktbench.analyse(log).save("out") / "prerequisites.csv"
    assert pd.read_csv(graph).empty
    result = ktbench.train("practice", log, {"data.graph": graph})
    assert result.tables["practice_edges"].empty and "The graph has no edges" in str(
        result.warnings
    )
    paths = ktbench.train("cog", log, {"data.graph": graph, "task.dkt_epochs": 1})
    assert not len(paths.predictor.graph.edges)
    succeed("advise", "data.path=answers.csv", f"data.graph={graph}", "out=advice")


def test_warns_of_answers_with_no_skill_and_of_a_graph_of_other_skills():
    log = school()[school()["learner"] < 40]
    log = log.assign(skill=log["skill"].mask(log["learner"] < 20))
    graph = pd.DataFrame({"from": ["x"], "to": ["y"]})
    warnings = " ".join(ktbench.analyse(log, {"data.graph": graph}).warnings)
    assert "50% of the answers have no skill in 'skill'" in warnings
    assert "The graph names no skill" in warnings


def test_the_graph_is_read_back_with_names_that_a_spreadsheet_would_run():
    found = ktbench.analyse(school())
    graph = found.save("out") / "prerequisites.csv"
    assert f"'{HOSTILE}" in set(pd.read_csv(graph)["from"])
    taken = ktbench.train("practice", school(), {"data.graph": graph, "task.audit": 0})
    assert set(taken.tables["practice_edges"]["from"]) == set(found.tables["prerequisites"]["from"])
