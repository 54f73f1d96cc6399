"""The binding's queues, against a real daemon and the command."""

import array
import asyncio
import pickle
import queue
import re
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

from python import binding
from support.harness import PATIENCE, ROOT, is_asleep, wait_until

pytestmark = pytest.mark.plain_only


@pytest.fixture
def emberq(daemon, monkeypatch):
    monkeypatch.setenv("EMBERQ_DIR", str(daemon.dir))
    return binding.load()


@pytest.fixture
def q(emberq):
    emberq.create("q", size=4096)
    with emberq.Queue("q") as opened:
        yield opened


def test_messages_cross_to_and_from_the_command(daemon, q):
    for data in b"a\0b", b"", bytearray(b"c"), memoryview(b"xdx")[1:2], array.array("H", [0x6565]):
        q.push(data)
    assert daemon.emberq("pop", "q", "--all").stdout == b"a\0b\n\nc\nd\nee\n"
    daemon.emberq("push", "q", "--seal", input=b"one\n\nthree\n")
    assert list(q) == [b"one", b"", b"three"]


def test_a_record_type_refuses_other_sizes(daemon, emberq):
    daemon.emberq("create", "hits", "--size", "4k", "--struct", "int32_t id; float score;")
    with emberq.Queue("hits") as hits:
        assert hits.push_records(numpy.array([(7, 0.5)], "i4, f4")) == 1
        with pytest.raises(ValueError, match="has 3 bytes.* have 8"):
            hits.push(b"abc")
        with pytest.raises(ValueError, match="has 4 bytes.* have 8"):
            hits.push_records(numpy.zeros(2, "i4"))
    assert daemon.emberq("pop", "hits", "--all").stdout == b'{"id":7,"score":0.5}\n'


def test_a_log_is_no_queue(daemon, emberq):
    daemon.emberq("create", "l", "--log")
    with pytest.raises(OSError, match="emberq log l"):
        emberq.Queue("l")


def test_timeouts_raise_the_standard_exceptions(q):
    for timeout in 0, 0.06:
        with pytest.raises(queue.Empty):
            q.pop(timeout)
    assert q.push_records(bytes(16 * 200), 0, record_size=16) == 128
    for timeout in 0, 0.06:
        with pytest.raises(queue.Full):
            q.push(b"", timeout)
    with pytest.raises(queue.Full):
        q.push_records(bytes(16), 0, record_size=16)


def test_mistakes_are_named(emberq, q):
    for call, kind, words in [
        (lambda: q.push("text"), TypeError, "bytes-like"),
        (lambda: q.push(bytes(2000)), ValueError, "--max-message"),
        (lambda: q.pop(-1), ValueError, "timeout"),
        (lambda: q.pop(float("nan")), ValueError, "timeout"),
        (lambda: q.push_records(b"abc"), TypeError, "record_size"),
        (lambda: q.push_records(b"abc", record_size=2), ValueError, "whole number"),
        (lambda: q.push_records(numpy.arange(8)[::2]), ValueError, "contiguous"),
        (lambda: q.pop_records(b"abcd", record_size=2), BufferError, "writable"),
        (lambda: q.pop_records(numpy.array([None])), TypeError, "pointers"),
        (lambda: pickle.dumps(q), TypeError, "name"),
        (lambda: emberq.Queue("a b"), ValueError, "1 to 64"),
        (lambda: emberq.Queue("q\0r"), ValueError, "NUL"),
        (lambda: emberq.Queue("none", create=False), FileNotFoundError, "no queue"),
        (lambda: emberq.Queue("q", dir="/nonexistent"), ConnectionRefusedError, "emberq run"),
        (lambda: emberq.create("q", size=8192), FileExistsError, "other settings"),
        (lambda: emberq.create("r", size=2**64 + 4096), ValueError, "size"),
    ]:
        with pytest.raises(kind, match=words):
            call()
    with pytest.raises(queue.Empty):
        q.pop(0)


