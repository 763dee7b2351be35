"""The manual's examples run as they are written."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest

import ktbench
from ktbench.data.catalogue.demo import prerequisite_edges
from tests.support import ROOT, SMALL_SCHOOL, demo_frame, succeed

pytestmark = pytest.mark.usefixtures("no_figures")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def arguments(block):
    return shlex.split(block.partition("ktbench ")[2])


def test_the_page_on_python():
    demo_frame(learners=100, answers=60).to_csv("answers.csv", index=False)
    demo_frame(seed=2).to_csv("other_class.csv", index=False)
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert names["elsewhere"]["count"] > 1000 and names["elsewhere"]["auc"] > 0.6
    assert len(names["forecast"]) == len(names["log"]) and (names["mastery"]["answers"] > 0).all()
    assert names["folds"][0].predictor.model is not names["folds"][1].predictor.model


def test_every_model_of_the_page_on_extending_learns_honestly_and_is_saved(monkeypatch):
    def train(model, data, settings=None):
        small = {"data.learners": 120, "data.answers": 60, "trainer.max_epochs": 3}
        results.append(whole_train(model, data, small | (settings or {})))
        return results[-1]

    whole_train, results, notebook = ktbench.train, [], ModuleType("notebook")
    monkeypatch.setattr(ktbench, "train", train)
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    for block in blocks("docs/extending.md", "python"):
        exec(block, vars(notebook))
    *own, marginal = results
    assert {each.record.names["task"] for each in own} == {"tracing", "need", "paths", "courses"}
    assert marginal.metrics["test"]["brier"] == pytest.approx(marginal.metrics["test"]["rmse"] ** 2)
    for number, result in enumerate(own):
        # These models are given no items, so that of tracing cannot be held to the baseline.
        floors = {
            "tracing": marginal.metrics["test"]["auc"] + 0.02,
            "need": 0.7,
            "courses": 0.53,
            "paths": 0.2,
        }
        score = result.metrics["test"][result.record.scoring["headline"]]
        assert result.leaks == [] and score > floors[result.record.names["task"]]
        assert type(ktbench.load(result.save(str(number))).model) is type(result.predictor.model)


def test_a_model_of_your_own_on_the_command_line(monkeypatch, tmp_path):
    module, (config,), (shell,) = (
        blocks("docs/extending.md", each) for each in ("python", "yaml", "sh")
    )
    Path("momentum.py").write_text(module[0].partition("result = ")[0])
    Path("my_configs/model").mkdir(parents=True)
    Path("my_configs/model/momentum.yaml").write_text(config)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "momentum", raising=False)
    succeed(*arguments(shell), *SMALL_SCHOOL, "trainer.max_epochs=1", "hydra.run.dir=run")
    assert ktbench.load("run").model.recent.kernel_size == (5,)
    del sys.modules["momentum"]


def test_from_an_export_to_a_result():
    frame = demo_frame()[["learner", "item", "skill", "correct", "time"]]
    frame["time"] = pd.to_datetime(frame["time"], unit="s").dt.strftime("%d/%m/%Y %H:%M")
    frame["correct"] = frame["correct"].map({1: "yes", 0: "no"})
    header = blocks("docs/your-data.md", "csv")[0].splitlines()[0].split(",")
    frame.to_csv("my answers.csv", index=False, header=header)
    for block in blocks("docs/your-data.md", "sh"):
        succeed(*arguments(block))
    assert len(pd.read_csv("forecast/predictions.csv").dropna()) == len(frame)


def test_the_pages_on_new_questions_and_on_benchmarks():
    frame = demo_frame()
    frame.to_csv("answers.csv", index=False)
    (table,), (commands,) = (blocks("docs/items.md", each) for each in ("csv", "sh"))
    items = frame.drop_duplicates("item")[["item", "skill"]]
    items.assign(text="About " + items["item"], level=items.index % 3).to_csv(
        "items.csv", index=False
    )
    Path("new_items.csv").write_text(table)
    Path("asked.csv").write_text(
        f"learner,item,correct\n{frame['learner'][0]},q1,\n{frame['learner'][0]},q2,\n"
    )
    for line in commands.splitlines():
        succeed(*arguments(line))
    assert pd.read_csv("forecast/predictions.csv")["probability"].nunique() == 2

    typed = blocks("docs/benchmark.md", "sh")[0].replace("assist2009,", "").replace("=20", "=2")
    succeed(*arguments(typed), "folds=[0]", "trainer.max_epochs=1", "task.audit=0")
    assert "| DKT |" in Path("paper/paper.md").read_text(encoding="utf-8")


def test_a_table_of_your_own():
    Path("my_configs/table").mkdir(parents=True)
    Path("my_configs/table/mine.yaml").write_text(blocks("docs/reproduce.md", "yaml")[0])
    succeed("reproduce", "--config-dir", "my_configs", "table=mine")
    assert "| BKT beats the marginal. | held |" in Path("outputs/tables/mine.md").read_text("utf-8")


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, heading in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if heading:
                titles = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
                anchors = [
                    re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
                ]
                assert heading in anchors, f"{page.name} links to {path}#{heading}"


def test_the_page_on_analyse():
    frame = demo_frame().rename(columns={"skill": "concept"})
    frame["chapter"] = frame["concept"] < "M"
    frame.to_csv("answers.csv", index=False)
    succeed(*arguments(blocks("docs/analyse.md", "sh")[0].splitlines()[1]))
    names = {"ktbench": ktbench, "frame": frame}
    exec(blocks("docs/analyse.md", "python")[0], names)
    page = (ROOT / "docs/analyse.md").read_text(encoding="utf-8")
    for stem in ("skills", "curves", "prerequisites", "skill_models", "learners"):
        assert [name for name in names["found"].tables[stem] if f"`{name}`" not in page] == []


def test_the_page_on_study_paths():
    frame = demo_frame()[["learner", "item", "skill", "correct"]]
    frame.to_csv("answers.csv", index=False)
    frame.tail(40).to_csv("new.csv", index=False)
    prerequisite_edges().to_csv("prerequisites.csv", index=False)
    Path("targets.csv").write_text(blocks("docs/paths.md", "csv")[0])
    train, predict = map(arguments, blocks("docs/paths.md", "bash")[0].splitlines())
    succeed(*train, "hydra.run.dir=RUN")
    succeed(*predict)
    page = (ROOT / "docs/paths.md").read_text(encoding="utf-8")
    assert [name for name in pd.read_csv("DIR/paths.csv") if f"`{name}`" not in page] == []
    names = {"RUN": "RUN", "answers": frame.head(10), "ask": lambda step: bool(step.item)}
    exec(blocks("docs/paths.md", "python")[0], names)
    assert names["tutor"].finished
