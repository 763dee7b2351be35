"""Bringing what an earlier release stored up to date, on loading. No other module knows an old name."""

import dataclasses
import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ktbench.component import Component, class_name, find_class, is_fitted_name, settings_of
from ktbench.data.plan import ReadingPlan
from ktbench.data.training_data import TrainingData
from ktbench.errors import InputError

# Classes that configs and saved models name. A module's entry covers all of its classes.
RENAMED = {
    "ktbench.courses.classifiers.dnn": "ktbench.courses.dnn",
    "ktbench.courses.classifiers.lightgbm": "ktbench.courses.classifiers",
    "ktbench.courses.classifiers.scikit": "ktbench.courses.classifiers",
    "ktbench.courses.classifiers.xgboost": "ktbench.courses.classifiers",
    "ktbench.courses.new_courses": "ktbench.courses.models.focor",
    "ktbench.courses.selectors.filters": "ktbench.courses.selectors",
    "ktbench.courses.selectors.genetic": "ktbench.courses.selectors",
    "ktbench.data.catalogue": "ktbench.data.catalogue.published",
    "ktbench.data.catalogue.answer_rows": "ktbench.data.catalogue.published",
    "ktbench.data.demo": "ktbench.data.catalogue.demo",
    "ktbench.data.enrolments.oulad": "ktbench.data.catalogue.oulad",
    "ktbench.data.enrolments.simulated": "ktbench.data.catalogue.university",
    "ktbench.data.layouts.ednet": "ktbench.data.catalogue.ednet",
    "ktbench.data.layouts.sequences": "ktbench.data.log_file",
    "ktbench.data.logs.log_file": "ktbench.data.log_file",
    "ktbench.data.logs.shapes.ednet": "ktbench.data.catalogue.ednet",
    "ktbench.data.logs.shapes.sequences": "ktbench.data.log_file",
    "ktbench.data.logs.graph": "ktbench.data.graph",
    "ktbench.data.logs.training_data": "ktbench.data.training_data",
    "ktbench.data.logs.vocabulary": "ktbench.data.vocabulary",
    "ktbench.need.attributes": "ktbench.need.snapshots",
    "ktbench.need.calibration": "ktbench.need.predictor",
    "ktbench.paths.kes.Sessions": "ktbench.paths.log_data.Sessions",
    "ktbench.paths.simulator.Cohort": "ktbench.paths.simulator.SimulatedLearners",
    "ktbench.paths.tracer.Tracer": "ktbench.paths.tracer.FrozenDKT",
    "ktbench.tracing.baseline": "ktbench.tracing.models.marginal",
    "ktbench.tracing.features.item_effects.Audience": "ktbench.tracing.features.item_effects.Peers",
    "ktbench.tracing.features.rasch": "ktbench.tracing.features.item_effects",
    "ktbench.tracing.features.summaries": "ktbench.tracing.features.dense",
    "ktbench.tracing.live.head": "ktbench.live.head",
}
# Settings, fields and fitted attributes, by the present name of their class. None: it is gone.
RENAMED_FIELDS: dict[str, dict[str, str | None]] = {
    "ktbench.courses.predictor.CoursesPredictor": {"baselines": "rivals"},
    "ktbench.data.training_data.TrainingData": {"learner_marks": "learner_hashes"},
    "ktbench.need.predictor.NeedPredictor": {"concept": "only_concept"},
    "ktbench.paths.predictor.PathsPredictor": {"tracer": "dkt"},
    "ktbench.tracing.features.item_effects.ItemEffects": {"audience": "peers"},
    "ktbench.tracing.predictor.TracingPredictor": {"mastery_doubt": None},
}

