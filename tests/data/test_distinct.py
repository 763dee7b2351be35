import numpy as np
import pandas as pd
import pytest

from ktbench.data.distinct import distinct_texts
from ktbench.data.table import Table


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


def test_a_no_break_space_does_not_make_another_name():
    table = Table("pasted", pd.DataFrame({"skill": ["long sums", "long\xa0sums\xa0"]}))

    assert list(table.categories("skill")) == list(table.text("skill")) == ["long sums"] * 2
