"""Runs of other code are never reused, resumed or pooled in silence."""

import ast
import importlib
import json
import runpy
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from ktbench.config_files import group_config
from ktbench.storage import code
from ktbench.storage.code import code_fingerprint
from tests.support import ROOT, SMALL_SCHOOL, command, job, read_json, refuse, succeed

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
OWN = ["--config-dir", "mine", "model=own", *SMALL_SCHOOL, "task.audit=0"]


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
    old = read_json(job(0) / "metrics.json")["test"]["auc"]
    edit(-0.1)
    out = succeed(*sweep).out
    assert "code has changed" in out and "already done" not in out and f"{1 - old:.4f}" in out
    assert len({read_json(path)["code"] for path in Path("sweep").glob("*/run.json")}) == 2
    for scale, score in ((-0.1, 1 - old), ("(0.10)  # as it was, in other words", old)):
        edit(scale)
        assert f"already done, test auc {score:.4f}" in succeed(*sweep).out


def test_a_run_with_no_code_is_reused_and_says_so(edit):
    sweep = ["train", "-m", *OWN, "hydra.sweep.dir=sweep"]
    edit(0.1)
    succeed(*sweep)
    record = read_json(job(0) / "run.json")
    del record["code"]
    (job(0) / "run.json").write_text(json.dumps(record))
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
    def of_cell(scale, body="helper(questions)", power=1, docstring=""):
        cell = f"""
from ktbench.tracing.models.marginal import Marginal
SETTINGS = dict(scale={scale})
def helper(questions, power={power}): return questions.seen**power * SETTINGS["scale"]
class Mine(Marginal):
    def predict(self, history, questions):
        {docstring}
        return {body}
"""
        names = {"__name__": "__main__"}
        exec(cell, names)
        return code_fingerprint(names["Mine"]())

    first = of_cell(0.1)
    assert of_cell(0.1, docstring="'What it does.'") == first
    others = {of_cell(0.2), of_cell(0.1, "1 - helper(questions)"), of_cell(0.1, power=2)}
    assert len(others - {first}) == 3


@cache
def unedited(model):
    return code_fingerprint(group_config("model", model))


def is_changed_by(model, edit, suffix=".py"):
    """Whether a model's fingerprint changes if ktbench's files hold `edit(name, content)`."""

    def edited(path):
        content = read_bytes(path)
        if path.is_relative_to(ROOT / "ktbench") and path.suffix == suffix:
            return edit(path.relative_to(ROOT / "ktbench").as_posix(), content)
        return content

    before, read_bytes = unedited(model), Path.read_bytes
    afresh = runpy.run_path(code.__file__)["code_fingerprint"]  # with nothing in its caches
    with mock.patch.object(Path, "read_bytes", edited):
        return afresh(group_config("model", model)) != before


def with_a_new_line(source, returning=None):
    """In every function, or in those that return this type."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            returns = ast.unparse(node.returns) if node.returns else ""
            if returning in (None, returns):
                node.body += ast.parse("changed = 1").body
    return ast.unparse(tree).encode()


@pytest.mark.parametrize(
    "place", ["tracing/models/dkt", "tracing/task", "training/", "data/", "io/", "evaluation/"]
)
def test_the_fingerprint_follows_the_model_its_task_the_readers_and_the_metrics(place):
    def edit(name, source):
        return with_a_new_line(source) if name.startswith(place) else source

    assert is_changed_by("dkt", edit)


def test_the_fingerprint_follows_the_weights_that_come_with_a_model():
    assert is_changed_by("live", lambda name, content: b"", ".npz")


def test_the_fingerprint_ignores_all_that_changes_no_score():
    elsewhere = ("reports/", "storage/", "commands/", "advice/", "tutor/", "live/", "need/")
    elsewhere += ("paths/", "courses/", "tracing/models/akt", "tracing/models/fm")

    def edit(name, source):
        returning = None if name.startswith(elsewhere) else "list[Panel]"
        tree = ast.parse(with_a_new_line(source, returning))  # with no comments, and laid out anew
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body.insert(0, ast.Expr(ast.Constant("Another docstring.")))
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("origin.note"):
                node.args = [ast.Constant("Another note.")]
            elif isinstance(node, ast.Raise):
                node.exc = ast.parse("InputError('Another message.')", mode="eval").body
        return ast.unparse(tree).encode()

    assert not is_changed_by("dkt", edit)
