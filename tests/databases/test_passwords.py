"""A password opens the database, and is then found in no file and no output."""

import os
import traceback
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml

import ktbench
from ktbench.passwords import secrets_for, takes_addresses
from tests.postgres import PASSWORD, PASSWORD_ENDS, USER
from tests.support import command, read_json, refuse, succeed

ALL = "select * from answers"
QUERY = f"data.query={ALL}"
QUICK = ["model=marginal", "task.audit=0"]
WRONG = "-".join(PASSWORD_ENDS)


def everything_in(folder):
    for path in Path(folder).rglob("*"):
        yield path, path.name.encode()
        if path.is_file():
            yield path, path.read_bytes()
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    yield from ((path / name, archive.read(name)) for name in archive.namelist())


def assert_no_password(*outputs, folder="out"):
    contents = [*everything_in(folder), *((each, str(each).encode()) for each in outputs)]
    assert contents
    ends = [end.encode() for end in PASSWORD_ENDS]
    assert [where for where, content in contents if any(end in content for end in ends)] == []
    assert "KTBENCH_PASSWORDS" not in os.environ


def own_config(path):
    Path("mine/data").mkdir(parents=True)
    config = {"defaults": ["file"], "path": path, "query": ALL}
    Path("mine/data/school.yaml").write_text(yaml.safe_dump(config))
    return ["--config-dir", "mine", "data=school"]


@pytest.mark.parametrize(
    ("given", "left", "password"),
    [
        ("postgres://u:p%40%25@h/d?sslmode=require", "postgres://u@h/d?sslmode=require", "p@%"),
        ("postgresql://u:a@b/c?d=e#f,'@h:1,g:2/d", "postgresql://u@h:1,g:2/d", "a@b/c?d=e#f,'"),
        ("postgresql://h/d?password=a@b&c=d&user=u@x", "postgresql://h/d?user=u@x", "a@b&c=d"),
        ("postgresql://[::1]:1/d?sslpassword=k&password=p", "postgresql://[::1]:1/d", "p"),
        ("postgresql+psycopg2://:p@/d?host=/run", "postgresql+psycopg2://@/d?host=/run", "p"),
        (Path("postgresql://u:p@h/d"), "postgresql://u@h/d", "p"),
        ("postgresql://u@h:5432/d", "postgresql://u@h:5432/d", None),
        ("https://u:p@h/a.csv", "https://u:p@h/a.csv", None),
    ],
)
def test_an_address_and_its_password_are_parted(given, left, password):
    found = takes_addresses(lambda address: (address, secrets_for(address).get("password")))
    assert found(given) == (left, password)
    assert secrets_for(left) == {}


def test_each_address_of_a_list_keeps_its_own_password():
    @takes_addresses
    def found(argument):
        return argument, [secrets_for(f"postgres://{host}/d")["password"] for host in ("u@h", "g")]

    assert found("data.folds=['postgres://u:a,b@h/d','postgres://g/d?password=c']") == (
        "data.folds=['postgres://u@h/d','postgres://g/d']",
        ["a,b", "c"],
    )


@pytest.mark.usefixtures("no_figures")
def test_every_command(school, monkeypatch):
    monkeypatch.setenv("SCHOOL", school.url)
    monkeypatch.setenv("WORD", PASSWORD)
    as_parameter = f"{school.address()}?password={quote(PASSWORD)}&sslmode=disable"
    commands = [
        (
            school.address(PASSWORD),
            "train",
            "model=dkt",
            "trainer.max_epochs=1",
            "task.audit=0",
            "data=file",
        ),
        (as_parameter, "evaluate", "run=out/train", "out=out/evaluate"),
        ("${oc.env:SCHOOL}", "predict", "run=out/train", "out=out/predict"),
        (school.address("${oc.env:WORD}"), "advise", "out=out/advise"),
        (f"'{as_parameter}'", "data"),
    ]
    results = [
        succeed(*rest, f"data.path={path}", QUERY, *["hydra.run.dir=out/train"] * ("train" in rest))
        for path, *rest in commands
    ]
    results.append(succeed("report", "runs=out", "out=out/report", "resamples=10"))
    assert read_json("out/train/run.json")["data"]["name"] == school.address()
    assert list(Path("out/train/checkpoints").iterdir())
    assert_no_password(*results)


@pytest.mark.usefixtures("no_figures")
def test_a_run_is_repeated_with_the_password_of_the_environment(school, monkeypatch):
    succeed("train", *QUICK, "data=file", f"data.path={school.url}", QUERY, "hydra.run.dir=out/a")
    assert "PGPASSWORD" in refuse("train", "repeat=out/a", "hydra.run.dir=out/b")
    with monkeypatch.context() as patch:
        patch.setenv("PGPASSWORD", PASSWORD)
        resumed = succeed("train", "resume=out/b")
    passwords = Path(os.environ["PGPASSFILE"])
    passwords.write_text("*:*:*:*:" + PASSWORD.replace(":", r"\:"), encoding="utf-8")
    passwords.chmod(0o600)
    repeated = succeed("train", "repeat=out/a", "hydra.run.dir=out/c")
    assert len({read_json(f"out/{run}/metrics.json")["test"]["auc"] for run in "abc"}) == 1
    assert_no_password(resumed, repeated)


