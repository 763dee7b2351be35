"""What one run says: on the terminal, in a notebook and in its report.html."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from markupsafe import escape

from ktbench.evaluation.leaks import explain
from ktbench.evaluation.panels import Panel
from ktbench.reports.document import Document, cell_text, render

Json = Mapping[str, Any]  # the content of run.json or metrics.json
_MASTERY = {
    "wrong_raises": "share of wrong answers that raise it",
    "right_lowers": "share of right answers that lower it",
    "later_auc": "AUC on later answers",
    "later_auc_baseline": "AUC of each skill's average on them",
}


def run_report(record: Json, metrics: Json, history: pd.DataFrame, panels: list[Panel]) -> str:
    scored = "test" if metrics["test"] else "validation"
    notes = " ".join(note.removesuffix(".") + "." for note in record["data"]["notes"])
    mastery = pd.DataFrame(
        [(_MASTERY[name], value) for name, value in metrics.get("mastery", {}).items()],
        columns=["forecast", "value"],
    )
    document = Document(
        run_title(record),
        f"The figures show the {scored} data.",
        run_warnings(record, metrics),
        [
            Panel("table", "Metrics", metrics_table(metrics), metrics_caption(record, metrics)),
            *_learning_curves(history, record["scoring"]["headline"]),
            *panels,
            Panel("table", "The model's own forecast of a skill", mastery),
            Panel("table", "This run", _facts(record, metrics), notes),
        ],
    )
    return render(document)


def run_title(record: Json) -> str:
    title = f"{record['names']['model']} on {record['data']['name']}"
    return f"{title} (simulated)" if record["data"]["simulated"] else title


def run_warnings(record: Json, metrics: Json) -> list[str]:
    warnings = [f"Leaky, so the scores are too high. {explain(leak)}." for leak in metrics["leaks"]]
    if record["data"]["simulated"]:
        warnings.insert(0, "Simulated data: these scores say nothing about real learners.")
    warnings += metrics.get("warnings", [])
    if "five_folds" in record:
        warnings.append(f"To score everyone once, run all five folds: {record['five_folds']}")
    return warnings


def metrics_table(metrics: Json) -> pd.DataFrame:
    columns = {part: metrics[part] for part in ("valid", "test") if metrics[part]}
    names = dict.fromkeys(name for scores in columns.values() for name in scores)
    intervals = {
        name: f"{low:.4f} to {high:.4f}"
        for name, (low, high) in metrics.get("intervals", {}).items()
        if low is not None
    }
    further = {"95% interval": intervals, "baseline": metrics.get("baseline")}
    columns |= {title: values for title, values in further.items() if values}
    rows = [[name, *(values.get(name) for values in columns.values())] for name in names]
    return pd.DataFrame(rows, columns=["metric", *columns], dtype=object)


def metrics_caption(record: Json, metrics: Json) -> str:
    if not metrics.get("baseline"):
        return ""
    scoring, part = record["scoring"], "test" if metrics["test"] else "validation"
    return (
        f"The baseline is {scoring['baseline']}, on the same {part} rows. The interval resamples "
        f"the {part} {scoring['unit']}s."
    )


def metrics_text(record: Json, metrics: Json) -> str:
    table = metrics_table(metrics).map(cell_text).to_string(index=False)
    return f"{run_title(record)}\n{table}\n{metrics_caption(record, metrics)}"


def metrics_html(record: Json, metrics: Json) -> str:
    table = metrics_table(metrics).map(cell_text).to_html(index=False, border=0)
    sentences = [metrics_caption(record, metrics), *run_warnings(record, metrics)]
    paragraphs = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
    return f"<h3>{escape(run_title(record))}</h3>{table}{paragraphs}"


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


def _facts(record: Json, metrics: Json) -> pd.DataFrame:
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
    if stages := record.get("cut_short"):
        facts["cut short by a limit, while still improving"] = ", ".join(stages)
    if audit := metrics.get("audit"):
        facts["leak audit"] = f"{audit['moved']} of {audit['checked']} predictions moved"
    facts["seconds"] = ", ".join(f"{name} {value:.1f}" for name, value in record["timings"].items())
    facts["data fingerprint"] = record["data"]["fingerprint"]
    if "code" in record:
        facts["code fingerprint"] = record["code"]
    return pd.DataFrame(facts.items(), columns=["fact", "value"])
