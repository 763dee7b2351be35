"""`ktbench report`: compare every run under a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import DictConfig

from ktbench.commands.console import say, show_tables
from ktbench.commands.launch import launch, output_folder, plain
from ktbench.errors import InputError
from ktbench.evaluation.panels import Panel
from ktbench.io.writing import Outputs
from ktbench.reports.compare import compare
from ktbench.reports.document import Document, document_files, write_document
from ktbench.reports.experiments import ranked
from ktbench.reports.names import Names, display_names
from ktbench.reports.paper import check_choices, paper_tables
from ktbench.reports.paper_files import write_paper
from ktbench.reports.results import Problem, collect

COMPARISON_FILES = ["paper.tex", "paper.md", *document_files("report")]


def main(arguments: list[str]) -> None:
    launch("report", _report, allow_new_names(arguments))


def allow_new_names(arguments: list[str]) -> list[str]:
    """Hydra would refuse a name for a model that configs/_names.yaml does not list."""
    return [f"++{each}" if each.startswith("names.") else each for each in arguments]


def _report(hydra_config: DictConfig) -> None:
    config = plain(hydra_config)
    with output_folder() as folder:
        if not (isinstance(config["resamples"], int) and config["resamples"] > 0):
            raise InputError(f"resamples={config['resamples']} is not a positive whole number.")
        if config["runs"] is None:
            raise InputError("Give the folder of the runs, as in: ktbench report runs=outputs")
        if (folder / "run.json").exists():
            raise InputError(
                f"{folder} is a run, whose report would be overwritten. Choose another out=."
            )
        outputs = Outputs(folder, "ktbench report")
        outputs.check(COMPARISON_FILES)
        results, problems = collect(Path(str(config["runs"])), check_predictions=True)
        if results.empty and not problems:
            raise InputError(
                f"There are no runs under {config['runs']}. Give their folder as runs=DIR."
            )
        write_comparison(
            results,
            problems,
            outputs,
            names=display_names(results["model"], config["names"]),
            against=_name(config, "against"),
            metric=_name(config, "metric"),
            resamples=config["resamples"],
        )
        say(f"Wrote report.md, report.csv, report.tex and report.html to {folder}")
        say("The table for a paper is beside them, as paper.tex and paper.md.")


def write_comparison(
    results: pd.DataFrame,
    problems: list[Problem],
    outputs: Outputs,
    *,
    names: Names,
    against: str | None,
    metric: str | None,
    resamples: int,
    method: str = "",  # a sentence for the caption of the paper's table
    panels: Sequence[Panel] = (),
) -> Document:
    """Write and show the report and the paper's table."""
    check_choices(results, against, metric)
    results = ranked(results, resamples)
    tables, left_out = paper_tables(results, against, metric, names, method)
    document, rows = compare(results, problems, names)
    document.panels += [*panels, *(table.differences for table in tables)]
    document.warnings += left_out
    write_paper(tables, left_out, outputs)
    write_document(document, rows, outputs, "report")
    show_tables(document)
    return document


def _name(config: dict[str, Any], key: str) -> str | None:
    if not isinstance(config[key], str | None):
        raise InputError(f"{key}={config[key]} is not one name.")
    return config[key]
