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


@contextmanager
def reserve(pool: Pool, size: int, timeout: Optional[float]) -> Iterator[memoryview]:
    room = pool.reserve(size, timeout)
    try:
        view = memoryview(room)
        # torch.frombuffer() keeps the view but not its buffer, so the pages must last as long.
        weakref.finalize(view, room.abort)
        with_view = sys.getrefcount(room)
        try:
            yield view
        finally:
            with suppress(BufferError):
                view.release()
        if sys.getrefcount(room) >= with_view:
            raise BufferError(_STILL_ALIVE)
        room.commit()
    finally:
        room.abort()


@contextmanager
def reserve_array(pool: Pool, header: bytes, size: int,
                  timeout: Optional[float]) -> Iterator[Array]:
    from . import _arrays

    room = pool.reserve(len(header) + size, timeout)
    try:
        memoryview(room)[:len(header)] = header
        base = _arrays.read(room)  # NumPy makes it the base of every view of `array` too
        array = base.view()
        with_array = sys.getrefcount(base)
        try:
            yield array
        finally:
            array.flags.writeable = False
        if sys.getrefcount(base) > with_array:
            raise BufferError(_STILL_ALIVE)
        room.commit()
    finally:
        room.abort()
