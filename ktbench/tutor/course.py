"""What a roster is told of its course: the items with their descriptions, and the prerequisites."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.component import Stored
from ktbench.core.predictor import Settings, frame_source
from ktbench.data.answers import comparable
from ktbench.data.columns import plain
from ktbench.data.graph import read_edges
from ktbench.data.ids import is_missing, places_in
from ktbench.data.item_content import ItemContent, chosen_columns, numbers_in
from ktbench.data.items import read_items
from ktbench.data.log_file import log_file
from ktbench.data.origin import Origin
from ktbench.data.skills import find_separator
from ktbench.data.values import MISSING_WORDS
from ktbench.errors import InputError, listing
from ktbench.io.reader import NoRows, TableLike
from ktbench.io.table import LIST_SEPARATOR, Table
from ktbench.tracing.item_prior import FEWEST_ITEMS, fit_to_ease
from ktbench.tracing.item_vectors import ItemVectors, predicted_ease
from ktbench.tutor.arguments import (
    is_broken,
    is_number,
    is_table,
    records_of,
    skill_names,
    stored_name,
)

HARDEST_GIVEN = 10  # a difficulty is a logit
_FIRST_FIT = 200  # answers
_NEVER = 2**62


class Item(NamedTuple):
    item: str
    skills: list[str] | None  # None leaves them as they are
    difficulty: float | None
    cells: dict[str, str]  # its text and other columns


def items_of(source: TableLike | Iterable[Mapping[str, Any]], data: Settings | None) -> list[Item]:
    """A table is read as `data.items` would be. Dicts are taken just as they are."""
    records = _read_items(source, data) if is_table(source) else records_of(source, "item")
    return [_item(**record) for record in records]


def items_text(items: list[Item]) -> bytes:
    return json.dumps([item._asdict() for item in items]).encode()


def _item(item: Any = None, skills: Any = None, difficulty: Any = None, **cells: Any) -> Item:
    name = stored_name(item, "question")
    if is_missing(difficulty):
        difficulty = None
    elif not is_number(difficulty) or not abs(difficulty) <= HARDEST_GIVEN:
        raise InputError(
            f"The difficulty of '{name}' is {difficulty!r}. Give the log-odds that an average learner "
            f"gets it wrong, from -{HARDEST_GIVEN} to {HARDEST_GIVEN}, or call the column otherwise."
        )
    cells = {column: str(cell) for column, cell in cells.items() if not is_missing(cell)}
    if any(map(is_broken, [*cells, *cells.values()])):
        raise InputError(f"The text of '{name}' has a broken character.")
    return Item(name, skill_names(skills), None if difficulty is None else float(difficulty), cells)


def _read_items(source: Any, data: Settings | None) -> list[dict[str, Any]]:
    file = log_file(frame_source(source, data))
    further = [*(file.item_columns or []), "difficulty"]
    try:
        table = read_items(file.reader(), source, file.columns, further, may_be_bare=True)
    except NoRows:
        return []
    if (table.roles["item"] == "").any():
        raise InputError(f"{table.name} names no items. Add a column 'item'.")
    cells = chosen_columns(table.further, file.item_columns).reset_index(drop=True)
    for name, column in table.further.items():
        if plain(name) == "difficulty":
            cells = cells.drop(columns=name, errors="ignore")
            numbers = pd.Series(numbers_in(column), dtype=object)
            if numbers.notna().any() and not _is_rating(numbers.dropna().to_numpy(float)):
                # A cell that is no number stays, to be refused.
                words = column.mask(comparable(column).isin(MISSING_WORDS).to_numpy())
                cells["difficulty"] = numbers.fillna(words.reset_index(drop=True))
            else:  # a rating, or a word such as "hard", only describes an item
                cells["rating"] = column.to_numpy()
    cells["item"] = table.roles["item"].to_numpy()
    if "skill" in table.roles:
        skills, separator = table.roles["skill"].reset_index(drop=True), file.skill_separator
        if separator is None:
            as_table = Table(table.name, skills.to_frame())
            separator = find_separator(as_table, "skill", Origin(table.name), may_split=True)
        if separator:
            skills = skills.str.replace(separator, LIST_SEPARATOR, regex=False)
        lists = skills.str.split(LIST_SEPARATOR)
        cells["skills"] = [[name for name in names if name.strip()] or None for names in lists]
    return cells.to_dict("records")


def _is_rating(numbers: np.ndarray) -> bool:
    """Whether they are on a scale such as 1 to 5. Logits would not all be whole and above 0."""
    return len(numbers) >= 5 and bool(((numbers >= 1) & (numbers == numbers.round())).all())


def edges_of(source: Any, data: Settings | None) -> list[list[str]]:
    """From a table, as `data.graph` would be read, or from pairs, or dicts of `from` and `to`."""
    if is_table(source):
        file = log_file(frame_source(source, data))
        edges = read_edges(file.reader(), source, Origin("the graph"), file.graph_columns)
        source = edges[["from", "to"]].to_numpy().tolist()
    try:
        pairs = [
            (each["from"], each["to"]) if isinstance(each, Mapping) else each for each in source
        ]
        if any(isinstance(pair, str) for pair in pairs):
            raise ValueError
        return [[stored_name(a, "skill"), stored_name(b, "skill")] for a, b in pairs]
    except (KeyError, TypeError, ValueError):
        raise InputError("A graph is a table, or a list of pairs: `from`, and then `to`.") from None


def joined_edges(edges: list[list[str]], skills: list[str]) -> list[list[str]]:
    """Each once, with no loops, and spelt as the known `skills` are. A cycle is refused."""
    import networkx as nx  # slow to import

    ends = pd.Index([name for edge in edges for name in edge], dtype="str").unique()
    places = places_in(pd.Index(skills, dtype="str"), ends)
    spelt = {name: skills[at] if at >= 0 else name for name, at in zip(ends, places, strict=True)}
    edges = [[spelt[name] for name in edge] for edge in edges]
    pairs = list(dict.fromkeys((before, after) for before, after in edges if before != after))
    if not nx.is_directed_acyclic_graph(graph := nx.DiGraph(pairs)):
        cycle = [before for before, _ in nx.find_cycle(graph)]
        raise InputError(
            f"The prerequisites would have a cycle, through {listing(cycle)}. Remove one of these "
            "edges. To drop the edges that were given before, replace the graph."
        )
    return [list(pair) for pair in pairs]


def ancestors_matrix(edges: list[list[str]], skills: list[str]) -> csr_array:
    """(skills, skills). A path may lead through a name that is not yet any question's skill."""
    if not edges:
        return csr_array((len(skills), len(skills)), dtype=bool)
    numbers, names = pd.factorize(np.array([*skills, *chain(*edges)], object))
    before, after = numbers[len(skills) :].reshape(-1, 2).T
    reach = csr_array((np.ones(len(edges), bool), (after, before)), (len(names), len(names)))
    while (further := reach + reach @ reach).nnz > reach.nnz:
        reach = further
    reach = reach[: len(skills), : len(skills)]
    reach.sort_indices()
    return reach


