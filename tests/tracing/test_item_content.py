"""Items' texts, columns and vectors, on simulated answers whose difficulty a word gives away."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

import ktbench
from ktbench.tracing import item_prior
from ktbench.tracing.batches import Features
from ktbench.tracing.sequence import SequenceModel
from tests.support import read_json, refuse, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")
WORDS = {"English": ("count", "prove", " "), "Chinese": ("加法", "证明", "")}
NEW_ITEMS = {"task.split": "item", "task.audit": 0, "trainer.max_epochs": 6}


def school(script="English", items=100, learners=60):
    """A log and its item table. Every other item is hard, and has a word of its own."""
    rng = np.random.default_rng(0)
    easy, hard, space = WORDS[script]
    is_hard = np.arange(items) % 2 == 1
    filler = rng.choice(list("天地人山水火木金土日" if not space else "bcfghjklmn"), (items, 2, 6))
    texts = [
        space.join(["".join(a), hard if h else easy, "".join(b)])
        for h, (a, b) in zip(is_hard, filler, strict=True)
    ]
    table = pd.DataFrame({"item": [f"q{each}" for each in range(items)], "text": texts})
    item = np.concatenate([rng.permutation(items)[:50] for _ in range(learners)])
    learner = np.repeat(np.arange(learners), 50)
    ease = np.where(is_hard, -0.8, 0.8) + rng.normal(0, 1.2, items)
    correct = rng.logistic(size=len(item)) < ease[item] + rng.normal(0, 0.5, learners)[learner]
    log = pd.DataFrame({"learner": learner, "item": table["item"].to_numpy()[item]})
    return log.assign(skill=[f"s{each // 2 % 3}" for each in item], correct=correct * 1), table


def fit(log, table=None, model="live", **settings):
    given = {} if table is None else {"data.items": table}
    return ktbench.train(model=model, data=log, settings=NEW_ITEMS | given | settings)


def auc(*arguments, **settings):
    return fit(*arguments, **settings).metrics["test"]["auc"]


def forecasts(result, log, items, /, **data):
    """For one learner, on these items."""
    asked = pd.DataFrame({"learner": 0, "item": items, "skill": "s0", "correct": None})
    return result.predictor.predict(asked, data, history=log)["probability"].to_numpy()


@pytest.mark.parametrize("model", ["live", "fm", "gbdt", "hybrid"])
def test_text_helps_on_new_items(model):
    log, table = school()
    assert auc(log, table, model) > auc(log, None, model) + 0.03


def test_a_published_baseline_stays_as_it_is_and_so_does_a_run_without_columns():
    log, table = school()
    assert auc(log, table, "irt") == auc(log, None, "irt")
    assert auc(log, table, **{"data.item_columns": []}) == auc(log)


def test_any_script_or_kind_of_column_helps_and_shuffled_text_does_not():
    log, table = school("Chinese")
    is_hard, plain = np.arange(100) % 2, auc(log)
    vectors = pd.DataFrame({"item": table["item"], "x": 100.0 + is_hard, "y": np.cos(range(100))})
    assert auc(log, table.rename(columns={"text": "题目"})) > plain + 0.03
    assert auc(log, table[["item"]].assign(level=is_hard + 3)) > plain + 0.03
    assert (
        auc(log, table[["item"]].assign(form=np.where(is_hard, "Essay", "choice"))) > plain + 0.03
    )
    assert auc(log, **{"data.item_vectors": vectors}) > plain + 0.03
    shuffled = table.assign(text=np.random.default_rng(0).permutation(list(table["text"])))
    assert abs(auc(log, shuffled) - plain) < 0.015


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y"])
def test_a_column_of_dates_changes_nothing(spelling):
    log, table = school()
    dated = table.assign(written=pd.date_range("2024-01-01", periods=100).strftime(spelling))
    assert auc(log, dated) == auc(log, table)


def test_the_texts_may_be_called_question():
    log, table = school()
    table["level"] = np.arange(100) % 3
    assert auc(log, table.rename(columns={"text": "question"})) == auc(log, table)


def test_a_forecast_says_which_vectors_it_lacks_or_cannot_use(caplog):
    log, table = school()
    vectors = table[["item"]].assign(a=np.arange(100) % 2 * 0.5)
    new = pd.DataFrame({"item": ["n1"], "a": 0.5})
    forecasts(fit(log, **{"data.item_vectors": vectors}), log, ["n2"], item_vectors=new)
    assert "Describe them in data.item_vectors=" in caplog.text
    forecasts(fit(log, table), log, ["n1"], item_vectors=new)
    assert "data.item_vectors is not used" in caplog.text


def test_held_out_answers_do_not_reach_the_prior():
    log, table = school()
    first = fit(log, table)
    is_held_out = ~log["item"].isin(first.predictor.codes.items.names)
    second = fit(log.assign(correct=log["correct"] ^ is_held_out), table)
    priors = (each.predictor.codes.item_vectors.described.prior for each in (first, second))
    np.testing.assert_array_equal(*priors)


def test_the_regression_is_a_gaussian_process_and_leaves_each_item_out(monkeypatch):
    rng = np.random.default_rng(1)
    text, skills, noise = (
        rng.normal(size=(20, 4)),
        np.eye(3)[rng.integers(3, size=20)],
        rng.random(20),
    )
    ease = rng.normal(size=20)
    ease -= np.average(ease, weights=1 / (noise + 1))
    monkeypatch.setattr(item_prior, "_variances", lambda *_: np.array([0.25, 1.0, 0.3]))
    weights, own_share = item_prior._regress(
        {"text": csr_array(text)}, csr_array(skills), ease, noise
    )
    for out in range(20):
        rest, features = np.arange(20) != out, np.c_[text / 2, skills]
        process = GaussianProcessRegressor(DotProduct(1), alpha=noise[rest] + 0.3, optimizer=None)
        process.fit(features[rest], ease[rest])
        with_text, without = process.predict([features[out], np.r_[np.zeros(4), skills[out]]])
        assert text[out] @ weights["text"] - own_share[out] == pytest.approx(
            with_text - without, abs=1e-5
        )


def test_answers_correct_a_wrong_prior():
    log, table = school()
    log.loc[log["item"] == "q1", "correct"] = 1  # its text says that it is hard
    result = fit(log, table, **{"task.split": "learner"})
    prior = result.predictor.codes.item_vectors.described.prior
    corrected, average = forecasts(result, log[log["item"] != "q1"], ["q1", "new"])
    assert prior[2] < -0.3 and corrected > average + 0.1


@pytest.mark.parametrize("model", ["live", "fm", "gbdt", "hybrid"])
def test_a_saved_model_takes_a_table_of_new_items(model):
    log, table = school()
    log.to_csv("log.csv", index=False)
    skills = log.drop_duplicates("item").set_index("item")["skill"]
    table.assign(skill=table["item"].map(skills)).to_csv("items.csv", index=False)
    files = ["data=file", "data.path=log.csv", "data.items=items.csv"]
    train("run", f"model={model}", *files, "trainer.max_epochs=6", "task.audit=20")
    assert read_json("run/metrics.json")["leaks"] == []

    Path("new.csv").write_text(
        "Item;Skill;Wording\nn1;s0;bcfghj count klmnbc\nn2;s0;bcfghj prove klmnbc\n"
    )
    Path("asked.csv").write_text("learner,item,correct\n0,n1,\n0,n2,\n0,n3,\n0,q4,\n")
    forecast = ["predict", "run=run", "data.path=asked.csv", "history=log.csv"]
    said = succeed(*forecast, "data.items=new.csv", "out=with")
    succeed(*forecast, "out=without")
    known, blind = (
        pd.read_csv(f"{each}/predictions.csv")["probability"] for each in ("with", "without")
    )
    assert known[0] > known[1] + 0.1 and blind[0] == pytest.approx(blind[1], abs=0.02)
    assert known[3] == pytest.approx(blind[3])  # the history has kept its skills
    assert "1 items on 1 rows were not seen in training ('n3')" in said.err + said.out


def test_a_new_table_with_skills_leaves_the_history_its_own():
    log, table = school()
    result = fit(log, table, **{"task.split": "learner"})
    new = pd.DataFrame({"item": ["n1"], "skill": ["s0"], "text": ["bcfghj count klmnbc"]})
    assert forecasts(result, log, ["q4", "n1"], items=new)[0] == forecasts(result, log, ["q4"])[0]


def test_a_new_text_does_not_move_an_item_that_was_trained_on():
    log, table = school()
    result = fit(log, table, "fm", **{"task.split": "learner"})
    reworded = table.assign(text=table["text"].str.replace("count", "prove"))
    assert forecasts(result, log, ["q4"], items=reworded) == forecasts(result, log, ["q4"])


def test_evaluate_and_a_roster_know_new_items_too():
    log, table = school()
    is_old = log["item"].isin(table["item"][:70])
    by_learner = {"task.split": "learner"}
    fit(log[is_old], table, **by_learner).save("told")
    fit(log[is_old], table[:70], **by_learner).save("untold")
    roster, predictor = ktbench.Roster.load("told"), ktbench.load("told")
    for item in ("q70", "q71"):
        asked = pd.DataFrame({"learner": ["new"], "item": item, "skill": "s0", "correct": None})
        expected = predictor.predict(asked)["probability"][0]
        assert roster.predict("new", item, ["s0"]) == pytest.approx(expected, abs=1e-5)

    log[~is_old].assign(learner=log["learner"] + 1000).to_csv("later.csv", index=False)
    table[70:].to_csv("new.csv", index=False)
    scores = []
    for number, given in enumerate(
        [["run=told"], ["run=untold", "data.items=new.csv"], ["run=untold"]]
    ):
        succeed("evaluate", *given, "data=file", "data.path=later.csv", f"out=out{number}")
        scores.append(read_json(f"out{number}/metrics.json")["test"]["auc"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-4) and scores[1] > scores[2] + 0.03


class Reader(SequenceModel):
    """A user's model, which knows nothing of a question but its vector."""

    lr = 0.1

    def features(self, history, questions):
        self.size_ = questions.item_vectors().shape[1]
        return Features(history.item_vectors(), questions.item_vectors())

    def build_layers(self):
        self.linear = torch.nn.Linear(self.size_, 1)

    def forward(self, batch):
        return self.linear(batch.next.features).squeeze(-1)


