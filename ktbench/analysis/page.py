"""The analysis as one self-contained page, which needs no script."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from ktbench.analysis import curves
from ktbench.analysis.changes import changes, no_changes, progress
from ktbench.analysis.items import FLAGS_BY_URGENCY
from ktbench.data.origin import Origin
from ktbench.evaluation.panels import Panel
from ktbench.reports.pages import template
from ktbench.tracing.learning.edges import PROBABLE

# The most that the page shows of each kind. The tables have all.
_CHARTS, _EDGES, _DRAWN_EDGES, _QUESTIONS = 120, 100, 30, 100
_LONGEST_CHART = 60  # opportunities, unless a quarter of the learners go on for longer
_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 250, 6, 106  # of a chart's plot, in the units of its view box
_BAR_BASE, _BAR_HEIGHT = 128, 16


def render(
    tables: Mapping[str, pd.DataFrame],
    left_out: Mapping[str, str],
    reliability: float | None,
    warnings: list[str],
    origin: Origin,
) -> str:
    skills, items, edges = tables["skills"], tables["items"], tables["prerequisites"]
    urgency = pd.Index(FLAGS_BY_URGENCY).get_indexer(items["flag"])
    flagged = items.assign(urgency=urgency)[urgency >= 0]
    flagged = flagged.sort_values(["urgency", "learners"], ascending=[True, False])
    return template("ktbench.analysis", "course.html", progress=progress).render(
        title=Path(origin.name).name,
        origin=origin,
        warnings=warnings,
        left_out=left_out,
        changes=changes(tables),
        no_changes=no_changes(skills, left_out),
        tables=tables,
        judged=skills[skills["rate"].notna()],
        unclear=skills["flag"].str.contains(curves.UNCLEAR, regex=False).sum(),
        same_order=skills["flag"].str.contains(curves.SAME_ORDER, regex=False).sum(),
        charts=_charts(skills, tables["curves"]),
        edges=edges.head(_EDGES).to_dict("records"),
        graph=_graph(edges[edges["probability"] >= PROBABLE].head(_DRAWN_EDGES)),
        probable=PROBABLE,
        questions=flagged.head(_QUESTIONS).to_dict("records"),
        flagged_questions=len(flagged),
        reliability=reliability,
    )


def _charts(skills: pd.DataFrame, table: pd.DataFrame) -> list[dict[str, Any]]:
    """Skills that call for a change come first, and then the most practised."""
    judged = skills[skills["rate"].notna()]
    judged = judged.assign(
        needs_change=~judged["flag"].isin(["", curves.UNCLEAR, curves.SAME_ORDER])
    )
    shown = judged.sort_values(["needs_change", "answers"], ascending=False).head(_CHARTS)
    of_skill = table.groupby("skill", sort=False)
    return [_chart(skill, of_skill.get_group(skill.skill)) for skill in shown.itertuples()]


def _chart(skill: Any, curve: pd.DataFrame) -> dict[str, Any]:
    """The coordinates of one skill's curves."""
    enough = max(curves.FEWEST_LEARNERS, skill.learners / 50)
    curve = curve[(curve["answers"] >= enough) | (curve["opportunity"] <= 2)].head(
        max(_LONGEST_CHART, skill.end_opportunity)
    )
    edges = np.linspace(_LEFT, _RIGHT, len(curve) + 1)
    x = (edges[1:] + edges[:-1]) / 2

    def points(column: str) -> list[str]:
        y = _BOTTOM - (_BOTTOM - _TOP) * curve[column]
        return [f"{across:.0f},{up:.1f}" for across, up in zip(x, y, strict=True)]

    tops = _BAR_BASE - _BAR_HEIGHT * curve["answers"] / skill.learners
    steps = [f"V{top:.1f}H{right:.0f}" for top, right in zip(tops, edges[1:], strict=True)]
    return {
        "skill": skill,
        "band": " ".join(points("everyone_low") + points("everyone_high")[::-1]),
        **{name: " ".join(points(name)) for name in ("observed", "everyone", "everyone_fitted")},
        "learners": f"M{_LEFT},{_BAR_BASE}{''.join(steps)}V{_BAR_BASE}Z",
        "ticks": [(round(x[at]), at + 1) for at in sorted({0, (len(x) - 1) // 2, len(x) - 1})],
    }


def _graph(edges: pd.DataFrame) -> Markup:
    if edges.empty:
        return Markup()
    from ktbench.reports.figures import draw  # Matplotlib is slow to import

    return Markup(draw(Panel("graph", "", edges[["from", "to"]].assign(path=""))))
