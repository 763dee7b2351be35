"""The sizes past which input is refused, before it can exhaust memory."""

from dataclasses import dataclass

from pydantic import PositiveInt

from ktbench.errors import InputError


@dataclass(frozen=True)
class Limits:
    """The values are in configs/data/_source.yaml."""

    unpacked_bytes: PositiveInt
    rows: PositiveInt
    line_bytes: PositiveInt
    skills: PositiveInt
    courses: PositiveInt

    def check(self, limit: str, found: int, where: str) -> None:
        if found > (most := getattr(self, limit)):
            raise InputError(
                f"{where} is past the limit of {most:,} {limit.replace('_', ' ')}. If the file and "
                f"its columns are the right ones, raise data.limits.{limit}=."
            )
