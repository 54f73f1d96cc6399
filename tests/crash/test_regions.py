"""What becomes of the memory of port rings and trays once their owners have gone."""

import errno
import os
import resource
import signal
from pathlib import Path

import pytest

from crash.raw_port import (ABANDONED, CLOSED, FREE, RawPort, Seat, message, phase,
                            withhold_stamps)
from daemon.clients import STAND_IN, Connection, Mounts, ask, assert_refused, create, describe
from support.harness import BUILD, EMBERQD, wait_until
from support.puppet import Puppet

KIB, MIB = 1 << 10, 1 << 20
RINGS_USED = 164  # its offset in the file


class Client(Puppet):
    """Has "q" open, and stops at one arrival at `stops_at`."""

    def __init__(self, daemon, stops_at=None, arrival=1):
        super().__init__(daemon, program=BUILD / "crash/puppet",
                         env={"EMBERQ_STEPS": f"{stops_at}:{arrival}:stop" if stops_at else ""})
        self.do("open q")

    def take(self, call):
        return self.do(call, timeout=0, errors=[errno.EAGAIN]).messages

    def await_stop(self):
        wait_until(lambda: "State:\tT" in Path(f"/proc/{self.process.pid}/status").read_text())

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


def create_queue(daemon):
    create(daemon, "q", size="64k", max_message="32k")


def memory(daemon):
    return (daemon.dir / "q.queue").stat().st_blocks * 512


def length(daemon):
    return (daemon.dir / "q.queue").stat().st_size


def settle(daemon):
    """Has the daemon sweep more often than anything here needs."""
    for _ in range(20):
        describe(daemon, "q")


def numbers(daemon):
    """Pops all. Each message must be whole."""
    data = daemon.emberq("pop", "q", "--all", "--format", "raw").stdout
    found = []
    while data:
        number, size = (int.from_bytes(data[at:at + 4], "little") for at in (4, 12))
        assert size and data[:size] == message(number, size)
        found.append(number)
        data = data[size:]
    return found


# Visits

@pytest.fixture
def cramped(make_daemon):
    """A daemon on a tmpfs of 4 MiB, which can be started again."""
    daemon = make_daemon()
    daemon.dir.mkdir()
    mounts = Mounts(daemon, daemon.dir, size="4m")
    inner = {"EMBERQ_DIR": str(daemon.dir)}
    daemon.dir = mounts.path(daemon.dir)
    daemon.env["EMBERQ_DIR"] = str(daemon.dir)
    daemon.start_again = lambda: daemon.start(*mounts.prefix[1:], EMBERQD, program="nsenter",
                                              env=inner)
    create_queue(daemon.start_again())
    return daemon


def fill_the_tmpfs(daemon):
    with pytest.raises(OSError, match="No space"):
        (daemon.dir / "ballast").write_bytes(bytes(8 * MIB))


def stop_in_a_retired_region(daemon, call, **fields):
    visitor = Client(daemon, stops_at="region_visited")
    if call == "fd":
        visitor.do(call)
    port = RawPort(daemon, MIB, **fields)
    if call != "fd":
        visitor.begin(call)
    visitor.await_stop()
    port.die()
    wait_until(lambda: port.phase() == FREE, "the region to be retired")
    settle(daemon)
    return visitor, port


@pytest.mark.parametrize("fields", [{}, {"slots": 1024}], ids=["ring", "tray"])
@pytest.mark.parametrize("call", ["pop 1", "acquire 1", "peek", "fd", "wait"])
def test_a_paused_reader_meets_no_sigbus(cramped, call, fields):
    before = memory(cramped)
    visitor, _ = stop_in_a_retired_region(cramped, call, **fields)
    fill_the_tmpfs(cramped)
    visitor.resume()
    assert call == "fd" or visitor.end(errno.EAGAIN).messages == []
    wait_until(lambda: memory(cramped) == before, "the region to be punched")
    visitor.do("close")


def test_a_pop_paused_on_the_short_path_meets_no_sigbus(cramped):
    before = memory(cramped)
    port = RawPort(cramped, MIB)
    port.push(message(1))
    visitor = Client(cramped, stops_at="region_visited", arrival=2)
    assert visitor.take("pop 1") == [(1, 0)]
    visitor.begin("pop 1")
    visitor.await_stop()
    port.die()
    wait_until(lambda: port.phase() == FREE, "the ring to be retired")
    settle(cramped)
    fill_the_tmpfs(cramped)
    visitor.resume()
    assert visitor.end(errno.EAGAIN).messages == []
    wait_until(lambda: memory(cramped) == before, "the ring to be punched")


