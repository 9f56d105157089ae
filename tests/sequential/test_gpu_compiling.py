"""The CUDA kernels compile. That needs the extra `cuda`, which `.ci/floors` installs, but no device."""

import sys
from importlib import import_module
from types import SimpleNamespace

import pytest
from numba import int16, int32, int64, types, uint64

pytest.importorskip("numba_cuda")

CAPABILITY = (9, 0)
SHARED = (types.Tuple((uint64[:, ::1], *[int64[::1]] * 3, int64)), int64, types.UniTuple(int64, 3))
OWN = {
    "_clauses": (int32[:, ::1], int64[:, ::1]),
    "_triples": (types.Tuple((uint64[:, ::1], int16[::1], int16[:, ::1])), int64, int64),
}


@pytest.mark.parametrize("name", OWN)
def test_a_kernel_compiles_to_integer_code(name, monkeypatch):
    cuda, device = import_module("numba.cuda"), SimpleNamespace(compute_capability=CAPABILITY, id=0)
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr(import_module("numba.cuda.dispatcher"), "get_current_device", lambda: device)
    kernel = getattr(import_module("stream_acq.sequential.gpu"), name)
    del sys.modules["stream_acq.sequential.gpu"]
    code, _ = cuda.compile_ptx(kernel.py_func, types.void(*SHARED, *OWN[name], int64[::1]), cc=CAPABILITY)
    assert "popc" in code and "f64" not in code
