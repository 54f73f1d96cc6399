"""A port that is refused for the way its program was built says so, and blames no driver."""

import pytest

from install.tools import INCLUDE, run
from support.harness import LINK_EMBERQ

pytestmark = pytest.mark.plain_only

MAIN = """
#include <emberq/gpu.h>

int main(int argc, char **argv)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port;

    options.device = EMBERQ_DEVICE(atoi(argv[argc - 1]));
    if (emberq_port_open(&port, "q", EMBERQ_PUSH, &options) != -ENODEV)
        return 1;
    puts(emberq_error());
}
"""

# What files from a GPU's compiler leave for the linker, with a runtime that finds no device.
RUNTIME = """
#include <emberq/port.h>

static const char *allocate(void *context, int device, size_t size, uint64_t *address)
{
    return "it is unplugged";
}

static const emberq_runtime runtime = {.allocate = allocate};
"""
CUDA = "const emberq_runtime *emberq_private_cuda_runtime(void) { return &runtime; }\n"
HIP = CUDA.replace("cuda", "hip")


@pytest.mark.parametrize("library, vendors, device, words", [
    ("other", CUDA + HIP, 0, "several back ends; open each port in a file that has its kernel"),
    ("cudart", "", 0, "is linked to it; open the port in such a file"),
    ("other", "", 1, "only device 0; use that, or build with hipcc or nvcc"),
    ("other", CUDA, 1, "it is unplugged; check the driver, or build for the host back end"),
], ids=["mixed", "unseen", "second device", "broken"])
def test_each_failure_has_its_own_remedy(daemon, tmp_path, library, vendors, device, words):
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "runtime.c").write_text(RUNTIME + vendors)
    shared = tmp_path / f"lib{library}.so"
    run("cc", f"-I{INCLUDE}", "-shared", "-fPIC", "-o", shared, tmp_path / "runtime.c")
    run("cc", f"-I{INCLUDE}", "-o", "main", "main.c", "-Wl,--no-as-needed", shared, *LINK_EMBERQ,
        cwd=tmp_path)
    error = daemon.run(tmp_path / "main", device).stdout.decode()
    assert error.endswith(f"{words}\n")
    assert error.startswith("no usable GPU: ") == ("driver" in words)