@pytest.mark.parametrize("ending", ["resume", "kill", "restart and resume"])
def test_a_reader_paused_in_a_dead_ring_keeps_it_until_it_has_left(cramped, ending):
    bystander = Client(cramped)  # or the file would simply be cut short
    before = memory(cramped)
    port = RawPort(cramped, MIB)
    port.push(message(1))
    port.die()
    wait_until(lambda: memory(cramped) < before + 16 * KIB, "the unused part to be punched")
    visitor = Client(cramped, stops_at="region_visited")
    visitor.begin("pop 1")
    visitor.await_stop()
    assert bystander.take("pop 1") == [(1, 0)]
    wait_until(lambda: port.phase() == FREE, "the ring to be retired")
    if ending.startswith("restart"):
        cramped.stop(signal.SIGKILL)
        cramped.start_again()
    other = RawPort(cramped, 4 * KIB)
    assert other.index != port.index
    fill_the_tmpfs(cramped)
    other.die()
    wait_until(lambda: other.phase() == FREE)
    fill_the_tmpfs(cramped)
    assert memory(cramped) > before
    if ending == "kill":
        visitor.process.kill()
    else:
        visitor.resume()
        assert visitor.end(errno.EAGAIN).messages == []
    wait_until(lambda: memory(cramped) == before, "the ring to be punched")


@pytest.mark.parametrize("call", ["pop 1", "peek"])
def test_a_reader_does_not_go_back_to_what_was_freed_before_its_visit(cramped, call):
    before = memory(cramped)
    port = RawPort(cramped, MIB)
    for number in range(1, 5):
        port.push(message(number, 8000))
    other = Client(cramped)
    if call == "peek":
        assert other.take("acquire 1") == [(1, 1)]
    late = Client(cramped, stops_at="visit_due")
    late.begin(call)
    late.await_stop()
    other.do("ack 1" if call == "peek" else "pop 1")
    assert other.take("pop 1") == [(2, 0)]
    port.die()
    wait_until(lambda: memory(cramped) < before + 64 * KIB, "the unused part to be punched")
    fill_the_tmpfs(cramped)
    late.resume()
    assert late.end().messages[0][0] == 3


# Dead ports

def test_killed_runs_keep_only_what_they_pushed_and_the_refusal_says_so(make_daemon):
    daemon = make_daemon().start("--max-memory", "16M")
    create_queue(daemon)
    bystander = Client(daemon)
    before = memory(daemon)
    for number in range(2 * 63):
        port = RawPort(daemon, 2 * MIB)
        if number % 2:
            port.push(message(number))
        port.die()
    wait_until(lambda: memory(daemon) <= before + 63 * os.sysconf("SC_PAGESIZE"), "the memory")
    assert_refused(Seat(daemon).attach(2 * MIB), "EDQUOT", "63 push ports",
                   "0 are open, and 63 have ended with messages unread", "purge")
    bystander.process.kill()
    daemon.stop()
    assert describe(daemon.start("--max-memory", "16M"), "q")["messages"] == 63
    assert sorted(numbers(daemon)) == list(range(1, 2 * 63, 2))


