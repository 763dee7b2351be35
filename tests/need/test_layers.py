import math

import pytest
import torch
from torch.nn import functional

from ktbench.need.graph import Graph, Nodes
from ktbench.need.models.dgkt import AttentionWeights, AttributeGRU, Neighbourhood
from tests.need.logs import final_snapshots, log_of
from tests.support import demo_frame


def test_two_steps_of_the_a_gru_worked_by_hand():
    gru = AttributeGRU(inputs=1, size=1, neighbour_size=1)
    weights = {
        "gates_from_inputs.weight": [[0.5, -1.0], [1.0, 0.25], [-0.5, 2.0]],  # z, r, s from x, e
        "gates_from_inputs.bias": [0.1, 0.2, 0.3],
        "gates_from_state.weight": [[2.0], [-1.0], [0.5]],
        "new_from_inputs.weight": [[0.7]],
        "new_from_inputs.bias": [-0.2],
        "new_from_gated.weight": [[1.5, -0.8]],  # from r h and s e
    }
    gru.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    def step(x, h, e):
        z = 1 / (1 + math.exp(-(0.5 * x + 2 * h - e + 0.1)))
        r = 1 / (1 + math.exp(-(x - h + 0.25 * e + 0.2)))
        s = 1 / (1 + math.exp(-(-0.5 * x + 0.5 * h + 2 * e + 0.3)))
        return (1 - z) * h + z * math.tanh(0.7 * x + 1.5 * r * h - 0.8 * s * e - 0.2)

    states = gru(torch.tensor([2.0, -1.0]).view(2, 1, 1), torch.tensor([0.5, 1.0]).view(2, 1, 1))
    first = step(2, 0, 0.5)  # z = σ(0.6), s = σ(0.3)
    assert first == pytest.approx(0.6457 * math.tanh(1.2 - 0.4 * 0.5744), abs=1e-4)
    assert states.flatten().tolist() == pytest.approx([first, step(-1, first, 1)], abs=1e-6)


@pytest.mark.parametrize("hops", [1, 2, 3])
def test_a_batch_of_neighbourhoods_matches_a_recursion_node_by_node(hops):
    torch.manual_seed(0)
    _, snapshots = final_snapshots(log_of(demo_frame(learners=8)), steps=2)
    graph = Graph(snapshots)
    shown = functional.pad(torch.randn(graph.nodes, 3), (0, 0, 0, 1))
    nodes = Nodes(graph, torch.zeros(len(snapshots)), shown, shown, shown, neighbours=2, hops=hops)
    sample, layer = nodes.sample(), Neighbourhood(inputs=3, size=4, neighbours=2, hops=hops)

    def vector(node, hop):
        if hop == 0:
            return shown[node]
        return torch.tanh(layer.keep[hop - 1](vector(node, hop - 1)) + heard(node, hop - 1))

    def heard(node, hop):
        project, w = layer.attend[hop].project, layer.attend[hop].score.weight.flatten()
        around = [project(vector(other, hop)) for other in sample[node]]
        scores = [w @ torch.cat([each, project(vector(node, hop))]) for each in around]
        return functional.leaky_relu(torch.stack(scores), 0.2).softmax(0) @ torch.stack(around)

    cases = torch.arange(0, len(snapshots), 2)
    own = [2 * case + step for step in range(2) for case in cases.tolist()]
    found = layer(nodes.batch(cases, sample).tree)
    torch.testing.assert_close(found, torch.stack([heard(node, hops - 1) for node in own]))
    alone = torch.from_numpy(graph.degree[own] == 0)
    assert alone.any() and not found[alone].any() and found[~alone].all()


def test_attention_weights_worked_by_hand():
    attention = AttentionWeights(inputs=1, size=1, heads=2)
    attention.load_state_dict(
        {"project.weight": torch.tensor([[2.0]]), "score.weight": torch.tensor([[1.0], [0.0]])}
    )
    later = 1 / (1 + math.exp(-math.tanh(1)))
    expected = torch.tensor([[1 - later, 0.5], [later, 0.5]])
    torch.testing.assert_close(attention(torch.tensor([[0.0], [0.5]])), expected)
