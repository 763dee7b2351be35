"""A file of configs/table: its rows, claims and figures, and the checks on them."""

from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from ktbench.errors import InputError, suggest


@dataclass(frozen=True, kw_only=True)
class Row:
    label: str
    train: list[str]  # arguments of `ktbench train`, after the table's `common` ones
    group: str = ""  # rows of one group are shown together, under this heading
    folds: list[int] = field(default_factory=lambda: [0])  # the row's figure is their mean
    published: dict[str, float] = field(default_factory=dict)  # by metric
    source: str = ""  # of the published figures
    quoted: bool = False  # they were seen only in someone else's transcription
    differs: str = ""  # how our data or protocol differs from theirs
    quick: list[str] = field(default_factory=list)  # added in quick mode, after the table's
    # The row needs the user's raw ASSISTments 2009 file; without it, these are added instead.
    without_raw: list[str] | None = None
    # Settings that take the run folder of an earlier row, on the same fold. Its time is added.
    uses: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Claim:
    """Holds if, on each metric, every row of `better` clearly beats every row of `than`."""

    text: str
    metrics: list[str]
    better: list[str]
    than: list[str]
    pairwise: bool = False  # compare only the first with the first, the second with the second, ...
    published: str = ""  # the size of the effect, as the paper gives it

    def pairs(self) -> list[tuple[str, str]]:
        """Each row that should win, with a row that it should beat."""
        if self.pairwise:
            return list(zip(self.better, self.than, strict=True))
        return list(product(self.better, self.than))


@dataclass(frozen=True, kw_only=True)
class Figure:
    """One of:

    roc      the ROC curves of `rows`
    history  the column `metric` of history.csv for each of `rows`, in the stage `stage`
    curve    `metric` against a setting: `series` is {name: {x: row}}, and `x` labels the axis
    panels   the panels in the reports of `rows` whose titles start with `title`
    grid     a table of `metric` for `rows` or all rows: a line for each label, a column for each group
    cost     `metric` against seconds for `rows` or all rows, in a figure for each group
    concepts a table of how well the influences of `rows` recover their data's true concepts
    """

    kind: Literal["roc", "history", "curve", "panels", "grid", "cost", "concepts"]
    title: str
    rows: list[str] = field(default_factory=list)
    metric: str = ""
    stage: str = "model"
    x: str = ""
    series: dict[str, dict[int, str]] = field(default_factory=dict)
    published: str = ""  # what the paper found, for the caption of `concepts`


@dataclass(frozen=True, kw_only=True)
class TableConfig:
    title: str
    cost: str
    metrics: list[str]  # keys of metrics.json, each shown for every row that has it
    rows: dict[str, Row]
    common: list[str] = field(default_factory=list)
    # Quick mode runs each row's first fold, with the row's `data` arguments replaced by these.
    quick: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # such as what stands in for private data
    claims: list[Claim] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)

    def with_rows_used(self, names: list[str]) -> set[str]:
        """These rows, and all those whose runs they need."""
        used = [other for name in names for other in self.rows[name].uses.values()]
        return set(names) | (self.with_rows_used(used) if used else set())

    def check(self, chosen: list[str]) -> None:
        """Refuse a reference to a row that is not there, before anything is run."""
        named = [name for claim in self.claims for name in claim.better + claim.than] + chosen
        for figure in self.figures:
            named += figure.rows + [row for line in figure.series.values() for row in line.values()]
        for name in named:
            if name not in self.rows:
                raise InputError(f"The table has no row '{name}'. {suggest(name, self.rows)}")
        for claim in self.claims:
            if not (claim.metrics and claim.better and claim.than):
                raise InputError(f"The claim '{claim.text}' needs a metric and a row on each side.")
            if claim.pairwise and len(claim.better) != len(claim.than):
                raise InputError(
                    f"The pairwise claim '{claim.text}' needs as many rows on each side."
                )
        for at, (name, row) in enumerate(self.rows.items()):
            for used in row.uses.values():
                if used not in list(self.rows)[:at] or row.folds != self.rows[used].folds:
                    raise InputError(
                        f"The row '{name}' uses '{used}', which must be an earlier row with its folds."
                    )
            if any(each.startswith("data.fold=") for each in self.common + row.train):
                raise InputError(f"The row '{name}' sets data.fold. Give its `folds` instead.")
            if unknown := sorted(row.published.keys() - self.metrics):
                raise InputError(
                    f"The row '{name}' has a published '{unknown[0]}', which is not among the table's "
                    f"metrics. {suggest(unknown[0], self.metrics)}"
                )
            if row.published and not row.source:
                raise InputError(f"The row '{name}' has a published figure, so it needs a source.")
