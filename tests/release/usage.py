"""How a user of release 0.1.0 calls ktbench, and nothing that they could not call.

scripts/pin_release.py calls these functions on that release and stores what they give. The tests
call them on today's code and compare. Both work in a folder that holds:

    *.csv                  simulated data
    runs/, interrupted/    run folders that 0.1.0 wrote
    sweep/                 a finished sweep
    expected/RUN/*.csv     what each run predicted
    docs/                  the manual of 0.1.0

The stored files are never edited to make a change pass: a failure here is a broken promise.
"""

import contextlib
import io
import json
import re
from pathlib import Path

import pandas as pd
import yaml

import ktbench
from ktbench.cli import run

HERE = Path(__file__).parent
LOG = ["data=file", "data.path=answers.csv", "data.skill_separator=;"]
ENROLMENTS = [
    *("data=enrolments", "data.path=taken.csv"),
    *("data.students=students.csv", "data.courses=courses.csv"),
]
SWEEP = ["train", "-m", "model=marginal,irt", *LOG, "trainer.max_epochs=1", "hydra.sweep.dir=sweep"]
# Flags, reasons and the steps of a planned path are left out: they are advice, and may be corrected.
COLUMNS = {
    "need": ["learner", "concept", "probability", "answers_seen"],
    "recommendations": ["student", "rank", "course", "probability"],
}
ORDER = {"mastery": ["learner", "skill"], "need": ["learner", "concept"]}


def pinned(name):
    return read_json(HERE / f"{name}.json")


def read_json(path):
    return json.loads(Path(path).read_bytes())


def command(*arguments, code=0):
    """Run a command in this process, and return what it printed."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        ended = run([str(argument) for argument in arguments])
    assert ended == code, f"{arguments}: {err.getvalue()}"
    return out.getvalue()


def blocks(page, language):
    text = Path("docs", page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def settings_of(arguments):
    """A command's config, by dotted key."""
    config = yaml.safe_load(command(*arguments, "--cfg", "job"))
    flat = pd.json_normalize(config).astype(object).iloc[0].to_dict()
    return {key: value for key, value in flat.items() if not key.endswith("_target_")}


def comparable(name, table):
    """The pinned part of one of `predict`'s tables."""
    if "forecast" in table:  # a model's own mastery, which was `probability` when it was pinned
        table = table.assign(probability=table["forecast"])
    table = table[COLUMNS.get(name, table.columns)]
    text = table.select_dtypes(exclude="number").columns
    table = table.astype(dict.fromkeys(text, "str"))
    if name in ORDER:
        table = table.sort_values(ORDER[name])
    return table.reset_index(drop=True)


def scores(metrics):
    return {
        name: metrics[name]
        for name in ("count", "auc", "log_loss", "effectiveness", "second_effectiveness")
        if name in metrics
    }


def curve(folder):
    """The model's loss in each epoch, or the best fitness in each generation."""
    history = pd.read_csv(f"{folder}/history.csv")
    if "best_fitness" in history:
        return history["best_fitness"].dropna().tolist()
    return history.loc[history["stage"] == "model", "train_loss"].tolist()


def skills_of(task):
    return (task.graph_ if ktbench.__version__ == "0.1.0" else task.graph).names


def study_case(task):
    """A learner's answers so far, and their targets."""
    if "Fractions" in skills_of(task):
        return pd.read_csv("new.csv").dropna().head(10), ["Fractions", "Area"]
    return pd.DataFrame({"learner": "ann", "skill": ["0", "1"], "correct": [1, 0]}), ["4", "9"]


def predicted(folder, kind):
    """What a saved model gives in Python, by the name of the table."""
    task = ktbench.load(folder)
    if kind == "paths":
        history, targets = study_case(task)
        tutor = task.tutor(targets, history=history)
        for step, skill in enumerate(skills_of(task)[:3]):
            tutor.record(skill, correct=step != 1)
        mastery = tutor.mastery().rename_axis("name").reset_index()
        mastery["name"] = "skill " + mastery["name"]
        return {"tutor": mastery.assign(target_mastery=tutor.target_mastery())}
    if kind == "courses":
        students = pd.read_csv("new_students.csv")
        offered = pd.read_csv("next_courses.csv")
        return {
            "recommendations": task.predict(students, top=4),
            "next_term": task.predict(students, courses=offered)[COLUMNS["recommendations"]],
        }
    frame = pd.read_csv("new.csv")
    if kind == "need":
        return {"need": task.predict(frame)}
    predictions = task.predict(frame)[["learner", "item", "probability"]]
    return {"predictions": predictions, "mastery": task.mastery(frame)}


def episode(env):
    """One episode of fixed actions in a Gymnasium environment."""
    observation, info = env.reset(seed=0)
    seen = {
        key: observation[key].tolist() for key in ("targets", "focus", "step", "right", "wrong")
    }
    seen["candidates"], seen["correct"], ended = info["candidates"].tolist(), [], False
    while not ended:
        _, reward, ended, _, info = env.step(len(seen["correct"]) % len(env.skill_names))
        seen["correct"].append(info["correct"])
    return seen | {"reward": round(reward, 4)}