def test_the_end_a_deletion_and_a_close(emberq, q):
    q.seal()
    with pytest.raises(BrokenPipeError):
        q.push(b"")
    with pytest.raises(emberq.EndOfStream):
        q.pop()
    emberq.delete("q")
    with pytest.raises(OSError, match="deleted"):
        q.pop()
    q.close()
    with pytest.raises(ValueError, match="closed"):
        q.pop()


def test_a_with_block_settles_its_message(daemon, q):
    q.push(b"job")
    with pytest.raises(KeyError), q.acquire() as message:
        assert (message.data, message.deliveries) == (b"job", 1)
        raise KeyError
    with q.acquire() as message:
        message.nack()
    with q.acquire() as message:
        message.keep()
        assert (message.deliveries, daemon.stat("q")["held"]) == (3, 1)
    assert daemon.stat("q")["popped"] == 1
    with pytest.raises(ValueError, match="settled"):
        message.ack()


def test_structured_arrays_cross_whole(emberq, q):
    sent = numpy.zeros(5000, dtype=[("id", "u4"), ("when", "M8[s]"), ("name", "S5")])
    sent["id"] = sent["when"] = numpy.arange(5000)
    sent["name"] = b"x"
    sent.flags.writeable = False
    got = numpy.empty_like(sent)
    with ThreadPoolExecutor() as pool, emberq.Queue("q") as other:
        pushed = pool.submit(other.push_records, sent, PATIENCE)
        done = 0
        while done < len(got):
            done += q.pop_records(got[done:], PATIENCE)
        assert pushed.result() == 5000
    assert (got == sent).all()

    q.push_records(numpy.arange(6, dtype="u1").reshape(2, 3))
    with pytest.raises(ValueError, match="3 bytes, not 17"):
        q.pop_records(got)
    assert [q.pop(), q.pop()] == [b"\0\1\2", b"\3\4\5"]


def test_settings_written_as_for_the_shell_are_explained(emberq):
    with pytest.raises(TypeError, match="size must be an integer, not '8M'"):
        emberq.create("q", size="8M")
    with pytest.raises(ValueError, match="0o660"):
        emberq.create("q", mode=660)


def test_threads_may_share_a_queue(q):
    with ThreadPoolExecutor(4) as pool:
        poppers = [pool.submit(list, q) for _ in range(2)]
        for pusher in [pool.submit(q.push, b"%d" % i) for i in range(50)]:
            pusher.result()
        q.seal()
    assert sorted(int(data) for popper in poppers for data in popper.result()) == list(range(50))


@pytest.mark.parametrize("pop", [lambda q: q.pop(), lambda q: q.pop_records(numpy.empty(1, "u2"))],
                         ids=["pop", "pop_records"])
def test_a_pop_that_waited_holds_no_message_in_another_threads_turn(daemon, q, pop):
    """On a sealed queue, that thread would get Empty in place of the end."""
    held = []

    class WatchedLock:
        depth = 0

        def __enter__(self):
            self.depth += 1

        def __exit__(self, *exception):
            self.depth -= 1
            if not self.depth:
                if not held:
                    daemon.emberq("push", "q", "xy")
                held.append(daemon.stat("q")["held"])

    q._lock = WatchedLock()
    assert pop(q)
    assert set(held) == {0}


def test_a_close_ends_another_threads_wait(daemon, q):
    with ThreadPoolExecutor() as pool:
        popper = pool.submit(q.pop)
        wait_until(lambda: daemon.stat("q")["clients"][0]["consumer"])
        q.close()
        with pytest.raises(ValueError, match="closed"):
            popper.result(PATIENCE)


def test_the_descriptor_works_with_select(daemon, q):
    assert select.select([q], [], [], 0)[0] == []
    daemon.emberq("push", "q", "x")
    assert select.select([q], [], [], PATIENCE)[0] == [q]
    assert q.pop(0) == b"x"