def test_a_users_model_gets_the_vectors_of_unseen_items():
    log, table = school()
    assert auc(log, table, Reader()) > 0.58
    vectors = pd.DataFrame({"item": table["item"], "a": np.arange(100) % 2 * 0.5, "b": 7.0})
    result = fit(log, None, Reader(), **{"data.item_vectors": vectors})
    new = pd.DataFrame({"item": ["n1", "n2"], "a": [0.0, 0.5], "b": 7.0})
    logits = result.predictor.model.linear(torch.tensor([[0, 7], [0.5, 7], [0, 0]]))
    expected = logits.sigmoid().detach().numpy().ravel()
    for given in (new, new[["b", "item", "a"]]):
        found = forecasts(result, log, ["n1", "n2", "n3"], item_vectors=given)
        np.testing.assert_allclose(found, expected, 1e-5)
    with pytest.raises(ktbench.InputError, match="has 1 numbers for an item, and training had 2"):
        forecasts(result, log, ["n1"], item_vectors=new[["item", "b"]])


COMPUTED = {
    "share": lambda by_item: by_item.mean(),
    "percent wrong": lambda by_item: (100 - 100 * by_item.mean()).round().map("{:.0f}%".format),
    "logit": lambda by_item: np.log((by_item.sum() + 1) / (by_item.size() - by_item.sum() + 1)),
    "band": lambda by_item: pd.qcut(by_item.mean(), 2, ["hard", "easy"]),
    "with words": lambda by_item: by_item.mean().astype(str).mask(by_item.size() < 28, "too few"),
    "fraction": lambda by_item: by_item.sum().astype(str) + "/" + by_item.size().astype(str),
    "remark": lambda by_item: (100 * by_item.mean()).map("About {:.1f}% right".format),
    "answers": lambda by_item: by_item.size(),
}


