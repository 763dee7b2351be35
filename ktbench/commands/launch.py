"""Starting Hydra on a command's arguments, and turning its configs and errors into plain ones."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, cast

import hydra
import pandas as pd
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ktbench.commands.config_loader import own_loading
from ktbench.config_files import CONFIGS, GROUPS, command_config, options
from ktbench.errors import InputError, suggest
from ktbench.io.database import is_query

# The keys whose values are a user's own text, by kind.
_PATHS = (
    *("run", "runs", "out", "raw", "resume", "repeat", "targets", "materials", "taken", "courses"),
    *("history", "learners", "need", "paths", "store", "host"),
    *("data.path", "data.test_path", "data.valid_path", "data.graph", "data.questions"),
    *(
        "data.items",
        "data.item_vectors",
        "data.students",
        "data.courses",
        "data.teachers",
        "data.query",
    ),
    *("hydra.run.dir", "hydra.sweep.dir", "model.trained.*"),
)
# `targets` is a list of skills, or else a path.
_NAMES = (
    *("concept", "targets", "id_column"),
    *("task.concept", "data.columns.*", "data.sheet", "model.group_by", "names.*"),
)
# One name alone is a list too.
_LISTS = (
    "*_columns",
    "data.folds",
    "data.right",
    "data.wrong",
    "data.no_answer",
    "task.groups",
    "skill_models",
    "models",
    "datasets",
)
# A comma in these is never a sweep.
_SINGLE_VALUES = ("against", "data.*separator", "data.no_skill", "data.decimal", "data.time_format")
_FLAGS_WITH_A_VALUE = {
    *("--config-dir", "-cd", "--config-path", "-cp", "--config-name", "-cn"),
    *("--cfg", "-c", "--package", "-p"),
}


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Hydra's flags, and the overrides with the user's own text quoted."""
    flags: list[str] = []
    overrides = []
    for argument in arguments:
        if argument.startswith("-") or (flags and flags[-1] in _FLAGS_WITH_A_VALUE):
            flags.append(argument)
        elif "=" in argument or argument.startswith("~"):
            if argument in ("model=null", "data=null", "task=null", "trainer=null"):
                raise InputError(f"{argument} is not allowed: leave it out for the default.")
            overrides.append(argument)
        else:
            raise InputError(
                f"'{argument}' is not of the form key=value, such as data=assist2009 or model=dkt. "
                "Put quotes around a value with spaces, "
                'as in data.path="my answers.csv".'
            )
    sweep = bool({"-m", "--multirun"} & set(flags))
    return flags, [protect(override, sweep) for override in overrides]


def protect(override: str, sweep: bool = False) -> str:
    """Quote a path or a name, so that Hydra takes it as it was typed."""
    key, _, value = override.partition("=")
    is_path, is_name, is_list, is_single = (
        any(fnmatch(key.lstrip("+"), pattern) for pattern in patterns)
        for patterns in (_PATHS, _NAMES, _LISTS, _SINGLE_VALUES)
    )
    if not (is_path or is_name or is_list or is_single):
        return override
    if value == "null" or (value == "false" and not is_list):
        return override
    if is_list or (is_name and value.startswith("[") and value.endswith("]")):
        if sweep and "],[" in value:
            return override
        if "concept" not in key:
            names = _split(value.removeprefix("[").removesuffix("]"))
            return f"{key}=[{','.join(quoted(_unquoted(name)) for name in names)}]"
    is_swept = sweep and not is_single and not key.startswith("hydra.")
    if is_swept and is_path and Path(value).exists():  # a file with a comma in its name
        is_swept = False
    if is_swept and is_path and _is_one_query(key, value):
        is_swept = False
    values = [_unquoted(each) for each in (_split(value) if is_swept else [value])]
    if is_path:
        values = [
            str(Path(each).expanduser()) if each.startswith(("~/", f"~{os.sep}")) else each
            for each in values
        ]
    # Hydra users write ${now:...} in its folders. Anywhere else, ${...} is only text.
    return f"{key}=" + ",".join(
        quoted(each, literal=not key.startswith("hydra.")) for each in values
    )


def _is_one_query(key: str, value: str) -> bool:
    """The commas of a query are its own. To be swept, queries are each in quotes or in a file."""
    if all(re.fullmatch(r"""(?is)'.*'|".*"|.*\.sql""", each) for each in _split(value)):
        return False
    return key.endswith("query") or is_query(value)


def quoted(text: str, literal: bool = True) -> str:
    if literal:
        text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(text, Quote.single).with_quotes()


