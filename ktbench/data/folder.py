"""A folder or a pattern of files as one table, in which each quiz keeps its own questions."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

from ktbench.data.answers import OUT_OF, read_answers
from ktbench.data.columns import Choice, has_columns
from ktbench.data.joining import JoinedTable
from ktbench.data.people import ANONYMOUS, full_names
from ktbench.data.plan import Layout, ReadingPlan, ReadingSettings
from ktbench.data.platforms.platform import points_of
from ktbench.data.roles import LOG_COLUMNS, find_roles, with_marking
from ktbench.data.times import day_or_month_first, with_year_first
from ktbench.errors import InputError, listing, warn
from ktbench.io.table import Table
from ktbench.io.unpacking import expanded

Read = Callable[[str, ReadingSettings], tuple[Table, Layout]]

_TABLES = r"[^.~].*\.(csv|tsv|tab|txt|log|xlsx|xls|ods|parquet|json|jsonl|ndjson|gz|zip)"
_ENDING = r"(\.[a-z]{3,7})?(\.gz|\.zip)?$"
_IF_STRAY = (
    "If the file is no part of the log, move it, or give a pattern such as quizzes/quiz*.csv."
)
_NEARLY_ALL = 0.9
_FEW_ANSWERS = 30  # so few may be the same by chance in two quizzes


def files_in(path: object, others: Sequence[object] = ()) -> list[str] | None:
    """The tables in a folder or those that fit a pattern, less `others`. None for any other path."""
    if not isinstance(path, str | Path):
        return None
    whole = expanded(path)
    if whole.is_dir():
        found = [each for each in whole.iterdir() if re.fullmatch(_TABLES, each.name.lower())]
    elif re.search(r"[*?]", str(whole)) and not whole.exists():
        pattern = glob.escape(str(whole)).replace("[*]", "*").replace("[?]", "?")
        found = list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207 (it may be absolute)
    else:
        return None
    taken = {Path(each).resolve() for each in others if isinstance(each, str | Path)}
    files = [str(each) for each in found if each.is_file() and each.resolve() not in taken]
    if not files:
        raise InputError(f"There is no table in {path}. Give a file, or a folder of exports.")
    # So that quiz 2 comes before quiz 10.
    return sorted(files, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name.lower()))


def saved_quiz(path: object, settings: ReadingSettings) -> list[str] | None:
    """The file as a folder of one, if it is from the folder that a saved plan was made from."""
    if not isinstance(path, str | Path) or settings.saved is None:
        return None
    prefix = _prefixes([str(path)])[0]
    is_known = any(name.startswith(prefix) for name in settings.saved.questions)
    return [str(path)] if is_known else None


@dataclass
class _Quiz:
    table: Table
    layout: Layout
    roles: dict[str, str]  # its column for each role
    details: dict[str, str]  # and for each detail, as in `Layout`
    prefix: str

    def text(self, role: str) -> pd.Series:
        """A role's cells, as they were before the file's name was put in front."""
        return self.table.text(self.roles[role]).str.removeprefix(self.prefix)


def join_quizzes(
    name: str, paths: list[str], settings: ReadingSettings, read: Read
) -> tuple[Table, Layout]:
    """The rows of all the files. A quiz's items are named as in "quiz 1: Q. 3"."""
    quizzes = [
        _read_quiz(path, prefix, settings, read)
        for path, prefix in zip(paths, _prefixes(paths), strict=True)
    ]
    quizzes = _without_copies(quizzes)
    _warn_of_strangers(quizzes)
    if len({_marking(quiz) for quiz in quizzes}) > 1:
        for quiz in quizzes:
            _as_points(quiz)
    _refuse_near_copies(quizzes)
    if "%" not in (settings.time_format or ""):
        _settle_dates([quiz for quiz in quizzes if "time" in quiz.roles])

    roles: dict[str, str] = {}  # each role and detail has the heading that it first has
    details: dict[str, str] = {}
    for quiz in quizzes:
        roles, details = quiz.roles | roles, quiz.details | details
    frames, start = [], 0
    for quiz in quizzes:
        frame = quiz.table.plain()
        frame = frame.assign(
            **{details[name]: frame[own] for name, own in quiz.details.items()}
            | {roles[role]: frame[own] for role, own in quiz.roles.items()}
        )
        frames.append(frame.set_axis(frame.index + start))
        start += frame.index.max() + 1
    tables, layouts = [quiz.table for quiz in quizzes], [quiz.layout for quiz in quizzes]
    told = f"{name}: {len(tables):,} files are one log: {listing(each.name for each in tables)}."
    table = JoinedTable(
        name,
        pd.concat(frames).fillna(""),
        unit=tables[0].unit,
        empty_rows=sum(each.empty_rows for each in tables),
        notes=[told, *dict.fromkeys(note for each in tables for note in each.notes)],
        headings={label: heading for each in tables for label, heading in each.headings.items()},
        record_path=tables[0].record_path,
        decimal=tables[0].decimal,
        list_columns=tables[0].list_columns,
        tables=tables,
    )
    if any(each.by_attempt for each in layouts):
        roles.pop("order", None)  # an attempt's number starts again in each quiz
    ruled_out: dict[str, Choice] = {role: False for role in layouts[0].roles if role not in roles}
    return table, Layout(
        " and ".join(dict.fromkeys(each.name for each in layouts)),
        {**ruled_out, **roles},
        settings=layouts[0].settings,
        words={word: meaning for each in layouts for word, meaning in each.words.items()},
        questions=[question for each in layouts for question in each.questions],
        most_earned={item: most for each in layouts for item, most in each.most_earned.items()},
        details=details,
        reshaped=True,
        by_attempt=all(each.by_attempt for each in layouts),
        distinct=all(each.distinct for each in layouts),
        numbered=all(each.numbered for each in layouts),
        dropped=sum((Counter(each.dropped) for each in layouts), Counter()),
    )


