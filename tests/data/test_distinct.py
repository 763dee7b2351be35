import numpy as np
import pandas as pd
import pytest

from ktbench.io import distinct as distinct_module
from ktbench.io.distinct import (
    by_appearance,
    distinct_texts,
    numbered_at_once,
    without_unused,
)
from ktbench.io.table import Table


@pytest.mark.parametrize("longest", [0, 1, 2, 8, 9, 20])
@pytest.mark.parametrize("letters", ["ab", "0 \0", "aÿ漢"])
def test_distinct_texts_match_a_dictionary(longest, letters):
    rng = np.random.default_rng(longest)
    texts = [
        "".join(letters[at] for at in rng.integers(len(letters), size=length))
        for length in rng.integers(longest + 1, size=600)
    ]
    pieces = [texts[:200], [], texts[200:]]  # a file is read in pieces, and rows get left out
    column = pd.concat([pd.Series(piece, dtype="str") for piece in pieces]).iloc[7:]

    codes, distinct = distinct_texts(column)

    assert list(distinct) == list(dict.fromkeys(texts[7:]))
    assert list(distinct.iloc[codes]) == texts[7:]


@pytest.mark.parametrize("rows", [1, 2, 255, 256, 5000])
def test_words_that_are_numbered_at_once_match_pandas(rows):
    rng = np.random.default_rng(rows)
    words = rng.choice(rng.integers(2**64, size=rows, dtype=np.uint64), rows)  # so that many clash

    codes, distinct = numbered_at_once(words)

    assert [codes.tolist(), distinct.tolist()] == [each.tolist() for each in pd.factorize(words)]


def test_categories_that_first_come_late_are_in_order_too(monkeypatch):
    monkeypatch.setattr(distinct_module, "ENOUGH", 2)
    cells = ["c", "c", "d", None, "c", "a", "d"]

    found = by_appearance(pd.Categorical(cells, list("abcd")))

    assert found.categories.tolist() == ["c", "d", "a"]
    assert found.codes.tolist() == [0, 0, 1, -1, 0, 2, 1]


def test_a_no_break_space_does_not_make_another_name():
    table = Table("pasted", pd.DataFrame({"skill": ["long sums", "long\xa0sums\xa0"]}))

    assert list(table.categories("skill")) == list(table.text("skill")) == ["long sums"] * 2


@pytest.mark.parametrize("codes", [[], [-1], [2, 0, 1], [2, -1, 2], [1, 0, -1], [2, 0]])
def test_unused_categories_go_as_they_do_in_pandas(codes):
    values = pd.Categorical.from_codes(codes, ["c", "a", "b"])

    found, expected = without_unused(values), values.remove_unused_categories()

    assert found.categories.tolist() == expected.categories.tolist()
    assert found.codes.tolist() == expected.codes.tolist()
