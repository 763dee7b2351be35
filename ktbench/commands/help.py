"""The text of --help. It imports nothing heavy, so that it answers at once."""

import textwrap

from ktbench.config_files import options

_FILE = """\
  data.path=FILE              CSV, TSV, Excel, Parquet or JSON Lines; plain, gzipped or zipped
  data.columns.ROLE=NAME      where a column is not recognised: learner, correct, skill, item, time, ...
  data.skill_separator=";"    if a cell holds several skills"""

# The summary, the details, and the config groups to list.
COMMANDS: dict[str, tuple[str, str, tuple[str, ...]]] = {
    "train": (
        "Train and score a model, and write a run folder.",
        f"""\
  ktbench train model=dkt                             on the simulated demo school
  ktbench train model=dkt data=assist2009 data.fold=0 seed=1 trainer.max_epochs=5
  ktbench train model=fm data=file data.path=answers.csv
  ktbench train -m model=dkt,fm 'data.fold=range(5)'  a sweep
  ktbench train search=dkt data=assist2009            an Optuna search
  ktbench train resume=RUN                            go on with an interrupted run
  ktbench train repeat=RUN                            run a folder's config.yaml afresh

Settings:
  test=false                  score validation data only, for tuning
{_FILE}
  hydra.run.dir=DIR           where a run goes; hydra.sweep.dir=DIR for a sweep
  --config-dir DIR            a folder with your own model/, data/ or experiment/ configs
  --cfg job                   show every setting and its value, and do not train""",
        ("model", "data", "trainer", "experiment", "search", "selector", "classifier"),
    ),
    "evaluate": (
        "Score a trained model on other labelled data.",
        f"""\
  ktbench evaluate run=RUN data=file data.path=other.csv out=DIR

Settings:
{_FILE}
  out=DIR                     where metrics.json, predictions.parquet and report.html go""",
        ("data",),
    ),
    "predict": (
        "Apply a trained model to new learners or students.",
        f"""\
  ktbench predict run=RUN data.path=new.csv out=DIR

What it writes depends on the model's task:
  tracing   predictions.csv and mastery.csv; a row with an empty answer is a question to forecast
  need      need.csv; concept=NAME picks one concept, materials=FILE adds learning materials
  paths     paths.csv; targets=FILE gives each learner's target skills, or targets=[A,B] everyone's
  courses   recommendations.csv; top=N, taken=FILE of courses to leave out, courses=FILE on offer

Settings:
{_FILE}""",
        (),
    ),
    "report": (
        "Compare every run under a folder.",
        """\
  ktbench report runs=outputs out=comparison

It writes report.md, report.csv, report.tex and report.html.

Settings:
  resamples=1000              of the learners, for the 95% intervals""",
        (),
    ),
    "reproduce": (
        "Run a paper's table, and set our figures beside the published ones.",
        """\
  ktbench reproduce                       list the tables and what they cost
  ktbench reproduce table=dkt             run what is missing, and write the table
  ktbench reproduce table=dkt quick=true  a short trial on the simulated demo school

Settings:
  out=DIR                     where the table goes; runs=DIR for its run folders
  raw=FILE                    the raw ASSISTments 2009 file, for rows that need hint counts
  only=[ROW,...]              run just these rows; the table shows any others already done
  --config-dir DIR            a folder with your own table/ configs""",
        ("table",),
    ),
    "data": (
        "List the data sets, or fetch, check and describe one.",
        f"""\
  ktbench data
  ktbench data data=assist2009
  ktbench data data=file data.path=answers.csv

Downloads go to the folder that KTBENCH_DATA names, by default your cache folder.

Settings:
{_FILE}""",
        ("data",),
    ),
}


def overview() -> str:
    lines = "".join(f"  {name:<11}{summary}\n" for name, (summary, _, _) in COMMANDS.items())
    return (
        f"usage: ktbench COMMAND [key=value ...]\n\n{lines}\n"
        "Start with: ktbench train model=dkt\nMore on each: ktbench COMMAND --help\n"
    )


def command_help(command: str) -> str:
    summary, details, groups = COMMANDS[command]
    choices = [
        textwrap.fill(f"{group}= {', '.join(options(group))}", 100, subsequent_indent="  ")
        for group in groups
    ]
    return f"usage: ktbench {command} [key=value ...]\n\n{summary}\n\n{details}\n\n" + "\n".join(
        [*choices, ""]
    )
