"""The columns that say who a row is about, in the languages that platforms are often set to."""

import re

import pandas as pd

from ktbench.data.columns import plain
from ktbench.data.values import MISSING_WORDS
from ktbench.io.table import Table

_YOUR = "(whatis|enter|type)?(your|votre|ton|dein|ihr|tu|su|seu|je|learner|student|pupil)?s?"
GIVEN_NAME = f"{_YOUR}((first|given|fore)name|vorname|prénom|prenom|voornaam|nombres)"
FAMILY_NAME = (
    f"{_YOUR}((last|family|sur)name|nachname|familienname|nomdefamille|apellidos?|cognome"
    "|sobrenome|apelido|achternaam)"
)
# Beside a column of the other part, most of these hold only one part of the name.
WHOLE_NAME = f"{_YOUR}(full)?(name|nom|nombre|nome|naam)(complet|completo)?"
EMAIL = (
    "(your)?e?mail(address|adresse|adres)?|adresse(e?mail|decourriel|demessagerie)|courriel"
    "|(direcciónde)?correo(electrónico)?|(indirizzo|endereçode)email"
)
_ANONYMOUS = r"an[oóô]n(ym|im|iem)\w*"  # what a form that is open to anyone has for an address


def names_nobody(cells: pd.Series) -> pd.Series:
    text = cells.str.lower()
    return text.isin(MISSING_WORDS) | text.str.fullmatch(_ANONYMOUS)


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
