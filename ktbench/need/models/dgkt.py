"""Dynamic graph-based knowledge tracing (Chanaa and El Faddouli 2020, after AdaNN, Xu et al. 2019).

Steps come first in the layers' tensors: T steps, B cases, H for the size of a state.
"""

from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from ktbench.component import (
    Fraction,
    Probability,
    Range,
    SearchRanges,
    Size,
    SizeOrZero,
    Weight,
    Width,
)
from ktbench.core.run import Run
from ktbench.data.vocabulary import UNKNOWN
from ktbench.evaluation.panels import Panel
from ktbench.need.graph import Graph, GraphBatch, Nodes, ScoringBatches, TrainingBatches
from ktbench.need.model import NeedModel, NeedProblem
from ktbench.need.snapshots import Snapshots
from ktbench.training.batches import HeldOut
from ktbench.training.neural import NeuralModel

_COLUMNS_AT_ONCE = 8  # a walk holds several copies of its features


class Output(NamedTuple):
    logits: Tensor  # (B, 2)
    topology_weight: Tensor  # (B, T) β_T; the attributes have the rest
    step_weights: Tensor  # (B, T, heads) α


class DGKT(NeedModel, NeuralModel):
    """Two GRUs read a case's snapshots: one its place in the graph, one its own and its neighbours'
    attributes. Attention weighs the two at each step, and then the steps.

    Ours: the paper's random walk has an entry for each learner. Here each learner that it reaches
    adds a random projection of the concepts that they work on. The width is then fixed, so memory is
    linear and new learners can be scored.
    The target concept is embedded, so that one model serves all concepts.
    """

    hidden_size: Width = 16
    concept_size: SizeOrZero = 8
    topology: bool = True
    walk_length: Width = 2
    walk_onward: Probability = 0.5
    walk_width: Size = 32
    neighbours: SizeOrZero = 4
    hops: Width = 2
    neighbour_size: Width = 8
    temporal_attention: bool = True
    heads: Width = 2
    attention_size: Size = 8
    dropout: Fraction = 0.1
    l2: Weight = 0.0
    batch_size: PositiveInt = 256
    min_batches: PositiveInt = 8
    lr = 0.01
    weight_decay = 0.1
    average_decay = 0.97

    search_ranges: ClassVar[SearchRanges] = {
        "hidden_size": [12, 16, 32],
        "walk_width": [8, 32, 64],
        "heads": [1, 2, 4],
        "lr": Range(0.003, 0.03, log=True),
        "weight_decay": Range(0.01, 1.0, log=True),
    }

    def fit(self, problem: NeedProblem, run: Run) -> None:
        train, valid = problem.train, problem.valid
        self.attribute_count_ = train.snapshots.recent.shape[2]
        shape = (problem.concept_count, self.walk_width)
        self.projection_ = np.random.default_rng(run.seed).standard_normal(shape, dtype=np.float32)
        self.projection_[UNKNOWN] = 0
        cases = len(train.labels)
        count = min(cases, max(self.min_batches, -(-cases // self.batch_size)))
        labels = torch.tensor(train.labels, dtype=torch.long)
        batches = TrainingBatches(self.nodes(train.snapshots), labels, count)
        held_out = ScoringBatches(self.nodes(valid.snapshots), torch.tensor(valid.labels).long())
        self.train_on(run, batches, HeldOut(held_out), monitor="log_loss")

    def build_layers(self) -> None:
        size, shown = self.hidden_size, self.attribute_count_
        self.concepts = nn.Embedding(len(self.projection_), self.concept_size)
        nn.init.zeros_(self.concepts.weight)  # so a concept that was never trained on is average
        if self.neighbours:
            self.around = Neighbourhood(shown, self.neighbour_size, self.neighbours, self.hops)
        message_size = self.neighbour_size if self.neighbours else 0
        self.a_gru = AttributeGRU(2 * shown + self.concept_size, size, message_size)
        if self.topology:
            self.t_gru = nn.GRU(self.walk_width, size)
            self.view_attention = AttentionWeights(size, self.attention_size, heads=1)
            size *= 2
        if self.temporal_attention:
            self.step_attention = AttentionWeights(size, self.attention_size, self.heads)
            size *= self.heads
        self.classifier = nn.Linear(size, 2)

    def nodes(self, snapshots: Snapshots) -> Nodes:
        graph = Graph(snapshots)
        context = np.empty((graph.nodes, 0), dtype=np.float32)
        if self.topology:
            context = snapshots.worked @ self.projection_[snapshots.concept_codes]
            context /= np.maximum(graph.hub_counts, 1)[:, None]
            for first in range(0, self.walk_width, _COLUMNS_AT_ONCE):
                columns = context[:, first : first + _COLUMNS_AT_ONCE]
                columns[:] = graph.walk(columns.copy(), self.walk_length, self.walk_onward)
            context /= self.walk_length
        recent, so_far = (
            torch.from_numpy(each).flatten(0, 1) for each in (snapshots.recent, snapshots.so_far)
        )
        return Nodes(
            graph,
            target=torch.tensor(snapshots.target, dtype=torch.long),
            attributes=torch.cat([recent, so_far], 1),
            context=torch.from_numpy(context),
            shown=functional.pad(so_far, (0, 0, 0, 1)),
            neighbours=self.neighbours,
            hops=self.hops,
        )

    def forward(self, batch: GraphBatch) -> Output:
        steps, cases, _ = batch.attributes.shape
        concept = self.concepts(batch.target).expand(steps, -1, -1)
        messages = self.around(batch.tree) if self.neighbours else batch.tree[:, :0]
        states = self.a_gru(
            torch.cat([batch.attributes, concept], -1), messages.unflatten(0, (steps, cases))
        )  # (T, B, H)

        topology_weight = states.new_zeros(steps, cases)
        if self.topology:
            views = torch.stack([self.t_gru(batch.context)[0], states])  # (2, T, B, H)
            weights = self.view_attention(views)  # (2, T, B, 1)
            states = torch.cat((weights * views).unbind(), -1)  # (T, B, 2 H)
            topology_weight = weights[0, ..., 0]

        if self.temporal_attention:
            step_weights = self.step_attention(states)  # (T, B, heads)
            summary = (step_weights.permute(1, 2, 0) @ states.transpose(0, 1)).flatten(1)
        else:
            step_weights, summary = states[..., :0], states[-1]
        logits = self.classifier(functional.dropout(summary, self.dropout, self.training))
        return Output(logits, topology_weight.T, step_weights.transpose(0, 1))

    def labels_and_logits(self, labelled: tuple[GraphBatch, Tensor]) -> tuple[Tensor, Tensor]:
        return labelled[1], self(labelled[0]).logits.diff(dim=1)[:, 0]

    def training_step(self, labelled: tuple[GraphBatch, Tensor], batch_idx: int = 0) -> Tensor:
        batch, labels = labelled
        loss = functional.cross_entropy(self(batch).logits, labels)
        if self.l2:
            matrices = [weight.flatten() for weight in self.parameters() if weight.ndim > 1]
            loss = loss + self.l2 * torch.cat(matrices).square().sum()
        return loss

    @torch.no_grad()
    def _forward_all(self, nodes: Nodes) -> Output:
        batches = HeldOut(ScoringBatches(nodes, torch.zeros_like(nodes.target)))
        outputs = [
            self(GraphBatch(*(each.to(self.device) for each in batch))) for batch, _ in batches
        ]
        return Output(*(torch.cat(each).float().cpu() for each in zip(*outputs, strict=True)))

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        return self._forward_all(self.nodes(snapshots)).logits.softmax(1)[:, 1].numpy()

    def explain(self, snapshots: Snapshots) -> list[Panel]:
        output, panels = self._forward_all(self.nodes(snapshots)), []
        if self.temporal_attention:
            by_head = output.step_weights.mean(0).T.numpy()
            heads = {f"head {number}": weights for number, weights in enumerate(by_head, 1)}
            panels.append(_weights_panel("Temporal attention", heads))
        if self.topology:
            topology = output.topology_weight.mean(0).numpy()
            views = {"attributes": 1 - topology, "topology": topology}
            panels.append(_weights_panel("Attribute-topology attention", views))
        return panels


def _weights_panel(title: str, weights: dict[str, np.ndarray]) -> Panel:
    by_step = pd.DataFrame(weights, dtype=float)
    by_step["step"] = by_step.index + 1
    frame = by_step.melt("step", var_name="series", value_name="mean weight")
    caption = "Averaged over the scored cases. The last step ends at the cut-off."
    return Panel("lines", title, frame[["series", "step", "mean weight"]], caption)


class NeighbourAttention(nn.Module):
    """e_v = Σ β_u V g_u, with β = softmax_u LeakyReLU(w · [V g_u; V g_v])."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, size, bias=False)  # V
        self.score = nn.Linear(size, 2, bias=False)  # the halves of w, for u and for v

    def forward(self, own: Tensor, around: Tensor) -> Tensor:
        """(nodes, size) from (nodes, inputs) and (neighbours, nodes, inputs)."""
        # V is linear, so it is applied once to the weighted sum and not to every neighbour.
        for_neighbour, for_own = self.score.weight @ self.project.weight
        weights = functional.leaky_relu(around @ for_neighbour + own @ for_own, 0.2).softmax(0)
        return self.project((weights[..., None] * around).sum(0))


class Neighbourhood(nn.Module):
    """Attention over sampled neighbours, hop by hop from the farthest inwards.

    It has no bias, so a node with no link, whose neighbours are all padding, gets e = 0.
    """

    def __init__(self, inputs: int, size: int, neighbours: int, hops: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        widths = [inputs] + [size] * (hops - 1)
        self.attend = nn.ModuleList(NeighbourAttention(width, size) for width in widths)
        self.keep = nn.ModuleList(nn.Linear(width, size, bias=False) for width in widths[:-1])

    def forward(self, tree: Tensor) -> Tensor:
        """(nodes, size) from ((1 + neighbours)^hops nodes, inputs).

        At each hop, `tree` is some nodes, then each one's first neighbour, its second, and so on.
        """
        for hop, attend in enumerate(self.attend):
            own, around = tree.unflatten(0, (1 + self.neighbours, -1)).split([1, self.neighbours])
            tree = attend(own.squeeze(0), around)
            if hop < len(self.keep):
                tree = torch.tanh(self.keep[hop](own.squeeze(0)) + tree)
        return tree


class AttributeGRU(nn.Module):
    """The A-GRU: a GRU with a third gate, s, for the neighbours' message e.

    z, r, s = σ(W [x; h; e] + b), and h ← (1 − z) h + z tanh(W' [x; r h; s e] + b').
    """

    def __init__(self, inputs: int, size: int, neighbour_size: int) -> None:
        super().__init__()
        self.sizes = [size, size + neighbour_size]  # of z, and of r and s together
        # W and W' are each held in two parts, so that the inputs of all steps are read at once.
        self.gates_from_inputs = nn.Linear(inputs + neighbour_size, sum(self.sizes))
        self.gates_from_state = nn.Linear(size, sum(self.sizes), bias=False)
        self.new_from_inputs = nn.Linear(inputs, size)
        self.new_from_gated = nn.Linear(size + neighbour_size, size, bias=False)

    def forward(self, attributes: Tensor, messages: Tensor) -> Tensor:
        """(T, B, H) from x (T, B, inputs) and e (T, B, neighbour_size)."""
        gate_inputs = self.gates_from_inputs(torch.cat([attributes, messages], -1))
        new_inputs = self.new_from_inputs(attributes)
        from_state, from_gated = self.gates_from_state.weight.T, self.new_from_gated.weight.T
        state, states = torch.zeros_like(new_inputs[0]), []
        for gate_input, new_input, message in zip(gate_inputs, new_inputs, messages, strict=True):
            update, gates = gate_input.addmm(state, from_state).sigmoid().split(self.sizes, -1)
            new = new_input.addmm(gates * torch.cat([state, message], -1), from_gated).tanh()
            state = torch.lerp(state, new, update)
            states.append(state)
        return torch.stack(states)


class AttentionWeights(nn.Module):
    """For each head, softmax(w · tanh(V h)) over the first axis."""

    def __init__(self, inputs: int, size: int, heads: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, size, bias=False)
        self.score = nn.Linear(size, heads, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        """(choices, ..., heads) from (choices, ..., inputs)."""
        return self.score(self.project(states).tanh()).softmax(0)
