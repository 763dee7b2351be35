"""The head: a small network, in NumPy, that corrects the filter's logit from the summaries."""

from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit

from ktbench.component import Stored
from ktbench.live.compiling import compiled
from ktbench.machine import in_threads

PRETRAINED = Path(__file__).with_name("head.npz")
_CLIP = 6  # standard deviations; limits a summary that is further out than any in pretraining
BATCH = 512


@dataclass(frozen=True)
class Head(Stored):
    """The first summary is a logit, and the network's output is added to it."""

    centre: np.ndarray  # (summaries,)
    scale: np.ndarray  # (summaries,)
    widths: np.ndarray  # of each layer, from the summaries to the one output
    parameters: np.ndarray  # each layer's weights and then its biases, end to end

    @classmethod
    def pretrained(cls) -> Self:
        with np.load(PRETRAINED) as arrays:
            return cls(**arrays)

    @classmethod
    def untrained(cls, summaries: np.ndarray, hidden: list[int], seed: int) -> Self:
        """A head that is scaled for these summaries, and as yet corrects nothing."""
        widths = np.array([summaries.shape[1], *hidden, 1])
        size = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
        centre = summaries.mean(0, dtype=float).astype(np.float32)
        scale = summaries.std(0, dtype=float).clip(0.02).astype(np.float32)
        head = cls(centre, scale, widths, np.zeros(size, np.float32))
        rng = np.random.default_rng(seed)
        for weights, _ in head.layers(head.parameters)[:-1]:
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)
        return head

    def rescaled(self, summaries: np.ndarray) -> Self:
        """The same function, standardised for these summaries, so that training moves each alike."""
        centre = summaries.mean(0, dtype=float).astype(np.float32)
        scale = np.maximum(summaries.std(0), self.scale / 10)
        head = replace(self, centre=centre, scale=scale, parameters=self.parameters.copy())
        weights, biases = head.layers(head.parameters)[0]
        biases += (centre - self.centre) / self.scale @ weights
        weights *= (scale / self.scale)[:, None]
        return head

    def layers(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weights (inputs, outputs) and biases (outputs,), as views of `flat`."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.widths.tolist()):
            end = start + inputs * outputs
            layers.append((flat[start:end].reshape(inputs, outputs), flat[end : end + outputs]))
            start = end + outputs
        return layers

    def predict(self, summaries: np.ndarray) -> np.ndarray:
        """(questions, summaries) to (questions,) the probability of a right answer."""
        return self._forward(summaries[:, : len(self.centre)])[0]

    def logits(self, summaries: np.ndarray) -> np.ndarray:
        """(questions,) as `predict`, but the same to the last bit however the rows are batched.

        Processes that share a store must agree, and BLAS sums in an order that depends on the shape.
        """
        out, scratch = (
            np.empty(len(summaries), np.float32),
            np.empty((2, max(self.widths.tolist())), np.float32),
        )
        _logits(self.centre, self.scale, self.widths, self.parameters, summaries, scratch, out)
        return out

    def _forward(self, summaries: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The probabilities, and what each layer was given."""
        *hidden, (last_weights, last_bias) = self.layers(self.parameters)
        standard = summaries - self.centre
        standard /= self.scale
        inputs = [standard.clip(-_CLIP, _CLIP, out=standard)]
        for weights, biases in hidden:
            output = inputs[-1] @ weights
            output += biases
            inputs.append(np.maximum(output, 0, out=output))
        return expit(summaries[:, 0] + (inputs[-1] @ last_weights + last_bias)[:, 0]), inputs

    def gradient(self, summaries: np.ndarray, correct: np.ndarray) -> np.ndarray:
        """(parameters,) of the mean log loss."""
        probability, inputs = self._forward(summaries)
        gradient = np.empty_like(self.parameters)
        layers, gradients = self.layers(self.parameters), self.layers(gradient)
        error = (probability - correct)[:, None] / len(correct)
        for layer in reversed(range(len(layers))):
            of_weights, of_biases = gradients[layer]
            np.matmul(inputs[layer].T, error, out=of_weights)
            error.sum(0, out=of_biases)
            if layer > 0:
                error = error.dot(layers[layer][0].T)  # `@` is slow for a single column
                error *= inputs[layer] > 0
        return gradient

    def trained(
        self,
        summaries: np.ndarray,
        correct: np.ndarray,
        steps: int,
        lr: float,
        decay: float,
        seed: int,
    ) -> Self:
        """A copy after so many steps of AdamW, with a rate that falls from `lr` to 0."""
        head = replace(self, parameters=self.parameters.copy())
        rng = np.random.default_rng(seed)
        passes = -(-steps * BATCH // len(correct))
        order = np.concatenate([rng.permutation(len(correct)) for _ in range(passes)])
        mean, square = np.zeros_like(head.parameters), np.zeros_like(head.parameters)
        # Other cores fetch the coming batches, whose rows are scattered in memory.
        rows = order[: steps * BATCH].reshape(steps, BATCH)
        blocks = in_threads(summaries.__getitem__, np.array_split(rows, steps // 16 + 1))
        for step, batch in enumerate(chain.from_iterable(blocks)):
            gradient = head.gradient(batch, correct[rows[step]])
            # A warm-up, while `square` is a poor estimate, and then a linear decay.
            rate = lr * min((step + 1) / 50, 1 - step / steps)
            _adamw(head.parameters, gradient, mean, square, np.float32(rate), np.float32(decay))
        return head


@compiled
def _adamw(
    parameters: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rate: np.float32,
    decay: np.float32,
) -> None:
    for i in range(len(parameters)):
        slope = gradient[i] + np.float32(1e-12)  # or a dead unit's `mean` is denormal, and slow
        mean[i] += np.float32(0.1) * (slope - mean[i])
        square[i] += np.float32(0.01) * (slope * slope - square[i])
        step = mean[i] / (np.sqrt(square[i]) + np.float32(1e-6))
        parameters[i] -= rate * (step + decay * parameters[i])


@compiled
def _logits(
    centre: np.ndarray,
    scale: np.ndarray,
    widths: np.ndarray,
    parameters: np.ndarray,
    summaries: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(summaries)):
        given, made, start = scratch[0], scratch[1], 0
        for i in range(len(centre)):
            given[i] = min(max((summaries[row, i] - centre[i]) / scale[i], -_CLIP), _CLIP)
        for layer in range(len(widths) - 1):
            inputs, outputs = widths[layer], widths[layer + 1]
            biases = parameters[start + inputs * outputs :]
            for j in range(outputs):
                made[j] = biases[j]
            for i in range(inputs):
                value, weights = given[i], parameters[start + i * outputs :]
                if layer == 0 or value > 0:  # the ReLU of the layer before
                    for j in range(outputs):
                        made[j] += value * weights[j]
            given, made, start = made, given, start + (inputs + 1) * outputs
        out[row] = summaries[row, 0] + given[0]
