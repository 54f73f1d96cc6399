"""The binding's queues, against a real daemon and the command."""

import array
import gc
import queue
import re
import select
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

from support.harness import PATIENCE, ROOT

pytestmark = pytest.mark.plain_only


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
        with pytest.raises(ValueError, match="has 3 bytes.* have 8; the Queue's dtype"):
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
        (lambda: q.push(bytes(2000)), ValueError, "a larger max_message"),
        (lambda: emberq.Queue("r", size=4096, max_message=8192), ValueError, "for a size of 16k"),
        (lambda: q.pop("1"), TypeError, "timeout"),
        (lambda: q.pop_many(-1), ValueError, "0 or more"),
        (lambda: q.peek(-1), ValueError, "0 or more"),
        (lambda: q.pop(-1), ValueError, "timeout"),
        (lambda: q.pop(float("nan")), ValueError, "timeout"),
        (lambda: q.push_records(b"abc"), TypeError, "record_size"),
        (lambda: q.push_records(b"abc", record_size=2), ValueError, "whole number"),
        (lambda: q.push_records(numpy.arange(8)[::2]), ValueError, "contiguous"),
        (lambda: q.pop_records(b"abcd", record_size=2), BufferError, "writable"),
        (lambda: q.pop_records(numpy.array([None])), TypeError, "pointers"),
        (lambda: emberq.Queue("a b"), ValueError, "1 to 64"),
        (lambda: emberq.Queue("q\0r"), ValueError, "NUL"),
        (lambda: emberq.Queue("none", create=False), FileNotFoundError, "no queue"),
        (lambda: emberq.Queue("q", dir="/nonexistent"), ConnectionRefusedError, "emberq.daemon"),
        (lambda: emberq.create("q", size=8192), FileExistsError, "other settings.*fresh=True"),
        (lambda: emberq.create("r", size=2**64 + 4096), ValueError, "size"),
    ]:
        with pytest.raises(kind, match=words):
            call()
    with pytest.raises(queue.Empty):
        q.pop(0)


def test_the_end_a_deletion_and_a_close(emberq, q):
    q.seal()
    with pytest.raises(BrokenPipeError, match=r"emberq.create\('q', fresh=True\)"):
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
        message.data = message.data.upper()
        assert message.data == b"JOB"
        message.nack()
    with q.acquire() as message:
        message.keep()
        assert (message.deliveries, daemon.stat("q")["held"]) == (3, 1)
    assert daemon.stat("q")["popped"] == 1
    with pytest.raises(ValueError, match="settled"):
        message.ack()


