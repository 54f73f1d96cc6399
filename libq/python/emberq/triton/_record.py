"""Writing a block's records, as detail/write.h does. The payload is the C struct of its fields."""

from __future__ import annotations

from . import _block
from ._argument import DATA, SALT, SIZE, get
from ._language import compile_time, device, tl
from ._machine import machine

POSITION_SHIFT = tl.constexpr(6)
_STAMP_INNER = tl.constexpr(1)
_HEADER_WORDS = tl.constexpr(2)


def _offsets(fields: tl.tuple) -> list[int]:
    """Of each field, and then of the struct's end."""
    widths = [_block.width(field.dtype) for field in fields]
    offsets, end = [], 0
    for width in widths:
        offsets.append(end + -end % width)
        end = offsets[-1] + width
    return [*offsets, end + -end % max(widths, default=1)]


@compile_time
def _offset_of(fields: tl.tuple, index: int) -> int:
    return _offsets(fields)[index]


@compile_time
def size_of(fields: tl.tuple) -> int:
    return _offsets(fields)[-1]


@compile_time
def span_of(fields: tl.tuple) -> int:
    return 16 + (size_of(fields) + 15) // 16 * 16


@compile_time
def _columns_for(fields: tl.tuple) -> int:
    """How many words of a record go together. More would cost registers for each element."""
    return min(span_of(fields) // 8, 4)


@device
def _offset_in_ring(port: tl.tuple, position: tl.tensor) -> tl.tensor:
    return (position >> POSITION_SHIFT) & (get(port, SIZE) - 1)


@device
def _payload_word(fields: tl.tuple, mask: tl.tensor, piece: tl.tensor,
                  WORD: tl.constexpr) -> tl.tensor:
    word = tl.zeros((1,), tl.int64)
    for i in tl.static_range(len(fields)):
        if _offset_of(fields, i) // 8 == WORD:
            bits = _block.bits_of_piece(fields[i], mask, piece).to(tl.int64)
            word = word | bits << _offset_of(fields, i) % 8 * 8
    return word


@device
def _write_piece(port: tl.tuple, fields: tl.tuple, mask: tl.tensor, piece: tl.tensor,
                 start: tl.tensor, places: tl.tensor, count: tl.tensor) -> None:
    """Writes the elements whose `places` in the batch are from 0 up to `count`."""
    SPAN: tl.constexpr = span_of(fields)
    COLUMNS: tl.constexpr = _columns_for(fields)
    positions = start + (places.to(tl.int64) * SPAN << POSITION_SHIFT)
    stamps = tl.where(places == 0, 0, positions ^ get(port, SALT) ^ _STAMP_INNER)
    records = get(port, DATA) + _offset_in_ring(port, positions)
    is_written = (places >= 0) & (places < count)

    # With a row for each record, neighbouring lanes store neighbouring bytes.
    column = tl.arange(0, COLUMNS)[None, :]
    for first in tl.static_range(0, SPAN // 8, COLUMNS):
        rows = tl.zeros((places.numel, COLUMNS), tl.int64)
        for word in tl.static_range(first, first + COLUMNS):
            if word == 0:
                value = stamps[:, None]
            elif word == 1:
                value = tl.cast(SPAN << 28 | size_of(fields), tl.int64)
            else:
                value = _payload_word(fields, mask, piece, word - _HEADER_WORDS)[:, None]
            rows = tl.where(column == word - first, value, rows)
        tl.store(records.to(tl.pointer_type(tl.int64))[:, None] + first + column, rows,
                 is_written[:, None] & (first + column < SPAN // 8))


@device
def write(port: tl.tuple, fields: tl.tuple, mask: tl.tensor, skipped: tl.tensor, count: tl.tensor,
          start: tl.tensor) -> None:
    """Publishes a batch at `start`: the `count` chosen elements that follow the `skipped` ones."""
    place = -skipped
    piece = tl.cast(0, tl.int32)
    while place < count:
        chosen = _block.mask_of_piece(mask, piece)
        end = place + _block.count(chosen)
        if end > tl.maximum(place, 0):
            places = tl.where(chosen, place + _block.ranks(chosen), -1)
            _write_piece(port, fields, mask, piece, start, places, count)
        place = end
        piece += 1

    machine.flush()  # [stamp]
    machine.publish(get(port, DATA) + _offset_in_ring(port, start), start ^ get(port, SALT))
