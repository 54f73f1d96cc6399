"""The primitives of _machine.py in Triton's interpreter, where a program is one CPU thread.

Its read-modify-writes are the CPU's, so they can stand for the atomic loads and stores it lacks.
"""

from __future__ import annotations

import time

from ._language import tl


def piece_size() -> int:
    """As with four warps, so that large blocks take the way that they take on a GPU."""
    return 128


def is_leader() -> tl.tensor:
    return tl.cast(1, tl.int1)


def store(address: tl.tensor, word: tl.tensor, mask: tl.tensor) -> None:
    tl.store(address.to(tl.pointer_type(word.dtype)), word, mask)


def publish(address: tl.tensor, word: tl.tensor) -> None:
    tl.atomic_xchg(address.to(tl.pointer_type(word.dtype)), word, sem="release")


def flush() -> None:
    pass


def keep_in_step() -> None:
    pass


def look(word_address: tl.tensor, half_address: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    half = tl.atomic_add(half_address.to(tl.pointer_type(tl.uint32)), 0, sem="relaxed")
    return tl.atomic_add(word_address.to(tl.pointer_type(tl.int64)), 0, sem="acquire"), half


def clock() -> tl.tensor:
    return tl.full((), time.monotonic_ns(), tl.int64)


def sleep(nanoseconds: tl.tensor) -> None:
    time.sleep(nanoseconds.handle.data.item() / 1e9)
