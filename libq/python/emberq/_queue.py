"""Queues, and the messages that are held from them."""

from __future__ import annotations

import ctypes
import errno
import functools
import math
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Optional, TypeVar

from ._buffer import Buffer
from ._library import (ACK, FRESH, NACK, NO_CREATE, UNREAD, EndOfStream, Folder, RawMessage,
                       c_string, check, lib, options_for, quick_lib, unsigned)

if TYPE_CHECKING:
    import asyncio

# The library's waits ignore signals, so Python gets a turn this often: for Ctrl-C, and for other
# threads that share the Queue.
_SLICE = 0.05
_ASYNC_SLICE = 0.001  # how long pops that never have to wait may keep the event loop
_TURN = 0.0001  # Python's locks are not fair, so a waiter has to step aside

_SHORT = 4096
_AT_ONCE = ctypes.c_int64.from_param(0)

_T = TypeVar("_T")

_NOT_YET = (-errno.EAGAIN, -errno.ETIMEDOUT)


def create(name: str, *, size: Optional[int] = None, max_message: Optional[int] = None,
           mode: Optional[int] = None, group: str | int | None = None,
           producers: Optional[int] = None, fresh: bool = False, dir: Folder = None) -> None:
    """Creates a queue, as `emberq create` does."""
    options = options_for(dir, FRESH if fresh else 0)
    options.ring_size = unsigned("size", size, 64)
    options.max_message = unsigned("max_message", max_message, 64)
    options.mode = unsigned("mode", mode, 32)
    if options.mode > 0o777:
        raise ValueError(f"mode {mode} is no set of permissions; write it in octal, as 0o660")
    options.producers = unsigned("producers", producers, 32)
    options.group = None if group is None else c_string(str(group))
    check(lib.emberq_create(c_string(name), ctypes.byref(options)))


def delete(name: str, *, dir: Folder = None) -> None:
    """Removes a queue and its messages."""
    check(lib.emberq_delete(c_string(name), ctypes.byref(options_for(dir))))


def _deadline(timeout: Optional[float]) -> float:
    if timeout is None:
        return math.inf
    if not timeout >= 0:
        raise ValueError(f"timeout must be None or a number of seconds from 0 up, not {timeout}")
    return time.monotonic() + timeout


def _pushed(result: int) -> int:
    if result in _NOT_YET:
        raise queue.Full
    return check(result)


def _popped(result: int) -> int:
    if result in _NOT_YET:
        raise queue.Empty
    if result == -errno.EPIPE:
        raise EndOfStream(lib.emberq_error().decode())
    return check(result)


def _read(handle: int, raw: RawMessage) -> bytes:
    """Called as the library's functions are, so that no other thread closes the queue meanwhile."""
    return ctypes.string_at(raw.data, raw.size)


