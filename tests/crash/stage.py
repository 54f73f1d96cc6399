"""
A queue, the puppets on it, and the checks that end every crash test.

While a test waits for an answer, the stage deals with the traps that spring. When a process stops,
others use the queue for two laps and then it is continued. A daemon that dies is replaced.
"""

import errno
import select
import signal
import time

from crash.actors import QUEUE, SHORT, Actor, Player
from crash.ledger import TAKES, Ledger
from support.harness import BUILD, PATIENCE, wait_until
from support.puppet import FOREVER

RING_SIZE = 32768
WRAP_DISTANCE = 16384


class Stage:
    def __init__(self, daemon):
        self.daemon = daemon
        self.ledger = Ledger()
        self.actors = []
        self.sleepers = []
        self.reactions = []
        self.is_reacting = False
        self.armed_daemon = None
        self.director = self.puppet()  # has no handle
        self.other = self.puppet()  # has one, and never waits for anybody

    def __enter__(self):
        self.director.do("create", QUEUE, RING_SIZE)
        self.memory = self.director.stat()["memory"]
        self.other.open()
        return self

    def __exit__(self, *error):
        self.disarm_daemon()
        for actor in self.actors:
            actor.discard()
        self.daemon.children = [child for child in self.daemon.children if child.poll() is None]

    def puppet(self, traps=None, **options):
        self.actors.append(Player(self, traps, **options))
        return self.actors[-1]

    def paused(self, step, begin):
        """A puppet that has begun a call and stays stopped at `step`."""
        puppet = self.puppet([(step, 1, "stop")]).open()
        puppet.stays_stopped = True
        begin(puppet)
        self.run_until(lambda: puppet.stopped_at)
        return puppet

    def sleeper(self, bell, begin):
        """A puppet that waits for ever in a call, and has armed `bell`."""
        puppet = self.puppet().open()
        begin(puppet)
        wait_until(lambda: self.director.tables()[bell] % 2, "a puppet to sleep")
        self.sleepers.append(puppet)
        return puppet

    def sleeping_consumer(self):
        return self.sleeper("readable", lambda puppet: puppet.begin("pop", 1, timeout=FOREVER))

    def sleeping_producer(self):
        while self.other.push(8000, errors=[errno.EAGAIN]).result == 0:
            pass
        return self.sleeper("writable", lambda puppet: puppet.begin_push(8000, timeout=FOREVER))

    def supply(self, *sizes):
        return self.other.push(*sizes, errors=[errno.EAGAIN, errno.EPIPE])

    def approach_the_wrap(self):
        """After this, the next short message lies across the wrap of the positions."""
        self.other.push(WRAP_DISTANCE // 2 - 32, WRAP_DISTANCE // 2 - 32)
        self.other.drain()
        assert self.other.tables()["head"] == -32

    # Traps

    def arm_daemon(self, traps):
        self.daemon.stop(signal.SIGKILL)
        armed = self.armed_daemon = Actor(self, traps)
        with self.daemon.log.open("ab") as log:
            armed.spawn(BUILD / "crash/emberqd", stderr=log)
        self.actors.append(armed)
        pid_file = self.daemon.dir / "pid"
        self.run_until(lambda: not self.armed_daemon
                       or pid_file.read_text() == f"{armed.process.pid}\n")
        return armed

    def disarm_daemon(self):
        if self.armed_daemon:
            self.armed_daemon.process.kill()
            self.armed_daemon.process.wait()
            self.armed_daemon = None
            self.daemon.start()

    def note_trap(self, actor, step, action):
        if action == "stop":
            actor.await_stop()
            actor.stopped_at = step
            actor.stop_at("")
        else:
            assert actor.process.wait(PATIENCE) == -signal.SIGKILL
        if action == "kill" and actor is not self.armed_daemon:
            actor.note_death(step)
        elif not actor.stays_stopped:
            self.reactions.append(actor)

    def react(self, actor):
        if actor is self.armed_daemon:
            self.lap()
        elif not actor.is_dead:
            wait_until(lambda: self.lap() or self.blockers(), "a lap, or stat to name a blocker")
            self.supply(SHORT, SHORT, SHORT, SHORT)
        if actor.stopped_at:
            actor.resume()
        elif actor is self.armed_daemon:
            self.disarm_daemon()

    def run_until(self, condition, puppet=None):
        """A death is reported before it happens, so it is noted ahead of all that it causes."""
        deadline = time.monotonic() + PATIENCE
        while True:
            ended = puppet and puppet.answers.ended
            done = condition()
            for actor in self.actors:
                for step, action in actor.read_steps():
                    self.note_trap(actor, step, action)
            while self.reactions and not self.is_reacting and not self.other.call:
                self.is_reacting = True
                self.react(self.reactions.pop(0))
                self.is_reacting = False
            if done or puppet and puppet.is_dead:
                return
            assert not ended, f"a puppet has died in {puppet.call}"
            assert time.monotonic() < deadline, f"gave up waiting; {puppet and puppet.call}"
            pipes = [actor.steps for actor in self.actors if actor.steps and not actor.steps.ended]
            select.select(pipes + ([puppet.answers] if puppet else []), [], [], 0.002)

    # Checks

    def blockers(self):
        return [client for client in self.other.stat()["clients"] if "blocking" in client]

    def lap(self):
        """Sends more than two rings' worth through the queue. False if it gets full."""
        for _ in range(5):
            self.other.drain()
            if self.supply(7000, 7000).result == -errno.EAGAIN:
                return False
        self.other.drain()
        return True

    def await_recovery(self):
        """Waits until only the living have seats."""
        dead = {actor.process.pid for actor in self.actors if actor.process.poll() is not None}
        wait_until(lambda: not dead & {client["pid"] for client in self.director.stat()["clients"]},
                   "the dead to lose their seats")

    def wake(self, sleeper):
        """It gets only what it lacks, so a wake that went missing leaves it asleep."""
        if sleeper.call and sleeper.call.verb not in TAKES:
            self.other.drain()
        elif sleeper.call and not self.director.stat()["messages"]:
            self.supply(SHORT)
        if sleeper.call:
            sleeper.end(errno.EPIPE)
        sleeper.do("close")

    def finish(self):
        """Kills whoever is left, and checks that the queue is as good as new."""
        for actor in self.actors:
            if isinstance(actor, Player) and actor not in (self.director, self.other,
                                                           *self.sleepers):
                actor.kill()
        self.await_recovery()
        self.disarm_daemon()
        for sleeper in self.sleepers:
            self.wake(sleeper)
        assert self.lap(), "the ring does not lap"
        self.other.do("seal")
        assert self.other.do("pop", 1, errors=[errno.EPIPE]).result == -errno.EPIPE
        assert not self.ledger.held
        self.ledger.check_drained()
        self.other.do("close")
        self.check_unused()

    def check_unused(self):
        wait_until(lambda: self.director.stat()["memory"] == self.memory, "memory to come back")
        stat = self.director.stat()
        assert (stat["messages"], stat["held"], stat["clients"]) == (0, 0, [])
        assert self.director.tables()["used"] == 0
