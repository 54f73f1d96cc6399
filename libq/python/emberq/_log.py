"""Reading a log."""

from __future__ import annotations

import os
import queue
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple, Optional

from ._deadline import Deadline
from ._errors import EndOfStream
from ._library import NO_CREATE, Folder, c_string
from ._native import LogReader

_Event = Literal["line", "missed", "ended", "died"]
_EVENTS: tuple[_Event, ...] = "line", "missed", "ended", "died"

# Nobody can wake a reader, so it polls.
_FIRST_NAP = 0.0005
_LONGEST_NAP = 0.02


class LogRecord(NamedTuple):
    """What `emberq log --json` prints. Fields that its event does not have are 0 or empty."""

    event: _Event
    run: int
    pid: int
    command: str
    time: float
    block: Optional[int]  # None on a host thread
    thread: int
    file: str
    line: int
    text: str
    missed: int


class Log:
    """A reader of a log, which takes nothing from it. With no name it is $EMBERQ_LOG.

    It ends with what the log had at its first read, unless it follows.
    """

    def __init__(self, name: Optional[str] = None, *, follow: bool = False, create: bool = True,
                 dir: Folder = None) -> None:
        self.name = os.environ.get("EMBERQ_LOG", "") if name is None else name
        if name is None and not self.name:
            raise ValueError("give the log's name, since $EMBERQ_LOG is not set")
        self._reader = LogReader(c_string(self.name), c_string(dir or ""),
                                 0 if create else NO_CREATE, follow)

    def read(self, timeout: Optional[float] = None) -> LogRecord:
        """The next record. Raises EndOfStream at the end, and queue.Empty after the timeout."""
        deadline, nap = Deadline(timeout), _FIRST_NAP
        # The end of one pass through the log is None even if more has come.
        while not (found := self._reader.read() or self._reader.read()):
            if not (left := deadline.left()):
                raise queue.Empty
            time.sleep(min(left, nap))
            nap = min(2 * nap, _LONGEST_NAP)
        event, text, file, command, (run, pid, missed, time_ns, block, thread, line) = found
        return LogRecord(_EVENTS[event], run, pid, command.decode(errors="replace"), time_ns / 1e9,
                         None if block < 0 else block, thread, file.decode(errors="replace"), line,
                         text.decode(errors="replace"), missed)

    def __iter__(self) -> Iterator[LogRecord]:
        try:
            while True:
                yield self.read()
        except EndOfStream:
            return

    def close(self) -> None:
        self._reader.close()

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