def as_typed(value: Any) -> str:
    """A setting's value in Hydra's syntax."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_typed, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_typed(each)}" for key, each in value.items()) + "}"
    return quoted(value) if isinstance(value, str) else json.dumps(value)


def _unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"""(?s)(['"]).*\1""", value) else value


def _split(values: str) -> list[str]:
    several_hosts = r"\s*postgres\w*://[^/]*(?<!:)/[^,]*"
    parts = re.findall(rf"""\s*'[^']*'|\s*"[^"]*"|{several_hosts}|[^,]+""", values)
    return [each.strip() for each in parts]


def launch(command: str, job: Callable[[DictConfig], Any], arguments: list[str]) -> None:
    """Call `job` with configs/<command>.yaml under the user's overrides, or once for each of a sweep."""
    flags, overrides = split_arguments(arguments)
    errors: list[Exception] = []

    def guarded(config: DictConfig) -> Any:
        try:
            return job(config)
        except Exception as error:
            if HydraConfig.get().mode == RunMode.MULTIRUN:
                raise  # the sweeper must learn of it
            errors.append(error)  # raised here, it would get a line of Hydra's own before ours
            return None

    argv = sys.argv
    sys.argv = [f"ktbench {command}", *flags, *overrides]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra raise, where it would print and exit
    try:
        with plain_errors(lambda: known_keys(command, overrides)), own_loading(arguments):
            hydra.main(str(CONFIGS), command, version_base="1.3")(guarded)()
            if errors:
                raise errors[0]
    finally:
        sys.argv = argv


def plain(config: DictConfig) -> dict[str, Any]:
    """The config as dicts and lists, with every `${...}` filled in."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def required(config: dict[str, Any], key: str, example: str) -> Any:
    if config[key] is None:
        raise InputError(f"Give {key}=, as in: {example}")
    return config[key]


@contextmanager
def output_folder() -> Iterator[Path]:
    """The folder that Hydra made for this job, which is removed again if nothing is put in it."""
    # Unresolved, or a ${...} in a folder's name would be expanded after all.
    runtime = cast(dict[str, Any], OmegaConf.to_container(HydraConfig.get().runtime))
    folder = Path(runtime["output_dir"])
    try:
        yield folder
    finally:
        remove_if_empty(folder)


def remove_if_empty(folder: Path) -> None:
    if folder != Path.cwd():
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def plain_errors(keys: Callable[[], list[str]] = list) -> Iterator[None]:
    """Restate a fault in the config as one message, with the nearest of `keys` for a wrong one."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if not group:
            raise InputError(str(error).split("\n\n")[0]) from error
        choices = [option for option in error.options or [] if not option.startswith("_")]
        message = f"There is no {group} '{name}'. {suggest(name, choices)}"
        if group.startswith("hydra/"):
            message += " Hydra's plugins come with ktbench's extras."
        raise InputError(message) from error
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read {error.override}. Quote the value twice, as in \"key='a value'\"."
        ) from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        message = str(error)
        if wrong := re.match(r"Could not override '([^']+)'", message):
            raise InputError(_unknown_key(wrong[1], keys())) from error
        if ambiguous := re.match(r"Ambiguous value for argument '(.+)'", message):
            raise InputError(
                f"{ambiguous[1]} has several values. Add -m to sweep over them."
            ) from error
        raise InputError(" ".join(message.split("\n\n")[0].split())) from error


def _unknown_key(key: str, keys: list[str]) -> str:
    if key in ("data.path", "data.query"):
        return f"{key} needs the kind of file beside it, as in data=file data.path=answers.csv."
    elsewhere = [each for each in keys if each.endswith("." + key.rpartition(".")[2])]
    return f"There is no setting '{key}'. " + (
        f"Did you mean '{elsewhere[0]}'?" if elsewhere else suggest(key, keys)
    )


def known_keys(command: str, overrides: list[str]) -> list[str]:
    """Every key that there is with the options that the user chose."""
    typed = {
        key: value.split(",")[0] for key, _, value in (each.partition("=") for each in overrides)
    }
    groups = GROUPS if command == "train" else command_config(command, {})[1]
    chosen = {group: typed[group] for group in groups if typed.get(group) in options(group)}
    config, _ = command_config(command, chosen)
    keys = [key for key in pd.json_normalize(config) if not re.search(r"_target_$|^names\.", key)]
    keys += [path.name for path in CONFIGS.iterdir() if path.is_dir()]
    return [*keys, "hydra.run.dir", "hydra.sweep.dir"]