@dataclass(eq=False)
class Descriptions(Stored):
    """The items' texts, and the regression that predicts an unanswered item's ease from them.

    It is refitted whenever the answers, or the described items, have doubled.
    """

    cells: dict[str, dict[str, str]] = field(default_factory=dict)  # by item, and then by column
    rated: dict[str, bool] = field(default_factory=dict)  # the items whose difficulty was given
    vectors: ItemVectors | None = None
    is_of_run: bool = False  # a run's regression is kept, as its items' texts are not
    fitted_items: int = 0
    fitted_answers: int = 0
    next_fit: int = _NEVER  # answers

    def add(self, items: list[Item]) -> None:
        for each in items:
            if each.cells:
                self.cells[each.item] = self.cells.get(each.item, {}) | each.cells
        self.rated |= {each.item: True for each in items if each.difficulty is not None}

    def priors(
        self, added: list[str], answers: int, ease: np.ndarray, noise: np.ndarray, skills: csr_array
    ) -> pd.Series:
        """By item, those that are now new or different. The arrays have a row for each of `cells`."""
        names = pd.Index(list(self.cells), dtype="str")
        is_answered = np.isfinite(noise)
        waiting = names[~is_answered & ~names.isin(list(self.rated))]
        if answers >= self.next_fit or self.next_fit == _NEVER:
            self.next_fit = max(2 * answers, _FIRST_FIT)
        is_stale = answers >= 2 * self.fitted_answers or len(names) >= 2 * self.fitted_items
        can_fit = is_answered.sum() >= FEWEST_ITEMS and not self.is_of_run
        if len(waiting) and can_fit and (is_stale or not added):
            rows = np.flatnonzero(is_answered)
            shares = csr_array(skills[rows] / skills[rows].sum(axis=1)[:, None])
            content = self._content(names[rows])
            self.vectors = fit_to_ease(content, names[rows], ease[rows], noise[rows], shares)
            self.fitted_items, self.fitted_answers = len(names), answers
        else:
            waiting = waiting[waiting.isin(added)]
        if self.vectors is None or not len(waiting):
            return pd.Series(dtype=float)
        blocks, _ = self.vectors.vectoriser.encode(self._content(waiting), waiting)
        return pd.Series(
            predicted_ease(blocks, self.vectors.weights, self.vectors.offsets), waiting
        )

    def _content(self, items: pd.Index) -> ItemContent:
        cells = pd.DataFrame([self.cells[name] for name in items], items, dtype="str")
        if self.vectors and not self.is_of_run:  # an item may well lack a column that others have
            known = self.vectors.vectoriser
            wanted = pd.Index([*known.text_columns, *known.numbers, *known.categories], dtype="str")
            cells = cells.reindex(columns=cells.columns.union(wanted, sort=False))
        return ItemContent(cells.astype("str").fillna(""))
