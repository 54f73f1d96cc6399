"""A port as a kernel's argument: the ten words of `emberq_gpu`, in detail/layout.h."""

from __future__ import annotations

import struct
from typing import Any

from ._language import device, tl

HEADER, DATA, STATE, LEVEL, STATUS, BASE, SIZE, SALT, MAX_MESSAGE, EXTRAS = map(
    tl.constexpr, range(10))

# Triton compiles a kernel again when an integer becomes 1, a multiple of 16, or of another width.
# With these bits flipped, the words of every port look alike to it.
_DISGUISE = tl.constexpr(1 << 62 | 5)

_WORDS = 10


def encode(gpu: bytes) -> tuple[int, ...]:
    return tuple(word ^ _DISGUISE.value for word in struct.unpack(f"{_WORDS}q", gpu))


def checked(port: Any) -> Any:
    if not isinstance(port, (tuple, tl.tuple)) or len(port) != _WORDS:
        raise TypeError("pass the port to the kernel as emberq.triton.argument(port)")
    return port


@device
def get(port: tl.tuple, WORD: tl.constexpr) -> tl.tensor:
    return tl.cast(port[WORD], tl.int64) ^ _DISGUISE


@device
def state(port: tl.tuple, word: tl.tensor) -> tl.tensor:
    """A pointer into the device's own memory, which is the only place for a read-modify-write."""
    return get(port, STATE).to(tl.pointer_type(tl.int64)) + word


@device
def read_state(port: tl.tuple, word: tl.tensor) -> tl.tensor:
    """One thread does a scalar's atomic and tells the others, so all of them get one value."""
    return tl.atomic_add(state(port, word), 0, sem="relaxed", scope="gpu")


@device
def add_to_state(port: tl.tuple, word: tl.tensor, amount: tl.tensor) -> tl.tensor:
    return tl.atomic_add(state(port, word), amount, sem="relaxed", scope="gpu")


@device
def swap_state(port: tl.tuple, word: tl.tensor, expected: tl.tensor, new: tl.tensor) -> tl.tensor:
    """Returns what the word held."""
    return tl.atomic_cas(state(port, word), tl.cast(expected, tl.int64), tl.cast(new, tl.int64),
                         sem="relaxed", scope="gpu")
