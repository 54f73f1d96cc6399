"""
What a victim does while its steps are walked. A scenario ends where a client is killed.

Others take messages while the victim is stopped, so a scenario settles whatever it happened to get.
"""

import errno

from crash.actors import LONG, MEDIUM, QUEUE, SHORT, Killed
from crash.stage import RING_SIZE, Stage
from support.harness import wait_until
from support.puppet import FOREVER, MILLISECOND

SCENARIOS = []


def client(pause_at=None):
    """The victim is a puppet. It first stops at `pause_at`, so that others overtake it."""
    def register(play):
        def run(stage, traps):
            victim = stage.puppet(traps + ([(pause_at, 1, "stop")] if pause_at else []))
            try:
                play(stage, victim)
            except Killed:
                assert victim.is_dead
            return victim
        SCENARIOS.append((play.__name__, run))
        return play
    return register


def server(play):
    """The victim is the daemon, from the call of `arm` on."""
    def run(stage, traps):
        victims = []
        play(stage, lambda: victims.append(stage.arm_daemon(traps)))
        return victims[0]
    SCENARIOS.append((play.__name__, run))
    return play


def perform(daemon, run, traps):
    """Returns the victim, after all checks have passed."""
    with getattr(run, "stage", Stage)(daemon) as stage:
        stage.approach_the_wrap()
        victim = run(stage, traps)
        stage.finish()
    return victim


def gpu_acquire(stage, puppet):
    return wait_until(lambda: stage.supply(SHORT) and puppet.take("gpu_acquire", 1, MILLISECOND),
                      "a kernel to get a message")


# Producers

@client()
def pushing(stage, victim):
    victim.open().push(SHORT)
    victim.push(LONG, errors=[errno.EAGAIN])
    victim.do("close")


@client()
def pushing_by_the_short_path(stage, victim):
    victim.open().push(SHORT)
    victim.push(SHORT)
    stage.supply(SHORT)
    victim.push(SHORT, errors=[errno.EAGAIN])


@client()
def pushing_a_batch(stage, victim):
    victim.open().push(SHORT, LONG, SHORT)


@client()
def reserving(stage, victim):
    victim.open().reserve()
    victim.commit()
    stage.other.drain()
    victim.reserve()
    victim.do("close")


@client(pause_at="push_announced")
def losing_a_push(stage, victim):
    victim.open().push(SHORT)


@client()
def pushing_behind_a_hole(stage, victim):
    stage.paused("push_reserved", lambda rival: rival.begin_push(SHORT))
    victim.open().push(SHORT, errors=[errno.EAGAIN])


@client()
def pushing_where_another_has_announced(stage, victim):
    stage.paused("push_announced", lambda rival: rival.begin_push(LONG))
    victim.open().push(SHORT)


@client()
def waking_a_consumer(stage, victim):
    stage.sleeping_consumer()
    victim.open().push(SHORT)


