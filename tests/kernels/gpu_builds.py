"""What the GPU compilers make of the device code, as far as that can be told without a GPU.

`make test-gpu-builds` compiles and links the programs, and then runs this.
"""

import ctypes
import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, PATIENCE, ROOT

HIPCC = os.environ.get("HIPCC")
NVCC = os.environ.get("NVCC")
INCLUDE = ROOT / "libq" / "include"
PROBE = ROOT / "tests" / "kernels" / "probe.c"

needs_hip = pytest.mark.skipif(not HIPCC, reason="hipcc is not installed")
needs_cuda = pytest.mark.skipif(not NVCC, reason="nvcc is not installed")

# Instructions are joined by ";". Arithmetic may come between those of a sequence, but no access.
THEN = r"[^;]*;(?:(?:v_|s_(?!cbranch|branch))[^;]*;)*"
STORE = r"(?:flat|global)_store_dwordx2"
LOAD = r"(?:flat|global)_load_dwordx2"
DRAINED = r"s_waitcnt vmcnt\(0\)"

# The system-scope sequences of LLVM's AMDGPU memory model and of PTX.
TARGETS = {
    "gfx90a": {
        "release": rf"buffer_wbl2{THEN}{DRAINED}{THEN}{STORE}",
        "acquire": rf"{LOAD}[^;]* glc{THEN}{DRAINED}{THEN}buffer_invl2{THEN}buffer_wbinvl1_vol",
    },
    "gfx940": {
        "release": rf"buffer_wbl2 sc0 sc1{THEN}{DRAINED}{THEN}{STORE}[^;]* sc0 sc1",
        "acquire": rf"{LOAD}[^;]* sc0 sc1{THEN}{DRAINED}{THEN}buffer_inv sc0 sc1",
    },
    "gfx1030": {
        "release": rf"{DRAINED}{THEN}s_waitcnt_vscnt null, 0x0{THEN}{STORE}",
        "acquire": rf"{LOAD}[^;]* glc dlc{THEN}{DRAINED}{THEN}buffer_gl0_inv{THEN}buffer_gl1_inv",
    },
    "sm_80": {"release": r"st\.release\.sys\.u64", "acquire": r"ld\.acquire\.sys\.u64"},
    "sm_90": {"release": r"st\.release\.sys\.u64", "acquire": r"ld\.acquire\.sys\.u64"},
}
every_target = pytest.mark.parametrize("target", [
    pytest.param(name, marks=needs_cuda if name.startswith("sm_") else needs_hip)
    for name in TARGETS])


@functools.cache
def assembly(target):
    if target.startswith("sm_"):
        command = [NVCC, "-x", "cu", f"-arch={target}", "-ptx"]
    else:
        command = [HIPCC, "-x", "hip", f"--offload-arch={target}", "--cuda-device-only", "-S"]
    output = BUILD / "tests" / "kernels" / f"probe-{target}.s"
    result = subprocess.run([*command, f"-I{INCLUDE}", PROBE, "-o", output], capture_output=True,
                            text=True, timeout=5 * PATIENCE)
    assert result.returncode == 0, result.stderr
    return output.read_text()


def instructions(text, kernel):
    body = re.search(rf"^{kernel}:.*?^\.Lfunc_end|\.entry {kernel}\(.*?^}}", text, re.S | re.M)
    lines = (line.split(";")[0].strip() for line in body[0].splitlines())
    return ";".join(line for line in lines if line)


def count(target, kernel, pattern):
    pattern = TARGETS[target].get(pattern, pattern)
    return len(re.findall(pattern, instructions(assembly(target), kernel)))


@every_target
def test_a_push_acquires_freed_and_publishes_with_one_release(target):
    assert count(target, "probe_push", "release") == 1
    assert count(target, "probe_push", "acquire") >= 1
    assert count(target, "probe_push", r"flat_store_dwordx4|st\.v2\.u64") >= 2


