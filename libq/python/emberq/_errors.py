"""The exceptions that the library's results stand for."""

from __future__ import annotations

import errno
import queue
import re

# The library's remedies are written for the shell.
_IN_PYTHON = [
    (r"emberq create (\S+) --fresh$", r"emberq.create('\1', fresh=True)"),
    (r"emberq create (\S+) --fresh --calls$", r"emberq.create('\1', calls=True, fresh=True)"),
    (r"emberq create (\S+) --calls --fresh$",
     r"emberq.create('\1', calls=True, fresh=True), or in a shell: \g<0>"),
    (r"(add|leave out) --calls", r"\1 calls=True"),
    (r"use emberq_call, or: .*", "use call(), or for a kernel a Port of direction emberq.CALL"),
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


class ReplyTooLarge(ValueError):
    """A reply was over the call's max_reply, and is lost. It had `size` bytes."""

    size: int


class Unsent(TimeoutError, queue.Full):
    """A call timed out, and no server will see its request."""


class Unanswered(TimeoutError, queue.Empty):
    """A call timed out, and its request may yet be served."""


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


def call_error(result: int, said: bytes) -> Exception:
    failure = error(result, said)
    if result == -errno.EMSGSIZE:  # the remedy must leave a call queue
        return ValueError(str(failure).replace("fresh=True", "calls=True, fresh=True"))
    return failure


def call_timeout(name: str, is_sent: bool) -> Exception:
    if is_sent:
        return Unanswered(errno.ETIMEDOUT, f"no reply from queue {name!r} in time; the clients in "
                          "its stat() show whether it has a server")
    return Unsent(errno.ETIMEDOUT, f"the request was not sent in time: queue {name!r} is full, "
                  "this Queue has too many calls in flight, or the daemon does not answer")


def no_reply(result: int, name: bytes) -> Exception:
    return OSError(-result, f"the request left queue {name.decode()!r} with no reply: a server "
                   "popped it, acknowledged it or made it a dead letter, or it was purged")


def reply_too_large(size: int, name: bytes) -> Exception:
    failure = ReplyTooLarge(f"a reply of {size} bytes from queue {name.decode()!r} was too large, "
                            f"and is lost; call with max_reply={size} or more")
    failure.size = size
    return failure


def take_error(result: int, said: bytes) -> Exception:
    if result == -errno.ETIMEDOUT:
        return queue.Empty()
    if result == -errno.EAGAIN:
        return StillHolding("the queue is sealed and empty, but the stream cannot end until the "
                            "messages that were acquired here are settled; settle them, or wait "
                            "for whoever is to, and call again")
    return EndOfStream(said.decode()) if result == -errno.EPIPE else error(result, said)
