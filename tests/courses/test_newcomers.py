"""New students' cells are read as those of training were."""

import pandas as pd
import pytest

from ktbench.courses.newcomers import Newcomers
from tests.support import source


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"decimal": "."}, "1250"),
        ({"decimal": ","}, "1.250"),
        ({"decimal": ".", "category_columns": ["income"]}, "1,250"),
    ],
)
def test_a_number_is_read_with_the_decimal_mark_and_the_codes_of_training(settings, expected):
    students = pd.DataFrame({"student": list("ab"), "income": ["1,250", "2,500"]})
    taken = pd.DataFrame({"student": list("ab"), "course": list("xy")})
    data = source("enrolments", path=taken, students=students, **settings).enrolments()
    catalogue = pd.DataFrame({"course": list("xy"), "term": ""})
    new = Newcomers(source(path=students[:1]), data.reading, catalogue).read(None)
    assert new.students["income"][0] == data.students["income"][0] == expected
