"""What each compiler says of right and wrong uses of the logging macros, and what it leaves out."""

import re
import shutil

import pytest

from kernels.gpu_compilers import Complaint, compile_with_hiprtc, compile_with_nvrtc
from kernels.toolchains import (HIPCC, INCLUDE, NVCC, PROBE, attempt, current_clang, needs_clang,
                                needs_cuda, needs_hip)

CALLS = PROBE.with_name("log_calls.c").read_text()
CLANG = shutil.which("clang")
WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Wformat=2")
STRICT = (*WARNINGS, "-Wpedantic", "-Wconversion")
FOR_AMD = (*WARNINGS, "-Wno-unused-command-line-argument", "-S")
needs_host_clang = pytest.mark.skipif(not CLANG, reason="clang is not installed")

ON_THE_HOST = [
    pytest.param(["cc", "-xc", "-std=c11", *STRICT, "-S"], id="c"),
    pytest.param(["c++", "-xc++", "-std=c++11", *STRICT, "-S"], id="c++11"),
    pytest.param(["c++", "-xc++", "-std=c++20", *STRICT, "-S"], id="c++20"),
    pytest.param([CLANG, "-xc", "-std=c11", *STRICT, "-Wno-unknown-warning-option",
                  "-Wno-c2y-extensions", "-S"], id="clang", marks=needs_host_clang)]
ON_A_GPU = [
    pytest.param([HIPCC, "-xhip", "--offload-arch=gfx90a", "--cuda-device-only", "-std=c++11",
                  *FOR_AMD], id="hipcc", marks=needs_hip),
    pytest.param([NVCC, "-x", "cu", "-arch=sm_90", "-std=c++17", "-ptx"], id="nvcc",
                 marks=needs_cuda)]
CURRENT_CLANG = pytest.param([*current_clang("gfx942", 64), "-std=c++20", *FOR_AMD], id="clang-22",
                             marks=needs_clang)
each_compiler = pytest.mark.parametrize("compiler", ON_THE_HOST + ON_A_GPU)
each_at_run_time = pytest.mark.parametrize("compile_with", [
    pytest.param(compile_with_hiprtc, marks=needs_hip),
    pytest.param(compile_with_nvrtc, marks=needs_cuda)])

WRONG = """#include <emberq/log.h>
#ifdef EMBERQ_GPU_COMPILER
__global__
#endif
void wrong(emberq_gpu log, int n)
{
    EMBERQ_LOG(log, "%%s", n);
    EMBERQ_CHECK(log, n, "%%d", 0.5);
    EMBERQ_LOG(log, "%s"%s);
    EMBERQ_LOG(log, "%s");
}""" % ("%d" * 17, ", n" * 17, "x" * 401)

# The same kernel twice, with its calls and without them.
TWINS = """
KERNEL with_calls(emberq_gpu log, int *cells)
{
    int only_logged = cells[1];

    EMBERQ_LOG(log, "residual %d %d", only_logged, ++cells[2]);
    cells[0] = EMBERQ_CHECK(log, cells[3] > 0, "residual %d", ++cells[4]);
}

KERNEL with_none(emberq_gpu log, int *cells)
{
    (void)log;
    cells[0] = cells[3] > 0;
}
"""


@pytest.fixture
def build(tmp_path):
    """Gives the compiler's complaints, and the assembly."""
    def compile_file(compiler, source, *options):
        (tmp_path / "calls.c").write_text(source)
        result = attempt(*compiler, *options, tmp_path / "calls.c", "-o", "-")
        assert result.returncode == 0 or result.stderr
        return result.stderr, result.stdout
    return compile_file


def expect_all_complaints(text):
    assert len(re.findall(r"warning.*(\[-Wformat=?]|#181-D)", text)) == 2, text
    assert "can have up to 16 arguments" in text and "can have up to 400 bytes" in text, text


def body(assembly, kernel):
    code = re.search(rf"{kernel}\w*[:(](.*?)\b(ret|s_endpgm)", assembly, re.S)[1]
    return re.findall(r"^\t([a-z].*)", code.replace(kernel, ""), re.M)


@pytest.mark.parametrize("compiler", [*ON_THE_HOST, *ON_A_GPU, CURRENT_CLANG])
def test_right_calls_draw_no_warning_in_a_debug_build(build, compiler):
    complaints, _ = build(compiler, CALLS, f"-I{INCLUDE}", "-G" if compiler[0] == NVCC else "-O0")
    assert complaints == ""


@each_at_run_time
def test_right_calls_draw_no_warning_at_run_time(compile_with):
    assert b"calls" in compile_with(CALLS.encode())


@each_compiler
def test_wrong_calls_are_told_of_even_where_the_header_is_the_system_s(build, compiler):
    expect_all_complaints(build(compiler, WRONG, "-isystem", INCLUDE)[0])


@each_at_run_time
def test_wrong_calls_are_told_of_at_run_time(compile_with):
    with pytest.raises(Complaint) as complaint:
        compile_with(WRONG.encode())
    expect_all_complaints(str(complaint.value))


@each_compiler
def test_with_no_log_nothing_is_left_but_the_condition(build, compiler):
    complaints, assembly = build(compiler, CALLS + TWINS, f"-I{INCLUDE}", "-O1", "-DEMBERQ_NO_LOG")
    assert complaints == ""
    assert body(assembly, "with_calls") == body(assembly, "with_none") != []
    assert not re.search(r"residual|emberq_(host_)?log|\$str", assembly)
