"""Which compilers and flags the headers build with, and what they refuse."""

import ctypes
import ctypes.util
import re
from pathlib import Path

import pytest

from cost import sizes
from install.tools import make
from kernels.toolchains import (CUDA_LIB_FOLDERS, HIP_CLANG, HIPCC, INCLUDE, NVCC, PROBE, PROBES,
                                attempt, current_clang, needs_clang, needs_cuda, needs_hip, run)


class Complaint(Exception):
    """A run-time compiler's warnings and errors."""


def compile_at_run_time(library, prefix, product, source, *flags):
    """NVRTC and hipRTC have the same calls. Neither needs a device once it is given a target."""
    program = ctypes.c_void_p()
    options = (ctypes.c_char_p * (1 + len(flags)))(*map(str.encode, [f"-I{INCLUDE}", *flags]))

    def fetch(what):
        size = ctypes.c_size_t()
        library[f"{prefix}Get{what}Size"](program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        library[f"{prefix}Get{what}"](program, text)
        return text.raw.rstrip(b"\0")

    assert library[f"{prefix}CreateProgram"](ctypes.byref(program), source, b"probe.cu",
                                             0, None, None) == 0
    status = library[f"{prefix}CompileProgram"](program, len(options), options)
    if status or fetch("ProgramLog"):
        raise Complaint(fetch("ProgramLog").decode())
    return fetch(product)


def compile_with_nvrtc(source, *options):
    found = sorted(path for folder in CUDA_LIB_FOLDERS for path in folder.glob("libnvrtc.so*"))
    if not found:
        pytest.skip("this CUDA toolkit has no NVRTC")
    for builtins in found[0].parent.glob("libnvrtc-builtins.so"):
        ctypes.CDLL(str(builtins))
    return compile_at_run_time(ctypes.CDLL(str(found[0])), "nvrtc", "PTX", source,
                               "--gpu-architecture=compute_80", *options)


def compile_with_hiprtc(source, *options):
    found = ctypes.util.find_library("hiprtc") or ctypes.util.find_library("amdhip64")
    if not found:
        pytest.skip("the loader does not find hipRTC")
    return compile_at_run_time(ctypes.CDLL(found), "hiprtc", "Code", source,
                               "--offload-arch=gfx90a", *options)


@needs_cuda
def test_nvrtc_compiles_the_device_half_with_no_system_header():
    ptx = compile_with_nvrtc(PROBE.read_bytes())
    assert b".entry probe_push(" in ptx and b"release.sys" in ptx


@needs_hip
def test_hiprtc_compiles_the_device_half():
    code = compile_with_hiprtc(PROBE.read_bytes())
    assert code.startswith(b"\x7fELF") and b"gfx90a" in code and b"probe_push.kd" in code


def make_with_script(tmp_path, variable, command, *arguments):
    """What make prints on a machine with no GPU, where a compiler is a script of this command."""
    script = tmp_path / "compiler"
    script.write_text(f"#!/bin/sh\n{command}\n")
    script.chmod(0o755)
    return make("--no-print-directory", *arguments, "FOUND_GPU=", f"BUILD={tmp_path}",
                f"{variable}={script}")


def default_targets(tmp_path, target, variable, compiler):
    plan = make_with_script(tmp_path, variable, compiler, "-n", target)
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


def behind_a_wrapper(tmp_path, variable, compiler, wanted):
    """The words of a make variable, where the compiler is run by a script far from its toolkit."""
    return make_with_script(tmp_path, variable, f'exec {compiler} "$@"',
                            f"--eval=show: ; @echo $({wanted})", "show").split()


@needs_cuda
def test_the_cuda_runtime_is_found_behind_a_wrapper(tmp_path):
    folders = behind_a_wrapper(tmp_path, "NVCC", NVCC, "CUDA_LIB_FOLDERS")
    assert any(Path(folder, "libcudart.so").exists() for folder in folders)


@pytest.mark.parametrize("wanted, name", [("NVDISASM", "bin/nvdisasm"),
                                          ("CUDA_LICENCE", "EULA.txt")])
def test_a_cuda_toolkit_s_files_are_found_where_nvcc_says_that_it_is(tmp_path, wanted, name):
    toolkit = tmp_path / "toolkit"
    (toolkit / "bin").mkdir(parents=True)
    (toolkit / name).touch(0o755)
    found = behind_a_wrapper(tmp_path, "NVCC", f"printf '%s\\n' '#$ _HERE_={toolkit}/bin'", wanted)
    assert [Path(word).resolve() for word in found] == [toolkit / name]


@needs_hip
def test_the_hip_headers_are_found_behind_a_wrapper(tmp_path):
    flags = " ".join(behind_a_wrapper(tmp_path, "HIPCC", HIPCC, "HIP_CLANG_FLAGS"))
    assert Path(re.search(r"--rocm-path=(\S+)", flags)[1], "include/hip/hip_runtime.h").exists()


@needs_clang
def test_old_and_current_amd_compilers_are_both_probed():
    assert {"hipcc-gfx90a", "hipcc-gfx1030", "clang-gfx942", "clang-gfx950", "clang-gfx1100",
            "clang-gfx1201"} <= {probe.stem for probe in PROBES}


@needs_hip
def test_hipcc_builds_without_optimisation_at_a_sane_size():
    assembly = run(HIPCC, "-x", "hip", "--offload-arch=gfx90a", "--cuda-device-only", "-O0", "-S",
                   f"-I{INCLUDE}", PROBE, "-o", "-").stdout
    assert 0 < sum(map(int, re.findall(r"codeLenInByte = (\d+)", assembly))) < 1 << 20
    assert max(map(int, re.findall(r"\.private_segment_fixed_size: (\d+)", assembly))) <= 32 << 10


@needs_cuda
def test_nvcc_builds_for_its_debugger_at_a_sane_size(tmp_path):
    cubin = tmp_path / "debug.cubin"
    report = run(NVCC, "-x", "cu", "-arch=sm_90", "-G", "-cubin", "-Xptxas=-v", f"-I{INCLUDE}",
                 PROBE, "-o", cubin).stderr
    sections = sizes.section_sizes(cubin.read_bytes())
    code = {name: size for name, size in sections.items() if name.startswith(".text")}
    of_calls = sum(size for name, size in code.items()
                   if re.search(r"probe_(call|reply)|emberq_(ask_|call_among|reply_)", name))
    assert 0 < of_calls < 160 << 10 and 0 < sum(code.values()) - of_calls < 1 << 20
    assert max(map(int, re.findall(r"Used (\d+) registers", report))) <= 128


def compile_for(target, width, *options, source):
    return attempt(*current_clang(target, width), "-O2", f"-I{INCLUDE}", *options, "-", "-o", "-",
                   source=source)


@needs_clang
def test_a_wave_of_64_on_rdna_never_shuffles_with_a_permute():
    """A permute stays within 32 lanes there."""
    source = """#include <emberq/wave.h>
        __global__ void shuffle(emberq_u64 *words) {
            words[threadIdx.x] = emberq_wave_shuffle(~0UL, words[threadIdx.x], 63 - threadIdx.x);
        }"""
    assert "ds_bpermute" in compile_for("gfx1100", 32, "-S", source=source).stdout
    wide = compile_for("gfx1100", 64, "-S", "-mwavefrontsize64", source=source)
    assert wide.returncode == 0, wide.stderr
    assert "v_readlane" in wide.stdout and "ds_bpermute" not in wide.stdout


@needs_clang
def test_a_current_clang_gets_no_deprecated_atomic():
    source = "#include <hip/hip_runtime.h>\nOURS\n#include <emberq/gpu.h>\n"
    ours = compile_for("gfx942", 64, "-E", source=source).stdout.split("\nOURS\n")[1]
    assert "__scoped_atomic_load_n" in ours and "__hip_atomic_" not in ours


ATOMICS = {"load": "word", "store": "word, 1", "add": "word, 1", "cas": "word, 0, 1"}


def atomics_on(language, word_type, names, *options):
    calls = "".join(f"emberq_atomic_{name}({ATOMICS[name]}, EMBERQ_RELAXED, EMBERQ_SCOPE_DEVICE);"
                    for name in names)
    source = f"""#include <stdint.h>
        #include <emberq/atomic.h>
        void use({word_type} *word) {{ {calls} }}
        void use_local(void) {{ {word_type} local = 0; {calls.replace("word", "&local")} }}"""
    return attempt("cc", "-x", language, f"-I{INCLUDE}", *options, "-c", "-", "-o", "/dev/null",
                   source=source)


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("word_type", ["uint32_t", "int32_t", "uint64_t"])
def test_atomics_on_integers_draw_no_warning_without_optimisation(language, word_type):
    for options in [], ["-Wall", "-Wextra"]:
        result = atomics_on(language, word_type, ATOMICS, *options)
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("word_type", ["float", "double", "char *", "uint16_t"])
def test_atomics_on_anything_else_do_not_compile(language, word_type):
    for name in ATOMICS:
        assert "error" in atomics_on(language, word_type, [name]).stderr, name


def value_calls_on(language, calls, argument):
    source = f"""#include <emberq/gpu.h>
        int use(emberq_gpu queue, emberq *handle) {{
            int array[2] = {{1, 2}};
            int *const pointer = array;
            (void)pointer;
            (void)queue, (void)handle;
            return {calls[0]}_push_value({calls[1]}, {argument}, 0) +
                   {calls[0]}_pop_value({calls[1]}, {argument}, 0);
        }}"""
    return attempt("cc", "-x", language, f"-I{INCLUDE}", "-Wall", "-Wextra", "-Wpedantic",
                   "-Wconversion", "-fsyntax-only", "-", source=source)


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("calls", [("emberq_gpu", "queue"), ("emberq", "handle")])
def test_an_array_is_a_value_only_by_its_address(language, calls):
    for argument in "&array", "&array[1]", "pointer", "array + 1":
        result = value_calls_on(language, calls, argument)
        assert (result.returncode, result.stderr) == (0, "")
    result = value_calls_on(language, calls, "array")
    assert result.returncode and "pass &array" in result.stderr
