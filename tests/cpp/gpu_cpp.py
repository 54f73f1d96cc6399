"""What <emberq/emberq.hpp> builds with, what it costs a kernel, and what it refuses."""

import re
import shutil

import pytest

from cost import sizes
from install.tools import code_blocks
from kernels.gpu_compilers import compile_with_hiprtc, compile_with_nvrtc
from kernels.gpu_runtimes import LIBRARIES
from kernels.toolchains import (INCLUDE, NVCC, attempt, current_clang, needs_clang, needs_cuda,
                                needs_hip, run)
from support.harness import BUILD, LINK_EMBERQ, ROOT

PAGE = ROOT / "docs" / "cpp.md"
PROBE = ROOT / "tests" / "cpp" / "probe.cpp"
SPLIT = PROBE.with_name("split.cpp")
STRICT = ("-Wall", "-Wextra", "-Wshadow", "-Wpedantic", "-Werror", f"-I{INCLUDE}")


def amd_costs(folder):
    run(*current_clang("gfx942", 64), "-std=c++20", "-O3", "-S", f"-I{INCLUDE}", PROBE,
        "-o", folder / "probe.s")
    return sizes.costs(folder / "probe.s")


def nvidia_costs(folder):
    report = run(NVCC, "-x", "cu", "-std=c++20", "-arch=sm_90", "-cubin", "-Xptxas=-v",
                 "-Werror=all-warnings", f"-I{INCLUDE}", PROBE, "-o", folder / "probe.cubin")
    (folder / "probe.log").write_text(report.stderr)
    return sizes.costs(folder / "probe.cubin")


@pytest.mark.parametrize("measure", [pytest.param(amd_costs, marks=needs_clang),
                                     pytest.param(nvidia_costs, marks=needs_cuda)])
def test_the_classes_cost_no_more_than_the_c_calls(tmp_path, measure):
    costs = measure(tmp_path)
    twins = {name: (costs[f"c_{name}"], costs[f"cpp_{name}"])
             for name in re.findall(r"PROBE c_(\w+)", PROBE.read_text())}

    assert len(costs) == 2 * len(twins) > 0
    assert not {name: (c, cpp) for name, (c, cpp) in twins.items()
                if cpp.registers > c.registers or cpp.stack > c.stack or cpp.shared > c.shared}


AT_RUN_TIME = b"""#include <emberq/emberq.hpp>
struct ray { float4 from; int2 pixel; };
extern "C" __global__ void typed(embq::pop_ref<ray> in, embq::push_ref<float2> out, float *sum)
{
    __shared__ uint4 memory[embq::fifo_ref<ray>::bytes(64) / 16];
    embq::fifo_ref<ray> rays(memory, 64);

    in.for_each([&](const ray &next) { return rays.push(next, 1000); });
    rays.for_each([&](ray &next) { out.push({embq::atomic_ref(*sum) += next.from.x, 0}); });
}
extern "C" __global__ void relay(embq::pop_ref<int> in, embq::call_ref<int, ray> rays)
{
    in.serve([&](int key) { ray found = {}; rays.call(key, found); return found.pixel; });
}"""


@pytest.mark.parametrize("compile_with", [pytest.param(compile_with_hiprtc, marks=needs_hip),
                                          pytest.param(compile_with_nvrtc, marks=needs_cuda)])
def test_the_device_half_compiles_at_run_time(compile_with):
    assert b"typed" in compile_with(AT_RUN_TIME, "-std=c++17")


def test_the_manual_s_example_prints_what_the_page_says(daemon, tmp_path):
    program, loop, server, caller, kernel = code_blocks(PAGE, "cpp")
    (tmp_path / "example.cpp").write_text(
        f"{program} struct task {{}}; void run(task) {{}} "
        f"void work(embq::queue<task> &tasks) {{ {loop} }} "
        f"void serve() {{ {server} }} void call() {{ {caller} }} {kernel} "
        "void launch(emberq_stream on, relay *ports) { EMBERQ_LAUNCH(on, volumes, 1, 1, ports); }")
    run(shutil.which("clang++") or "c++", "-std=c++17", *STRICT, tmp_path / "example.cpp",
        *LINK_EMBERQ, "-o", tmp_path / "example")
    promised = re.search(r"It prints:\n\n```\n(.*?)```", PAGE.read_text(), re.S)[1]
    assert daemon.run(tmp_path / "example").stdout.decode() == promised


def test_a_type_that_is_not_trivially_copyable_is_one_clear_error():
    names = ["queue", "push_port", "pop_port", "fifo", "push_ref", "pop_ref", "fifo_ref",
             "atomic_ref"]
    source = "#include <emberq/emberq.hpp>\n" + "".join(
        f"int {name} = sizeof(embq::{name}<std::string>);" for name in names)
    report = attempt("c++", "-x", "c++", "-std=c++17", f"-I{INCLUDE}", "-fsyntax-only", "-",
                     source=source).stderr
    errors = re.findall(r"error: (.*)", report)

    assert len(errors) == len(names), report
    for name, error in zip(names, errors):
        assert f"embq::{name}<T>" in error and "must be trivially copyable" in error


def test_a_reply_must_be_trivially_copyable_too():
    uses = ["(void)sizeof(embq::call_port<int, std::string>);",
            "(void)sizeof(embq::call_ref<int, std::string>);",
            'embq::queue<int>("q").call<std::string>(1);',
            "embq::held<int>().reply(std::string());",
            "embq::pop_ref<int>().serve([](int) { return std::string(); });"]
    report = attempt("c++", "-x", "c++", "-std=c++17", f"-I{INCLUDE}", "-fsyntax-only", "-",
                     source=f"#include <emberq/emberq.hpp>\nvoid f() {{ {''.join(uses)} }}").stderr
    assert len(re.findall("error: .*bytes of a reply are copied", report)) == len(uses), report


@needs_cuda
def test_each_file_of_a_program_keeps_its_own_back_end(daemon, tmp_path):
    """Without optimisation no constructor is inlined, so the linker keeps the first file's."""
    common = ("-std=c++17", f"-I{INCLUDE}", "-c", SPLIT, "-o")
    run(NVCC, "-x", "cu", "-arch=sm_90", "-DDESCRIBE=describe_other", *common, tmp_path / "gpu.o")
    run("c++", "-DDESCRIBE=describe", *common, tmp_path / "plain.o")
    run("c++", "-DDESCRIBE=describe", "-DHOST_KERNEL", *common, tmp_path / "host.o")

    def described(*files):
        run("c++", "-pthread", "-o", tmp_path / "main", *(tmp_path / name for name in files),
            BUILD / "obj/tests/python/stand_in.o", *LINK_EMBERQ, *LIBRARIES["cuda"])
        return daemon.run(tmp_path / "main").stdout.decode().splitlines()

    on_the_gpu = "port=gpu fifo=gpu cpus=no kernels=yes"
    assert described("host.o", "gpu.o") == described("gpu.o", "host.o") == [
        "port=host fifo=heap cpus=yes kernels=yes", on_the_gpu]
    assert described("plain.o", "gpu.o") == ["port=gpu fifo=heap cpus=yes kernels=no", on_the_gpu]
