"""The Queue."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Any, Optional

from . import _manage
from ._call import reply_to, serving
from ._dead_letters import Limit
from ._errors import EndOfStream
from ._library import ACK, KIND_CALLS, NO_CREATE, UNREAD, Folder, c_string, plain, unsigned
from ._message import Message
from ._native import Pool, Request
from ._reserve import Block

if TYPE_CHECKING:
    import numpy
    import numpy.typing

    from ._arrays import Array
    from ._async import Waits


class Queue:
    """A queue, which is created if it is missing; `size` and `max_message` apply only then.

    With calls=True it is created as a call queue, and a plain one is refused.

    Threads and tasks may share it, and a child process may inherit it or get it pickled. Timeouts
    are in seconds; None waits for ever and 0 tries once.
    """

    def __init__(self, name: str, *, size: Optional[int] = None, max_message: Optional[int] = None,
                 calls: bool = False, create: bool = True, dir: Folder = None) -> None:
        self.__setstate__((c_string(name), c_string(dir or ""), 0))
        self._pool.open((0 if create else NO_CREATE) | (KIND_CALLS if calls else 0),
                        unsigned("size", size, 64), unsigned("max_message", max_message, 64))

    def close(self) -> None:
        """Hands back the messages that are held, and ends every wait. It may be called again."""
        self._pool.close()
        for waits in self._made_waits:
            waits.end()

    def __enter__(self) -> Queue:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<emberq.Queue {self.name!r}{', closed' if self._pool.is_closed() else ''}>"

    def __getstate__(self) -> tuple[bytes, bytes, int]:
        if self._pool.is_closed():
            raise ValueError(f"queue {self.name!r} is closed")
        return self._pool.place()

    def __setstate__(self, place: tuple[bytes, bytes, int]) -> None:
        """It is opened on first use: an error in unpickling would make a process pool hang."""
        self.name = os.fsdecode(place[0])
        self._pool = Pool(*place)
        self._record_type: Optional[bytes] = None  # until it is asked for
        self._made_waits: list[Waits] = []  # threads may each make one, and all use the first

    # Pushing

    def push(self, data: object, timeout: Optional[float] = None) -> None:
        """Pushes bytes, or any contiguous buffer, as one message."""
        self._pool.push(data if type(data) is bytes else plain(data), timeout)

    def push_records(self, records: object, timeout: Optional[float] = None, *,
                     record_size: Optional[int] = None) -> int:
        """Pushes each row of an array as a message, and returns how many.

        That is all of them, unless the timeout passes after some have gone in.
        """
        return self._pool.push_records(self._checked(records), record_size, timeout)

    def reserve(self, size: int,
                timeout: Optional[float] = None) -> AbstractContextManager[memoryview]:
        """`with` gives a message's bytes to fill in place, and pushes it unless the block raises.

        Later messages wait behind it, so keep the block short.
        """
        return Block(self._pool, timeout).view(size)

    def seal(self) -> None:
        """Says that this producer is done, as `emberq seal` does."""
        self._pool.seal()

    # Calling

    def call(self, data: object, timeout: Optional[float] = None, *,
             max_reply: Optional[int] = None) -> bytes:
        """Sends a request to a call queue, and returns its reply.

        That may have `max_reply` bytes: by default 1 MiB, or the queue's max_message if larger.
        """
        return reply_to(self._request(data, max_reply), self.name, timeout)

    def _request(self, data: object, max_reply: Optional[int]) -> Request:
        return self._pool.request(data if type(data) is bytes else self._checked(data), max_reply)

    # Taking

    def pop(self, timeout: Optional[float] = None) -> bytes:
        """Takes a message for good."""
        return self._pool.pop(timeout)

    def pop_many(self, n: int, timeout: Optional[float] = None) -> list[bytes]:
        """Takes up to `n` messages for good. It waits only for the first."""
        return self._pool.pop_many(n, timeout)

    def pop_records(self, records: object, timeout: Optional[float] = None, *,
                    record_size: Optional[int] = None) -> int:
        """Fills the leading rows of an array with messages, and returns how many.

        It waits only for the first. A message of another size stays queued, and is a ValueError.
        """
        return self._pool.pop_records(self._checked(records), record_size, timeout)

    def __iter__(self) -> Iterator[Any]:
        """Pops bytes until the stream ends. A call queue gives each as a Message, to reply to."""
        with suppress(EndOfStream):
            while self._pool.takes_calls():
                with serving(self.acquire()) as message:
                    yield message
            while True:
                yield self.pop()

    def acquire(self, timeout: Optional[float] = None, *, copy: bool = True,
                max_deliveries: Optional[int] = None,
                dead_letter: str | Queue | None = None) -> Message:
        """Takes a message, which comes back unless it is acknowledged. Use it with `with`.

        With copy=False it is read in place. One that has had its `max_deliveries` is passed over,
        and moves to the queue `dead_letter`, by default NAME.dead.
        """
        source: Pool | Limit = self._pool
        if max_deliveries is not None or dead_letter is not None:
            target = dead_letter._pool if isinstance(dead_letter, Queue) else dead_letter
            source = Limit(self._pool, max_deliveries, target)
        return Message(self._pool, source.acquire(timeout), copy)

    # Arrays

    @property
    def dtype(self) -> Optional[numpy.dtype[Any]]:
        """That of the queue's record type, for push_records and pop_records; or None."""
        from . import _record_type

        described = self._described()
        return _record_type.dtype_of(described) if described else None

    def _described(self) -> bytes:
        if self._record_type is None:
            self._record_type = self._pool.record_type() or b""
        return self._record_type

    def _checked(self, records: Any) -> object:
        if getattr(getattr(records, "dtype", None), "names", None) and self._described():
            from . import _record_type

            _record_type.check(records.dtype, self._described())
        return plain(records)

    def _refuse_record_type(self) -> None:
        if self._described():
            raise ValueError(f"queue {self.name!r} has a record type, so its messages are rows; "
                             "use push_records and pop_records, with its dtype")

    def push_array(self, array: object, timeout: Optional[float] = None) -> None:
        """Pushes an array as one message, with its dtype and shape, in one copy.

        It may be NumPy's, or anything with the buffer protocol or with DLPack on the CPU.
        """
        from . import _arrays

        self._refuse_record_type()
        source = _arrays.as_array(array)
        if source.flags.c_contiguous:
            self._pool.push_joined(_arrays.layout(source.shape, source.dtype)[0], source, timeout)
        else:
            with self.reserve_array(source.shape, source.dtype, timeout) as room:
                room[...] = source

    def reserve_array(self, shape: int | Sequence[int], dtype: numpy.typing.DTypeLike,
                      timeout: Optional[float] = None) -> AbstractContextManager[Array]:
        """As reserve(), with an array to fill."""
        from . import _arrays

        self._refuse_record_type()
        return Block(self._pool, timeout).array(*_arrays.layout(shape, dtype))

    def pop_array(self, timeout: Optional[float] = None) -> Array:
        """Takes an array for good, in one copy. Any other message stays queued."""
        from . import _arrays

        self._refuse_record_type()
        lease = self._pool.acquire(timeout)
        try:
            array = _arrays.read(lease.view()).copy("K")
        except BaseException:
            with suppress(ValueError, BufferError):  # it then goes back as it is dropped
                lease.settle(UNREAD)
            raise
        lease.settle(ACK)
        return array

    # Event loops

    def fileno(self) -> int:
        """A descriptor that is readable when a pop has something to report.

        Pop with timeout=0 until queue.Empty, which resets it.
        """
        return self._pool.fileno()

    def _waits(self) -> Waits:
        if not self._made_waits:
            from ._async import Waits  # asyncio takes longer to import than all the rest

            self._made_waits.append(Waits(self._pool))
        return self._made_waits[0]

    async def push_async(self, data: object, timeout: Optional[float] = None) -> None:
        """push() for asyncio. If it is cancelled, nothing was pushed."""
        await self._waits().call(functools.partial(self.push, data), timeout)

    async def pop_async(self, timeout: Optional[float] = None) -> bytes:
        """pop() for asyncio. Cancelling it loses nothing."""
        return await self._waits().call(self.pop, timeout)

    async def acquire_async(self, timeout: Optional[float] = None, *, copy: bool = True,
                            max_deliveries: Optional[int] = None,
                            dead_letter: str | Queue | None = None) -> Message:
        """acquire() for asyncio. Cancelling it loses nothing."""
        message = await self._waits().call(
            lambda patience: self.acquire(patience, copy=copy, max_deliveries=max_deliveries,
                                          dead_letter=dead_letter), timeout)
        self._waits().note_acquired(message)
        return message

    async def call_async(self, data: object, timeout: Optional[float] = None, *,
                         max_reply: Optional[int] = None) -> bytes:
        """call() for asyncio. If it is cancelled, the request may still be served."""
        return await self._waits().reply_to(self._request(data, max_reply), self.name, timeout)

    async def __aiter__(self) -> AsyncIterator[Any]:
        with suppress(EndOfStream):
            while self._pool.takes_calls():
                with serving(await self.acquire_async()) as message:
                    yield message
            while True:
                yield await self.pop_async()

    # Managing

    def _place(self) -> tuple[str, str]:
        """For a request by name, once it is clear that the name is still this queue's."""
        self._pool.record_type()  # raises if it was deleted or replaced
        name, dir, _ = self._pool.place()
        return name.decode(), os.fsdecode(dir)

    def stat(self) -> _manage.Stat:
        """The fields of `emberq stat --json`, as attributes."""
        return _manage.stat(*self._place())

    def purge(self) -> int:
        """Drops the waiting messages, and returns how many."""
        return _manage.purge(*self._place())

    def peek(self, n: Optional[int] = None) -> list[bytes]:
        """Copies of the waiting messages, or of the first `n`. It takes none."""
        if n is not None and n < 0:
            raise ValueError(f"n must be 0 or more, not {n}")
        return self._pool.peek(sys.maxsize if n is None else n)

    def join(self, timeout: Optional[float] = None) -> None:
        """Waits until nothing is queued or held. Raises TimeoutError after the timeout."""
        self._pool.join(timeout)
