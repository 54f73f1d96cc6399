"""One Queue, shared by threads."""

import queue
import select
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.harness import PATIENCE, wait_until

pytestmark = pytest.mark.plain_only


@pytest.fixture
def pool(q):
    with ThreadPoolExecutor(50) as threads:
        yield threads
        q.close()


def await_consumers(daemon, count):
    wait_until(lambda: sum(client["consumer"] for client in daemon.stat("q")["clients"]) >= count)


def test_threads_may_share_a_queue(q):
    with ThreadPoolExecutor(4) as pool:
        poppers = [pool.submit(list, q) for _ in range(2)]
        for pusher in [pool.submit(q.push, b"%d" % i) for i in range(50)]:
            pusher.result()
        q.seal()
    assert sorted(int(data) for popper in poppers for data in popper.result()) == list(range(50))


def test_a_close_ends_another_threads_wait(daemon, q):
    with ThreadPoolExecutor() as pool:
        popper = pool.submit(q.pop)
        wait_until(lambda: daemon.stat("q")["clients"][0]["consumer"])
        q.close()
        with pytest.raises(ValueError, match="closed"):
            popper.result(PATIENCE)


def test_waiting_threads_have_a_handle_each_and_a_push_need_not_wait(daemon, q, pool):
    poppers = [pool.submit(q.pop) for _ in range(8)]
    await_consumers(daemon, 8)
    for number in range(8):
        q.push(b"%d" % number, 0)
    assert sorted(int(popper.result(PATIENCE)) for popper in poppers) == list(range(8))


def test_a_reservation_holds_up_no_other_threads_push(q, pool):
    with q.reserve(1) as view:
        pool.submit(q.push, b"b", 0).result(PATIENCE)
        q.push(b"c", 0)
        view[:] = b"a"
    assert q.pop_many(3) == [b"a", b"b", b"c"]


@pytest.mark.parametrize("threads", [4, 40], ids=["a handle each", "more than there are handles"])
def test_on_a_sealed_queue_only_a_holder_is_turned_away(daemon, emberq, q, pool, threads):
    q.push(b"last")
    q.seal()
    message = q.acquire()
    others = [pool.submit(q.acquire) for _ in range(threads)]
    await_consumers(daemon, min(threads + 1, 32))
    for take in q.acquire, q.pop:
        with pytest.raises(queue.Empty, match="settled"):
            take()
    assert not any(other.done() for other in others)
    assert len(daemon.stat("q")["clients"]) <= 32
    message.ack()
    assert {type(other.exception(PATIENCE)) for other in others} == {emberq.EndOfStream}
    assert len(daemon.stat("q")["clients"]) <= 8


def test_any_thread_settles_while_the_one_that_acquired_waits(emberq, q, pool):
    """The next message comes only once the last is settled."""
    def work(message):
        message.keep()
        message.ack()
        q.push(b"%d" % (int(message.data) + 1))

    q.push(b"0")
    for number in range(300):
        message = q.acquire(PATIENCE)
        assert int(message.data) == number
        worked = pool.submit(work, message)
    worked.result(PATIENCE)
    assert q.stat().popped == 300


def test_threads_take_turns_while_the_daemon_is_down(daemon, emberq, q, pool):
    daemon.stop(signal.SIGKILL)
    poppers = [pool.submit(list, q) for _ in range(3)]
    for pusher in [pool.submit(q.push, b"%03d" % number * 100) for number in range(40)]:
        pusher.result(PATIENCE)
    q.seal()
    assert sorted(data[:3] for popper in poppers for data in popper.result(PATIENCE)) == [
        b"%03d" % number for number in range(40)]


def test_a_further_thread_does_not_reach_the_queue_that_has_replaced_this_one(emberq, q, pool):
    q.push(b"")
    with q.acquire():
        emberq.create("q", fresh=True)
        with pytest.raises(OSError, match="replaced"):
            pool.submit(q.push, b"astray").result(PATIENCE)
    assert emberq.Queue("q").peek() == []


def test_any_threads_empty_pop_resets_the_descriptor(q, pool):
    q.push(b"held")
    q.push(b"other")
    with q.acquire():
        assert select.select([q], [], [], PATIENCE)[0]
        assert pool.submit(q.pop, 0).result() == b"other"
        assert isinstance(pool.submit(q.pop, 0).exception(), queue.Empty)
        assert not select.select([q], [], [], 0)[0]


def test_a_close_among_busy_threads_loses_nothing(emberq):
    def consume(q, got):
        with pytest.raises(ValueError, match="closed"):
            while True:
                got += q.pop_many(2)
                with q.acquire(copy=False) as message:
                    data = bytes(message.data)
                got.append(data)
                progress.release()

    sent = [b"%03d" % number * 100_000 for number in range(60)]
    source = emberq.Queue("busy", size=32 << 20)
    for _ in range(10):
        progress, got = threading.Semaphore(0), []
        for data in sent:
            source.push(data)
        with ThreadPoolExecutor(4) as pool, emberq.Queue("busy") as q:
            consumers = [pool.submit(consume, q, got) for _ in range(4)]
            assert progress.acquire(timeout=PATIENCE)
        assert [consumer.result() for consumer in consumers]
        got += source.peek()
        source.purge()
        assert sorted(got) == sent


@pytest.mark.parametrize("in_main_thread", [True, False])
def test_a_large_push_gets_past_small_ones_behind_a_slow_consumer(emberq, pool, in_main_thread):
    def push_small():
        while True:
            q.push(bytes(2000))

    def pop_slowly():
        while not done.wait(0.01):
            q.pop()

    done = threading.Event()
    with emberq.Queue("mixed", size=1 << 16, max_message=30000) as q:
        q.push_records(bytes(2000 * 32), record_size=2000)
        pool.submit(push_small)
        pool.submit(pop_slowly)
        push = q.push if in_main_thread else lambda *given: pool.submit(q.push, *given).result()
        push(bytes(30000), PATIENCE)
        done.set()


def test_a_keep_that_waits_for_the_daemon_holds_up_no_other_thread(daemon, q, pool):
    """If it held the GIL, it would time out before the daemon could be continued."""
    q.push(b"kept")
    q.push(b"other")
    kept, other = q.acquire(), q.acquire(copy=False)
    wait_until(lambda: pool.submit(q.push, b"").result() or len(q.stat().clients) > 1, "a spare")
    daemon.process.send_signal(signal.SIGSTOP)
    keeping = pool.submit(kept.keep)
    wait_until(lambda: Path("/proc/net/unix").read_text().count(f"{daemon.dir}/socket") > 1)
    reading = pool.submit(lambda: bytes(other.data))
    q.push(b"meanwhile", 0)
    daemon.process.send_signal(signal.SIGCONT)
    assert (keeping.result(PATIENCE), reading.result(PATIENCE)) == (None, b"other")


def test_a_close_ends_the_wait_for_a_full_dead_letter_queue(daemon, emberq, q, pool):
    dead = emberq.Queue("dead", size=4096)
    dead.push_records(bytes(16 * 128), record_size=16)
    q.push(b"bad")
    q.acquire().nack()
    burying = pool.submit(q.acquire, max_deliveries=1, dead_letter=dead)
    wait_until(lambda: daemon.stat("q")["held"])
    q.close()
    assert "closed" in str(burying.exception(PATIENCE))
