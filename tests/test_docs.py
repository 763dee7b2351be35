"""The manual's examples run as they are written."""

import re
import shlex
from pathlib import Path

import pandas as pd

import ktbench
from tests.support import ROOT, SMALL_SCHOOL, demo_frame, read_json, succeed


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def arguments(block):
    return shlex.split(block.partition("ktbench ")[2])


def test_add_a_model(monkeypatch, tmp_path):
    (module,), (config,), (shell,) = (
        blocks("docs/architecture.md", each) for each in ("python", "yaml", "sh")
    )
    Path("momentum.py").write_text(module)
    Path("my_configs/model").mkdir(parents=True)
    Path("my_configs/model/momentum.yaml").write_text(config)
    monkeypatch.syspath_prepend(tmp_path)
    succeed(*arguments(shell), *SMALL_SCHOOL, "hydra.run.dir=run")
    metrics = read_json("run/metrics.json")
    assert metrics["test"]["auc"] > 0.58 and metrics["leaks"] == []
    assert ktbench.load("run").predict(demo_frame())["probability"].between(0, 1).all()


def test_from_an_export_to_a_result():
    frame = demo_frame()[["learner", "item", "skill", "correct", "time"]]
    frame["time"] = pd.to_datetime(frame["time"], unit="s").dt.strftime("%d/%m/%Y %H:%M")
    frame["correct"] = frame["correct"].map({1: "yes", 0: "no"})
    header = blocks("docs/your-data.md", "csv")[0].splitlines()[0].split(",")
    frame.to_csv("my answers.csv", index=False, header=header)
    for block in blocks("docs/your-data.md", "sh"):
        succeed(*arguments(block))
    assert len(pd.read_csv("forecast/predictions.csv").dropna()) == len(frame)


def test_a_table_of_your_own():
    Path("my_configs/table").mkdir(parents=True)
    Path("my_configs/table/mine.yaml").write_text(blocks("docs/reproduce.md", "yaml")[0])
    succeed("reproduce", "--config-dir", "my_configs", "table=mine")
    assert "| BKT beats the marginal. | held |" in Path("outputs/tables/mine.md").read_text("utf-8")


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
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
