"""A fingerprint of the source that defines a model, so that runs of other code are told apart."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType
from typing import Any

from ktbench.component import Component, find_class, settings_of
from ktbench.data.origin import fingerprint

_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
# A model imports these, and yet they are no part of it.
_AROUND_A_MODEL = ("ktbench.data", "ktbench.storage", "ktbench.reports", "ktbench.errors")


def code_fingerprint(model: Any) -> str:
    """Of a model or its config, with its base classes, its members, and the modules they import."""
    return fingerprint(*sorted({_class_fingerprint(cls) for cls in _classes_in(model)}))


def _classes_in(value: Any) -> Iterator[type]:
    if isinstance(value, Component):
        yield type(value)
        value = settings_of(value)
    if isinstance(value, dict):
        if "_target_" in value:
            yield find_class(value["_target_"], Component)
        value = list(value.values())
    for each in value if isinstance(value, list) else []:
        yield from _classes_in(each)


def _class_fingerprint(cls: type) -> str:
    package = cls.__module__.partition(".")[0]
    texts: dict[str, str] = {}
    for base in cls.__mro__:
        if (
            getattr(sys.modules.get(base.__module__), "__spec__", None)
            and base.__module__ != "__main__"
        ):
            texts |= _sources_of(base, package)
        else:
            _add_definition(base, package, texts)
    return fingerprint(*sorted(texts.values()))


@cache  # a class goes on running the code that it was imported with, whatever its file now says
def _sources_of(cls: type, package: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    _add_module(cls.__module__, package, texts)
    return texts


def _spec(name: str) -> ModuleSpec | None:
    """Where a module is, found without importing it."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        return PathFinder.find_spec(last)
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, folders) if folders else None


def _add_module(name: str, package: str, texts: dict[str, str]) -> None:
    """Add the source of a module and of those that it imports, unless it is another's library."""
    if name in texts or name in ("", "ktbench") or name.startswith(_AROUND_A_MODEL):
        return
    spec = _spec(name)
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return
    file = Path(spec.origin)
    is_library = "site-packages" in file.parts or any(map(file.is_relative_to, _LIBRARIES))
    if (is_library and name.partition(".")[0] not in (package, "ktbench")) or not file.is_file():
        return
    texts[name] = file.read_text(encoding="utf-8", errors="replace")
    for line in _imports_in(file.read_bytes()):
        if isinstance(line, ast.Import):
            imported = [alias.name for alias in line.names]
        else:
            parent = resolve_name("." * line.level + (line.module or ""), spec.parent)
            imported = [parent, *(f"{parent}.{alias.name}" for alias in line.names)]
        for each in imported:
            _add_module(each, package, texts)


@cache  # models have most of their modules in common
def _imports_in(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    return list(_imports(ast.parse(source)))


def _imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _imports(child)


def _add_definition(definition: Any, package: str, texts: dict[str, str]) -> None:
    """Add a class or a function of a notebook, which has no file, and what it uses there."""
    name = definition.__qualname__
    if name in texts:
        return
    members = vars(definition) if inspect.isclass(definition) else {name: definition}
    texts[name] = ""
    for key, member in members.items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if not inspect.isfunction(function):
            texts[name] += _constant(key, member)
            continue
        function = inspect.unwrap(function)
        texts[name] += _constant(key, (function.__defaults__, function.__kwdefaults__))
        for code in _nested(function.__code__):
            constants = "".join(_constant("", each) for each in code.co_consts)
            texts[name] += f"{key} {code.co_code.hex()} {code.co_names} {constants}"
            for used in (each for each in code.co_names if each in function.__globals__):
                value = function.__globals__[used]
                if not (inspect.isclass(value) or inspect.isroutine(value)):
                    texts[name] += _constant(used, value)
                    _add_module(getattr(value, "__name__", ""), package, texts)
                elif value.__module__ == definition.__module__:
                    _add_definition(value, package, texts)
                else:
                    _add_module(value.__module__ or "", package, texts)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _nested(each)


def _constant(name: str, value: Any) -> str:
    """Text for a value that is written out in code. Any other's text could hold its address."""
    if name.startswith("__"):
        return ""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, tuple | list):
        return "".join(_constant(name, each) for each in value)
    is_plain = isinstance(value, int | float | str | bytes | None)
    return f"{name}={value!r};" if is_plain else ""
