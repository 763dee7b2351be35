"""Running ktbench from tests."""

import contextlib
import io
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from ktbench import cli
from ktbench.component import build
from ktbench.config_files import data_config, overridden
from ktbench.data.source import Source

ROOT = Path(__file__).parent.parent
SMALL_SCHOOL = ["data.learners=60", "data.answers=30"]
SHORT = [*SMALL_SCHOOL, "trainer.max_epochs=2", "task.audit=0"]
# By task, the least on which a model trains.
TINY = {
    "tracing": {"data.learners": 20, "data.answers": 12, "task.audit": 0},
    "need": {"data.learners": 40, "data.answers": 50, "task.audit": 0, "task.min_cases": 5}
    | {"task.other_cutoffs": 1},
    "courses": {"data": "university", "data.student_count": 40, "data.course_count": 20}
    | {"data.programmes": 2, "task.baselines": [], "task.compare_protected": False},
    "paths": {"data": "kss", "data.logged_learners": 20, "data.logged_steps": 5, "task.steps": 2}
    | {f"data.{part}_learners": 6 for part in ("train", "valid", "test")}
    | {"task.dkt_epochs": 1},
}
QUICKER = {  # for the models that have these settings
    "model.epoch_updates": 1,
    "model.batch_episodes": 4,
    "model.crosses": 1,
    "model.woe_folds": 2,
    "model.selector.children": 2,
    "model.selector.trees": 2,
}
_drawn = set()


@dataclass
class Result:
    code: int
    out: str
    err: str


def command(*arguments):
    """Run a command in this process, which saves importing torch again."""
    out, err = io.StringIO(), io.StringIO()
    arguments = [str(argument) for argument in arguments]
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = cli.run(arguments)
    return Result(code, out.getvalue(), err.getvalue())


def succeed(*arguments):
    result = command(*arguments)
    assert result.code == 0, result.err
    return result


def refuse(*arguments):
    """The one message of a command that must exit with code 2."""
    result = command(*arguments)
    assert result.code == 2, result
    assert result.err.count("Error: ") == 1 and "Traceback" not in result.err
    return result.err.partition("Error: ")[2]


def train(folder, *overrides):
    """Train into a folder, and return its metrics.json."""
    succeed("train", *overrides, f"hydra.run.dir={folder}")
    return read_json(Path(folder) / "metrics.json")


def job(number, sweep="sweep"):
    """The folder of a sweep's job, whose name goes on to say what it ran."""
    (folder,) = Path(sweep).glob(f"{number}-*/")
    return folder


def typed(settings):
    return [f"{key}={value}" for key, value in settings.items()]


@contextlib.contextmanager
def few_figures(by_title=False):
    """Figures cost nearly half of a small run, so draw each sort, or each title, once a process."""
    from ktbench.reports import run_report

    def is_kept(panel):
        sort = (panel.kind, *panel.frame.columns, min(len(panel.frame), 2))
        key = (sort, panel.title) if by_title else sort
        is_new = key not in _drawn
        _drawn.update([sort, key])
        return is_new or panel.kind == "table"

    def shortened(document):
        return render(replace(document, panels=list(filter(is_kept, document.panels))))

    render = run_report.render
    with mock.patch.object(run_report, "render", shortened):
        yield


def read_json(path):
    return json.loads(Path(path).read_bytes())


def source(name="file", **settings):
    """The source of `data=name`, with some settings changed."""
    return build(overridden(data_config(name), settings), Source, "data")


def demo_frame(learners=60, answers=30, seed=1):
    """A simulated log as a user would have it in a table, with skills joined by ";"."""
    log = source("demo", learners=learners, answers=answers, seed=seed).load()
    frame = log.frame.astype({"learner": "str", "item": "str", "correct": int})
    return frame.assign(skill=pd.Series(log.skill_labels()).astype("str"))


def real_data(name):
    """A path under KTBENCH_DATA. The test is skipped if it is not there, except in CI."""
    path = Path(os.environ.get("KTBENCH_DATA", "unset")) / name
    if not path.exists():
        missing = pytest.fail if os.environ.get("KTBENCH_REQUIRE_DATA") else pytest.skip
        missing(f"KTBENCH_DATA does not have {name}")
    return path
