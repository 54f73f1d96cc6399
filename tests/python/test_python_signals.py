"""Signal handlers and finalizers, which run between any two steps and may call anything."""

import signal
import subprocess
import sys

import pytest

from python import binding
from support.harness import PATIENCE, is_asleep, wait_until

pytestmark = pytest.mark.plain_only


@pytest.mark.parametrize("call", ["pop()", "pop_many(2)", "acquire()", "pop_array()",
                                  "pop_records(bytearray(1), record_size=1)"])
def test_ctrl_c_ends_a_wait_and_loses_nothing(daemon, q, call):
    """The signal and a message arrive within one wait."""
    child = daemon.spawn(sys.executable, "-c", f"import emberq; emberq.Queue('q').{call}",
                         env=binding.ENV, stderr=subprocess.PIPE,
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: any(client["consumer"] for client in daemon.stat("q")["clients"]))
    wait_until(lambda: is_asleep(child), "the wait")
    child.send_signal(signal.SIGINT)
    q.push(b"x")
    assert b"KeyboardInterrupt" in child.communicate(timeout=PATIENCE)[1]
    message = q.acquire(PATIENCE)
    assert (message.data, message.deliveries) == (b"x", 1)


WAYS_TO_TAKE = """
import contextlib, gc, itertools, queue, random, signal, sys, emberq

def acquire(q, copy):
    with q.acquire(0, copy=copy) as message:
        message.keep()
        data = bytes(message.data)
    return [data]

def refill(q):
    with q.reserve(8, 0) as view:
        view[:] = b"reserved"
    sent.append(b"reserved")
    return []

WAYS = [lambda q: [q.pop(0)], lambda q: q.pop_many(2, 0), lambda q: acquire(q, True),
        lambda q: acquire(q, False), refill]
source = emberq.Queue("q", size=64 << 20)

def begin(count, size):
    global sent, got, q
    sent, got, q = [b"%04d" % i * (size // 4) for i in range(count)], [], emberq.Queue("q")
    for data in sent:
        source.push(data)

def intrude(action):
    with contextlib.suppress(ValueError, BufferError, queue.Empty):
        if action == "close":
            q.close()
        else:
            got.extend(WAYS[int(action)](q))

def end():
    q.close()
    assert source.stat().held == 0
    left = source.peek()
    source.purge()
    return left
"""


@pytest.mark.parametrize("action", ["close", "0", "3", "4"])
def test_a_call_between_any_two_steps_breaks_nothing(script, action):
    script(WAYS_TO_TAKE + """
for way in WAYS:
    for step in itertools.count():
        begin(4, 5000)
        steps = itertools.count()

        def trace(frame, event, argument):
            frame.f_trace_opcodes = True
            if next(steps) == step:
                intrude(sys.argv[1])
            return trace

        sys.settrace(trace)
        try:
            got.extend(way(q))
        except ValueError as error:
            assert "closed" in str(error)
        sys.settrace(None)
        assert sorted(end() + got) == sorted(sent), step
        if next(steps) <= step:
            break
""", action)


def test_a_handler_that_closes_during_long_calls_loses_nothing(script):
    script(WAYS_TO_TAKE + """
signal.signal(signal.SIGALRM, lambda *_: intrude(random.choice(["close", "close", "0", "3"])))
for way in WAYS[:4] * 25:
    begin(8, 1 << 20)
    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3), 3e-3)
    try:
        while True:
            got.extend(way(q))
    except queue.Empty:
        pass
    except ValueError as error:
        assert "closed" in str(error)
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert sorted(end() + got) == sent
""")


def test_a_finalizer_that_closes_loses_nothing(script):
    script(WAYS_TO_TAKE + """
class Closer:
    def __del__(self):
        intrude("close")

closes = 0
for way, allocations in itertools.product(WAYS, range(1, 30)):
    begin(4, 8)
    gc.collect(0)
    gc.set_threshold(allocations)
    closer = Closer()
    closer.cycle = closer
    del closer
    with contextlib.suppress(ValueError):
        got.extend(way(q))
    gc.set_threshold(700)
    closes += "closed" in repr(q)
    gc.collect(1)
    assert sorted(end() + got) == sorted(sent)
assert closes
""")