@every_target
def test_a_pop_acquires_its_entry_and_releases_its_mark(target):
    assert count(target, "probe_acquire", "acquire") >= 3
    assert count(target, "probe_pop", "acquire") >= 3
    assert count(target, "probe_pop", "release") >= 1
    assert count(target, "probe_ack", "release") == 1


@every_target
def test_a_counter_polls_relaxed_and_acquires_once(target):
    assert count(target, "probe_counter", "acquire") == 1
    assert count(target, "probe_counter", "release") == 1


@every_target
def test_a_wave_increments_with_one_unfenced_atomic(target):
    assert count(target, "probe_increment", r"_atomic_add |atom\.") == 1
    assert count(target, "probe_increment", r"buffer_(wb|inv|gl)|fence|membar") == 0


@pytest.mark.parametrize("target", [
    pytest.param("gfx940", marks=needs_hip), pytest.param("sm_90", marks=needs_cuda)])
def test_no_read_modify_write_has_system_scope(target):
    """These two targets spell the scope into the instruction."""
    for kernel in ("probe_push", "probe_pop", "probe_acquire"):
        assert count(target, kernel, r"_atomic_|atom\.") > 0
        assert count(target, kernel, r"_atomic_[^;]* sc1|atom\.\w+\.sys") == 0


@needs_cuda
def test_nvidia_reads_the_mask_once_per_call():
    for kernel in ("probe_push", "probe_pop", "probe_acquire", "probe_increment"):
        assert count("sm_90", kernel, "activemask") == 1


@needs_cuda
def test_nvrtc_compiles_the_device_half_with_no_system_header():
    home = Path(NVCC).resolve().parents[1]
    found = sorted(home.glob("lib*/libnvrtc.so*"))
    if not found:
        pytest.skip("this CUDA toolkit has no NVRTC")
    for builtins in home.glob("lib*/libnvrtc-builtins.so"):
        ctypes.CDLL(str(builtins))
    nvrtc = ctypes.CDLL(str(found[0]))
    program = ctypes.c_void_p()
    options = (ctypes.c_char_p * 2)(f"-I{INCLUDE}".encode(), b"--gpu-architecture=compute_80")

    def fetch(what):
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), PROBE.read_bytes(), b"probe.cu", 0,
                                    None, None) == 0
    status = nvrtc.nvrtcCompileProgram(program, len(options), options)
    assert (status, fetch("ProgramLog")) == (0, "")
    assert "st.release.sys" in instructions(fetch("PTX"), "probe_push")


@needs_hip
def test_the_device_half_includes_no_system_header_under_hiprtc():
    """hipRTC itself needs a device, so this preprocesses as it does."""
    result = subprocess.run(
        ["cc", "-M", "-nostdinc", "-x", "c", f"-I{INCLUDE}", "-D__HIP__", "-D__HIPCC_RTC__",
         "-D__HIP_DEVICE_COMPILE__", PROBE], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "amd.h" in result.stdout and "port.h" not in result.stdout


@pytest.mark.parametrize("kind", [
    pytest.param("hip", marks=needs_hip), pytest.param("cuda", marks=needs_cuda)])
def test_without_a_device_each_program_says_so(daemon, kind):
    if kind in daemon.run(ROOT / "docs" / "examples" / "find-gpu").stdout.decode():
        pytest.skip("this machine has such a device")
    commands = [["examples/checksum", "in", "out"], ["examples/search", "x", PROBE, "out"],
                ["tests/bench/gpu/gpu-bench"]]
    commands += [[f"tests/kernels/{source.stem}"] for source in PROBE.parent.glob("*_threads.c")]
    for program, *arguments in commands:
        error = daemon.run(f"{BUILD / program}-{kind}", *arguments, status=1).stderr.decode()
        assert re.fullmatch(r".+: no usable GPU \(.+\); .*host back end\n", error)
    daemon.emberq("stat", "out", status=1)
