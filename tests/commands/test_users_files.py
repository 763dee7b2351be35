"""No command or method replaces a file that it did not write, or that has been edited since."""

import shutil
import sys
import threading
import time
from pathlib import Path

import pytest
from filelock import FileLock

import ktbench
from ktbench.commands.progress import Journal, journals_of, watching
from ktbench.io.writing import Outputs
from tests.support import SMALL_SCHOOL, command, demo_frame, job, read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions and links")

MARGINAL = ["model=marginal", *SMALL_SCHOOL, "task.audit=0"]
COMMANDS = {
    "advise": ["advise", "data.path=answers.csv", "out=out"],
    "predict": ["predict", "run=run", "data.path=answers.csv", "out=out"],
    "report": ["report", "runs=run", "resamples=2", "out=out"],
    "reproduce": ["reproduce", "--config-dir", "configs", "table=mine", "out=out"],
    "evaluate": ["evaluate", "run=run", "data.path=answers.csv", "out=out"],
    "train": ["train", *MARGINAL, "hydra.run.dir=out"],
    "sweep": ["train", "-m", *MARGINAL, "hydra.sweep.dir=out"],
    "search": ["train", "search=fm", *SMALL_SCHOOL, "hydra.sweep.dir=out"],
}
TABLE = """{title: Mine, cost: none, metrics: [auc], rows: {one: {label: One, train: [model=marginal,
    data.learners=30, data.answers=20]}}}"""


@pytest.fixture(scope="module")
def _prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    demo_frame(12, 12, seed=2).to_csv(folder / "answers.csv", index=False)
    (folder / "configs/table").mkdir(parents=True)
    (folder / "configs/table/mine.yaml").write_text(TABLE)
    train(folder / "run", *MARGINAL)
    return folder


@pytest.fixture(autouse=True)
def _with_a_run(_prepared, tmp_path):
    shutil.copytree(_prepared, tmp_path, dirs_exist_ok=True)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.suffix != ".lock" != path.name}


def mine(name, text="my own work"):
    path = Path("out", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("verb", "name"),
    [
        *(("advise", name) for name in ("items.csv", "class.html")),
        *(("predict", name) for name in ("predictions.csv", "mastery.csv")),
        *(("report", name) for name in ("paper.tex", "report.html")),
        ("reproduce", "mine.md"),
        *(("evaluate", name) for name in ("panels.json", "tables/slices.csv")),
        *(("train", name) for name in ("run.json", "train.log", "checkpoints/model.ckpt")),
        ("sweep", "multirun.yaml"),
        *(("search", name) for name in ("search.json", "search.db", "optimization_results.yaml")),
    ],
)
def test_a_users_file_is_refused_before_anything_is_written(verb, name):
    path = mine(name)
    assert Path(name).parts[0] in refuse(*COMMANDS[verb])
    assert contents("out") == {path: b"my own work"}


@pytest.mark.parametrize(
    ("verb", "name"),
    [
        *[("advise", "next.csv"), ("predict", "mastery.csv"), ("report", "paper.tex")],
        *[("reproduce", "mine.tex"), ("sweep", "multirun.yaml")],
    ],
)
def test_a_command_can_be_repeated_until_one_of_its_files_is_edited(verb, name):
    notes = mine("notes.txt")
    succeed(*COMMANDS[verb])
    succeed(*COMMANDS[verb])
    mine(name, Path("out", name).read_text("utf-8").encode("ascii", "ignore").decode() + "# mine\n")
    before = contents("out")
    assert "has been edited" in refuse(*COMMANDS[verb])
    assert contents("out") == before and notes.read_text() == "my own work"


def test_one_command_does_not_replace_anothers_file_or_its_own_input():
    succeed(*COMMANDS["advise"])
    assert "was written by ktbench advise" in refuse(*COMMANDS["predict"])
    succeed(*COMMANDS["predict"], "mastery=none")
    again = ["predict", "run=run", "data.path=out/predictions.csv", "mastery=none", "out=out"]
    assert "is an input" in refuse(*again)


def test_a_write_that_was_killed_or_an_edit_during_the_work_loses_nothing(monkeypatch):
    outputs = Outputs(Path("out"), "a test")
    outputs.save_text("a.txt", "first")

    def killed_before_the_file(new, old):
        if old.name == "a.txt":
            raise KeyboardInterrupt
        new.replace(old)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ktbench.io.writing.replace_file", killed_before_the_file)
        outputs.save_text("a.txt", "second")
    outputs.save_text("a.txt", "third")
    with pytest.raises(ktbench.InputError, match="edited"), outputs.writing("a.txt") as path:
        path.write_text("fourth")
        mine("a.txt")
    assert Path("out/a.txt").read_text() == "my own work"


