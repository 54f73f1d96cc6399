"""The primitives of _machine.py on a GPU.

To Triton a scalar is one value for the whole program, but each thread has a copy. Those from
assembly can differ, and so must never decide a branch that has a barrier or an atomic in it.
"""

from __future__ import annotations

from typing import Any

from ._assembly import instructions_for
from ._language import builtin, constant, device, tl


@builtin
def _emit(name: tl.constexpr, operands: tl.tuple, types: Any, _semantic: Any = None) -> Any:
    assembly = getattr(instructions_for(_semantic.builder.options.arch), constant(name))
    return tl.inline_asm_elementwise(assembly.text, assembly.constraints + ",~{memory}", operands,
                                     types, is_pure=False, pack=1, _semantic=_semantic)


@builtin
def _is_amd(_semantic: Any = None) -> tl.constexpr:
    return tl.constexpr(_semantic.builder.options.backend_name == "hip")


@builtin
def _tick_ns(_semantic: Any = None) -> tl.constexpr:
    return tl.constexpr(instructions_for(_semantic.builder.options.arch).tick_ns)


@builtin
def _lanes(_semantic: Any = None) -> tl.constexpr:
    return tl.constexpr(_semantic.builder.options.warp_size)


@builtin
def piece_size(_semantic: Any = None) -> tl.constexpr:
    """An element for each thread."""
    return _lanes(_semantic) * _semantic.builder.options.num_warps


@builtin
def _thread(_semantic: Any = None) -> tl.tensor:
    name = "llvm.amdgcn.workitem.id.x" if _is_amd(_semantic) else "llvm.nvvm.read.ptx.sreg.tid.x"
    return tl.core.extern_elementwise("", "", [], {(): (name, tl.int32)}, is_pure=True,
                                      _semantic=_semantic)


@device
def is_leader() -> tl.tensor:
    return _thread() == 0


@device
def store(address: tl.tensor, word: tl.tensor, mask: tl.tensor) -> None:
    # Assembly runs in every thread that has an element. In a small block several do, and then store
    # the same word. Choosing one of them takes a second dimension, on which Triton's layouts fail.
    if mask.numel == 1:
        mask = mask & is_leader()
    operands = (address, word, mask.to(tl.int32))
    if _lanes() == 64:  # on AMD, the result holds a mask of lanes meanwhile
        _emit("store", operands, tl.int64)
    else:
        _emit("store", operands, tl.int32)


@device
def publish(address: tl.tensor, word: tl.tensor) -> None:
    if is_leader():
        _emit("release", (), tl.int32)
        store(address, word, tl.full((), 1, tl.int1))


@device
def flush() -> None:
    _emit("flush", (), tl.int32)
    tl.debug_barrier()


@device
def keep_in_step() -> None:
    """On AMD, Triton may run half the warps of a loop one barrier behind, unless it has this."""
    if _is_amd():
        tl.debug_barrier()


@device
def look(word_address: tl.tensor, half_address: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    word = tl.cast(0, tl.int64)
    half = tl.cast(0, tl.uint32)
    if is_leader():
        word, half = _emit("look", (word_address, half_address), (tl.int64, tl.uint32))
    return word, half


@device
def clock() -> tl.tensor:
    """Each warp reads another time, so they agree on the latest."""
    return tl.max(_emit("clock", (tl.arange(0, piece_size()),), tl.int64)) * _tick_ns()


@device
def sleep(nanoseconds: tl.tensor) -> None:
    naps = nanoseconds // 64 if _is_amd() else 1
    while naps > 0:
        _emit("nap", (nanoseconds,), tl.int32)
        naps -= 1
