"""Which column of a table of answers plays which role."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from ktbench.data.answers import is_right_or_wrong
from ktbench.data.columns import Choice, Schema, join_columns, plain
from ktbench.data.plan import Layout
from ktbench.data.times import holds_times, resembles_times
from ktbench.data.values import to_numbers
from ktbench.errors import InputError, listing, warn
from ktbench.io.table import LIST_SEPARATOR, Table

_NEVER_GUESSED = "(?!)"
KEY_NAMES = "(correct|right|expected)(answer|option|choice|response)|(answer)?key|solution"
MAX_SCORE_NAMES = (
    "(max(imum)?|possible|available|total|full)(score|points|marks?|grade)"
    "|(score|points|marks?)(max|possible|available)|max(imum)?|outof"
)
CHOICE_NAMES = (
    "(user|student|learner|given|chosen|selected|submitted)?(answer|option|choice|response)"
    "(value|given|chosen)?|selected|chosen|resp"
)
_POINTS_NAMES = "(raw|earned|item|question)?(score|points|marks?|grade|result)(earned|awarded|raw)?"
# Tried only for a role that the table cannot do without.
_VAGUE_NAMES = {
    "learner": ".+(user|student|learner)id|e?mail(address)?",
    "correct": "(earned)?points(earned|awarded)?|success",
}
_NO_ANSWER_TIMES = "birth|dob|due|deadline|enrol|regist|joined|signup|export|publish|deploy"
_ANSWER_TIMES = (  # best first
    "answer|submit|respon",
    "start|begonnen|commencé|début|comenzado|ini[cz]i|início|begin|rozpocz|開始",
    "finish|complet|end",
)


def _affect(*words: str) -> str:
    return f"(res|confidence|averageconfidence)?({'|'.join(words)})"


LOG_COLUMNS = Schema(
    usual={
        "learner": "(anon)?(learner|user|student|pupil)(id)?|uid|itestid",
        "item": "(item|problem|question|exercise)(id|name)?|qid",
        "skill": "(skill|concept|knowledgecomponent)s?(ids?|names?)?|kc(s|ids?|names?)?|kcdefault",
        "skill_name": _NEVER_GUESSED,  # it names the ids in `skill`
        "correct": "(is|was|answered|answer)?correct(ly|ness)?|correctfirstattempt|isright",
        "time": "time|timestamp|datetime|(answered|submitted|created)(at|on)|starttime|timedone"
        "|firsttransactiontime",
        "order": "order(id)?|logid|problemlogid|actionnum",
        "max_score": _NEVER_GUESSED,  # but see `with_marking`, for this and the next
        "key": _NEVER_GUESSED,
        "answer_id": _NEVER_GUESSED,
        "fold": _NEVER_GUESSED,
        "session": "session(id)?",
        "duration": "duration(s|ms|secs?|seconds)?|time(taken|spent)|(response|elapsed)time(ms)?"
        "|msfirstresponse|stepdurationsec",
        "hints": "hints|hintcount|hintsused|(count|num|n)hints",
        "attempts": "attempts|attemptcount|(count|num|n)attempts",
        "frustration": _affect("frustration", "frustrated"),
        "boredom": _affect("boredom", "bored"),
        "confusion": _affect("confusion", "confused"),
        "concentration": _affect("concentration", "concentrating"),
    },
    last_resort={
        "learner": "(learner|user|student|pupil)(name|number|no)",
        "item": "exerid",
        "skill": "(topic|tag)s?(id|name)?|kc(?!category).+|knowledgecodes?",
        "correct": "score|outcome|result|response|label",
        "time": "date|endtime",
        "order": "position|seq",
    },
)


def join_repeated_skill_columns(table: Table, chosen: Choice) -> None:
    """Join the columns of a skill heading that is repeated, as each has one of a row's skills."""
    for label, heading in table.headings.items():
        is_skill = LOG_COLUMNS.role_of(heading) == "skill" or plain(heading) == plain(str(chosen))
        if label != heading and is_skill and heading in table.columns:
            joined = table.cells(heading) + LIST_SEPARATOR + table.cells(label)
            table.frame[heading] = joined.str.strip(LIST_SEPARATOR)
            del table.frame[label]


