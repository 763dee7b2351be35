"""Search ranges, the trials that cover them, and the rule of pruning."""

from typing import ClassVar

import numpy as np
import pytest

from ktbench import InputError, Range
from ktbench.component import Component, build, settings_of
from ktbench.config_files import compose, options, with_settings
from ktbench.core.model import Model
from ktbench.core.search import Pruner, SearchSpace

# These have only a budget, or choose their one setting themselves.
WITHOUT_RANGES = {"mcs10", "mcs50", "one_skill", "random_path", "need_logistic"}


class Part(Component):
    depth: int = 3
    search_ranges: ClassVar = {"depth": Range(1, 9)}


class Whole(Component):
    part: Part
    rate: float = 0.5
    kind: str = "c"
    limit: int | None = None
    search_ranges: ClassVar = {
        "rate": Range(0.001, 0.1, log=True),
        "kind": ["a", "b"],
        "limit": [1, 2],
    }


def test_trials_begin_with_the_defaults_and_cover_each_range():
    space = SearchSpace.of(Whole(part=Part()))
    trials = space.trials(33)
    assert trials[0] == {"model.rate": 0.5, "model.kind": "c", "model.part.depth": 3}
    assert trials[:5] == space.trials(5)
    assert {each["model.kind"] for each in trials} == {"a", "b", "c"}
    assert {each["model.part.depth"] for each in trials} == set(range(1, 10))
    rates = np.log([each["model.rate"] for each in trials[1:]])
    counts = np.histogram(rates, 4, np.log([0.001, 0.5]))[0]
    assert counts.sum() == 32 and counts.min() >= 7


def test_a_small_space_gives_each_point_once():
    space = SearchSpace.of(Whole(part=Part()), fixed=["model.rate", "model.part.depth"])
    assert sorted(each["model.kind"] for each in space.trials(20)) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("ranges", "message"), [({"dept": [1]}, "Did you mean 'depth'"), ({"depth": (1, 2)}, "list of")]
)
def test_wrong_ranges_are_named(ranges, message, monkeypatch):
    monkeypatch.setattr(Part, "search_ranges", ranges)
    with pytest.raises(InputError, match=message):
        SearchSpace.of(Part())
    with pytest.raises(InputError, match="low must be"):
        Range(0, 1, log=True)


@pytest.mark.parametrize("name", options("model"))
def test_every_model_has_ranges_and_accepts_their_points(name):
    config = compose({"model": name}, {})[0]
    model = build(config["model"], Model, "model")
    space = SearchSpace.of(model)
    assert space.ranges or name in WITHOUT_RANGES or not settings_of(model)
    for trial in space.trials(8):
        tried = build(with_settings(config, trial)["model"], Model, "model")
        assert SearchSpace.of(tried).defaults == trial


def history(*scores):
    return [{"valid": each} for each in scores]


@pytest.mark.parametrize(
    ("scores", "is_hopeless"),
    [
        ((0.1,), False),  # too early to tell
        ((0.5, 0.65), True),  # ahead of the first trial, but that is not the best
        ((0.5, 0.6998), False),  # a tie
        ((0.71, 0.6), False),  # its best epoch counts
        ((0.5, None, 0.72), False),  # an epoch that was not validated does not
        ((0.7, 0.7, 0.8, 0.8, 0.85), True),  # past the leader's end
    ],
)
def test_a_trial_is_hopeless_when_behind_the_best_one_after_as_many_epochs(scores, is_hopeless):
    for sign in (1, -1):
        earlier = [history(*sign * np.array(each)) for each in ([0.5, 0.6], [0.6, 0.7, 0.8, 0.9])]
        own = history(*(each and sign * each for each in scores))
        assert Pruner.after("valid", sign, earlier).is_hopeless(own) == is_hopeless
        assert not Pruner.after("valid", sign, []).is_hopeless(own)
