"""The network of format 2, whose parameters were one flat array, as a list of layers."""

from itertools import pairwise

import numpy as np

from ..tree import Tree, part, picked

_N_WEIGHTS = 2  # versions: the live weights and their average. The optimiser's moments follow.
_SQUARES = 2  # the version that sums the squared gradients


def converted(
    old: Tree, inputs: np.ndarray, outputs: np.ndarray, output_biases: np.ndarray, n_slots: int
) -> Tree:
    """The new inputs are ``old_inputs[inputs]``, and the new outputs are
    ``old_outputs @ outputs + output_biases``."""
    weights, biases, decoder_biases = _split(old["state"], old["sizes"])
    weights[0] = weights[0][:, inputs]
    decoder_biases[0] = decoder_biases[0][:, inputs]
    weights[-1] = _with_outputs(weights[-1], outputs)
    biases[-1] = _with_outputs(biases[-1], outputs)
    biases[-1][:_N_WEIGHTS] += output_biases
    decoder_biases.append(np.zeros(weights[-1].shape[:2]))

    n_hidden = len(weights) - 1
    activations = [old["activation"]] * n_hidden + ["identity"]
    names = pairwise(["input", "unit", *[None] * (n_hidden - 1), "output"])
    return part(
        "network",
        layers=list(map(_layer, weights, biases, decoder_biases, activations, names)),
        embedding=_embedding(old["embedding"], old["sizes"][1], outputs, n_slots),
        **picked(old, "solver", "unit_inputs", "n_updates", "decoder_gain"),
    )


def _split(state: np.ndarray, sizes: list[int]) -> tuple[list[np.ndarray], ...]:
    """Each layer's weights, its biases, and but for the last its decoder's biases."""
    shapes = list(pairwise(sizes))
    lengths = [n_in * n_out for n_in, n_out in shapes] + sizes[1:] + sizes[:-2]
    pieces, n_layers = np.split(state, np.cumsum(lengths)[:-1], axis=1), len(shapes)
    weights = [
        flat.reshape(len(state), *shape) for flat, shape in zip(pieces, shapes, strict=False)
    ]
    return weights, pieces[n_layers : 2 * n_layers], pieces[2 * n_layers :]


def _with_outputs(array: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """``array`` has the versions first and the outputs last."""
    new = array @ outputs
    new[_SQUARES : _SQUARES + 1] = array[_SQUARES : _SQUARES + 1] @ outputs**2
    return new


def _layer(
    weights: np.ndarray,
    bias: np.ndarray,
    decoder_bias: np.ndarray,
    activation: str,
    names: tuple[str | None, str | None],
) -> Tree:
    return part(
        "dense_layer",
        activation=activation,
        weights=weights.astype(np.float32),
        bias=bias.astype(np.float32),
        decoder_bias=decoder_bias.astype(np.float32),
        axes={
            "weights": ("version", *names),
            "bias": ("version", names[1]),
            "decoder_bias": ("version", names[0]),
        },
    )


def _embedding(old: Tree, width: int, outputs: np.ndarray, n_slots: int) -> Tree:
    to_units, to_outputs = np.split(old["weights"][:n_slots], [width], axis=1)
    squares = old["squares"][:n_slots]
    return part(
        "embedding",
        weights=np.hstack([to_units, to_outputs @ outputs.astype(np.float32)]),
        # A snapshot had no moments.
        squares=squares if len(squares) == n_slots else np.zeros((n_slots, 0), np.float32),
    )
