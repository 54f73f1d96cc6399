"""Ports from Python. A runtime cannot be unloaded, so each test has a process of its own."""

import ctypes.util
import os
import shutil
import sys
from pathlib import Path

import pytest

from python import binding
from support.harness import BUILD

pytestmark = pytest.mark.plain_only

PRELUDE = """
import ctypes, sys, numpy, pytest, emberq
runtime = ctypes.CDLL(sys.argv[1])
def variable(name):
    return ctypes.c_int.in_dll(runtime, name)
"""


@pytest.fixture(params=["libamdhip64.so.6", "libcudart-1a2b3c.so.12", "libcuda.so.1"])
def with_runtime(request, daemon, tmp_path):
    library = shutil.copy(BUILD / "tests" / "python" / "stand-in.so", tmp_path / request.param)
    return lambda script: daemon.run(sys.executable, "-c", PRELUDE + script, library,
                                     env=binding.ENV)


def test_a_kernel_pops_and_pushes_through_ports(daemon, with_runtime):
    with_runtime("""
with emberq.Queue("in") as source:
    source.push_records(numpy.arange(3000, dtype="u4"))
    source.seal()
with emberq.Port("in", "pop", prefetch=100) as pop, emberq.Port("out", "push", device=1) as push:
    assert (variable("allocated_on").value, variable("current_device").value) == (1, 0)
    assert push.argument.size == 1 and push.argument.tobytes() == bytes(push)
    assert runtime.run_doubling(bytes(pop), bytes(push)) == 0
assert variable("outstanding").value == 0
with pytest.raises(ValueError, match="closed"):
    bytes(push)

with emberq.Port("idle", emberq.POP) as pop, emberq.Port("out", "push") as push:
    pop.stop()
    assert runtime.run_doubling(bytes(pop), bytes(push)) == 0
""")
    output = daemon.emberq("pop", "out", "--all", "--format", "raw").stdout
    assert sorted(memoryview(output).cast("I")) == list(range(0, 6000, 2))


def test_a_failure_at_any_call_is_reported_and_leaks_nothing(with_runtime):
    with_runtime("""
for call in range(1, 9):
    variable("calls_to_fail_at").value = call
    with pytest.raises(OSError, match="the stand-in said no"):
        emberq.Port("q", emberq.PUSH)
    assert variable("outstanding").value == 0, call
with pytest.raises(OSError, match="the stand-in said no"):
    emberq.Port("q", emberq.PUSH, device=2)
with pytest.raises(ValueError, match="direction"):
    emberq.Port("q", "sideways")
variable("calls_to_fail_at").value = 9
emberq.Port("q", emberq.PUSH).close()
""")


def open_port_after(daemon, statement):
    script = f"import ctypes, emberq; {statement}; emberq.Port('q', emberq.PUSH)"
    return daemon.run(sys.executable, "-c", script, env=binding.ENV, status=1).stderr.decode()


def test_with_no_runtime_it_says_so(daemon):
    assert "has loaded no HIP or CUDA runtime" in open_port_after(daemon, "pass")


@pytest.mark.parametrize("library", [ctypes.util.find_library("amdhip64"),
                                     *map(str, Path("/usr/local/cuda/lib64").glob("libcudart.so"))])
def test_a_real_runtime_with_no_device_gives_its_own_reason(daemon, library):
    if not library or os.path.exists("/dev/kfd") or os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs a GPU runtime and no GPU")
    complaint = open_port_after(daemon, f"ctypes.CDLL({library!r})")
    assert "no usable GPU" in complaint and "undefined symbol" not in complaint
