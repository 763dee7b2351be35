"""The columns that say who a row is about, in the languages that platforms are often set to."""

import re

import pandas as pd

from ktbench.data.columns import Choice, find_column, join_columns, plain
from ktbench.data.roles import LOG_COLUMNS
from ktbench.data.times import holds_times
from ktbench.data.values import MISSING_WORDS
from ktbench.io.table import Table

_YOUR = "(whatis|enter|type)?(your|votre|ton|dein|ihr|tu|su|seu|je|learner|student|pupil)?s?"
GIVEN_NAME = f"{_YOUR}((first|given|fore)name|vorname|prénom|prenom|voornaam|nombres)"
FAMILY_NAME = (
    f"{_YOUR}((last|family|sur)name|nachname|familienname|nomdefamille|apellidos?|cognome"
    "|sobrenome|apelido|achternaam)"
)
# Beside a column of the other part, most of these hold only one part of the name.
_BOTH = "(first(name)?(and)?last|last(name)?(and)?first)"
WHOLE_NAME = f"{_YOUR}(full|{_BOTH})?(name|nom|nombre|nome|naam)(complet|completo|{_BOTH})?2?"
EMAIL = (
    "(your)?e?mail(address|adresse|adres)?|adresse(e?mail|decourriel|demessagerie)|courriel"
    "|(direcciónde)?correo(electrónico)?|(indirizzo|endereçode)email"
)
ANONYMOUS = "anonymous"
_NO_ADDRESS = r"an[oóô]n(ym|im|iem)\w*"  # what a form that is open to anyone has for an address


# Best first, as names are shared more often than addresses.
_IDS = (
    LOG_COLUMNS.usual["learner"],
    EMAIL,
    "username",
    "id|idnumber|sisid|sid|orgdefinedid|zipgradeid",
    "(learner|student|pupil|subject|participant|person|respondent|examinee|candidate)(id|number|no|code)?",
)
_ENGLISH_NAME = "(your|full|learner|student|pupil|first|last|given|family|sur|fore)?name"


def names_nobody(cells: pd.Series, blanks: bool = True) -> pd.Series:
    text = cells.str.lower()
    return text.str.fullmatch(_NO_ADDRESS) | (text.isin(MISSING_WORDS) & blanks)


def is_personal(heading: str) -> bool:
    """Whether a field of a form asks who the learner is."""
    patterns = [*_IDS, GIVEN_NAME, FAMILY_NAME, WHOLE_NAME, f"{_YOUR}(class|group|section)"]
    return bool(re.fullmatch("|".join(patterns), plain(heading)))


def learner_column(
    table: Table, chosen: Choice, may_be_learner: pd.Series | bool = True
) -> str | None:
    """The column that says whose each row is. The table gains it, if it is joined from several.

    A row that has no id there, and `may_be_learner`, is known by its address or else its name.
    """
    if chosen is False:
        return None
    if chosen:
        names = [chosen] if isinstance(chosen, str) else chosen
        columns = [find_column(table, name, "data.columns.learner") for name in names]
    else:
        columns = _find_learner_columns(table)
    if not columns:
        return None
    column = join_columns(table, columns)
    ids, names = table.text(column), full_names(table)
    is_zero = ids.str.fullmatch("0+")  # as on a paper whose id was not filled in
    lacks_id = (ids == "") | names_nobody(ids, blanks=False)
    lacks_id |= is_zero & (names[is_zero].nunique() > 1)
    if lacks_id.any():
        for other in filled_columns(table, f"{EMAIL}|username")[::-1]:
            names = table.text(other).mask(names_nobody(table.text(other)), names)
        ids = ids.mask(lacks_id & ~names_nobody(names) & may_be_learner, names)
        # The anonymous are not all one learner.
        lines = pd.Series(table.frame.index + table.first_line, table.frame.index).astype("str")
        table.frame[column] = ids.mask(names_nobody(ids, blanks=False), f"{ANONYMOUS} " + lines)
    return column


def _find_learner_columns(table: Table) -> list[str]:
    """In a table with a row for each learner or attempt, the columns that together say whose."""
    for pattern in _IDS:
        if columns := filled_columns(table, pattern):
            return columns[:1]
    names = name_columns(table)
    if names and all(re.fullmatch(_ENGLISH_NAME, plain(column)) for column in names):
        return sorted(names, key=table.columns.index)
    filled = filled_columns(table)
    # In another language, the heading of the addresses may not be known.
    for column in filled:
        if table.frame[column].str.contains("@").mean() > 0.5:
            return [column]
    if names:
        return names
    for first in set(table.columns[:1]) & set(filled):
        is_label = not re.search("time|date|total|score", plain(first))
        if is_label and table.text(first).is_unique and not holds_times(table, first):
            return [first]
    return []


def filled_columns(table: Table, pattern: str = ".*") -> list[str]:
    """The columns with such a `plain` heading, if at least half of their cells name somebody."""
    return [
        column
        for column in table.columns
        if re.fullmatch(pattern, plain(column)) and names_nobody(table.text(column)).mean() <= 0.5
    ]


def name_columns(table: Table) -> list[str]:
    """The column of whole names, or else those of the given name and the family name."""
    given, family, whole = (
        filled_columns(table, pattern)[:1] for pattern in (GIVEN_NAME, FAMILY_NAME, WHOLE_NAME)
    )
    if whole and (parts := given or family):
        pairs = zip(table.text(parts[0]), table.text(whole[0]), strict=True)
        if sum(part in name for part, name in pairs) > len(table) / 2:
            return whole
    return (given or whole) + (family or (whole if given else []))


def full_names(table: Table) -> pd.Series:
    """(rows,) each row's name, or ""."""
    names = pd.Series("", table.frame.index, dtype="str")
    for column in name_columns(table):
        cells = table.text(column)
        names = names + " " + cells.mask(cells.isin(["NA", "-"]), "")
    return names.str.strip()