def test_mending_a_run_leaves_the_users_tables_and_edits():
    Path("run/tables/mine.csv").write_text("no line end")
    assert "already finished" in succeed("train", "resume=run").out
    Path("run/metrics.json").write_text("")
    edited = Path("run/tables/slices.csv")
    edited.write_text("my,notes\n")
    assert "slices.csv has been edited" in refuse("train", "resume=run")
    edited.rename("notes.csv")
    succeed("train", "resume=run")
    assert Path("run/tables/mine.csv").read_text() == "no line end"


@pytest.mark.parametrize("ending", ["\n", ""])
def test_deleting_the_last_line_of_a_config_is_an_edit(ending):
    train("bkt", "model=bkt", *SMALL_SCHOOL, "model.max_slip=0.05")
    config = Path("bkt/config.yaml")
    *lines, last = config.read_text("utf-8").splitlines()
    assert last == "  max_slip: 0.05"
    config.write_text(edit := "\n".join(lines) + ending, "utf-8")
    succeed("train", "repeat=bkt", "hydra.run.dir=again")
    assert config.read_text("utf-8") == edit and ktbench.load("again").model.max_slip > 0.05


def test_the_edited_config_of_a_failed_run_stays():
    arguments = ["train", "model=marginal", "data=file", "hydra.run.dir=out"]
    refuse(*arguments, "data.path=absent.csv")
    text = Path("out/config.yaml").read_text().replace("absent.csv", "answers.csv  # found it")
    mine("config.yaml", text)
    assert "has been edited" in refuse(*arguments, "data.path=other.csv")
    succeed("train", "resume=out")
    assert Path("out/config.yaml").read_text() == text


@pytest.mark.parametrize("name", ["history.csv", "report.html", "tables/slices.csv"])
def test_a_users_file_in_a_failed_run_stays(name):
    arguments = ["train", "model=marginal", "data=file", "hydra.run.dir=out"]
    refuse(*arguments, "data.path=absent.csv")
    path = mine(name)
    said = command(*arguments, "data.path=answers.csv")
    assert said.code == 2 and "rows read" not in said.err and path.read_text() == "my own work"


def test_a_search_that_was_refused_can_be_repeated():
    search = [*COMMANDS["search"], "hydra.sweeper.n_trials=1", "trainer.max_epochs=1"]
    refuse(*search, "test=true")
    succeed(*search)


def test_a_roster_replaces_only_a_roster_or_an_empty_file():
    roster = ktbench.Roster()
    for other in ("answers.csv", "run/model/state.npz"):
        before = Path(other).read_bytes()
        with pytest.raises(ktbench.InputError, match="would be overwritten"):
            roster.save(other)
        assert Path(other).read_bytes() == before
    Path("class.roster").touch()
    ktbench.Roster().save("class.roster")
    roster.record("ann", True, "q1")
    roster.save("class.roster")
    assert len(ktbench.Roster.load("class.roster").mastery()) == 1


@posix_only
def test_a_replaced_file_keeps_its_permissions_and_its_links():
    roster, file = ktbench.Roster(), Path("class.roster")
    roster.save(file)
    Path("link").symlink_to(file)
    roster.record("ann", True, "q1")
    for mode in (0o600, 0o664):
        file.chmod(mode)
        roster.save("link")
        assert file.stat().st_mode & 0o777 == mode
    assert Path("link").is_symlink() and len(ktbench.Roster.load(file).mastery()) == 1


def test_two_commands_on_one_sweep_each_hear_only_their_own_jobs(capsys):
    first, second = (journals_of(Path("out"), name) for name in ("first", "second"))
    with watching(first, 1):
        Journal.of(first, 0).say("from the first")
        with watching(second, 1):
            Journal.of(second, 0).say("from the second")
        assert Journal.of(first, 0).facts() == {"line": "from the first"}
    said = capsys.readouterr().out
    assert said.count("from the first") == said.count("from the second") == 1


def test_a_repeated_sweep_waits_for_a_job_that_another_command_is_running():
    succeed(*COMMANDS["sweep"])
    record = job(0, "out") / "run.json"
    finished = record.read_text()
    record.write_text(finished.replace('"finished"', '"running"'))

    def run_the_job():
        with (
            FileLock(f"out/.ktbench/{record.parent.name}.lock"),
            FileLock(record.with_name(".lock")),
        ):
            begun.set()
            while "Waiting" not in getattr(sys.stdout, "getvalue", str)() and not ended.is_set():
                time.sleep(0.02)
            record.write_text(finished)

    begun, ended, other = threading.Event(), threading.Event(), threading.Thread(target=run_the_job)
    other.start()
    begun.wait()
    said = command(*COMMANDS["sweep"])
    ended.set()
    other.join()
    assert said.code == 0 and "already done" in said.out and "FAILED" not in said.out
    assert read_json(record)["status"] == "finished"
