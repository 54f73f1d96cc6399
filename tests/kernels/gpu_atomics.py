"""The fences, minima and maxima in the code that the GPU compilers make of probe_atomics.c."""

import re

import pytest

from kernels.gpu_assembly import THEN, count, instructions
from kernels.toolchains import INCLUDE, NVCC, PROBE, current_clang, needs_clang, needs_cuda, run

SOURCE = ("-std=c++17", "-O3", f"-I{INCLUDE}", PROBE.with_name("probe_atomics.c"))


@pytest.fixture(scope="module")
def amd(tmp_path_factory):
    probe = tmp_path_factory.mktemp("atomics") / "clang-gfx942.s"
    run(*current_clang("gfx942", 64), "-S", *SOURCE, "-o", probe)
    return probe


@pytest.fixture(scope="module")
def nvidia(tmp_path_factory):
    probe = tmp_path_factory.mktemp("atomics") / "nvcc-sm_90.ptx"
    run(NVCC, "-x", "cu", "-arch=sm_90", "-ptx", *SOURCE, "-o", probe)
    return probe


def found(probe, kernel, pattern):
    return re.findall(pattern, ";".join(instructions(probe, kernel)))


@needs_clang
def test_each_extreme_is_one_instruction_on_amd(amd):
    assert found(amd, "probe_extremes", r"_atomic_(\w+)") == [
        name + width for width in ("", "_x2") for name in ("umin", "umax", "smin", "smax")]


@needs_cuda
def test_each_extreme_is_one_instruction_on_nvidia(nvidia):
    assert found(nvidia, "probe_extremes", r"atom\.relaxed\.gpu\.(\S+)") == [
        name + width for width in ("32", "64") for name in ("min.u", "max.u", "min.s", "max.s")]


@needs_clang
@pytest.mark.parametrize("kernel, sequence, cache_operations", [
    ("probe_relaxed", [], 0),
    ("probe_acquire", ["acquire"], 1),
    ("probe_release", ["release"], 1),
    ("probe_acq_rel", ["device release", THEN, "buffer_inv sc1"], 2),
    ("probe_seq_cst", ["device release", THEN, "buffer_inv sc1"], 2),
    ("probe_in_block", [], 0)])
def test_amd_s_fences_wait_for_their_write_back(amd, kernel, sequence, cache_operations):
    assert count(amd, kernel, *sequence, THEN if sequence else "", "global_store") == 1
    assert count(amd, kernel, "buffer_") == cache_operations


@needs_cuda
@pytest.mark.parametrize("kernel, fences", [
    ("probe_relaxed", []), ("probe_acquire", ["acq_rel.sys"]), ("probe_release", ["acq_rel.sys"]),
    ("probe_acq_rel", ["acq_rel.gpu"]), ("probe_seq_cst", ["sc.gpu"]),
    ("probe_in_block", ["sc.cta"])])
def test_nvidia_s_fences_have_their_order_and_scope(nvidia, kernel, fences):
    assert found(nvidia, kernel, r"fence\.([.\w]+)") == fences
