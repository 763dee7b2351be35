"""A run's report.html."""

from typing import Any

import pandas as pd

from ktbench.reports.page import Document, render
from ktbench.runs.files import write_text
from ktbench.runs.folder import RunFolder
from ktbench.runs.leaks import explain
from ktbench.runs.panels import Panel


def write_run_report(folder: RunFolder) -> None:
    record, metrics = folder.record(), folder.metrics()
    scored = "test" if metrics["test"] else "validation"
    notes = " ".join(note.removesuffix(".") + "." for note in record["data"]["notes"])
    document = Document(
        run_title(record),
        f"The figures show the {scored} data.",
        run_warnings(record, metrics),
        [
            Panel("table", "Metrics", metrics_table(metrics)),
            *_learning_curves(folder.history(), record["scoring"]["headline"]),
            *folder.panels(),
            Panel("table", "This run", _facts(record, metrics), notes),
        ],
    )
    write_text(folder.path / "report.html", render(document))


def run_title(record: dict[str, Any]) -> str:
    data = record["data"]
    return f"{record['names']['model']} on {data['name']}" + " (simulated)" * data["simulated"]


def run_warnings(record: dict[str, Any], metrics: dict[str, Any]) -> list[str]:
    simulated = ["Simulated data: these scores say nothing about real learners."]
    leaks = [f"Leaky, so the scores are too high. {explain(leak)}." for leak in metrics["leaks"]]
    return simulated * record["data"]["simulated"] + leaks


def metrics_table(metrics: dict[str, Any]) -> pd.DataFrame:
    parts = {part: metrics[part] for part in ("valid", "test") if metrics[part]}
    names = dict.fromkeys(name for scores in parts.values() for name in scores)
    rows = [[name, *(scores.get(name) for scores in parts.values())] for name in names]
    return pd.DataFrame(rows, columns=["metric", *parts], dtype=object)


def _learning_curves(history: pd.DataFrame, headline: str) -> list[Panel]:
    """The losses, and the metric that picked the checkpoint, of each stage trained in epochs."""
    if "epoch" not in history:
        return []
    curves = history.dropna(subset="epoch").astype({"epoch": int}).melt(["stage", "epoch"]).dropna()
    curves["series"] = curves["variable"].str.replace("_", " ")
    if curves["stage"].nunique() > 1:
        curves["series"] = curves["stage"] + ": " + curves["series"]
    panels = []
    for label, columns in (
        ("loss", ["train_loss", "valid_log_loss"]),
        (headline, [f"valid_{headline}"]),
    ):
        frame = curves.loc[curves["variable"].isin(columns), ["series", "epoch", "value"]]
        panels.append(
            Panel("lines", f"Learning curve: {label}", frame.rename(columns={"value": label}))
        )
    return panels


def _facts(record: dict[str, Any], metrics: dict[str, Any]) -> pd.DataFrame:
    facts = {
        "settings": " ".join(record["overrides"]),
        "seed": str(record["seed"]),
        "device": record["device"],
    }
    for table, rows in record["data"]["rows"].items():
        dropped = sum(rows["dropped"].values())
        facts[table] = (
            f"{rows['read']:,} rows: {rows['kept']:,} kept, {rows['merged']:,} merged, {dropped:,} dropped"
        )
    if audit := metrics.get("audit"):
        facts["leak audit"] = f"{audit['moved']} of {audit['checked']} predictions moved"
    facts["seconds"] = ", ".join(f"{name} {value:.1f}" for name, value in record["timings"].items())
    facts["data fingerprint"] = record["data"]["fingerprint"]
    return pd.DataFrame(facts.items(), columns=["fact", "value"])
