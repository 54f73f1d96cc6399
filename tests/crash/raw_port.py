"""A port that is only a seat and a mapping, so that a test can write what a GPU would, and when."""

import json
import mmap
import os
import socket
import struct

from daemon.clients import Connection, line

# Of layout 1.
COUNTERS, REGIONS, SEATS, VISITING, FIRST_TRAY = 384, 24960, 41344, 84, 64
FREE, OPEN, CLOSED, ABANDONED = range(4)
WORD = 2**64 - 1


def message(number, size=16):
    """As tests/soak/message.h has them, but for the body."""
    body = struct.pack("<III", number, 0, size) + b"x" * (size - 16)
    total = size
    for at in range(0, len(body) - 4, 8):
        total = scramble(total + int.from_bytes(body[at:at + 8], "little"))
    for byte in body[-4:]:
        total = scramble(total + byte)
    return struct.pack("<I", total & 0xffffffff) + body


def scramble(word):
    word &= WORD
    word = (word ^ word >> 31) * 0xd6e8feb86659fd93 & WORD
    return word ^ word >> 32


def read_words(daemon, offset, count):
    with (daemon.dir / "q.queue").open("rb") as file:
        return struct.unpack(f"<{count}Q", os.pread(file.fileno(), 8 * count, offset))


def write_word(daemon, offset, word):
    with (daemon.dir / "q.queue").open("r+b") as file:
        os.pwrite(file.fileno(), struct.pack("<Q", word), offset)


def phase(daemon, index):
    return read_words(daemon, REGIONS + 64 * index, 1)[0] & 0xff


def hide_visits(daemon):
    """Makes the readers that are paused look like those of release 0.1.0, which announce none."""
    for seat in range(16):
        write_word(daemon, SEATS + 128 * seat + VISITING, 0)


def withhold_stamps(daemon, size, count):
    """Unpublishes the first port's next messages, and returns what publishes them again."""
    _, offset, ring_size = read_words(daemon, REGIONS + 64, 3)
    head = read_words(daemon, COUNTERS + 384 + 128, 1)[0] >> 10 << 4
    places = [offset + (head + index * ((size + 31) & ~15)) % ring_size for index in range(count)]
    stamps = [read_words(daemon, place, 1)[0] for place in places]
    for place in places:
        write_word(daemon, place, 0)
    return lambda: [write_word(daemon, *pair) for pair in zip(places, stamps)]


class Seat:
    """On the queue "q". It announces no visits, and so stands for a client of release 0.1.0."""

    def __init__(self, daemon):
        self.daemon = daemon
        with Connection(daemon) as connection:
            reply, (self.fd, self.lock), _, _ = socket.recv_fds(
                connection.send(line("open", "q")).socket, 4096, 2)
        self.number = json.loads(reply)["seat"]

    def attach_line(self, size, **fields):
        return line("attach", "q", file=os.fstat(self.fd).st_ino & 0xffffffff, seat=self.number,
                    size=size, **fields)

    def attach(self, size, **fields):
        with Connection(self.daemon) as connection:
            return connection.send(self.attach_line(size, **fields)).read()

    def die(self):
        os.close(self.lock)
        os.close(self.fd)


class RawPort(Seat):
    """With `slots`, it has a tray. Its mapping outlives it, as a GPU's does."""

    def __init__(self, daemon, size, **fields):
        super().__init__(daemon)
        reply = self.attach(size, **fields)
        assert reply["ok"], reply
        self.index = reply["region"]
        _, self.offset, self.size, self.salt = read_words(daemon, REGIONS + 64 * self.index, 4)
        self.memory = mmap.mmap(self.fd, 0, offset=self.offset)
        if self.index < FIRST_TRAY:
            self.position = self.tail()

    def tail(self):
        return read_words(self.daemon, COUNTERS + 384 * self.index, 1)[0]

    def phase(self):
        return phase(self.daemon, self.index)

    def skip(self, size):
        self.position = self.position + ((16 + size) << 6) & WORD

    def push(self, data, is_inner=False):
        """`data` is a multiple of 16 bytes. It does not look for room."""
        at = (self.position >> 6) % self.size
        self.memory[at + 8:at + 16 + len(data)] = struct.pack(
            "<II", len(data), 1 + len(data) // 16) + data
        self.memory[at:at + 8] = struct.pack("<Q", self.position ^ self.salt ^ is_inner)
        self.skip(len(data))
