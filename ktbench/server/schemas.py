"""The bodies of requests and replies, with their limits. They make /openapi.json."""

import math
import re
import time as clock
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from ktbench.errors import InputError
from ktbench.tutor.arguments import LONGEST_ID, mark_of, seconds_of, stored_name
from ktbench.tutor.course import HARDEST_GIVEN

MOST_BYTES = 4 << 20  # of a body
MOST_ANSWERS = 1_000  # in a request
MOST_ROWS = 10_000  # items or edges in a request
MOST_SKILLS = 50  # of a question
LONGEST_TEXT = 10_000


def _checked(check: Callable[[Any], Any], *kinds: dict[str, Any]) -> tuple[Any, ...]:
    """The roster's own check, so that its message comes with the field's name."""

    def validate(value: Any) -> Any:
        try:
            return check(value)
        except InputError as error:
            raise ValueError(str(error)) from None

    return PlainValidator(validate), WithJsonSchema({"anyOf": list(kinds)})


def _name(value: Any) -> str:
    try:
        name = stored_name(value, "field")
    except InputError:
        raise InputError("An id is a number, or text that is neither blank nor broken.") from None
    if len(name) > LONGEST_ID:
        raise InputError(f"An id has at most {LONGEST_ID} letters.")
    return name


def _seconds(value: Any) -> float | None:
    if value == "now":
        return clock.time()
    if isinstance(value, str) and re.fullmatch(r"(?!\d{8}$)-?\d+(\.\d+)?", value):
        value = float(value)  # in an address, a number is text; but 20240301 is a date
    seconds = seconds_of(value)
    if math.isnan(seconds):
        raise InputError("Give ISO text, seconds since 1970 or 'now', or leave the time out.")
    return seconds


_TEXT = {"type": "string", "minLength": 1, "maxLength": LONGEST_ID}
Name = Annotated[str, *_checked(_name, _TEXT, {"type": "integer"})]
Mark = Annotated[int, *_checked(mark_of, {"type": "boolean"}, {"enum": [0, 1]})]
Time = Annotated[
    float,
    *_checked(
        _seconds,
        {"type": "string", "format": "date-time"},
        {"type": "number", "exclusiveMinimum": -1e11, "exclusiveMaximum": 1e11},
        {"const": "now"},
    ),
]
Skills = Annotated[list[Name], Field(max_length=MOST_SKILLS)]


class Next(BaseModel):
    id: Name
    goal: Literal["practice", "placement", "review"] = "practice"
    item: Annotated[list[Name], Field(max_length=MOST_ANSWERS)] | None = Field(
        None, description="Repeat it, to choose among those items alone."
    )
    time: Time | None = None

    @classmethod
    def parameters(cls) -> list[dict[str, Any]]:
        return [
            {"name": name, "in": "path" if name == "id" else "query", "required": name == "id"}
            | {"schema": schema}
            for name, schema in cls.model_json_schema()["properties"].items()
        ]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Answer(_Body):
    id: Name | None = Field(None, description="An answer with an id seen before is ignored.")
    learner: Name
    item: Name | None = None
    skills: Skills | None = Field(None, description="By default, the item's.")
    correct: Mark
    time: Time | None = Field(None, description="By default, when it arrives.")

    @model_validator(mode="after")
    def _has_a_question(self) -> Self:
        if self.item is None and self.skills is None:
            raise ValueError("Give an item, its skills, or both.")
        return self


class Amendment(_Body):
    correct: Mark | None = None
    item: Name | None = None
    skills: Skills | None = None
    time: Time | None = None


class Item(_Body):
    item: Name
    skills: Skills | None = None
    text: str | None = Field(None, max_length=LONGEST_TEXT)
    difficulty: float | None = Field(
        None,
        ge=-HARDEST_GIVEN,
        le=HARDEST_GIVEN,
        strict=True,
        description="The log-odds that an average learner gets it wrong.",
    )


class Edge(_Body):
    before: Name = Field(alias="from", description="A prerequisite of `to`.")
    to: Name


def one_or_list(kind: Any, most: int) -> Any:
    many = Annotated[list[kind], Field(max_length=most, fail_fast=True)]
    as_list = BeforeValidator(
        lambda body: [body] if isinstance(body, dict) else body, json_schema_input_type=kind | many
    )
    return Annotated[many, as_list]


class Stored(BaseModel):
    stored: int
    duplicates: int


class Choice(BaseModel):
    item: str
    probability: float
    reason: str


class Prediction(BaseModel):
    probability: float


class Ability(BaseModel):
    estimate: float
    low: float
    high: float


class Mastery(BaseModel):
    learner: str
    skill: str
    probability: float
    answers: int
    right: int
    low: float
    high: float
    level: str


class Calibration(BaseModel):
    low: float
    high: float
    answers: int
    forecast: float
    observed: float


class Fault(BaseModel):
    detail: str = Field(description="What is wrong, after the field that it is in.")
