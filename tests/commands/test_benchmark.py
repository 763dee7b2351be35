"""`ktbench benchmark`, on a simulated school."""

import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import yaml

from ktbench.core.run import Run
from tests.support import SMALL_SCHOOL, command, demo_frame, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")
FEW = [*SMALL_SCHOOL, "datasets=[demo]", "task.audit=0", "resamples=50"]

OWN_MODEL = """
import numpy as np
import ktbench
from ktbench.tracing.model import TracingModel

class Recent(TracingModel):
    weight: float = -0.1
    rule: str = "last answer"
    search_ranges = {"weight": ktbench.Range(-0.2, 0.4), "rule": ["last answer", "a, b", "broken"]}

    def fit(self, codes, train, valid, run):
        if self.rule == "broken":
            raise ValueError("a broken rule")

    def predict(self, history, questions):
        last = history.correct[(history.row_of(questions) - 1).clip(0)]
        return 0.5 + self.weight * np.where(questions.seen > 0, last - 0.5, 0)
"""


@pytest.fixture
def own_model(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/recent.yaml").write_text("_target_: recent_model.Recent\n")
    Path("recent_model.py").write_text(OWN_MODEL)
    yield ["--config-dir", "mine"]
    sys.modules.pop("recent_model", None)


@pytest.fixture
def no_files_of_figures(monkeypatch):
    monkeypatch.setattr("ktbench.commands.benchmark.write_figures", lambda *_: None)


def trials(out="out"):
    return pd.read_csv(f"{out}/settings.csv").drop(columns="seconds")


def config(folder):
    return yaml.safe_load((Path(folder) / "config.yaml").read_bytes())


def test_the_table_has_each_folds_run_with_the_settings_that_validated_best(own_model):
    models = ["models=[marginal,recent]", "names.recent=My model", "folds=[0,1]", "trials=6"]
    out = succeed("benchmark", *own_model, *models, *FEW, "out=out").out
    found = trials().query("model == 'recent'")
    assert found.query("trial == 1")["model.weight"].tolist() == [-0.1, -0.1]
    assert (found["status"] == "failed").tolist() == (found["model.rule"] == "broken").tolist()
    assert "a broken rule" in out and "a, b" in set(found["model.rule"])

    scores = []
    for fold, own in found.groupby("folds"):
        best = own.loc[own["valid"].idxmax()]
        assert best["chosen"] and own["chosen"].sum() == 1 and best["model.weight"] > 0
        assert (
            config(f"out/runs/recent-demo-fold_{fold}-seed_0")["model"]["weight"]
            == best["model.weight"]
        )
        alone = ["model=recent", f"model.weight={best['model.weight']}", f"data.fold={fold}"]
        metrics = train(f"alone{fold}", *own_model, *alone, *SMALL_SCHOOL)
        assert metrics["valid"]["auc"] == pytest.approx(best["valid"])
        scores.append((metrics["test"]["auc"], metrics["baseline"]["auc"]))
    ours, baseline = pd.DataFrame(scores).mean()
    table = Path("out/paper.md").read_text().replace("**", "")
    assert f"| My model | {ours:.4f} ±" in table
    assert f"| Baseline: each item's average | {baseline:.4f} ±" in table
    assert "best of 6 trials on validation data, chosen anew for each test set" in table
    assert r"weight & -0.2 to 0.4 & -0.1 & " in Path("out/settings.tex").read_text()


def test_figures_are_files_in_which_a_model_keeps_its_colour():
    succeed("benchmark", "models=[marginal,irt,live]", *FEW, "folds=[0]", "trials=2", "out=out")
    figures = sorted(Path("out/figures").glob("*.svg"))
    assert [each.name.partition("-")[0] for each in figures] == [
        "calibration",
        "scores",
        "time",
        "tuning",
    ]
    assert all(each.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for each in figures)
    # In a legend, a model's name follows a sample of its line.
    entry = r"(?s)stroke: (#\w{6}); stroke-width: 1.5(?:(?!stroke-width: 1.5).)*?>(IRT|Live|Skill average)<"
    by_rank, as_listed = (re.findall(entry, each.read_text()) for each in (figures[0], figures[-1]))
    assert len(by_rank) == 3 and by_rank != as_listed and set(by_rank) == set(as_listed)


@pytest.mark.usefixtures("no_files_of_figures")
def test_no_trial_reads_test_data():
    """One fold tests the learners that another trains on, so each must have a search of its own."""
    frame = demo_frame()
    arguments = ["benchmark", "models=[irt]", "datasets=[log.csv]", "trials=4", "folds=[0,1]"]
    arguments += ["trainer.max_epochs=3", "task.audit=0", "resamples=20"]
    frame.to_csv("log.csv", index=False)
    succeed(*arguments, "out=out")
    tested = pd.read_parquet("out/runs/irt-log.csv-fold_1-seed_0/predictions.parquet")["learner"]
    frame.loc[frame["learner"].isin(tested), "correct"] ^= 1
    frame.to_csv("log.csv", index=False)
    succeed(*arguments, "out=flipped")

    before, after = trials(), trials("flipped")
    assert before["folds"].tolist() == [0] * 4 + [1] * 4
    pd.testing.assert_frame_equal(before.query("folds == 1"), after.query("folds == 1"))
    assert before["valid"][0] != after["valid"][0]  # fold 0 does learn from them
    assert not any(read_json(each)["test"] for each in Path("out/trials").rglob("metrics.json"))
    assert "fingerprint differs" in refuse(*arguments, "out=out")


@pytest.mark.usefixtures("no_files_of_figures")
def test_with_a_fixed_test_set_one_search_serves_all_folds_and_scores_their_mean():
    frame = demo_frame()
    is_test = frame["learner"].isin(frame["learner"].unique()[:10])
    frame[~is_test].to_csv("log.csv", index=False)
    frame[is_test].to_csv("test.csv", index=False)
    given = ["datasets=[log.csv]", "data.test_path=test.csv", "task.audit=0", "metric=log_loss"]
    succeed("benchmark", "models=[marginal]", *given, "trials=3", "trial_runs=2", "out=out")
    found = trials()
    assert found["folds"].tolist() == ["0 1 2 3 4"] * 3 and len([*Path("out/runs").glob("m*")]) == 5
    losses = [
        read_json(each)["valid"]["log_loss"]
        for each in Path("out/trials").glob("*/trial_2-*/metrics.json")
    ]
    assert len(set(losses)) == 2 and found["valid"][1] == pytest.approx(sum(losses) / 2)
    assert found["chosen"].idxmax() == found["valid"].idxmin()


@pytest.mark.usefixtures("no_files_of_figures")
def test_stopped_again_and_again_it_gives_the_same_table(monkeypatch):
    arguments = ["benchmark", "models=[irt,marginal]", *FEW, "folds=[0]", "trials=6"]
    arguments += ["trainer.max_epochs=5", "trainer.patience=null"]
    succeed(*arguments, "out=unbroken")
    assert {"pruned", "finished"} == set(trials("unbroken")["status"])
    assert not [
        *Path("unbroken/trials").rglob("model.ckpt"),
        *Path("unbroken/trials").rglob("state.npz"),
    ]

    write, epochs = Run.write_history, []

    def interrupted(run, rows):
        epochs.append(write(run, rows))
        if len(epochs) % 4 == 0:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Run, "write_history", interrupted)
        stops = next(each for each in range(40) if command(*arguments, "out=out").code == 0)
    assert stops > 4 and Path("out/paper.md").read_text() == Path("unbroken/paper.md").read_text()
    pd.testing.assert_frame_equal(trials(), trials("unbroken"))
    assert "done in" not in succeed(*arguments, "out=out").out


