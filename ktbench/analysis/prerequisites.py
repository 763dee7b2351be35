"""The prerequisites that a log supports: likely edges that also predict held-out learners better."""

import numpy as np
import pandas as pd

from ktbench.data.vocabulary import Vocabulary
from ktbench.tracing.learning.edges import FEWEST_LEARNERS
from ktbench.tracing.learning.laws import PracticeFit

COLUMNS = ["from", "to", "strength", "probability", "slowdown", "held_out_gain", "began_without"]
_LEAST_PROBABILITY = 0.3  # from here up to `PROBABLE`, an edge is listed as doubtful
_LEAST_GAIN = 1.0  # of log likelihood, over all the held-out learners
_WEAK_AND_STRONG = (0.1, 0.9)  # quantiles of a prerequisite's readiness


def why_not_sought(curves: pd.DataFrame) -> str:
    if curves["skill"].nunique() < 2:
        return "Prerequisites are between skills, and the log has fewer than two."
    if not (curves.loc[curves["opportunity"] == 2, "answers"] >= FEWEST_LEARNERS).any():
        return (
            f"To find a skill's prerequisites takes {FEWEST_LEARNERS} learners who each answered on "
            "it twice or more, and no skill has so many."
        )
    return ""


def supported_edges(
    fit: PracticeFit, skills: Vocabulary, evidence: pd.DataFrame, given: pd.DataFrame | None
) -> pd.DataFrame:
    """The table of prerequisites.csv, the strongest first. `evidence` is that of `learn_edges`."""
    links, entries = fit.growth.links, fit.entries
    table = pd.DataFrame(fit.edges, columns=["from", "to"])
    by_edge = pd.Series(fit.ready.ravel()).groupby(np.tile(links.edge, 2))
    weak, strong = (by_edge.quantile(each) for each in _WEAK_AND_STRONG)
    table["slowdown"] = -np.expm1(fit.parameters["weight"] * (weak - strong))
    is_first = entries.opportunity[links.entry] == 0
    is_unpractised = pd.Series(links.source[is_first] >= len(entries.skill))
    table["began_without"] = is_unpractised.groupby(links.edge[is_first]).mean()

    table = table.merge(evidence)
    table["strength"] = table["probability"] * table["slowdown"]
    holds = (table["probability"] >= _LEAST_PROBABILITY) & (table["held_out_gain"] >= _LEAST_GAIN)
    table = table.loc[holds, COLUMNS]
    if given is not None:
        ends = [skills.lookup(pd.Index(given[end], dtype="str")) for end in ("from", "to")]
        found = pd.MultiIndex.from_frame(table[["from", "to"]])
        is_given, is_reversed = (
            found.isin(list(zip(*each, strict=True))) for each in (ends, ends[::-1])
        )
        table["in_given_graph"] = np.select([is_given, is_reversed], ["yes", "reversed"], "no")
    for end in ("from", "to"):
        table[end] = skills.names[table[end] - 1]
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