@client()
def waiting_for_room(stage, victim):
    stage.supply(8000, 8000, 8000, 8000)
    victim.open().push(8000, timeout=MILLISECOND // 4, errors=[errno.ETIMEDOUT])


@client()
def sealing(stage, victim):
    stage.sleeping_consumer()
    victim.open().do("seal")


@client()
def finding_the_end(stage, victim):
    stage.other.do("seal")
    victim.open().take("pop")


# Consumers

@client()
def popping(stage, victim):
    stage.supply(SHORT, SHORT, SHORT, SHORT, LONG, SHORT)
    victim.open()
    for count in (1, 1, 2, 2):
        victim.take("pop", count)


@client()
def popping_by_the_short_path(stage, victim):
    stage.supply(*[SHORT] * 6)
    victim.open()
    for _ in range(3):
        victim.take("pop")
    stage.other.take("pop")
    victim.take("pop")


@client()
def streaming(stage, victim):
    stage.supply(*[SHORT] * 17, MEDIUM, MEDIUM, LONG)
    victim.open()
    for _ in range(20):
        victim.take("pop")


@client()
def settling_out_of_order(stage, victim):
    stage.supply(*[SHORT] * 7)
    held = victim.open().take("acquire", 6)
    victim.settle("ack", held[2:3])
    victim.settle("nack", held[:1])
    victim.settle("unread", held[4:5])
    victim.settle("ack", held[1:2])
    victim.do("close")


@client()
def adopting(stage, victim):
    stage.supply(SHORT, SHORT, SHORT, SHORT)
    stage.other.settle("nack", stage.other.take("acquire", 4))
    victim.open().take("pop")
    victim.settle("ack", victim.take("acquire", 2))


@client()
def keeping(stage, victim):
    stage.supply(SHORT, LONG, SHORT, SHORT)
    held = victim.open().take("acquire", 4)
    victim.settle("keep", held[1:])
    victim.settle("ack", held[:2])
    victim.settle("nack", held[2:3])
    victim.take("pop")
    victim.do("close")


@client(pause_at="claim_announced")
def losing_a_claim(stage, victim):
    stage.supply(SHORT, SHORT)
    victim.open().take("acquire", 2)


@client()
def claiming_behind_an_unmarked_winner(stage, victim):
    stage.supply(SHORT, SHORT)
    stage.paused("claim_won", lambda rival: rival.begin("acquire", 1))
    victim.open().settle("ack", victim.take("acquire"))


@client()
def claiming_what_another_has_announced(stage, victim):
    stage.supply(SHORT, SHORT)
    stage.paused("claim_announced", lambda rival: rival.begin("acquire", 1))
    victim.open().settle("ack", victim.take("acquire"))


@client()
def waking_a_producer(stage, victim):
    stage.sleeping_producer()
    victim.open().settle("ack", victim.take("acquire"))


@client()
def waiting_for_a_message(stage, victim):
    victim.open().take("acquire", timeout=MILLISECOND)
    stage.supply(SHORT)
    victim.do("wait", timeout=MILLISECOND // 4, errors=[errno.ETIMEDOUT])


@client()
def taking_from_a_dead_port(stage, victim):
    port = stage.puppet().open_port()
    port.push(SHORT, SHORT, verb="gpu_push")
    port.push(SHORT, SHORT, verb="gpu_stall")
    port.push(SHORT, verb="gpu_push")
    port.kill()
    stage.await_recovery()
    victim.open().take("pop")
    victim.settle("ack", victim.take("acquire"))
    victim.take("pop")


# Ports

@client()
def pushing_from_a_kernel(stage, victim):
    victim.open_port().push(SHORT, LONG, SHORT, verb="gpu_push")
    victim.do("port_close")


@client()
def finishing_a_port_with_a_hole(stage, victim):
    victim.open_port().push(SHORT, SHORT, verb="gpu_stall")
    victim.push(SHORT, verb="gpu_push")
    victim.do("port_finish")


@client()
def feeding_a_kernel(stage, victim):
    stage.supply(SHORT, LONG)
    victim.open_port(prefetch=2)
    for verb in ("gpu_nack", "gpu_ack", "gpu_ack"):
        victim.settle(verb, gpu_acquire(stage, victim))
    gpu_acquire(stage, victim)
    victim.do("port_close")


@client()
def returning_a_message(stage, victim):
    stage.supply(SHORT)
    victim.open_port(prefetch=1)
    for _ in range(2):
        victim.settle("gpu_return", gpu_acquire(stage, victim))
    victim.do("port_close")


# The daemon

@server
def recovering_producers(stage, arm):
    doomed = [stage.puppet().open() for _ in range(2)]
    for puppet in doomed:
        puppet.reserve()
    stage.supply(SHORT)
    doomed.append(stage.puppet().open_port())
    doomed[-1].push(SHORT, verb="gpu_push")
    arm()
    for puppet in doomed:
        puppet.kill()
    stage.await_recovery()
    stage.other.drain()


@server
def recovering_consumers(stage, arm):
    stage.supply(*[SHORT] * 6)
    keeper = stage.puppet().open()
    keeper.settle("keep", keeper.take("acquire", 2))
    mover = stage.paused("move_arrived", lambda puppet: puppet.begin(
        "keep", *(held := puppet.take("acquire", 2)), numbers=held))
    winner = stage.paused("claim_won", lambda puppet: puppet.begin("acquire", 1))
    arm()
    for puppet in (keeper, mover, winner):
        puppet.kill()
    stage.await_recovery()


@server
def attaching(stage, arm):
    arm()
    port = stage.puppet().open_port()
    port.push(SHORT, verb="gpu_push")
    port.do("port_finish")

    # The port is finished but not closed, and the daemon may have been asked twice for its ring.
    stage.other.do("seal")
    stage.other.drain()
    assert stage.other.do("pop", 1, timeout=0, errors=[errno.EPIPE]).result == -errno.EPIPE


@server
def replacing_and_deleting(stage, arm):
    stage.director.do("create", "side", RING_SIZE)
    old = stage.puppet().open("side")
    old.begin("pop", 1, timeout=FOREVER)
    arm()
    stage.director.do("create", "side", RING_SIZE)
    assert old.end(errno.EIDRM).result == -errno.EIDRM
    stage.director.do("delete", "side")
    assert {path.stem for path in stage.daemon.dir.iterdir()} == {"pid", "socket", QUEUE}


@server
def purging(stage, arm):
    stage.supply(SHORT, SHORT, SHORT, SHORT)
    holder = stage.puppet().open()
    holder.settle("nack", holder.take("acquire", 2)[1:])
    arm()
    stage.director.do("purge", QUEUE)
    assert stage.other.drain() == []
