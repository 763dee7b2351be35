"""`ktbench advise`: from a class's answers to a page for its teacher."""

from typing import Any

from omegaconf import DictConfig
from pydantic import PositiveInt

from ktbench.advice.advice import Advice, advise
from ktbench.advice.course import read_course
from ktbench.advice.page import render
from ktbench.commands.console import say
from ktbench.commands.launch import launch, output_folder, plain
from ktbench.component import build, checked_arguments
from ktbench.data.log_source import LogSource, log_source
from ktbench.data.source import Source
from ktbench.errors import InputError
from ktbench.io.writing import Outputs
from ktbench.storage.saving import load_predictor, warn_of_leaks

_FILES = ("class.html", "mastery.csv", "items.csv", "next.csv")


def main(arguments: list[str]) -> None:
    launch("advise", _advise, arguments)


def _advise(hydra_config: DictConfig) -> None:
    config = plain(hydra_config)
    with output_folder() as folder:
        outputs = Outputs(folder, "ktbench advise")
        outputs.check(_FILES, inputs=[*config["data"].values(), config["learners"]])
        given = {key: value for key, value in config.items() if key not in ("out", "data", "task")}
        options = checked_arguments(_advice, given | config["task"], "")
        advice = _advice(log_source(build(config["data"], Source, "data")), **options)
        page = render(advice)
        for name, table in advice.tables().items():
            outputs.save_csv(f"{name}.csv", table)
            say(f"Wrote {len(table):,} rows to {folder / name}.csv")
        outputs.save_text("class.html", page)
        say(f"{advice.trust.verdict} {advice.trust.evidence}")
        say(f"Open {folder / 'class.html'}")


def _advice(
    source: LogSource,
    *,
    learners: str | None,
    id_column: str | None,
    need: str | None,
    paths: str | None,
    top: PositiveInt,
    see: PositiveInt,
    direct_edges: bool,
) -> Advice:
    need_model, paths_model = _predictor(need, "need"), _predictor(paths, "paths")
    return advise(
        read_course(source, learners, direct_edges, id_column), need_model, paths_model, top, see
    )


def _predictor(run: str | None, task: str) -> Any:
    if run is None:
        return None
    predictor = load_predictor(run)
    if predictor.model.task_name != task:
        raise InputError(
            f"{task}={run} is a run of the task '{predictor.model.task_name}'. Give a run of the "
            f"task '{task}', or leave {task}= out."
        )
    warn_of_leaks(run, f"The {task} model")
    return predictor
