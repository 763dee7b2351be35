import gzip

import pandas as pd
import pytest

from ktbench.data.folds import TEST
from ktbench.data.origin import Origin
from ktbench.evaluation.concepts import concept_recovery
from tests.support import real_data, source, train


@pytest.mark.parametrize(
    ("name", "learners", "rows", "test_learners", "answers", "right"),
    [
        ("assist2009", 4150, 325_589, 830, 274_561, 181_675),
        ("assist2015", 19_840, 683_801, 3968, 683_801, 500_379),
        ("assist2017", 1705, 941_502, 341, 941_498, 350_760),
        ("statics2011", 330, 186_642, 66, 186_642, 142_886),
        ("assist2015_pykt", 19_093, 682_797, 3818, 682_797, 500_126),
        ("assist2009_piech", 4217, 525_534, 856, 525_534, 357_085),
        ("simulated5", 4000, 200_000, 2000, 200_000, 121_560),
    ],
)
def test_the_catalogue(name, learners, rows, test_learners, answers, right):
    real_data(name)
    data = source(name).load()
    assert (len(data.learner_names), data.origin.rows["answers"].read) == (learners, rows)
    assert (data.learner_parts() == TEST).sum() == test_learners
    assert (len(data), data.correct.sum()) == (answers, right)
    assert "suspected_repeats" not in data.origin.leaks


@pytest.mark.parametrize("version", range(5))
def test_the_concepts_of_simulated5_are_the_clusters_of_its_correlated_answers(version):
    real_data(f"simulated5/naive_c5_q50_s4000_v{version}_info.txt")
    data = source("simulated5", version=version)
    log = data.load()
    answers = log.frame.assign(skill=log.skill_labels()).astype({"skill": "str"})
    together = answers.pivot(index="learner", columns="skill", values="correct").corr()
    edges = pd.DataFrame(
        (other, skill, value)
        for skill in together
        for other, value in together[skill].drop(skill).nlargest(5).items()
    ).set_axis(["from", "to", "influence"], axis=1)
    found = concept_recovery(edges, data.true_concepts())
    assert found["strongest edge"] == 1 and found["adjusted Rand index"] > 0.75


def test_shuffling_simulated5_changes_nothing_but_each_learners_order():
    def answers(shuffle):
        log = source("simulated5", shuffle=shuffle).load()
        frame = log.frame[["learner", "correct"]].assign(
            skill=log.skill_labels(), part=log.answer_parts()
        )
        return frame.astype("str")

    real_data("simulated5")
    published, shuffled = answers(False), answers(True)
    assert published.drop_duplicates("learner")["skill"].nunique() == 1
    assert shuffled.drop_duplicates("learner")["skill"].nunique() == 50
    assert len(published.merge(shuffled)) == len(shuffled) == 200_000


def test_dkt_on_assist2009():
    real_data("assist2009")
    assert "Addition and Subtraction Integers" in (log := source("assist2009").load()).skill_names
    metrics = train("run", "model=dkt", "data=assist2009")
    assert (len(log), metrics["test"]["count"], metrics["leaks"]) == (274_561, 51_173, [])
    assert 0.745 < metrics["test"]["auc"] < 0.77


def test_fm_on_statics2011():
    real_data("statics2011")
    assert 0.812 < train("run", "model=fm", "data=statics2011")["test"]["auc"] < 0.85


@pytest.mark.parametrize(
    ("name", "layout", "settings", "answers", "right"),
    [
        ("assist2009_raw_15_learners.csv", "assist2009_raw", {}, 1210, 818),
        ("assist2009_raw_2_skills.csv", "assist2009_raw", {}, 10_791, 8029),
        ("assist2009_behaviour.csv.gz", "file", {"skill_separator": "_"}, 283_104, 186_322),
        ("assist2017_raw_scattered.csv.gz", "assist2017_raw", {}, 9428, 3502),
        ("assist2017_affect.csv.gz", "file", {}, 842_462, 317_403),
        ("kddcup_steps.txt.gz", "datashop", {}, 18_219, 13_602),
        ("dbe_kt22_answers.csv.gz", "file", {"skill_separator": ";"}, 158_224, 120_972),
    ],
)
def test_every_row_of_a_sample_is_kept_merged_or_dropped(name, layout, settings, answers, right):
    path = real_data(f"samples/{name}")
    data = source(layout, path=str(path), **settings).load()
    account = data.origin.rows["answers"]
    lines = (gzip.decompress if name.endswith(".gz") else bytes)(path.read_bytes()).splitlines()
    assert len(data) + account.merged + sum(account.dropped.values()) == len(lines) - 1
    assert (len(data), data.correct.sum(), data.origin.leaks) == (answers, right, [])


@pytest.mark.parametrize("name", ["dbe_kt22_relations.csv", "junyi_prerequisites.csv"])
def test_the_sample_graphs(name):
    path = real_data(f"samples/{name}")
    assert (
        len(source(graph=str(path)).prerequisites(Origin(name)))
        == len(path.read_bytes().splitlines()) - 1
    )
