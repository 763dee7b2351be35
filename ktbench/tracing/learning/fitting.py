"""The mode of the posterior, and standard errors, for a model that gives logits and their derivatives."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array, eye_array
from scipy.sparse.linalg import SuperLU, splu

from ktbench.data.log import one_hot
from ktbench.tracing.learning.abilities import Chains, Evidence, Logits

Parameters = dict[str, np.ndarray]  # each group is a vector, even one of a single number
_MEMORY = 20  # steps, of L-BFGS
_MOST_STEPS = 200
_FRESH_EVERY = 16  # steps, after which the information is computed again
_MOST_HALVINGS = 20
_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 40_000, 64  # so that the work stays in the cache


class Prior(NamedTuple):
    """A normal prior on each number of a group."""

    mean: float | str  # or the name of the group whose one number is the mean
    spread: float


def at_prior_means(priors: Mapping[str, Prior], sizes: Mapping[str, int]) -> Parameters:
    """Where a fit starts. A group with no size has one number."""
    parameters = {}
    for name, (mean, _) in priors.items():
        value = priors[mean].mean if isinstance(mean, str) else mean
        parameters[name] = np.full(sizes.get(name, 1), value, float)
    return parameters


class Term(NamedTuple):
    """Entries of a Jacobian: how one field of `Logits` moves with a group of parameters."""

    of: Literal["base", "slope", "spread"]
    group: str
    values: np.ndarray | float
    member: np.ndarray | None = None  # of the group; None if it has one number
    rows: np.ndarray | None = None  # None for one entry an answer

    def scores(self, evidence: Evidence) -> np.ndarray:
        """(entries,) each one's part in the derivative of the log likelihood."""
        derivative = getattr(evidence, f"by_{self.of}")
        return self.values * (derivative if self.rows is None else derivative[self.rows])


LogitModel = Callable[[Parameters], tuple[Logits, list[Term]]]


