"""Each model beats a simpler rule, and the same check fails once the model is broken."""

import pytest

import ktbench
from tests.contract.floors import scored_rows
from tests.contract.models import every_model, rules_of, these_models
from tests.support import train

# A model of each base class that uses what it knows of a learner.
TOLD_OF_THE_LEARNER = ("dkt", "sakt", "fm", "bkt", "gbdt", "live", "dgkt", "need_logistic", "focor")
# A model of each task, and trees, which go on ranking well when they have all but stopped learning.
NOT_LEARNING = {
    "dkt": ["model.lr=1e-9", "task.audit=0"],
    "gbdt": ["model.lr=1e-9", "task.audit=0", "model.trees=100"],
    "dgkt": ["model.lr=1e-9", "task.audit=0"],
    "cseal": ["model.lr=1e-9"],
    "focor": ["model.classifier.lr=1e-9"],
}


@every_model(but=("need_majority", "random_path", "one_skill"))  # nothing is simpler than these
def test_beats_the_rule_below_it(run, model, trained):
    assert rules_of(model).shortfalls(scored_rows(run), model, trained) == []


@these_models(TOLD_OF_THE_LEARNER)
def test_falls_short_when_it_is_told_nothing_of_the_learner(run, model, trained):
    rules, rows = rules_of(model), scored_rows(run)
    blanked = rows.assign(probability=rules.without_history(ktbench.load(run), rows))
    shortfalls = rules.shortfalls(blanked, model, trained)
    assert any(each.startswith("AUC") for each in shortfalls)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("model", NOT_LEARNING)
def test_falls_short_with_learning_switched_off(model, trained, tmp_path):
    rules, run = rules_of(model), tmp_path / "run"
    train(run, f"model={model}", *rules.overrides(model), *NOT_LEARNING[model])
    assert rules.shortfalls(scored_rows(run), model, trained) != []
