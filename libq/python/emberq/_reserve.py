"""The `with` blocks that write a message in place.

Whatever is left of a view after its block reaches only blank pages. One that was made within the
block and is still alive is an error all the same, since its user would go on to read zeros.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Optional

from ._native import Pool

if TYPE_CHECKING:
    from ._arrays import Array

_STILL_ALIVE = ("a view or an array of the reserved room is still alive, so nothing was pushed; "
                "`del` it before the block ends")


class Block:
    """Views are found by counting references. What is counted is in no local variable, since a
    debugger's copy of those would count too.
    """

    def __init__(self, pool: Pool, timeout: Optional[float]) -> None:
        self._pool = pool
        self._timeout = timeout

    @contextmanager
    def _reserving(self, size: int) -> Iterator[None]:
        self._room = self._pool.reserve(size, self._timeout)
        try:
            yield
            self._room.commit()
        finally:
            self._room.abort()

    @contextmanager
    def view(self, size: int) -> Iterator[memoryview]:
        with self._reserving(size):
            view = memoryview(self._room)
            # torch.frombuffer() keeps the view but not its buffer, so the pages must last as long.
            weakref.finalize(view, self._room.abort)
            with_view = sys.getrefcount(self._room)
            try:
                yield view
            finally:
                with suppress(BufferError):
                    view.release()
            if sys.getrefcount(self._room) >= with_view:
                raise BufferError(_STILL_ALIVE)

    @contextmanager
    def array(self, header: bytes, size: int) -> Iterator[Array]:
        from . import _arrays

        with self._reserving(len(header) + size):
            memoryview(self._room)[:len(header)] = header
            self._base = _arrays.read(self._room)
            array = self._base.view()  # NumPy gives every view of this one the same base
            with_array = sys.getrefcount(self._base)
            try:
                yield array
            finally:
                array.flags.writeable = False
            if sys.getrefcount(self._base) > with_array:
                raise BufferError(_STILL_ALIVE)
