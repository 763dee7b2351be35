"""Learning curves, each skill's start and rate, and the flags on skills."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ktbench.analysis.two_skills import restart_of, split_of
from ktbench.data.vocabulary import UNKNOWN
from ktbench.tracing.examples import Codes, History
from ktbench.tracing.features.earlier import Earlier
from ktbench.tracing.learning.growth import curve, gain_of
from ktbench.tracing.learning.laws import PracticeFit

TWO_SKILLS = "looks like two skills"
NO_LEARNING = "shows no learning"
STAYS_HARD = "stays hard"
KNOWN = "known from the start"
UNCLEAR = "too little evidence of learning"
SAME_ORDER = "learning cannot be told from harder questions, as they come in one order"
TOO_FEW = "too few answers to judge"

FEWEST_LEARNERS = 10  # at an opportunity, for a curve to reach so far
_LAST_SHARE = 0.25  # a curve's end is the last opportunity that so many of its learners have
_KNOWN_FROM, _HARD_UNDER = 0.9, 0.5  # shares of right answers, at the start and at the end
_SMALL_GAIN, _NO_GAIN = 0.4, 0.1  # logits from start to end; 0.4 is at most ten points in a hundred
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
    history, entries = fit.history, fit.entries
    forecast = fit.laws().forecast(history, history.as_questions(["time"]))
    curves = counted.copy()
    by_opportunity = _by_opportunity(forecast[entries.row], entries.skill, entries.opportunity)
    curves["fitted"] = by_opportunity.mean().to_numpy()
    curves["everyone_fitted"] = _curve_of_everyone(fit)
    skills, last = _skills(fit, curves)
    _add_everyone(fit, skills, curves)
    residual = history.correct - forecast
    is_judged = skills["rate"].notna()
    of_skill = curves.groupby("skill", sort=False)
    for at in skills.index[is_judged]:
        own = of_skill.get_group(skills.at[at, "skill"])
        split = split_of(fit, at + 1, residual, codes.items.names)
        skills.loc[at, "split"] = split or restart_of(own[own["answers"] >= FEWEST_LEARNERS])
    skills.loc[is_judged, "flag"] = _flags(fit, skills, last)[is_judged]
    return skills, curves


def _add_everyone(fit: PracticeFit, skills: pd.DataFrame, curves: pd.DataFrame) -> None:
    """The observed curves, corrected for who left and for which questions were asked."""
    # Each forecast knows the learner's earlier answers, so its error does not depend on who left.
    everyone = (curves["everyone_fitted"] + curves["observed"] - curves["fitted"]).clip(0, 1)
    # The correction is no surer than the rate, which tilts the curve about its middle.
    skill = pd.Index(skills["skill"]).get_indexer(curves["skill"])
    steps = curve(curves["opportunity"] - 1, expit(fit.parameters["bend"][skill + 1]))
    middle = np.bincount(skill, steps * curves["answers"]) / skills["answers"].to_numpy()
    margin = (skills["rate_high"] - skills["rate"]).fillna(0).to_numpy()[skill]
    tilt = margin * (steps - middle[skill]) * everyone * (1 - everyone)
    curves["everyone"] = everyone
    for end, sign in (("low", -1), ("high", 1)):
        reach = np.hypot(curves[f"observed_{end}"] - curves["observed"], tilt)
        curves[f"everyone_{end}"] = (everyone + sign * reach).clip(0, 1)


def _curve_of_everyone(fit: PracticeFit) -> np.ndarray:
    """For each row of the curves, the share of right answers had every learner gone on so far, and
    on the skill's usual mix of questions."""
    entries, parameters, logits = fit.entries, fit.parameters, fit.estimate.logits
    _, practice = fit.growth.practised(parameters, fit.ready)
    gain = gain_of(parameters, entries.skill, practice).mean(0)
    # Each step is the mean of those that learners took, so that who left makes no difference.
    step = np.where(entries.previous < 0, 0, gain - gain[entries.previous])
    gained = (
        _by_opportunity(step, entries.skill, entries.opportunity).mean().groupby("skill").cumsum()
    )

    rest = pd.Series(logits.base[entries.row] - gain).groupby(entries.skill)
    ability = pd.Series(logits.slope[entries.row] ** 2).groupby(entries.skill).mean()
    variance = rest.var(ddof=0) + ability + parameters["offset"][0] ** 2
    skill = gained.index.get_level_values("skill")
    # MacKay's approximation to the mean of a logistic function over a normal spread.
    scale = np.sqrt(1 + np.pi * variance.loc[skill].to_numpy() / 8)
    return expit((rest.mean().loc[skill].to_numpy() + gained.to_numpy()) / scale)


def _skills(fit: PracticeFit, curves: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """skills.csv without its flags, and in the same rows the end of each skill's curve."""
    skills = unjudged_skills(curves)
    learners = curves.groupby("skill", sort=False)["answers"].transform("first")
    is_early = (curves["answers"] >= _LAST_SHARE * learners) | (curves["opportunity"] == 2)
    reached = curves[
        is_early & (curves["answers"] >= FEWEST_LEARNERS) & (curves["opportunity"] > 1)
    ]
    last = reached.groupby("skill").last().reindex(skills["skill"]).reset_index()
    judged = np.flatnonzero(last["opportunity"].notna())

    rate, margin = fit.parameters["rate"][judged + 1], _Z * fit.standard_errors("rate", judged + 1)
    start = curves.loc[curves["opportunity"] == 1, "everyone_fitted"].to_numpy()[judged]
    estimates = np.column_stack([start, rate, rate - margin, rate + margin])
    skills.loc[judged, ["start", "rate", "rate_low", "rate_high"]] = estimates
    skills["end"], skills["end_opportunity"] = (
        last["everyone_fitted"],
        last["opportunity"].astype("Int64"),
    )
    return skills, last


def _flags(fit: PracticeFit, skills: pd.DataFrame, last: pd.DataFrame) -> pd.Series:
    """(skills,) the reasons that hold for each, joined."""
    most_gain = skills["rate_high"] * curve(
        last["opportunity"] - 1, expit(fit.parameters["bend"][1:])
    )
    is_learnt = (skills["rate_low"] > 0) & (most_gain >= _NO_GAIN)
    is_known = skills["start"] >= _KNOWN_FROM
    is_open = ~is_learnt & ~is_known
    is_fixed = _has_one_order(fit)
    is_flat = (most_gain < _SMALL_GAIN) & (skills["rate_high"] < _SLOW)
    error = np.sqrt(_HARD_UNDER * (1 - _HARD_UNDER) / skills["learners"])
    reasons = pd.DataFrame(
        {
            TWO_SKILLS: skills["split"] != "",
            NO_LEARNING: is_open & ~is_fixed & is_flat,
            STAYS_HARD: skills["end"] + _Z * error < _HARD_UNDER,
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
