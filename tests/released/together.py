"""The programs of release 0.1.0 beside today's, seen only through calls and commands.

`make test-released` builds the release and runs this file. Each side's client is the puppet,
with that side's library linked in and its kernels compiled in.
"""

import base64
import errno
import itertools
import json
import select
import signal

import pytest

from soak.test_soak import soak
from support.harness import BUILD, PATIENCE, Daemon, is_asleep, wait_until
from support.layout import convert
from support.logs import retell, writer
from support.puppet import FOREVER, Puppet

BUILDS = {"old": BUILD / "released", "new": BUILD}
CROSSED = [("old", "new"), ("new", "old")]
SIZE = 48
RING = 4096


class Client(Puppet):
    def __init__(self, daemon, side, *opening, env=None):
        super().__init__(daemon, program=BUILDS[side] / "tests/puppet", env=env)
        self.do(*opening or ["open", "q"])

    def fileno(self):
        return self.answers.fileno()

    def sleep_in(self, *words):
        """Returns once the call has been read, and waits."""
        def bytes_read():
            with open(f"/proc/{self.process.pid}/io") as counts:
                return counts.readline()

        before = bytes_read()
        self.begin(*words, timeout=FOREVER)
        wait_until(lambda: bytes_read() != before and is_asleep(self.process), "it to sleep")
        return self


def first_to_answer(clients):
    ready, _, _ = select.select(clients, [], [], PATIENCE)
    assert ready, "everybody is left waiting"
    return ready[0]


def messages(*numbers):
    return [f"{number}:{SIZE}" for number in numbers]


def drain(client):
    """Until the stream ends."""
    found = []
    while got := client.do("acquire", 1, errors=[errno.EPIPE]).messages:
        found += got
        client.do("ack", got[0][0])
    return found


def command(daemon, side, *arguments, **options):
    return daemon.run(BUILDS[side] / "bin/emberq", *arguments, **options).stdout


@pytest.fixture
def serve():
    """Starts one side's daemon."""
    made = []

    def start(side):
        made.append(Daemon(BUILDS[side]))
        return made[-1].start()

    yield start
    for one in made:
        one.close()


def test_each_side_is_what_it_should_be(serve):
    daemon = serve("new")
    for side, program in itertools.product(BUILDS, ["emberq", "emberqd"]):
        version = daemon.run(BUILDS[side] / "bin" / program, "--version").stdout
        assert (b"0.1.0" in version) == (side == "old")


@pytest.mark.parametrize("user, server", CROSSED)
def test_the_command_works_on_the_other_daemon(serve, user, server):
    daemon = serve(server)

    def emberq(*arguments, **options):
        return command(daemon, user, *arguments, **options)

    emberq("create", "q", "--size", "64k")
    emberq("create", "q", "--size", "128k", status=1)
    emberq("pop", "q", "--timeout", 0, status=3)
    emberq("push", "q", "dropped")
    emberq("purge", "q")
    emberq("push", "q", "--seal", input=b"one\ntwo\nbad\n")
    emberq("push", "q", "late", status=4)
    [listed] = json.loads(emberq("list", "--json"))
    for queue in listed, json.loads(emberq("stat", "q", "--json")):
        assert [queue[key] for key in ("messages", "purged", "size", "sealed")] == [3, 1, 65536, 1]
    assert b"q" in emberq("stat", "q") and b"q" in emberq("list")
    assert b'emberq_messages{queue="q"} 3' in emberq("metrics")
    assert emberq("peek", "q") == emberq("pop", "q") == b"one\n"
    emberq("work", "q", "--retries", 0, "--output", "out", "--", "grep", "two")
    emberq("wait", "q")
    emberq("pop", "q", status=4)
    assert emberq("pop", "out", "--all").split() == [b"two"]
    assert emberq("pop", "q.dead", "--all") == b"bad\n"
    emberq("delete", "q")
    emberq("stat", "q", status=1)


@pytest.mark.parametrize("writer, reader", CROSSED)
def test_a_dump_loads_on_the_other_side(serve, writer, reader):
    contents = [b"", b"text", 'a "line"\n\té€😀'.encode(), bytes(range(256)), b"\xff" * 70_000]
    framed = b"".join(len(one).to_bytes(4, "little") + one for one in contents)
    here, there = serve(writer), serve(reader)
    here.emberq("push", "q", "--format", "framed", input=framed)
    dump = here.emberq("peek", "q", "--all", "--format", "jsonl").stdout
    assert base64.b64encode(contents[3]) in dump
    there.emberq("push", "q", "--format", "jsonl", input=dump)
    assert there.emberq("peek", "q", "--all", "--format", "jsonl").stdout == dump
    assert there.emberq("pop", "q", "--all", "--format", "framed").stdout == framed


def hold(daemon, side, place, number):
    """A client that holds a new message. No other may be waiting in the queue."""
    pusher = Client(daemon, side, *(["port", "q"] if place == "port's ring" else []))
    pusher.do("gpu_push" if place == "port's ring" else "push", *messages(number))
    pusher.do("port_close" if place == "port's ring" else "close")
    client = Client(daemon, side, *(["port", "q", 1] if place == "port's tray" else []))
    taken = client.do("gpu_acquire" if place == "port's tray" else "acquire", 1)
    assert taken.messages == [(number, 1)]
    if place == "tray":
        client.do("keep", number)
    return client


