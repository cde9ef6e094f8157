import pytest

from skdeepstream._kernels import CompiledBackend, NumpyBackend
from skdeepstream._kernels.native import describe, extension


@pytest.fixture(params=extension.instruction_sets() if extension else [None])
def compiled(request):
    """The compiled backend, on each set of vector instructions that this processor has."""
    if extension is None:
        pytest.skip(describe())
    before = extension.instructions_in_use()
    extension.use_instructions(request.param)
    yield CompiledBackend()
    extension.use_instructions(before)


@pytest.fixture
def reference():
    return NumpyBackend()
