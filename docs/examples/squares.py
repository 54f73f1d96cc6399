"""squares.py QUEUE: a CuPy kernel pushes a struct from each thread, and Python reads them."""

import sys

import cupy
import numpy

import emberq

SOURCE = r"""
#include <emberq/gpu.h>

extern "C" __global__ void squares(emberq_gpu queue)
{
    struct { unsigned id, square; } result;

    result.id = blockIdx.x * blockDim.x + threadIdx.x;
    result.square = result.id * result.id;
    emberq_gpu_push(queue, &result, sizeof result, 10000000000L);
}
"""


def main(name: str) -> None:
    kernel = cupy.RawKernel(SOURCE, "squares", options=emberq.compiler_options())
    results = numpy.empty(64 * 128, dtype=[("id", "u4"), ("square", "u4")])
    cupy.zeros(1)  # loads the GPU's runtime, which the port uses

    with emberq.Queue(name) as queue, emberq.Port(name, emberq.PUSH) as port:
        kernel((64,), (128,), (port.argument,))
        try:
            done = 0
            while done < len(results):
                done += queue.pop_records(results[done:], timeout=10)
        finally:
            port.stop()
            cupy.cuda.Device().synchronize()

    print(len(set(results["id"])), "threads,", (results["square"] == results["id"] ** 2).sum(),
          "right")


if __name__ == "__main__":
    main(sys.argv[1])
