"""NVIDIA's own compiler turns the source into machine code, which needs no card."""

import re

import pytest
from cuda_emulator import kernel_names

from skdeepstream._kernels.cuda.launch import read_source

nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason='needs pip install ".[test-cuda]"')


def compile_for(architecture, source):
    """The PTX and the log, or None and the log. The first two options are those that CuPy sets."""
    options = ["--std=c++17", "-ftz=true", f"-arch={architecture}", "--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        return None, log.decode()
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    nvrtc.nvrtcGetPTX(program, ptx)
    return ptx.decode(), log.decode()


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_every_kernel_compiles_cleanly(architecture):
    source = read_source()
    ptx, log = compile_for(architecture, source)
    assert ptx, log
    assert "warning" not in log
    compiled = re.findall(rf"Compiling entry function '(\w+)' for '{architecture}'", log)
    assert sorted(compiled) == sorted(kernel_names(source))
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"}
    assert not re.search(r"^\s*(atom|red)\.", ptx, re.M), "atomics would add in any order"
    for name, body in re.findall(r"\.entry (\w+)(.*?)\n}", ptx, re.S):
        assert (".f64" in body) == name.startswith("ramps"), "most cards are slow in float64"


def test_a_broken_kernel_does_not_compile():
    ptx, log = compile_for("sm_75", read_source() + "BY_VALUE broken() { missing(); }")
    assert ptx is None
    assert "missing" in log
