"""Dynamic graph-based knowledge tracing (Chanaa and El Faddouli 2020, after AdaNN, Xu et al. 2019)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from ktbench.component import Fraction, Probability, Size, SizeOrZero, Weight, Width
from ktbench.core.run import Run
from ktbench.data.vocabulary import UNKNOWN
from ktbench.evaluation.panels import Panel
from ktbench.need.batches import GraphBatch, Nodes, ScoringBatches, TrainingBatches
from ktbench.need.graph import Graph
from ktbench.need.layers import AttentionWeights, AttributeGRU, Neighbourhood
from ktbench.need.model import NeedModel, NeedProblem
from ktbench.need.snapshots import Snapshots
from ktbench.training.batches import HeldOut
from ktbench.training.neural import NeuralModel


class Reading(NamedTuple):
    logits: Tensor  # (B, 2)
    topology_weight: Tensor  # (B, T) β_T; the attributes have the rest
    step_weights: Tensor  # (B, T, heads) α


class DGKT(NeedModel, NeuralModel):
    """Two GRUs read a case's snapshots: one its place in the graph, one its own and its neighbours'
    attributes. Attention weighs the two at each step, and then the steps.

    Ours: the paper's walk has an entry for each learner. Here it is reduced to a fixed width, by a
    random projection of the concepts that the learners it reaches work on, so that memory is linear
    and new learners can be scored. The target concept is embedded, so that one model serves all.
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
        heard = self.neighbour_size if self.neighbours else 0
        self.a_gru = AttributeGRU(2 * shown + self.concept_size, size, heard)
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
            marks = snapshots.worked @ self.projection_[snapshots.concept_codes]
            marks /= np.maximum(graph.hubs_of, 1)[:, None]
            context = graph.walk(marks, self.walk_length, self.walk_onward) / self.walk_length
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

    def forward(self, batch: GraphBatch) -> Reading:
        steps, cases, _ = batch.attributes.shape
        concept = self.concepts(batch.target).expand(steps, -1, -1)
        heard = self.around(batch.tree) if self.neighbours else batch.tree[:, :0]
        states = self.a_gru(
            torch.cat([batch.attributes, concept], -1), heard.unflatten(0, (steps, cases))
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
        return Reading(logits, topology_weight.T, step_weights.transpose(0, 1))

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
    def _read(self, nodes: Nodes) -> Reading:
        batches = HeldOut(ScoringBatches(nodes, torch.zeros_like(nodes.target)))
        readings = [
            self(GraphBatch(*(each.to(self.device) for each in batch))) for batch, _ in batches
        ]
        return Reading(*(torch.cat(each).float().cpu() for each in zip(*readings, strict=True)))

    def predict(self, snapshots: Snapshots) -> np.ndarray:
        return self._read(self.nodes(snapshots)).logits.softmax(1)[:, 1].numpy()

    def explain(self, snapshots: Snapshots) -> list[Panel]:
        reading, panels = self._read(self.nodes(snapshots)), []
        if self.temporal_attention:
            by_head = reading.step_weights.mean(0).T.numpy()
            heads = {f"head {number}": weights for number, weights in enumerate(by_head, 1)}
            panels.append(_weights_panel("Temporal attention", heads))
        if self.topology:
            topology = reading.topology_weight.mean(0).numpy()
            views = {"attributes": 1 - topology, "topology": topology}
            panels.append(_weights_panel("Attribute-topology attention", views))
        return panels


def _weights_panel(title: str, weights: dict[str, np.ndarray]) -> Panel:
    by_step = pd.DataFrame(weights, dtype=float)
    by_step["step"] = by_step.index + 1
    frame = by_step.melt("step", var_name="series", value_name="mean weight")
    caption = "Averaged over the scored cases. The last step ends at the cut-off."
    return Panel("lines", title, frame[["series", "step", "mean weight"]], caption)
