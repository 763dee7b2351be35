"""Make the stored files of tests/release_0_2 with release 0.2.0, all from simulated data.

    git worktree add ../ktbench-0.2.0 9cfb2b6
    python scripts/pin_release_0_2.py ../ktbench-0.2.0

The files are committed, so this is only a record of how they were made.
"""

import logging
import os
import re
import shlex
import shutil
import sys
import tempfile
import zipfile
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

ROOT, RELEASE = Path(__file__).resolve().parent.parent, Path(sys.argv[1]).resolve()
PINS = ROOT / "tests" / "release_0_2"
sys.path.insert(0, str(RELEASE))
sys.dont_write_bytecode = True


def module_at(path: Path) -> ModuleType:
    spec = spec_from_file_location(path.stem, path)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


first = module_at(RELEASE / "scripts" / "pin_release.py")  # its helpers make tiny runs
own = module_at(PINS / "usage.py")
first.PINS, ktbench, pd, usage = PINS, first.ktbench, first.pd, first.usage

NEW_MODELS = ["das3h", "dimkt", "hybrid_wide", "live", "lpkt", "one_skill", "qikt", "rekt"]
# These were in 0.1.0 too, but are saved in another format or with other features.
SAVED_ANEW = ["dkt", "bkt", "gbdt", "hybrid", "ensemble", "dgkt", "cseal", "focor"]
UNTIDY = ["data=file", "data.path=untidy.csv"]
SPLITS = {
    "live_by_time": ["model=live", *usage.LOG, "task.split=time"],
    "by_item": ["model=marginal", *usage.LOG, "task.split=item", "data.fold=4"],
    "untidy": ["model=marginal", *UNTIDY],
    "untidy_by_item": ["model=marginal", *UNTIDY, "task.split=item"],
    "other_script": [
        *("model=popularity", "data=enrolments", "data.path=taken_greek.csv"),
        "data.courses=courses.csv",
    ],
}


def write_untidy_data() -> None:
    """Ids outside ASCII, joined skills, a few exact copies and a few rows with no time."""
    log = pd.read_csv("answers.csv")[["learner", "item", "skill", "correct", "time"]]
    log["learner"] = log["learner"].str.replace("learner", "μαθητής")
    log.loc[[70, 170, 270], "time"] = None
    pd.concat([log, log.iloc[[5, 500, 900]]]).to_csv("untidy.csv", index=False)
    taken = pd.read_csv("taken.csv")
    taken["student"] = "φοιτητής " + taken["student"]
    taken.to_csv("taken_greek.csv", index=False)


def store_tables(name: str, tables: dict) -> None:
    Path("expected", name).mkdir(parents=True)
    for title, table in tables.items():
        table = usage.comparable(title, table)
        table.to_csv(f"expected/{name}/{title}.csv", index=False, float_format="%.7f")


def pin_model(name: str) -> dict:
    task, data, arguments = first.tiny(name, [f"model={name}"])
    usage.command(*arguments, f"hydra.run.dir=runs/{name}")
    store_tables(name, usage.predicted(f"runs/{name}", task))
    usage.command("evaluate", f"run=runs/{name}", *data, f"out=scratch/{name}")
    evaluated = usage.scores(usage.read_json(f"scratch/{name}/metrics.json")["test"])
    return {"task": task, "data": data, "evaluated": evaluated}


def pin_roster() -> None:
    roster = ktbench.Roster()
    roster.record_log(pd.read_csv("answers.csv").head(400), data=own.SEPARATOR)
    roster.save("class.roster")
    store_tables("roster", own.roster_tables(ktbench.Roster.load("class.roster")))
    store_tables("roster_of_run", own.roster_tables(ktbench.Roster.load("runs/live")))


def documented_commands() -> list[str]:
    """Those of the first release's kinds, and `advise`."""
    lines = first.documented_commands()
    for page in [RELEASE / "README.md", RELEASE / "docs" / "teachers.md"]:
        lines += re.findall(r"ktbench (advise [^`\n]*=[^`\n]*)", page.read_text())
    return list(dict.fromkeys(shlex.join(shlex.split(line)) for line in lines))


def main() -> None:
    assert Path(ktbench.__file__).is_relative_to(RELEASE) and ktbench.__version__ == "0.2.0"
    logging.lastResort = logging.NullHandler()  # the new input has unknown ids on purpose
    os.chdir(tempfile.mkdtemp())
    shutil.copytree(RELEASE / "docs", "docs", ignore=shutil.ignore_patterns("*.png"))
    for path in RELEASE.glob("tests/release/archives/*.zip"):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(members=[name for name in archive.namelist() if "/" not in name])
    write_untidy_data()
    first.store("commands", documented_commands())
    first.store("runs", {name: pin_model(name) for name in NEW_MODELS + SAVED_ANEW})
    for name, arguments in SPLITS.items():
        usage.command("train", *arguments, f"hydra.run.dir=runs/{name}")
    first.store("interrupted", {"hybrid": first.pin_interrupted("hybrid", "model")})
    pin_roster()
    usage.command(*usage.SWEEP)
    for spare in list(Path().rglob(".run.json.spare")):  # made again once its paths are gone
        spare.unlink()
    first.tidy()
    for record in list(Path().rglob("run.json")):
        shutil.copy(record, record.with_name(".run.json.spare"))
    first.pack()


if __name__ == "__main__":
    main()
