"""Blocks of any type and shape, as a row of elements.

Records are made a piece of that row at a time, with an element for each thread. Making them all at
once would cost the whole kernel some twenty registers more for each element that a thread has.
"""

from __future__ import annotations

from ._language import compile_time, device, tl
from ._machine import machine


def width(dtype: tl.dtype) -> int:
    """In bytes. An int1 takes one, as a C bool does."""
    return 8 if dtype.is_ptr() else max(int(dtype.primitive_bitwidth) // 8, 1)


@compile_time
def _unsigned(dtype: tl.dtype) -> tl.dtype:
    return tl.dtype(f"uint{8 * width(dtype)}")


@device
def bits(value: tl.tensor) -> tl.tensor:
    """The value's bytes, as an unsigned integer."""
    return value.to(_unsigned(value.dtype), bitcast=value.dtype.is_floating())


@device
def spread(mask: tl.tensor, values: tl.tuple) -> tl.tensor:
    """The mask as booleans, in the shape that it has together with all the values."""
    mask = mask.to(tl.int1)
    for i in tl.static_range(len(values)):
        mask = tl.broadcast(mask, values[i])[0]
    return mask


@device
def _flat(value: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """The value for each element of the mask, in one dimension, row by row."""
    if len(mask.shape) == 0:
        value = tl.broadcast_to(value, (1,))
    else:
        value = tl.reshape(tl.broadcast(value, mask)[0], (mask.numel,))
    return value


@device
def count(mask: tl.tensor) -> tl.tensor:
    total = mask.to(tl.int32)
    if len(mask.shape) != 0:
        total = tl.sum(total)
    return total


@device
def ranks(mask: tl.tensor) -> tl.tensor:
    """For each element that is chosen, how many are before it; for the others, -1."""
    so_far = mask.to(tl.int32)
    if len(mask.shape) != 0:
        so_far = tl.reshape(tl.cumsum(_flat(so_far, mask)), mask.shape)
    return tl.where(mask, so_far - 1, -1)


@device
def bits_of_piece(value: tl.tensor, mask: tl.tensor, piece: tl.tensor) -> tl.tensor:
    """The value's bits for each element of that piece of the mask. A scalar is a row of one."""
    row = _flat(bits(value), value if len(value.shape) == 0 else mask)
    PIECES: tl.constexpr = row.numel // machine.piece_size()
    if PIECES > 1:
        pieces = tl.reshape(row, (PIECES, machine.piece_size()))
        is_wanted = tl.arange(0, PIECES)[:, None] == piece
        row = tl.sum(tl.where(is_wanted, pieces, 0), axis=0).to(row.dtype)

        # That leaves a copy in each warp. A gather deals the elements out, one to a thread.
        row = tl.gather(row, tl.arange(0, row.numel), 0)
    return row


@device
def mask_of_piece(mask: tl.tensor, piece: tl.tensor) -> tl.tensor:
    return bits_of_piece(mask, mask, piece) != 0
