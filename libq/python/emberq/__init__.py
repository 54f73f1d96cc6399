"""Message queues in shared memory, for processes and running GPU kernels.

    with emberq.Queue("jobs") as jobs:
        jobs.push(b"hello")
        print(jobs.pop())
"""

from ._installation import compiler_options, include_dir
from ._library import EndOfStream
from ._port import POP, PUSH, Port
from ._queue import Message, Queue, create, delete

__version__ = "0.2.0"

__all__ = [
    "POP", "PUSH", "EndOfStream", "Message", "Port", "Queue", "compiler_options", "create",
    "delete", "include_dir",
]
