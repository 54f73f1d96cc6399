"""Message queues in shared memory, for processes and running GPU kernels.

    with emberq.Queue("jobs") as jobs:
        jobs.push(b"hello")
        print(jobs.pop())
"""

import importlib as _importlib
import types as _types

from . import _extension  # noqa: F401 (first, since the others import what it finds)
from ._daemon import daemon
from ._errors import EndOfStream, ReplyTooLarge
from ._installation import compiler_options, include_dir
from ._log import Log, LogRecord
from ._manage import Stat, create, delete
from ._message import Message
from ._port import CALL, LOG, POP, PUSH, Port
from ._queue import Queue

__version__ = "0.2.0"

__all__ = [
    "CALL", "LOG", "POP", "PUSH", "EndOfStream", "Log", "LogRecord", "Message", "Port", "Queue",
    "ReplyTooLarge", "Stat", "compiler_options", "create", "daemon", "delete", "include_dir",
]


def __getattr__(name: str) -> _types.ModuleType:
    """`emberq.triton` is imported when it is first used, since it imports Triton."""
    if name != "triton":
        raise AttributeError(f"module 'emberq' has no attribute {name!r}")
    return _importlib.import_module(".triton", __name__)
