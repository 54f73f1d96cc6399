"""nans.py QUEUE: a Triton kernel reports its NaNs, as messages and as lines of $EMBERQ_LOG.

It runs on a GPU, or on the CPU with TRITON_INTERPRET=1.
"""

import struct
import sys

import torch
import triton
import triton.language as tl

import emberq.triton


@triton.jit
def square_roots(values, roots, count, port, log, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(values + i, mask=i < count, other=0)
    root = tl.sqrt(x)
    tl.store(roots + i, root, mask=i < count)

    emberq.triton.push(port, (i, x), mask=root != root, timeout_ns=1_000_000_000)
    emberq.triton.log(log, "nan at %d, from %g", (i, x), mask=root != root)


def main(name: str) -> None:
    device, runtime = ("cpu", "host") if triton.knobs.runtime.interpret else ("cuda", None)
    values = torch.arange(10_000.0, device=device)
    values[[7, 4242, 9999]] *= -1
    roots = torch.empty_like(values)

    with emberq.Queue(name) as queue:
        with emberq.Port(name, emberq.PUSH, runtime=runtime) as port, \
                emberq.Port(None, emberq.LOG, runtime=runtime) as log:
            square_roots[(triton.cdiv(len(values), 256),)](
                values, roots, len(values), emberq.triton.argument(port),
                emberq.triton.argument(log), BLOCK=256)
            roots.cpu()  # waits for the kernel
            port.seal()
        print(f"NaNs on {device}:", *sorted(struct.unpack("if", message) for message in queue))


if __name__ == "__main__":
    main(sys.argv[1])