@pytest.mark.parametrize(
    "arguments",
    [
        "train data=file data.path={wrong} hydra.run.dir=out",
        "train -m data=file data.path={wrong},{wrong}2 hydra.sweep.dir=out",
        "train data=file data.path={url} data.query=select(nothing) hydra.run.dir=out",
        "train data.path={url}",
        "train data=file data.pth={url}?sslmode=disable",
        "train data={url}",
        "train seed={url}",
        "train {url}",
        "{url}",
        "data data.path={url}?colour=red",
        "data data=sequences data.path={url}",
        "data data.path={other}",
        "data data.path=jdbc:{url}",
        "data data.path=host=127.0.0.1\tpassword=" + WRONG,
        f"data data.path=teacher:{WRONG}@127.0.0.1/school",
        "predict run={url}",
    ],
)
def test_a_refusal(school, arguments):
    addresses = {"url": school.url, "wrong": school.address(WRONG)}
    addresses["other"] = school.url.replace("postgresql", "mysql")
    result = command(*arguments.format(**addresses).split(" "))
    assert result.code == 2
    assert_no_password(result, folder=".")


@pytest.mark.parametrize(
    ("flags", "is_written"), [("--info=config", True), ("--cfg job --resolve", False)]
)
def test_hydra_shows_a_config_without_it(school, monkeypatch, flags, is_written):
    with monkeypatch.context() as patch:
        patch.setenv("SCHOOL", school.url)
        config = own_config(school.url if is_written else "${oc.env:SCHOOL}")
        result = succeed("data", *config, *flags.split())
    assert school.address() in result.out
    assert_no_password(result)


def test_a_sweep_in_other_processes(school, capfd):
    """The worker reads one address from a config file, and inherits the password of another."""
    bank = school.new_database()
    bank.execute("create table bank (item text, skill text)")
    with bank.connect() as connection:
        rows = school.execute("select item, min(skill) from questions group by 1")
        connection.cursor().executemany("insert into bank values (%s, %s)", rows)
    items = f"postgres://127.0.0.1:{bank.port}/{bank.name}?user={USER}&password={quote(PASSWORD)}"
    sweep = ["-m", *QUICK, "hydra/launcher=submitit_local", "hydra.sweep.dir=out"]
    result = succeed("train", *own_config(school.url), f"data.items={items}", *sweep)
    assert school.address() in Path("out/multirun.yaml").read_text()
    assert list(Path("out").rglob("*_result.pkl"))
    assert_no_password(result, capfd.readouterr())


@pytest.mark.usefixtures("no_figures")
def test_a_table_is_run_again_when_its_rows_change(school):
    school.execute("create table growing as select * from answers")
    data = ["data=file", f"data.path={school.url}", "data.query=select *, 1 as one from growing"]
    table = {
        "title": "Mine",
        "cost": "none",
        "common": data,
        "rows": {"a": {"label": "A", "train": QUICK}},
    }
    table["rows"]["a"]["folds"] = [0]
    Path("mine/table").mkdir(parents=True)
    Path("mine/table/mine.yaml").write_text(yaml.safe_dump(table | {"metrics": ["auc"]}))
    reproduce = ["reproduce", "--config-dir", "mine", "table=mine", "out=out"]
    try:
        results = [succeed(*reproduce), succeed(*reproduce)]
        school.execute("update growing set correct = 1 - correct")
        results.append(succeed(*reproduce))
    finally:
        school.execute("drop table growing")
    assert ["already done" in each.out for each in results] == [False, True, False]
    assert_no_password(*results)


@pytest.mark.usefixtures("no_figures")
def test_in_python(school, caplog):
    caplog.set_level("INFO")
    caplog.set_level("DEBUG", "psycopg")
    result = ktbench.train("marginal", school.url, {"data.query": ALL}, out="out/run")
    evaluation = result.predictor.evaluate(school.url, {"query": ALL})
    evaluation.save("out/evaluation")
    result.predictor.predict(school.url, {"query": ALL})
    roster = ktbench.Roster()
    roster.record_log(school.url, {"query": ALL})
    roster.save("out/roster")
    with pytest.raises(ktbench.InputError, match="password authentication failed") as refusal:
        ktbench.read(school.address(WRONG))
    with pytest.raises(ktbench.InputError, match="no password supplied"):
        ktbench.read(school.address())  # no call's password outlives it
    trace = traceback.format_exception(refusal.value)
    assert_no_password(vars(result), vars(evaluation), caplog.text, trace)
