import pytest

import ktbench
from ktbench.tracing.models.sakt import SAKT
from tests.tracing import leaky

LEAKY = {
    "off by one": leaky.Momentum(ahead=1),
    "a few steps ahead": leaky.Momentum(ahead=4),
    "only the third ahead": leaky.ThirdAhead(),
    "a two-way LSTM": leaky.Recurrent(two_way=True),
    "a two-way LSTM of the questions alone": leaky.Recurrent(two_way=True, reads_answers=False),
    "attention with no mask": leaky.Unmasked(),
    "a statistic of the whole sequence": leaky.WholeSequence(),
    "the same row's hints": leaky.SameRowHints(),
    **{
        f"trees on {name}": leaky.Trees(feature=name, trees=10) for name in list(leaky.FEATURES)[1:]
    },
    **{
        how: leaky.Sly(how=how)
        for how in (
            *("faintly", "on the last answer", "on two skills"),
            *("whether the next agrees", "from other test learners"),
        )
    },
    "behind a cache": leaky.Cached(),
    "classmates, under a split by learner": leaky.Classmates(),
}
HONEST = {
    "a convolution": leaky.Momentum(),
    "an LSTM": leaky.Recurrent(),
    "attention": SAKT(),
    "trees": leaky.Trees(feature="honest", trees=10),
}


def leaks(model, **settings):
    small = {"data.learners": 60, "data.answers": 30, "trainer.max_epochs": 1}
    metrics = ktbench.train(model, "demo", small | settings).metrics
    assert (metrics["audit"]["moved"] > 0) == ("audit" in metrics["leaks"])
    return metrics["leaks"]


@pytest.mark.parametrize("name", LEAKY)
def test_a_leaky_model_is_marked(name):
    assert leaks(LEAKY[name]) == ["audit"]


@pytest.mark.parametrize("name", HONEST)
def test_its_honest_twin_is_not(name):
    assert leaks(HONEST[name]) == []


@pytest.mark.parametrize("setting", [{"task.split": "time"}, {"task.horizon": 3}])
def test_the_audit_works_under_other_protocols(setting):
    assert leaks(leaky.Momentum(ahead=1), **setting) == ["audit"]
    assert leaks(leaky.Momentum(), **setting) == []


def test_by_time_a_model_may_read_its_classmates_past_and_no_more():
    assert leaks(leaky.Classmates(), **{"task.split": "time"}) == []
    assert leaks(leaky.Classmates(slack=1), **{"task.split": "time"}) == ["audit"]


def test_by_time_a_sample_of_a_large_class_shows_the_same(monkeypatch):
    monkeypatch.setattr("ktbench.tracing.audit._MOST_ROWS", 300)
    test_by_time_a_model_may_read_its_classmates_past_and_no_more()
