"""Objects that a config describes: data sources, tasks and models."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from functools import cache, wraps
from typing import (
    Annotated,
    Any,
    ClassVar,
    Self,
    TypeVar,
    cast,
    dataclass_transform,
    get_type_hints,
)

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from ktbench.errors import InputError, suggest

Fraction = Annotated[float, Field(ge=0, lt=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
# Upper bounds refuse only what no library can hold, or no machine can allocate. A setting that is
# just compared with, such as a patience, needs none.
Count = Annotated[int, Field(gt=0, lt=2**31)]  # fits in a C int
Limit = Annotated[int, Field(gt=0, lt=2**62)]  # may be huge, for no limit; twice it fits 64 bits
Size = Annotated[int, Field(gt=0, le=10**8)]  # of something that is allocated
Width = Annotated[int, Field(gt=0, le=2**16)]  # of a layer or a path, which costs its square
SizeOrZero = Annotated[int, Field(ge=0, le=10**8)]
Rate = Annotated[float, Field(gt=0, le=1e38)]  # stays finite in float32
Weight = Annotated[float, Field(ge=0, le=1e38)]  # of a penalty, or of a term of the loss

_CHECKS = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, extra="forbid")


@dataclasses.dataclass(frozen=True)
class Range:
    """The numbers that a search may try for a setting: evenly, in steps, or on a log scale."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        if self.low >= self.high or (self.log and (self.low <= 0 or self.step)):
            raise InputError(
                f"{self} is not allowed: low must be under high, and with log=True it must be above "
                "0 and there can be no step."
            )


SearchRanges = dict[str, Range | list[Any] | None]  # a list has the choices; None: do not search


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Component:
    """A class whose annotated attributes are its settings, one for each key of its YAML.

    Every subclass becomes a keyword-only dataclass, and checks each setting against its type.
    Settings are never data: what is fitted goes into attributes that end in an underscore.
    """

    # What a run checks before any work, for each component of its model.
    largest_seed: ClassVar[int | None] = None  # the largest that its libraries accept
    search_ranges: ClassVar[SearchRanges] = {}  # by setting, added to those of the base classes

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # `lr = 0.1` in a subclass is a new default. A dataclass would ignore it, for want of a type.
        for base in cls.__mro__[1:]:
            for name, setting in vars(base).get("__dataclass_fields__", {}).items():
                if name in vars(cls):
                    cls.__annotations__.setdefault(name, setting.type)
        has_own_init = "__init__" in vars(cls)
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)
        if not has_own_init:
            cls.__init__ = _with_checks(cls, cls.__init__)  # type: ignore[method-assign]

    def all_search_ranges(self) -> SearchRanges:
        """The `search_ranges` of the class and its bases. The nearest class wins."""
        ranges: SearchRanges = {}
        for cls in reversed(type(self).__mro__):
            ranges |= vars(cls).get("search_ranges", {})
        return ranges

    def fitted(self) -> dict[str, Any]:
        """The fitted attributes, which are saved beside the settings."""
        return {name: value for name, value in vars(self).items() if is_fitted_name(name)}

    def restore(self, fitted: dict[str, Any]) -> None:
        for name, value in fitted.items():
            setattr(self, name, value)

    def unfitted_copy(self) -> Self:
        return type(self)(**_unfitted(settings_of(self)))


def _with_checks(cls: type, initialise: Callable[..., None]) -> Any:
    @wraps(initialise)
    def checked(self: Component, **settings: Any) -> None:
        initialise(self, **checked_arguments(cls, settings, f"{cls.__name__}."))

    return checked


def settings_of(component: Any) -> dict[str, Any]:
    return {field.name: getattr(component, field.name) for field in dataclasses.fields(component)}


def components_in(value: Any) -> Iterator[Component]:
    """A component, and those among its settings, such as an ensemble's members."""
    if isinstance(value, Component):
        yield value
        value = settings_of(value)
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from components_in(each)


