"""`ktbench data`: list the data sets, or describe one."""

import pandas as pd
from omegaconf import DictConfig

from ktbench.commands.console import say, show_table
from ktbench.commands.launch import launch, plain
from ktbench.component import build
from ktbench.config_files import about_data, options
from ktbench.data.log_file import LogFile
from ktbench.data.source import Source


def main(arguments: list[str]) -> None:
    if arguments:
        launch("data", _describe, arguments)
        return
    about = {name: about_data(name) for name in options("data")}
    rows = [
        [name, each["size"], each["cite"], each["terms"]] for name, each in about.items() if each
    ]
    show_table(pd.DataFrame(rows, columns=["data=", "size", "cite", "terms"]))
    say(
        "For your own files, with data.path=: "
        + ", ".join(name for name in about if not about[name])
    )


def _describe(config: DictConfig) -> None:
    source = build(plain(config)["data"], Source, "data")
    log, preview = None, None
    if isinstance(source, LogFile):
        log, preview = source.load_with_preview()
        facts = source.facts(log)
    else:
        facts = source.describe()
    if source.about:
        facts |= {"cite": source.about.cite, "terms": source.about.terms}
    origin = source.new_origin()
    table = pd.DataFrame(facts.items(), columns=["fact", "value"], dtype=object)
    show_table(table, f"{origin.name} (simulated)" if origin.simulated else origin.name)
    if log is not None and log.plan and preview is not None:
        plan = pd.DataFrame(log.plan.describe().items(), columns=["what", "how it is read"])
        show_table(plan, "The reading plan, which a trained model keeps")
        show_table(preview, "One learner's first answers as they were understood, and their rows")
