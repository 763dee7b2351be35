"""From scored cases to the flags of need.csv, and to a run's metrics, tables and figures."""

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve

from ktbench.data.log import ResponseLog, latest_activity
from ktbench.errors import InputError, warn
from ktbench.evaluation.metrics import Metrics, binary_metrics
from ktbench.evaluation.panels import Panel, probability_panels, thinned
from ktbench.evaluation.ranking import flag_metrics, ratio

_ONE_IN = 5  # by default, at most one in so many of a concept's learners is flagged
_MASTERED = 0.8  # nobody with this share right, or more, is flagged
_MAX_IF_ALL_RIGHT = 0.49
_DAYS_INACTIVE = 120
_SEEN_BANDS = {"0": 0, "1 to 2": 1, "3 to 9": 3, "10 or more": 10}  # each from its lowest
_CONCEPTS_SHOWN = 20
_SHARES_FLAGGED = (0.05, 0.1, 0.2, 0.4)


def without_guesses(need: pd.DataFrame) -> pd.DataFrame:
    """Blank the probability on an untested concept, and keep it under a half if all was right."""
    most = np.where(need["share_right"] == 1, _MAX_IF_ALL_RIGHT, 1.0)
    return need.assign(probability=need["probability"].clip(upper=most).where(need["tested"] == 1))


def most_urgent_first(need: pd.DataFrame) -> pd.DataFrame:
    order = ["probability", "share_right", "learner", "concept"]
    return need.sort_values(order, ascending=[False, True, True, True], ignore_index=True)


def flagged_first(need: pd.DataFrame) -> pd.DataFrame:
    """The flagged rows first, and last those of an untested concept or with a perfect record."""
    is_uninformative = (need["tested"] == 0) | (need["share_right"] == 1)
    return need.iloc[np.lexsort([is_uninformative, -need["flag"]])].reset_index(drop=True)


def choose_flags(need: pd.DataFrame, wanted: float | None = None) -> pd.Series:
    """1 for the rows to flag, of a table that has the most urgent first.

    `wanted` is a number of rows or, under 1, a share of them. With none, those are flagged who are
    more likely than not to need help, up to a fifth of each concept's learners.
    """
    eligible = (need["tested"] == 1) & (need["share_right"].fillna(0) < _MASTERED)
    if wanted is None:
        of_concept = eligible.groupby(need["concept"])
        places = np.ceil(of_concept.transform("size") / _ONE_IN)
        chosen = (need["probability"] >= 0.5) & (of_concept.cumsum() <= places)
    elif wanted < 1:
        chosen = eligible.cumsum() <= round(wanted * len(need))
    else:
        chosen = eligible.cumsum() <= wanted
    return (eligible & chosen).astype(np.int8)


def check_flags(wanted: float | None) -> None:
    if wanted is not None and not (0 <= wanted < 1 or (wanted >= 1 and wanted % 1 == 0)):
        raise InputError(
            f"flags={wanted:g} is not allowed. Give a number of rows, as in flags=20, or a share "
            "of them, as in flags=0.1."
        )


def warn_of_inactive_learners(log: ResponseLog) -> None:
    """An export of several years has learners who are long gone, and they would take up flags."""
    if "time" not in log.frame:
        return
    last = log.frame["time"].groupby(log.learner).max()
    latest = latest_activity(log, np.arange(len(last)))
    if gone := int((last < latest - _DAYS_INACTIVE * 86_400).sum()):
        warn(
            "%d of the %d learners have no answer in the log's last %d days. If they have left, "
            "take them out of the file, or some of the flags will go to them.",
            *(gone, len(last), _DAYS_INACTIVE),
        )


