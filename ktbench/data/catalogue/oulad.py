"""`data=oulad`: the Open University Learning Analytics Dataset (Kuzilek, Hlosta and Zdrahal 2017)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from ktbench.data.catalogue.download import Download
from ktbench.data.columns import Choice
from ktbench.data.enrolments.files import TableSource
from ktbench.data.enrolments.sheets import Kind, read_table
from ktbench.data.origin import Origin
from ktbench.io.table import Table

_KEYS = ["id_student", "code_presentation"]
_KNOWN_BEFOREHAND = ["gender", "region", "highest_education", "imd_band", "age_band", "disability"]

OutcomeColumn = Literal[
    "final_result",
    "date_registration",
    "date_unregistration",
    "num_of_prev_attempts",
    "studied_credits",
]


class Oulad(TableSource):
    download: Download
    outcome_columns: list[OutcomeColumn]

    def chosen(self) -> dict[str, Any]:
        return {"outcome_columns": self.outcome_columns}

    def tables(self, columns: Mapping[str, Choice], origin: Origin) -> dict[Kind, Table]:
        info = self._read("studentInfo.csv", "enrolments")
        taken = info.frame
        if any(name not in taken for name in self.outcome_columns):
            taken = taken.merge(self._read("studentRegistration.csv", "enrolments").frame, "left")
        students = info.frame[_KEYS + _KNOWN_BEFOREHAND].copy()
        # A birthday can fall between two registrations for one term.
        youngest = students.sort_values("age_band").groupby(_KEYS)["age_band"].transform("first")
        if changed := (students["age_band"] != youngest[students.index]).sum():
            origin.note(f"Of two age bands in one term, the younger is used ({changed} row).")
        return {
            "enrolments": replace(
                info, frame=taken[[*_KEYS, "code_module", *self.outcome_columns]]
            ),
            "students": replace(info, frame=students.assign(age_band=youngest)),
            "courses": self._read("courses.csv", "courses"),
        }

    def _read(self, file: str, kind: Kind) -> Table:
        return read_table(self.reader(), self.download.fetch(file), kind, {})
