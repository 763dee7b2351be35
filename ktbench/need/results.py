"""The metrics, tables and figures of scored cases: frames with `need`, `probability` and `flag`."""

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve

from ktbench.evaluation.metrics import Metrics, binary_metrics
from ktbench.evaluation.panels import Panel, probability_panels, thinned
from ktbench.need.flags import choose_flags, most_urgent_first

_SEEN_BANDS = {"0": 0, "1 to 2": 1, "3 to 9": 3, "10 or more": 10}  # each from its lowest
_CONCEPTS_SHOWN = 20
_SHARES_FLAGGED = (0.05, 0.1, 0.2, 0.4)


def need_metrics(scored: pd.DataFrame) -> Metrics:
    """`acc` is at one half, as for every task. F1, precision and recall are those of the flag."""
    need, flag = scored["need"].to_numpy(dtype=bool), scored["flag"].to_numpy(dtype=bool)
    metrics = binary_metrics(need, scored["probability"].to_numpy())
    count, found = metrics.pop("count"), (need & flag).sum()
    return metrics | {
        "f1": _ratio(2 * found, need.sum() + flag.sum()),
        "precision": _ratio(found, flag.sum()),
        "recall": _ratio(found, need.sum()),
        "in_need": _ratio(need.sum(), len(need)),
        "count": count,
    }


def _ratio(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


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
        found = (flag & scored["need"]).sum()
        precision, recall = _ratio(found, flag.sum()), _ratio(found, scored["need"].sum())
        rows.append((str(share or "default"), flag.mean(), precision, recall))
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
