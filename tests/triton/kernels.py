"""The kernels that are both interpreted and compiled, and the package that they use."""

import triton
import triton.language as tl

from python import binding

emberq = binding.load()


@triton.jit
def push_columns(port, columns, chosen, results, timeout, BLOCK: tl.constexpr):
    """Each element's message has a field from each of the columns."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    fields = [tl.load(column + i) for column in columns]
    tl.store(results + i, emberq.triton.push(port, fields, tl.load(chosen + i), timeout))


@triton.jit
def log_columns(port, FORMAT: tl.constexpr, columns, chosen, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    emberq.triton.log(port, FORMAT, [tl.load(column + i) for column in columns],
                      mask=tl.load(chosen + i))


@triton.jit
def push_shapes(port, results):
    """Scalars, a constant, a pointer, no fields, and blocks that are spread over three axes."""
    x = tl.arange(0, 4)[:, None, None]
    y = tl.arange(0, 8)[:, None]
    z = tl.arange(0, 16)
    tl.store(results, emberq.triton.push(port, (tl.program_id(0), 2.5, results)))
    emberq.triton.push(port, tl.program_id(0) + 7, mask=tl.program_id(0) == 0)
    emberq.triton.push(port, tl.program_id(0) + 8, mask=tl.program_id(0) == 1)
    emberq.triton.push(port, ())
    emberq.triton.push(port, 9, mask=z < 2)
    tl.store(results + 1 + (x * 8 + y) * 16 + z,
             emberq.triton.push(port, (x, y, z, 1), mask=(y + z) % 3 == 0, timeout_ns=0))


@triton.jit
def log_shapes(port, pointer):
    emberq.triton.log(port, "nothing, 100%%\n")
    emberq.triton.log(port, "%s: %5.2s|%-*d|%p", ("a constant", "cut", 4, 7, pointer))
    x = tl.arange(0, 4)[:, None]
    y = tl.arange(0, 64)
    emberq.triton.log(port, "%d %d", (x, y), mask=(x == 3) & (y == 5))
