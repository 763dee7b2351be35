"""`ktbench analyse`: from a log to a page for those who make the course."""

from omegaconf import DictConfig

from ktbench.analysis.analysis import FILES, analyse_source, outputs_in
from ktbench.commands.console import say
from ktbench.commands.launch import launch, output_folder, plain
from ktbench.component import build, checked_arguments
from ktbench.data.log_source import log_source
from ktbench.data.source import Source


def main(arguments: list[str]) -> None:
    launch("analyse", _analyse, arguments)


def _analyse(hydra_config: DictConfig) -> None:
    config = plain(hydra_config)
    with output_folder() as folder:
        outputs_in(folder).check(FILES, inputs=config["data"].values())
        given = {key: value for key, value in config.items() if key not in ("out", "data")}
        options = checked_arguments(analyse_source, given, "")
        analysis = analyse_source(log_source(build(config["data"], Source, "data")), **options)
        analysis.save(folder)
        say(str(analysis))
        say(f"Open {folder / 'course.html'}")
