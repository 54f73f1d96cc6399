"""A message that is held."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Optional, cast

from ._library import ACK, NACK, plain
from ._native import Lease, Pool

if TYPE_CHECKING:
    from ._arrays import Array


class Message:
    """A held message. Its `with` block acknowledges it, or hands it back after an exception.

    So does dropping it. Any thread may settle it.
    """

    def __init__(self, pool: Pool, lease: Lease, copy: bool) -> None:
        self._pool = pool  # which would close if it were dropped
        self._lease = lease
        self._copy = lease.copy() if copy else None
        self.deliveries = lease.deliveries()

    def _bytes(self) -> bytes:
        return self._lease.view() if self._copy is None else self._copy

    @property
    def data(self) -> bytes:
        """Its bytes; after acquire(copy=False), a read-only memoryview of them in the queue."""
        data: Any = memoryview(self._bytes()) if self._copy is None else self._copy
        return cast(bytes, data)

    @data.setter
    def data(self, data: bytes) -> None:
        self._copy = data

    def array(self) -> Array:
        """A read-only view of `data`, as the array that was pushed."""
        from . import _arrays

        return _arrays.read(self._bytes())

    def reply(self, data: object) -> None:
        """Answers a call with bytes, or any contiguous buffer, and acknowledges it.

        It never waits, and succeeds also if the caller has gone.
        """
        self._lease.reply(data if type(data) is bytes else plain(data))

    def ack(self) -> None:
        """Done with: it leaves the queue. A call then fails, with ConnectionAbortedError."""
        self._lease.settle(ACK)

    def nack(self) -> None:
        """Hands it back, to go out again first."""
        self._lease.settle(NACK)

    def keep(self) -> None:
        """Moves it out of its ring, so that holding it for long does not stop producers."""
        self._lease.keep()

    def __enter__(self) -> Message:
        return self

    def __exit__(self, kind: Optional[type[BaseException]], *details: object) -> None:
        if kind:
            self._lease.give_up()  # it can wait for the views that the traceback keeps
        elif not self._lease.is_settled():
            self.ack()

    def __reduce__(self) -> str:
        raise TypeError("a Message stays in the process that holds it; send its data instead")
