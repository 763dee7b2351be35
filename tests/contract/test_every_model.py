import pickle
import shutil

import pandas as pd

import ktbench
from ktbench.storage.saving import save_predictor
from tests.contract.models import every_model, rules_of
from tests.support import read_json

pytestmark = every_model()


def test_writes_the_whole_run_folder(run):
    files = {"config.yaml", "history.csv", "predictions.parquet", "train.log", "model"}
    assert files <= {path.name for path in run.iterdir()}
    record, metrics = read_json(run / "run.json"), read_json(run / "metrics.json")
    assert (record["format"], record["status"]) == (1, "finished")
    assert metrics["valid"] and metrics["test"] and metrics["leaks"] == []
    page = (run / "report.html").read_text(encoding="utf-8")
    assert record["data"]["simulated"] and "Simulated data" in page
    assert any(panel["kind"] != "table" for panel in read_json(run / "panels.json"))


def test_takes_unknown_ids_and_predicts_the_same_after_moving(run, model, tmp_path, monkeypatch):
    predictor = ktbench.load(run)
    before = rules_of(model).predict_new(predictor)
    assert len(before) and before.select_dtypes("float").notna().any().all()

    save_predictor(tmp_path / "saved", predictor, read_json(run / "model" / "model.json"))
    shutil.move(tmp_path / "saved", tmp_path / "moved")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    pd.testing.assert_frame_equal(rules_of(model).predict_new(ktbench.load("moved")), before)
