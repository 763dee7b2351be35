"""What a search tries for a model, and when it gives up on a trial."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ktbench.component import Component, Range, settings_of
from ktbench.errors import InputError, suggest

Values = Range | list[Any]
History = Sequence[Mapping[str, Any]]  # a row for each epoch
_FEWEST_EPOCHS = 2  # the first says little but how high the learning rate is
_TIE = 0.0005  # a lead of less is none
_DRAWS_FOR_A_TRIAL = 8  # as draws from a few choices repeat


@dataclass(frozen=True)
class SearchSpace:
    """The settings that a search varies, by their keys on the command line."""

    ranges: dict[str, Values]
    defaults: dict[str, Any]

    @classmethod
    def of(cls, model: Component, fixed: Sequence[str] = ()) -> Self:
        """The ranges of a model and of its parts, each widened to hold the model's own value."""
        found = [each for each in _searched(model, "model") if each[0] not in fixed]
        return cls(
            {key: _widened(values, default) for key, values, default in found},
            {key: default for key, _, default in found},
        )

    def trials(self, count: int) -> list[dict[str, Any]]:
        """The defaults, and then points of a Sobol sequence, which cover each range evenly.

        A longer list begins with a shorter one. A space with few points gives fewer trials.
        """
        from scipy.stats import qmc

        trials = [self.defaults]
        if not self.ranges:
            return trials
        sequence = qmc.Sobol(len(self.ranges), scramble=False)
        # Its first point is the lowest corner.
        for point in sequence.random_base2((_DRAWS_FOR_A_TRIAL * count).bit_length())[1:]:
            places = zip(self.ranges.items(), point.tolist(), strict=True)
            trial = {key: _value_at(values, place) for (key, values), place in places}
            if len(trials) < count and trial not in trials:
                trials.append(trial)
        return trials


def _searched(value: Any, key: str) -> Iterator[tuple[str, Values, Any]]:
    """The key, the range and the present value of each setting that has a range."""
    if isinstance(value, Component):
        settings = settings_of(value)
        for name, values in value.all_search_ranges().items():
            _check(value, name, values)
            if values is not None and not _is_off(values, settings[name]):
                yield f"{key}.{name}", values, settings[name]
        value = settings
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _searched(part, f"{key}.{name}")


def _check(component: Component, name: str, values: Any) -> None:
    where, settings = f"{type(component).__name__}.search_ranges", settings_of(component)
    if name not in settings:
        raise InputError(f"{where} names '{name}', which is no setting. {suggest(name, settings)}")
    if not isinstance(values, Range | list | None) or values == []:
        raise InputError(
            f"{where} gives '{name}' {values!r}. Give a list of choices, or a ktbench.Range."
        )


def _is_off(values: Values, value: Any) -> bool:
    """Whether the config has switched the setting off, as a variant of a model does."""
    return value is None or (isinstance(values, Range) and values.log and value <= 0)


def _widened(values: Values, default: Any) -> Values:
    if isinstance(values, list):
        return values if default in values else [*values, default]
    wide = replace(values, low=min(values.low, default), high=max(values.high, default))
    if wide.step and not all(
        math.isclose(math.remainder(each - wide.low, wide.step), 0, abs_tol=1e-9)
        for each in (default, wide.high)
    ):
        return replace(wide, step=None)
    return wide


def has_whole_numbers(values: Range) -> bool:
    return isinstance(values.low, int) and isinstance(values.high, int)


def _value_at(values: Values, place: float) -> Any:
    """The value that lies this share of the way through a range."""
    if isinstance(values, list):
        return values[int(place * len(values))]
    low, high = values.low, values.high
    if values.step:
        steps = round((high - low) / values.step)
        return round(low + values.step * int(place * (steps + 1)), 10)
    if values.log:
        return _rounded(low * (high / low) ** place, values)
    return _rounded(low + (high - low) * place, values)


def _rounded(value: float, values: Range) -> float:
    """To three digits, so that a paper can print it in full."""
    rounded = round(value) if has_whole_numbers(values) else float(f"{value:.3g}")
    return min(max(rounded, values.low), values.high)


@dataclass(frozen=True)
class Pruner:
    """Tells whether a trial can still hope to beat those before it."""

    column: str  # of the history
    sign: int  # 1 if a higher score is better
    earlier: Sequence[np.ndarray]  # each earlier trial's `curve`

    @classmethod
    def after(cls, column: str, sign: int, histories: Sequence[History]) -> Self:
        curves = (_curve(each, column, sign) for each in histories)
        return cls(column, sign, [each for each in curves if len(each)])

    def is_hopeless(self, history: History) -> bool:
        """Whether it is behind where the best earlier trial was after as many epochs."""
        curve = _curve(history, self.column, self.sign)
        if len(curve) < _FEWEST_EPOCHS or not self.earlier:
            return False
        leader = max(self.earlier, key=lambda each: each[-1])
        return bool(curve[-1] < leader[: len(curve)][-1] - _TIE)


def _curve(history: History, column: str, sign: int) -> np.ndarray:
    """(validated epochs,) the best score so far, with the sign that makes higher better."""
    scores = np.array([row.get(column) for row in history], dtype=float)
    return np.maximum.accumulate(sign * scores[~np.isnan(scores)])
