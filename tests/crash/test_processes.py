"""Processes that die, stop, fork, get signals or outnumber the cores, on the normal build."""

import errno
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from crash.actors import LONG, QUEUE, SHORT
from crash.stage import RING_SIZE, WRAP_DISTANCE, Stage
from support.harness import EMBERQD, is_asleep, wait_until
from support.puppet import FOREVER, MILLISECOND, PATIENT

SEATS = 512


@pytest.fixture
def stage(daemon):
    with Stage(daemon) as made:
        yield made


def proc(process, name):
    return Path(f"/proc/{process.pid}/{name}")


def sleeps(process):
    """How often its threads have given up the CPU."""
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", path.read_text(), re.M)[1])
               for path in proc(process, "task").glob("*/status"))


def cpu_ns(process):
    return time.clock_gettime_ns(~process.pid << 3 | 2)  # as clock_getcpuclockid(3) makes it


def has_socket(process):
    return any(path.is_socket() for path in proc(process, "fd").iterdir() if int(path.name) > 2)


def namespaces(*options):
    """The words to put before a command, or a skip where this user may not do that."""
    words = ["unshare", "--map-root-user", *options]
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    return words


def hold_and_reserve(stage, puppet):
    """Returns the number of the message that it holds."""
    stage.supply(SHORT)
    [number] = puppet.take("acquire")
    puppet.reserve()
    return number


def expect_recovery(stage, number):
    """With no request to the daemon, which would prompt it."""
    [behind] = stage.supply(SHORT).numbers
    messages = []
    wait_until(lambda: messages.extend(stage.other.drain()) or len(messages) >= 2, "recovery")
    assert sorted(messages) == [(number, 2), (behind, 1)]


# Deaths

def test_several_deaths_at_once(stage):
    stage.supply(SHORT, SHORT, SHORT)
    doomed = [stage.puppet().open() for _ in range(3)]
    held = [puppet.take("acquire")[0] for puppet in doomed]
    for puppet in doomed:
        puppet.reserve()
    [behind] = stage.supply(SHORT).numbers
    stage.daemon.process.send_signal(signal.SIGSTOP)
    for puppet in doomed:
        puppet.kill()
    stage.daemon.process.send_signal(signal.SIGCONT)
    stage.await_recovery()
    assert stage.other.drain() == [(number, 2) for number in held] + [(behind, 1)]
    stat = stage.director.stat()
    assert (stat["producer_deaths"], stat["consumer_deaths"]) == (3, 3)
    stage.finish()


def test_timeouts_hold_behind_a_hole_that_nobody_mends(stage):
    doomed = stage.puppet().open()
    doomed.reserve()
    stage.daemon.stop(signal.SIGKILL)
    doomed.kill()
    stage.supply(8000, 8000, 8000, 8000)
    timeout = {"timeout": 5 * MILLISECOND, "errors": [errno.ETIMEDOUT]}
    assert stage.other.do("pop", 1, **timeout).result == -errno.ETIMEDOUT
    assert stage.other.do("wait", **timeout).result == -errno.ETIMEDOUT
    assert stage.other.push(8000, **timeout).result == -errno.ETIMEDOUT
    stage.daemon.start()
    stage.finish()


@pytest.mark.plain_only
def test_kills_far_outnumber_the_seats(stage):
    def footprint():
        stage.director.stat()
        anonymous = re.search(r"RssAnon:\s*(\d+)", proc(stage.daemon.process, "status").read_text())
        return len(list(proc(stage.daemon.process, "fd").iterdir())), int(anonymous[1])

    churner = stage.puppet()
    churner.do("churn", QUEUE, 100)
    fds, kilobytes = min(footprint() for _ in range(10))
    for _ in range(10):
        churner.do("churn", QUEUE, SEATS)
    wait_until(lambda: len(stage.director.stat()["clients"]) == 1, "the seats to come back")
    wait_until(lambda: footprint()[0] <= fds, "the daemon to close its files")
    assert footprint()[1] <= kilobytes + 128
    assert stage.director.stat()["producer_deaths"] == 100 + 10 * SEATS
    stage.finish()


