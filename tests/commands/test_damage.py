"""Every file of a run folder, emptied and cut short, and a disk that fills."""

import shutil
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import ktbench
from ktbench.core.run import Run
from ktbench.storage.damage import set_aside_damaged_search
from tests.commands.test_resume import interrupt
from tests.support import command, demo_frame, job, read_json, refuse, succeed, train

SCHOOL = ["data.learners=30", "data.answers=15", "task.audit=0"]
DKT = ["model=dkt", *SCHOOL, "trainer.max_epochs=3", "trainer.patience=null"]
FOCOR = [
    *("model=focor", "data=university", "data.student_count=60", "data.course_count=20"),
    *("data.programmes=2", "task.baselines=[]", "task.compare_protected=false", "model.crosses=1"),
    *("model.woe_folds=2", "model.selector.max_generations=3", "model.selector.children=2"),
    "model.selector.trees=2",
]
SHARES = (0, 0.6)  # of a file that is left


@pytest.fixture(autouse=True)
def _with_a_plain_report(monkeypatch):
    """Drawing its figures would take most of the time."""
    monkeypatch.setattr(ktbench.Result, "report", lambda _: "<html><p>A report.</p></html>\n")


def cut(path, share=0):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(len(content) * share)].rstrip(b"\n"))


def files_of(run):
    """All but the log, which nothing reads, and the lock and the spare copies, which are hidden."""
    paths = [path for path in Path(run).rglob("[!.]*") if path.is_file()]
    return sorted(path.relative_to(run) for path in paths if path.name != "train.log")


def damaged_copy(run, names, share):
    shutil.rmtree("copy", ignore_errors=True)
    shutil.copytree(run, "copy")
    for name in names:
        cut(Path("copy", name), share)


def history(run):
    return pd.read_csv(f"{run}/history.csv").drop(columns="seconds", errors="ignore")


@pytest.mark.parametrize(
    ("arguments", "pattern", "count"),
    [(DKT, "*", 4), (FOCOR, "*.ckpt", 1)],  # the other three files are read by the same code
    ids=["epochs", "generations"],
)
def test_an_interrupted_run_names_the_file_and_ends_as_an_unbroken_one(
    arguments, pattern, count, monkeypatch
):
    expected = train("whole", *arguments)
    interrupt(monkeypatch, *arguments, "hydra.run.dir=broken")
    names = [name for name in files_of("broken") if name.match(pattern)]
    assert len(names) == count
    for name, share in product(names, SHARES):
        damaged_copy("broken", [name], share)
        assert name.name in succeed("train", "resume=copy").err
        assert read_json("copy/metrics.json") == expected
        pd.testing.assert_frame_equal(history("copy"), history("whole"))


def test_a_finished_run_is_mended_without_training_again():
    expected = train("whole", *DKT)
    spared = [Path("config.yaml"), Path("run.json")]
    results = [name for name in files_of("whole") if name.suffix != ".ckpt" and name not in spared]
    assert len(results) >= 8
    for names, share in product([spared, results], SHARES):
        damaged_copy("whole", names, share)
        told = succeed("train", "resume=copy").err
        assert "epoch" not in told and read_json("copy/metrics.json") == expected
        for name in names:
            assert name.name in told
            if name.name not in ("run.json", "state.npz"):  # which hold times
                assert Path("copy", name).read_bytes() == Path("whole", name).read_bytes()


def test_whatever_reads_a_run_names_the_damaged_file_or_does_without_it():
    train("whole", "model=live", *SCHOOL)
    demo_frame(6, 8).to_csv("new.csv", index=False)
    for name, share in product(files_of("whole"), SHARES):
        damaged_copy("whole", [name], share)
        if name.parent.name == "model":
            for verb in ("predict", "evaluate"):
                assert name.name in refuse(verb, "run=copy", "data.path=new.csv")
            assert name.name in refuse("advise", "need=copy", "data.path=new.csv")
            for load in (ktbench.load, ktbench.Roster.load):
                with pytest.raises(ktbench.InputError, match=f"{name.name} is damaged"):
                    load("copy")
        else:
            assert len(ktbench.load("copy").predict(pd.read_csv("new.csv")))
        if name.name in ("run.json", "config.yaml", "metrics.json", "predictions.parquet"):
            said = succeed("report", "runs=copy", "out=out", "resamples=2")
            assert name.name in said.err + Path("out/report.md").read_text(encoding="utf-8")


