"""
Replays a failing run of the Spin model on the real code, with a guard and without it.

All processes are the crash build's, and one that stops at a step stays until it is moved on.
"""

import errno
from contextlib import contextmanager
from pathlib import Path

import pytest

from crash.actors import SHORT, Player
from crash.ledger import Fault, require
from crash.stage import Stage
from model.check import MODELS
from support.puppet import FOREVER, PATIENT

# The error that the model finds without each guard.
ERRORS = {guard: error for guards in MODELS.values() for guard, error in guards.items()}


class Replay(Stage):
    def __enter__(self):
        self.server = self.arm_daemon([])
        self.server.stays_stopped = True
        return super().__enter__()

    def puppet(self):
        puppet = super().puppet([])
        puppet.stays_stopped = True
        return puppet

    def client(self):
        return self.puppet().open()

    def run_to(self, actor, step, cause=lambda: None):
        """Lets it run until `step`, which `cause` may lead to, or until its call has ended."""
        actor.stop_at(step)
        if actor.stopped_at:
            actor.resume()
        cause()
        self.run_until(lambda: actor.stopped_at or self.is_done(actor))
        actor.stop_at("")

    @staticmethod
    def is_done(actor):
        """A feeder goes on after its puppet has answered."""
        return (isinstance(actor, Player) and actor.call and not actor.prefetches
                and actor.has_answered())

    def stop_in(self, puppet, step, verb, *words, **options):
        """Begins a call, and returns the puppet once that has come to `step`."""
        self.run_to(puppet, step, lambda: puppet.begin(verb, *words, **options))
        assert puppet.stopped_at == step
        return puppet

    def stop_in_push(self, puppet, step, *sizes):
        self.run_to(puppet, step, lambda: puppet.begin_push(*sizes))
        assert puppet.stopped_at == step
        return puppet

    def complete(self, puppet, *errors):
        puppet.resume()
        return puppet.end(errno.EAGAIN, *errors)

    def bury(self, puppet):
        puppet.kill()
        self.await_recovery()

    @contextmanager
    def daemon_paused(self):
        """Between two sweeps, each of which mends what it can."""
        self.run_to(self.server, "reply_due",
                    lambda: self.puppet().begin("control", '{"request":"list"}', timeout=PATIENT))
        yield
        self.server.resume()

    def acquired(self, count):
        """A new client, and the numbers of the new messages that it holds in one hold."""
        self.supply(*[SHORT] * count)
        holder = self.client()
        return holder, holder.take("acquire", count)

    def acquired_behind_a_free_hold(self):
        """As acquired(2), but a split moves the first message to a hold that is scanned first."""
        first, numbers = self.acquired(1)
        first.settle("ack", numbers)
        holding = self.acquired(2)
        first.do("close")
        return holding

    def about_to_sleep(self, step="sleep_armed"):
        return self.stop_in(self.client(), step, "acquire", 1, timeout=FOREVER)

    def asleep(self):
        sleeper = self.about_to_sleep()
        sleeper.resume()
        self.run_until(lambda: sleeps_for_ever(sleeper.process.pid))
        return sleeper

    def expect_to_wake(self, sleeper):
        """Whoever could wake it has acted by now."""
        self.run_until(lambda: sleeps_for_ever(sleeper.process.pid) or sleeper.has_answered())
        require(sleeper.has_answered(), "WEDGED", "a consumer sleeps on a message")
        sleeper.end()

    def audit(self):
        self.await_recovery()
        self.other.drain()
        self.ledger.check_drained()
        self.finish()


def sleeps_for_ever(thread):
    """Whether it is in a FUTEX_WAIT_BITSET, which is operation 9, with no timeout. A thread that is
    on its way to a CPU after a wake still shows that call, but no longer the state S."""
    state = Path(f"/proc/{thread}/stat").read_text().rsplit(")")[-1].split()[0]
    call = Path(f"/proc/{thread}/syscall").read_text().split()
    return state == "S" and len(call) > 4 and (call[2], call[4]) == ("0x9", "0x0")


def replays(guard):
    """Makes two tests of a run: one must pass, and one must fail as the model does."""
    def decorate(play):
        def perform(daemon):
            with Replay(daemon) as stage:
                play(stage)
                stage.audit()

        @pytest.mark.parametrize("is_on", [
            pytest.param(True, id=f"with-{guard}"),
            pytest.param(False, id=f"without-{guard}", marks=pytest.mark.plain_only)])
        def test(daemon, is_on):
            if is_on:
                return perform(daemon)
            daemon.env["EMBERQ_WITHOUT"] = guard
            with pytest.raises(Fault) as fault:
                perform(daemon)
            assert fault.value.kind == ERRORS[guard], fault.value

        test.__doc__ = play.__doc__
        return test
    return decorate
