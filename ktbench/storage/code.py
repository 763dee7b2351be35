"""A fingerprint of the code that can change a model's scores, which tells runs of other code apart.

It starts from the model's classes, its task and the data package, and follows the names that they
use from module to module. Code is compared by its syntax tree, so comments, docstrings and
formatting do not count. Of ktbench's own code, neither do figures, messages and storage.
"""

import ast
import dis
import hashlib
import inspect
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType
from typing import Any

from platformdirs import user_cache_path

from ktbench.component import Component, find_class, settings_of
from ktbench.data.origin import fingerprint

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_CHANGE_NO_SCORE = (
    *("ktbench.storage", "ktbench.reports", "ktbench.evaluation.panels", "ktbench.core.result"),
    *("ktbench.api", "ktbench.config_files", "ktbench.errors", "ktbench.version"),
    "ktbench.machine",
)
_MAY_NOT_COUNT = {ast.Expr, ast.Pass, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.Call}
_Reference = tuple[str, str]  # a module, and a name in it
_ALL = "*"  # the name for everything that a module defines
_ON_IMPORT = ""  # the name for its other statements, which count whenever it is used


@dataclass
class _Definition:
    """What one name of a module stands for."""

    digest: str = ""
    uses: list[_Reference] = field(default_factory=list)


def code_fingerprint(model: Any) -> str:
    """Of a model or its config, with any members."""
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
    package = _package_of(cls.__module__)
    digests = []
    notebook: dict[str, _Definition] = {}
    for base in cls.__mro__:
        is_imported = getattr(sys.modules.get(base.__module__), "__spec__", None)
        if is_imported and base.__module__ != "__main__":
            digests.append(_module_fingerprint(base, package))
        else:
            _add_notebook_code(base, notebook)
    for definition in notebook.values():
        digests += [definition.digest, _follow(definition.uses, package)]
    if task := getattr(cls, "task_name", None):
        digests.append(_task_fingerprint(task))
    return fingerprint(*digests)


@cache  # a class goes on running the code that it was imported with, whatever its file now says
def _module_fingerprint(cls: type, own_package: str) -> str:
    if own_package == "ktbench":
        return _follow_ours([cls.__module__])
    return _follow([(cls.__module__, _ALL)], own_package)


