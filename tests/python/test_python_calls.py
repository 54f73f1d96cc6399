"""Calls and their replies."""

import array
import asyncio
import ctypes
import errno
import pickle
import queue
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

from python import binding
from support.harness import BUILD, PATIENCE, is_asleep, wait_until

pytestmark = pytest.mark.plain_only

HANDLES = 32
SLICES = 0.12  # long enough for a wait to have had several


@pytest.fixture
def q(emberq):
    with emberq.Queue("q", calls=True, size=4096) as opened:
        yield opened


@pytest.fixture
def server(emberq, q):
    with emberq.Queue("q") as opened:
        yield opened


@pytest.fixture
def pool(q, server):
    with ThreadPoolExecutor(60) as threads:
        yield threads
        q.close()
        server.close()


def serve(source, answer=bytes.upper):
    for request in source:
        request.reply(answer(request.data))


def await_calls(source, count):
    wait_until(lambda: source.stat().calls == count)


def fill(emberq):
    """Returns the callers whose requests leave no room for another of 1 KiB."""
    callers = [emberq.Queue("q") for _ in range(3)]
    for caller in callers:
        with pytest.raises(queue.Empty):
            caller.call(bytes(1024), 0)
    return callers


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("keeps", [True, False])
def test_a_reply_answers_and_acknowledges(q, server, pool, copy, keeps):
    call = pool.submit(q.call, b"ping")
    with server.acquire(PATIENCE, copy=copy) as request:
        stat = q.stat()
        assert (stat.kind, stat.calls, stat.inboxes, request.data) == ("calls", 1, 1, b"ping")
        if keeps:
            request.keep()
        request.reply(numpy.arange(2, dtype="u1"))
        with pytest.raises(ValueError, match="settled already"):
            request.reply(b"again")
    assert call.result(PATIENCE) == b"\0\1"
    assert (q.stat().calls, q.stat().popped, q.stat().held) == (0, 1, 0)


def test_a_refused_reply_leaves_the_request_held(q, server, pool):
    call = pool.submit(q.call, b"ping")
    request = server.acquire(PATIENCE, copy=False)
    for bad in "text", numpy.array([None]):
        with pytest.raises(TypeError):
            request.reply(bad)
    with pytest.raises(BufferError, match="copy"):
        request.reply(request.data)
    pool.submit(request.reply, bytes(request.data)).result(PATIENCE)
    assert call.result(PATIENCE) == b"ping"


def test_a_reply_may_have_max_reply_bytes(emberq, q, server, pool):
    pool.submit(serve, server, lambda size: b"x" * int(size))
    for size, most in (0, 0), (48, 48), (49, None), (1 << 20, None), (3 << 20, 3 << 20), (1, 1):
        assert q.call(b"%d" % size, PATIENCE, max_reply=most) == b"x" * size
    for size, most in (1, 0), (100, 99), ((1 << 20) + 1, None), (5 << 20, None):
        with pytest.raises(emberq.ReplyTooLarge, match=f"max_reply={size} ") as failure:
            q.call(b"%d" % size, PATIENCE, max_reply=most)
        assert pickle.loads(pickle.dumps(failure.value)).size == size
    assert (q.stat().pushed, q.stat().inboxes) == (10, 1)

    with emberq.Queue("large", calls=True, max_message=2 << 20) as large:
        pool.submit(serve, large)
        assert large.call(b"x" * (2 << 20), PATIENCE) == b"X" * (2 << 20)


def test_bad_arguments_send_nothing(q):
    for arguments, kind, words in [
        ({"data": "text"}, TypeError, "bytes-like"),
        ({"data": numpy.array([None])}, TypeError, "pointers"),
        ({"data": bytes(1025)}, ValueError, r"max_message=\.\.\., calls=True, fresh=True"),
        ({"timeout": -1}, ValueError, "timeout"),
        ({"max_reply": "1M"}, TypeError, "max_reply"),
        ({"max_reply": -1}, ValueError, "max_reply"),
        ({"max_reply": 2**70}, ValueError, "max_reply"),
    ]:
        for call in q.call, lambda **given: asyncio.run(q.call_async(**given)):
            with pytest.raises(kind, match=words):
                call(**{"data": b"", "timeout": PATIENCE, **arguments})
    assert q.stat().pushed == 0