def _prefixes(paths: list[str]) -> list[str]:
    """As much of each file's path as tells it from the others."""
    whole = [Path(path).absolute() for path in paths]
    root = os.path.commonpath([path.parent for path in whole])
    # The first colon of an item ends its quiz's name.
    names = [path.relative_to(root).as_posix().replace(": ", " ") for path in whole]
    stems = [re.sub(_ENDING, "", name, flags=re.IGNORECASE) for name in names]
    return [f"{name}: " for name in (stems if len(set(stems)) == len(stems) else names)]


def _read_quiz(path: str, prefix: str, settings: ReadingSettings, read: Read) -> _Quiz:
    was_quiz = False
    if saved := settings.saved:
        own = {
            each: each.removeprefix(prefix) for each in saved.questions if each.startswith(prefix)
        }
        most = {own[item]: points for item, points in saved.most_earned.items() if item in own}
        saved = replace(saved, questions=list(own.values()), most_earned=most)
        settings, was_quiz = replace(settings, saved=saved), bool(own)
    try:
        table, layout = read(path, settings)
    except InputError as error:
        raise InputError(f"{error} {_IF_STRAY}", error.trial) from error
    chosen = {
        role: name
        for role, name in settings.columns.items()
        if not name or has_columns(table, name)
    }
    roles = find_roles(table, layout, chosen, settings.saved_columns)
    for role in ("learner", "correct"):
        is_needed = settings.columns.get(role) is not False and not settings.forecast
        if role not in with_marking(table, roles, layout.roles, None) and is_needed:
            raise InputError(f"{LOG_COLUMNS.missing(table, role)} {_IF_STRAY}")
    if "item" in roles and (was_quiz or layout.is_one_quiz or _looks_like_a_quiz(table, roles)):
        table.frame[roles["item"]] = items = prefix + table.text(roles["item"])
        table.notes.append("Each quiz's questions are kept apart, under the name of its file.")
        most = {prefix + item: points for item, points in layout.most_earned.items()}
        layout = replace(layout, questions=items.unique().tolist(), most_earned=most)
    if "learner" in roles and layout.by_attempt:  # its learner 1 is not the next file's
        ids = table.text(roles["learner"])
        is_numbered = ids.str.startswith(f"{ANONYMOUS} ") | layout.numbered
        table.frame[roles["learner"]] = ids.mask(is_numbered, prefix + ids)
    details = dict(layout.details)
    if "name" not in details and (names := full_names(table)).any():
        table.frame["(name)"], details["name"] = names, "(name)"
    return _Quiz(table, layout, roles, details, prefix)


def _looks_like_a_quiz(table: Table, roles: dict[str, str]) -> bool:
    """Its questions are numbered from 1, and most learners answer each. A month of a log is not so."""
    items = table.categories(roles["item"]).categories
    numbers = items.str.extract(r"^\D{0,10}(\d{1,3})[a-z]?$")[0].astype(float)
    if numbers.hasnans or numbers.min() > 1 or numbers.max() > len(items) + 1:
        return False
    learners = table.text(roles["learner"]) if "learner" in roles else np.zeros(len(table))
    answered = table.text(roles["item"]).groupby(np.asarray(learners)).nunique()
    return bool(answered.mean() >= 0.8 * len(items))


