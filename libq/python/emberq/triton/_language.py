"""The seam with Triton, whose compiler and interpreter call functions in different ways."""
# mypy: disable-error-code="import"

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import triton
import triton.language as tl

from ._assembly import instructions_for

__all__ = ["tl"]

Function = TypeVar("Function", bound=Callable[..., Any])

INTERPRETED: bool = triton.knobs.runtime.interpret

_DIGEST = tl.constexpr(hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).hexdigest())


def device(function: Function) -> Function:
    """triton.jit. The interpreter runs it as it is, which spares milliseconds for each call."""
    return function if INTERPRETED else cast(Function, triton.jit(function))


def builtin(function: Function) -> Function:
    """Plain Python that emits code. The compiler passes `_semantic` or `_generator` if asked."""
    vars(function)["__triton_builtin__"] = True
    return function


def compile_time(function: Function) -> Function:
    """Plain Python that gives device code a constant. It may look at its tensors' types."""
    def call(*arguments: Any, _semantic: Any = None) -> Any:
        result = function(*map(constant, arguments))
        return result if _semantic is None else tl.constexpr(result)

    return cast(Function, builtin(call))


@device
def _sources() -> Any:
    return _DIGEST


def kernel_call(function: Function) -> Function:
    """A builtin for users' kernels.

    Triton's cache ignores builtins, and would run old code after an upgrade. It does hash the
    members of an aggregate, so this poses as one whose member stands for the package's sources.
    """
    vars(function).update(__triton_aggregate__=True, hash_attrs=[_sources])
    return builtin(function)


def constant(value: Any) -> Any:
    return value.value if isinstance(value, tl.constexpr) else value


def _check_target(options: Any) -> None:
    instructions_for(options.arch)
    if options.num_ctas != 1:
        raise ValueError("emberq needs num_ctas=1, since a barrier does not span a cluster")


class Caller:
    """The kernel that is in a `kernel_call`. The interpreter has no generator."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator
        if generator is not None:
            self._semantic = generator.semantic
            _check_target(generator.builder.options)
        elif INTERPRETED:
            self._semantic = triton.runtime.interpreter.interpreter_semantic
        else:
            raise RuntimeError("this call is for use inside a @triton.jit kernel")

    def place(self) -> tuple[str, int]:
        """The file and the line of the call."""
        if self._generator is None:
            frame = sys._getframe(2)
            return frame.f_code.co_filename, frame.f_lineno
        return (self._generator.file_name,
                self._generator.begin_line + self._generator.cur_node.lineno)

    def values(self, values: Any) -> list[Any]:
        """The members of a tuple, or one value that stands alone."""
        values = constant(values)
        is_tuple = isinstance(values, (tuple, list, tl.tuple))
        return [constant(value) for value in (values if is_tuple else [values])]

    def tensor(self, value: Any) -> tl.tensor:
        return self._semantic.to_tensor(value)

    def tensors(self, values: Iterable[Any]) -> tl.tuple:
        tensors = tuple(map(self.tensor, values))
        return tensors if self._generator is None else tl.tuple(tensors)

    def mask(self, mask: Any) -> tl.tensor:
        return self.tensor(True if constant(mask) is None else mask)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a `device` function."""
        if self._generator is None:
            return function(*arguments)
        return self._generator.call_JitFunction(function, list(arguments), {})