def test_a_death_is_seen_unprompted(stage):
    doomed = stage.puppet().open()
    number = hold_and_reserve(stage, doomed)
    doomed.kill()
    expect_recovery(stage, number)
    stage.finish()


def test_a_death_is_seen_without_inotify(make_daemon):
    daemon = make_daemon()
    script = 'echo 0 >/proc/sys/user/max_inotify_instances && exec "$0"'
    unshare, *options = namespaces()
    daemon.start(*options, "sh", "-c", script, EMBERQD, program=unshare)
    assert "no inotify" in daemon.log.read_text()
    with Stage(daemon) as stage:
        test_a_death_is_seen_unprompted(stage)


def test_two_clients_that_are_both_pid_1(stage):
    wrapper = namespaces("--pid", "--kill-child")
    twins = [stage.puppet(wrapper=wrapper).open() for _ in range(2)]
    assert [twin.do("pid").result for twin in twins] == [1, 1]
    [number] = twins[0].push(SHORT).numbers
    assert twins[1].drain() == [(number, 1)]
    for twin in twins:
        number = hold_and_reserve(stage, twin)
        twin.kill()
        expect_recovery(stage, number)
    stage.finish()


# Stops

@pytest.mark.parametrize("obstacle", ["reservation", "hold"])
def test_a_stopped_client_is_named_and_then_completes(stage, obstacle):
    def blocked_for_long():
        return [(client["pid"], client["blocking"]) for client in stage.blockers()
                if client["blocking_ms"] > 1000]

    slow = stage.puppet().open()
    stage.supply(LONG)
    held = slow.take("acquire") if obstacle == "hold" else slow.reserve(LONG)
    slow.stop()
    assert not stage.lap()
    assert wait_until(blocked_for_long) == [(slow.process.pid, obstacle)]
    slow.resume()
    if held:
        slow.settle("ack", held)
    else:
        slow.commit()
    assert not stage.blockers()
    stage.finish()


# fork

def test_a_child_gets_an_error_and_its_exit_disturbs_nothing(stage):
    parent = stage.puppet().open()
    number = hold_and_reserve(stage, parent)
    for leaves_it_open in (True, False):
        parent.do("fork")
        for words in (["push", "1:16"], ["pop", 1], ["acquire", 1], ["commit"], ["seal"]):
            assert parent.do(*words, errors=[errno.EBADF]).result == -errno.EBADF
        if not leaves_it_open:
            parent.do("child_close")
        assert parent.do("exit").result == 0
    stat = stage.director.stat()
    assert (stat["held"], stat["producer_deaths"], stat["sealed"]) == (1, 0, False)
    parent.commit()
    parent.settle("ack", [number])
    stage.finish()


def test_a_parents_death_is_seen_while_its_child_lives(stage):
    parent = stage.puppet().open()
    number = hold_and_reserve(stage, parent)
    parent.do("fork")
    child = parent.do("pid").result
    parent.kill()
    expect_recovery(stage, number)
    assert "zombie" not in Path(f"/proc/{child}/status").read_text()
    stage.finish()


# The daemon

@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_traffic_goes_on_while_the_daemon_is_down(stage, how):
    producer, consumer = stage.puppet().open(), stage.puppet().open()
    producer.begin("flood", 0, 30000, timeout=FOREVER)
    consumer.do("sink", 1000)
    stage.daemon.stop(how)
    consumer.do("sink", 10000)
    stage.daemon.start()
    consumer.do("sink", 10000)
    stage.daemon.stop(how)
    consumer.do("sink", 8900)
    producer.end()
    stage.daemon.start()
    assert stage.director.stat()["messages"] == 100
    consumer.do("sink", 100)
    stage.finish()


