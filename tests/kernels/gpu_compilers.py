"""Which compilers and flags the headers build with, and what they refuse."""

import ctypes
import ctypes.util

import pytest

from kernels.toolchains import (CUDA_HOME, HIP_CLANG, INCLUDE, PROBE, PROBES, needs_clang,
                                needs_cuda, needs_hip, run)


def compile_at_run_time(library, prefix, option, product):
    """NVRTC and hipRTC have the same calls. Neither needs a device once it is given a target."""
    program = ctypes.c_void_p()
    options = (ctypes.c_char_p * 2)(f"-I{INCLUDE}".encode(), option.encode())

    def fetch(what):
        size = ctypes.c_size_t()
        library[f"{prefix}Get{what}Size"](program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        library[f"{prefix}Get{what}"](program, text)
        return text.raw.rstrip(b"\0")

    assert library[f"{prefix}CreateProgram"](ctypes.byref(program), PROBE.read_bytes(), b"probe.cu",
                                             0, None, None) == 0
    status = library[f"{prefix}CompileProgram"](program, len(options), options)
    assert (status, fetch("ProgramLog").decode()) == (0, "")
    return fetch(product)


@needs_cuda
def test_nvrtc_compiles_the_device_half_with_no_system_header():
    found = sorted(CUDA_HOME.glob("lib*/libnvrtc.so*"))
    if not found:
        pytest.skip("this CUDA toolkit has no NVRTC")
    for builtins in CUDA_HOME.glob("lib*/libnvrtc-builtins.so"):
        ctypes.CDLL(str(builtins))
    ptx = compile_at_run_time(ctypes.CDLL(str(found[0])), "nvrtc", "--gpu-architecture=compute_80",
                              "PTX")
    assert b".entry probe_push(" in ptx and b"release.sys" in ptx


@needs_hip
def test_hiprtc_compiles_the_device_half():
    found = ctypes.util.find_library("hiprtc") or ctypes.util.find_library("amdhip64")
    if not found:
        pytest.skip("the loader does not find hipRTC")
    code = compile_at_run_time(ctypes.CDLL(found), "hiprtc", "--offload-arch=gfx90a", "Code")
    assert code.startswith(b"\x7fELF") and b"gfx90a" in code and b"probe_push.kd" in code


def default_targets(tmp_path, target, variable, compiler):
    """What make would pass to this compiler on a machine with no GPU."""
    script = tmp_path / "compiler"
    script.write_text(f"#!/bin/sh\n{compiler}\n")
    script.chmod(0o755)
    plan = run("env", "-u", "MAKEFLAGS", "-u", "HIP_ARCHS", "-u", "CUDA_ARCHS", "make", "-n",
               target, "FOUND_GPU=", f"BUILD={tmp_path}", f"{variable}={script}").stdout
    return {word.split("=")[-1] for word in plan.split() if "arch=" in word}


@needs_clang
def test_make_hip_asks_a_current_compiler_for_targets_that_it_has(tmp_path):
    targets = default_targets(tmp_path, "hip", "HIPCC", f'exec {HIP_CLANG} -nogpulib "$@"')
    assert targets == {"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"}


@pytest.mark.parametrize("known, wanted", [
    ("sm_70 sm_80 sm_86", {"sm_80"}),
    ("sm_75 sm_80 sm_90 sm_100 sm_103 sm_120", {"sm_80", "sm_90", "sm_100", "sm_120"})])
def test_make_cuda_asks_a_compiler_for_targets_that_it_has(tmp_path, known, wanted):
    assert default_targets(tmp_path, "cuda", "NVCC", f"printf '%s\\n' {known}") == wanted


@needs_clang
def test_old_and_current_amd_compilers_are_both_probed():
    assert {"hipcc-gfx90a", "hipcc-gfx1030", "clang-gfx942", "clang-gfx950", "clang-gfx1100",
            "clang-gfx1201"} <= {probe.stem for probe in PROBES}
