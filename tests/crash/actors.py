"""The processes of a crash test, which report their steps."""

import errno
import itertools
import json
import os
import signal
from collections import Counter

from crash.ledger import LEAVES
from support.harness import BUILD
from support.puppet import PUPPET, Lines, Puppet

QUEUE = "q"

SHORT = 40
MEDIUM = 200  # too long for the short path
LONG = 5000  # more than a pop copies without a hold

numbering = itertools.count(1)


class Killed(Exception):
    """The puppet has died at a crash point."""


class Actor:
    """A process. With `traps`, which are (step, arrival, "kill" or "stop"), it has crash points."""

    def __init__(self, stage, traps):
        self.stage = stage
        self.traps = traps
        self.arrivals = Counter()
        self.sprung = []
        self.stopped_at = None
        self.stays_stopped = False
        self.steps = None

    def spawn(self, *command, **options):
        """As Daemon.spawn(), for its one process."""
        if self.traps is None:
            self.process = self.stage.daemon.spawn(*command, **options)
            return self.process
        ours, theirs = os.pipe()
        self.stop_fd = os.memfd_create("stop")
        env = {"EMBERQ_STEP_FD": str(theirs), "EMBERQ_STOP_FD": str(self.stop_fd),
               "EMBERQ_STEPS": ",".join(":".join(map(str, trap)) for trap in self.traps)}
        self.process = self.stage.daemon.spawn(*command, env=env, pass_fds=[theirs, self.stop_fd],
                                               **options)
        self.steps = Lines(ours)
        os.close(theirs)
        return self.process

    def read_steps(self):
        """Returns the traps that have sprung since the last call, as (step, action)."""
        reports = [line.split() for line in self.steps.read()] if self.steps else []
        self.arrivals.update(step for step, _ in reports)
        sprung = [(step, action) for step, action in reports if action != "pass"]
        self.sprung += sprung
        return sprung

    def stop_at(self, step):
        """From now on, wherever it is. "" for nowhere."""
        os.pwrite(self.stop_fd, step.encode() + b"\0", 0)

    def await_stop(self):
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def stop(self):
        self.process.send_signal(signal.SIGSTOP)
        self.await_stop()

    def resume(self):
        self.stopped_at = None
        self.process.send_signal(signal.SIGCONT)

    def discard(self):
        self.process.kill()
        self.process.wait()
        if self.steps:
            os.close(self.steps.fd)
            os.close(self.stop_fd)
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            pipe.close()


class Player(Actor, Puppet):
    """A puppet whose calls go into the ledger, and for which the stage does the waiting."""

    def __init__(self, stage, traps=None, wrapper=()):
        Actor.__init__(self, stage, traps)
        Puppet.__init__(self, self, wrapper, PUPPET if traps is None else BUILD / "crash/puppet")
        self.is_dead = False
        self.prefetches = False
        self.reserved = []

    def begin(self, verb, *words, timeout=0, numbers=()):
        if self.is_dead:
            raise Killed
        super().begin(verb, *words, timeout=timeout)
        self.call.numbers = list(numbers)
        self.stage.ledger.begin(self, self.call)
        return self

    def await_answer(self):
        self.stage.run_until(lambda: self.is_dead or self.has_answered(), self)
        if self.is_dead:
            raise Killed
        if self.call.result == -errno.EBADMSG:
            self.stage.ledger.end_in_damage(self.call)

    def end(self, *errors):
        call = super().end(*errors)
        self.stage.ledger.end(self, call)
        self.prefetches &= call.verb not in LEAVES
        return call

    def note_death(self, step):
        if not self.is_dead:
            self.is_dead = True
            self.stage.ledger.die(self, self.call, step)

    def kill(self):
        super().kill()
        sprung = self.read_steps()
        self.note_death(sprung[-1][0] if sprung else self.stopped_at)

    def open(self, name=QUEUE):
        self.do("open", name)
        return self

    def open_port(self, prefetch=None):
        """A pop port if there is a prefetch, where 0 is the default."""
        self.prefetches = prefetch is not None
        self.do("port", QUEUE, *([prefetch] if self.prefetches else []))
        return self

    def begin_push(self, *sizes, verb="push", timeout=0):
        numbers = [next(numbering) for _ in sizes]
        self.begin(verb, *(f"{number}:{size}" for number, size in zip(numbers, sizes)),
                   timeout=timeout, numbers=numbers)

    def push(self, *sizes, verb="push", timeout=0, errors=()):
        self.begin_push(*sizes, verb=verb, timeout=timeout)
        return self.end(*errors)

    def reserve(self, size=SHORT):
        self.reserved = self.push(size, verb="reserve").numbers

    def commit(self):
        self.do("commit", numbers=self.reserved)

    def take(self, verb, count=1, timeout=0):
        """Returns the numbers of the messages that it got, if any."""
        call = self.do(verb, count, timeout=timeout,
                       errors=(errno.EAGAIN, errno.ETIMEDOUT, errno.EPIPE))
        return [number for number, _ in call.messages]

    def settle(self, verb, numbers):
        if numbers:
            self.do(verb, *numbers, numbers=numbers)

    def drain(self):
        """Acquires and acknowledges all that waits. Returns (number, deliveries) of each."""
        messages = []
        while numbers := self.take("acquire", 16):
            messages += [(number, self.stage.ledger.held[number][1]) for number in numbers]
            self.settle("ack", numbers)
        return messages

    def stat(self):
        request = json.dumps({"request": "stat", "name": QUEUE}, separators=",:")
        return json.loads(self.do("control", request).text)["queue"]

    def tables(self):
        """Reads the queue's file. Unlike a stat, this does not prompt the daemon to recover."""
        return json.loads(self.do("tables", QUEUE).text)