@pytest.mark.parametrize("side", ["consumer", "producer"])
def test_a_blocked_client_carries_on_through_a_restart(stage, side):
    sleeper = getattr(stage, f"sleeping_{side}")()
    stage.daemon.stop(signal.SIGKILL)
    stage.daemon.start()
    assert sleeper.process.pid in [client["pid"] for client in stage.director.stat()["clients"]]
    assert not sleeper.has_answered()
    stage.finish()


def test_a_new_daemon_recovers_what_died_in_between(stage):
    doomed = stage.puppet().open()
    number = hold_and_reserve(stage, doomed)
    stage.daemon.stop(signal.SIGKILL)
    doomed.kill()
    stage.daemon.start()
    expect_recovery(stage, number)
    stage.finish()


@pytest.mark.parametrize("words", [["open", QUEUE], ["create", "side", RING_SIZE],
                                   ["purge", QUEUE], ["control", '{"request":"list"}']],
                         ids=lambda words: words[0])
def test_a_management_call_reconnects(stage, words):
    caller = stage.puppet()
    stage.daemon.process.send_signal(signal.SIGSTOP)
    caller.begin(*words, timeout=PATIENT)
    wait_until(lambda: has_socket(caller.process) and is_asleep(caller.process), "the request")
    stage.daemon.stop(signal.SIGKILL)
    stage.daemon.start()
    assert caller.end().result == 0
    stage.finish()


@pytest.mark.parametrize("first", [signal.SIGCONT, signal.SIGSTOP], ids=["running", "stopped"])
def test_a_second_daemon_is_refused(stage, first):
    stage.supply(SHORT)
    stage.daemon.process.send_signal(first)
    refusal = stage.daemon.run(EMBERQD, status=1).stderr.decode()
    assert f"another emberqd (pid {stage.daemon.process.pid}) already serves" in refusal
    stage.daemon.process.send_signal(signal.SIGCONT)
    stage.finish()


def test_clients_of_a_stopped_daemon_time_out_with_a_message(stage):
    stage.daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, stage.daemon.process.pid, os.WSTOPPED | os.WNOWAIT)
    call = stage.puppet().do("open", QUEUE, timeout=20 * MILLISECOND, errors=[errno.ETIMEDOUT])
    assert "does not answer; if it is stopped, send it SIGCONT" in call.text
    assert stage.lap()
    stage.daemon.process.send_signal(signal.SIGCONT)
    stage.finish()


# Signals, crowds and lulls

def test_a_timer_signal_fails_no_call(stage):
    ticking, peer = stage.puppet(), stage.puppet().open()
    ticking.do("ticks")
    stage.daemon.process.send_signal(signal.SIGSTOP)
    ticking.begin("create", "large", 64 << 20, timeout=PATIENT)
    before = sleeps(ticking.process)
    wait_until(lambda: sleeps(ticking.process) > before + 10, "ticks during a request")
    stage.daemon.process.send_signal(signal.SIGCONT)
    ticking.end()
    ticking.do("delete", "large")
    ticking.open()
    timeout = {"timeout": 20 * MILLISECOND, "errors": [errno.ETIMEDOUT]}
    started = time.monotonic_ns()
    assert ticking.do("pop", 1, **timeout).result == -errno.ETIMEDOUT
    assert time.monotonic_ns() - started >= timeout["timeout"]
    for stream, (producer, consumer) in enumerate([(ticking, peer), (peer, ticking)]):
        producer.begin("flood", stream, 50000, timeout=FOREVER)
        consumer.do("sink", 50000)
        producer.end()
    for _ in range(20):
        ticking.open_port().push(LONG, verb="gpu_push")
        ticking.do("port_close")
        held = ticking.take("acquire")
        ticking.settle("keep", held)
        ticking.settle("ack", held)
    assert ticking.do("ticks").result > 10
    stage.finish()


