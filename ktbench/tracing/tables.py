"""What people read from a fitted tracing model: difficulties, weights and interactions."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu

from ktbench.evaluation.panels import Panel

_SAMPLED_ROWS = 30_000
_SHOWN = 7  # at each end


def read_weights(
    features: pd.DataFrame, matrix: csr_array, linear: np.ndarray, factors: np.ndarray
) -> dict[str, pd.DataFrame]:
    """The tables of a factorization machine. `features` describes the training matrix's columns."""
    mean = matrix.sum(axis=0) / matrix.shape[0]
    answers = np.bincount(matrix.indices, minlength=len(features))
    # What a row's item and skills add to its logit, with all other blocks at their means.
    asked = features["block"].isin(["skills", "item"]).to_numpy()
    questions, own_factors = matrix[:, asked], factors[asked]
    alone = linear[asked] + own_factors @ (mean[~asked] @ factors[~asked])
    pairs = ((questions @ own_factors) ** 2).sum(1) - questions.power(2) @ (own_factors**2).sum(1)
    ease = questions @ alone + pairs / 2
    difficulty = ease.mean() - (matrix.T @ ease) / np.maximum(matrix.sum(axis=0), 1e-9)
    tables = {}
    for kind, block in (("skill", "skills"), ("item", "item")):
        own = (features["block"] == block) & (features["name"] != "")
        if own.any():
            table = pd.DataFrame(
                {kind: features["name"], "difficulty": difficulty, "answers": answers}
            )
            tables[f"{kind}_difficulty"] = hardest_first(table[own])
    numeric = ~features["label"].duplicated(keep=False)
    tables["weights"] = pd.DataFrame({"feature": features["label"], "weight": linear})[numeric]
    if factors.shape[1]:
        tables["interactions"] = _interactions(features, matrix, factors)
    return tables


def hardest_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("difficulty", ascending=False, kind="stable").reset_index(drop=True)


def _interactions(features: pd.DataFrame, matrix: csr_array, factors: np.ndarray) -> pd.DataFrame:
    sample = abs(matrix[:: max(1, matrix.shape[0] // _SAMPLED_ROWS)])
    together = triu(sample.T @ sample, k=1).tocoo()  # only the pairs that ever occur
    weight = np.einsum("pr,pr->p", factors[together.row], factors[together.col])
    strength = np.abs(weight) * together.data / sample.shape[0]
    top = np.argsort(-strength, kind="stable")[:100]
    names = features["label"] + (": " + features["name"]).where(features["name"] != "", "")
    first, second = (names.to_numpy()[side[top]] for side in together.coords)
    return pd.DataFrame(
        {"first": first, "second": second, "weight": weight[top], "strength": strength[top]}
    )


def difficulty_panels(tables: dict[str, pd.DataFrame]) -> list[Panel]:
    panels = []
    for kind in ("skill", "item"):
        if (table := tables.get(f"{kind}_difficulty")) is not None:
            ends = pd.concat([table.head(_SHOWN), table.tail(_SHOWN)]).drop_duplicates(kind)
            caption = (
                f"Log-odds of a wrong answer, less the average. All: tables/{kind}_difficulty.csv."
            )
            panels.append(
                Panel("bars", f"Hardest and easiest {kind}s", ends[[kind, "difficulty"]], caption)
            )
    return panels
