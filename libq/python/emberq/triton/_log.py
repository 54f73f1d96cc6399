"""A program's lines, as a wave's in detail/log_write.h. detail/log_layout.h has their words."""

from __future__ import annotations

from . import _block
from .._library import LAYOUT_VERSION
from .._port import LOG
from ._argument import DATA, HEADER, SALT, SIZE, add_to_state, get, read_state, state, swap_state
from ._language import compile_time, device, tl
from ._machine import machine

_ON = tl.constexpr(LOG << 32 | LAYOUT_VERSION)

# The words of struct emberq_log_state.
_TICKET, _EPOCH, _MARKS = map(tl.constexpr, (0, 16, 32))

_SITES = tl.constexpr(1024)
_ENTRY_BYTES = tl.constexpr(512)
_LINE_BITS = tl.constexpr(40)
_NEXT_CELL = tl.constexpr(1) << _LINE_BITS
_THREAD_BITS = tl.constexpr(24)
_TILE_CELLS = tl.constexpr(32)
_CELL_WORDS = tl.constexpr(8)
_WORD_CHECK = tl.constexpr(1)
_WORD_CLOCK = tl.constexpr(2)
_WORD_ARGUMENTS = tl.constexpr(5)


@device
def _mix(check: tl.tensor, word: tl.tensor) -> tl.tensor:
    """emberq_cell_mix()."""
    both = (check ^ word).to(tl.uint64)
    low = (both & 0xffffffff) * 0x9e3779b1
    high = ((both ^ low) >> 32) * 0xd1342543
    return (high << 32 | (low ^ high >> 32) & 0xffffffff).to(tl.int64)


@device
def _offer(port: tl.tuple, word: tl.tensor, value: tl.tensor) -> tl.tensor:
    """What the word holds once it has been offered `value`, which it takes only if it is 0."""
    found = read_state(port, word)
    if found == 0:
        found = swap_state(port, word, 0, value)
    return tl.where(found == 0, value, found)


@device
def _write_entry(port: tl.tuple, slot: tl.tensor, words: tl.tuple) -> None:
    entry = get(port, DATA) + slot * _ENTRY_BYTES
    check = get(port, SALT) ^ slot
    for i in tl.static_range(len(words)):
        machine.store(entry + 8 * (i + 1), tl.cast(words[i], tl.int64), machine.is_leader())
        check = _mix(check, tl.cast(words[i], tl.int64))
    machine.store(entry, check, machine.is_leader())


@device
def _slot_of(port: tl.tuple, KEY: tl.constexpr, ABOUT: tl.constexpr, text: tl.tuple) -> tl.tensor:
    """The site's slot, or _SITES in a table that is full.

    Whoever finds the entry not marked as written writes it too, since the program that began may
    never go on.
    """
    key = tl.cast(KEY, tl.int64)
    mark = tl.cast(0, tl.int64)
    slot = (key >> 1) - 1
    tries = tl.cast(0, tl.int32)
    while (mark >> 1 != key >> 1) & (tries < _SITES):
        slot = (slot + 1) & (_SITES - 1)
        mark = _offer(port, slot + _MARKS, key)
        tries += 1
    if mark == key:
        epoch = _offer(port, _EPOCH, machine.clock() | 1)
        _write_entry(port, slot, (epoch, tl.cast(ABOUT, tl.int64)) + text)
        machine.publish(state(port, slot + _MARKS).to(tl.int64), key | 1)  # [site]
    return tl.where(mark >> 1 == key >> 1, slot, _SITES)


@device
def _as_argument(bits: tl.tensor, TYPE: tl.constexpr) -> tl.tensor:
    """An integer or a double, as printf would get a value of that type."""
    if TYPE == tl.bfloat16:  # the interpreter's own conversion makes a number of a NaN
        value = (bits.to(tl.uint32) << 16).to(tl.float32, bitcast=True)
    elif TYPE.is_fp8():
        value = bits.to(TYPE, bitcast=True).to(tl.float16)
    elif TYPE.is_floating() or TYPE.is_int_signed():
        value = bits.to(TYPE, bitcast=True)
    else:
        value = bits
    if TYPE.is_floating():
        value = value.to(tl.float64).to(tl.int64, bitcast=True)
    return value.to(tl.int64)


