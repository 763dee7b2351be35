"""Learning prerequisites from the answers: which skills, while lacking, slow the learning of another.

Near a fit, the log likelihood is about quadratic in the weights of a skill's possible prerequisites.
That makes a linear regression with a row for each learner, in which the small sets of prerequisites
can all be tried and averaged over. The edges that come out likely are fitted, and this is repeated.
"""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ktbench.data.folds import FOLDS
from ktbench.data.vocabulary import UNKNOWN
from ktbench.live.compiling import compiled
from ktbench.tracing.learning.growth import SIDES
from ktbench.tracing.learning.laws import PRIORS, PracticeFit

FEWEST_LEARNERS = 50  # who must have practised a skill twice, for its prerequisites to be sought
_ALL_PAIRS_UP_TO = 100  # skills
_CANDIDATES, _LOOK_BACK = 20, 10  # with more, those most often among the last few skills begun
_SHORTLIST, _MOST_PREREQUISITES = 10, 3  # for each skill
_ROUNDS = 3
_WORTH_FITTING = 0.2  # the probability from which an edge is fitted
PROBABLE = 0.6  # and from which it is acted on
_OWN_PACE = 0.3  # the spread of a skill's pace; with none, any candidate could stand in for ability


def learn_edges(fit: PracticeFit) -> pd.DataFrame:
    """Refit with the likely edges, and return `_Search.evidence`, which is for unlikely ones too."""
    search = _Search(fit)
    for _ in range(_ROUNDS):
        likely = _without_cycles(search.evidence())
        if set(likely) == set(map(tuple, fit.edges)):
            break
        fit.refit(np.array(likely, np.int64).reshape(-1, 2))
    fit.finish(fit.edges)
    return search.evidence()


def keep_probable(fit: PracticeFit, evidence: pd.DataFrame) -> None:
    """Refit without the edges that may help a forecast, but are too doubtful to act on."""
    fitted = pd.DataFrame(fit.edges, columns=["from", "to"]).merge(evidence, "left")
    is_probable = fitted["probability"] >= PROBABLE
    if not is_probable.all():
        fit.finish(fit.edges[is_probable])


def _without_cycles(evidence: pd.DataFrame) -> list[tuple[int, int]]:
    """The likely edges, less any that would close a cycle of likelier ones."""
    import networkx as nx  # slow to import

    likely = evidence[evidence["probability"] >= _WORTH_FITTING].sort_values(
        "log_odds", ascending=False
    )
    graph = nx.DiGraph()
    for before, after in likely[["from", "to"]].itertuples(index=False):
        graph.add_nodes_from([before, after])
        if not nx.has_path(graph, after, before):
            graph.add_edge(before, after)
    return list(graph.edges)


