"""Fitting an item's expected ease to its content: a ridge regression, in the form of a Gaussian process.

The target is each training item's Rasch ease. Each block of features has a penalty of its own, chosen
by the marginal likelihood, so that one which says nothing of ease is shrunk to nothing.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ktbench.data.ids import places_in
from ktbench.data.item_content import ItemContent
from ktbench.data.log import one_hot
from ktbench.errors import warn
from ktbench.tracing.examples import Codes, Examples
from ktbench.tracing.features.item_effects import Rasch
from ktbench.tracing.item_vectors import Blocks, Described, ItemVectors, Vectoriser, predicted_ease

# The time grows with the cube of these. The items with the most answers are taken.
_MOST_ITEMS, _MOST_FOR_PENALTIES = 4000, 800
FEWEST_ITEMS = 10
_PRECISION_OF_AN_ANSWER = 0.2  # about what it adds to that of a logit
_USUAL_LOG_VARIANCE, _ITS_SPREAD = -2.5, 2.0  # a weak prior, which counts where items are few
_TOO_GOOD = 0.9  # a correlation; text reaches about 0.6


def fit_item_vectors(content: ItemContent, codes: Codes, train: Examples) -> ItemVectors | None:
    """None if the content tells no two training items apart."""
    ease, noise, skills = _item_ease(train, len(codes.items))
    vectors = fit_to_ease(content, codes.items.names, ease, noise, skills)
    if vectors:
        row = vectors.rows_of(codes.items.names)
        known = (row > 0) & np.isfinite(noise)
        _warn_if_too_good(vectors.described.prior[row[known]], ease[known])
    return vectors


def fit_to_ease(
    content: ItemContent, answered: pd.Index, ease: np.ndarray, noise: np.ndarray, skills: csr_array
) -> ItemVectors | None:
    """For each `answered` item: its ease, the variance of that, and its skills' shares."""
    items = content.items
    row = places_in(items, answered)
    vectoriser = Vectoriser.fit(content, items[row[row >= 0]])
    blocks, vectors = vectoriser.encode(content, items)
    if not blocks:
        return None
    chosen = np.flatnonzero((row >= 0) & np.isfinite(noise))
    chosen = chosen[np.argsort(noise[chosen], kind="stable")[:_MOST_ITEMS]]
    fitted = {name: block[row[chosen]] for name, block in blocks.items()}

    weights = {name: np.zeros(block.shape[1], np.float32) for name, block in blocks.items()}
    own_share = np.zeros(len(chosen))
    if len(chosen) >= FEWEST_ITEMS:
        weights, own_share = _regress(fitted, skills[chosen], ease[chosen], noise[chosen])
    offsets = {
        name: float((block @ weights[name]).sum() / max(np.count_nonzero(np.diff(block.indptr)), 1))
        for name, block in fitted.items()
    }
    prior = predicted_ease(blocks, weights, offsets)
    # A training item's prior must not know its own answers, or models would trust priors too much.
    prior[row[chosen]] -= own_share
    described = Described(np.pad(vectors, ((1, 0), (0, 0))), np.pad(prior, (1, 0)))
    return ItemVectors(vectoriser, weights, offsets, items, described)


def _item_ease(train: Examples, items: int) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """For each item but the unknown one: its ease, the variance of that, and its skills' shares."""
    rasch, questions = Rasch.fit(train, items), train.questions
    answers = np.bincount(questions.item, minlength=items)[1:]
    totals = (one_hot(questions.item, items).T @ questions.skill_shares()).tocsr()[1:]
    skills = csr_array(totals / np.maximum(answers, 1)[:, None])
    with np.errstate(divide="ignore"):
        noise = 1 / (_PRECISION_OF_AN_ANSWER * answers)
    # The Rasch fit has shrunk each item towards its skills, which the regression would do again.
    unshrunk = rasch.item_ease[1:] * (1 + np.nan_to_num(noise, posinf=0))
    return skills @ rasch.skill_ease + unshrunk, noise, skills


def _regress(
    blocks: Blocks, skills: csr_array, ease: np.ndarray, noise: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each block's weights, and (items,) how much each item's own ease adds to its prediction.

    The skills are fitted too, so that the weights hold only what the skills do not say.
    """
    ease = ease - np.average(ease, weights=1 / (noise + 1))
    few = slice(_MOST_FOR_PENALTIES)
    kernels = [_kernel(each[few]) for each in (*blocks.values(), skills)]
    *of_blocks, of_skills, left = _variances(
        [*kernels, np.eye(len(ease[few]))], ease[few], noise[few]
    )

    content = sum(
        each * _kernel(block) for each, block in zip(of_blocks, blocks.values(), strict=True)
    )
    inverse = np.linalg.inv(content + of_skills * _kernel(skills) + 1 + np.diag(noise + left))
    dual = inverse @ ease
    weights = {
        name: (variance * (block.T @ dual)).astype(np.float32)
        for variance, (name, block) in zip(of_blocks, blocks.items(), strict=True)
    }
    # Leaving item i out changes the dual weights by -inverse[i] × dual[i] / inverse[i, i].
    return weights, np.einsum("ij,ij->i", content, inverse) * dual / np.diag(inverse)


def _kernel(block: csr_array) -> np.ndarray:
    """(items, items) Dense products are many times quicker, so they take some columns at a time."""
    columns, kernel = block.tocsc(), np.zeros((block.shape[0], block.shape[0]))
    for start in range(0, block.shape[1], 2000):
        part = columns[:, start : start + 2000].toarray()
        kernel += part @ part.T
    return kernel


def _variances(kernels: Sequence[np.ndarray], ease: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The multiple of each kernel under which the items' ease is likeliest. The 1 is an intercept."""
    from scipy.linalg import cho_factor, cho_solve  # slow to import
    from scipy.optimize import minimize

    def loss_and_slope(logs: np.ndarray) -> tuple[float, np.ndarray]:
        parts = [np.exp(each) * kernel for each, kernel in zip(logs, kernels, strict=True)]
        factor = cho_factor(sum(parts) + 1 + np.diag(noise))
        inverse = cho_solve(factor, np.eye(len(ease)))
        dual, away = inverse @ ease, (logs - _USUAL_LOG_VARIANCE) / _ITS_SPREAD
        loss = ease @ dual / 2 + np.log(np.diag(factor[0])).sum() + away @ away / 2
        slope = [(np.vdot(inverse, each) - dual @ each @ dual) / 2 for each in parts]
        return loss, slope + away / _ITS_SPREAD

    start, bounds = np.full(len(kernels), _USUAL_LOG_VARIANCE), [(-12, 4)] * len(kernels)
    return np.exp(minimize(loss_and_slope, start, jac=True, bounds=bounds, tol=1e-4).x)


def _warn_if_too_good(prior: np.ndarray, ease: np.ndarray) -> None:
    """Several columns together can hold the answers, where none does alone."""
    if len(prior) < 3 * FEWEST_ITEMS or not (prior.std() and ease.std()):
        return
    if (correlation := np.corrcoef(prior, ease)[0, 1]) > _TOO_GOOD:
        warn(
            "The items' columns or vectors predict their difficulty almost exactly (a correlation of "
            "%.2f). If they were made from these answers, as a trained model's embeddings are, the "
            "score is too high.",
            correlation,
        )
