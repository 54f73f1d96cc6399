"""Pushing and logging from Triton kernels, on NVIDIA, on AMD and in Triton's interpreter.

    @triton.jit
    def check(values, port, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        x = tl.load(values + i)
        emberq.triton.push(port, (i, x), mask=x != x)

    check[grid](values, emberq.triton.argument(port), BLOCK=1024)
"""

from __future__ import annotations

from typing import Any

from . import _argument, _format, _log, _push
from .._port import CALL, Port
from ._language import INTERPRETED, Caller, constant, kernel_call

__all__ = ["argument", "log", "push"]


def argument(port: Port) -> tuple[int, ...]:
    """The port as a kernel's argument. It serves any number of launches, until the port closes."""
    if not isinstance(port, Port):
        raise TypeError(f"a kernel needs an emberq.Port, not {port!r}")
    if port._direction == CALL:
        raise ValueError("a Triton kernel cannot make calls; push to a plain queue, or call from a "
                         "CuPy or PyTorch kernel")
    words = bytes(port)
    is_off = port.name is None
    if port._is_on_host != INTERPRETED and not is_off:
        raise ValueError("Triton's interpreter needs a port with runtime='host'" if INTERPRETED else
                         "a port with runtime='host' needs TRITON_INTERPRET=1")
    return _argument.encode(words)


@kernel_call
def push(port: Any, fields: Any, mask: Any = None, timeout_ns: Any = None,
         _generator: Any = None) -> Any:
    """Pushes the C struct of `fields` for each element where `mask` holds.

    Returns 0 or -errno for each element. A timeout of 0 tries once, and None or a negative one
    waits for ever.
    """
    caller = Caller(_generator)
    timeout = caller.tensor(-1 if constant(timeout_ns) is None else timeout_ns)
    if timeout.type.is_block() or not timeout.dtype.is_int():
        raise TypeError(f"timeout_ns must be one integer, not {timeout.type}")
    return caller.run(_push.push, _argument.checked(port), caller.tensors(caller.values(fields)),
                      caller.mask(mask), timeout)


@kernel_call
def log(port: Any, format: Any, arguments: Any = (), mask: Any = None,
        _generator: Any = None) -> None:
    """Writes a line, as printf would, for each element where `mask` holds. It never waits."""
    caller = Caller(_generator)
    line = _format.Line(constant(format), caller.values(arguments), caller.tensor)
    site = line.site(*caller.place())
    caller.run(_log.log, _argument.checked(port), caller.tensors(line.words), caller.mask(mask),
               line.kinds, site.key, site.about, caller.tensors(site.text))
