"""Learning curves, each skill's start and rate, and the flags on skills."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ktbench.analysis.two_skills import dip_of, split_of
from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import Codes, History
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.learning.growth import curve
from ktbench.tracing.learning.laws import PracticeFit

TWO_SKILLS = "looks like two skills"
NO_LEARNING = "shows no learning"
STAYS_HARD = "stays hard"
KNOWN = "known from the start"
UNCLEAR = "too little evidence of learning"
SAME_ORDER = "learning cannot be told from harder questions, as they come in one order"
TOO_FEW = "too little practice to judge"
IN_NO_ORDER = "not judged: the answers are in no order"

FEWEST_LEARNERS = 10  # at an opportunity, for a curve to reach so far
_LAST_SHARE = 0.25  # a curve's end is the last opportunity that so many of its learners have
_KNOWN_FROM, _HARD_UNDER = 0.9, 0.5  # shares of right answers, at the start and at the end
_FEWEST_STEPS = 2  # of practice, before a skill can be said to stay hard
_SMALL_GAIN = 0.4  # logits from start to end; 0.4 is at most ten points in a hundred
_SLOW = 0.1  # logits an opportunity
_FIXED_ORDER = 0.3  # less of the variance of opportunities than this is among answers to one item
_Z = 1.96
_SKILL_COLUMNS = [
    *("skill", "learners", "answers", "start", "rate", "rate_low", "rate_high", "flag"),
    *("end", "end_opportunity", "split"),
]
_FITTED_COLUMNS = ["fitted", "everyone", "everyone_low", "everyone_high", "everyone_fitted"]


def count_answers(history: History, names: pd.Index) -> pd.DataFrame:
    """The table of curves.csv before any fit, by skill code and then by opportunity."""
    earlier = Earlier(history, history.as_questions([]), "skill")
    marks = _by_opportunity(history.correct[earlier.question], earlier.key, earlier.count)
    table = marks.agg(answers="size", observed="mean").reset_index()
    # Wilson's interval. A learner has one answer at an opportunity, so the answers are independent.
    count, share = table["answers"], table["observed"]
    centre = (count * share + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * np.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
    table["observed_low"], table["observed_high"] = (
        (centre - margin).clip(0),
        (centre + margin).clip(0, 1),
    )
    table[_FITTED_COLUMNS] = np.nan
    return table.assign(skill=names[table["skill"] - 1])


def _by_opportunity(
    values: np.ndarray, skill: np.ndarray, earlier: np.ndarray
) -> "pd.api.typing.SeriesGroupBy":
    rows = pd.DataFrame({"skill": skill, "opportunity": earlier + 1, "value": values.astype(float)})
    return rows[skill != UNKNOWN].groupby(["skill", "opportunity"])["value"]


def why_not_fitted(curves: pd.DataFrame) -> str:
    if not (curves.loc[curves["opportunity"] == 2, "answers"] >= FEWEST_LEARNERS).any():
        return (
            f"A learning curve takes {FEWEST_LEARNERS} learners who each answered on a skill twice or "
            "more, and no skill has so many."
        )
    return ""


def unjudged_skills(curves: pd.DataFrame) -> pd.DataFrame:
    """The table of skills.csv with its counts alone."""
    counts = curves.groupby("skill", sort=False)["answers"].agg(learners="first", answers="sum")
    return counts.reset_index().reindex(columns=_SKILL_COLUMNS).assign(flag=TOO_FEW, split="")


def fitted_curves(
    fit: PracticeFit, codes: Codes, counted: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of skills.csv and curves.csv."""
    forecast = fit.laws().forecast(fit.history, fit.history.as_questions(["time"]))
    curves = _with_fits(counted, fit, forecast)
    skills, end_learners = _skills(fit, curves)
    residual, is_judged = fit.history.correct - forecast, skills["rate"].notna()
    of_skill = curves[curves["answers"] >= FEWEST_LEARNERS].groupby("skill", sort=False)
    for at in skills.index[is_judged]:
        split = split_of(fit, at + 1, residual, codes.items.names)
        skills.loc[at, "split"] = split or dip_of(of_skill.get_group(skills.at[at, "skill"]))
    skills.loc[is_judged, "flag"] = _flags(fit, skills, end_learners)[is_judged]
    return skills, curves