def test_each_kind_of_queue_refuses_the_others_use(emberq, q):
    plain = emberq.Queue("plain")
    plain.push(b"")
    message = plain.acquire()
    for refused in (lambda: plain.call(b""), lambda: message.reply(b""),
                    lambda: emberq.Queue("plain", calls=True),
                    lambda: emberq.Port("plain", "call", runtime="host"),
                    lambda: emberq.Port("plain", "pop", max_reply=64, runtime="host")):
        with pytest.raises(OSError, match="calls=True.*--calls") as failure:
            refused()
        assert failure.value.errno == errno.EPROTOTYPE
    message.ack()
    assert (plain.stat().kind, plain.stat().calls, plain.stat().inboxes) == (None, None, None)
    with pytest.raises(FileExistsError, match="leave out calls=True"):
        emberq.create("plain", calls=True)
    emberq.create("plain", calls=True, fresh=True)
    assert emberq.Queue("plain").stat().kind == "calls"

    with pytest.raises(OSError, match=r"use call\(\)"):
        q.push(b"")
    q.seal()
    with pytest.raises(BrokenPipeError, match=r"create\('q', calls=True, fresh=True\)"):
        q.call(b"")


@pytest.mark.parametrize("drop", [
    lambda server: server.acquire().ack(), lambda server: server.pop(),
    lambda server: server.purge(), lambda server: server.acquire().__exit__(None),
], ids=["ack", "pop", "purge", "with"])
def test_a_request_that_leaves_with_no_reply_is_an_error(q, server, pool, drop):
    call = pool.submit(q.call, b"")
    await_calls(q, 1)
    drop(server)
    assert isinstance(call.exception(PATIENCE), ConnectionAbortedError)


def test_a_dead_letter_is_an_error_and_goes_to_a_plain_queue(emberq, q, server, pool):
    call = pool.submit(q.call, b"poison")
    server.acquire(PATIENCE, max_deliveries=1).nack()
    with pytest.raises(queue.Empty):
        server.acquire(0, max_deliveries=1)
    assert isinstance(call.exception(PATIENCE), ConnectionAbortedError)
    assert list(emberq.Queue("q.dead", create=False).peek()) == [b"poison"]


def test_a_request_is_sent_once_and_its_late_reply_reaches_no_later_call(q, server, pool):
    with pytest.raises(TimeoutError, match="no reply") as failure:
        q.call(b"old", SLICES)
    assert isinstance(failure.value, queue.Empty) and q.stat().pushed == 1
    old = server.acquire(0)
    call = pool.submit(q.call, b"new")
    new = server.acquire(PATIENCE)
    old.reply(b"late")
    new.reply(b"right")
    assert call.result(PATIENCE) == b"right"


@pytest.mark.parametrize("reply", [b"right", None])
def test_a_call_waits_for_room(emberq, q, server, pool, reply):
    """In the main thread, for which another waits after the first slice."""
    def serve_late():
        with pytest.raises(queue.Full, match="not sent") as failure:
            server.call(b"y" * 1024, SLICES)
        assert isinstance(failure.value, TimeoutError)
        for request in server:
            request.reply(reply) if reply else request.ack()

    callers = fill(emberq)
    pool.submit(serve_late)
    try:
        assert q.call(b"x" * 1024, PATIENCE) == reply
    except ConnectionAbortedError:
        assert reply is None
    assert q.stat().pushed == len(callers) + 1


def test_a_loop_hands_back_what_it_has_not_answered(q, server, pool):
    async def leave_early():
        async for _ in server:
            break

    call = pool.submit(q.call, b"ping")
    with pytest.raises(ValueError, match=r"without message.reply\(\)"):
        list(server)
    with pytest.raises(KeyError):
        for request in server:
            raise KeyError
    asyncio.run(leave_early())
    q.seal()
    for request in server:
        request.reply(b"%d" % request.deliveries)
    assert call.result(PATIENCE) == b"4"


