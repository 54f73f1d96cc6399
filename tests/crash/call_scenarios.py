"""Scenarios on a call queue. Each is walked only at the steps where calls differ from messages."""

from contextlib import suppress

from crash.actors import LONG, QUEUE, SHORT, Killed
from crash.call_stage import FIRST, NO_REPLY, SECOND, CallStage, answer, ask
from support.puppet import PATIENT

SCENARIOS = []


def scenario(steps, **variants):
    """`play` gets the stage, the traps and a variant, and returns its victim."""
    def register(play):
        for name, variant in variants.items():
            def run(stage, traps, variant=variant):
                return play(stage, traps, variant)
            run.stage, run.steps = CallStage, steps
            SCENARIOS.append((f"{play.__name__}_{name}", run))
        return play
    return register


def expect_one_answer(stage, victim, caller, number, size):
    """A second server has other bytes. They count only if the first has not stamped its own."""
    stage.await_recovery()
    assert stage.serve(size) == ([number] if victim.is_dead else [])
    is_void = ("answer_written", "kill") in victim.sprung
    assert answer(caller) == number + (SECOND if is_void else FIRST)
    stage.expect_own_reply(caller)
    return victim


@scenario("answer_", briefly=SHORT, at_length=LONG)
def replying(stage, traps, size):
    caller, victim = stage.puppet().open(), stage.puppet(traps).open()
    number = ask(caller)
    assert victim.take("acquire") == [number]
    with suppress(Killed):
        victim.do("reply", f"{FIRST + number}:{size}")
    return expect_one_answer(stage, victim, caller, number, size)


@scenario("answer_", briefly=SHORT, at_length=LONG)
def replying_from_a_kernel(stage, traps, size):
    caller, victim = stage.puppet().open(), stage.puppet(traps).open_port(prefetch=1)
    number = ask(caller)
    assert victim.take("gpu_acquire", timeout=PATIENT) == [number]

    with suppress(Killed):
        victim.do("gpu_reply", f"{FIRST + number}:{size}")
        victim.do("port_close")
    return expect_one_answer(stage, victim, caller, number, size)


@scenario("answer_", requests=2)
def purging(stage, traps, count):
    callers = [stage.puppet().open() for _ in range(count)]
    for caller in callers:
        ask(caller)
    victim = stage.arm_daemon(traps)
    stage.director.do("purge", QUEUE)
    stage.disarm_daemon()
    assert [answer(caller) for caller in callers] == [NO_REPLY] * count
    for caller in callers:
        stage.expect_own_reply(caller)
    return victim


@scenario("push_|region_", on_the_host="call", in_a_kernel="gpu_call")
def calling(stage, traps, verb):
    """The second call gives up the first. What the victim has sent must come whole, or not."""
    victim = stage.puppet(traps)
    with suppress(Killed):
        victim.do("open" if verb == "call" else "call_port", QUEUE)
        ask(victim, verb)
        ask(victim, verb)
        victim.do("close" if verb == "call" else "port_close")
    stage.await_recovery()
    assert stage.serve() == [], "a request has outlived its caller"
    return victim


@scenario("allocated|region_", an_inbox=None)
def attaching(stage, traps, _):
    caller = stage.puppet().open()
    victim = stage.arm_daemon(traps)
    ask(caller)
    stage.expect_own_reply(caller)
    assert stage.director.stat()["inboxes"] == 2, "beside the caller's and the bystander's"
    return victim