def test_all_that_was_published_behind_holes_stays(daemon):
    """The holes span steps of the search and the ring's end, and hold unpublished batches."""
    create_queue(daemon)
    before = memory(daemon)
    port = RawPort(daemon, 16 * MIB)
    port.push(message(1))
    for number in 2, 4:
        port.skip(0)
        for _ in range(3 * MIB // 1024):
            port.push(bytes(1008), is_inner=True)
        port.push(message(number))
        port.push(message(number + 1, 4000), is_inner=True)
    end = port.position
    port.skip(0)
    port.push(message(6), is_inner=True)
    port.die()
    assert describe(daemon, "q")["messages"] == 5
    assert (port.phase(), port.tail()) == (ABANDONED, end)
    wait_until(lambda: memory(daemon) < before + 7 * MIB, "the unused part to be punched")
    assert numbers(daemon) == [1, 2, 3, 4, 5]


def test_what_a_gpu_publishes_late_is_whole_for_one_who_saw_it(daemon):
    create_queue(daemon)
    before = memory(daemon)
    reader = Client(daemon, stops_at="region_visited")
    reader.run("push 9:16", "acquire 1", "ack 9")  # so that it has a hold at hand
    port = RawPort(daemon, MIB)
    port.push(message(1))
    assert Client(daemon).take("acquire 1") == [(1, 1)]
    reader.begin("acquire 1")
    reader.await_stop()
    silent = Seat(daemon)  # puts the punch off until the message is there
    port.die()
    wait_until(lambda: port.phase() == ABANDONED)
    port.push(message(2, 8000))
    silent.die()
    settle(daemon)
    reader.resume()
    assert reader.end().messages == [(2, 1)]
    wait_until(lambda: memory(daemon) < before + 64 * KIB, "the unused part to be punched")
    assert reader.take("ack 2") == [(2, 1)]
    port.push(message(3))
    assert reader.take("pop 1") == []


def test_nothing_is_punched_beside_a_client_that_announces_no_visits(daemon):
    create_queue(daemon)
    before = memory(daemon)
    silent = Seat(daemon)
    port = RawPort(daemon, MIB)
    port.push(message(1))
    port.die()
    settle(daemon)
    assert port.phase() == ABANDONED and memory(daemon) > before + MIB
    silent.die()
    wait_until(lambda: memory(daemon) < before + 16 * KIB, "the unused part to be punched")


def test_a_record_that_overruns_a_dead_ring_is_damage(daemon):
    """Or the search would start over for ever, and the ring would never be abandoned."""
    create_queue(daemon)
    port = RawPort(daemon, 64 * KIB)
    for number in range(1, 4):
        port.push(message(number, 24 * KIB))
    port.die()
    assert describe(daemon, "q").get("damage") == "its memory is damaged"


def test_a_purge_ends_though_its_ring_is_hidden_from_the_sweeps(daemon):
    create_queue(daemon)
    RawPort(daemon, 256 * MIB).die()
    with Connection(daemon) as connection, open(daemon.dir / "q.queue", "r+b") as file:
        connection.send(b'{"request":"purge","name":"q"}\n')
        assert ask(daemon, "info")["ok"]
        os.pwrite(file.fileno(), bytes(4), RINGS_USED)
        assert connection.read().get("error") in (None, "EBADMSG")


def test_a_backlog_is_counted_rightly_as_it_is_drained(daemon):
    create_queue(daemon)
    port = RawPort(daemon, MIB)
    left = 0
    for lap, taken in enumerate([1, 700, 64, 1500, 1, 3, 333, 1000]):
        if lap == 4:
            port.die()
        while lap < 4 and left < 1800:
            port.push(bytes(16 * (left % 64)))
            left += 1
        assert describe(daemon, "q")["messages"] == left
        taken = min(taken, left)
        daemon.emberq("pop", "q", "--count", taken, "--format", "raw")
        left -= taken
    assert describe(daemon, "q")["messages"] == left == 0


# Costs

def faults(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[7])


@pytest.mark.plain_only
@pytest.mark.parametrize("is_full", [False, True], ids=["nearly empty", "full"])
def test_dead_rings_cost_little_at_a_time_and_only_once(make_daemon, is_full):
    daemon = make_daemon()
    turns = daemon.home / "turns"
    create_queue(daemon.start(env={"LD_PRELOAD": STAND_IN, "STAND_IN_TURNS": turns}))
    before = memory(daemon)
    ports = [RawPort(daemon, 32 * MIB) for _ in range(8)]
    each = 32 * MIB // (32 * KIB) if is_full else 1
    for port in ports:
        for _ in range(each):
            port.push(message(1) if not is_full else bytes(32 * KIB - 16))
    consumer = Client(daemon)
    for port in ports:
        port.die()
    wait_until(lambda: all(port.phase() == ABANDONED for port in ports), "the search")
    wait_until(lambda: is_full or memory(daemon) < before + MIB, "the memory")

    start = faults(consumer.process.pid)
    assert sum(len(consumer.take("acquire 1")) for _ in range(9)) == 8 + is_full
    assert faults(consumer.process.pid) - start < 200
    consumer.do("close")
    for _ in range(2):
        start = faults(daemon.process.pid)
        assert describe(daemon, "q")["messages"] == 8 * each
        assert faults(daemon.process.pid) - start < 200
    assert ask(daemon, "purge", "q")["dropped"] == 8 * each
    assert memory(daemon) == before

    pages, punched = zip(*(map(int, turn.split()) for turn in turns.read_text().splitlines()))
    assert max(pages) < 2500 and 0 < max(punched) < 32 * MIB


@pytest.mark.plain_only
def test_an_allocation_that_comes_to_nothing_is_punched_in_steps(make_daemon):
    daemon = make_daemon()
    turns = daemon.home / "turns"
    create_queue(daemon.start(env={"LD_PRELOAD": STAND_IN, "STAND_IN_TURNS": turns}))
    before = memory(daemon)
    seat = Seat(daemon)
    with Connection(daemon) as connection:
        connection.send(seat.attach_line(1024 * MIB))
        wait_until(lambda: memory(daemon) > before + 32 * MIB)
    seat.die()
    wait_until(lambda: memory(daemon) == before, "the memory")
    assert max(int(turn.split()[1]) for turn in turns.read_text().splitlines()) < 32 * MIB


def test_an_extent_that_the_file_could_not_grow_to_is_not_punched_later(daemon):
    """By then it is other ports'. The second of these is open before the first is allocated."""
    create_queue(daemon)
    seat = Seat(daemon)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (40 * MIB, 40 * MIB))
    daemon.process.send_signal(signal.SIGSTOP)
    with Connection(daemon) as huge, Connection(daemon) as large, Connection(daemon) as small:
        for connection, size in (huge, 64 * MIB), (large, 32 * MIB), (small, MIB):
            connection.send(seat.attach_line(size))
        daemon.process.send_signal(signal.SIGCONT)
        assert_refused(huge.read(), "EDQUOT", "ulimit -f")
        assert large.read()["ok"] and small.read()["ok"]
    assert memory(daemon) >= length(daemon)