# Settings that 0.1.0 lacked and whose defaults do something else, with the values that do as it did.
_AS_IN_FIRST_RELEASE: dict[str, dict[str, Any]] = {
    "ktbench.tracing.models.gbdt.GBDT": {"summaries": False},
    "ktbench.tracing.models.hybrid.Hybrid": {"summaries": False, "epochs": None},
}
# The same for settings that both 0.1.0 and 0.2.0 may lack.
_AS_IN_SECOND_RELEASE: dict[str, dict[str, Any]] = {
    "ktbench.courses.task.Courses": {"use_protected": True},
    "ktbench.paths.task.Paths": {"train_in_kes": True},
    "ktbench.tracing.models.bkt.BKT": {"max_guess": 1.0, "max_slip": 1.0},
    "ktbench.tracing.models.live.Live": {"forgetting": False},
}
# Fitted attributes that a model of 0.2.0 lacks, with the values that do as it did.
_ADDED_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "ktbench.tracing.models.live.Live": {"correction_": None, "drills_": True},
}
# A saved model of format 1 holds its task, with the fitted attributes that a predictor now has.
_PREDICTOR_OF_TASK = {
    "ktbench.courses.task.Courses": "ktbench.courses.predictor.CoursesPredictor",
    "ktbench.need.task.Need": "ktbench.need.predictor.NeedPredictor",
    "ktbench.paths.task.Paths": "ktbench.paths.predictor.PathsPredictor",
    "ktbench.tracing.task.Tracing": "ktbench.tracing.predictor.TracingPredictor",
}


def current_name(name: str) -> str:
    """Today's dotted name of a class."""
    module, _, last = name.rpartition(".")
    renamed = RENAMED.get(name, f"{RENAMED.get(module, module)}.{last}")
    return name if renamed == name else current_name(renamed)


def current_fields(cls: type, stored: dict[str, Any]) -> dict[str, Any]:
    """The stored settings, fields or fitted attributes of a class, under today's names."""
    renamed = _for_class(cls, RENAMED_FIELDS, {})
    is_fitted = any(map(is_fitted_name, stored))
    fields = dict(_for_class(cls, _ADDED_ATTRIBUTES, {})) if is_fitted else {}
    for name, value in stored.items():
        if name in ("booster_", "text_") and hasattr(cls, "tree_logits"):  # trees of format 1
            fields["trees_"] = value.decode()
        elif name == "reading" and cls is TrainingData:
            fields["plan"] = _plan_of(value)
        elif (current := renamed.get(name, name)) is not None:
            fields[current] = value
    return fields


def current_roster(saved: dict[str, Any]) -> dict[str, Any]:
    """The content of a roster file. Before format 3 it has a state, and none of the answers."""
    if saved["roster"] >= 3:
        return saved
    if saved["roster"] == 1:  # it has a run's settings, or at most a skill separator
        reading = saved["reading"]
        plan = dataclasses.replace(_plan_of(reading), is_provisional="columns" not in reading)
        saved = saved | {"plan": plan}
    parts = {
        "head": saved["head"],
        "plan": saved["plan"],
        "is_corrected": False,
        "register": json.dumps([saved["names"], saved["item_skills"]]),
    }
    return {"start": [parts, _current_tracker(*saved["tracker"])], "events": [], "state": None}


def _current_tracker(
    learners: np.ndarray, practice: np.ndarray, tries: np.ndarray, cells: np.ndarray
) -> list[np.ndarray]:
    """Each record gains fields at its end. Mastery starts as it was, and no gap is remembered."""
    memory = [("u1", 0), ("u1", 0), ("f4", 0), ("f4", 0)]
    ability = [("f4", learners["ability"]), ("f4", learners["variance"])]
    strength = [("f4", practice["strength"]), ("f4", practice["variance"])]
    marker = 1 << practice["answers"].clip(max=8)  # only eight answers were kept
    # Their items were not kept, so each is taken to be another.
    latest = [("u2", marker | practice["recent"] & marker - 1), ("10u2", 0xFFFF - np.arange(10))]
    return [
        _with_fields(learners, [("u1", 0), ("i4", 0), *ability, *ability]),
        _with_fields(practice, [*memory, *strength, *latest]),
        _with_fields(tries, [*memory, ("f8", np.nan)]),
        cells,
    ]