def _unfitted(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _unfitted(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_unfitted(each) for each in value]
    return value.unfitted_copy() if isinstance(value, Component) else value


class Stored:
    """Marks a dataclass that a saved model may hold. Loading builds no other class."""


def is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


C = TypeVar("C")


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def find_class(name: str, kind: type[C]) -> type[C]:
    """Import a class by its dotted name. A config or a saved model can name nothing but a `kind`."""
    if "<locals>" in name:  # defined in a function, so it can be found but not imported
        for cls in reversed(list(_subclasses(kind))):
            if class_name(cls) == name:
                return cls
    try:
        cls = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        hint = "Install its package, or add its folder to PYTHONPATH."
        if name.startswith("__main__."):
            hint = "It was defined in a notebook or a script: run that definition first."
        raise InputError(f"The class {name} cannot be imported ({error}). {hint}") from error
    if not (isinstance(cls, type) and issubclass(cls, kind)):
        raise InputError(f"{name} is not a subclass of {class_name(kind)}.")
    return cls


def _subclasses(kind: type[C]) -> Iterator[type[C]]:
    for cls in kind.__subclasses__():
        yield cls
        yield from _subclasses(cls)


def build(config: Mapping[str, Any], kind: Callable[..., C], key: str) -> C:
    """Make the component that `config["_target_"]` names. Messages call its settings `key.name`."""
    settings = dict(config)
    cls = find_class(str(settings.pop("_target_", None)), cast(type[C], kind))
    built = {name: _build_nested(value, f"{key}.{name}") for name, value in settings.items()}
    return cls(**checked_arguments(cls, built, f"{key}."))


def _build_nested(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_build_nested(each, f"{key}.{index}") for index, each in enumerate(value)]
    if isinstance(value, dict):
        if "_target_" in value:
            return build(value, Component, key)
        return {name: _build_nested(each, f"{key}.{name}") for name, each in value.items()}
    return value


def checked_arguments(
    function: Callable[..., Any], given: Mapping[str, Any], prefix: str
) -> dict[str, Any]:
    """Convert settings to the types of a callable's keyword-only parameters, or name the fault."""
    parameters = {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    for name in given.keys() - parameters.keys():
        hint = suggest(name, parameters) if parameters else "Leave it out."
        raise InputError(f"{prefix}{name} is not a setting here. {hint}")
    checked = {}
    for name, parameter in parameters.items():
        if name not in given:
            if parameter.default is parameter.empty:
                raise InputError(f"{prefix}{name} needs a value.")
            continue
        # Keyed by the plain function, as a bound method would keep its object alive.
        annotation, checker = _checker(getattr(function, "__func__", function), name)
        try:
            (checked[name],) = checker.validate_python([given[name]])
        except ValidationError as error:
            raise InputError(_explain(error, prefix + name, given[name], annotation)) from error
    return checked


def _explain(error: ValidationError, setting: str, given: Any, annotation: Any) -> str:
    """pydantic's first complaint, in the words of the command line."""
    fault = error.errors()[0]
    inner = fault["loc"][1:]  # the keys that lead to the fault
    if isinstance(given, dict) and inner:
        setting += f".{inner[0]}"
    is_unknown = fault["type"] == "unexpected_keyword_argument" and len(inner) == 1
    if is_unknown and dataclasses.is_dataclass(annotation):
        known = [field.name for field in dataclasses.fields(annotation)]
        return f"{setting} is not a setting here. {suggest(str(inner[0]), known)}"
    reason = fault["msg"].replace("Input should", "it should")
    return f"{setting}={fault['input']} is not allowed: {reason}."


@cache
def _checker(function: Callable[..., Any], name: str) -> tuple[Any, TypeAdapter[Any]]:
    """The type of a parameter, and what checks a value against it."""
    annotation = inspect.signature(function).parameters[name].annotation
    if isinstance(annotation, str):
        annotation = get_type_hints(function, include_extras=True)[name]
    # Wrapped in a list because pydantic takes no config for a bare dataclass.
    return annotation, TypeAdapter(list[annotation], config=_CHECKS)  # type: ignore[valid-type]