class _Search:
    """A pair, here, is one learner with one skill. Pairs are numbered skill by skill."""

    def __init__(self, fit: PracticeFit) -> None:
        self.fit, entries = fit, fit.entries
        learner = fit.chains.learner[entries.row]
        learners, skills = learner[-1] + 1, len(fit.answers)
        keys, self.pair = np.unique(entries.skill * learners + learner, return_inverse=True)
        self.starts = np.searchsorted(keys // learners, np.arange(skills + 1))
        self.fold = np.random.default_rng(0).permutation(learners)[keys % learners] % FOLDS
        self.repeaters = np.bincount(entries.skill[entries.opportunity == 1], minlength=skills)
        self.candidates = _candidates(fit)

    def evidence(self) -> pd.DataFrame:
        """For each edge that was weighed: `from`, `to`, its `probability` and `log_odds`, and
        `held_out_gain`, the log likelihood that it adds for learners that it was not fitted to."""
        parameters, edges = self.fit.parameters, self.fit.edges
        own, scores = self._scores()
        found = [np.empty((0, 4))]
        for skill in np.flatnonzero((self.repeaters >= FEWEST_LEARNERS) & (parameters["rate"] > 0)):
            candidates, pairs = self.candidates[skill], slice(*self.starts[skill : skill + 2])
            is_real = candidates != UNKNOWN
            if not is_real.any():
                continue
            weights = np.zeros(len(self.fit.answers))
            weights[edges[edges[:, 1] == skill, 0]] = parameters["weight"][edges[:, 1] == skill]
            columns = np.hstack([own[pairs], scores[pairs][:, is_real]])
            before = candidates[is_real]
            at, odds = _log_odds(columns, self.fold[pairs], self._own_prior(skill), weights[before])
            # Odds that rise with a fold's learners show how much better the edge predicted them.
            gain = (odds[0] - odds[1:]).sum(0)
            found.append(np.column_stack([before[at], np.full(len(at), skill), odds[0], gain]))
        table = pd.DataFrame(np.vstack(found), columns=["from", "to", "log_odds", "held_out_gain"])
        table["probability"] = np.exp(-np.logaddexp(0, -table["log_odds"]))
        return table.astype({"from": np.int64, "to": np.int64})

    def _own_prior(self, skill: np.integer) -> np.ndarray:
        """(2, 5) for the skill's own parameters, the way to the prior's mean, and its spread."""
        parameters, columns = self.fit.parameters, []
        for name in ("start", "slope", "rate", "bend"):
            usual, spread = PRIORS[name]
            columns.append((parameters[str(usual)][0] - parameters[name][skill], spread))
        return np.array([*columns, (0.0, _OWN_PACE)]).T

    def _scores(self) -> tuple[np.ndarray, np.ndarray]:
        """The derivatives of each pair's log likelihood: (pairs, 5) by the skill's own parameters, in
        the order of `_own_prior`, and (pairs, candidates) by the weight of each candidate."""
        fit, entries, evidence = self.fit, self.fit.entries, self.fit.estimate.evidence
        gate, practice = fit.growth.practised(fit.parameters, fit.ready)
        by_rate, by_practice, by_bend = entries.derivatives(fit.parameters, practice)
        residual = (evidence.by_base + SIDES * evidence.by_slope)[:, entries.row] / 2
        own = (
            entries.share,
            entries.share * SIDES,
            by_rate,
            by_bend,
            by_practice * practice * SIDES,
        )
        sums = [np.bincount(self.pair, (residual * each).sum(0)) for each in own]

        by_gate = np.zeros(gate.shape)
        direct = np.ascontiguousarray(residual * by_practice)
        _pass_back(direct, entries.previous.astype(np.int64), entries.kept(fit.parameters), by_gate)
        readiness = fit.growth.readiness(fit.parameters, fit.ready)
        scores = np.zeros((self.starts[-1], self.candidates.shape[1]), np.float32)
        _add_scores(
            fit.history.skills.indptr.astype(np.int64),
            fit.history.position == 0,
            entries.skill.astype(np.int64),
            self.pair,
            self.candidates,
            by_gate * gate,
            readiness,
            readiness[:, len(entries.skill) :].copy(),
            scores,
        )
        return np.column_stack(sums), scores


def _candidates(fit: PracticeFit) -> np.ndarray:
    """(skills, candidates) the possible prerequisites of each skill, filled up with UNKNOWN."""
    skills, entries = np.arange(len(fit.answers)), fit.entries
    if len(skills) <= _ALL_PAIRS_UP_TO + 1:
        return np.where(skills[:, None] == skills, UNKNOWN, skills)
    begun = np.flatnonzero((entries.opportunity == 0) & (entries.skill != UNKNOWN))
    skill, learner = entries.skill[begun].astype(np.int64), fit.chains.learner[entries.row[begun]]
    moves = [
        (skill[lag:] * len(skills) + skill[:-lag])[learner[lag:] == learner[:-lag]]
        for lag in range(1, _LOOK_BACK + 1)
    ]
    after, before = np.divmod(pd.Series(np.concatenate(moves)).value_counts().index, len(skills))
    rank = pd.Series(after).groupby(after).cumcount().to_numpy()
    candidates, kept = np.full((len(skills), _CANDIDATES), UNKNOWN), rank < _CANDIDATES
    candidates[after[kept], rank[kept]] = before[kept]
    return candidates


def _log_odds(
    columns: np.ndarray, fold: np.ndarray, own_prior: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A shortlist of one skill's candidates, and (1 + folds, shortlist) the log odds that each is
    a prerequisite: from all learners, and then without each fold.

    `columns` has the learners' scores for the skill's own parameters and then for the candidates,
    which now have these `weights`.
    """
    (way, spread), own = own_prior, own_prior.shape[1]
    mean, weight_spread = float(PRIORS["weight"].mean), PRIORS["weight"].spread
    precision = np.append(spread**-2, np.full(len(weights), weight_spread**-2))
    centre = np.append(way, np.full(len(weights), mean))
    target = 1 + columns[:, own:] @ weights  # regressing it on the scores is a step of Newton's
    of_folds = [(columns[fold == each], target[fold == each]) for each in range(FOLDS)]
    gram = _all_and_without_each([x.T @ x for x, _ in of_folds]) + np.diag(precision)
    moment = _all_and_without_each([x.T @ y for x, y in of_folds]) + precision * centre

    # The skill's own parameters are integrated out.
    explained = np.linalg.solve(gram[:, :own, :own], gram[:, :own, own:])  # (fits, own, candidates)
    moment = moment[:, own:] - np.einsum("foc,fo->fc", explained, moment[:, :own])
    gram = gram[:, own:, own:] - gram[:, own:, :own] @ explained

    alone = moment[0] / np.sqrt(np.diag(gram[0]))
    shortlist = np.argsort(-np.where(weights > 0, np.inf, alone), kind="stable")[:_SHORTLIST]
    # Beforehand, a skill is expected to have about one prerequisite.
    cost = np.log(max(len(weights), 4) * weight_spread) + (mean / weight_spread) ** 2 / 2
    evidence, members = [np.zeros((len(gram), 1))], [np.zeros((1, len(shortlist)), bool)]
    for sets, is_member in _subsets(len(shortlist)):
        chosen = shortlist[sets]  # (sets, size)
        matrices, moments = gram[:, chosen[:, :, None], chosen[:, None]], moment[:, chosen]
        fitted = np.linalg.solve(matrices, moments[..., None])[..., 0]  # (fits, sets, size)
        gain = ((fitted * moments).sum(-1) - np.linalg.slogdet(matrices)[1]) / 2
        evidence.append(np.where((fitted > 0).all(-1), gain - cost * sets.shape[1], -50))
        members.append(is_member)
    of_sets, has = (
        np.hstack(evidence)[..., None],
        np.vstack(members),
    )  # (fits, sets, 1), (sets, list)
    return shortlist, logsumexp(of_sets, 1, has) - logsumexp(of_sets, 1, ~has)


def _all_and_without_each(parts: list[np.ndarray]) -> np.ndarray:
    whole = np.sum(parts, axis=0)
    return np.stack([whole, *(whole - part for part in parts)])


@cache
def _subsets(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each size, the sets of so many candidates: (sets, size), and (sets, count) as masks."""
    sizes = range(1, min(count, _MOST_PREREQUISITES) + 1)
    sets = [np.array(list(combinations(range(count), size))) for size in sizes]
    return [(each, (each[..., None] == np.arange(count)).any(1)) for each in sets]


@compiled
def _pass_back(
    direct: np.ndarray, previous: np.ndarray, kept: np.ndarray, later: np.ndarray
) -> None:
    """The reverse of `faded_sums`: from the derivatives by the sums to those by the values."""
    for at in range(len(previous) - 1, -1, -1):
        if previous[at] >= 0:
            for side in range(2):
                later[side, previous[at]] = kept[at] * (later[side, at] + direct[side, at])


@compiled
def _add_scores(
    first_entry: np.ndarray,
    is_first: np.ndarray,
    skill: np.ndarray,
    pair: np.ndarray,
    candidates: np.ndarray,
    by_log_gate: np.ndarray,
    readiness: np.ndarray,
    now: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Walk through the answers, with `now` (2, skills) the readiness of the learner at hand."""
    begun = 0
    for row in range(len(is_first)):
        first, last = first_entry[row], first_entry[row + 1]
        if is_first[row]:
            for entry in range(begun, first):
                for side in range(2):
                    now[side, skill[entry]] = readiness[side, len(skill) + skill[entry]]
            begun = first
        for entry in range(first, last):
            weak, strong = by_log_gate[0, entry], by_log_gate[1, entry]
            if weak == 0 and strong == 0:  # the learner's last answer on the skill
                continue
            for at in range(candidates.shape[1]):
                other = candidates[skill[entry], at]
                scores[pair[entry], at] += weak * now[0, other] + strong * now[1, other]
        for entry in range(first, last):
            for side in range(2):
                now[side, skill[entry]] = readiness[side, entry]
