"""Drives the tests' remote-controlled client, which puppet.h describes."""

import errno
import os
import select
import subprocess
from dataclasses import dataclass

from support.harness import BUILD, PATIENCE

PUPPET = BUILD / "tests/puppet"
FOREVER = -1
PATIENT = PATIENCE * 10**9
MILLISECOND = 10**6


class Lines:
    """The reading end of a pipe, for select()."""

    def __init__(self, fd):
        self.fd = fd
        self.rest = b""
        self.ended = False
        os.set_blocking(fd, False)

    def fileno(self):
        return self.fd

    def read(self):
        """The whole lines that have come."""
        try:
            while chunk := os.read(self.fd, 1 << 16):
                self.rest += chunk
            self.ended = True
        except BlockingIOError:
            pass
        *lines, self.rest = self.rest.split(b"\n")
        return [line.decode() for line in lines]


@dataclass
class Call:
    verb: str
    words: tuple
    result: int = None
    text: str = ""

    @property
    def messages(self):
        """(number, deliveries) of each that it took, kept or settled."""
        words = self.text.split() if self.result >= 0 else []
        return [tuple(map(int, word.split(":"))) for word in words]


class Puppet:
    def __init__(self, daemon, prefix=(), program=PUPPET, **options):
        self.process = daemon.spawn(*prefix, program, stdin=subprocess.PIPE,
                                    stdout=subprocess.PIPE, bufsize=0, **options)
        self.answers = Lines(self.process.stdout.fileno())
        self.call = None

    def begin(self, verb, *words, timeout=0):
        assert not self.call
        self.call = Call(verb, words)
        try:
            self.process.stdin.write(" ".join(map(str, [timeout, verb, *words])).encode() + b"\n")
        except BrokenPipeError:
            pass
        return self

    def has_answered(self):
        if self.call and self.call.result is None:
            for line in self.answers.read():
                result, _, self.call.text = line.partition(" ")
                self.call.result = int(result)
        return not self.call or self.call.result is not None

    def await_answer(self):
        while not self.has_answered():
            assert not self.answers.ended, f"a puppet has died in {self.call}"
            assert select.select([self.answers], [], [], PATIENCE)[0], f"no end to {self.call}"

    def end(self, *errors):
        """Waits for the answer. A result below 0 has to be one of `errors`."""
        self.await_answer()
        call, self.call = self.call, None
        assert call.result >= 0 or -call.result in errors, call
        return call

    def do(self, verb, *words, timeout=PATIENT, errors=(), **options):
        return self.begin(verb, *words, timeout=timeout, **options).end(*errors)

    def run(self, *lines):
        """Makes calls that must succeed without waiting."""
        for line in lines:
            self.do(line, timeout=0)
        return self

    def attempt(self, line, timeout=0):
        """Returns the outcome in the form of the daemon's replies."""
        call = self.do(line, timeout=timeout, errors=errno.errorcode)
        return {"ok": call.result >= 0, "error": errno.errorcode.get(-call.result),
                "message": call.text}

    def leave(self):
        """It closes all that it has open, and exits."""
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()
