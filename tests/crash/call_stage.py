"""
The stage for a call queue. Each test says what a call must give, so there is no ledger.

A reply has its request's number, plus FIRST or SECOND for the server that gave it.
"""

import errno
from unittest import mock

from crash.actors import LONG, QUEUE, SHORT, numbering
from crash.stage import RING_SIZE, Stage
from support.harness import wait_until

FIRST, SECOND = 10**6, 2 * 10**6
NO_REPLY, NOT_YET = -errno.ECONNABORTED, -errno.EAGAIN


def ask(caller, verb="call"):
    """Calls without waiting, and returns the request's number."""
    number = next(numbering)
    caller.do(verb, f"{number}:{SHORT}", timeout=0, errors=[errno.EAGAIN])
    return number


def outcome(call):
    """The number of a whole reply, 0 for a torn one, or the error."""
    return call.result or call.messages[0][0]


def answer(caller):
    """What its last call has got by now. There must be no second answer."""
    got = outcome(caller.do("resume", timeout=0, errors=[errno.EAGAIN, errno.ECONNABORTED]))
    if got != NOT_YET:
        assert caller.do("resume", timeout=0, errors=[errno.ENOMSG]).result == -errno.ENOMSG
    return got


class CallStage(Stage):
    """`other` is the second server. The bystander calls whenever somebody has stopped."""

    def __enter__(self):
        self.ledger = mock.Mock()
        self.director.do("create_calls", QUEUE, RING_SIZE)
        self.memory = self.director.stat()["memory"]
        self.other.open()
        self.bystander = self.puppet().open()
        self.expect_own_reply(self.bystander)
        return self

    def approach_the_wrap(self):
        """Answers do not lie in a ring."""

    def serve(self, size=LONG):
        """Answers all that waits, and returns the numbers."""
        served = []
        while numbers := self.other.take("acquire"):
            self.other.do("reply", f"{SECOND + numbers[0]}:{size}")
            served += numbers
        return served

    def expect_own_reply(self, caller):
        number = ask(caller)
        self.serve()
        assert answer(caller) == SECOND + number

    def react(self, actor):
        if actor.stopped_at and not actor.stopped_at.startswith("push_"):
            self.expect_own_reply(self.bystander)
        if actor.stopped_at:
            actor.resume()
        elif actor is self.armed_daemon:
            self.disarm_daemon()

    def finish(self):
        """Kills all who could call or serve, and checks that they have left nothing."""
        self.disarm_daemon()
        for actor in self.actors:
            if actor.process.stdin and actor not in (self.director, self.other, self.bystander):
                actor.kill()
        self.await_recovery()
        self.expect_own_reply(self.bystander)
        self.bystander.do("close")
        self.other.do("close")
        self.check_unused()
        wait_until(lambda: not self.director.stat()["inboxes"], "the inboxes to go")