def _with_fits(counted: pd.DataFrame, fit: PracticeFit, forecast: np.ndarray) -> pd.DataFrame:
    """Add the fitted curves, and the observed ones as they would be had nobody left."""
    entries, logits = fit.entries, fit.estimate.logits

    def mean(of_answers: np.ndarray) -> pd.Series:
        return _by_opportunity(of_answers[entries.row], entries.skill, entries.opportunity).mean()

    fitted = mean(forecast)
    # The same questions, asked of any learner: MacKay's approximation to the mean of a logistic
    # function over a normal spread. It is then shifted to those learners who began the skill.
    scale = np.sqrt(1 + np.pi * (logits.slope**2 + logits.offset_spread**2) / 8)
    of_anybody = logit(mean(expit(logits.base / scale)))
    shift = (logit(fitted) - of_anybody).groupby("skill").transform("first")
    curves = counted.assign(
        fitted=fitted.to_numpy(), everyone_fitted=expit(of_anybody + shift).to_numpy()
    )
    # Each forecast knows the learner's earlier answers, so its error does not depend on who left.
    correction = curves["everyone_fitted"] - curves["fitted"]
    for end in ("", "_low", "_high"):
        curves[f"everyone{end}"] = (curves[f"observed{end}"] + correction).clip(0, 1)
    return curves


def _skills(fit: PracticeFit, curves: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """skills.csv without its flags, and for each of its rows how many learners `end` rests on."""
    skills = unjudged_skills(curves).set_index("skill")
    learners = curves.groupby("skill", sort=False)["answers"].transform("first")
    is_early = (curves["answers"] >= _LAST_SHARE * learners) | (curves["opportunity"] == 2)
    reached = curves[
        is_early & (curves["answers"] >= FEWEST_LEARNERS) & (curves["opportunity"] > 1)
    ]
    last = reached.groupby("skill")["opportunity"].transform("max")
    ending = reached[reached["opportunity"] > last * 3 / 4].groupby("skill")
    skills["end"], skills["end_opportunity"] = (
        ending["everyone"].mean(),
        ending["opportunity"].max().astype("Int64"),
    )
    end_learners = ending["answers"].max().reindex(skills.index).reset_index(drop=True)

    skills, judged = skills.reset_index(), np.flatnonzero(end_learners.notna())
    rate, margin = fit.parameters["rate"][judged + 1], _Z * fit.standard_errors("rate", judged + 1)
    start = curves.loc[curves["opportunity"] == 1, "observed"].to_numpy()[judged]
    estimates = np.column_stack([start, rate, rate - margin, rate + margin])
    skills.loc[judged, ["start", "rate", "rate_low", "rate_high"]] = estimates
    return skills, end_learners


def _flags(fit: PracticeFit, skills: pd.DataFrame, end_learners: pd.Series) -> pd.Series:
    """(skills,) the reasons that hold for each, joined."""
    steps, bend = skills["end_opportunity"].astype(float) - 1, expit(fit.parameters["bend"][1:])
    is_known = skills[["start", "end"]].min(axis=1) >= _KNOWN_FROM
    is_open = (skills["rate_low"] <= 0) & ~is_known
    is_fixed = _has_one_order(fit)
    is_flat = (
        (skills["rate_high"] < _SLOW)
        & (skills["rate_high"] * curve(steps, bend) < _SMALL_GAIN)
        & (skills["end"] - skills["start"] < _SMALL_GAIN / 4)
    )
    error = np.sqrt(_HARD_UNDER * (1 - _HARD_UNDER) / end_learners)
    reasons = pd.DataFrame(
        {
            TWO_SKILLS: skills["split"] != "",
            NO_LEARNING: is_open & ~is_fixed & is_flat,
            STAYS_HARD: (skills["end"] + _Z * error < _HARD_UNDER) & (steps >= _FEWEST_STEPS),
            KNOWN: is_known,
            UNCLEAR: is_open & ~is_fixed & ~is_flat,
            SAME_ORDER: is_open & is_fixed,
        }
    )
    return pd.Series(["; ".join(reasons.columns[row]) for row in reasons.to_numpy()])


def _has_one_order(fit: PracticeFit) -> np.ndarray:
    """(skills,) whether an item all but tells at which opportunity a learner met it."""
    entries = fit.entries
    opportunity = pd.Series(entries.opportunity, dtype=float)
    of_item = opportunity.groupby([entries.skill, fit.history.item[entries.row]]).agg(
        ["var", "size"]
    )
    freedom = of_item["size"] - 1
    within = (of_item["var"] * freedom).groupby(level=0).sum() / freedom.groupby(level=0).sum()
    share = within / opportunity.groupby(entries.skill).var()
    return (share.reindex(range(1, len(fit.answers))) < _FIXED_ORDER).to_numpy()
