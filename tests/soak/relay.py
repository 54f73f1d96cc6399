"""The soak's caller and server in Python. guests.c describes what it reads and writes."""

import errno
import struct
import sys

import emberq

HEAD = struct.Struct("=iI")
ACK, REPLY = 0, -1


def read(size: int) -> bytes:
    """A worker that is killed can leave half a frame."""
    if len(data := sys.stdin.buffer.read(size)) < size:
        sys.exit()
    return data


def receive() -> tuple[int, bytes]:
    code, size = HEAD.unpack(read(HEAD.size))
    return code, read(size)


def send(code: int, data: bytes = b"") -> None:
    sys.stdout.buffer.write(HEAD.pack(code, len(data)) + data)
    sys.stdout.buffer.flush()


def call(queue: emberq.Queue) -> None:
    capacity, request = receive()
    try:
        send(0, queue.call(request, max_reply=capacity))
    except emberq.ReplyTooLarge as error:
        send(-errno.EMSGSIZE, bytes(error.size))
    except ConnectionAbortedError:
        send(-errno.ECONNABORTED)


def serve(queue: emberq.Queue) -> None:
    message = queue.acquire()
    send(message.deliveries, message.data)
    verdict, reply = receive()
    if verdict == REPLY:
        message.reply(reply)
    elif verdict == ACK:
        message.ack()
    else:
        message.nack()
    send(0)


def main(role: str, name: str) -> None:
    try:
        with emberq.Queue(name) as queue:
            while True:
                {"call": call, "serve": serve}[role](queue)
    except emberq.EndOfStream:
        send(-errno.EPIPE)
    except OSError as error:
        send(-(error.errno or errno.EIO))


if __name__ == "__main__":
    main(*sys.argv[1:])
