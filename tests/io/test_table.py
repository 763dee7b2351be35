import pandas as pd
import pytest

from ktbench.io import categories
from ktbench.io.categories import by_appearance, without_unused
from ktbench.io.table import Table


@pytest.mark.parametrize("kind", ["str", "category"])
def test_categories_come_in_order_of_appearance_without_their_spaces(kind):
    chunks = [["gone", "漢", "a\0"], [], [" ", "a", "漢 ", "", "long\xa0sums\xa0", "long sums"]]
    cells = pd.concat([pd.Series(chunk, dtype="str") for chunk in chunks], ignore_index=True)
    table = Table("pasted", pd.DataFrame({"skill": cells.astype(kind).iloc[1:]}))

    found = table.categories("skill")

    assert found.categories.tolist() == ["漢", "a\0", "a", "long sums"]
    assert found.codes.tolist() == [0, 1, -1, 2, 0, -1, 3, 3]
    assert table.text("skill").tolist()[-2:] == ["long sums"] * 2


def test_a_table_with_no_rows_has_no_categories():
    table = Table("empty", pd.DataFrame({"skill": []}, dtype="str"))

    assert len(table.categories("skill").categories) == 0


def test_reading_a_table_as_text_does_not_change_it():
    text = pd.DataFrame({"skill": ["b", "a", "b"], "time": ["1", "2", "3"]}, [0, 2, 3], dtype="str")
    table = Table("log", text.astype({"skill": "category"}))

    plain = table.plain()
    pd.testing.assert_frame_equal(plain, text)
    pd.testing.assert_series_equal(table.cells("skill"), text["skill"])
    pd.testing.assert_frame_equal(table.excerpt(slice(1, 3), table.columns), text[1:])
    plain.loc[0, "time"] = "9"

    pd.testing.assert_frame_equal(table.frame, text.astype({"skill": "category"}))


def test_categories_that_first_come_late_are_in_order_too(monkeypatch):
    monkeypatch.setattr(categories, "FIRST_ROWS", 2)
    cells = ["c", "c", "d", None, "c", "a", "d"]

    found = by_appearance(pd.Categorical(cells, list("abcd")))

    assert found.categories.tolist() == ["c", "d", "a"]
    assert found.codes.tolist() == [0, 0, 1, -1, 0, 2, 1]


@pytest.mark.parametrize("codes", [[], [-1], [2, 0, 1], [2, -1, 2], [1, 0, -1], [2, 0]])
def test_unused_categories_go_as_they_do_in_pandas(codes):
    values = pd.Categorical.from_codes(codes, ["c", "a", "b"])

    found, expected = without_unused(values), values.remove_unused_categories()

    assert found.categories.tolist() == expected.categories.tolist()
    assert found.codes.tolist() == expected.codes.tolist()
