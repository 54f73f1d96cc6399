"""The code in docs/kernels.md, docs/log.md and docs/fifo.md builds as it stands there."""

import pytest

from install.tools import code_blocks
from kernels.toolchains import HIPCC, INCLUDE, NVCC, needs_cuda, needs_hip, run
from support.harness import LINK_EMBERQ, ROOT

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


A_WAVE_AT_A_MISFIT = """
void run(struct task task) { (void)task; }
EMBERQ_KERNEL(wave, emberq_gpu, queue) { consume(queue, EMBERQ_FOREVER); }
int main(void)
{
    emberq_port *port;
    emberq_stream stream;

    if (emberq_port_open(&port, "tasks", EMBERQ_POP, NULL) || emberq_stream_create(&stream))
        return 1;
    emberq_gpu queue = emberq_port_gpu(port);
    int failed = EMBERQ_LAUNCH(stream, wave, 1, 32, &queue) || emberq_stream_wait(stream);

    emberq_port_close(port);
    return failed;
}
"""


def test_the_loop_around_a_pop_ends_at_a_message_that_does_not_fit(daemon, tmp_path):
    [loop] = [block for block in code_blocks(PAGE, "c") if "emberq_wave_ballot" in block]
    (tmp_path / "loop.c").write_text(AROUND_A_LOOP % loop + A_WAVE_AT_A_MISFIT)
    run("cc", f"-I{INCLUDE}", tmp_path / "loop.c", *LINK_EMBERQ, "-o", tmp_path / "loop")
    daemon.emberq("push", "tasks", "fits", "too long")
    daemon.run(tmp_path / "loop")
    assert daemon.emberq("pop", "tasks", "--all").stdout == b"too long\n"


each_vendor = pytest.mark.parametrize("vendor, compiler", [
    pytest.param("cuda", [NVCC, "-arch=sm_90"], marks=needs_cuda),
    pytest.param("hip", [HIPCC, "--offload-arch=gfx90a", "-x", "hip"], marks=needs_hip)])


@each_vendor
@pytest.mark.parametrize("page, words", [(PAGE, b"findings"),
                                         (PAGE.with_name("log.md"), b"index < count")])
def test_the_recipes_for_an_existing_program_compile(tmp_path, vendor, compiler, page, words):
    [program] = code_blocks(page, "cpp")
    (tmp_path / "scale.cu").write_text(program.replace("cuda", vendor))
    run(*compiler, f"-I{INCLUDE}", "-c", "-o", tmp_path / "scale.o", tmp_path / "scale.cu")
    assert words in (tmp_path / "scale.o").read_bytes()


@each_vendor
def test_the_fifo_s_program_links_with_no_library(tmp_path, vendor, compiler):
    [program] = code_blocks(ROOT / "docs" / "fifo.md", "cpp")
    (tmp_path / "stairs.cu").write_text(program.replace("cuda", vendor))
    run(*compiler, f"-I{INCLUDE}", "-o", tmp_path / "stairs", tmp_path / "stairs.cu")
    assert b"climb" in (tmp_path / "stairs").read_bytes()
