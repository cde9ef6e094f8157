"""
Timing the GPU
==============

The first table times one training step of a tied, denoising autoencoder with a softmax output
(masking, ReLU, both losses on every row, RMSprop) in four ways: on the GPU, as its bare cuBLAS
products alone, in eager PyTorch on the same card, and on the CPU. The second times
``partial_fit`` on host arrays, transfers included, and shows from what size the GPU pays.

Everything is float32. ``CUPY_TF32=1`` allows TF32 products, in CuPy and PyTorch alike. PyTorch is
optional. ``--device cpu`` tries the script out on a machine that has no card.
"""

import argparse
import importlib.util
import os
import platform
import statistics
import time
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_info

from skdeepstream import AdaptiveDBNClassifier, SDAEClassifier
from skdeepstream._features.encoder import Inputs
from skdeepstream._kernels import get_backend
from skdeepstream._nn.heads import Classes, Goals
from skdeepstream._nn.layers import LIVE
from skdeepstream._nn.network import Network
from skdeepstream._nn.resize import reindex_outputs
from skdeepstream._nn.training import Lesson, Recipe, train
from skdeepstream._state.axes import grown
from skdeepstream._state.parts import new_generator

CORRUPTION, RECONSTRUCTION_WEIGHT, RATE = 0.25, 0.002, 0.001
NETWORKS = [(784, 500, 10), (784, 1000, 1000, 1000, 10)]
# The estimator, its columns, and its parameters.
STREAMS = [
    (SDAEClassifier, 20, {}),
    (SDAEClassifier, 200, {}),
    (SDAEClassifier, 784, {}),
    (SDAEClassifier, 784, {"batch_size": 500, "chunk_size": 2000}),
    (SDAEClassifier, 784, {"batch_size": 500, "chunk_size": 2000, "hidden_layer_sizes": (2000,)}),
    (AdaptiveDBNClassifier, 784, {}),
]
QUICK_NETWORKS = [(12, 8, 3), (12, 8, 6, 3)]
QUICK_STREAMS = [(SDAEClassifier, 12, {"hidden_layer_sizes": (8,)})]


def make_rows(n_rows, n_columns, n_classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=n_rows)
    X = (
        rng.standard_normal((n_rows, n_columns))
        + rng.standard_normal((n_classes, n_columns))[labels]
    )
    return X.astype(np.float32), labels


def seconds_a_call(call, wait, at_least):
    """The median of five runs, each at least ``at_least`` seconds long and ended by one wait."""

    def run(n_calls):
        start = time.perf_counter()
        for _ in range(n_calls):
            call()
        wait()
        return time.perf_counter() - start

    run(2)  # compiles and allocates
    n_calls = 1
    while run(n_calls) < at_least:
        n_calls *= 2
    return statistics.median(run(n_calls) for _ in range(5)) / n_calls


class Step:
    """The step that the estimators take, on rows that are already on the device."""

    def __init__(self, backend, sizes, X, labels, corruption=CORRUPTION):
        self.backend, self.rng = backend, new_generator(0)
        self.network = Network(backend, list(sizes[:-1]), "relu", "rmsprop", False, self.rng)
        reindex_outputs(self.network, grown(0, sizes[-1]))
        self.x, self.labels = backend.upload(X), backend.upload(labels)
        shares = backend.upload(np.full(len(X), 1 / len(X), np.float32))
        goals = Goals(backend.upload(np.eye(sizes[-1], dtype=np.float32)[labels]), shares[:, None])
        inputs = Inputs(self.x, None, np.zeros((len(X), 0, 0), np.float32))
        self.lesson = Lesson(inputs, np.arange(sizes[0]), goals, shares, [0, len(X)])
        self.head = Classes()
        self.recipe = Recipe(
            rate=RATE,
            embedding_rates=(0.0, 0.0),
            decay=0.0,
            corruption=corruption,
            hidden_keys=0.0,
            dropout=0.0,
            reconstruction_weight=RECONSTRUCTION_WEIGHT,
            reconstruction_interval=1,
            averaging=0.0,
        )

    def __call__(self):
        train(self.network, self.head, self.lesson, self.recipe, self.rng)

    def wait(self):
        self.backend.download(self.labels[:1])

    def bare_products(self):
        """A function that repeats the step's matrix products, on its operands, and nothing else."""
        matmul = self.backend.matmul
        with (
            patch.object(self.backend, "compiled", None),  # its products could not be recorded
            patch.object(self.backend, "matmul", wraps=matmul) as spy,
        ):
            self()
        products = [call.args for call in spy.call_args_list]
        return lambda: [matmul(*operands) for operands in products]


