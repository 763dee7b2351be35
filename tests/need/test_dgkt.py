import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.log import BEHAVIOUR
from ktbench.need.models.dgkt import DGKT
from ktbench.need.models.need_majority import Majority
from ktbench.storage.folder import RunFolder
from tests.need.logs import JOINED
from tests.support import command, demo_frame, read_json, real_data, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")

SMALL = ["model=dgkt", "data.learners=60", "data.answers=50", "task.other_cutoffs=1"]
SHORT = [*SMALL, "trainer.max_epochs=1"]


def titles(folder):
    return {panel.title for panel in RunFolder(folder).panels()}


@pytest.mark.parametrize(
    ("settings", "linked", "figures"),
    [
        ([], True, 2),
        (["model.topology=false"], True, 1),
        (["model.neighbours=0"], True, 2),
        (["model.topology=false", "model.neighbours=0"], False, 1),
        (["model.walk_onward=0", "model.neighbours=0"], False, 2),
        (["model.temporal_attention=false"], True, 1),
        (["task.steps=1"], True, 2),
    ],
)
def test_classmates_matter_just_when_the_graph_is_on(settings, linked, figures, tmp_path):
    train(tmp_path / "run", *SHORT, *settings)
    task, frame = ktbench.load("run"), demo_frame(learners=10)
    together, alone = (
        task.predict(rows, data=JOINED).query("learner == 'learner-0001'").set_index("concept")
        for rows in (frame, frame[frame["learner"] == "learner-0001"])
    )
    assert ((together["probability"] - alone["probability"]).abs().max() > 1e-5) == linked
    found = titles(tmp_path / "run")
    assert len(found & {"Temporal attention", "Attribute-topology attention"}) == figures
    assert {"ROC", "Precision against recall", "Calibration", "Results by concept"} <= found


def test_no_training_input_carries_a_learners_later_answers_back_to_their_case(monkeypatch):
    """Over all concepts and drawn cut-offs, through the walk and both hops of neighbours."""
    train("run", *SHORT)
    dgkt, problems = ktbench.load("run").model, []
    fit = Majority.fit
    monkeypatch.setattr(
        Majority, "fit", lambda self, *given: (problems.append(given[0]), fit(self, *given))
    )
    frame = demo_frame(learners=60, answers=50)
    later = (frame["learner"] == "learner-0002") & (frame.groupby("learner").cumcount() >= 25)
    changed = frame.copy()
    # Reordered, so that the attributes' scales, which are fitted as the weights are, stay put.
    behaviour = ["correct", *BEHAVIOUR]
    changed.loc[later, behaviour] = frame.loc[later, behaviour].to_numpy()[::-1]
    for name, rows in (("first", frame), ("second", changed)):
        rows.to_csv("log.csv", index=False)
        data = ["data=file", "data.path=log.csv", "data.skill_separator=;"]
        train(name, "model=need_majority", *data)

    first, second = (problem.train.snapshots for problem in problems)
    assert (
        not pd.DataFrame({"graph": first.graph, "learner": first.learner_hash}).duplicated().any()
    )
    own = first.learner_hash == pd.util.hash_array(np.array(["learner-0002"], dtype=object))
    answers = np.expm1(2 * first.so_far[:, -1, 0]).round()
    early, late = own & (answers <= 25), own & (answers > 25)
    assert early.sum() > 3 and (first.recent[late] != second.recent[late]).any()
    batches = []
    for snapshots in (first, second):
        nodes = dgkt.nodes(snapshots)
        batches.append(nodes.batch(nodes.target.new_tensor(np.flatnonzero(early)), nodes.sample()))
    for before, after in zip(*batches, strict=True):
        np.testing.assert_array_equal(before, after)


def test_an_interrupted_run_resumes_to_the_same_metrics(monkeypatch):
    settings = [*SMALL, "trainer.max_epochs=3"]
    unbroken = train("unbroken", *settings)
    step = DGKT.training_step

    def interrupted(self, batch, index):
        if (self.current_epoch, index) == (1, 3):
            raise KeyboardInterrupt
        return step(self, batch, index)

    with monkeypatch.context() as patch:
        patch.setattr(DGKT, "training_step", interrupted)
        assert command("train", *settings, "hydra.run.dir=broken").code != 0
    assert len(pd.read_csv("broken/history.csv")) == 1
    told = succeed("train", "resume=broken").err
    assert "epoch 2" in told and "epoch 1" not in told  # starting again would end the same
    assert read_json("broken/metrics.json") == unbroken


def test_the_papers_settings_run_and_its_penalty_adds_to_the_loss():
    paper = ["experiment=dgkt_paper", "data=demo", *SHORT[1:3], "trainer.max_epochs=1"]
    losses = []
    for name, settings in (("with", []), ("without", ["model.l2=0"])):
        train(name, *paper, "task.concept=Counting", "task.min_cases=10", *settings)
        losses.append(pd.read_csv(f"{name}/history.csv")["train_loss"][0])
    weights = ktbench.load("with").model.named_parameters()
    squares = sum(each.detach().square().sum() for name, each in weights if "bias" not in name)
    assert losses[0] - losses[1] == pytest.approx(0.001 * float(squares), rel=0.02)


def test_one_real_concept_is_learned():
    real_data("assist2009")
    concept = "task.concept=Addition and Subtraction Integers"
    ours, rule = (
        train(model, f"model={model}", "data=assist2009", concept, "test=false")["valid"]
        for model in ("dgkt", "need_rule")
    )
    assert ours["auc"] > max(0.75, rule["auc"]) and ours["log_loss"] < rule["log_loss"]
