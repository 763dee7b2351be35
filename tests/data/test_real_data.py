import gzip

import pytest

from ktbench.data.origin import Origin
from ktbench.data.splits import TEST
from tests.support import real_data, source, train


@pytest.mark.parametrize(
    ("name", "learners", "rows", "test_learners"),
    [
        ("assist2009", 4150, 325_589, 830),
        ("assist2015", 19_840, 683_801, 3968),
        ("assist2017", 1705, 941_502, 341),
        ("statics2011", 330, 186_642, 66),
        ("assist2015_pykt", 19_093, 682_797, 3818),
        ("assist2009_piech", 4217, 525_534, 856),
        ("simulated5", 4000, 200_000, 2000),
    ],
)
def test_the_catalogue(name, learners, rows, test_learners):
    real_data(name)
    data = source(name).load()
    assert (len(data.log.learner_names), data.origin.rows["answers"].read) == (learners, rows)
    assert (data.learner_parts() == TEST).sum() == test_learners


def test_dkt_on_assist2009():
    real_data("assist2009")
    assert (
        "Addition and Subtraction Integers" in (log := source("assist2009").load().log).skill_names
    )
    metrics = train("run", "model=dkt", "data=assist2009")
    assert (len(log), metrics["test"]["count"], metrics["leaks"]) == (274_561, 51_173, [])
    assert 0.745 < metrics["test"]["auc"] < 0.77


def test_fm_on_statics2011():
    real_data("statics2011")
    assert 0.812 < train("run", "model=fm", "data=statics2011")["test"]["auc"] < 0.85


@pytest.mark.parametrize(
    ("name", "layout", "settings"),
    [
        ("assist2009_raw_15_learners.csv", "assist2009_raw", {}),
        ("assist2009_raw_2_skills.csv", "assist2009_raw", {}),
        ("assist2009_behaviour.csv.gz", "file", {"skill_separator": "_"}),
        ("assist2017_raw_scattered.csv.gz", "assist2017_raw", {}),
        ("assist2017_affect.csv.gz", "file", {}),
        ("kddcup_steps.txt.gz", "datashop", {}),
        ("dbe_kt22_answers.csv.gz", "file", {"skill_separator": ";"}),
    ],
)
def test_every_row_of_a_sample_is_kept_merged_or_dropped(name, layout, settings):
    path = real_data(f"samples/{name}")
    data = source(layout, path=str(path), **settings).load()
    account = data.origin.rows["answers"]
    lines = (gzip.decompress if name.endswith(".gz") else bytes)(path.read_bytes()).splitlines()
    assert len(data.log) + account.merged + sum(account.dropped.values()) == len(lines) - 1


@pytest.mark.parametrize("name", ["dbe_kt22_relations.csv", "junyi_prerequisites.csv"])
def test_the_sample_graphs(name):
    path = real_data(f"samples/{name}")
    assert (
        len(source(graph=str(path)).prerequisites(Origin(name)))
        == len(path.read_bytes().splitlines()) - 1
    )
