"""The benchmark runs, and compares like with like."""

import re
import runpy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cuda_devices
import pytest
from cuda_devices import installed
from cupy_stand_in import StandIn
from numpy.testing import assert_allclose

from skdeepstream._kernels import get_backend
from skdeepstream._nn.backprop import Batch, backpropagate
from skdeepstream._nn.network import Feed

device, stand_in = cuda_devices.device, cuda_devices.stand_in

SCRIPT = Path(__file__).resolve().parents[2] / "examples" / "benchmarks" / "gpu_step.py"
benchmark = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def test_it_prints_both_tables(device, capsys, monkeypatch):
    if isinstance(get_backend(device).xp, StandIn):  # PyTorch must not look for a real card 1
        monkeypatch.setitem(benchmark.main.__globals__, "torch_device", lambda device: None)
    benchmark.main(["--quick", "--device", device])
    printed = capsys.readouterr().out
    assert len(re.findall(r"products +[\d.]+ .*\n +CPU +[\d.]+ .*\n +PyTorch", printed)) == 2
    assert re.search(r"[\d.]+  12 columns, SDAEClassifier", printed)


def test_it_fails_without_a_card(capsys):
    with installed(StandIn(n_cards=0)), pytest.raises(SystemExit, match="1"):
        benchmark.main([])
    assert "CUDA sees is 0" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("sizes", "n_products", "n_operations"), [((12, 8, 3), 8, 26), ((12, 8, 8, 8, 3), 20, 52)]
)
def test_a_step_queues_what_the_manual_says(stand_in, sizes, n_products, n_operations):
    step = benchmark.Step(get_backend("cuda"), sizes, *benchmark.make_rows(20, 12, 3))
    products = step.bare_products()
    stand_in.reset_counts()
    step()
    assert (stand_in.work["product"], stand_in.work.total()) == (n_products, n_operations)
    assert (stand_in.uploads, stand_in.downloads) == ([((20, 12), bool)], [])  # the masking noise
    stand_in.reset_counts()
    products()
    assert stand_in.work == {"product": n_products}


def test_the_cpus_bare_products_are_those_of_its_step():
    step = benchmark.Step(get_backend("cpu"), (12, 8, 3), *benchmark.make_rows(20, 12, 3))
    assert len(step.bare_products()()) == 8


def test_pytorch_computes_the_same_gradient(device):
    pytest.importorskip("torch", reason="PyTorch is an optional peer")
    backend = get_backend(device)
    with backend.scope():
        step = benchmark.Step(backend, (12, 8, 6, 3), *benchmark.make_rows(20, 12, 3), corruption=0)
        for _ in range(3):  # the output layer starts at zero, and would pass nothing down
            step()
        peer = benchmark.TorchStep(step, "cpu")
        slope = partial(step.head.slope, backend, step.lesson.goals)
        weights = step.lesson.shares * benchmark.RECONSTRUCTION_WEIGHT
        backpropagate(step.network, Batch(Feed(step.x, None), step.x, slope, weights))
    peer()
    gradients = zip(*(layer.gradient for layer in step.network.layers), strict=True)
    for own_part, peer_part in zip(gradients, peer.layers, strict=True):
        for own, theirs in zip(own_part, peer_part, strict=False):
            expected = theirs.grad.numpy()
            assert_allclose(backend.download(own), expected, atol=1e-5 * abs(expected).max())
    assert benchmark.time_steps("cpu", (12, 8, 3), 20, 0)["PyTorch"] > 0