def test_the_daemon_allocates_under_a_storm_of_signals(stage):
    """On some kernels a stop interrupts posix_fallocate(), whatever handlers there are."""
    stage.director.begin("create", "large", 128 << 20, timeout=PATIENT)
    while not stage.director.has_answered():
        stage.daemon.process.send_signal(signal.SIGSTOP)
        stage.daemon.process.send_signal(signal.SIGCONT)
        time.sleep(0.001)
    stage.director.end()
    assert (stage.daemon.dir / "large.queue").stat().st_blocks * 512 > 128 << 20


def crowd(stage, ring_size):
    """A consumer, and many more producers than there are cores."""
    stage.director.do("create", "crowded", ring_size)
    return [stage.puppet().open("crowded") for _ in range(1 + min(200, 16 * os.cpu_count()))]


def flood_without_collapse(consumer, producers, timeout):
    each = 128000 // len(producers)
    for stream, producer in enumerate(producers):
        producer.begin("flood", stream, each, timeout=timeout)
    consumer.do("sink", each * len(producers))
    for producer in producers:
        producer.end()

    # In a collapse, each message would wake every producer.
    sleeps_per_message = sum(sleeps(one.process) for one in producers) / (each * len(producers))
    assert sleeps_per_message < len(producers) / 8


@pytest.mark.plain_only
@pytest.mark.parametrize("ring_size, timeout", [(16 << 20, 0), (RING_SIZE, FOREVER)],
                         ids=["never falsely full", "always full"])
def test_many_more_producers_than_cores(stage, ring_size, timeout):
    consumer, *producers = crowd(stage, ring_size)
    flood_without_collapse(consumer, producers, timeout)


@pytest.mark.plain_only
def test_woken_producers_leave_the_consumer_its_core(stage):
    """Whoever it wakes runs before it does. A scheduler may bring that about by itself."""
    consumer, *producers = crowd(stage, RING_SIZE)
    for one in consumer, *producers:
        os.sched_setaffinity(one.process.pid, [min(os.sched_getaffinity(0))])
    # No further down, or any other program on that core would starve it too.
    os.setpriority(os.PRIO_PROCESS, consumer.process.pid, os.nice(0) + 3)
    flood_without_collapse(consumer, producers, FOREVER)


def test_counters_start_just_short_of_their_wraps_and_cross_them(stage):
    port = stage.puppet().open_port()
    before = stage.director.tables()
    assert (before["head"], before["port_head"]) == (-WRAP_DISTANCE, -WRAP_DISTANCE)
    assert -16 <= before["readable"] < 0 and -16 <= before["writable"] < 0
    for _ in range(4):
        port.push(LONG, verb="gpu_push")
        stage.other.drain()
    for _ in range(10):
        for make in (stage.sleeping_consumer, stage.sleeping_producer):
            make()
            stage.wake(stage.sleepers.pop())
            stage.other.drain()
    after = stage.director.tables()
    assert all(after[counter] > 0 for counter in ("head", "port_head", "readable", "writable"))
    stage.finish()


@pytest.mark.plain_only
def test_an_idle_waiter_never_wakes(stage):
    sleeper = stage.sleeping_consumer()
    wait_until(lambda: is_asleep(sleeper.process), "the sleep")
    before = sleeps(sleeper.process), cpu_ns(sleeper.process)

    time.sleep(0.6)  # the time under watch, which is longer than any nap
    assert (sleeps(sleeper.process), cpu_ns(sleeper.process)) == before
    stage.finish()


@pytest.mark.plain_only
def test_a_waiter_sleeps_between_messages_5_ms_apart(stage):
    count = 100
    producer, consumer = stage.puppet().open(), stage.puppet().open()
    before = [(sleeps(one.process), cpu_ns(one.process)) for one in (producer, consumer)]
    producer.begin("flood", 0, count, 5000)
    consumer.do("sink", count)
    producer.end()

    # It neither polls, which would show as sleeps, nor spins: the producer's CPU is the measure.
    assert sleeps(consumer.process) - before[1][0] < 2 * count
    assert cpu_ns(consumer.process) - before[1][1] < 10 * (cpu_ns(producer.process) - before[0][1])


