"""`ktbench evaluate`: a saved model on other labelled data."""

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from ktbench.commands.job import Job, show_results
from ktbench.commands.launch import launch, output_folder, plain, required
from ktbench.component import build
from ktbench.data.source import Source
from ktbench.runs.folder import RunFolder
from ktbench.runs.saving import load_task, read_about


def main(arguments: list[str]) -> None:
    launch("evaluate", _evaluate, arguments)


def _evaluate(hydra_config: DictConfig) -> None:
    config, hydra = plain(hydra_config), HydraConfig.get()
    with output_folder() as path:
        run = required(config, "run", "ktbench evaluate run=RUN data=file data.path=other.csv")
        about, folder = read_about(run), RunFolder(path)
        names = about["names"] | {"data": hydra.runtime.choices["data"]}
        job = Job({"run": run, "data": config["data"]}, names, list(hydra.overrides.task))
        with job.recorded(folder, "evaluate") as record:
            with record.timing("evaluate"):
                task = load_task(run)
                origin, outcome = task.evaluate(build(config["data"], Source, "data"))
            record.finish(task, origin, outcome, list(dict.fromkeys(origin.leaks + outcome.leaks)))
        show_results(folder)
