"""The GPU compilers and the probes that `make test-gpu-builds` has found and built."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from support.harness import PATIENCE, ROOT

HIPCC = os.environ.get("HIPCC")
NVCC = os.environ.get("NVCC")
NVDISASM = os.environ.get("NVDISASM")
HIP_CLANG = os.environ.get("HIP_CLANG")
HIP_CLANG_FLAGS = shlex.split(os.environ.get("HIP_CLANG_FLAGS", ""))
CUDA_LIB_FOLDERS = [Path(name) for name in os.environ.get("CUDA_LIB_FOLDERS", "").split()]
PROBES = [Path(name) for name in os.environ.get("PROBES", "").split()]

INCLUDE = ROOT / "libq" / "include"
PROBE = ROOT / "tests" / "kernels" / "probe.c"

needs_hip = pytest.mark.skipif(not HIPCC, reason="hipcc is not installed")
needs_cuda = pytest.mark.skipif(not NVCC, reason="nvcc is not installed")
needs_clang = pytest.mark.skipif(not (HIPCC and HIP_CLANG), reason="clang-22 is not installed")
each_vendor = pytest.mark.parametrize("vendor", [
    pytest.param("hip", marks=needs_hip), pytest.param("cuda", marks=needs_cuda)])


def each_probe(*targets):
    """Runs a test on each probe whose target begins with one of these, or on all."""
    chosen = [probe for probe in PROBES if target_of(probe).startswith(targets or "")]
    return pytest.mark.parametrize("probe", chosen, ids=[probe.stem for probe in chosen])


def target_of(probe):
    return probe.stem.split("-")[1]


def current_clang(target, width):
    """The start of a command that compiles the device half of a HIP file."""
    return (HIP_CLANG, *HIP_CLANG_FLAGS, f"-D__AMDGCN_WAVEFRONT_SIZE={width}", "-x", "hip",
            f"--offload-arch={target}", "--cuda-device-only")


def attempt(*command, source=None):
    return subprocess.run([str(word) for word in command], input=source, capture_output=True,
                          text=True, cwd=ROOT, timeout=5 * PATIENCE)


def run(*command, source=None):
    result = attempt(*command, source=source)
    assert result.returncode == 0, result.stderr
    return result
