"""Objects that a config describes: data sources, tasks and models."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, cast, dataclass_transform, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from ktbench.errors import InputError, suggest

Fraction = Annotated[float, Field(ge=0, lt=1)]
Probability = Annotated[float, Field(ge=0, le=1)]

_CHECKS = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, extra="forbid")


@dataclass_transform(kw_only_default=True, eq_default=False)
class Component:
    """A class whose annotated attributes are its settings, one for each key of its YAML.

    Every subclass becomes a keyword-only dataclass. Settings are never data: what is fitted goes
    into attributes that end in an underscore.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)

    def fitted(self) -> dict[str, Any]:
        """What must be saved beside the settings."""
        return {name: value for name, value in vars(self).items() if is_fitted_name(name)}

    def restore(self, fitted: dict[str, Any]) -> None:
        for name, value in fitted.items():
            setattr(self, name, value)


class Stored:
    """Marks a dataclass that a saved model may hold. Loading builds no other class."""


def is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


C = TypeVar("C")


def find_class(name: str, kind: type[C]) -> type[C]:
    """Import a class by its dotted name. A config or a saved model can name nothing but a `kind`."""
    try:
        cls = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The class {name} cannot be imported ({error}). "
            "Install its package, or add its folder to PYTHONPATH."
        ) from error
    if not (isinstance(cls, type) and issubclass(cls, kind)):
        raise InputError(f"{name} is not a subclass of {kind.__module__}.{kind.__name__}.")
    return cls


def build(config: Mapping[str, Any], kind: Callable[..., C], key: str) -> C:
    """Make the component that `config["_target_"]` names, checking each setting against its type."""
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
        cure = suggest(name, parameters) if parameters else "Leave it out."
        raise InputError(f"{prefix}{name} is not a setting here. {cure}")
    checked = {}
    for name, parameter in parameters.items():
        if name not in given:
            if parameter.default is parameter.empty:
                raise InputError(f"{prefix}{name} needs a value.")
            continue
        annotation = parameter.annotation
        if isinstance(annotation, str):
            annotation = get_type_hints(function, include_extras=True)[name]
        try:
            # Wrapped in a list because pydantic takes no config for a bare dataclass.
            adapter = TypeAdapter(list[annotation], config=_CHECKS)  # type: ignore[valid-type]
            (checked[name],) = adapter.validate_python([given[name]])
        except ValidationError as error:
            fault = error.errors()[0]
            where = "".join(
                f".{part}" for part in fault["loc"][1:2] if isinstance(given[name], dict)
            )
            reason = fault["msg"].replace("Input should", "it should")
            raise InputError(
                f"{prefix}{name}{where}={fault['input']} is not allowed: {reason}."
            ) from error
    return checked
