"""Items' text and other columns as vectors, and the ease that those predict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from ktbench.component import Stored
from ktbench.data.answers import comparable
from ktbench.data.columns import plain
from ktbench.data.ids import places_in
from ktbench.data.item_content import ItemContent, kind_of, numbers_in
from ktbench.data.log import one_hot
from ktbench.errors import InputError, listing, warn

Blocks = dict[str, csr_array]  # (items, features) by kind, with an empty row where an item has none

_MOST_NGRAMS = 20_000
_MOST_LETTERS = 2_000  # of an item's text
_TEXT_SIZE = 64  # of the text's part of a vector
_MOST_FITTED_TEXTS = 10_000
_CLIP = 3  # standard deviations


def _counter(**options: Any) -> Any:
    """Counts runs of 2 to 4 characters, which every script has, whether or not it parts its words."""
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(analyzer="char", ngram_range=(2, 4), dtype=np.float32, **options)


@dataclass(frozen=True)
class Vectoriser(Stored):
    """How a table of items becomes numbers. It is fitted on the training items alone."""

    text_columns: list[str]
    ngrams: list[str]
    idf: np.ndarray  # (ngrams,)
    directions: np.ndarray  # (ngrams, _TEXT_SIZE) those along which the texts differ most
    length: tuple[float, float]  # the mean and spread of the log of a text's length
    numbers: dict[str, tuple[float, float]]  # the same, by column
    categories: dict[str, pd.Index]
    own_columns: list[str]  # of the user's vectors
    own_centre: np.ndarray
    own_scale: float

    @classmethod
    def fit(cls, content: ItemContent, items: pd.Index) -> Self:
        cells, own = _rows(content.cells, items, ""), _rows(content.vectors, items, np.nan).dropna()
        kinds = {str(name): kind_of(column) for name, column in content.cells.items()}
        kinds = {name: kind for name, kind in kinds.items() if cells[name].nunique() > 1}
        text_columns = [name for name in kinds if kinds[name] == "text"]
        texts = _joined(cells[text_columns])
        texts = texts[texts != ""].iloc[:: 1 + len(texts) // _MOST_FITTED_TEXTS]
        ngrams, idf = _ngrams(texts)
        vectoriser = cls(
            text_columns,
            ngrams,
            idf,
            np.empty((len(ngrams), 0), np.float16),
            _centre_and_scale(np.log1p(texts.str.len().to_numpy(float))),
            {
                each: _centre_and_scale(numbers_in(cells[each]))
                for each in kinds
                if kinds[each] == "number"
            },
            {
                each: pd.Index(comparable(cells[each]).unique()).drop("", errors="ignore")
                for each in kinds
                if kinds[each] == "category"
            },
            list(own.columns),
            own.mean().fillna(0).to_numpy(np.float32),
            float(np.sqrt(own.var(ddof=0).sum())) or 1.0,
        )
        if not ngrams:
            return vectoriser
        from sklearn.utils.extmath import randomized_svd

        directions = randomized_svd(
            vectoriser._tf_idf(texts), _TEXT_SIZE, n_iter=2, random_state=0
        )[2]
        return replace(vectoriser, directions=directions.T.astype(np.float16))

    def encode(self, content: ItemContent, items: pd.Index) -> tuple[Blocks, np.ndarray]:
        """The blocks for the regression, and (items, size) vectors for a model."""
        cells = _rows(self._as_in_training(content), items, "")
        texts, own = _joined(cells[self.text_columns]), self._own(content, items)
        blocks: Blocks = {}
        if self.text_columns:
            lengths = np.log1p(texts.str.len().to_numpy(float))
            blocks["length"] = _standardised(
                [np.where(lengths > 0, lengths, np.nan)], [self.length]
            )
        if self.numbers:
            numbers = [numbers_in(cells[name]) for name in self.numbers]
            blocks["numbers"] = _standardised(numbers, list(self.numbers.values()))
        if self.categories:
            known = self.categories.items()
            flags = [
                one_hot(each.get_indexer(comparable(cells[name])), len(each))
                for name, each in known
            ]
            blocks["categories"] = hstack(flags, format="csr")
        dense = [block.toarray() for block in blocks.values()]
        if self.ngrams:
            blocks["text"] = self._tf_idf(texts)
            dense.insert(0, blocks["text"] @ self.directions.astype(np.float32))
        if own.size:
            blocks["own vectors"] = csr_array(np.nan_to_num(own - self.own_centre) / self.own_scale)
        return blocks, np.hstack([np.nan_to_num(own), *dense], dtype=np.float32)

    def _tf_idf(self, texts: pd.Series) -> csr_array:
        from sklearn.preprocessing import normalize

        counts = csr_array(_counter(vocabulary=self.ngrams).transform(texts))
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts) if len(texts) else counts

    def _as_in_training(self, content: ItemContent) -> pd.DataFrame:
        """The columns that training had. A text may have another heading."""
        wanted = [*self.text_columns, *self.numbers, *self.categories]
        cells = content.cells
        spelt = {plain(name): name for name in wanted} | {name: name for name in wanted}
        cells = cells.rename(columns=lambda name: spelt.get(name) or spelt.get(plain(name), name))
        cells = cells.loc[:, ~cells.columns.duplicated()]
        if self.text_columns and not cells.columns.isin(self.text_columns).any():
            texts = [
                name for name in cells if name not in wanted and kind_of(cells[name]) == "text"
            ]
            if texts:
                cells = cells.assign(**{self.text_columns[0]: _joined(cells[texts])})
        if missing := [name for name in wanted if name not in cells]:
            warn("Training had columns of the items that are not given here: %s.", listing(missing))
        return cells.reindex(columns=wanted, fill_value="")

    def _own(self, content: ItemContent, items: pd.Index) -> np.ndarray:
        """(items, size) the user's vectors, with NaN for an item that has none."""
        vectors = content.vectors
        if set(vectors.columns) == set(self.own_columns):
            vectors = vectors[self.own_columns]
        size, given = len(self.own_columns), vectors.shape[1]
        if size and given and size != given:
            raise InputError(
                f"data.item_vectors has {given} numbers for an item, and training had {size}."
            )
        if size and given:
            return _rows(vectors, items, np.nan).to_numpy(np.float32)
        if size:
            warn(
                "Training had vectors of the items. Give the new items' as data.item_vectors=FILE."
            )
        return np.full((len(items), size), np.nan, np.float32)