class Queue:
    """A handle on a queue, which is created if it is missing.

    Timeouts are in seconds; None waits for ever and 0 tries once. Threads may share a Queue, but
    they take turns with it.
    """

    _handle: Optional[int] = None
    _next_yield = 0.0

    def __init__(self, name: str, *, create: bool = True, dir: Folder = None) -> None:
        handle = ctypes.c_void_p()
        options = options_for(dir, 0 if create else NO_CREATE)
        self.name = name
        self._lock = threading.RLock()
        self._async_waiters: list[asyncio.Future[None]] = []
        check(lib.emberq_open(ctypes.byref(handle), c_string(name), ctypes.byref(options)))
        self._handle = handle.value

        # The arguments of the quick calls, ready-made: converting one costs more than a pop.
        short = ctypes.create_string_buffer(_SHORT)
        self._short, self._short_size = memoryview(short), ctypes.c_size_t()
        self._quick_handle = ctypes.c_void_p.from_param(self._handle)
        self._quick_pop = functools.partial(
            quick_lib.emberq_pop, self._quick_handle, ctypes.byref(short),
            ctypes.c_size_t.from_param(_SHORT), ctypes.byref(self._short_size), _AT_ONCE)

    def close(self) -> None:
        """Hands back the messages that are held. Closing again does nothing."""
        if self._handle:
            self._wake_async_waiters()
            with self._lock:
                handle, self._handle = self._handle, None
                lib.emberq_close(handle)

    __del__ = close

    def __enter__(self) -> Queue:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<emberq.Queue {self.name!r}{'' if self._handle else ', closed'}>"

    def __reduce__(self) -> str:
        raise TypeError("a Queue cannot be copied or sent; pass its name, and open it there")

    def _call(self, function: Callable[..., _T], *arguments: object) -> _T:
        with self._lock:
            if not self._handle:
                raise ValueError(f"queue {self.name!r} is closed")
            return function(self._handle, *arguments)

    def _wait(self, deadline: float, function: Callable[..., int], *arguments: object) -> int:
        result = self._call(function, *arguments, 0)
        while result in _NOT_YET and (left := deadline - time.monotonic()) > 0:
            result = self._call(function, *arguments, math.ceil(min(left, _SLICE) * 1e9))
            if result != -errno.ETIMEDOUT:
                break
            time.sleep(_TURN)
        return result

    def push(self, data: object, timeout: Optional[float] = None) -> None:
        """Pushes bytes, or any contiguous buffer, as one message."""
        deadline = math.inf if timeout is None else _deadline(timeout)
        if type(data) is bytes and len(data) <= _SHORT:
            with self._lock:
                if self._handle and quick_lib.emberq_push(
                        self._quick_handle, data, ctypes.c_size_t(len(data)), _AT_ONCE) == 0:
                    return
        with Buffer(data) as buffer:
            _pushed(self._wait(deadline, lib.emberq_push, buffer.address, buffer.length))

    def push_records(self, records: object, timeout: Optional[float] = None, *,
                     record_size: Optional[int] = None) -> int:
        """Pushes each row of an array as a message, and returns how many.

        That is all of them, unless the timeout passes after some have gone in.
        """
        deadline = _deadline(timeout)
        with Buffer(records) as buffer:
            size, count = buffer.records(record_size)
            done = 0
            while done < count:
                result = self._wait(deadline, lib.emberq_push_records,
                                    (buffer.address or 0) + done * size, size, count - done)
                if done and result in _NOT_YET:
                    break
                done += _pushed(result)
        return done

    def seal(self) -> None:
        """Says that this producer is done, as `emberq seal` does."""
        check(self._call(lib.emberq_seal))

    def _acquire(self, deadline: float, verdict: Optional[int] = None) -> tuple[RawMessage, bytes]:
        """Given a verdict, it also settles the message, before any other thread has a turn.

        On a sealed queue, a message that this handle holds would make that thread's pop give up.
        """
        raw, data = RawMessage(), b""

        def attempt(_handle: int, timeout_ns: int) -> int:
            nonlocal data
            # A signal handler may have closed the queue since this turn began.
            result: int = self._call(lib.emberq_acquire, ctypes.byref(raw), timeout_ns)
            if result == 0:
                data = self._call(_read, raw)
                if verdict is not None:
                    self._settle(raw, verdict)
                    raw.data = None
            return result

        try:
            _popped(self._wait(deadline, attempt))
            return raw, data
        except BaseException:
            # A Ctrl-C from during the wait is raised only now, perhaps with a message in hand.
            if raw.data and self._handle:
                self._call(lib.emberq_settle, ctypes.byref(raw), 1, UNREAD)
            raise

    def _settle(self, raw: RawMessage, verdict: int) -> None:
        check(self._call(lib.emberq_settle, ctypes.byref(raw), 1, verdict))

    def acquire(self, timeout: Optional[float] = None) -> Message:
        """Takes a message, which comes back unless it is acknowledged. Use it with `with`."""
        return Message(self, *self._acquire(_deadline(timeout)))

    def pop(self, timeout: Optional[float] = None) -> bytes:
        """Takes a message for good."""
        deadline = math.inf if timeout is None else _deadline(timeout)
        with self._lock:
            if self._handle and self._quick_pop() == 0:
                return self._short[:self._short_size.value].tobytes()
        return self._acquire(deadline, ACK)[1]

    def pop_records(self, records: object, timeout: Optional[float] = None, *,
                    record_size: Optional[int] = None) -> int:
        """Fills the leading rows of an array with messages, and returns how many.

        It waits only for the first. A message of another size stays queued, and is a ValueError.
        """
        deadline = _deadline(timeout)
        with Buffer(records, writable=True) as buffer:
            arguments = buffer.address, *buffer.records(record_size), 0
            while (result := self._call(lib.emberq_pop_records, *arguments)) == -errno.EAGAIN:
                # Waits without taking, so that a Ctrl-C during the wait loses nothing.
                self._acquire(deadline, UNREAD)
            return _popped(result)

    def __iter__(self) -> Iterator[bytes]:
        """Pops until the stream ends."""
        try:
            while True:
                yield self.pop()
        except EndOfStream:
            return

    def fileno(self) -> int:
        """A descriptor that is readable when a pop has something to report.

        Pop with timeout=0 until queue.Empty, which resets it.
        """
        return check(self._call(lib.emberq_fd))

    def _wake_async_waiters(self) -> None:
        waiters, self._async_waiters = self._async_waiters, []
        if waiters:
            waiters[0].get_loop().remove_reader(self.fileno())
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def pop_async(self, timeout: Optional[float] = None) -> bytes:
        """pop() for asyncio. Cancelling it loses nothing."""
        import asyncio  # it takes longer to import than all the rest

        deadline = _deadline(timeout)
        loop = asyncio.get_running_loop()
        if time.monotonic() >= self._next_yield:
            await asyncio.sleep(0)
            self._next_yield = time.monotonic() + _ASYNC_SLICE
        while True:
            try:
                return self.pop(0)
            except queue.Empty:
                if (left := deadline - time.monotonic()) <= 0:
                    raise
            waiter = loop.create_future()
            self._async_waiters.append(waiter)
            loop.add_reader(self.fileno(), self._wake_async_waiters)
            try:
                await asyncio.wait([waiter], timeout=None if left == math.inf else left)
            finally:
                if self._async_waiters == [waiter]:
                    self._wake_async_waiters()
                elif waiter in self._async_waiters:
                    self._async_waiters.remove(waiter)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while True:
                yield await self.pop_async()
        except EndOfStream:
            return


class Message:
    """A held message. Its `with` block acknowledges it, or hands it back after an exception."""

    def __init__(self, source: Queue, raw: RawMessage, data: bytes) -> None:
        self.data = data
        self.deliveries: int = raw.deliveries
        self._source = source
        self._raw: Optional[RawMessage] = raw

    def _held(self) -> RawMessage:
        if not self._raw:
            raise ValueError("this message has been settled already")
        return self._raw

    def _settle(self, verdict: int) -> None:
        self._source._settle(self._held(), verdict)
        self._raw = None

    def ack(self) -> None:
        """Done with: it leaves the queue."""
        self._settle(ACK)

    def nack(self) -> None:
        """Hands it back, to go out again first."""
        self._settle(NACK)

    def keep(self) -> None:
        """Moves it out of its ring, so that holding it for long does not stop producers."""
        check(self._source._call(lib.emberq_keep, ctypes.byref(self._held()), 1))

    def __enter__(self) -> Message:
        return self

    def __exit__(self, kind: Optional[type[BaseException]], *details: object) -> None:
        if self._raw and (self._source._handle or not kind):
            self._settle(NACK if kind else ACK)
