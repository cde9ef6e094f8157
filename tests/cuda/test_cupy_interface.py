"""Everything that we ask of CuPy, checked against the installed CuPy. It needs no card."""

import ast
import inspect
import re
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pytest
from cuda_devices import installed, put
from cupy_stand_in import StandIn
from estimator_tour import FRAME_MODELS, MODELS, frame_tour, make, tour

import skdeepstream

cupy = pytest.importorskip("cupy", reason='needs pip install ".[test-cuda]"')

PACKAGE = Path(skdeepstream.__file__).parent


def find(path):
    return reduce(getattr, path.split("."), cupy)


def signature(path):
    """Cython functions give theirs only in the first line of the docstring, with C types."""
    function = find(path)
    if isinstance(function, cupy.ufunc) or path == "matmul":
        operands = ", ".join("abc"[: getattr(function, "nin", 2)])
        parameters = f"{operands}, /, out=None, *, dtype=None, casting=None"
    elif inspect.isfunction(function):
        return inspect.signature(function)
    else:
        documented = function.__doc__.strip().splitlines()[0]
        if path == "RawKernel.__call__":
            documented = documented.replace("\\*", "*")
        parameters = re.search(r"\((.*)\)", documented)[1]
        parameters = re.sub(r"(^|, )\w+(?:: | )(\w+)", r"\1\2", parameters)
    return inspect.signature(eval(f"lambda {parameters}: None"))


def check_call(path, n_positional, keywords):
    try:
        signature(path).bind(*range(n_positional), **dict.fromkeys(keywords))
    except TypeError as error:
        pytest.fail(f"cupy.{path}{signature(path)}: {error}")


def result_type(name, operands):
    """By CuPy's rule: the first loop that takes every operand, where Python numbers are weak."""
    ufunc = {"where": cupy._sorting.search._where_ufunc, "clip": cupy.maximum}.get(name)
    ufunc = ufunc or find(name)
    if name == "where":
        operands = (np.dtype(bool), *operands[1:])
    arrays = [kind for kind in operands if isinstance(kind, np.dtype)]
    rank = {"b": 0, "u": 1, "i": 1, "f": 2}
    weak = all(
        rank[np.dtype(kind).kind] <= max(rank[array.kind] for array in arrays) for kind in operands
    )
    for loop in ufunc.types:
        inputs, output = loop.split("->")
        if all(
            np.can_cast(kind, wanted)
            or (weak and isinstance(kind, type) and np.result_type(kind(0), wanted) == wanted)
            for kind, wanted in zip(operands, inputs + inputs[-1], strict=False)
        ):
            return np.dtype(output)
    return None


@pytest.fixture(scope="module")
def used():
    with installed(StandIn()) as stand_in:
        for name in MODELS:
            n_columns = 37 if name == "RA-DAE" else 5  # wide enough for the read-out to choose
            tour(make(name, "cuda"), partial(put, device="cuda"), n_columns)
        for name, make_model in FRAME_MODELS.items():
            frame_tour(make_model("cuda"), several=name.startswith("several"))
    return stand_in


def written_uses():
    """Each ``xp.a.b`` or ``cupy.a.b`` in the package, whether it ran or not, with its call."""
    for file in PACKAGE.rglob("*.py"):
        if file.parent.name == "lookout":  # it is on the host, so its xp is always NumPy
            continue
        tree = ast.parse(file.read_text("utf-8"))
        calls = {node.func: node for node in ast.walk(tree) if isinstance(node, ast.Call)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute):
                text = ast.unparse(node).replace("runtime.", "cupy.cuda.runtime.", 1)
                if match := re.fullmatch(r"(?:[\w.]+\.)?(?:xp|cupy)\.([\w.]+)", text):
                    yield match[1], calls.get(node)


def test_every_call_that_ran_fits_cupys_signature(used):
    assert {"ndarray.dot", "RawKernel.__call__", "linalg.eigh"} <= {call[0] for call in used.calls}
    for call in used.calls:
        check_call(*call)


def test_every_use_in_the_source_exists_and_ran_on_the_stand_in(used):
    ran, uses = {path for path, _, _ in used.calls}, list(written_uses())
    assert {"concatenate", "cuda.runtime.getDeviceCount"} <= {path for path, _ in uses}
    called = set()
    for path, call in uses:
        find(path)
        if call and not any(isinstance(argument, ast.Starred) for argument in call.args):
            check_call(path, len(call.args), [keyword.arg for keyword in call.keywords])
            called.add(path)
    assert not {path for path in called - ran if not path.startswith("cuda.runtime")}, "not toured"


def test_every_operation_has_the_same_result_type_in_cupy(used):
    assert len(used.loops) > 30
    for name, operands, dtype in used.loops:
        assert result_type(name, operands) == dtype, (name, operands)


def test_the_attributes_that_we_read_exist():
    for name in ("T", "device", "dtype", "flags", "ndim", "shape", "size", "strides"):
        assert inspect.isdatadescriptor(getattr(cupy.ndarray, name))
    assert cupy.cuda.Device(1).id == 1
    assert cupy.cuda.runtime.CUDARuntimeError(100).status == 100
    assert "cudaErrorNoDevice" in str(cupy.cuda.runtime.CUDARuntimeError(100))
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)
    assert callable(cupy.cuda.Stream.synchronize)


@pytest.mark.parametrize(
    "call", [("ndarray.take", 2, ["mode"]), ("ndarray.max", 1, ["initial"]), ("add", 2, ["where"])]
)
def test_what_only_numpy_accepts_is_noticed(call):
    with pytest.raises(pytest.fail.Exception, match="unexpected keyword"):
        check_call(*call)
