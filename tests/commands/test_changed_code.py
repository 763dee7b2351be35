"""Runs of other code are never reused, resumed or pooled in silence."""

import importlib
import json
import sys
from pathlib import Path

import pytest

from ktbench.storage.code import code_fingerprint
from tests.support import SMALL_SCHOOL, command, read_json, refuse, succeed

pytestmark = pytest.mark.usefixtures("no_figures")

MODEL = """
import numpy as np
try:
    from own_helper import SCALE
except ImportError:
    pass
from ktbench.tracing.model import TracingModel

class Own(TracingModel):
    def fit(self, codes, train, valid, run):
        run.save_checkpoint(1)
        if not SCALE:
            raise KeyboardInterrupt

    def predict(self, history, questions):
        return 0.5 + SCALE * np.tanh(questions.seen / 50)
"""
OWN = ["--config-dir", "mine", "model=own", *SMALL_SCHOOL]


@pytest.fixture
def edit(monkeypatch, tmp_path):
    """Changes a module that the model imports, as between two commands."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/own.yaml").write_text("_target_: own_model.Own\n")
    Path("own_model.py").write_text(MODEL)

    def write(scale):
        Path("own_helper.py").write_text(f"SCALE = {scale}\n")
        for name in ("own_model", "own_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    return write


def test_a_sweep_runs_an_edited_model_again_and_keeps_the_old_run(edit):
    sweep = ["train", "-m", *OWN, "hydra.sweep.dir=sweep"]
    edit(0.1)
    succeed(*sweep)
    old = read_json("sweep/0/metrics.json")["test"]["auc"]
    edit(-0.1)
    out = succeed(*sweep).out
    assert "code has changed" in out and "already done" not in out and f"{1 - old:.4f}" in out
    assert len({read_json(path)["code"] for path in Path("sweep").glob("*/run.json")}) == 2
    for scale, score in ((-0.1, 1 - old), (0.1, old)):
        edit(scale)
        assert f"already done, test auc {score:.4f}" in succeed(*sweep).out


def test_a_run_with_no_code_is_reused_and_says_so(edit):
    sweep = ["train", "-m", *OWN, "hydra.sweep.dir=sweep"]
    edit(0.1)
    succeed(*sweep)
    record = read_json("sweep/0/run.json")
    del record["code"]
    Path("sweep/0/run.json").write_text(json.dumps(record))
    out = succeed(*sweep).out
    assert "already done" in out and "does not record its model's code" in out


def test_resuming_under_other_code_is_told_and_is_like_neither(edit):
    edit(0)
    assert command("train", *OWN, "hydra.run.dir=run").code == 1
    before = read_json("run/run.json")["code"]
    edit(0.1)
    assert "code has changed since this run began" in succeed("train", "resume=run").out
    succeed("train", *OWN, "hydra.run.dir=clean")
    assert len({before, *(read_json(f"{each}/run.json")["code"] for each in ("run", "clean"))}) == 3


def test_a_search_does_not_go_on_under_other_code(edit):
    search = [
        "train",
        "-m",
        "hydra/sweeper=optuna",
        "hydra.sweeper.n_trials=2",
        "hydra.sweeper.n_jobs=1",
    ]
    search += [*OWN, "seed=choice(1,2)", "hydra.sweep.dir=search"]
    edit(0.1)
    assert "Best trial" in succeed(*search).out
    trials = [read_json(path) for path in Path("search").glob("*/metrics.json")]
    assert trials and all(trial["valid"] and not trial["test"] for trial in trials)
    assert "must not see test data" in refuse(*search, "test=true")
    edit(0.2)
    assert "code has changed" in refuse(*search)


def test_a_notebooks_class_is_known_by_its_methods_and_the_functions_that_they_call():
    def code(scale, body="helper(questions)", power=1):
        cell = f"""
from ktbench.tracing.models.marginal import Marginal
SETTINGS = dict(scale={scale})
def helper(questions, power={power}): return questions.seen**power * SETTINGS["scale"]
class Mine(Marginal):
    def predict(self, history, questions): return {body}
"""
        names = {"__name__": "__main__"}
        exec(cell, names)
        return code_fingerprint(names["Mine"]())

    assert code(0.1) == code(0.1)
    assert len({code(0.1), code(0.2), code(0.1, "1 - helper(questions)"), code(0.1, power=2)}) == 4