def _rows(frame: pd.DataFrame, items: pd.Index, blank: object) -> pd.DataFrame:
    rows = places_in(frame.index.astype("str"), items)
    return frame.reset_index(drop=True).reindex(rows, fill_value=blank).reset_index(drop=True)


def _joined(cells: pd.DataFrame) -> pd.Series:
    """Each row's texts as one. A text that two columns share counts once."""
    rows = cells.astype("str").to_numpy().tolist()
    texts = pd.Series([" ".join(dict.fromkeys(row)) for row in rows], cells.index, dtype="str")
    return (
        texts.str.normalize("NFKC")
        .str.replace(r"\s+", " ", regex=True)
        .str.strip()
        .str[:_MOST_LETTERS]
    )


def _ngrams(texts: pd.Series) -> tuple[list[str], np.ndarray]:
    """The n-grams that most texts have, two at least, and their inverse document frequencies."""
    counter = _counter(min_df=2, max_features=_MOST_NGRAMS, binary=True)
    try:
        found = np.asarray(counter.fit_transform(texts).sum(axis=0)).ravel()
    except ValueError:  # no two texts have one in common
        return [], np.empty(0, np.float32)
    idf = 1 + np.log((1 + len(texts)) / (1 + found))
    return counter.get_feature_names_out().tolist(), idf.astype(np.float32)


def _centre_and_scale(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    return (float(values.mean()), float(values.std()) or 1.0) if len(values) else (0.0, 1.0)


def _standardised(columns: list[np.ndarray], scales: list[tuple[float, float]]) -> csr_array:
    centre, scale = np.transpose(scales)
    standard = np.nan_to_num((np.column_stack(columns) - centre) / scale)
    return csr_array(standard.clip(-_CLIP, _CLIP).astype(np.float32))


@dataclass(frozen=True)
class Described(Stored):
    """A row for each item that has any content, after row 0, which is zeros and serves the others."""

    vectors: np.ndarray  # (1 + items, size)
    prior: np.ndarray  # (1 + items,) in logits, its expected ease beyond that of its skills


@dataclass(frozen=True)
class ItemVectors(Stored):
    """The items that training was told of, answered or not, and the means to add others."""

    vectoriser: Vectoriser
    weights: dict[str, np.ndarray]  # by block, of the regression on the training items' ease
    offsets: dict[str, float]  # by block, what its weights give the average training item
    items: pd.Index
    described: Described

    def rows_of(self, items: pd.Index) -> np.ndarray:
        return (1 + places_in(self.items, items)).astype(np.int32)

    def with_items(self, content: ItemContent, answered: pd.Index) -> Self:
        """With these items too. Those that were `answered` in training stay as the model knows them."""
        items = content.items[places_in(answered, content.items) < 0]
        if not len(items):
            return self
        blocks, vectors = self.vectoriser.encode(content, items)
        prior = predicted_ease(blocks, self.weights, self.offsets)
        is_kept = places_in(items, self.items) < 0
        rows, old = np.append(True, is_kept), self.described
        described = Described(
            np.vstack([old.vectors[rows], vectors]), np.append(old.prior[rows], prior)
        )
        return replace(self, items=self.items[is_kept].append(items), described=described)


def predicted_ease(
    blocks: Blocks, weights: Mapping[str, np.ndarray], offsets: Mapping[str, float]
) -> np.ndarray:
    """(items,) A block that an item lacks counts as the average."""
    parts = [
        (block @ weights[name] - offsets[name]) * (np.diff(block.indptr) > 0)
        for name, block in blocks.items()
    ]
    return np.stack(parts).sum(axis=0).astype(np.float32)