@pytest.mark.parametrize("name", COMPUTED)
def test_a_column_that_was_computed_from_the_answers_is_left_out(name):
    log, table = school()
    table["rating"] = np.arange(100) % 2 + np.arange(100) % 3  # a teacher's, which stays
    leaky = table.assign(
        **{name: table["item"].map(COMPUTED[name](log.groupby("item")["correct"]))}
    )
    result = fit(log, leaky)
    assert result.metrics["test"]["auc"] == auc(log, table) and not result.leaks
    assert any(f"included: '{name}'. They are left out" in each for each in result.warnings)
    named = fit(log, leaky, **{"data.item_columns": [name]})
    assert named.leaks == ["answer_in_item_column"]


def test_vectors_that_hold_the_answers_are_noticed():
    log, table = school()
    share = table["item"].map(log.groupby("item")["correct"].mean())
    vectors = table[["item"]].assign(a=np.cos(range(100)))
    assert fit(log, **{"data.item_vectors": vectors.assign(b=share)}).leaks == [
        "answer_in_item_column"
    ]
    hidden = fit(log, **{"data.item_vectors": vectors.assign(b=share + vectors["a"])})
    assert any("almost exactly" in each for each in hidden.warnings)


@pytest.mark.parametrize(
    "text",
    [
        "item,0,1\nq0,0.5,-1\nq1,2,1e-1\nq2,0,0\n",
        ",question_id,e0,e1\n0,q0,0.5,-1\n1,q1,2,0.1\n2,q2,0,0\n",
        "id;x;y\nQ0;0,5;-1\n\nQ1;2;0,1\nQ2;0;0\n",
        'item,vector\nq0,"[0.5, -1]"\nq1,"[2, 0.1]"\nq2,[0 0]\n',
    ],
)
def test_vectors_are_read_however_they_are_saved(text):
    Path("vectors.csv").write_text(text)
    found = fit(school()[0], **{"data.item_vectors": "vectors.csv"}).predictor.codes.item_vectors
    rows = found.rows_of(pd.Index(["q0", "q1", "q3"]))
    np.testing.assert_allclose(found.described.vectors[rows], [[0.5, -1], [2, 0.1], [0, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,a\nz1,1\nz2,2\n", "has none of the log's items"),
        ("item,a\nq1,1\nq1,2\n", "line 3"),
        ("item,a\nq1,1\nq2,many\n", "is not a number"),
        ('item,a\nq1,"[1, 2]"\nq2,[1]\n', "not as long"),
        ("item\nq1\nq2\n", "no numbers"),
    ],
)
def test_wrong_vectors_are_refused(text, message):
    school()[0].to_csv("log.csv", index=False)
    Path("vectors.csv").write_text(text)
    assert message in refuse(
        "data", "data=file", "data.path=log.csv", "data.item_vectors=vectors.csv"
    )


def test_a_wrong_column_is_named_and_a_tiny_table_does_no_harm():
    log, table = school()
    with pytest.raises(ktbench.InputError, match="Did you mean 'text'"):
        fit(log, table, **{"data.item_columns": ["txt"]})
    assert auc(log, table[:3]) == auc(log)
