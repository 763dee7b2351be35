"""xAPI statements as answers. A learner and a mark are found as in an export: see docs/platforms.md."""

from typing import Any, Self
from uuid import uuid4

from pydantic import BaseModel, Field, FiniteFloat, StrictBool, model_validator

from ktbench.server.schemas import Name, Time
from ktbench.tutor.arguments import LONGEST_ID


class _Account(BaseModel):
    name: Name


class _Actor(BaseModel):
    account: _Account | None = None
    mbox: Name | None = None
    mbox_sha1sum: Name | None = None
    openid: Name | None = None

    def learner(self) -> str:
        if self.account:
            return self.account.name
        return (self.mbox or self.mbox_sha1sum or self.openid or "").removeprefix("mailto:").strip()


class _Verb(BaseModel):
    id: Name


class _Definition(BaseModel):
    interaction: str | None = Field(default=None, alias="interactionType")


class _Object(BaseModel):
    id: str = ""  # an agent has none
    definition: _Definition = _Definition()


class _Score(BaseModel):
    scaled: FiniteFloat | None = None
    raw: FiniteFloat | None = None
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None


class _Result(BaseModel):
    success: StrictBool | None = None
    score: _Score = _Score()

    def is_right(self) -> bool | None:
        """Only full marks are right. None if there is no mark, or the question is for no points."""
        score = self.score
        if score.max is not None and score.max <= (score.min or 0):
            return None
        if self.success is not None:
            return self.success
        if score.scaled is not None:
            return score.scaled >= 1
        return None if score.raw is None or score.max is None else score.raw >= score.max


class Statement(BaseModel):
    """Properties that are not listed here are ignored."""

    id: Name = Field(default_factory=lambda: str(uuid4()))
    actor: _Actor
    verb: _Verb
    object: _Object
    result: _Result = _Result()
    timestamp: Time | None = None
    stored: Time | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.is_answer() or self.is_voiding()) and not 0 < len(self.object.id) <= LONGEST_ID:
            raise ValueError(f"object.id needs from 1 to {LONGEST_ID} letters.")
        if self.is_answer() and not self.actor.learner():
            raise ValueError("actor needs an account, an mbox, an mbox_sha1sum or an openid.")
        return self

    def _verb(self) -> str:
        return self.verb.id.rpartition("/")[2]

    def is_voiding(self) -> bool:
        return self._verb() == "voided"

    def is_answer(self) -> bool:
        """H5P calls a set of questions "compound". Its total would count each of them twice."""
        if self._verb() not in ("answered", "responded", "evaluated"):
            return False
        return (
            self.result.is_right() is not None and self.object.definition.interaction != "compound"
        )

    def answer(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "learner": self.actor.learner(),
            "item": self.object.id,
            "correct": self.result.is_right(),
            "time": self.stored if self.timestamp is None else self.timestamp,
        }