def test_closing_does_not_read_what_an_earlier_port_left(daemon):
    """If it did, it would take the hidden record for a hole, and abandon the ring."""
    create_queue(daemon)
    client = Client(daemon).run("port q", "gpu_push 1:40", "port_close", "port q", "gpu_push 2:40")
    publish = withhold_stamps(daemon, 40, 1)
    client.do("port_close")
    publish()
    assert phase(daemon, 1) == CLOSED
    assert client.take("pop 2") == [(1, 0), (2, 0)]


# Where holes cannot be punched

@pytest.fixture
def unpunchable(make_daemon):
    daemon = make_daemon()
    daemon.env.update(LD_PRELOAD=str(STAND_IN), STAND_IN_NO_PUNCH="1")
    create_queue(daemon.start())
    return daemon


@pytest.mark.plain_only
def test_closed_ports_extents_are_used_again(unpunchable):
    daemon = unpunchable
    before = length(daemon)
    client = Client(daemon)
    lengths = set()
    for number in range(1, 20):
        client.run("port q", f"gpu_push {number}:40", "port_close", "port q 2")
        wait_until(lambda: client.take("gpu_acquire") == [(number, 1)])
        client.do("gpu_ack" if number % 2 else "gpu_nack", number)
        client.do("port_close")
        assert number % 2 or client.take("pop 1") == [(number, 0)]
        lengths.add(length(daemon))
        if number == 10:
            daemon.stop()
            daemon.start()
    assert len(lengths) == 1
    client.do("close")
    wait_until(lambda: length(daemon) == before, "the file to be cut short")


@pytest.mark.plain_only
def test_extents_that_suit_nobody_do_not_fill_the_table(unpunchable):
    client = Client(unpunchable)
    for size in range(16, 200 * 16, 16):
        RawPort(unpunchable, size, slots=2).die()
    client.do("close")


@pytest.mark.plain_only
@pytest.mark.parametrize("fields", [{}, {"slots": 2}], ids=["ring", "tray"])
def test_a_dead_ports_extent_is_not_used_again(unpunchable, fields):
    bystander = Client(unpunchable)
    offsets = set()
    for _ in range(70):
        port = RawPort(unpunchable, 4 * KIB, **fields)
        offsets.add(port.offset)
        port.die()
        describe(unpunchable, "q")  # a sweep with no raw port, which would announce no visits
    assert len(offsets) == 70
    bystander.do("close")
