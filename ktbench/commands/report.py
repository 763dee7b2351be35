"""`ktbench report`: compare every run under a folder."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from ktbench.commands.console import say, show_tables
from ktbench.commands.launch import launch, output_folder, plain
from ktbench.errors import InputError
from ktbench.io.writing import Outputs
from ktbench.reports.compare import compare
from ktbench.reports.document import document_files, write_document
from ktbench.reports.experiments import ranked
from ktbench.reports.paper import check_choices, paper_tables, write_paper
from ktbench.reports.results import collect


def main(arguments: list[str]) -> None:
    launch("report", _report, arguments)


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
        outputs.check(["paper.tex", "paper.md", *document_files("report")])
        results, problems = collect(Path(str(config["runs"])), check_predictions=True)
        if results.empty and not problems:
            raise InputError(
                f"There are no runs under {config['runs']}. Give their folder as runs=DIR."
            )
        against, metric = (_name(config, key) for key in ("against", "metric"))
        check_choices(results, against, metric)
        results = ranked(results, config["resamples"])
        tables, left_out = paper_tables(results, against, metric)
        document, rows = compare(results, problems)
        document.panels += [table.differences for table in tables]
        document.warnings += left_out
        write_paper(tables, left_out, outputs)
        write_document(document, rows, outputs, "report")
        show_tables(document)
        say(f"Wrote report.md, report.csv, report.tex and report.html to {folder}")
        say("The table for a paper is beside them, as paper.tex and paper.md.")


def _name(config: dict[str, Any], key: str) -> str | None:
    if not isinstance(config[key], str | None):
        raise InputError(f"{key}={config[key]} is not one name.")
    return config[key]