def test_asyncio(emberq, q):
    async def collect():
        return [data async for data in q]

    async def main():
        with pytest.raises(queue.Empty):
            await q.pop_async(0.01)
        cancelled = asyncio.create_task(q.pop_async())
        tasks = [asyncio.create_task(collect()) for _ in range(2)]
        await asyncio.sleep(0)
        cancelled.cancel()
        pusher.start()
        return await asyncio.wait_for(asyncio.gather(*tasks), PATIENCE)

    def push():
        with emberq.Queue("q") as other:
            other.push_records(numpy.arange(1000, dtype="u2"))
            other.seal()

    pusher = threading.Thread(target=push)
    first, second = asyncio.run(main())
    pusher.join()
    assert sorted(numpy.frombuffer(b"".join(first + second), "u2")) == list(range(1000))


def test_a_backlog_does_not_starve_other_tasks(emberq):
    async def collect():
        async for data in q:
            got.append(data)

    async def main():
        task = asyncio.create_task(collect())
        while not got:
            await asyncio.sleep(0)
        task.cancel()

    got = []
    with emberq.Queue("backlog") as q:
        q.push_records(numpy.arange(50000, dtype="u4"), 0)
        q.seal()
        asyncio.run(main())
        assert len(got) < 50000 and q.pop(0) == len(got).to_bytes(4, "little")


@pytest.mark.parametrize("call", ["pop()", "pop_records(bytearray(1), record_size=1)"])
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
    assert q.pop(PATIENCE) == b"x"


def on_entering(function_name, action):
    """Runs `action` once, at a point where Python could run a signal handler."""
    def trace(frame, event, argument):
        if frame.f_code.co_name == function_name:
            sys.settrace(None)
            action()

    sys.settrace(trace)


def ctrl_c():
    raise KeyboardInterrupt


def test_ctrl_c_before_the_acknowledgement_hands_the_message_back(emberq):
    with emberq.Queue("long") as q:
        q.push(bytes(5000))  # a short message is popped in one call
        on_entering("_settle", ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            q.pop(0)
        assert q.pop(0) == bytes(5000)


@pytest.mark.parametrize("where", ["_read", "_popped", "check"])
def test_ctrl_c_within_an_acquire_hands_the_message_back(q, where):
    q.push(b"x")
    on_entering(where, ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        q.acquire(0)
    assert q.pop(0) == b"x"


def test_a_close_by_a_signal_handler_keeps_the_old_handle_from_the_library(emberq, q, monkeypatch):
    monkeypatch.setattr(emberq._library.lib, "emberq_acquire",
                        lambda *arguments: pytest.fail("it was given a freed handle"))
    on_entering("attempt", q.close)
    with pytest.raises(ValueError, match="closed"):
        q.acquire(0)


def test_the_version_and_the_headers_are_the_librarys(daemon, emberq):
    assert emberq.__version__ in daemon.emberq("--version").stdout.decode()
    assert emberq.include_dir() == str(ROOT / "libq" / "include")


def test_it_installs_with_pip_and_finds_the_library_by_the_command(daemon, tmp_path):
    daemon.run("cp", "-r", binding.FOLDER, tmp_path / "source")
    daemon.run(sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-cache-dir",
               "--no-build-isolation", "--target", tmp_path / "site", tmp_path / "source")
    assert (tmp_path / "site" / "emberq" / "py.typed").exists()
    script = "import emberq; emberq.Queue('q').push(b'installed')"
    env = {"PYTHONPATH": str(tmp_path / "site")}
    daemon.run(sys.executable, "-c", script, env=env)
    assert daemon.emberq("pop", "q").stdout == b"installed\n"

    env["EMBERQ_LIBRARY"] = "/nonexistent.so"
    assert b"EMBERQ_LIBRARY" in daemon.run(sys.executable, "-c", script, env=env, status=1).stderr


def test_the_manuals_examples_run(daemon):
    manual = (ROOT / "docs" / "python.md").read_text()
    script = "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    output = daemon.run(sys.executable, "-c", script, env=binding.ENV).stdout
    assert output == b"b'hello'\nb'resize photo.jpg' 1\n0.0\n"
