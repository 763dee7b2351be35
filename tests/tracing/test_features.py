"""The vectorised history features against slow loops."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ktbench.tracing.examples import Codes
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.features.item_effects import Rasch
from ktbench.tracing.features.sparse import BLOCKS, SparseFeatures
from tests.support import demo_frame, refuse, source, succeed
from tests.tracing.support import trained

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(scope="module")
def coded():
    log = source("demo", learners=8, answers=50).load()
    codes = Codes.of(log)
    return codes, codes.examples(log)


def earlier_rows(history, row, scope, key):
    skills = history.skills.toarray()
    shares = {
        "all": lambda at: True,
        "item": lambda at: history.item[at] == key,
        "skill": lambda at: skills[at, key],
    }[scope]
    return [at for at in range(row) if history.sequence[at] == history.sequence[row] and shares(at)]


@pytest.mark.parametrize("scope", ["all", "item", "skill"])
def test_sums_over_earlier_answers(coded, scope):
    history = coded[1].history
    earlier, right, time = (
        Earlier(history, coded[1].questions, scope),
        history.correct,
        history.columns["time"].to_numpy(),
    )
    expected = []
    for row, key in zip(earlier.question, earlier.key, strict=True):
        rows = earlier_rows(history, row, scope, key)
        backwards = right[rows[::-1]]
        expected.append(
            [
                len(rows),
                sum(backwards),
                sum(value * 0.7**back for back, value in enumerate(backwards)),
                backwards[1] if len(rows) > 1 else np.nan,
                sum(right[at] for at in rows if time[row] - time[at] <= 300),
                next(
                    (back for back, value in enumerate(backwards) if value != backwards[0]),
                    len(rows),
                ),
            ]
        )
    within = earlier.total(right, earlier.low_within(300))
    found = [
        earlier.count,
        earlier.total(right),
        earlier.fading_total(right, 0.7),
        earlier.last(right, 2),
        within,
        earlier.streak(),
    ]
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-6)


def test_the_blocks_hold_what_their_names_say(coded):
    codes, examples = coded
    history, skills = examples.history, examples.history.skills.toarray()
    features = SparseFeatures.fit(
        [block for block in BLOCKS if block != "columns"], codes, examples, [], scale=False
    )
    names = features.describe(history, examples.questions)
    matrix = features.matrix(history, examples.questions).toarray()
    table = pd.DataFrame(matrix, columns=(names["label"] + " " + names["name"]).str.strip())
    for row in np.flatnonzero((history.position > 0) & (skills.sum(axis=1) == 1))[::7]:
        skill = skills[row].argmax()
        name, on_skill = (
            codes.skills.names[skill - 1],
            history.correct[earlier_rows(history, row, "skill", skill)],
        )
        overall = history.correct[earlier_rows(history, row, "all", None)]
        expected = {
            f"skill {name}": 1,
            f"item {codes.items.names[history.item[row] - 1]}": 1,
            f"wins on {name}": np.log1p(on_skill.sum()) / 4,
            f"fails on {name}": np.log1p((1 - on_skill).sum()) / 4,
            "fails overall": np.log1p((1 - overall).sum()) / 4,
            f"mean score on {name}": (on_skill - 0.5).sum() / (len(on_skill) + 1),
            f"previous skill {name}": skills[row - 1, skill] / skills[row - 1].sum(),
            "previous hints": history.columns["hints"][row - 1] / 2,
        }
        assert table.loc[row, list(expected)].tolist() == pytest.approx(
            list(expected.values()), abs=1e-6
        )


def test_ability_is_the_posterior_mean(coded):
    codes, examples = coded
    rasch = Rasch.fit(examples, len(codes.items))
    found = rasch.ability(Earlier(examples.history, examples.questions, "all"))
    grid = np.linspace(-6, 6, 2001)
    chance = expit(rasch.ease(examples.history)[:10, None] + grid)
    weight = np.where(examples.labels[:10, None], chance, 1 - chance).prod(axis=0) * np.exp(
        -(grid**2) / 2
    )
    assert found[[0, 10]] == pytest.approx([0, weight @ grid / weight.sum()], abs=0.01)


def test_a_block_that_the_data_lacks_is_reported_by_default_and_refused_by_name():
    demo_frame()[["learner", "skill", "correct"]].to_csv("log.csv", index=False)
    arguments = ["train", "model=fm", "data=file", "data.path=log.csv", "trainer.max_epochs=1"]
    assert "cannot supply them: item, item_counts, hints" in succeed(*arguments).err
    assert "'windows', but the data has no time column" in refuse(
        *arguments, "model.features=[skills,windows]"
    )
    assert "Did you mean 'skills'" in refuse(*arguments, "model.features=[skils]")


@pytest.mark.parametrize("values", [("easy", "hard"), ("1,5", "3")])
def test_a_column_comes_from_earlier_answers_unless_it_is_declared_known(values):
    frame = demo_frame(learners=100)[["learner", "skill"]]
    frame["correct"] = np.random.default_rng(0).integers(0, 2, len(frame))
    frame["Question Type"] = np.where(frame["correct"], *values)
    earlier, known = (
        trained("fm", frame, {f"data.{kind}_columns": ["Question Type"]}).metrics
        for kind in ("extra", "known")
    )
    assert earlier["test"]["auc"] < 0.6
    assert known["test"]["auc"] > 0.99 and known["leaks"] == ["answer_in_column"]


def test_a_column_of_the_answer_before_is_used():
    frame = demo_frame(learners=100)[["learner", "skill"]]
    frame["lamp"] = np.random.default_rng(0).choice(["on", "off"], len(frame))
    frame["correct"] = (frame["lamp"].shift() == "on").astype(int)
    assert trained("fm", frame, {"data.extra_columns": ["lamp"]}).metrics["test"]["auc"] > 0.99
