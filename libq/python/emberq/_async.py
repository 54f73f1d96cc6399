"""Waiting for a queue in event loops."""

from __future__ import annotations

import asyncio
import math
import queue
import time
import weakref
from collections.abc import Callable
from typing import Any, Optional, TypeVar

from ._deadline import Deadline
from ._errors import StillHolding, call_timeout
from ._message import Message
from ._native import Pool, Request

_T = TypeVar("_T")

_TURN = 0.001  # how long calls that never have to wait may keep the event loop

# No descriptor tells of room, a reply, or a seal that does not end the stream, so those are polled.
_FIRST_NAP = 0.001
_LONGEST_NAP = 0.016

_QUICK_REPLY = 0.0002  # an event loop cannot sleep for less than a millisecond
_BRIEFLY = 1e-9  # only a call that may wait can find that it is StillHolding


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class _Watch:
    """One loop's waiters. The descriptor is its own, since any thread may close the queue's."""

    def __init__(self, loop: asyncio.AbstractEventLoop, pool: Pool) -> None:
        self.waiters: dict[asyncio.Future[None], None] = {}  # in order
        self._loop = loop
        self._file = open(pool.dup_fileno(), "rb", buffering=0)
        loop.add_reader(self._file, self._wake_first)

    def _wake_first(self) -> None:
        """The descriptor stays readable until one finds the queue empty, so the rest follow."""
        _wake(next(iter(self.waiters)))

    def wake_all(self) -> None:
        for waiter in self.waiters:
            _wake(waiter)

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.remove_reader(self._file)
        self._file.close()


class Waits:
    """Those of one Queue. No call waits with a message in hand, so cancelling loses nothing."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._watches: dict[asyncio.AbstractEventLoop, _Watch] = {}
        self._acquired: weakref.WeakKeyDictionary[Any, weakref.WeakSet[Message]] = (
            weakref.WeakKeyDictionary())  # by task
        self._turn_ends = 0.0

    def end(self) -> None:
        """From any thread, once the pool is closed."""
        for loop, watch in self._watches.copy().items():
            try:
                loop.call_soon_threadsafe(watch.wake_all)
            except RuntimeError:  # the loop was closed with its tasks waiting
                watch.close()

    async def _take_turns(self) -> None:
        if time.monotonic() >= self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + _TURN

    async def _until_readable(self, timeout: float) -> None:
        loop = asyncio.get_running_loop()
        if loop not in self._watches:
            self._watches[loop] = _Watch(loop, self._pool)
        watch, waiter = self._watches[loop], loop.create_future()
        watch.waiters[waiter] = None
        timer = loop.call_later(timeout, _wake, waiter) if timeout < math.inf else None
        try:
            if not self._pool.is_closed():
                await waiter
        finally:
            if timer:
                timer.cancel()
            del watch.waiters[waiter]
            if not watch.waiters:
                self._watches.pop(loop).close()

    def note_acquired(self, message: Message) -> None:
        self._acquired.setdefault(asyncio.current_task(), weakref.WeakSet()).add(message)

    def _is_holding(self) -> bool:
        messages = self._acquired.get(asyncio.current_task(), weakref.WeakSet())
        return any(message._lease.is_held() for message in messages)

    async def reply_to(self, request: Request, name: str, timeout: Optional[float]) -> bytes:
        try:
            deadline, nap, has_lingered = Deadline(timeout), _FIRST_NAP, False
            await self._take_turns()
            while (reply := request.await_reply(0)) is None:
                if not (left := deadline.left()):
                    raise call_timeout(name, request.is_sent())
                if request.is_sent() and not has_lingered:
                    if (reply := request.await_reply(min(left, _QUICK_REPLY))) is not None:
                        break
                    nap, has_lingered = _FIRST_NAP, True
                await asyncio.sleep(min(left, nap))
                nap = min(2 * nap, _LONGEST_NAP)
            return reply
        finally:
            request.end()

    async def call(self, attempt: Callable[[float], _T], timeout: Optional[float]) -> _T:
        """Tries until `attempt`, which is given a timeout, raises neither Empty nor Full."""
        deadline, nap, patience = Deadline(timeout), _FIRST_NAP, 0.0
        await self._take_turns()
        while True:
            try:
                return attempt(patience)
            except (queue.Empty, queue.Full) as refusal:
                left, is_full = deadline.left(), isinstance(refusal, queue.Full)
                if not left or isinstance(refusal, StillHolding) and self._is_holding():
                    raise
            patience = _BRIEFLY if not is_full and self._is_holding() else 0
            if is_full:
                await asyncio.sleep(min(left, nap))
            else:
                await self._until_readable(min(left, nap) if patience else left)
            nap = min(2 * nap, _LONGEST_NAP)