def find_roles(
    table: Table, layout: Layout, chosen: Mapping[str, Choice], saved: Mapping[str, Choice]
) -> dict[str, str]:
    """Each role's column: as the user chose, as the layout has it, as saved, or by its name."""
    preferred = dict(saved)
    if plain(str(preferred.get("skill"))) not in map(plain, table.columns):
        # Without the column of ids that it named, this one may be the skill itself.
        preferred.pop("skill_name", None)
    if preferred.get("learner") is False:  # training had one learner, and this file may have more
        del preferred["learner"]
    if layout.numbered and chosen.get("learner") is False:  # each row of the file is a learner
        chosen = {role: name for role, name in chosen.items() if role != "learner"}
    preferred |= layout.roles
    mapping = LOG_COLUMNS.match(table, chosen, preferred)
    refused = {role for role, name in {**preferred, **chosen}.items() if name is False}
    if all(_only_column(table, mapping, names) for names in (KEY_NAMES, CHOICE_NAMES)):
        refused.add("correct")  # `with_marking` compares the two
    for role in ("learner", "correct", "item", "skill"):
        if role not in mapping.keys() | refused and (
            column := _by_vague_name(table, mapping, role)
        ):
            mapping[role] = column
    if "time" not in mapping.keys() | refused and (
        column := _column_of_times(table, layout, mapping)
    ):
        mapping["time"] = column
    if "time" not in refused and not {"time", "order"} & mapping.keys():
        _warn_of_unread_times(table, layout, mapping)
    is_named = "time" in chosen or layout.roles.get("time") == mapping.get("time")
    if not is_named and plain(mapping.get("time", "")) == "time":
        mapping["time"] = _with_its_date(table, mapping["time"])
    return mapping


def _only_column(table: Table, mapping: Mapping[str, str], pattern: str) -> str | None:
    free = [column for column in table.columns if column not in mapping.values()]
    fits = [column for column in free if re.fullmatch(pattern, plain(column.rpartition(".")[2]))]
    return fits[0] if len(fits) == 1 else None


def _by_vague_name(table: Table, mapping: Mapping[str, str], role: str) -> str | None:
    """A column by a vaguer name, or by the end of a dotted one such as "result.score"."""
    if role not in _VAGUE_NAMES and table.unit != "row":
        return None
    names = (LOG_COLUMNS.usual, LOG_COLUMNS.last_resort or {}, _VAGUE_NAMES)
    found = (_only_column(table, mapping, each[role]) for each in names if role in each)
    return next(filter(None, found), None)


def _times_of_answers(
    table: Table, layout: Layout, mapping: Mapping[str, str], fits: Callable[[Table, str], bool]
) -> list[str]:
    """The free columns whose cells fit, and that could say when each answer was given."""
    found = [
        column
        for column in table.columns
        if column not in (*mapping.values(), *layout.details.values())
        and not re.search(_NO_ANSWER_TIMES, plain(column))
        and fits(table, column)
    ]
    if (
        "correct" in mapping and found
    ):  # a column that is often empty says when something else happened
        cells = table.excerpt(slice(100_000), [mapping["correct"], *found])
        empty = cells.isin(["", "-", "NA", "NULL"])
        answered = empty[~empty[mapping["correct"]]]
        found = [column for column in found if not answered[column].mean() > 0.1]
    if (
        "learner" in mapping and found and not layout.reshaped
    ):  # one date for each learner is no answer's
        cells = table.excerpt(slice(100_000), [mapping["learner"], *found])
        counts = cells.groupby(mapping["learner"])[found].nunique()
        found = [column for column in found if counts[column].max() > 1]
    for pattern in _ANSWER_TIMES:
        if named := [column for column in found if re.search(pattern, plain(column))]:
            return named[:1]
    return found


def _warn_of_unread_times(table: Table, layout: Layout, mapping: Mapping[str, str]) -> None:
    if found := _times_of_answers(table, layout, mapping, resembles_times):
        warn(
            "In %s, '%s' looks like times but is not read as such, so a file with the newest first "
            "is read backwards. If it is the time, %s, and write its dates as 2024-03-05 10:00 or "
            "give their pattern in data.time_format. If not, say data.columns.time=false.",
            table.name,
            found[0],
            LOG_COLUMNS.hint("time", found[0]),
        )