@cache
def _task_fingerprint(task: str) -> str:
    """The task with its metrics, and all of the data package, as a config may name any source."""
    modules = [f"ktbench.{task}.task"]
    for file in (_PACKAGE / "data").rglob("*.py"):
        modules.append(".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts))
    # A task uses `live` only to show mastery. It counts for the models that are built on it.
    return _follow_ours(modules, ("ktbench.live",))


def _follow_ours(modules: list[str], left_out: tuple[str, ...] = ()) -> str:
    """`_follow` for ktbench's modules. Parsing them is slow, so the result is kept on disk."""
    key = fingerprint(_package_stamp(), repr([modules, left_out]))
    kept = user_cache_path("ktbench") / "code" / key
    with suppress(OSError, ValueError):
        if re.fullmatch("[0-9a-f]{32}", digest := kept.read_text(encoding="utf-8")):
            return digest
    digest = _follow([(name, _ALL) for name in modules], "ktbench", left_out)
    with suppress(OSError):
        if _package_stamp.__wrapped__() == _package_stamp():  # no file was edited meanwhile
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(digest, encoding="utf-8")
    return digest


@cache
def _package_stamp() -> str:
    files = sorted(each for each in _PACKAGE.rglob("*") if each.suffix in (".py", ".npz"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _follow(start: list[_Reference], own_package: str, left_out: tuple[str, ...] = ()) -> str:
    """The fingerprint of these definitions, and of all that they use, directly or not."""
    prefixes = tuple(f"{name}." for name in _CHANGE_NO_SCORE + left_out)
    modules: dict[str, dict[str, _Definition]] = {}
    pending, seen, digests = list(start), set(), set()
    while pending:
        module, name = pending.pop()
        if (module, name) in seen or f"{module}.".startswith(prefixes):
            continue
        seen.add((module, name))
        if module not in modules:
            modules[module] = _read_module(module, own_package)
            pending.append((module, _ON_IMPORT))
        if definition := modules[module].get(name):
            digests.add(definition.digest)
            pending += definition.uses
        if name.isidentifier():  # it may be a module, as in `from package import module`
            pending.append((f"{module}.{name}", _ALL))
    return fingerprint(*sorted(digests))


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _spec(name: str) -> ModuleSpec | None:
    """Where a module is, found without importing it."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        return PathFinder.find_spec(last)
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, folders) if folders else None


def _read_module(name: str, own_package: str) -> dict[str, _Definition]:
    """Its definitions by name. An installed library has none, unless the model comes from it."""
    spec = _spec(name)
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return {}
    file = Path(spec.origin)
    is_library = "site-packages" in file.parts or any(map(file.is_relative_to, _LIBRARIES))
    if (is_library and _package_of(name) not in (own_package, "ktbench")) or not file.is_file():
        return {}
    return _parse_module(name, spec.parent or "", file.parent, file.read_bytes())


@cache  # models have most of their modules in common
def _parse_module(module: str, parent: str, folder: Path, source: bytes) -> dict[str, _Definition]:
    tree, is_ours = ast.parse(source), _package_of(module) == "ktbench"
    definitions: dict[str, _Definition] = defaultdict(_Definition)
    for statement in tree.body:
        names: set[str] = set()
        if not (text := _syntax(statement, names, is_ours)):
            continue
        if is_ours:  # with any weights that it names, such as those of `live`'s head
            for weights in re.findall(r"'(\w+\.npz)'", text):
                text += "".join(file.read_bytes().hex() for file in folder.glob(weights))
        # A user's module counts whole, as nothing is known of what importing it does.
        definition = definitions[_defined_name(statement) if is_ours else _ON_IMPORT]
        definition.digest = fingerprint(definition.digest, text)
        definition.uses += [(module, name) for name in names]
    definitions[_ALL].uses = [(module, name) for name in definitions]
    for name, (origin, original_name) in _imports(tree, parent):
        # Where a name of ktbench's lives does not matter, as its definition is followed.
        place = "" if _package_of(origin) == "ktbench" else origin
        definitions[name].digest += f"{name}={place}.{original_name};"
        definitions[name].uses.append((origin, original_name))
        if not is_ours:
            definitions[_ON_IMPORT].uses.append((origin, original_name))
    # Most of the names that were gathered are of local variables.
    for definition in definitions.values():
        definition.uses = [
            use for use in definition.uses if use[0] != module or use[1] in definitions
        ]
    return dict(definitions)


def _defined_name(statement: ast.stmt) -> str:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return _ON_IMPORT


def _imports(node: ast.AST, parent: str) -> Iterator[tuple[str, _Reference]]:
    """Each name that is imported, in a function too, and what it refers to."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            for alias in child.names:
                yield alias.asname or _package_of(alias.name), (alias.name, _ALL)
        elif isinstance(child, ast.ImportFrom):
            origin = resolve_name("." * child.level + (child.module or ""), parent)
            for alias in child.names:
                yield alias.asname or alias.name, (origin, alias.name)
        elif not isinstance(child, ast.expr):
            yield from _imports(child, parent)


def _syntax(node: Any, names: set[str], is_ours: bool) -> str:
    """A syntax tree as text, which unlike `ast.dump` is the same in Python 3.11 to 3.13.

    The names that it uses are added to `names`.
    """
    kind = type(node)
    if kind is ast.Name:
        names.add(node.id)
        return f"{node.id},"
    if kind is list:
        return "".join([_syntax(each, names, is_ours) for each in node])
    if kind is ast.Constant:
        return f"{node.value!a},"
    if kind is ast.JoinedStr:  # Python 3.12 adds empty parts to some f-strings
        node.values = [part for part in node.values if getattr(part, "value", None) != ""]
    if not isinstance(node, ast.AST):
        return f"{node},"
    if kind in _MAY_NOT_COUNT and (_does_nothing(node) or (is_ours and _only_shows(node))):
        return ""
    if kind is ast.Raise and is_ours:  # whatever the message
        return "Raise,"
    text = kind.__name__
    for key in node._fields:
        if key != "ctx" and (value := getattr(node, key)):  # versions differ in their empty fields
            text += f" {key}({_syntax(value, names, is_ours)})"
    return f"{text};"


def _does_nothing(node: ast.AST) -> bool:
    """A docstring or `pass`, or an import, which counts where its name is used."""
    if type(node) is ast.Expr:
        return type(node.value) is ast.Constant
    return type(node) in (ast.Pass, ast.Import, ast.ImportFrom)


def _only_shows(node: ast.AST) -> bool:
    """A panel of a report, a function that returns nothing but panels, or a message."""
    if type(node) is ast.FunctionDef:
        returns = ast.unparse(node.returns) if node.returns else ""
        return returns in ("Panel", "Panel | None", "list[Panel]") or node.name == "__repr__"
    if type(node) is ast.Call:
        return getattr(node.func, "id", None) == "Panel"
    if type(node) is ast.Expr and type(node.value) is ast.Call:
        called = ast.unparse(node.value.func).split(".")  # such as `logger.info` or `origin.note`
        return called[0] == "logger" or called[-1] in ("warn", "note")
    return False


def _add_notebook_code(value: Any, found: dict[str, _Definition]) -> None:
    """Add a class or a function of a notebook or a script, and what it uses there.

    There may be no source, so this reads its bytecode, which differs between versions of Python.
    """
    if value.__qualname__ in found:
        return
    definition = found[value.__qualname__] = _Definition()
    members = vars(value) if inspect.isclass(value) else {value.__name__: value}
    for key, member in members.items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if not inspect.isfunction(function):
            definition.digest += _constant(key, member)
            continue
        function = inspect.unwrap(function)
        definition.digest += key + _constant("", (function.__defaults__, function.__kwdefaults__))
        for step in _instructions(function.__code__):
            definition.digest += step.opname + _constant("", step.argval)
            if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                used = function.__globals__[step.argval]
                if inspect.ismodule(used):
                    definition.uses.append((used.__name__, _ALL))
                elif not (inspect.isclass(used) or inspect.isroutine(used)):
                    definition.digest += _constant("", used)
                elif used.__module__ == value.__module__:
                    _add_notebook_code(used, found)
                else:
                    definition.uses.append((used.__module__ or "", used.__name__))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of any inner functions."""
    for step in dis.get_instructions(code):
        if step.opname != "NOP":  # which only marks a line
            yield step
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)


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