def test_a_message_that_is_dropped_comes_back(emberq, q):
    q.push(b"job")
    assert q.acquire().data == b"job"
    cycle = [q.acquire(0)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    message = emberq.Queue("q").acquire(0)  # which outlives its Queue
    assert (message.deliveries, q.stat().held) == (3, 1)
    message.ack()
    assert q.stat().popped == 1


def test_a_close_hands_back_what_is_held(emberq, q):
    q.push(b"job")
    with emberq.Queue("q") as other:
        message = other.acquire()
    assert q.pop(0) == message.data == b"job"
    with pytest.raises(ValueError, match="closed"):
        message.ack()


def test_too_many_held_messages_point_to_keep(emberq):
    with emberq.Queue("many") as q:
        q.push_records(bytes(300), record_size=1)
        held = [q.acquire() for _ in range(256)]
        with pytest.raises(OSError, match=r"keep\(\)"):
            q.acquire()
        held[0].keep()
        assert q.acquire().data == b"\0"


def test_settings_apply_to_a_new_queue_only(emberq):
    with emberq.Queue("new", size=1 << 16, max_message=5000) as new:
        with emberq.Queue("new", size=1 << 20) as again:
            assert (new.stat().max_message, again.stat().size) == (5000, 1 << 16)


def test_long_messages_and_batches(emberq):
    sent = [bytes([size % 251]) * size for size in (0, 4096, 4097, 1 << 20, 3, 300_000)]
    with emberq.Queue("long") as q:
        for data in sent * 2:
            q.push(data)
        assert [q.pop(0) for _ in sent] == sent
        assert (q.pop_many(0), q.pop_many(2), q.pop_many(2**60)) == ([], sent[:2], sent[2:])
        with pytest.raises(queue.Empty):
            q.pop_many(5, 0.01)
        q.seal()
        with pytest.raises(emberq.EndOfStream):
            q.pop_many(5)


def test_management(daemon, emberq, q):
    for data in b"a", b"b", b"c":
        q.push(data)
    assert (q.peek(), q.peek(2), q.peek(0)) == ([b"a", b"b", b"c"], [b"a", b"b"], [])
    stat = q.stat()
    assert {**vars(stat), "clients": list(map(vars, stat.clients))} == daemon.stat("q")
    assert (stat.messages, stat.record_type, stat.clients[0].blocking) == (3, None, None)

    message = q.acquire()
    assert q.purge() == 2
    with pytest.raises(TimeoutError, match="held"):
        q.join(0.01)
    with ThreadPoolExecutor() as pool:
        joined = pool.submit(q.join, PATIENCE)
        message.ack()
        joined.result()

    emberq.create("q", fresh=True)
    emberq.Queue("q").push(b"another queue's")
    with pytest.raises(OSError, match="replaced"):
        q.purge()


def deliveries(q, **limit):
    """Fails every message until there are none."""
    seen = []
    with pytest.raises(queue.Empty):
        while True:
            message = q.acquire(0, **limit)
            seen.append((message.data, message.deliveries))
            message.nack()
    return seen


def test_a_message_that_has_had_its_deliveries_is_a_dead_letter(emberq, q):
    other = emberq.Queue("other")
    for dead_letter, name in (None, "q.dead"), ("named", "named"), (other, "other"):
        q.push(b"a")
        q.push(b"b")
        assert deliveries(q, max_deliveries=2, dead_letter=dead_letter) == [
            (b"a", 1), (b"a", 2), (b"b", 1), (b"b", 2)]
        assert emberq.Queue(name, create=False).peek() == [b"a", b"b"]
    q.join(0)


def test_a_new_dead_letter_queue_is_like_its_source(daemon, emberq):
    daemon.emberq("create", "t", "--size", "8k", "--mode", "0660", "--struct", "int32_t id;")
    with emberq.Queue("t") as typed:
        typed.push(b"\7\0\0\0")
        deliveries(typed, max_deliveries=1)
    source, dead = daemon.stat("t"), daemon.stat("t.dead")
    assert all(source[key] == dead[key] for key in ("size", "mode", "gid", "record_type"))
    assert daemon.emberq("pop", "t.dead").stdout == b'{"id":7}\n'


def test_a_dead_letter_that_is_refused_stays_queued(emberq, q):
    q.push(b"too long")
    q.acquire().nack()
    full = emberq.Queue("full", size=4096)
    full.push_records(bytes(16 * 128), record_size=16)
    for limit, kind, words in [
        ({"dead_letter": full}, queue.Full, "dead-letter"),
        ({"dead_letter": emberq.Queue("small", max_message=4)}, ValueError, "'small'"),
        ({"dead_letter": "a b"}, ValueError, "1 to 64"),
        ({"dead_letter": "q"}, ValueError, "itself"),
        ({"dead_letter": emberq.Queue("q")}, ValueError, "itself"),
        ({"dead_letter": "x", "max_deliveries": None}, ValueError, "needs max_deliveries"),
        ({"max_deliveries": 0}, ValueError, "above 0"),
    ]:
        with pytest.raises(kind, match=words):
            q.acquire(0.01, **{"max_deliveries": 1, **limit})
    assert q.acquire(0).deliveries == 2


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


def test_the_descriptor_works_with_select(daemon, q):
    assert select.select([q], [], [], 0)[0] == []
    daemon.emberq("push", "q", "x")
    assert select.select([q], [], [], PATIENCE)[0] == [q]
    assert q.pop(0) == b"x"


def test_the_version_and_the_headers_are_the_librarys(daemon, emberq):
    assert emberq.__version__ in daemon.emberq("--version").stdout.decode()
    assert emberq.include_dir() == str(ROOT / "libq" / "include")


def test_the_manuals_examples_run(daemon, script):
    manual = (ROOT / "docs" / "python.md").read_text()
    daemon.run("sh", "-ec", "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)))
    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    outputs = [script("import emberq, numpy\n" + block).stdout
               for block in blocks if "triton" not in block]
    assert outputs == [b"b'hello'\n", b"b'resize photo.jpg' 1\n", b"0 5\n", b"b'ping'\n",
                       b"b'HELLO'\n", b"190\n", b"[[1.5 2.5]]\n", b""]