@pytest.mark.usefixtures("no_files_of_figures")
def test_a_model_that_fails_leaves_the_others_their_table(own_model):
    Path("mine/model/recent.yaml").write_text("_target_: recent_model.Recent\nrule: broken\n")
    said = command(
        "benchmark",
        *own_model,
        "models=[recent,marginal]",
        *FEW,
        "folds=[0]",
        "trials=1",
        "out=out",
    )
    assert said.code == 1 and "These runs failed: recent-demo-fold_0-seed_0." in said.err
    paper = Path("out/paper.md").read_text()
    assert "| Skill average |" in paper and "These runs failed: recent" in paper
    assert "a broken rule" in Path("out/report.md").read_text()


@pytest.mark.usefixtures("no_files_of_figures")
def test_after_a_repeat_with_more_trials_the_runs_are_those_of_the_table(own_model):
    arguments = ["benchmark", *own_model, "models=[recent]", *FEW, "folds=[0]", "out=out"]
    succeed(*arguments, "trials=1")
    succeed(*arguments, "trials=2", "trial_runs=2")
    [run], [replaced] = Path("out/runs").glob("r*"), Path("out/replaced").iterdir()
    assert run.name == "recent-demo-fold_0-seed_0" and config(run)["model"]["weight"] == 0.1
    assert read_json(replaced / "metrics.json")["test"]["auc"] < 0.5
    assert [config(each)["seed"] for each in sorted(Path("out/trials").glob("*/trial_2*"))] == [
        0,
        1,
    ]
    assert "mean of 2 runs" in Path("out/paper.md").read_text()
    # The rule beats this model, and another metric gets trials of its own.
    assert "already" not in succeed(*arguments, "trials=2", "metric=rmse").out.split("seed 0")[1]
    assert re.search(r"Baseline.*\| \*\*0", Path("out/paper.md").read_text())
    assert "Did you mean 'auc'" in refuse(*arguments, "trials=1", "metric=auk")