@dataclass(frozen=True)
class Estimate:
    """A model at some values of its parameters."""

    chains: Chains
    priors: Mapping[str, Prior]
    parameters: Parameters
    logits: Logits
    terms: list[Term]

    @cached_property
    def evidence(self) -> Evidence:
        return self.chains.evidence(self.logits)

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each group lies in the vector of all parameters."""
        ends = np.cumsum([len(values) for values in self.parameters.values()])
        groups = zip(self.parameters.items(), ends, strict=True)
        return {name: slice(end - len(values), end) for (name, values), end in groups}

    def cost(self) -> tuple[float, np.ndarray]:
        """The negative log posterior, and its gradient."""
        matrix, centre = self.prior
        deviations = matrix @ np.concatenate(list(self.parameters.values())) - centre
        cost = deviations @ deviations / 2 - self.evidence.log_likelihood.sum()
        whole = matrix.T @ deviations
        for term in self.terms:
            scores, gradient = term.scores(self.evidence), whole[self.places[term.group]]
            if term.member is None:
                gradient -= scores.sum()
            else:
                gradient -= np.bincount(term.member, scores, len(gradient))
        return float(cost), whole

    @cached_property
    def prior(self) -> tuple[csr_array, np.ndarray]:
        """`matrix @ parameters - centre` is standard normal."""
        size = sum(map(len, self.parameters.values()))
        spread, centre, parent = np.empty(size), np.zeros(size), np.full(size, -1)
        for name, place in self.places.items():
            mean, spread[place] = self.priors[name]
            if isinstance(mean, str):
                parent[place] = self.places[mean].start
            else:
                centre[place] = mean
        matrix = diags_array(1 / spread) @ (eye_array(size) - one_hot(parent, size, float))
        return csr_array(matrix), centre / spread

    @cached_property
    def _jacobians(self) -> dict[str, csr_array]:
        """(answers, parameters) for each field of `Logits`."""
        answers = np.arange(len(self.chains.order), dtype=np.int32)
        shape = (len(answers), len(self.prior[1]))
        jacobians: dict[str, csr_array] = {}
        for term in self.terms:
            rows = answers if term.rows is None else term.rows
            index = np.zeros_like(rows) if term.member is None else term.member
            columns = (index + self.places[term.group].start).astype(np.int32)
            part = csr_array((np.broadcast_to(term.values, len(rows)), (rows, columns)), shape)
            jacobians[term.of] = jacobians[term.of] + part if term.of in jacobians else part
        return jacobians

    @cached_property
    def information(self) -> csc_array:
        """The curvature of `cost` if each learner's ability and offsets were known."""
        parts = (each.T @ each for each in self._weighted_jacobians())
        return csc_array(sum(parts, self.prior[0].T @ self.prior[0]))

    def _weighted_jacobians(self) -> Iterator[csr_array]:
        """In blocks of answers, whose products with themselves sum to the answers' information."""
        weight = self.evidence.weight
        for start in range(0, len(weight), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            for jacobian in self._jacobians.values():
                yield diags_array(np.sqrt(weight[rows])) @ jacobian[rows]

    def standard_errors(self, group: str, index: np.ndarray, of_items: Sequence[str]) -> np.ndarray:
        """Of some of a group's parameters, allowing for differences among learners and among items.

        The part due to learners is a sandwich estimate, so it holds where the model is somewhat
        wrong. It takes the groups `of_items` as known. What their uncertainty
        adds is found with the learners known instead. The two parts are summed, as in two-way
        clustering, since the exact matrix would be dense.
        """
        kept, whole, without_items, marginal = self._factors(of_items)
        columns, scores = index + self.places[group].start, self._learner_scores()[:, kept]
        variance = np.empty(len(columns))
        for start in range(0, len(columns), _COLUMNS_AT_ONCE):
            part = slice(start, start + _COLUMNS_AT_ONCE)
            unit = one_hot(columns[part], len(self.prior[1]), float).T.toarray()
            influence = marginal.solve(unit[kept])  # (parameters, columns)
            variance[part] = (
                ((scores @ influence) ** 2).sum(0)
                + ((self.prior[0][:, kept] @ influence) ** 2).sum(0)
                + (whole.solve(unit) * unit).sum(0)
                - (without_items.solve(unit[kept]) * unit[kept]).sum(0)
            )
        return np.sqrt(variance)

    def draws(self, count: int, of_items: Sequence[str], rng: np.random.Generator) -> Parameters:
        """Each group as (count, members): normal draws, with the spread of `standard_errors`.

        The groups `of_items` stay as they are.
        """

        def noise(matrix: csr_array) -> np.ndarray:
            """(columns, count), whose covariance is `matrix.T @ matrix`."""
            return matrix.T @ rng.standard_normal((matrix.shape[0], count), np.float32)

        kept, whole, without_items, marginal = self._factors(of_items)
        of_learners = noise(self._learner_scores()) + noise(self.prior[0])
        of_answers = noise(self.prior[0]) + sum(map(noise, self._weighted_jacobians()))
        change = np.zeros(of_learners.shape)
        change[kept] = marginal.solve(of_learners[kept])
        change[kept] += whole.solve(of_answers)[kept] - without_items.solve(of_answers[kept])
        return {name: self.parameters[name] + change[at].T for name, at in self.places.items()}

    def _factors(self, of_items: Sequence[str]) -> tuple[np.ndarray, SuperLU, SuperLU, SuperLU]:
        """The parameters that are not `of_items`, and three factorised matrices: the information,
        its part for those parameters, and that part with the learners unknown."""
        is_kept = np.ones(len(self.prior[1]), bool)
        for name in of_items:
            is_kept[self.places[name]] = False
        kept = np.flatnonzero(is_kept)
        without_items = self.information[kept][:, kept]
        marginal = _factorised(without_items - self._lost_to_chains(kept))
        return kept, _factorised(self.information), _factorised(without_items), marginal

    def _lost_to_chains(self, columns: np.ndarray) -> csc_array:
        """The part of `information` that is lost as each chain's own level is unknown."""
        weight, chains = self.evidence.weight, self.chains
        members = one_hot(chains.chain, len(chains.chain_starts) - 1, float).T @ diags_array(weight)
        chain_weight = members.sum(1)
        variance = self.logits.offset_spread**2
        # What the learner's other chains leave unknown of their ability counts too.
        learner = np.repeat(
            np.arange(len(chains.learner_starts) - 1), np.diff(chains.learner_starts)
        )
        says = chain_weight / (1 + variance * chain_weight)
        others = np.bincount(learner, says)[learner] - says
        ability = np.mean(self.logits.slope**2)
        variance = variance + ability / (1 + ability * others)
        shrink = diags_array(variance / (1 + variance * chain_weight))
        sums = (members @ each[:, columns] for each in self._jacobians.values())
        return csc_array(sum(each.T @ shrink @ each for each in sums))

    def _learner_scores(self) -> csr_array:
        """(learners, parameters) the derivatives of each learner's log likelihood."""
        owner = one_hot(self.chains.learner, len(self.chains.learner_starts) - 1, float).T
        return sum(
            owner @ diags_array(getattr(self.evidence, f"by_{field}")) @ jacobian
            for field, jacobian in self._jacobians.items()
        )


def _factorised(matrix: csc_array) -> SuperLU:
    """For a positive definite matrix, which needs no pivoting."""
    return splu(csc_array(matrix), diag_pivot_thresh=0, options={"SymmetricMode": True})


def maximise(
    chains: Chains,
    model: LogitModel,
    priors: Mapping[str, Prior],
    start: Parameters,
    tolerance: float,
) -> Estimate:
    """L-BFGS, until a step promises less than `tolerance` of log posterior for each answer.

    It starts from the inverse of `information`, which SciPy's cannot be given, and so needs a tenth
    of the steps.
    """
    now = Estimate(chains, priors, start, *model(start))
    places, solve = now.places, _factorised(now.information).solve
    point, (cost, gradient) = np.concatenate(list(start.values())), now.cost()
    steps: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
    weight = now.evidence.weight  # at which the information was computed
    for count in range(1, _MOST_STEPS):
        has_moved = np.abs(now.evidence.weight - weight).mean() > weight.mean() / 5
        if has_moved or count % _FRESH_EVERY == 0:
            solve, weight = _factorised(now.information).solve, now.evidence.weight
        step = -_times_inverse_hessian(gradient, steps, solve)
        if -gradient @ step < 2 * tolerance * len(weight):
            break
        step /= max(1, np.abs(step).max() / 2)  # the curvature holds only nearby
        for _ in range(_MOST_HALVINGS):
            parameters = {name: (point + step)[place] for name, place in places.items()}
            tried = Estimate(chains, priors, parameters, *model(parameters))
            new_cost, new_gradient = tried.cost()
            if new_cost <= cost + 1e-4 * gradient @ step:
                break
            step /= 2
        else:
            break
        if step @ (new_gradient - gradient) > 0:
            steps.append((step, new_gradient - gradient))
        now, point, cost, gradient = tried, point + step, new_cost, new_gradient
    return now


def _times_inverse_hessian(
    vector: np.ndarray,
    steps: deque[tuple[np.ndarray, np.ndarray]],
    solve: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The two loops of L-BFGS. `steps` has each step taken, with its change of the gradient."""
    sizes = []
    for step, change in reversed(steps):
        sizes.append(step @ vector / (step @ change))
        vector = vector - sizes[-1] * change
    vector = solve(vector)
    for step, change in steps:
        vector += (sizes.pop() - change @ vector / (step @ change)) * step
    return vector
