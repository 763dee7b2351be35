import numpy as np
import pandas as pd
import pytest

from ktbench.evaluation.intervals import Scoring
from ktbench.reports.reproduction import Reproduction
from ktbench.reports.results import results_frame
from ktbench.reports.table_config import Claim, Figure, Row, TableConfig
from tests.reports.runs import answers, write_run


def document_of(table, runs):
    results = pd.concat([results_frame(own).assign(row=row) for row, own in runs.items()])
    return Reproduction(table, results.reset_index(), quick=False, stand_ins=set()).document()[0]


def reproduced(runs, claims):
    rows = {name: Row(label=name, train=[], folds=[*range(len(runs[name]))]) for name in runs}
    table = TableConfig(title="", cost="", metrics=[], rows=rows, claims=claims)
    first = next(iter(runs.values()))[0]
    table.metrics.append(first.headline)
    return document_of(table, runs)


def judged(better, *others, metrics=("auc",)):
    runs = {"a": [better]} | {f"b{at}": [run] for at, run in enumerate(others)}
    claim = Claim(text="", metrics=list(metrics), better=["a"], than=list(runs)[1:])
    (panel,) = (each for each in reproduced(runs, [claim]).panels if each.title == "Claims")
    return panel.frame.iloc[0]


def test_a_claim_needs_an_interval_that_leaves_out_zero():
    good, poor = write_run("a", answers(0.5)), write_run("b", answers(3))
    alike = write_run("c", answers(0.5, draw=1))
    assert good.score != alike.score
    assert judged(good, poor)["verdict"] == "held"
    assert judged(poor, good)["verdict"] == "did not hold"
    for pair in ((good, alike), (alike, good), (good, good)):
        assert judged(*pair)["verdict"] == "no clear difference"
    assert f"{good.score - poor.score:+.4f} (+0." in judged(good, poor)["ours"]


def test_one_unclear_pair_spoils_a_claim_and_one_clear_loss_refutes_it():
    middle, alike = write_run("a", answers(1.5)), write_run("b", answers(1.5, draw=1))
    good, poor = write_run("c", answers(0)), write_run("d", answers(9))
    assert judged(middle, poor, alike)["verdict"] == "no clear difference"
    assert judged(middle, poor, alike, good)["verdict"] == "did not hold"


def test_every_metric_of_a_claim_is_judged_in_its_own_direction():
    sharp = answers(0)
    timid = sharp.assign(probability=0.45 + sharp["probability"] / 10)  # the same ranking
    sharp, timid = (
        write_run("m", each, metrics={"auc": 0.8, "log_loss": loss})
        for each, loss in ((sharp, 0.5), (timid, 0.67))
    )
    assert judged(sharp, timid, metrics=["log_loss"])["verdict"] == "held"
    assert judged(timid, sharp, metrics=["log_loss"])["verdict"] == "did not hold"
    assert judged(sharp, timid, metrics=["log_loss", "auc"])["verdict"] == "no clear difference"


def test_pairing_shows_a_small_gain_that_runs_on_other_rows_cannot():
    best, second = write_run("a", answers(0.5)), write_run("b", answers(0.75))
    assert judged(best, second)["verdict"] == "held"
    other_rows = answers(0.75).assign(position=lambda rows: rows["position"] + 1)
    apart = judged(best, write_run("b", other_rows))
    assert apart["verdict"] == "no clear difference" and "not paired" in apart["ours"]
    assert judged(best, write_run("b", answers(9, rows=1)))["verdict"] == "held"


def test_a_few_learners_settle_nothing():
    claim = judged(*(write_run("m", answers(noise, learners=4)) for noise in (0, 30)))
    assert claim["verdict"] == "no clear difference" and "only 4" in claim["ours"]


@pytest.mark.parametrize(("gain", "verdict"), [(0.5, "held"), (0.001, "no clear difference")])
def test_a_claim_on_study_paths(gain, verdict):
    scoring = Scoring("effectiveness", "learner", ("learner",))
    gains = np.random.default_rng(0).normal(size=(2, 200))
    gains += [[gain], [0]] - gains.mean(axis=1, keepdims=True)
    runs = [
        write_run(
            "m",
            pd.DataFrame({"learner": range(200), "effectiveness": each}),
            task="paths",
            scoring=scoring,
            metrics={"effectiveness": each.mean()},
        )
        for each in gains
    ]
    assert judged(*runs, metrics=["effectiveness"])["verdict"] == verdict


def test_a_figure_with_no_interval_is_not_judged():
    claim = judged(write_run("a", answers(0)), write_run("b", answers(1)), metrics=["seconds"])
    assert claim["verdict"] == "not judged" and "no interval" in claim["ours"]


@pytest.mark.parametrize(
    ("codes", "warning"),
    [(("x", "x"), None), ((None, None), None), (("x", "y"), "differs"), (("x", None), "no record")],
)
def test_a_table_says_when_a_models_code_changed_between_its_runs(codes, warning):
    runs = [write_run("dkt", answers(1, rows=at), code=code) for at, code in enumerate(codes)]
    warnings = reproduced({"dkt": runs}, []).warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])


def test_a_grid_has_a_line_for_each_label_and_marks_leaks():
    runs = {"a": write_run("m", answers(1)), "b": write_run("m", answers(0), leaks=["row_split"])}
    table = TableConfig(
        title="",
        cost="",
        metrics=["auc"],
        rows={name: Row(label="M", group=name, train=[]) for name in runs},
        figures=[Figure(kind="grid", title="Grid", metric="auc")],
    )
    document = document_of(table, {name: [run] for name, run in runs.items()})
    assert document.panels[-1].frame.to_dict("records") == [
        {"row": "M", "a": runs["a"].score, "b": f"{runs['b'].score:.4f} (leaky)"}
    ]
