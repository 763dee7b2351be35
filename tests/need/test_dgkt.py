import numpy as np
import pandas as pd
import pytest

import ktbench
from ktbench.data.log import BEHAVIOUR
from ktbench.need import predictor as predictor_module
from ktbench.need.models.dgkt import DGKT
from ktbench.need.models.need_majority import Majority
from tests.need.logs import JOINED
from tests.support import command, demo_frame, read_json, real_data, succeed, train

pytestmark = pytest.mark.usefixtures("no_figures")

BRIEF = {"task.other_cutoffs": 0, "task.audit": 0, "trainer.max_epochs": 1, "model.min_batches": 2}
SMALL = BRIEF | {"data.learners": 60, "data.answers": 50, "test": False}


@pytest.mark.parametrize(
    ("settings", "linked", "figures"),
    [
        ({"model.topology": False, "task.steps": 1}, True, {"Temporal"}),
        ({"model.neighbours": 0, "model.temporal_attention": False}, True, {"Attribute-topology"}),
        ({"model.neighbours": 0, "model.topology": False}, False, {"Temporal"}),
        (
            {"model.neighbours": 0, "model.walk_onward": 0},
            False,
            {"Temporal", "Attribute-topology"},
        ),
    ],
)
def test_classmates_matter_just_when_the_graph_is_on(settings, linked, figures):
    result, frame = ktbench.train("dgkt", settings=SMALL | settings), demo_frame(learners=10)
    together, alone = (
        result.predictor.predict(rows, data=JOINED)
        .query("learner == 'learner-0001'")
        .set_index("concept")
        for rows in (frame, frame[frame["learner"] == "learner-0001"])
    )
    assert ((together["probability"] - alone["probability"]).abs().max() > 1e-5) == linked
    titles = {panel.title for panel in result.panels}
    assert {title.split()[0] for title in titles if title.endswith("attention")} == figures
    assert {"ROC", "Precision against recall", "Calibration", "Results by concept"} <= titles


@pytest.mark.parametrize("cases_at_once", [1, 50])
def test_a_class_scored_in_parts_gets_the_scores_of_the_whole(cases_at_once, monkeypatch):
    predictor, frame = ktbench.train("dgkt", settings=SMALL).predictor, demo_frame(learners=20)
    sizes, predict = [], DGKT.predict

    def counting(model, snapshots):
        sizes.append(len(snapshots))
        return predict(model, snapshots)

    monkeypatch.setattr(DGKT, "predict", counting)
    whole = predictor.predict(frame, data=JOINED)
    assert sizes == [len(whole)]
    monkeypatch.setattr(predictor_module, "_CASES_AT_ONCE", cases_at_once)
    pd.testing.assert_frame_equal(predictor.predict(frame, data=JOINED), whole, rtol=0, atol=1e-6)
    assert max(sizes[1:]) < cases_at_once + 20


def test_no_training_input_carries_a_learners_later_answers_back_to_their_case():
    """Over all concepts and drawn cut-offs, through the walk and both hops of neighbours."""
    problems = []

    class Spy(Majority):
        def fit(self, problem, run):
            problems.append(problem)
            super().fit(problem, run)

    frame = demo_frame(learners=60, answers=50)
    later = (frame["learner"] == "learner-0002") & (frame.groupby("learner").cumcount() >= 25)
    changed = frame.copy()
    # Reordered, so that the attributes' scales, which are fitted as the weights are, stay put.
    behaviour = ["correct", *BEHAVIOUR]
    changed.loc[later, behaviour] = frame.loc[later, behaviour].to_numpy()[::-1]
    for rows in (frame, changed):
        ktbench.train(Spy(), rows, {"data.skill_separator": ";", "task.audit": 0, "test": False})
    dgkt = DGKT()
    shape = (problems[0].concept_count, dgkt.walk_width)
    dgkt.projection_ = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)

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
    changed = {"trainer.max_epochs": 2, "model.min_batches": 3}
    settings = ["model=dgkt", *(f"{key}={value}" for key, value in (SMALL | changed).items())]
    unbroken = train("unbroken", *settings)
    step = DGKT.training_step

    def interrupted(self, batch, index):
        if (self.current_epoch, index) == (1, 1):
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
    paper = SMALL | {"experiment": "dgkt_paper", "task.concept": "Counting", "task.min_cases": 10}
    paper |= {"model.min_batches": 1}
    penalised, plain = (ktbench.train("dgkt", "demo", paper | own) for own in ({}, {"model.l2": 0}))
    weights = penalised.predictor.model.named_parameters()
    squares = sum(each.detach().square().sum() for name, each in weights if "bias" not in name)
    penalty = penalised.history["train_loss"][0] - plain.history["train_loss"][0]
    assert penalty == pytest.approx(0.001 * float(squares), rel=0.02)


def test_one_real_concept_is_learned():
    real_data("assist2009")
    settings = {"task.concept": "Addition and Subtraction Integers", "task.audit": 0, "test": False}
    metrics = ktbench.train("dgkt", "assist2009", settings).metrics
    ours, rule = metrics["valid"], metrics["baseline"]
    assert ours["auc"] > max(0.75, rule["auc"]) and ours["log_loss"] < rule["log_loss"]
