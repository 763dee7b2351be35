"""`ktbench predict`: a saved model on new learners or students."""

from omegaconf import DictConfig

from ktbench.commands.console import say
from ktbench.commands.launch import launch, output_folder, plain, required
from ktbench.component import build, checked_arguments
from ktbench.data.source import Source
from ktbench.io.writing import Outputs
from ktbench.storage.saving import load_predictor, warn_of_leaks


def main(arguments: list[str]) -> None:
    launch("predict", _predict, arguments)


def _predict(hydra_config: DictConfig) -> None:
    config = plain(hydra_config)
    with output_folder() as folder:
        predictor = load_predictor(
            required(config, "run", "ktbench predict run=RUN data.path=new.csv out=DIR")
        )
        warn_of_leaks(config["run"])
        given = {
            key: value
            for key, value in config.items()
            if key not in ("run", "out", "data") and value is not None
        }
        options = checked_arguments(predictor.outputs, given, "")
        outputs = Outputs(folder, "ktbench predict")
        names = predictor.output_names(options)
        inputs = [*config["data"].values(), *given.values()]
        outputs.check([f"{name}.csv" for name in names], inputs)
        for name, table in predictor.outputs(build(config["data"], Source, "data"), **options):
            outputs.save_csv(f"{name}.csv", table)
            say(f"Wrote {len(table):,} rows to {folder / name}.csv")
