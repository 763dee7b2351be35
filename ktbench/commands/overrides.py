"""Turning arguments as a person types them into ones that Hydra's grammar takes."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from ktbench.errors import InputError

# The keys whose values are a user's own text, by kind.
_PATHS = (
    *("run", "runs", "out", "raw", "resume", "repeat", "targets", "materials", "taken", "courses"),
    *("history", "learners", "need", "paths"),
    *("data.path", "data.test_path", "data.valid_path", "data.graph", "data.questions"),
    *("data.items", "data.students", "data.courses", "data.teachers"),
    *("hydra.run.dir", "hydra.sweep.dir", "model.trained.*"),
)
# `targets` is a list of skills, or else a path.
_NAMES = (
    *("concept", "targets", "id_column"),
    *("task.concept", "data.columns.*", "data.sheet", "model.group_by"),
)
# One name alone is a list too.
_LISTS = ("*_columns", "data.folds", "data.right", "data.wrong", "data.no_answer", "task.groups")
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


def quoted(text: str, literal: bool = True) -> str:
    if literal:
        text = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(text, Quote.single).with_quotes()


def _unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"""(['"]).*\1""", value) else value


def _split(values: str) -> list[str]:
    return [each.strip() for each in re.findall(r"""\s*'[^']*'|\s*"[^"]*"|[^,]+""", values)]
