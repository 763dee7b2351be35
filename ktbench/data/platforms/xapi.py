"""xAPI statements, from a learning record store or flattened into dotted columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ktbench.data.columns import Choice
from ktbench.data.plan import Layout, ReadingSettings
from ktbench.data.values import to_numbers
from ktbench.errors import InputError, listing
from ktbench.io.table import LIST_SEPARATOR, Table

_PARENT = "context.contextActivities.parent.id"


def from_statements(table: Table, settings: ReadingSettings) -> tuple[Table, Layout] | None:
    verbs = [column for column in table.columns if f".{column}".endswith(".verb.id")]
    prefix = min(verbs, key=len, default="").removesuffix("verb.id")  # a store may wrap them
    if not verbs or f"{prefix}object.id" not in table.columns:
        return None

    # A last page with no statements is an empty row.
    if "more" in table.columns and not table.empty_rows and table.text("more").iloc[-1]:
        table.notes.append(
            "These statements end with a page that is not the last of the store's reply, as its "
            "'more' names another. Check that you have every page."
        )

    def first_of(*names: str) -> pd.Series:
        """For each statement, the first of these properties that it has."""
        cells = pd.Series("", table.frame.index, dtype="str")
        for column in [prefix + name for name in names if prefix + name in table.columns]:
            cells = cells.where(cells != "", table.text(column))
        return cells

    verb = first_of("verb.id").str.replace(".*/", "", regex=True)
    thing = first_of("object.id")
    answered = verb.isin(["answered", "responded"])
    # Open edX says that a problem was "evaluated". Elsewhere that may follow an "answered".
    has_result = first_of("result.success", "result.score.scaled", "result.score.raw") != ""
    answered |= (verb == "evaluated") & has_result & ~thing.isin(thing[answered])
    if not answered.any():
        raise InputError(
            f"{table.name} has no result with the verb 'answered' or 'evaluated', only "
            f"{listing(verb.unique())}. Export the statements about single questions."
        )
    # An account's name is unique only on its own site.
    account, site = first_of("actor.account.name"), first_of("actor.account.homePage")
    if site[answered & (site != "")].nunique() > 1:
        account = account.mask(account != "", account + " at " + site)
    person = first_of("actor.mbox", "actor.mbox_sha1sum", "actor.openid", "actor.name")
    points = _points(*(first_of(f"result.score.{part}") for part in ("raw", "min", "max")))
    # A scaled score may be as low as -1, which is the worst and not a code for no answer.
    result = first_of("result.success", "result.score.scaled").str.replace("^-.+", "0", regex=True)
    is_for_no_points = points.str.fullmatch(r"0(\.0)?/0(\.0)?") & answered
    cells = {
        "learner": account.where(account != "", person.str.removeprefix("mailto:")),
        "correct": result.where(result != "", points),
        "time": first_of("timestamp", "stored"),
    }
    roles: dict[str, Choice] = {role: role for role in cells}
    roles["item"] = f"{prefix}object.id"
    for role, name in (("duration", "result.duration"), ("answer_id", "id")):
        if prefix + name in table.columns:
            roles[role] = prefix + name
    roles["max_score"] = False
    ids = first_of("id")
    voided = ids.isin(thing[verb == "voided"]) & answered
    is_total = _is_total(thing, first_of(_PARENT), answered & ~voided)
    dropped = {
        "with another verb than 'answered'": int((~answered).sum()),
        "voided": int(voided.sum()),
        "for no points": int((is_for_no_points & ~voided & ~is_total).sum()),
        "totals of a set of questions": int(is_total.sum()),
    }
    frame = table.frame.assign(**cells)[
        (answered & ~voided & ~is_total & ~is_for_no_points).to_numpy()
    ]
    details = {"choice": f"{prefix}result.response", "name": f"{prefix}actor.name"}
    details = {detail: column for detail, column in details.items() if column in table.columns}
    layout = Layout("xAPI statements", roles, details=details, dropped=dropped)
    return replace(table, frame=frame), layout


def _is_total(thing: pd.Series, parents: pd.Series, is_answer: pd.Series) -> pd.Series:
    """An activity that other answers name as their parent would count each of them twice."""
    pairs = pd.DataFrame({"own": thing, "parent": parents})[is_answer].drop_duplicates()
    pairs = pairs.assign(parent=pairs["parent"].str.split(LIST_SEPARATOR)).explode("parent")
    named = pairs["parent"][pairs["parent"] != pairs["own"]]
    # In H5P a question's id begins with that of its set.
    in_a_set = pairs["own"][pairs["own"].str.contains("?subContentId=", regex=False)]
    return is_answer & thing.isin(
        [*named, *in_a_set.str.split("?subContentId=", regex=False).str[0]]
    )


def _points(raw: pd.Series, least: pd.Series, most: pd.Series) -> pd.Series:
    """Scores such as "3/5", counted from the lowest of the scale: 0 on -1 to 1 is "1/2"."""
    has_scale = (raw != "") & (most != "")
    lowest = to_numbers(least)[0]

    def from_lowest(cells: pd.Series) -> pd.Series:
        above = (to_numbers(cells)[0] - lowest).round(9)
        moved = has_scale.to_numpy() & (lowest != 0) & np.isfinite(above)
        codes, distinct = pd.factorize(above[moved])
        written = np.array([np.format_float_positional(each, trim="-") for each in distinct], str)
        cells = cells.copy()
        cells[moved] = written[codes]
        return cells

    return raw.mask(has_scale, from_lowest(raw) + "/" + from_lowest(most))