@device
def _program() -> tl.tensor:
    row = tl.program_id(2).to(tl.int64) * tl.num_programs(1) + tl.program_id(1)
    return row * tl.num_programs(0) + tl.program_id(0)


@device
def _put(port: tl.tuple, tickets: tl.tensor, WORD: tl.constexpr, value: tl.tensor,
         is_written: tl.tensor) -> None:
    """Stores a word of the cells that `tickets` name."""
    cell = (tickets >> _LINE_BITS) & (get(port, SIZE) - 1)
    word = cell + (cell & -_TILE_CELLS) * (_CELL_WORDS - 1) + WORD * _TILE_CELLS
    machine.store(get(port, DATA) + _SITES * _ENTRY_BYTES + 8 * word, value, is_written)


@compile_time
def _place_in_cell(word: int) -> int:
    """Every cell begins with a ticket, and has room for 7 of a record's other words."""
    return (word - 1) % 7 + 1


@device
def _write_records(port: tl.tuple, tickets: tl.tensor, words: tl.tuple,
                   is_written: tl.tensor) -> None:
    """`words` are those from the clock on."""
    check = _mix(get(port, SALT), tickets)
    cells = tickets
    _put(port, cells, 0, cells, is_written)
    for i in tl.static_range(len(words)):
        if _place_in_cell(_WORD_CLOCK + i) == 1:
            cells = cells + _NEXT_CELL
            _put(port, cells, 0, cells, is_written)
        _put(port, cells, _place_in_cell(_WORD_CLOCK + i), words[i], is_written)
        check = _mix(check, words[i])
    _put(port, tickets, _WORD_CHECK, check, is_written)


@device
def _write(port: tl.tuple, arguments: tl.tuple, mask: tl.tensor, count: tl.tensor,
           KINDS: tl.constexpr, slot: tl.tensor) -> None:
    WORDS: tl.constexpr = _WORD_ARGUMENTS + len(arguments)
    CELLS: tl.constexpr = (WORDS + 5) // 7
    STEP: tl.constexpr = CELLS * _NEXT_CELL + 1

    about = slot | tl.cast(WORDS | KINDS << 16, tl.int64) << 16
    clock = machine.clock()
    last = add_to_state(port, _TICKET, count.to(tl.int64) * STEP)

    # Stores have no order, so lines that this same call laps would tear the newest.
    first = tl.maximum(count - get(port, SIZE).to(tl.int32) // CELLS, 0)
    rank = tl.cast(0, tl.int32)
    piece = tl.cast(0, tl.int32)
    while rank < count:
        chosen = _block.mask_of_piece(mask, piece)
        end = rank + _block.count(chosen)
        if end > tl.maximum(rank, first):
            ranks = tl.where(chosen, rank + _block.ranks(chosen), -1)
            element = piece * chosen.numel + tl.arange(0, chosen.numel)
            words = [clock, _program() << _THREAD_BITS | element, about]
            for i in tl.static_range(len(arguments)):
                bits = _block.bits_of_piece(arguments[i], mask, piece)
                words += [_as_argument(bits, arguments[i].dtype)]
            _write_records(port, last + ranks.to(tl.int64) * STEP + 1, words, ranks >= first)
        rank = end
        piece += 1


@device
def log(port: tl.tuple, arguments: tl.tuple, mask: tl.tensor, KINDS: tl.constexpr,
        KEY: tl.constexpr, ABOUT: tl.constexpr, text: tl.tuple) -> None:
    if get(port, HEADER) == _ON:
        chosen = _block.spread(mask, arguments)
        count = _block.count(chosen)
        if count > 0:
            machine.keep_in_step()
            _write(port, arguments, chosen, count, KINDS, _slot_of(port, KEY, ABOUT, text))