@pytest.mark.usefixtures("no_files_of_figures")
def test_killed_in_a_trial_and_in_a_final_run_it_gives_the_same_table(own_model):
    dying = """
        fits = Path("fits")
        fits.write_text(fits.read_text() + "x")
        if len(fits.read_text()) in (2, 5):
            os._exit(9)
        if self.rule =="""
    code = "import os\nfrom pathlib import Path" + OWN_MODEL.replace(
        "\n        if self.rule ==", dying
    )
    Path("recent_model.py").write_text(code)
    Path("fits").touch()
    arguments = ["benchmark", *own_model, "models=[recent]", *FEW, "folds=[0]", "trials=3"]
    for _ in range(2):
        killed = subprocess.run(
            [sys.executable, "-m", "ktbench", *arguments, "out=out"], check=False
        )
        assert killed.returncode == 9
    succeed(*arguments, "out=out")
    succeed(*arguments, "out=unbroken")
    assert Path("out/paper.md").read_text() == Path("unbroken/paper.md").read_text()
    pd.testing.assert_frame_equal(trials(), trials("unbroken"))


@pytest.mark.usefixtures("no_files_of_figures")
def test_a_file_with_its_own_settings_stands_beside_another_data_set():
    demo_frame().drop(columns="skill").to_csv("answers.csv", index=False)
    demo_frame()[["item", "skill"]].drop_duplicates().to_csv("items.csv", index=False)
    Path("mine/data").mkdir(parents=True)
    page = (Path(__file__).parents[2] / "docs/benchmark.md").read_text(encoding="utf-8")
    Path("mine/data/school.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    arguments = ["--config-dir", "mine", "models=[marginal]", "datasets=[school,demo]", "trials=1"]
    succeed("benchmark", *arguments, "folds=[0]", "resamples=20", "out=out")
    assert "| model | Demo school (simulated) | answers.csv |" in Path("out/paper.md").read_text()


@pytest.mark.filterwarnings("error::optuna.exceptions.ExperimentalWarning")
def test_a_users_model_is_searched_by_optuna_too(own_model):
    search = ["search=recent", "hydra.sweeper.n_trials=3", "hydra.sweep.dir=sweep"]
    out = succeed("train", *own_model, *search, *SMALL_SCHOOL, "task.audit=0", "model.rule=x").out
    weights = [config(each)["model"]["weight"] for each in sorted(Path("sweep").glob("[0-9]*"))]
    assert weights[0] == -0.1 and len(set(weights)) == 3 and "Best trial" in out


def test_a_search_that_was_stopped_in_its_first_trial_still_tries_the_defaults(own_model):
    search = ["search=recent", "hydra.sweeper.n_trials=1", "hydra.sweep.dir=sweep", "model.rule=x"]
    with patch("ktbench.core.experiment.Experiment.run", side_effect=KeyboardInterrupt):
        assert "Interrupted" in command("train", *own_model, *search, *SMALL_SCHOOL).err
    succeed("train", *own_model, *search, *SMALL_SCHOOL, "task.audit=0")
    (finished,) = Path("sweep").glob("*/metrics.json")
    assert config(finished.parent)["model"]["weight"] == -0.1


def test_a_search_takes_lists_as_choices_and_refuses_none(own_model):
    search = ["search=recent", "hydra.sweeper.n_trials=1", *SMALL_SCHOOL, "task.audit=0"]
    ranges = '\n    sizes: list[int] | None = None\n    search_ranges = {"sizes": CHOICES}\n'
    Path("mine/model/recent.yaml").write_text("_target_: recent_model.Recent\nsizes: [8, 4]\n")
    Path("recent_model.py").write_text(OWN_MODEL + ranges.replace("CHOICES", "[[2], [8, 4]]"))
    succeed("train", *own_model, *search, "hydra.sweep.dir=sweep")
    assert config(next(Path("sweep").glob("0-*")))["model"]["sizes"] == [8, 4]
    sys.modules["recent_model"].Recent.search_ranges["sizes"].append(None)
    assert "None as a choice" in refuse("train", *own_model, *search, "hydra.sweep.dir=other")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["datasets=[demo]"], "Give models="),
        (["models=[irt,dkr]", "datasets=[demo]"], "Did you mean 'dkt'"),
        (["models=[irt,irt]", "datasets=[demo]"], "twice"),
        (["models=irt", "datasets=[demo,assist209]"], "Did you mean 'assist2009'"),
        (["models=irt", "datasets=[demo,university]"], "response log"),
        (["models=irt", "datasets=demo", "model.lr=0.1"], "a YAML of its own"),
        (["models=irt", "datasets=demo", "data.fold=1"], "folds="),
        (["models=irt", "datasets=demo", "folds=[5]"], "no fold 5"),
        (["models=[irt,need_rule]", "datasets=demo"], "of one task"),
        (["models=irt", "datasets=demo", "names.itr=A"], "Did you mean 'irt'"),
        (["models=irt", "datasets=demo", "data.items=a.csv"], "For irt on demo"),
        (["models=irt", "datasets=demo", "trials=0"], "trials"),
        (["models=irt", "datasets=demo", "against=dkt"], "not among the models"),
        (["models=irt", "datasets=demo", "task.splt=item"], "task.split"),
        (["models=irt", "datasets=demo", "task.validation=false"], "validation"),
    ],
)
def test_a_wrong_command_is_refused_before_any_training(arguments, message):
    assert message in refuse("benchmark", *arguments, "out=out")
    assert not Path("out").exists()