def test_a_repeated_sweep_mends_its_damaged_jobs_and_leaves_the_rest():
    sweep = ["train", "-m", "model=marginal", *SCHOOL, "seed=0,1,2", "hydra.sweep.dir=sweep"]
    succeed(*sweep)
    expected = read_json(job(0) / "metrics.json")
    cut(job(0) / "metrics.json")
    cut(job(1) / "run.json", 0.5)
    said = succeed(*sweep)
    assert said.out.count("already done") == 2 and "metrics.json" in said.out + said.err
    assert read_json(job(0) / "metrics.json") == expected
    assert len(list(Path("sweep").glob("*/run.json"))) == 3


def test_a_search_goes_on_without_its_damaged_files():
    search = ["train", "search=fm", *SCHOOL, "trainer.max_epochs=1", "hydra.sweeper.n_trials=1"]
    succeed(*search, "hydra.sweep.dir=search")
    set_aside_damaged_search(Path("search"))
    assert not list(Path("search").glob("*.damaged"))
    first = Path(job(0, "search") / "run.json").read_bytes()
    cut("search/search.json")
    cut("search/search.db", 0.6)
    said = succeed(*search, "hydra.sweep.dir=search")
    assert "search.json is damaged" in said.err and "search.db is damaged" in said.err
    assert "Best trial" in said.out and read_json("search/search.json")["model"] == "fm"
    assert Path(job(0, "search") / "run.json").read_bytes() == first


@pytest.mark.parametrize("name", ["config.yaml", "run.json"])
def test_with_no_spare_copy_the_first_command_goes_on(name, monkeypatch):
    interrupt(monkeypatch, *DKT, "hydra.run.dir=run")
    cut(f"run/.{name}.spare")
    cut(f"run/{name}", 0.3)
    assert f"{name} is damaged" in refuse("train", "resume=run")
    assert "other settings" in refuse("train", *DKT, "seed=1", "hydra.run.dir=run")
    told = succeed("train", *DKT, "hydra.run.dir=run").err
    assert name in told and "epoch 3" in told and "epoch 2" not in told


def test_an_edited_config_is_not_taken_for_a_damaged_one():
    train("run", "model=marginal", *SCHOOL)
    text = Path("run/config.yaml").read_text(encoding="utf-8").replace("seed: 0", "seed: 7", 1)
    Path("run/config.yaml").write_text(text.rstrip(), encoding="utf-8")
    train("again", "repeat=run")
    assert read_json("again/run.json")["seed"] == 7


def test_a_finished_run_that_cannot_be_mended_stays_as_it_was():
    demo_frame(30, 15).to_csv("log.csv", index=False)
    train("run", "model=marginal", "data=file", "data.path=log.csv", "task.audit=0")
    cut("run/report.html", 0.5)
    before = {name: Path("run", name).read_bytes() for name in files_of("run")}
    assert "other settings" in refuse("train", *DKT, "hydra.run.dir=run")
    Path("log.csv").unlink()
    assert "no file" in refuse("train", "resume=run")
    assert {name: Path("run", name).read_bytes() for name in files_of("run")} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["train.log", ".predictions.parquet.partial"])
def test_a_write_to_a_full_disk_gives_no_traceback(name):
    Path("run").mkdir()
    Path("run", name).symlink_to("/dev/full")
    result = command("train", *DKT, "hydra.run.dir=run")
    assert "Traceback" not in result.err and (result.code == 0 or "No space left" in result.err)
    succeed("train", "resume=run")


def test_a_stage_may_have_any_name(tmp_path):
    run = Run(tmp_path).at('a/b:c*"d')
    run.save_checkpoint([1])
    (path,) = (tmp_path / "checkpoints").iterdir()
    assert not set(path.name) & set('/:*"') and run.load_checkpoint() == [1]