def test_another_server_answers_for_one_that_is_killed(daemon, q, server, pool):
    call = pool.submit(q.call, b"ping")
    child = daemon.spawn(sys.executable, "-c",
                         "import emberq, signal\nfor _ in emberq.Queue('q'): signal.pause()",
                         env=binding.ENV)
    wait_until(lambda: q.stat().held)
    child.kill()
    with server.acquire(PATIENCE) as request:
        request.reply(b"%d" % request.deliveries)
    assert call.result(PATIENCE) == b"2"


@pytest.mark.parametrize("shares", [False, True], ids=["servers apart", "servers in the Queue"])
def test_many_threads_each_get_their_own_replies(q, server, pool, shares):
    def ask(thread):
        return all(q.call(b"t%d-%d" % (thread, i), PATIENCE) == b"T%d-%d" % (thread, i)
                   for i in range(20))

    callers = [pool.submit(ask, thread) for thread in range(50)]
    await_calls(server, HANDLES)
    servers = [pool.submit(serve, q if shares else server) for _ in range(2)]
    assert all(caller.result(PATIENCE) for caller in callers)
    q.seal()
    assert [each.result(PATIENCE) for each in servers] == [None, None]
    assert q.stat().pushed == 1000 and q.stat().inboxes <= 8


def test_a_thread_that_calls_in_a_loop_does_not_pass_one_that_waits(q, server, pool):
    def ask_for_ever():
        while True:
            q.call(b"again")

    for _ in range(HANDLES):
        pool.submit(ask_for_ever)
    await_calls(server, HANDLES)
    with pytest.raises(queue.Full, match="in flight"):
        q.call(b"impatient", 0.01)
    call = pool.submit(q.call, b"patient")
    for _ in range(1000):
        with server.acquire(PATIENCE) as request:
            request.reply(request.data)
        if request.data == b"patient":
            break
        await_calls(server, HANDLES)
    assert call.result(PATIENCE) == b"patient"


def test_threads_take_turns_with_an_inbox_while_the_daemon_is_down(daemon, q, server, pool):
    pool.submit(serve, server)
    q.call(b"")
    daemon.stop(signal.SIGKILL)
    words = [b"w%d" % number for number in range(8)]
    assert list(pool.map(q.call, words, timeout=PATIENCE)) == [word.upper() for word in words]


@pytest.mark.parametrize("how", ["close", "delete"])
def test_every_call_ends_with_its_queue(emberq, q, server, pool, how):
    calls = [pool.submit(q.call, b"") for _ in range(HANDLES + 4)]
    await_calls(server, HANDLES)
    q.close() if how == "close" else emberq.delete("q")
    failures = [call.exception(PATIENCE) for call in calls]
    if how == "close":
        assert all("closed" in str(failure) for failure in failures)
        wait_until(lambda: (server.stat().inboxes, server.stat().messages) == (0, 0))
    else:
        assert {failure.errno for failure in failures} == {errno.EIDRM}


