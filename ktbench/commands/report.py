"""`ktbench report`: compare every run under a folder."""

from pathlib import Path

from omegaconf import DictConfig

from ktbench.commands.console import say, show_tables
from ktbench.commands.launch import launch, output_folder, plain
from ktbench.errors import InputError
from ktbench.reports.collect import collect
from ktbench.reports.compare import compare
from ktbench.reports.formats import write_document


def main(arguments: list[str]) -> None:
    launch("report", _report, arguments)


def _report(hydra_config: DictConfig) -> None:
    config = plain(hydra_config)
    with output_folder() as folder:
        if not (isinstance(config["resamples"], int) and config["resamples"] > 0):
            raise InputError(f"resamples={config['resamples']} is not a positive whole number.")
        if (folder / "run.json").exists():
            raise InputError(
                f"{folder} is a run, whose report would be overwritten. Choose another out=."
            )
        runs, problems = collect(Path(config["runs"]), check_predictions=True)
        if not runs and not problems:
            raise InputError(
                f"There are no runs under {config['runs']}. Give their folder as runs=DIR."
            )
        document, rows = compare(runs, problems, config["resamples"])
        write_document(document, rows, folder, "report")
        show_tables(document)
        say(f"Wrote report.md, report.csv, report.tex and report.html to {folder}")