def _without_copies(quizzes: list[_Quiz]) -> list[_Quiz]:
    """An export that was downloaded twice would let each answer be forecast from its copy."""

    def answers(quiz: _Quiz) -> pd.Index:
        roles = [role for role in ("learner", "item", "correct", "time") if role in quiz.roles]
        cells = pd.DataFrame({role: quiz.text(role).array for role in roles})
        return pd.Index(pd.util.hash_pandas_object(cells, index=False).unique())

    hashes = [answers(quiz) for quiz in quizzes]
    kept = dict(enumerate(quizzes))
    for at, other in permutations(reversed(kept), 2):
        is_telling = "time" in quizzes[at].roles or len(hashes[at]) >= _FEW_ANSWERS
        if not (is_telling and at in kept and other in kept and hashes[at][0] in hashes[other]):
            continue
        if hashes[at].isin(hashes[other]).all():
            copy, original = kept.pop(at).table.name, kept[other].table.name
            warn(f"{copy} is left out, as all its answers are in {original} too.")
    return list(kept.values())


def _refuse_near_copies(quizzes: list[_Quiz]) -> None:
    """Two reports of one quiz, or one from before it was marked anew. Either may be the one to keep."""

    def answers(quiz: _Quiz) -> pd.Series:
        cells = pd.DataFrame({role: quiz.text(role).array for role in ("learner", "time")})
        cells["turn"] = cells.groupby(["learner", "time"]).cumcount()
        cells["has_points"] = points_of(quiz.text("correct")) > 0
        return pd.util.hash_pandas_object(cells, index=False)

    timed = [
        (quiz.table.name, answers(quiz))
        for quiz in quizzes
        if quiz.layout.is_one_quiz and quiz.roles.keys() >= {"learner", "time", "correct"}
        if "key" not in quiz.roles and len(quiz.table) >= _FEW_ANSWERS
    ]
    for (name, own), (other, theirs) in permutations(timed, 2):
        if own.isin(theirs).mean() >= _NEARLY_ALL:
            raise InputError(
                f"{name} and {other} have nearly the same answers at the same times, so they seem to "
                "be two exports of one quiz. Move one of them."
            )


def _settle_dates(quizzes: list[_Quiz]) -> None:
    """One platform may put the day first and another the month, so each is settled on its own."""
    orders = [day_or_month_first(quiz.table, quiz.roles["time"]) for quiz in quizzes]
    of_platform: dict[str, set[str]] = {quiz.layout.name: set() for quiz in quizzes}
    for quiz, order in zip(quizzes, orders, strict=True):
        of_platform[quiz.layout.name] |= {order} if order else set()
    if len(of_platform) < 2 and len(set(orders) - {None}) < 2:
        return
    for quiz, order in zip(quizzes, orders, strict=True):
        shown = {order} if order else of_platform[quiz.layout.name]
        if len(shown) == 1:
            dates = with_year_first(quiz.text("time"), day_first="day_first" in shown)
            quiz.table.frame[quiz.roles["time"]] = dates


def _warn_of_strangers(quizzes: list[_Quiz]) -> None:
    """One platform may know a learner by an address, and another by a number."""
    named = [quiz for quiz in quizzes if "learner" in quiz.roles]
    first = set(named[0].table.text(named[0].roles["learner"]).unique()) if named else set()
    for quiz in named[1:]:
        is_renamed = quiz.roles["learner"] != named[0].roles["learner"] or quiz.layout.numbered
        if is_renamed and not quiz.table.text(quiz.roles["learner"]).isin(first).any():
            warn(
                f"{quiz.table.name} names its learners by '{quiz.roles['learner']}', and has none of "
                f"those in {named[0].table.name}. If they are the same people, give both files one "
                "column of ids, and name it with data.columns.learner=NAME."
            )


def _marking(quiz: _Quiz) -> frozenset[str]:
    return frozenset(quiz.roles.keys() & {"key", "max_score"})


def _as_points(quiz: _Quiz) -> None:
    """Give a quiz points and maximums, where the files are marked in different ways."""
    table, roles = quiz.table, quiz.roles
    if "max_score" in roles or "correct" not in roles:
        return
    marks = table.text(roles["correct"])
    most = marks.str.extract(f"^{OUT_OF}$")[1].fillna("1")
    if "key" in roles:
        right = read_answers(ReadingPlan(), table, roles)
        quiz.details |= {"choice": "option chosen", "key": roles.pop("key")}
        table.frame["option chosen"] = marks
        marks = pd.Series(right, marks.index).map({1: "1", 0: "0"}).fillna("").astype("str")
    table.frame[roles["correct"]], table.frame["out of"] = marks, most
    roles["max_score"] = "out of"
