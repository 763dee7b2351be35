"""The `ktbench` command: its help, and running the command that the first argument names.

This imports nothing heavy, so that `--help` answers at once.
"""

import gc
import io
import logging
import os
import signal
import sys
import textwrap
from importlib import import_module

from ktbench.config_files import options
from ktbench.errors import InputError, RunError, suggest
from ktbench.machine import tune_process
from ktbench.passwords import passwords_of_a_command, with_environment, without_passwords
from ktbench.version import __version__

_FILE = """\
  data.path=FILE              CSV, TSV, Excel, Parquet or JSON; plain, gzipped or zipped
  data.path=FOLDER            a file for each quiz; or a pattern, such as 'quizzes/*.csv'
  "data.query=select ..."     the rows to read, if data.path is an SQLite file or postgresql://USER@HOST/DB
  data.columns.ROLE=NAME      where a column is not recognised: learner, correct, skill, item, time, ...
  data.skill_separator=";"    if a cell holds several skills
  data.items=FILE             each item's skills or key, or a Q-matrix
  data.right=[A]              with data.wrong=[B], what the values mean; data.threshold= for partial credit"""

# The summary, the details, and the config groups to list.
COMMANDS: dict[str, tuple[str, str, tuple[str, ...]]] = {
    "train": (
        "Train and score a model, and write a run folder.",
        f"""\
  ktbench train model=dkt                             on the simulated demo school
  ktbench train model=dkt data=assist2009 data.fold=0 seed=1 trainer.max_epochs=5
  ktbench train model=fm data=file data.path=answers.csv
  ktbench train -m model=dkt,fm 'data.fold=range(5)'  a sweep
  ktbench train search=dkt data=assist2009            an Optuna search over the model's ranges
  ktbench train resume=RUN                            go on with an interrupted run
  ktbench train repeat=RUN                            run a folder's config.yaml afresh

Settings:
  test=false                  score validation data only, for tuning
{_FILE}
  data.test_path=FILE         your own test set; also data.valid_path=, data.folds=[FILES], data.columns.fold=
  task.split=time             test on later answers, from task.test_from=DATE; or item, on new items
  task.horizon=5              predict so many steps ahead
  task.train_learners=25      learn from so few, for a learning curve
  task.refit=true             pick the epoch, then fit on the validation part too
  task.groups=[school]        columns to divide the results by
  task.use_protected=false    for courses, leave out gender, age and the like
  workers=2                   the most jobs of a sweep at once; by default, as cores and memory allow
  hydra.run.dir=DIR           where a run goes; hydra.sweep.dir=DIR for a sweep
  --config-dir DIR            a folder with your own model/, data/ or experiment/ configs
  --cfg job                   show every setting and its value, and do not train""",
        ("model", "data", "trainer", "experiment", "selector", "classifier"),
    ),
    "evaluate": (
        "Score a trained model on other labelled data.",
        f"""\
  ktbench evaluate run=RUN data=file data.path=other.csv out=DIR

Settings:
{_FILE}
  history=FILE                for tracing, earlier answers, which inform the forecasts and are not scored
  out=DIR                     where metrics.json, predictions.parquet and report.html go""",
        ("data",),
    ),
    "predict": (
        "Apply a trained model to new learners or students.",
        f"""\
  ktbench predict run=RUN data.path=new.csv out=DIR

What it writes depends on the model's task:
  tracing   predictions.csv and mastery.csv; a row with an empty answer is a question to forecast;
            history=FILE has earlier answers; mastery=met keeps to the skills met, mastery=none skips it
  need      need.csv; concept=NAME picks one concept, materials=FILE adds learning materials,
            flags=N flags so many rows (flags=0.1: that share)
  paths     paths.csv; targets=FILE gives each learner's target skills, or targets=[A,B] everyone's;
            steps=N is the longest path
  courses   recommendations.csv; top=N, taken=FILE of courses to leave out, courses=FILE on offer

Settings:
{_FILE}""",
        (),
    ),
    "advise": (
        "Turn a class's answers into a page for its teacher, with no training.",
        f"""\
  ktbench advise data.path=answers.csv out=DIR
  ktbench advise data.path=quiz.xlsx data.items=questions.csv out=DIR
  ktbench advise data=demo data.learners=28 out=DIR   on the simulated demo school

It writes class.html, mastery.csv, items.csv and next.csv.

Settings:
{_FILE}
  data.graph=FILE             prerequisites, which are then practised first
  learners=FILE               the class list; the rest of the log still informs the difficulties
  id_column=NAME              its column of the log's ids, if two fit
  top=3 see=5                 the most things for a learner to practise, and learners to see
  need=RUN paths=RUN          trained runs, to choose the learners to see and the skills to practise""",
        (),
    ),
    "analyse": (
        "Find what a log says about its course: skills, prerequisites and questions.",
        f"""\
  ktbench analyse data.path=answers.csv out=DIR
  ktbench analyse data.path=answers.csv skill_models=[concept,chapter] out=DIR
  ktbench analyse data=demo out=DIR                   on the simulated demo school

It writes course.html, skills.csv, curves.csv, prerequisites.csv, skill_models.csv, items.csv and
learners.csv.

Settings:
{_FILE}
  data.graph=FILE             your own prerequisites, to set beside those that are found
  skill_models=[A,B]          columns of the log or of data.items that each give skills, to be ranked""",
        (),
    ),
    "serve": (
        "Run a tutor's back end: it stores answers, and chooses the next question.",
        """\
  ktbench serve store=sqlite:///tutor.db port=8000 workers=2

It needs ktbench's extra 'serve'. /openapi.json lists the calls, and /class is the teacher's page.

Settings:
  store=ADDRESS               an SQLite file, or postgresql://USER@HOST/DB
  host=127.0.0.1              any other needs a token, in the environment variable KTBENCH_TOKEN
  port=8000 workers=1         each worker is a process, with the whole roster in memory""",
        (),
    ),
    "report": (
        "Compare every run under a folder.",
        """\
  ktbench report runs=outputs out=comparison

It writes report.md, report.csv, report.tex and report.html, and a paper's table as paper.tex and paper.md.

Settings:
  against=MODEL               mark the clear differences from this model in the paper's table
  metric=NAME                 the metric of the paper's table; by default the task's headline
  names.MODEL="My model"      its name in tables and figures
  resamples=1000              of the learners, for the 95% intervals""",
        (),
    ),
    "benchmark": (
        "Tune several models alike, run the folds, and write the paper's table.",
        """\
  ktbench benchmark models=[dkt,fm,hybrid] datasets=[assist2009,answers.csv] trials=20 out=DIR

It writes paper.tex, paper.md, report.html, settings.tex (an appendix) and figures/. Stopped and
repeated, it goes on.

Settings:
  trials=20                   of each search, on validation data; the first is the defaults
  trial_runs=1                a trial's score is the mean over so many of its folds and seeds
  prune=false                 run hopeless trials to their end
  folds=[0,1] seeds=[0,1,2]   by default, every fold with one seed
  metric=NAME                 to tune for and to show; by default the task's headline
  against=MODEL               mark the clear differences from this model; by default the first
  names.MODEL="My model"      its name in tables and figures
  workers=2                   the most runs at once; by default, as cores and memory allow
  task.split=item             any data., task. or trainer. setting goes to every run
  --config-dir DIR            a folder with your own model/ or data/ configs""",
        ("model", "data"),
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
  workers=2                   the most runs at once; by default, as cores and memory allow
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


def _overview() -> str:
    lines = "".join(f"  {name:<11}{summary}\n" for name, (summary, _, _) in COMMANDS.items())
    return (
        f"usage: ktbench COMMAND [key=value ...]\n\n{lines}\n"
        "Start with: ktbench train model=dkt\nMore on each: ktbench COMMAND --help\n"
    )


def _command_help(command: str) -> str:
    summary, details, groups = COMMANDS[command]
    choices = [
        textwrap.fill(f"{group}= {', '.join(options(group))}", 100, subsequent_indent="  ")
        for group in groups
    ]
    return f"usage: ktbench {command} [key=value ...]\n\n{summary}\n\n{details}\n\n" + "\n".join(
        [*choices, ""]
    )


def main() -> None:
    gc.set_threshold(300_000, 20, 100)  # or the collector walks the imports' objects over and over
    if sys.argv[1:2] in (["train"], ["benchmark"], ["reproduce"]):
        tune_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    _escape_unprintable_letters()
    code = run(sys.argv[1:], owns_process=True)
    gc.freeze()  # or the collector would walk every object once more
    sys.exit(code)


def _escape_unprintable_letters() -> None:
    """Output that Windows redirects is in a code page, which lacks most of the world's letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("PYTHONIOENCODING", ":backslashreplace")  # for a sweep's workers


@passwords_of_a_command()
def run(arguments: list[str], owns_process: bool = False) -> int:
    """Run one command, and return its exit code."""
    try:
        command, *rest = without_passwords(list(map(with_environment, arguments))) or ["--help"]
        if command in ("--help", "-h", "help"):
            sys.stdout.write(_overview())
        elif command == "--version":
            sys.stdout.write(f"ktbench {__version__}\n")
        elif command not in COMMANDS:
            raise InputError(f"There is no command '{command}'. {suggest(command, COMMANDS)}")
        elif {"--help", "-h"} & set(rest):
            sys.stdout.write(_command_help(command))
        else:
            from ktbench.commands.console import logging_to_console

            with logging_to_console(logging.INFO):
                import_module(f"ktbench.commands.{command}").main(rest)
    except RunError as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:  # a full disk, or a folder that cannot be written
        users_fault = isinstance(error, PermissionError | FileExistsError | NotADirectoryError)
        if users_fault:
            hint = "Choose another place for the output, or close any program that has it open."
            return _fail(f"{error}. {hint}", 2)
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        code = _fail("Interrupted.", 1)
        if owns_process:
            # No destructors: a LightGBM model cut off mid-call would be freed twice, and hang.
            sys.stdout.flush()
            if workers := sys.modules.get("multiprocessing.util"):
                workers._run_finalizers()  # which removes its temporary folder
            os._exit(code)
        return code
    return 0


def _fail(message: str, code: int) -> int:
    from ktbench.commands.console import printable

    sys.stderr.write(f"Error: {printable(message)}\n")
    return code
