"""`ktbench predict`: a saved model on new learners or students."""

import logging
from pathlib import Path

from omegaconf import DictConfig

from ktbench.commands.console import say
from ktbench.commands.launch import launch, output_folder, plain, required
from ktbench.component import build, checked_arguments
from ktbench.data.source import Source
from ktbench.errors import InputError
from ktbench.runs.files import write_csv
from ktbench.runs.leaks import explain
from ktbench.runs.saving import load_task, read_about

logger = logging.getLogger(__name__)


def main(arguments: list[str]) -> None:
    launch("predict", _predict, arguments)


def _predict(hydra_config: DictConfig) -> None:
    config = plain(hydra_config)
    with output_folder() as folder:
        task = load_task(
            required(config, "run", "ktbench predict run=RUN data.path=new.csv out=DIR")
        )
        for leak in read_about(config["run"])["leaks"]:
            logger.warning("This model was trained with a leak. %s.", explain(leak))
        given = {
            key: value
            for key, value in config.items()
            if key not in ("run", "out", "data") and value is not None
        }
        options = checked_arguments(task.outputs, given, "")
        inputs = {
            Path(str(each)).resolve()
            for each in [*config["data"].values(), *given.values()]
            if isinstance(each, str)
        }
        for name, table in task.outputs(build(config["data"], Source, "data"), **options):
            path = folder / f"{name}.csv"
            if path.resolve() in inputs:
                raise InputError(
                    f"{path} is an input, and would be overwritten. Choose another out=."
                )
            write_csv(path, table)
            say(f"Wrote {len(table):,} rows to {path}")
