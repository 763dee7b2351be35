"""Where a new setting changes a model by default, a run of 0.1.0 goes on without it."""

import pandas as pd
import pytest

import ktbench
from tests.release.test_run_folders import assert_same_scores, scores_of
from tests.release.usage import command
from tests.tracing.test_mastery import moves


@pytest.mark.parametrize("run", ["hybrid", "gbdt", "ensemble"])
def test_an_old_run_is_repeated_with_its_own_features(run):
    command("train", f"repeat=runs/{run}", "hydra.run.dir=again")
    assert_same_scores(scores_of("again"), scores_of(f"runs/{run}"), 1e-3)
    model = ktbench.load("again").model
    for member in getattr(model, "members", {run: model}).values():
        assert member.features_.summaries is None and getattr(member, "epochs", None) is None


@pytest.mark.parametrize("run", ["dkt", "fm", "ensemble", "row_split"])
def test_a_model_with_no_saved_baseline_has_a_mastery_that_follows_the_answers(run):
    answers = pd.read_csv("answers.csv").head(25)
    assert (moves(ktbench.load(f"runs/{run}"), answers, "probability") > 0).all()
