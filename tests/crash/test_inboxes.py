"""Things that happen around an answer that is half given. test_steps.py has the plain cases."""

import struct

import pytest

from crash.actors import LONG, QUEUE, SHORT
from crash.call_stage import FIRST, NO_REPLY, NOT_YET, SECOND, CallStage, answer, ask, outcome
from support.puppet import PATIENT


def stopped_server(stage, number, size):
    """It has written its reply to that request, and not yet the stamp."""
    def begin(server):
        assert server.take("acquire") == [number]
        server.begin("reply", f"{FIRST + number}:{size}")
    return stage.paused("answer_written", begin)


def file_has_reply(stage, number, size):
    label = struct.pack("III", FIRST + number, 0, size)
    return label in (stage.daemon.dir / f"{QUEUE}.queue").read_bytes()


@pytest.mark.parametrize("size", [SHORT, LONG])
@pytest.mark.parametrize("way", ["calls_again", "closes", "dies"])
def test_a_late_reply_reaches_nobody(daemon, way, size):
    """The new caller's inbox awaits its call 1, just as the old one did."""
    with CallStage(daemon) as stage:
        caller = stage.puppet().open()
        old = ask(caller)
        server = stopped_server(stage, old, size)
        callers = [stage.puppet().open()]
        if way == "calls_again":
            stage.expect_own_reply(caller)
            callers.insert(0, caller)
        elif way == "closes":
            caller.do("close")
        else:
            caller.kill()
        stage.await_recovery()
        numbers = [ask(one) for one in callers]
        stage.director.stat()
        assert file_has_reply(stage, old, size), "the inbox was punched or reused under its server"

        server.resume()
        server.end()
        assert [answer(one) for one in callers] == [NOT_YET] * len(callers)
        assert stage.serve(size) == numbers
        assert [answer(one) for one in callers] == [SECOND + number for number in numbers]
        stage.finish()
        assert not file_has_reply(stage, old, size)


@pytest.mark.parametrize("size", [SHORT, LONG])
def test_a_kernel_gets_no_late_reply_in_a_slot_that_it_gave_up(daemon, size):
    with CallStage(daemon) as stage:
        kernel = stage.puppet()
        kernel.do("call_port", QUEUE, 1)
        server = stopped_server(stage, ask(kernel, "gpu_call"), size)
        ask(kernel, "gpu_call")
        assert stage.serve() == [], "the port's one slot was lent twice"

        kernel.begin("gpu_call", f"7:{SHORT}", timeout=PATIENT)
        server.resume()
        server.end()
        assert stage.other.take("acquire", timeout=PATIENT) == [7]
        stage.other.do("reply", f"{SECOND + 7}:{size}")
        assert outcome(kernel.end()) == SECOND + 7
        stage.finish()


@pytest.mark.parametrize("step", ["answer_written", "answer_stamped"])
def test_a_server_gets_the_request_of_a_purge_that_died(daemon, step):
    with CallStage(daemon) as stage:
        caller, purger = stage.puppet().open(), stage.puppet()
        number = ask(caller)
        victim = stage.arm_daemon([(step, 1, "stop")])
        victim.stays_stopped = True
        purger.begin("purge", QUEUE, timeout=PATIENT)
        stage.run_until(lambda: victim.stopped_at)
        purger.kill()
        stage.disarm_daemon()
        stage.await_recovery()
        assert stage.serve() == [number]
        assert answer(caller) == (SECOND + number if step == "answer_written" else NO_REPLY)
        stage.expect_own_reply(caller)
        stage.finish()


@pytest.mark.parametrize("size", [SHORT, LONG])
def test_a_second_server_does_not_write_into_the_next_call(daemon, size):
    """The caller has its answer, and has lent the slot again, when the old request comes back."""
    with CallStage(daemon) as stage:
        caller = stage.puppet().open()
        old = ask(caller)
        server = stage.paused("answer_stamped", lambda server: (
            server.take("acquire"), server.begin("reply", f"{FIRST + old}:{size}")))
        assert answer(caller) == FIRST + old
        new = ask(caller)
        assert stage.serve(size) == [new]
        server.kill()
        stage.await_recovery()
        assert stage.serve(size) == [old]
        assert answer(caller) == SECOND + new
        stage.finish()


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_sweep_does_not_take_the_orphan_of_a_living_caller(daemon, is_kept):
    """A new server would miss it, and a daemon that died with it would add a delivery."""
    with CallStage(daemon) as stage:
        caller = stage.puppet().open()
        number = ask(caller)
        assert stage.other.take("acquire") == [number]
        if is_kept:
            stage.other.settle("keep", [number])
        stage.other.do("close")
        sweeper = stage.arm_daemon([("orphan_adopted", 1, "kill")])
        assert stage.director.stat()["messages"] == 1
        assert sweeper.process.poll() is None
        stage.other.open()
        assert stage.serve() == [number] and answer(caller) == SECOND + number
        stage.finish()