PLACES = ["ring", "port's ring", "tray", "port's tray"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("clients", BUILDS)
@pytest.mark.parametrize("first, second", CROSSED)
def test_a_daemon_takes_over_the_others_queue(serve, first, second, clients, how):
    daemon = serve(first)
    daemon.emberq("create", "q", "--size", "64k")
    numbers = itertools.count(1)
    living, early, late = ({(number := next(numbers)): (place, hold(daemon, clients, place, number))
                            for place in PLACES} for _ in range(3))
    ports = [Client(daemon, clients, "port", "q") for _ in range(3)]
    for at, port in enumerate(ports):
        port.do("gpu_push", *messages(100 + at))
    ports[0].do("gpu_stall", *messages(200))
    ports[0].do("gpu_push", *messages(103))
    reserver = Client(daemon, clients)
    reserver.do("reserve", *messages(201))
    Client(daemon, clients).do("push", *messages(104))

    for client in ports[0], *(client for _, client in early.values()):
        client.kill()
    wait_until(lambda: daemon.stat("q")["held"] == len(living) + len(late), "the first recovery")
    daemon.stop(how)
    for client in ports[1], reserver, *(client for _, client in late.values()):
        client.kill()
    daemon.start(program=BUILDS[second] / "bin/emberqd")
    wait_until(lambda: daemon.stat("q")["held"] == len(living), "the second recovery")

    ports[2].do("gpu_push", *messages(105))
    ports[2].do("port_close")
    for number, (place, client) in living.items():
        settled = client.do("gpu_ack" if place == "port's tray" else "ack", number)
        assert settled.messages == [(number, 1)]
        client.do("port_close" if place == "port's tray" else "close")
    daemon.emberq("seal", "q")
    assert sorted(drain(Client(daemon, second))) == [
        *((number, 2) for number in [*early, *late]), *((number, 1) for number in range(100, 106))]
    queue = daemon.stat("q")
    assert [queue[key] for key in ("messages", "held", "producer_deaths")] == [0, 0, 3]


@pytest.mark.parametrize("how", ["nack", "close", "death"])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("server", BUILDS)
@pytest.mark.parametrize("giver, taker", CROSSED)
def test_what_comes_back_reaches_the_others_waiter(serve, giver, taker, server, place, how):
    daemon = serve(server)
    daemon.emberq("create", "q", "--size", "64k")
    for number, kernel in enumerate([False, True], 1):
        holder = hold(daemon, giver, place, number)
        waiter = Client(daemon, taker, *(["port", "q", 1] if kernel else []))
        waiter.sleep_in("gpu_acquire" if kernel else "acquire", 1)
        if how == "death":
            holder.kill()
        elif how == "close":
            holder.do("port_close" if place == "port's tray" else "close")
        elif place == "port's tray":  # its feeder may fetch the message again, until it closes
            holder.do("gpu_nack", number)
            holder.do("port_close")
        else:
            holder.do("nack", number)
        assert waiter.end().messages == [(number, 2)]
        waiter.do("gpu_ack" if kernel else "ack", number)
        waiter.do("port_close" if kernel else "close")


def block_producers(daemon, sides):
    """On a ring that messages numbered 1 have filled. Theirs are numbered from 2."""
    daemon.emberq("create", "q", "--size", RING)
    filler = Client(daemon, sides[0])
    while filler.do("push", *messages(1), timeout=0, errors=[errno.EAGAIN]).result == 0:
        pass
    filler.do("close")
    return [Client(daemon, side, env={"NO_NAPS": "1"}).sleep_in("push", *messages(number))
            for number, side in enumerate(sides, 2)]


CROWDS = ["old new old new old new", "new new new old old old", "old old old new new new"]


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize("verb", ["pop", "acquire"])
@pytest.mark.parametrize("consumer", BUILDS)
def test_room_for_one_lets_one_blocked_producer_through(serve, consumer, verb, crowd):
    daemon = serve("new")
    blocked = block_producers(daemon, crowd.split())
    blocked.pop(0).kill()
    wait_until(lambda: len(daemon.stat("q")["clients"]) == len(blocked), "the recovery")
    client = Client(daemon, consumer)
    while blocked:
        client.do(verb, 1)
        if verb == "acquire":
            wait_until(lambda: all(is_asleep(one.process) for one in blocked))
            client.do("ack", 1)
        through = first_to_answer(blocked)
        through.end()
        blocked.remove(through)
    client.do("seal")
    assert sorted(number for number, _ in drain(client) if number != 1) == [3, 4, 5, 6, 7]


@pytest.mark.parametrize("event, error", [
    ("pop", None), ("purge", None), ("seal", errno.EPIPE), ("delete", errno.EIDRM)])
@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize("side", BUILDS)
def test_no_blocked_producer_is_left_asleep(serve, side, crowd, event, error):
    daemon = serve(side)
    blocked = block_producers(daemon, crowd.split())
    daemon.emberq(event, "q", *(["--count", len(blocked)] if event == "pop" else []))
    for producer in blocked:
        assert producer.end(error).result == -(error or 0)


def test_the_release_refuses_layout_2_and_leaves_it_alone(serve):
    daemon = serve("old")
    command(daemon, "old", "push", "q", "kept")
    daemon.stop()
    convert(daemon.dir / "q.queue")
    daemon.start()
    assert b"upgrade the older one" in daemon.run(BUILDS["new"] / "bin/emberq", "pop", "q",
                                                  status=1).stderr
    daemon.stop()
    daemon.start(program=BUILDS["new"] / "bin/emberqd")
    assert b"upgrade the client" in daemon.run(BUILDS["old"] / "bin/emberq", "pop", "q",
                                               status=1).stderr
    assert command(daemon, "new", "pop", "q") == b"kept\n"


def refusal(daemon, side, *arguments):
    return daemon.run(BUILDS[side] / "bin/emberq", *arguments, status=1).stderr


def assert_the_old_daemon_leaves_alone(daemon, name):
    path = daemon.dir / f"{name}.queue"
    before = path.read_bytes()
    daemon.start()
    for side, verb in itertools.product(BUILDS, ["push", "purge", "create"]):
        assert b"version" in refusal(daemon, side, verb, name)
    daemon.stop()
    assert path.read_bytes() == before


def test_the_release_refuses_a_record_type_and_leaves_it_alone(serve):
    creation = "create", "q", "--size", "4k", "--struct", "int id;"
    daemon = serve("old")
    upgrade = b"release 0.1.0, which has no record types; upgrade emberqd"
    assert upgrade in refusal(daemon, "new", *creation)
    assert command(daemon, "new", "list", "--json") == b"[]\n"
    daemon.stop()
    daemon.start(program=BUILDS["new"] / "bin/emberqd")
    command(daemon, "new", *creation)
    command(daemon, "new", "push", "q", '{"id":7}')
    for arguments in ("pop", "q"), ("push", "q", "x"):
        assert b"upgrade the client" in refusal(daemon, "old", *arguments)
    assert b"a record type" in refusal(daemon, "old", "create", "q", "--size", "4k")
    assert b"\nq " in command(daemon, "old", "list")
    daemon.stop()

    assert_the_old_daemon_leaves_alone(daemon, "q")
    daemon.start(program=BUILDS["new"] / "bin/emberqd")
    assert command(daemon, "new", "pop", "q") == b'{"id":7}\n'


def test_the_release_refuses_a_log_and_leaves_it_alone(serve):
    upgrade = "release 0.1.0, which has no logs or call queues; upgrade emberqd"
    daemon = serve("old")
    for arguments in ("create", "l", "--log"), ("log", "l"), ("log", "l", "--follow"):
        assert upgrade.encode() in refusal(daemon, "new", *arguments)
    assert upgrade in Puppet(daemon).attempt("log l")["message"]
    assert command(daemon, "new", "list", "--json") == b"[]\n"
    daemon.stop()
    daemon.start(program=BUILDS["new"] / "bin/emberqd")
    command(daemon, "new", "create", "l", "--log", "--size", "4k")
    writer(daemon, "say closed").leave()
    dying = writer(daemon, "say killed")
    for arguments in ("pop", "l"), ("push", "l", "x"), ("peek", "l"), ("seal", "l"):
        assert b"emberq log" in refusal(daemon, "old", *arguments)
    assert "emberq log" in Puppet(daemon, program=BUILDS["old"] / "tests/puppet").attempt(
        "port l")["message"]
    assert b"\nl " in command(daemon, "old", "list")
    daemon.stop()
    dying.kill()

    assert_the_old_daemon_leaves_alone(daemon, "l")
    daemon.start(program=BUILDS["new"] / "bin/emberqd")
    assert retell(command(daemon, "new", "log", "l", "--json")) == ["closed", "ended", "killed",
                                                                    "died"]


def test_the_release_refuses_a_call_queue_and_leaves_it_alone(serve):
    daemon = serve("old")
    for arguments in ("create", "c", "--calls"), ("call", "c", "x"):
        assert b"no logs or call queues; upgrade emberqd" in refusal(daemon, "new", *arguments)
    daemon.stop()
    daemon.start(program=BUILDS["new"] / "bin/emberqd")
    command(daemon, "new", "create", "c", "--calls", "--size", "4k")
    for arguments in ("pop", "c"), ("push", "c", "x"):
        assert b"upgrade the client" in refusal(daemon, "old", *arguments)
    assert b"\nc " in command(daemon, "old", "list")
    daemon.stop()
    assert_the_old_daemon_leaves_alone(daemon, "c")


def test_a_soak_of_both_is_clean():
    status, figures, faults, errors = soak("--kills", "1200", "--release", BUILDS["old"],
                                           program=BUILDS["old"] / "soak")
    assert (status, faults) == (0, set()), errors
    assert 0 < figures["workers of the release"] and 0 < figures["daemons of the release"]
    assert figures["messages"] and figures["duplicates of what a killed consumer held"]