def test_ctrl_c_ends_a_call_and_leaves_nothing(daemon, q):
    child = daemon.spawn(sys.executable, "-c", "import emberq; emberq.Queue('q').call(b'')",
                         env=binding.ENV, stderr=subprocess.PIPE,
                         preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    await_calls(q, 1)
    wait_until(lambda: is_asleep(child), "the wait")
    child.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in child.communicate(timeout=PATIENCE)[1]
    wait_until(lambda: (q.stat().inboxes, q.stat().messages) == (0, 0))


def test_a_handler_may_call_fork_or_close_during_a_call(script):
    script("""
        import os, signal, threading, emberq, pytest

        q, server = emberq.Queue("q", calls=True), emberq.Queue("q")

        def serve():
            outer = server.acquire()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            for request in server:
                request.reply(request.data)
                if request.data == b"last":
                    return outer.reply(b"outer")

        def call_with(handler):
            signal.signal(signal.SIGUSR1, lambda *_: handler())
            threading.Thread(target=serve, daemon=True).start()
            return q.call(b"", 60)

        inner = []
        assert (call_with(lambda: inner.append(q.call(b"last"))), inner) == (b"outer", [b"last"])

        parent = os.getpid()
        try:
            assert call_with(os.fork) == b"outer" and os.getpid() == parent
        except ValueError as error:
            os._exit(q.call(b"last") != b"last" or "belongs to the process" not in str(error))
        assert os.wait()[1] == 0

        with pytest.raises(ValueError, match="closed"):
            call_with(q.close)
    """)


def test_children_call_beside_their_parent(script):
    script("""
        import multiprocessing, threading, emberq

        def ask(q, word):
            assert all(q.call(word, 60) == word.upper() for _ in range(50))

        def serve(q):
            for request in q:
                request.reply(request.data.upper())

        if __name__ == "__main__":
            q = emberq.Queue("q", calls=True)
            threading.Thread(target=serve, args=(q,), daemon=True).start()
            ask(q, b"before")
            children = [multiprocessing.get_context(how).Process(target=ask, args=(q, how.encode()))
                        for how in ("fork", "spawn")]
            for child in children:
                child.start()
            ask(q, b"parent")
            for child in children:
                child.join()
            assert [child.exitcode for child in children] == [0, 0]
    """)


def test_tasks_call_and_serve_through_one_queue(q):
    async def answer():
        async for request in q:
            request.reply(request.data.upper())

    async def main():
        serving = asyncio.ensure_future(answer())
        replies = await asyncio.gather(*(q.call_async(word, PATIENCE) for word in words))
        q.seal()
        await serving
        return replies

    words = [b"w%d" % number for number in range(100)]
    assert asyncio.run(main()) == [word.upper() for word in words]


def test_a_cancelled_calls_reply_reaches_no_later_call(q, server):
    async def main():
        for _ in range(HANDLES + 1):
            cancelled = asyncio.ensure_future(q.call_async(b"old"))
            old = await server.acquire_async(PATIENCE)
            cancelled.cancel()
            await asyncio.wait([cancelled])
            call = asyncio.ensure_future(q.call_async(b"new"))
            with await server.acquire_async(PATIENCE) as new:
                old.reply(b"late")
                new.reply(b"right")
            assert await call == b"right"
        with pytest.raises(TimeoutError, match="no reply"):
            await q.call_async(b"", 0.01)

    asyncio.run(main())
    assert q.stat().inboxes == 1


@pytest.fixture
def kernels(emberq):
    return ctypes.CDLL(str(BUILD / "tests" / "python" / "stand-in.so"))


def test_a_kernel_calls_python(emberq, q, server, pool, kernels):
    def answer(data):
        """Thread 0 gets more than the default max_reply, and thread 1 more than the port's."""
        number = int.from_bytes(data, "little")
        return array.array("I", [2 * number] * {0: 4096, 1: 4097}.get(number, 1))

    pool.submit(serve, server, answer)
    results = (ctypes.c_int * 64)()
    with emberq.Port("q", emberq.CALL, max_reply=16384, prefetch=16, runtime="host") as port:
        assert kernels.run_asking(bytes(port), len(results), results) == 0
    assert list(results) == [0, -errno.EMSGSIZE, *range(4, 128, 2)]
    with pytest.raises(ValueError, match="CALL or POP"):
        emberq.Port("q", "push", max_reply=64, runtime="host")


@pytest.mark.parametrize("size, options", [(4, {"calls": True}), (16384, {"max_reply": 16384})])
def test_python_calls_a_kernel(emberq, pool, kernels, size, options):
    with emberq.Port("new", "pop", prefetch=8, runtime="host", **options) as port:
        kernel = pool.submit(kernels.run_answering, bytes(port), size)
        try:
            reply = emberq.Queue("new").call(array.array("I", [21]), PATIENCE)
        finally:
            port.seal()
            assert kernel.result(PATIENCE) == 0
    assert reply == (42).to_bytes(size, "little")
