"""Room in a port's ring, by the protocol of detail/credit.h and detail/push.h.

A program takes part as one wave does, so it can share a port with kernels in C. Every value that
decides a branch comes from an atomic on a scalar, and so is the same in all its threads.
"""

from __future__ import annotations

import errno

from ._argument import BASE, LEVEL, SIZE, STATUS, add_to_state, get, read_state, state, swap_state
from ._language import device, tl
from ._machine import machine
from ._record import POSITION_SHIFT

# The words of struct emberq_port_state.
_CREDIT, _TAKEN, _GRANTED, _LOOKS, _STATUS = map(tl.constexpr, (0, 16, 32, 49, 50))

# What a round can end with, beside 0 and a negative errno.
AGAIN = tl.constexpr(1)
BLOCKED = tl.constexpr(2)

_LOOK_STEP = tl.constexpr(256)
_LOOK_MASK = tl.constexpr(0xffffffff)  # looks are counted in 32 bits
_EBADMSG = tl.constexpr(errno.EBADMSG)


@device
def _look(port: tl.tuple) -> None:
    """Brings the ring's `freed` and the port's status to the device."""
    granted = read_state(port, _GRANTED)
    freed, status = machine.look(get(port, LEVEL), get(port, STATUS))  # [freed]

    # Positions wrap long before a count of bytes does, so measure from the level so far.
    gain = freed + (get(port, SIZE) - granted << POSITION_SHIFT) - get(port, BASE)
    level = granted + tl.where((gain > 0) & (status == 0), gain >> POSITION_SHIFT, 0)

    # Only the leader knows these values, so there is no branch on them. It does the atomics too.
    # LLVM can drop this release's wait on AMD, but all that it orders is a load that has arrived.
    old = tl.atomic_max(state(port, _GRANTED), level, sem="release", scope="gpu")  # [granted]
    add_to_state(port, _CREDIT, tl.maximum(level - old, 0))
    tl.atomic_xchg(state(port, _STATUS), status.to(tl.int64), sem="relaxed", scope="gpu")


@device
def ask(port: tl.tuple, awaited: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Looks at the host, unless it is another's turn. This is emberq_look_begin().

    Returns whether a look has begun and ended since the call first asked, and the next `awaited`.
    """
    seen = read_state(port, _LOOKS) & _LOOK_MASK
    is_free = (seen & _LOOK_STEP) == 0
    is_overdue = awaited % _LOOK_STEP == _LOOK_STEP - 1
    is_mine = tl.cast(0, tl.int1)
    if is_free | is_overdue:
        is_mine = (swap_state(port, _LOOKS, seen, seen ^ _LOOK_STEP) == seen) & is_free
    if is_mine | is_overdue | (awaited == 0):
        awaited = (seen + 3 * _LOOK_STEP) & (_LOOK_MASK - _LOOK_STEP)

    is_recent = is_mine
    if is_mine:
        _look(port)
        swap_state(port, _LOOKS, (awaited - _LOOK_STEP) & _LOOK_MASK, awaited)
    else:
        is_recent = (seen + _LOOK_STEP - awaited).to(tl.int32) > 0
        awaited = tl.where(is_recent, 0, awaited + 1)
    return is_recent, awaited


@device
def available(port: tl.tuple) -> tl.tensor:
    """In bytes, and up to what any batch can ask for."""
    return tl.minimum(tl.maximum(read_state(port, _CREDIT), 0), 0x7fffffff).to(tl.int32)


@device
def take(port: tl.tuple, size: tl.tensor) -> tl.tensor:
    """Whether there was that much credit. If so, reserve() must follow."""
    is_taken = add_to_state(port, _CREDIT, -size) >= size
    if not is_taken:
        add_to_state(port, _CREDIT, size)
    return is_taken


@device
def reserve(port: tl.tuple, size: tl.tensor) -> tl.tensor:
    """The position of that many bytes."""
    start = add_to_state(port, _TAKEN, size)

    # This waits for nobody: the refill that reached this far came before the credit was taken.
    granted = tl.cast(0, tl.int64)
    while granted < start + size:
        granted = tl.atomic_add(state(port, _GRANTED), 0, sem="acquire", scope="gpu")  # [granted]
    return get(port, BASE) + (start << POSITION_SHIFT)


@device
def refusal(port: tl.tuple, size: tl.tensor) -> tl.tensor:
    """Why that many bytes were not to be had, after a recent look."""
    taken = read_state(port, _TAKEN)
    has_room = taken + size <= read_state(port, _GRANTED)
    status = read_state(port, _STATUS)
    error = -tl.where(status < 256, status, _EBADMSG).to(tl.int32)
    return tl.where(has_room, AGAIN, tl.where(status == 0, BLOCKED, error))
