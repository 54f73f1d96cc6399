"""Which runtime a port belongs to, and what it asks of it. A stand-in answers for the GPU."""

import re

import pytest

from kernels.toolchains import (CUDA_LIB_FOLDERS, HIPCC, INCLUDE, NVCC, PROBE, each_vendor,
                                needs_cuda, needs_hip, run)
from support.harness import BUILD, LINK_EMBERQ, ROOT

SPLIT = PROBE.parent / "split"
LIBRARIES = {"hip": ["-lamdhip64"],
             "cuda": [*(f"-Wl,-L,{folder},-rpath,{folder}" for folder in CUDA_LIB_FOLDERS),
                      "-lcudart"]}
ON_THE_GPU = "on=gpu copies=2 leaks=0 contexts=1 heap=refused\n"
ON_THE_HOST = "on=host copies=0 leaks=0 contexts=0 heap=given\n"


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """Links a program from the named parts, each of which is built once."""
    folder = tmp_path_factory.mktemp("split")
    recipes = {
        "main.o": ["c++", "-x", "c++", SPLIT / "main.c"],
        "main-with-kernel.o": ["cc", "-include", SPLIT / "kernel.c", SPLIT / "main.c"],
        "host.o": ["cc", SPLIT / "kernel.c"],
        "hip.o": [HIPCC, "-x", "hip", "--offload-arch=gfx90a", "-fPIC", "-fvisibility=hidden",
                  "-Didle=idle_on_hip", SPLIT / "kernel.c"],
        "cuda.o": [NVCC, "-x", "cu", "-arch=sm_80", "-Xcompiler=-fPIC,-fvisibility=hidden",
                   SPLIT / "kernel.c"],
    }

    def part(name):
        made = folder / name
        if made.suffix == ".so" and not made.exists():
            run("c++", "-shared", part(f"{made.stem}.o"), "-o", made)
        elif not made.exists():
            run(*recipes[name], f"-I{INCLUDE}", "-c", "-o", made)
        return made

    def program(*names, runtimes=()):
        run("c++", "-pthread", "-o", folder / "main", "-Wl,--no-as-needed", *map(part, names),
            BUILD / "obj/tests/python/stand_in.o", *LINK_EMBERQ,
            *(word for vendor in runtimes for word in LIBRARIES[vendor]))
        return folder / "main"

    return program


@each_vendor
@pytest.mark.parametrize("suffix", ["o", "so"])
def test_a_port_that_main_opens_belongs_to_the_kernel_s_runtime(daemon, link, vendor, suffix):
    program = link("main.o", f"{vendor}.{suffix}", runtimes=[vendor])
    assert daemon.run(program).stdout.decode() == ON_THE_GPU


@pytest.mark.parametrize("parts", [["main.o"], ["main.o", "host.o"]], ids=" ".join)
def test_a_program_with_no_gpu_code_gets_the_host_back_end(daemon, link, parts):
    assert daemon.run(link(*parts)).stdout.decode() == ON_THE_HOST


@each_vendor
def test_a_file_with_a_host_kernel_keeps_the_host_back_end(daemon, link, vendor):
    program = link("main-with-kernel.o", f"{vendor}.o", runtimes=[vendor])
    assert daemon.run(program).stdout.decode() == ON_THE_HOST
    program = link("main.o", "host.o", runtimes=[vendor])
    assert daemon.run(program).stdout.decode() == ON_THE_HOST


@pytest.mark.parametrize("kinds", [
    pytest.param(["host", "hip"], marks=needs_hip),
    pytest.param(["host", "cuda"], marks=needs_cuda),
    pytest.param(["hip", "cuda"], marks=[needs_hip, needs_cuda])], ids=" ".join)
def test_a_port_that_could_be_for_either_back_end_is_refused(daemon, link, kinds):
    program = link("main.o", *(f"{kind}.o" for kind in kinds), runtimes=set(kinds) - {"host"})
    assert b"several back ends" in daemon.run(program, status=1).stderr
    daemon.emberq("stat", "split", status=1)


@each_vendor
def test_a_port_for_kernels_that_the_linker_never_saw_is_refused(daemon, link, vendor):
    error = daemon.run(link("main.o", runtimes=[vendor]), status=1).stderr
    assert b"no file that hipcc or nvcc built" in error


@each_vendor
def test_a_port_on_device_1_makes_no_context_on_device_0(daemon, link, vendor):
    program = link("main.o", f"{vendor}.o", runtimes=[vendor])
    assert daemon.run(program, 1).stdout.decode() == ON_THE_GPU.replace("contexts=1", "contexts=2")
    assert b"the stand-in said no" in daemon.run(program, 2, status=1).stderr


@each_vendor
def test_without_a_device_each_program_says_so(daemon, vendor):
    if vendor in daemon.run(ROOT / "libq" / "find-gpu").stdout.decode():
        pytest.skip("this machine has such a device")
    commands = [["examples/checksum", "in", "out"], ["examples/search", "x", PROBE, "out"],
                ["examples/bfs", "-", "1", "out"], ["examples/lookup", "out", "1", "x"],
                ["tests/bench/gpu/gpu-bench"]]
    commands += [[f"tests/kernels/{source.stem}"] for source in PROBE.parent.glob("*_threads.c")]
    for program, *arguments in commands:
        error = daemon.run(f"{BUILD / program}-{vendor}", *arguments, status=1).stderr.decode()
        assert re.fullmatch(r".+: no usable GPU \(.+\); .*host back end\n", error)
    daemon.emberq("stat", "out", status=1)
