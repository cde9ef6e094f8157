"""The gradient of one batch's losses, by back-propagation."""

from collections.abc import Callable
from typing import NamedTuple

from .._kernels import Array
from .layers import LIVE
from .network import Feed, Network


class Batch(NamedTuple):
    """The rows of one step, on the device."""

    noisy: Feed  # what the encoder sees
    clean: Array  # the dense inputs, which the decoder is to give back
    # Turns the network's outputs into the label loss's slope in them; None for no such loss.
    label_slope: Callable[[Array], None] | None
    decoded_weights: Array  # of each row's reconstruction loss; None for no such loss
    dropout: list[Array] | None = None  # for each hidden layer, a factor for each of its units
    extra_slope: Array = None  # which gets the slope in ``noisy.extra``


def backpropagate(network: Network, batch: Batch, first: int = 0, top: int | None = None) -> None:
    """Set the gradient of the hidden layers from ``first`` up to ``top``, and of the output layer
    if there is a label loss. By default that is L_disc + λ L_gen, for the whole stack."""
    layers, width, extra = network.layers, network.width, batch.noisy.extra
    top = len(layers) - 1 if top is None else top
    inputs, units = [batch.noisy.x], []
    for place in range(first, top):
        added = None if place or extra is None else extra[:, :width]
        units.append(layers[place].forward(inputs[-1], LIVE, added))
        inputs.append(units[-1] if batch.dropout is None else units[-1] * batch.dropout[place])

    slope = None
    if batch.label_slope is not None:
        outputs = layers[-1].forward(inputs[-1])
        if extra is not None:
            outputs[:, : network.n_direct] += extra[:, width:]
        batch.label_slope(outputs)
        if batch.extra_slope is not None:
            batch.extra_slope[:, width:] = outputs[:, : network.n_direct]
        layers[-1].backward(inputs[-1], outputs, outputs)
        layers[-1].gradient.decoder_bias.fill(0)  # the last step spoiled it
        slope = layers[-1].transposed(outputs)
    tied: list[Array] = []
    if batch.decoded_weights is not None:
        decoder_slope, tied = _through_decoder(network, inputs[-1], batch, first, top)
        slope = decoder_slope if slope is None else slope + decoder_slope

    for place in range(top - 1, first - 1, -1):
        layer = layers[place]
        if batch.dropout is not None:
            slope *= batch.dropout[place]
        layer.backward(inputs[place - first], units[place - first], slope)
        if tied:
            layer.gradient.weights[...] += tied[place - first]
        else:
            layer.gradient.decoder_bias.fill(0)
        if place > first:
            slope = layer.transposed(slope)
        elif not place and batch.extra_slope is not None:
            batch.extra_slope[:, :width] = slope


def _through_decoder(
    network: Network, code: Array, batch: Batch, first: int, top: int
) -> tuple[Array, list[Array]]:
    """Reconstruct the rows. Gives that loss's slope in ``code``, and in each decoder's weights."""
    backend, layers = network.backend, network.layers
    levels = network.decode(code, LIVE, first, top)
    slope, has_gain = levels[0], not (first or network.unit_inputs)
    if has_gain:
        slope *= network.decoder_gain
    is_logistic = layers[first].activation == "logistic" if first else network.unit_inputs
    bias = layers[first].version(LIVE).decoder_bias
    backend.reconstruction_delta(slope, bias, batch.clean, batch.decoded_weights, 1.0, is_logistic)
    tied = []
    for place, above in zip(range(first, top), levels[1:], strict=True):
        layer = layers[place]
        backend.column_sums(slope, layer.gradient.decoder_bias)
        if has_gain and not place:
            slope *= network.decoder_gain
        tied.append(backend.matmul(slope.T, above))
        slope = backend.matmul(slope, layer.version(LIVE).weights)
        if place + 1 < top:
            backend.backpropagate(slope, above, layer.activation)
    return slope, tied
