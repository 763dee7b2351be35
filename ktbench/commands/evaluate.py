"""`ktbench evaluate`: a saved model on other labelled data."""

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from ktbench.commands.console import show_results
from ktbench.commands.launch import launch, output_folder, plain, required
from ktbench.errors import collecting_warnings
from ktbench.storage.folder import RunFolder
from ktbench.storage.record import RunRecord, recorded
from ktbench.storage.saving import load_predictor, read_about


def main(arguments: list[str]) -> None:
    launch("evaluate", _evaluate, arguments)


def _evaluate(hydra_config: DictConfig) -> None:
    given, hydra = plain(hydra_config), HydraConfig.get()
    with output_folder() as path:
        run = required(given, "run", "ktbench evaluate run=RUN data=file data.path=other.csv")
        about, folder = read_about(run), RunFolder(path)
        config = {"run": run, "data": given["data"]}
        if given["history"] is not None:
            config["history"] = given["history"]
        record = RunRecord.begun(
            "evaluate", about["names"] | {"data": hydra.runtime.choices["data"]}
        )
        record.overrides, record.code = list(hydra.overrides.task), about.get("code")
        with recorded(folder, config, record) as record:
            with collecting_warnings() as warnings:
                predictor = load_predictor(run)
            result = predictor.evaluate_config(config, record)
            result.add_warnings(warnings)
            result.finish(folder)
        show_results(folder)