def _with_fields(records: np.ndarray, added: list[tuple[str, Any]]) -> np.ndarray:
    """`added` has the type and the values of each. Fields go by position, so any names will do."""
    new = [(f"added {at}", kind) for at, (kind, _) in enumerate(added)]
    wider = np.zeros(len(records), records.dtype.descr + new)
    wider[list(records.dtype.names or ())] = records
    for (name, _), (_, values) in zip(new, added, strict=True):
        wider[name] = values
    return wider


def _plan_of(reading: dict[str, Any]) -> ReadingPlan:
    """The reading plan for the dict of settings that a model or a roster used to keep."""
    if reading.get("items"):
        reading = reading | {"items": pd.DataFrame(reading["items"], dtype="str")}
    columns = reading.get("columns", {})
    item_roles = [role for role, name in columns.items() if name == f"{role} of the item"]
    columns = {role: name for role, name in columns.items() if role not in item_roles}
    return dataclasses.replace(ReadingPlan(**reading), columns=columns, item_roles=item_roles)


def predictor_of_task(task: Component) -> Any:
    """The predictor for a saved model of format 1."""
    kind: Any = find_class(_for_class(type(task), _PREDICTOR_OF_TASK, ""), object)
    fitted = {name.removesuffix("_"): vars(task).pop(name) for name in task.fitted()}
    found = settings_of(task) | current_fields(kind, fitted)
    names = found.keys() & {field.name for field in dataclasses.fields(kind)}
    return kind(task=task, **{name: found[name] for name in names})


def current_config(config: dict[str, Any], release: str | None) -> dict[str, Any]:
    """A stored config, under today's names, and completed so that it means what it meant then."""
    added = {}
    if "reading_rules" not in config["data"]:  # so it is of 0.2.0 or earlier
        added = _AS_IN_SECOND_RELEASE | (_AS_IN_FIRST_RELEASE if release == "0.1.0" else {})
        config = config | {"data": config["data"] | {"reading_rules": 1}}
        if config.get("trainer", {}).get("max_epochs") == 50:  # which stood for the model's limit
            config["trainer"] = config["trainer"] | {"max_epochs": None}
    return _current_section(config, added)


def _current_section(section: Any, added: dict[str, dict[str, Any]]) -> Any:
    if isinstance(section, list):
        return [_current_section(each, added) for each in section]
    if not isinstance(section, dict):
        return section
    section = {key: _current_section(each, added) for key, each in section.items()}
    if "_target_" not in section:
        return section
    name = section["_target_"] = current_name(section["_target_"])
    classes = [name]
    if not name.startswith("ktbench."):  # a user's class, which may extend one of ours
        with suppress(InputError):
            classes = [class_name(cls) for cls in find_class(name, Component).__mro__]
    for each in classes:
        renamed = RENAMED_FIELDS.get(each, {})
        section = {renamed.get(key, key): value for key, value in section.items()}
        section.pop(None, None)
        section = added.get(each, {}) | section
    return section


def _for_class(cls: type, table: dict[str, Any], default: Any) -> Any:
    """The entry of a class, or of its nearest base that has one."""
    return next((table[name] for name in map(class_name, cls.__mro__) if name in table), default)


def migrate_checkpoint(checkpoint: dict[str, Any], module: Any) -> None:
    """Move the averaged weights, in place, to where Lightning's `WeightAveraging` keeps them.

    0.1.0 and 0.2.0 kept them in a list, with an entry for each trainable parameter of `module`.
    """
    import torch  # only a network's run has such a checkpoint

    average = checkpoint["callbacks"]["epochs"].pop("average", None)
    if not (average and average["weights"]):
        return
    trainable = [weight for weight in module.parameters() if weight.requires_grad]
    averaged = dict(zip(trainable, average["weights"], strict=True))
    current = checkpoint["current_model_state"] = checkpoint["state_dict"]
    checkpoint["state_dict"] = {
        name: averaged.get(weight, current[name])
        for name, weight in module.state_dict(keep_vars=True).items()
    }
    checkpoint["averaging_state"] = {"n_averaged": torch.tensor(average["steps"])}