def need_metrics(scored: pd.DataFrame) -> Metrics:
    """`acc` is at one half, as for every task. F1, precision and recall are those of the flag."""
    need, flag = scored["need"].to_numpy(dtype=bool), scored["flag"].to_numpy(dtype=bool)
    metrics = binary_metrics(need, scored["probability"].to_numpy())
    count, of_flags = metrics.pop("count"), flag_metrics(need, flag)
    metrics |= {name: of_flags[name] for name in ("f1", "precision", "recall")}
    return metrics | {"in_need": ratio(need.sum(), len(need)), "count": count}


def by_concept(scored: pd.DataFrame) -> pd.DataFrame:
    table = _metrics_by(scored, scored["concept"])
    return table.sort_values("cases", ascending=False, kind="stable", ignore_index=True)


def by_answers_seen(scored: pd.DataFrame) -> pd.DataFrame:
    edges = [*_SEEN_BANDS.values(), np.inf]
    bands = pd.cut(scored["answers_seen"], edges, right=False, labels=list(_SEEN_BANDS))
    means = scored["probability"].groupby(bands, observed=True).mean()
    return _metrics_by(scored, bands).assign(mean_probability=means.to_numpy())


def by_flags(scored: pd.DataFrame) -> pd.DataFrame:
    """How the flags of need.csv do on these cases, by default and with some values of `flags=`."""
    scored, rows = most_urgent_first(scored[scored["answers_seen"] > 0]), []
    for share in (None, *_SHARES_FLAGGED):
        flag = choose_flags(scored, share)
        found = flag_metrics(scored["need"].to_numpy(bool), flag.to_numpy(bool))
        rows.append((str(share or "default"), flag.mean(), found["precision"], found["recall"]))
    return pd.DataFrame(rows, columns=["flags", "share_flagged", "precision", "recall"])


def _metrics_by(scored: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    groups = {str(key): need_metrics(rows) for key, rows in scored.groupby(keys, observed=True)}
    table = pd.DataFrame(groups, dtype=float).T.rename(columns={"count": "cases"})
    table = table[["cases", "in_need", "auc", "acc", "f1"]].astype({"cases": int})
    return table.reset_index(names=keys.name)


def need_panels(scored: pd.DataFrame, tables: dict[str, pd.DataFrame], flag: float) -> list[Panel]:
    need, probability = scored["need"].to_numpy(), scored["probability"].to_numpy()
    panels = probability_panels(need, probability)
    if panels:
        panels.insert(1, _precision_recall(scored, flag))
    concepts = tables["by_concept"]
    caption = "tables/by_concept.csv has them all."
    if len(concepts) > _CONCEPTS_SHOWN:
        caption = f"The {_CONCEPTS_SHOWN} of {len(concepts):,} with the most cases; {caption}"
    panels.append(Panel("table", "Results by concept", concepts[:_CONCEPTS_SHOWN], caption))
    if "by_answers_seen" in tables:
        caption = "The same learners at other cut-offs, as `ktbench predict` meets them."
        panels.append(Panel("table", "Results by answers seen", tables["by_answers_seen"], caption))
    if "flags" in tables:
        caption = (
            "The scored learners as `ktbench predict` meets and flags them, at each value of flags=. "
            "Precision is the share of the flagged who went on to need help."
        )
        panels.append(Panel("table", "The flags of need.csv", tables["flags"], caption))
    return panels


def _precision_recall(scored: pd.DataFrame, flag: float) -> Panel:
    precision, recall, _ = precision_recall_curve(scored["need"], scored["probability"])
    # The curve's last point, where nobody is flagged, has no precision.
    curve = pd.DataFrame({"series": "model", "recall": recall, "precision": precision})[:-1]
    share = scored["need"].mean()
    chance = pd.DataFrame({"series": "chance", "recall": [0.0, 1.0], "precision": share})
    parts, metrics = [thinned(curve), chance], need_metrics(scored)
    if metrics["precision"] is not None:
        parts.append(pd.DataFrame([{"series": "the threshold"} | metrics])[curve.columns])
    caption = f"F1, precision and recall are taken at a probability of {flag:.2f}."
    return Panel("lines", "Precision against recall", pd.concat(parts), caption)