# The GPU's process

def test_a_kernel_killed_in_mid_push(stage):
    stage.approach_the_wrap()
    port = stage.puppet().open_port()
    published = port.push(SHORT, LONG, verb="gpu_push").numbers
    for _ in range(2):
        port.push(SHORT, LONG, SHORT, verb="gpu_stall")
        published += port.push(LONG, SHORT, verb="gpu_push").numbers
    port.push(SHORT, verb="gpu_stall")
    assert stage.other.drain() == [(number, 1) for number in published[:2]]
    port.kill()
    stage.await_recovery()
    assert stage.other.drain() == [(number, 1) for number in published[2:]]
    assert stage.director.stat()["producer_deaths"] == 1
    stage.finish()


def test_a_kernel_killed_with_a_full_tray(stage):
    numbers = stage.supply(*[SHORT, 2000] * 6).numbers
    port = stage.puppet().open_port(prefetch=8)
    assert port.take("gpu_acquire", timeout=PATIENT) == numbers[:1]
    wait_until(lambda: stage.director.stat()["held"] == 8, "a full tray")
    port.kill()
    stage.await_recovery()
    assert stage.other.drain() == [(number, 2 if number in numbers[:8] else 1)
                                   for number in numbers]
    stage.finish()


@pytest.mark.parametrize("step, deliveries", [
    ("mark_seen", 2), ("entry_settled", 1), ("orphan_adopted", 2)])
def test_a_returned_message_keeps_its_count_if_its_port_has_let_go(stage, step, deliveries):
    first, second = stage.supply(SHORT, LONG).numbers
    port = stage.puppet([(step, 1, "kill")]).open_port(prefetch=2)
    port.take("gpu_acquire", timeout=PATIENT)
    port.begin("gpu_return", first, numbers=[first])
    stage.run_until(lambda: port.is_dead)
    stage.await_recovery()
    assert stage.other.drain() == [(first, deliveries), (second, 2)]
    stage.finish()


def held_by_pid(stage):
    return {client["pid"]: client["held"] for client in stage.director.stat()["clients"]}


def test_a_stopped_port_keeps_no_task_from_another(stage):
    running, stopped = (stage.puppet().open_port(prefetch=0) for _ in range(2))
    stopped.stop()
    stage.supply(*[SHORT] * 30)
    wait_until(lambda: held_by_pid(stage)[running.process.pid] == 30, "one port to have them all")
    stage.finish()


@pytest.mark.parametrize("tasks_come_first", [False, True])
def test_ports_in_two_processes_share_slow_tasks(stage, tasks_come_first):
    def open_port():
        return stage.puppet().open_port(prefetch=0)

    def is_split_fairly():
        held = [held_by_pid(stage)[port.process.pid] for port in ports]
        if min(held) >= 10:
            return True

        # A task that is refused stays with its port, so only a recall can move one.
        busier = ports[held.index(max(held))]
        busier.settle("gpu_nack", busier.take("gpu_acquire"))
        return False

    ports = [open_port() for _ in range(1 if tasks_come_first else 2)]
    stage.supply(*[SHORT] * 30)
    if tasks_come_first:
        wait_until(lambda: stage.director.stat()["held"] == 30, "one port to have them all")
        ports.append(open_port())
    wait_until(is_split_fairly, "each port to have a third of the tasks")
    stage.finish()


def test_a_dead_kernels_unseen_ack_does_not_count(stage):
    first, second = stage.supply(SHORT, SHORT).numbers
    port = stage.puppet([("mark_seen", 1, "kill")]).open_port(prefetch=2)
    port.take("gpu_acquire", timeout=PATIENT)
    port.begin("gpu_ack", first, numbers=[first])
    stage.run_until(lambda: port.is_dead)
    stage.await_recovery()
    assert stage.other.drain() == [(first, 2), (second, 2)]
    stage.finish()
