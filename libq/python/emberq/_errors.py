"""The exceptions that the library's results stand for."""

from __future__ import annotations

import errno
import queue
import re

# The library's remedies are written for the shell.
_IN_PYTHON = [
    (r"emberq create (\S+) --fresh$", r"emberq.create('\1', fresh=True)"),
    (r"(?<=with )--fresh", "fresh=True"),
    (r"('\S+'); create the queue with a larger --max-message",
     r"\1; give a larger max_message where it is created, or replace it with an empty one: "
     r"emberq.create(\1, max_message=..., fresh=True)"),
    (r"--max-message", "max_message"),
    (r"--max-memory", "--max-memory, which is max_memory in emberq.daemon()"),
    (r"`emberq stat \S+` shows its record type", "the Queue's dtype describes them"),
    (r"settle some, acquire in batches, or use emberq_keep", "settle some, or keep() them"),
    (r"--mode 0660", "mode=0o660"),
    (r"--(size|group|producers)\b", r"\1"),
    (r"use `emberq run", "use `with emberq.daemon():` or `emberq run"),
]


class EndOfStream(EOFError):
    """The queue is sealed and drained."""


class StillHolding(queue.Empty):
    """Nothing more can come, and the stream cannot end before the caller settles what it holds."""


def error(result: int, said: bytes) -> Exception:
    """For a negative errno, and the library's sentence about it."""
    if result == -errno.ESTALE:
        return OSError(errno.EIDRM, "the queue was replaced since this Queue was first opened; "
                       "open it again by name")
    sentence = said.decode(errors="replace")
    for shell, python in _IN_PYTHON:
        sentence = re.sub(shell, python, sentence)
    if result in (-errno.EINVAL, -errno.EMSGSIZE):
        return ValueError(sentence)
    return OSError(-result, sentence)


def push_error(result: int, said: bytes) -> Exception:
    return queue.Full() if result == -errno.ETIMEDOUT else error(result, said)


def take_error(result: int, said: bytes) -> Exception:
    if result == -errno.ETIMEDOUT:
        return queue.Empty()
    if result == -errno.EAGAIN:
        return StillHolding("the queue is sealed and empty, but the stream cannot end until the "
                            "messages that were acquired here are settled; settle them, or wait "
                            "for whoever is to, and call again")
    return EndOfStream(said.decode()) if result == -errno.EPIPE else error(result, said)
