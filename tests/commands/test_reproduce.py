import hashlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml

from ktbench.commands import reproduce
from ktbench.config_files import options
from ktbench.data.catalogue import published
from ktbench.reports.document import write_document
from tests.support import ROOT, command, demo_frame, read_json, refuse, succeed

pytestmark = pytest.mark.usefixtures("no_figures")

OWN_TABLE = """
title: A paper of mine
cost: seconds
metrics: [auc]
rows:
  marginal: {label: Marginal, train: [model=marginal, data.learners=150], folds: [0, 1],
    published: {auc: 0.5}, source: Table 2}
  bkt: {label: BKT, train: [model=bkt, data.learners=150], differs: Simulated data.}
  hints: {label: Hints, train: [model=marginal, data=file], without_raw: [data=demo, data.learners=30]}
claims:
  - {text: BKT wins., metrics: [auc, log_loss], better: [bkt], than: [marginal]}
  - {text: BKT loses., metrics: [auc], better: [marginal], than: [bkt]}
figures:
  - {kind: roc, title: ROC, rows: [marginal, bkt]}
  - {kind: cost, title: Time, metric: auc}
common: [task.audit=0]
"""
MINE = ["reproduce", "--config-dir", "mine", "table=paper", "out=out"]


def write_table(text):
    Path("mine/table").mkdir(parents=True)
    Path("mine/table/paper.yaml").write_text(text)


def test_lists_the_tables_and_their_cost():
    out = succeed("reproduce").out
    assert all(name in out for name in options("table")) and "minutes" in out


def rows_to_run(name):
    """The first row and the last, one that uses others' runs, and one for each kind of figure."""
    table = yaml.safe_load((ROOT / f"configs/table/{name}.yaml").read_text("utf-8"))
    names = list(table["rows"])
    using = [name for name in names if "uses" in table["rows"][name]]
    drawn = {each["kind"]: each["rows"][0] for each in table.get("figures", []) if "rows" in each}
    return {names[0], names[-1], *using[:1], *drawn.values()}


@pytest.mark.parametrize("table", options("table"))
def test_quick_mode_accepts_every_row_of_a_table_and_runs_some(table, monkeypatch):
    def kept(*arguments):
        jobs.append(composed(*arguments))
        return jobs[-1]

    jobs, composed, chosen = [], reproduce.composed, rows_to_run(table)
    monkeypatch.setattr(reproduce, "composed", kept)
    only = f"only=[{','.join(chosen)}]"
    assert "Quick mode" in succeed("reproduce", f"table={table}", "quick=true", only, "out=out").out
    for job in jobs:
        job.check()
    rows = pd.read_csv(f"out/{table}-quick.csv").dropna(subset="ours")
    assert set(rows["name"]) >= chosen and rows["difference"].isna().all()
    first_metric = rows[rows["metric"] == rows["metric"].iloc[0]]
    assert first_metric["ours"].nunique() > 1  # the rows' settings took effect
    assert rows["data"].str.contains("simulated").all()
    assert all(
        "Quick mode" in Path(f"out/{table}-quick.{kind}").read_text(encoding="utf-8")
        for kind in ("md", "tex", "html")
    )


def test_a_users_table_runs_what_is_missing_and_judges_its_claims():
    write_table(OWN_TABLE)
    assert "not run" in succeed(*MINE, "only=[marginal]").out
    with patch("ktbench.commands.reproduce.write_document", wraps=write_document) as written:
        assert succeed(*MINE).out.count("already done") == 2
    rows = pd.read_csv("out/paper.csv", index_col="name")
    runs = Path("out/runs").glob("marginal*")
    runs = [run for run in runs if "data.learners=150" in read_json(run / "run.json")["overrides"]]
    mean = sum(read_json(run / "metrics.json")["test"]["auc"] for run in runs) / 2
    assert rows.loc["marginal", ["ours", "difference"]].tolist() == pytest.approx(
        [mean, mean - 0.5]
    )
    text = Path("out/paper.md").read_text(encoding="utf-8")
    assert "| BKT wins. | held |" in text and "| BKT loses. | did not hold |" in text
    points = written.call_args.args[0].panels[-1].frame.set_index("row")
    assert points["auc"].tolist() == pytest.approx(rows["ours"].tolist())
    assert list(points.index) == ["Marginal", "BKT", "Hints"] and (points["seconds"] > 0).all()
    assert "stand-in" in rows.loc["hints", "data"]

    demo_frame().to_csv("raw (2009).csv", index=False)
    succeed(*MINE, "raw=raw (2009).csv")
    assert pd.read_csv("out/paper.csv", index_col="name").loc["hints", "data"] == "raw (2009).csv"


