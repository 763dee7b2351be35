import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from ktbench.cli import COMMANDS
from tests.support import (
    SHORT,
    SMALL_SCHOOL,
    command,
    demo_frame,
    read_json,
    refuse,
    succeed,
    train,
)

pytestmark = pytest.mark.usefixtures("no_figures")

DKT = ["model=dkt", *SHORT]


def test_the_same_seed_gives_the_same_result_and_config_yaml_repeats_it():
    first = train("first", *DKT)
    assert train("again", "repeat=first") == first != train("other", *DKT, "seed=1")


def test_ends_with_the_results_and_the_folder():
    out = succeed("train", *DKT).out
    (folder,) = Path("outputs").iterdir()
    assert f"{read_json(folder / 'metrics.json')['test']['auc']:.4f}" in out and "simulated" in out
    assert out.endswith(f"{folder}\n")


def test_stops_early_and_keeps_the_best_epoch():
    metrics = train("run", *DKT, "trainer.max_epochs=40", "model.lr=0.05")
    scores = pd.read_csv("run/history.csv")["valid_auc"]
    assert len(scores) == scores.idxmax() + 3 < 40
    assert metrics["valid"]["auc"] == pytest.approx(scores.max())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["model=dtk"], "Did you mean 'dkt'"),
        (["data=assist09"], "'assist2009'"),
        (["model.hiden_size=3"], "Did you mean 'model.hidden_size'"),
        (["max_epochs=3"], "Did you mean 'trainer.max_epochs'"),
        (["+model.depth=3"], "model.depth is not a setting"),
        (["model.cell=transformer"], "'lstm', 'gru' or 'rnn'"),
        (["model.dropout=2"], "model.dropout=2 is not allowed"),
        (["trainer.max_epochs=none"], "trainer.max_epochs=none is not allowed"),
        (["seed=1,2"], "Add -m"),
        (["seed=(("], "Cannot read seed=(("),
        (["selector=none"], "do not go together"),
        (["+trainer.epochs=3"], "Did you mean 'max_epochs'"),
        (["dkt"], "key=value"),
        (["data.fold=99"], "Choose from 0 to 4"),
        (["data.learners=3"], "too few learners"),
        (["data.path=a.csv"], "data=file"),
        (["data=file"], "data.path="),
        (["trainer=gpu"], "trainer=cpu"),
        (["model._target_=os.system"], "is not a subclass"),
        (["resume=nowhere"], "not a run folder"),
    ],
)
def test_a_fault_in_the_config_gets_one_message(arguments, expected):
    if "trainer=gpu" in arguments and sys.platform == "darwin":
        pytest.skip("a Mac's GPU cannot be hidden")
    assert expected in refuse("train", *arguments)


def test_a_loss_of_nan_stops_the_run_and_marks_it_failed():
    result = command(
        "train",
        "model=fm",
        *SMALL_SCHOOL,
        "model.optimizer=sgd",
        "model.lr=1e9",
        "hydra.run.dir=run",
    )
    record = read_json("run/run.json")
    assert (result.code, record["status"]) == (1, "failed") and "NaN" in record["error"]
    assert not Path("run/metrics.json").exists()


def test_never_overwrites_a_finished_run_or_a_users_files():
    train("run", "model=marginal", *SMALL_SCHOOL)
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    assert "finished run" in refuse("train", *DKT, "hydra.run.dir=run")
    assert before == {path: path.read_bytes() for path in before}
    Path("config.yaml").write_text("mine")
    assert "already holds config.yaml" in refuse("train", *DKT, "hydra.run.dir=.")


def test_a_folder_whose_run_never_began_can_be_used_again():
    refuse("train", *DKT, "data.fold=9", "hydra.run.dir=run")
    assert train("run", "model=marginal", *SHORT)["test"]


@pytest.mark.parametrize("name", ["[a]=b,c it's (1) 수학 é.csv", "${oc.env:HOME}.csv", "007"])
def test_paths_and_names_work_as_typed(name):
    demo_frame(20, 10).rename(columns={"learner": f"who {name}"}).to_csv(name, index=False)
    settings = ["data=file", f"data.path={name}", f"data.columns.learner=who {name}"]
    train("résultats (1)", "model=marginal", "task.audit=0", *settings)
    assert yaml.safe_load(Path("résultats (1)/config.yaml").read_bytes())["data"]["path"] == name
    succeed("predict", "run=résultats (1)", f"data.path={name}", f"out=for {name}")
    assert Path(f"for {name}/mastery.csv").exists()


def test_tensorboard_gets_the_epochs():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train("run", *DKT, "trainer.tensorboard=true")
    logged = EventAccumulator("run/tensorboard/model").Reload().Scalars("valid_auc")
    assert [each.value for each in logged] == pytest.approx(
        pd.read_csv("run/history.csv")["valid_auc"].tolist()
    )


def test_help_covers_every_command_and_imports_nothing_heavy():
    for name in COMMANDS:
        assert f"ktbench {name}" in succeed(name, "--help").out
    assert "Did you mean 'train'" in refuse("trian")
    arguments = [sys.executable, "-X", "importtime", "-m", "ktbench", "train", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "dkt" in result.stdout and not re.search(
        r"\| +(torch|pandas|hydra)$", result.stderr, re.M
    )


def test_data_lists_the_catalogue_and_describes_a_set():
    listed = succeed("data").out
    assert all(
        text in listed for text in ("assist2015_pykt", "4,150 learners", "DataShop", "Research use")
    )
    assert re.search(r"learners +60\b", succeed("data", "data=demo", *SMALL_SCHOOL).out)


def test_a_damaged_or_newer_model_is_refused():
    train("run", "model=marginal", *SMALL_SCHOOL)
    Path("run/model/state.npz").write_bytes(b"PK\x03\x04 cut short")
    assert "damaged" in refuse("predict", "run=run", "data.path=x.csv")
    Path("run/model/model.json").write_text('{"format": 99}')
    assert "Upgrade ktbench" in refuse("predict", "run=run", "data.path=x.csv")


def test_data_is_read_beside_the_imports_unless_a_setting_may_yet_be_refused(monkeypatch):
    from ktbench.tracing.task import Tracing

    has_folder, read = [], Tracing.read
    monkeypatch.setattr(
        Tracing,
        "read",
        lambda *given: has_folder.append(Path("run/run.json").exists()) or read(*given),
    )
    assert "model.smoothing" in refuse("train", "model=marginal", "model.smoothing=-1")
    assert has_folder == []
    train("run", "model=marginal", *SMALL_SCHOOL)
    assert has_folder == [False] and "rows read" in Path("run/train.log").read_text()
