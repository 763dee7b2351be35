"""Every model in configs/model, so that a new one joins the contract tests unasked.

The module `test_<task>.py` beside this one has the task's own rules, and also gives:
  overrides(model)                  settings that keep a run on the demo school short
  shortfalls(rows, model, trained)  where these scored rows fail to beat the model's rule
  without_history(predictor, rows)  their probabilities if nothing is known of the learners
  predict_new(predictor)            its table for input with ids that it has never seen
"""

from importlib import import_module

import pytest
import yaml

from ktbench.config_files import CONFIGS, options


def task_of(model):
    config = yaml.safe_load((CONFIGS / "model" / f"{model}.yaml").read_bytes())
    for entry in config.get("defaults", []):
        if isinstance(entry, dict) and "override /task" in entry:
            return entry["override /task"]
    extended = [
        entry
        for entry in config.get("defaults", [])
        if isinstance(entry, str) and entry != "_self_"
    ]
    return task_of(extended[0]) if extended else "tracing"


def rules_of(model):
    return import_module(f"tests.contract.test_{task_of(model)}")


def every_model(*tasks, but=()):
    names = [name for name in options("model") if name not in but]
    if tasks:
        names = [name for name in names if task_of(name) in tasks]
    return these_models(names)


def these_models(names):
    """Parametrises `model`. One process takes all of a model's tests, and so trains it once."""
    cases = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    return pytest.mark.parametrize("model", cases)