def _column_of_times(table: Table, layout: Layout, mapping: Mapping[str, str]) -> str | None:
    """Dates under any name, since without them an export with the newest first is read backwards."""
    found = _times_of_answers(table, layout, mapping, holds_times)
    if len(found) > 1:
        raise InputError(
            f"In {table.name}, {listing(found)} could each be the time: "
            f"{LOG_COLUMNS.hint('time', found[0])}, or data.columns.time=false for the file's order.",
            {"columns": {"time": found[0]}},
        )
    if found:
        table.notes.append(
            f"'{found[0]}' holds dates, so it orders the answers. If it should not, say "
            "data.columns.time=false."
        )
    return found[0] if found else None


def _with_its_date(table: Table, time: str) -> str:
    """A column named "time" beside one named "date" holds the time of day."""
    dates = [column for column in table.columns if plain(column) == "date"]
    if not dates:
        return time
    if not table.text(time).str.fullmatch(r"(\d\d?:\d\d.*)?").all():
        raise InputError(
            f"In {table.name}, '{dates[0]}' and '{time}' could each be the time: "
            f"{LOG_COLUMNS.hint('time', dates[0])}."
        )
    return join_columns(table, [dates[0], time])


def with_marking(
    table: Table, mapping: dict[str, str], settled: Mapping[str, Choice], threshold: float | None
) -> dict[str, str]:
    """The mapping with a key or a maximum if, and only if, the answers need one to be marked.

    Many logs have both beside a column that is marked already. `settled` has the roles not to guess.
    """
    found = dict(mapping)
    for role, pattern in (("key", KEY_NAMES), ("max_score", MAX_SCORE_NAMES)):
        if role not in found.keys() | settled.keys() and (
            column := _only_column(table, found, pattern)
        ):
            found[role] = column
    choice = _only_column(table, found, CHOICE_NAMES)
    if choice and "key" in found and "correct" not in found.keys() | settled.keys():
        found["correct"] = choice
    if "key" in found and not settled.get("key") and not _are_choices(table, found):
        del found["key"]
    if (
        "max_score" in found
        and not settled.get("max_score")
        and not _are_points(table, found, threshold)
    ):
        del found["max_score"]
    return found


def _are_choices(table: Table, mapping: Mapping[str, str]) -> bool:
    if "correct" not in mapping:
        return False
    values, keys = (table.categories(mapping[role]).categories for role in ("correct", "key"))
    marked = is_right_or_wrong(values)
    if re.fullmatch(CHOICE_NAMES, plain(table.short(mapping["correct"]))):
        # A "response" of 0 and 1 is marked already, unless those are the options too.
        return not marked.all() or bool(is_right_or_wrong(keys).all() and values.isin(keys).any())
    return bool((~marked & values.str.isalpha() & values.isin(keys)).any())


def _are_points(table: Table, mapping: Mapping[str, str], threshold: float | None) -> bool:
    """A threshold above 1 is in points. Scores that stay within 1 may be shares already."""
    name = plain(mapping.get("correct", "").rpartition(".")[2])
    if (
        "key" in mapping
        or (threshold or 0) > 1
        or not re.fullmatch(f"{_POINTS_NAMES}|response", name)
    ):
        return False
    scores, most = (to_numbers(table.text(mapping[role]))[0] for role in ("correct", "max_score"))
    is_within = not (scores > most).any()
    if (scores > 1).any() or (is_within and ((scores == most) & ~np.isin(most, [0, 1])).any()):
        return True
    if not ((scores > 0) & (most > 0) & (most != 1)).any():  # both readings agree
        return False
    if is_within and re.search("points|marks", name):
        return True
    warn(
        "In %s, no score in '%s' is above 1, so 1 is taken for full marks and '%s' is ignored. If "
        "the scores are points out of it, %s. If not, say data.columns.max_score=false.",
        table.name,
        mapping["correct"],
        mapping["max_score"],
        LOG_COLUMNS.hint("max_score", mapping["max_score"]),
    )
    return False