def test_a_handler_does_not_wait_for_the_message_that_it_has_interrupted(script):
    assert script("""
        import queue, signal, emberq

        def handler(*_):
            if not q.stat().held:
                return signal.setitimer(signal.ITIMER_REAL, 1e-3)
            try:
                q.pop()
            except queue.Empty:
                raise SystemExit(print("turned away"))

        signal.signal(signal.SIGALRM, handler)
        while True:
            emberq.create("q", max_message=32 << 20, size=64 << 20, fresh=True)
            q = emberq.Queue("q")
            q.push(bytes(32 << 20))
            q.seal()
            signal.setitimer(signal.ITIMER_REAL, 1e-3)
            q.pop()
            signal.setitimer(signal.ITIMER_REAL, 0)
    """).stdout == b"turned away\n"


def test_a_handler_ends_a_wait_or_feeds_it(script):
    assert script("""
        import signal, emberq
        q = emberq.Queue("q")
        for action in lambda: q.push(b"fed"), q.close:
            signal.signal(signal.SIGALRM, lambda *_: action())
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            try:
                print(q.acquire().data)
            except ValueError as error:
                print(error)
            else:
                q.purge()
    """).stdout == b"b'fed'\nqueue 'q' is closed\n"


@pytest.mark.parametrize("call", ["q.push(b'outer')", "q.reserve(5).__enter__()"])
def test_handlers_run_while_a_push_waits_long_for_room(script, call):
    assert script(f"""
        import os, signal, emberq

        def once_it_waits_in_a_thread(action):
            def handler(*_):
                if len(os.listdir("/proc/self/task")) == 1:
                    signal.setitimer(signal.ITIMER_REAL, 0.01)
                else:
                    action()

            q.push_records(bytes(16 * 128), record_size=16)
            signal.signal(signal.SIGALRM, handler)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            try:
                {call}
            except (KeyError, ValueError, BrokenPipeError) as error:
                print(type(error).__name__)

        def make_room_and(action):
            return lambda: (other.purge(), action())

        for action in [lambda: {{}}[0], make_room_and(lambda: {{}}[0]), lambda: q.close(),
                       make_room_and(lambda: q.push(b"inner")), lambda: q.seal()]:
            emberq.create("q", size=4096, fresh=True)
            q, other = emberq.Queue("q"), emberq.Queue("q")
            once_it_waits_in_a_thread(action)
            assert not any(client.blocking for client in other.stat().clients)
    """).stdout.split() == [b"KeyError", b"KeyError", b"ValueError", b"BrokenPipeError"]


@pytest.mark.parametrize("make_room, then, timeout", [
    ("other.purge()", "other.push(b'inner'); assert other.pop() == b'inner'", None),
    ("other.pop()", "pass", None),
    ("other.purge()", "with suppress(queue.Empty): other.pop(2)", 2),
], ids=["waits behind it", "leaves just that room", "outlasts its timeout"])
def test_a_reservation_that_is_granted_during_a_handler(script, make_room, then, timeout):
    assert script(f"""
        import os, queue, signal, emberq
        from contextlib import suppress

        def threads():
            return len(os.listdir("/proc/self/task"))

        def handler(*_):
            if threads() == 1:
                return signal.setitimer(signal.ITIMER_REAL, 0.01)
            {make_room}
            while threads() > 1:
                os.sched_yield()
            {then}

        q, other = emberq.Queue("q", size=4096), emberq.Queue("q")
        q.push_records(bytes(16 * 128), record_size=16)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        with q.reserve(5, {timeout}) as view:
            view[:] = b"outer"
        print(q.peek()[-1])
    """).stdout == b"b'outer'\n"


def test_a_waiting_push_is_not_doubled_by_a_handler_that_forks(script):
    """No Python runs between the signal and the push, so the handler runs within it."""
    assert script("""
        import ctypes, functools, os, signal, emberq

        def handler(*_):
            other.purge()
            if os.fork():
                os.wait()

        q, other = emberq.Queue("q", size=4096), emberq.Queue("q")
        q.push_records(bytes(16 * 128), record_size=16)
        signal.signal(signal.SIGUSR1, handler)
        steps = [functools.partial(ctypes.CDLL(None)["raise"], signal.SIGUSR1),
                 functools.partial(q._pool.push, b"once", None)]
        try:
            list(map(functools.partial.__call__, steps))
        except ValueError as error:
            print(error, flush=True)
            os._exit(0)
        print(q.peek())
    """).stdout == b"this call belongs to the process that began it\n[b'once']\n"
