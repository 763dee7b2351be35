"""The tables that a roster gives. `Roster` says what each holds."""

import numpy as np
import pandas as pd

from ktbench.live.levels import LEVEL_NAMES
from ktbench.live.standing import ANSWERS, EASE, RIGHT, STANDING, levels_of, mastery_columns
from ktbench.tutor.events import frame_of, skills_in
from ktbench.tutor.state import BINS, State


def mastery(state: State, learners: list[str], time: float) -> pd.DataFrame:
    register, skills = state.register, state.register.every_skill()
    who, what = np.divmod(np.arange(len(learners) * len(skills)), max(len(skills), 1))
    numbers = register.learner_numbers(learners)[who]
    standing = np.concatenate(list(state.ask_each(numbers, skills, what, time, STANDING)))
    level = levels_of(standing, register.questions_of_skills()[what])
    columns = mastery_columns(standing)
    return pd.DataFrame(
        {
            "learner": pd.Categorical.from_codes(who, pd.Index(learners, dtype="str")),
            "skill": pd.Categorical.from_codes(what, pd.Index(skills.names, dtype="str")),
            "probability": columns.pop("probability"),
            "answers": standing[:, ANSWERS].astype(int),
            "right": standing[:, RIGHT].astype(int),
            **columns,
            "level": pd.Categorical.from_codes(level, LEVEL_NAMES),
        }
    )


def difficulty(state: State) -> pd.Series:
    asked = state.register.every_item()
    ease = state.ask(0, asked, np.nan, STANDING)[:, EASE]
    return pd.Series(-ease, pd.Index(asked.names, dtype="str", name="item"), name="difficulty")


def calibration(state: State) -> pd.DataFrame:
    (tenth,) = state.calibration[:, 0].nonzero()
    count, forecasts, right = state.calibration[tenth].T
    return pd.DataFrame(
        {
            "low": tenth / BINS,
            "high": (tenth + 1) / BINS,
            "answers": count.astype(int),
            "forecast": forecasts / count,
            "observed": right / count,
        }
    )


def answers(frames: list[pd.DataFrame], item_skills: dict[str, tuple[str, ...]]) -> pd.DataFrame:
    frame = pd.concat([frame_of([]), *frames]).dropna(subset="correct", ignore_index=True)
    frame = frame.astype(dict.fromkeys(("id", "learner", "item"), "str") | {"correct": bool})
    pairs = frame[["item", "skills"]].to_numpy(object, na_value=None)
    skills = [list(skills_in(text) if text else item_skills.get(q, ())) for q, text in pairs]
    time = pd.to_datetime((frame["time"] * 1e6).round().astype("Int64"), unit="us", utc=True)
    return frame.assign(skills=pd.Series(skills, dtype=object), time=time)


def items(state: State) -> pd.DataFrame:
    register, cells = state.register, state.descriptions.cells
    rows = [
        {"item": name, "skills": list(register.skills_of(name))} | cells.get(name, {})
        for name in register.items.names
    ]
    return pd.DataFrame(rows, columns=None if rows else ["item", "skills"])
