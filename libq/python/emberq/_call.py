"""Both ends of a call queue: waiting for a reply, and a server's loop."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Optional

from ._errors import call_timeout
from ._message import Message
from ._native import Request


def reply_to(request: Request, name: str, timeout: Optional[float]) -> bytes:
    try:
        if (reply := request.await_reply(timeout)) is None:
            raise call_timeout(name, request.is_sent())
        return reply
    finally:
        request.end()


@contextmanager
def serving(message: Message) -> Iterator[Message]:
    """Around a turn of a loop. Acknowledging here would let a plain consumer fail every call."""
    try:
        yield message
        if message._lease.is_held():
            raise ValueError("a loop over a call queue went on without message.reply(); call that, "
                             "ack() or nack() in each turn, or use acquire() to answer later")
    finally:
        message._lease.give_up()