class TorchStep:
    """The same network, from the same weights, as one would write it in PyTorch."""

    def __init__(self, step, device):
        import torch

        def copied(array):
            return torch.tensor(step.backend.download(array), device=device)

        torch.set_float32_matmul_precision("high" if uses_tf32() else "highest")
        self.torch, self.corruption = torch, step.recipe.corruption
        weights, biases, decoder_biases = (
            [copied(array).requires_grad_() for array in part]
            for part in zip(*(layer.version(LIVE) for layer in step.network.layers), strict=True)
        )
        self.layers = [weights, biases, decoder_biases[:-1]]  # nothing decodes the outputs
        self.x, self.labels = copied(step.x), copied(step.labels)
        parameters = [array for part in self.layers for array in part]
        self.optimiser = torch.optim.RMSprop(parameters, RATE)

    def __call__(self):
        torch, (weights, biases, decoder_biases) = self.torch, self.layers
        code = self.x * (torch.rand_like(self.x) >= self.corruption)
        for layer in range(len(decoder_biases)):
            code = torch.addmm(biases[layer], code, weights[layer]).relu_()
        logits = torch.addmm(biases[-1], code, weights[-1])
        for layer in reversed(range(len(decoder_biases))):
            code = torch.addmm(decoder_biases[layer], code, weights[layer].T)
            code = code.relu_() if layer else code
        squares = torch.nn.functional.mse_loss(code, self.x, reduction="sum")
        loss = torch.nn.functional.cross_entropy(logits, self.labels)
        self.optimiser.zero_grad()
        (loss + RECONSTRUCTION_WEIGHT / 2 / len(self.x) * squares).backward()
        self.optimiser.step()

    def wait(self):
        self.labels[0].item()


def uses_tf32():
    return int(os.environ.get("CUPY_TF32", "0")) > 0


def torch_device(device):
    """PyTorch's name for ``device``, or None if it cannot compute there."""
    if not importlib.util.find_spec("torch"):
        return None
    import torch

    return device if device == "cpu" or torch.cuda.is_available() else None


def time_steps(device, sizes, n_rows, at_least):
    """Seconds a step, by contestant."""
    backend, host = get_backend(device), get_backend("cpu")
    rows, seconds = make_rows(n_rows, sizes[0], sizes[-1]), {}
    with backend.scope():
        step = Step(backend, sizes, *rows)
        if torch_device(device):
            peer = TorchStep(step, device)
            seconds["PyTorch"] = seconds_a_call(peer, peer.wait, at_least)
        seconds["step"] = seconds_a_call(step, step.wait, at_least)
        seconds["products"] = seconds_a_call(step.bare_products(), step.wait, at_least)
    with host.scope():
        step = Step(host, sizes, *rows)
        seconds["CPU"] = seconds_a_call(step, step.wait, at_least)
    return seconds


def time_stream(model, n_columns, n_rows):
    """Seconds a row once the pools hold rows: the best of three runs, for the first compiles."""
    (X, y), seconds = make_rows(2 * n_rows, n_columns, 10), []
    for _ in range(3):
        model.reset().partial_fit(X[:n_rows], y[:n_rows]).predict(X[:1])
        start = time.perf_counter()
        model.partial_fit(X[n_rows:], y[n_rows:]).predict(X[:1])  # predicting waits for the card
        seconds.append(time.perf_counter() - start)
    return min(seconds) / n_rows


def describe(device):
    threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)
    text = f"CPU: {platform.processor() or platform.machine()}, {threads} BLAS threads."
    if device != "cpu":
        backend = get_backend(device)
        with backend.scope():
            card = backend.xp.cuda.runtime.getDeviceProperties(backend.xp.empty(1).device.id)
        text += f" GPU: {card['name'].decode()}, TF32 {'on' if uses_tf32() else 'off'}."
    return text


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cuda", help="cuda (the default), cuda:N or cpu")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, which measure nothing")
    options = parser.parse_args(arguments)
    device = options.device
    networks, streams = (QUICK_NETWORKS, QUICK_STREAMS) if options.quick else (NETWORKS, STREAMS)
    n_rows, at_least = (20, 0) if options.quick else (1000, 0.3)
    try:
        print(describe(device))
    except (ImportError, RuntimeError) as error:
        parser.exit(1, f"{error}\n")

    print(f"\nMilliseconds for a step on {n_rows} rows, on {device}")
    for sizes in networks:
        seconds = time_steps(device, sizes, n_rows, at_least)
        own = seconds["step"]
        print(f"{'-'.join(map(str, sizes))}: {1e3 * own:.3f}")
        for name in ("products", "CPU", "PyTorch"):
            if name not in seconds:
                print(f"  {name:10}not timed: it is not installed, or was built without CUDA")
                continue
            ratio = seconds[name] / own
            verdict = (
                f"the step takes {1 / ratio:.2f} times as long"
                if name == "products"
                else f"the step is {ratio:.2f} times as fast"
            )
            print(f"  {name:10}{1e3 * seconds[name]:9.3f}  {verdict}")

    print(f"\nMicroseconds a row in partial_fit\n{'cpu':>9}{device:>9}  speed-up")
    for estimator, n_columns, params in streams:
        host, card = (
            time_stream(estimator(device=each, random_state=0, **params), n_columns, 6 * n_rows)
            for each in ("cpu", device)
        )
        print(
            f"{1e6 * host:9.1f}{1e6 * card:9.1f}{host / card:10.2f}  "
            f"{n_columns} columns, {' '.join(repr(estimator(**params)).split())}"
        )


if __name__ == "__main__":
    main()
