"""A limit on deliveries, and the queue for the messages that pass it."""

from __future__ import annotations

import os
import queue
from contextlib import suppress
from typing import Optional

from . import _manage
from ._deadline import Deadline
from ._library import ACK, NO_CREATE, UNREAD, c_string, unsigned
from ._native import Lease, Pool

_LONGEST_NAME = 64
_SLICE = 0.05


class Limit:
    def __init__(self, pool: Pool, max_deliveries: Optional[int], target: str | Pool | None):
        if max_deliveries is None:
            raise ValueError("dead_letter needs max_deliveries")
        self._most = unsigned("max_deliveries", max_deliveries, 32)
        self._pool = pool
        name, self._dir, _ = pool.place()
        self._source = name.decode()
        self._target = f"{self._source}.dead" if target is None else target
        if isinstance(self._target, Pool):
            is_source = self._target.place() == pool.place()
        elif len(c_string(self._target)) > _LONGEST_NAME:
            raise ValueError(f"{self._target!r} is too long for a queue's name; give dead_letter")
        else:
            is_source = self._target == self._source
        if is_source:
            raise ValueError("dead_letter is the queue itself; choose another")

    def acquire(self, timeout: Optional[float]) -> Lease:
        deadline = Deadline(timeout)
        while (lease := self._pool.acquire(timeout)).deliveries() > self._most:
            try:
                self._bury(lease, deadline)
            except BaseException:
                with suppress(ValueError):  # the Queue was closed, and has handed it back
                    lease.settle(UNREAD)
                raise
            lease.settle(ACK)
            timeout = deadline.left()
        return lease

    def _bury(self, lease: Lease, deadline: Deadline) -> None:
        """In slices, since copy() is what notices a close of the source."""
        target = self._open_target()
        while True:
            with suppress(queue.Full):
                return target.push(lease.copy(), min(deadline.left(), _SLICE))
            if not deadline.left():
                raise queue.Full("the dead-letter queue is full")

    def _open_target(self) -> Pool:
        """Anew for each letter, so that the queue can be deleted or replaced at any time."""
        if isinstance(self._target, Pool):
            return self._target
        pool, dir = Pool(c_string(self._target), self._dir, 0), os.fsdecode(self._dir)
        try:
            pool.open(NO_CREATE, 0, 0)
        except FileNotFoundError:
            with suppress(FileExistsError):
                _manage.create_like(self._target, _manage.stat(self._source, dir), dir)
            pool.open(NO_CREATE, 0, 0)
        return pool
