"""A program's push, as a wave's in detail/push.h.

In each round it reserves room for as many of its messages as fit, writes them, and publishes them
with one release. The others go in a later round. Nobody waits between reserving and publishing.
"""

from __future__ import annotations

import errno

from . import _block, _credit, _record
from .._library import LAYOUT_VERSION
from .._port import PUSH
from ._argument import EXTRAS, HEADER, MAX_MESSAGE, get
from ._credit import AGAIN, BLOCKED
from ._language import device, tl
from ._machine import machine

_PUSH = tl.constexpr(PUSH)
_LAYOUT_VERSION = tl.constexpr(LAYOUT_VERSION)
_EXTRA_BUSY_POLL = tl.constexpr(1)
_EXTRA_ONE_SIZE = tl.constexpr(2)

_SHORTEST_PAUSE_NS = tl.constexpr(64)
_LONGEST_PAUSE_NS = tl.constexpr(32000)
_MANY_PAUSES = tl.constexpr(1000)

_EAGAIN, _EINVAL, _EMSGSIZE, _EPROTO, _ETIMEDOUT = map(
    tl.constexpr, (errno.EAGAIN, errno.EINVAL, errno.EMSGSIZE, errno.EPROTO, errno.ETIMEDOUT))


@device
def _check(port: tl.tuple, SIZE: tl.constexpr) -> tl.tensor:
    """AGAIN, or why a message of that size can never go."""
    most = get(port, MAX_MESSAGE)
    misfits = tl.where((get(port, EXTRAS) & _EXTRA_ONE_SIZE) != 0, most != SIZE, most < SIZE)
    result = tl.where(misfits, -_EMSGSIZE, AGAIN)
    result = tl.where(get(port, HEADER) >> 32 != _PUSH, -_EINVAL, result)
    return tl.where(get(port, HEADER).to(tl.int32) != _LAYOUT_VERSION, -_EPROTO, result)


@device
def _expire(result: tl.tensor, timeout: tl.tensor, deadline: tl.tensor,
            pauses: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Ends a wait whose time is up, once it is blocked or has had many tries."""
    is_over = timeout == 0
    if timeout > 0:
        now = machine.clock()
        deadline = tl.where(pauses == 0, now + timeout, deadline)
        is_over = now - deadline >= 0
    gives_up = is_over & (result > 0) & ((result == BLOCKED) | (pauses == _MANY_PAUSES))
    return tl.where(gives_up, tl.where(timeout == 0, -_EAGAIN, -_ETIMEDOUT), result), deadline


@device
def _pause(port: tl.tuple, pauses: tl.tensor) -> None:
    """Every eighth is twice as long."""
    backs_off = (get(port, EXTRAS) & _EXTRA_BUSY_POLL) == 0
    doublings = tl.where(backs_off, tl.minimum(pauses // 8, 15), 0)
    machine.sleep(tl.minimum(tl.cast(_SHORTEST_PAUSE_NS, tl.int32) << doublings, _LONGEST_PAUSE_NS))


@device
def _push_some(port: tl.tuple, fields: tl.tuple, mask: tl.tensor, count: tl.tensor,
               timeout: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Returns how many went, and the result for the rest."""
    SPAN: tl.constexpr = _record.span_of(fields)
    result = _check(port, _record.size_of(fields))
    sent = tl.cast(0, tl.int32)
    pauses = tl.cast(0, tl.int32)
    awaited = tl.cast(0, tl.int64)
    deadline = tl.cast(0, tl.int64)

    while result > 0:
        is_recent = tl.cast(0, tl.int1)
        if pauses > 0:
            is_recent, awaited = _credit.ask(port, awaited)

        batch = tl.minimum(count - sent, _credit.available(port) // SPAN)
        if batch > 0:
            if _credit.take(port, batch * SPAN):
                start = _credit.reserve(port, batch * SPAN)
                _record.write(port, fields, mask, sent, batch, start)
                sent += batch

        result = tl.where(sent == count, 0, AGAIN)
        if result > 0:
            if is_recent:
                result = _credit.refusal(port, SPAN)
            result, deadline = _expire(result, timeout, deadline, pauses)
        if result > 0:
            _pause(port, pauses)
            pauses = tl.minimum(pauses + 1, _MANY_PAUSES)
    return sent, result


@device
def push(port: tl.tuple, fields: tl.tuple, mask: tl.tensor, timeout: tl.tensor) -> tl.tensor:
    mask = _block.spread(mask, fields)
    count = _block.count(mask)
    results = tl.zeros(mask.shape, tl.int32)
    if count > 0:
        sent, error = _push_some(port, fields, mask, count, timeout.to(tl.int64))
        if sent < count:
            results = tl.where(_block.ranks(mask) >= sent, error, 0)
    return results
