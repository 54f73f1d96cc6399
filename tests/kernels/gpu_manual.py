"""The code in docs/kernels.md builds as it stands there."""

import pytest

from install.tools import code_blocks
from kernels.toolchains import HIPCC, INCLUDE, NVCC, needs_cuda, needs_hip, run
from support.harness import ROOT

PAGE = ROOT / "docs" / "kernels.md"

AROUND_A_LOOP = """
#include <emberq/gpu.h>
struct task { int number; };
void run(struct task task);
void handle(const void *data, unsigned size);
void consume(emberq_gpu queue, long timeout_ns) { %s }
"""


def test_the_loops_compile(tmp_path):
    loops = [block for block in code_blocks(PAGE, "c") if "int result;" in block]
    assert len(loops) == 2
    for loop in loops:
        (tmp_path / "loop.c").write_text(AROUND_A_LOOP % loop)
        run("cc", "-Wall", "-Werror", "-O2", f"-I{INCLUDE}", "-c", "-o", tmp_path / "loop.o",
            tmp_path / "loop.c")


@pytest.mark.parametrize("vendor, compiler", [
    pytest.param("cuda", [NVCC, "-arch=sm_90"], marks=needs_cuda),
    pytest.param("hip", [HIPCC, "--offload-arch=gfx90a", "-x", "hip"], marks=needs_hip)])
def test_the_recipe_for_an_existing_program_compiles(tmp_path, vendor, compiler):
    [program] = code_blocks(PAGE, "cpp")
    (tmp_path / "scale.cu").write_text(program.replace("cuda", vendor))
    run(*compiler, f"-I{INCLUDE}", "-c", "-o", tmp_path / "scale.o", tmp_path / "scale.cu")
    assert b"findings" in (tmp_path / "scale.o").read_bytes()