def test_a_failed_row_leaves_the_rest_of_the_table():
    write_table(OWN_TABLE.replace("folds: [0, 1]", "folds: [7]"))
    result = command(*MINE, "only=[marginal,bkt]")
    assert result.code == 1 and "These rows failed: marginal" in result.err
    assert pd.read_csv("out/paper.csv", index_col="name")["ours"].notna().tolist() == [
        False,
        True,
        False,
    ]


def test_a_claim_on_an_undefined_metric_does_not_hold():
    write_table("""
title: Nobody is predicted to enrol
cost: seconds
metrics: [precision]
rows:
  a: {label: A, train: [model=popularity, data=university, data.student_count=60, data.course_count=400]}
claims:
  - {text: A wins., metrics: [precision], better: [a], than: [a]}
""")
    succeed(*MINE)
    assert "| did not hold | precision: A undefined" in Path("out/paper.md").read_text("utf-8")


def test_a_published_figure_needs_its_source():
    write_table(OWN_TABLE.replace(", source: Table 2", ""))
    assert "needs a source" in refuse(*MINE)


def test_a_table_takes_a_users_log_in_place_of_its_own():
    write_table(
        OWN_TABLE.replace("task.audit=0", "data=forget_se").replace(", data.learners=150", "")
    )
    demo_frame().to_csv("answers.csv", index=False)
    common = 'table.common=["data=file","data.path=answers.csv","data.skill_separator=;"]'
    succeed(*MINE, common, "only=[marginal]")
    rows = pd.read_csv("out/paper.csv").dropna(subset="ours")
    assert set(rows["data"]) == {"answers.csv"} and set(rows["name"]) == {"marginal"}


def test_influences_are_checked_against_concepts_that_training_does_not_need(monkeypatch):
    def put(name, text):
        Path(f"data/simulated5/naive_c5_q50_s4000_{name}").write_bytes(text.encode())
        return hashlib.sha256(text.encode()).hexdigest()

    monkeypatch.setenv("KTBENCH_DATA", str(Path("data").resolve()))
    Path("data/simulated5").mkdir(parents=True)
    grid = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (60, 12)))
    answers = put("v0.csv", grid.to_csv(header=False, index=False))
    write_table(f"""
title: Concepts
cost: seconds
metrics: [auc]
common: [data=simulated5, "data.download.sha256={{naive_c5_q50_s4000_v0.csv:'{answers}'}}"]
rows:
  dkt: {{label: DKT, train: [model=dkt, trainer.max_epochs=1, task.audit=0]}}
figures:
  - {{kind: concepts, title: Recovery, rows: [dkt], published: The paper finds all.}}
""")
    info = put("v0_info.txt", "".join(f"0.5\t0.5\t{at % 3}\t1.2\n" for at in range(12)))
    succeed(*MINE)  # the file is not the pinned one
    text = Path("out/paper.md").read_text(encoding="utf-8")
    assert "Left out: Recovery." in text and "is not the published file" in text

    monkeypatch.setattr(published, "_SIMULATED5_INFO", [info])
    assert "already done" in succeed(*MINE).out
    edges = pd.read_csv(*Path("out/runs").glob("*/tables/influence.csv"))
    within = edges["from"] % 3 == edges["to"] % 3
    text = Path("out/paper.md").read_text(encoding="utf-8")
    assert f"| DKT | {within[::5].mean():.4f} | {within.mean():.4f} | {3 / 11:.4f} |" in text
    assert "The paper finds all." in text and "Left out" not in text
