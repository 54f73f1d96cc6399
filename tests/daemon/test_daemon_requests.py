"""The control protocol: every request as a person types it, and every way to get one wrong."""

import contextlib
import json
import os
import select
import socket

import pytest

from clients import Connection, ask, assert_refused, create, describe, line, open_fds, private_kib
from support.harness import PATIENCE, wait_until
from support.puppet import Puppet

LISTED = {"ok": True, "queues": []}


def test_every_request_through_socat(daemon):
    def typed(text):
        return json.loads(daemon.run("socat", "-t", PATIENCE, "-", f"UNIX:{daemon.dir}/socket",
                                     input=text.encode()).stdout)

    making = '{"request": "create", "name": "q", "size": "60k", "producers": 2}\n'
    assert typed(making) == {"ok": True, "created": True}
    assert typed(making) == {"ok": True, "created": False}
    assert_refused(typed('{"request":"create","name":"q"}\n'), "EEXIST", "size 64k", "--fresh")
    daemon.emberq("push", "q", "a", "b")
    queue = typed('{"request":"stat","name":"q"}\r\n')["queue"]
    assert queue.items() >= {"name": "q", "size": 65536, "max_message": 16384, "messages": 2,
                             "pushed": 2, "mode": "0600", "uid": os.geteuid()}.items()
    assert typed('{"request":"list"}') == {"ok": True, "queues": [queue]}
    assert typed('{"request":"info"}\n').items() >= {
        "pid": daemon.process.pid, "dir": str(daemon.dir), "queues": 1, "layout": 1,
        "memory": queue["memory"]}.items()
    assert typed('{"request":"open","name":"q"}\n') == {"ok": True, "seat": 2}
    inode = (daemon.dir / "q.queue").stat().st_ino % 2**32
    assert_refused(typed(line("attach", "q", file=inode, seat=2, size=4096).decode()), "EINVAL",
                   "seat 2 is not this process's")
    assert typed('{"request":"seal","name":"q"}\n') == {"ok": True, "sealed": False}
    assert typed('{"request":"seal","name":"q"}\n') == {"ok": True, "sealed": True}
    assert typed('{"request":"purge","name":"q"}\n') == {"ok": True, "dropped": 2}
    assert typed('{"request":"delete","name":"q"}\n') == {"ok": True}
    for request in "stat", "seal", "purge", "delete", "open":
        assert_refused(typed(line(request, "q").decode()), "ENOENT", "no queue 'q'")


def setting(text):
    return b'{"request":"create","name":"q",%s}' % text


BAD_REQUESTS = [
    (b"list", "one JSON object"),
    (b'["list"]', "one JSON object"),
    (b'{"request":"list"', "one JSON object"),
    (b"{}", '"request" is missing'),
    (b'{"request":7}', "must be a string"),
    (b'{"request":"lists"}', 'unknown request "lists"; try create'),
    (b'{"request":"\\u001b[2J\\n"}', 'unknown request "?[2J?"'),
    (b'{"request":"stat"}', 'needs the field "name"'),
    (b'{"request":"list","name":"q"}', 'takes no field "name"'),
    (setting(b'"name":"r"'), "given twice"),
    (setting(b'"colour":1'), 'unknown field "colour"'),
    (setting(b'"fresh":1'), "true or false"),
    *((b'{"request":"create","name":%s}' % name, "1 to 64 letters")
      for name in (b'""', b'"../q"', b'"a/b"', b'".q"', b'"-q"', b"1", b'"%s"' % (b"q" * 65))),
    *((setting(b'"size":' + size), "a size above 0")
      for size in (b"0", b"-1", b"4096.5", b"null", b'"8X"', b'""', b'"99999999999T"')),
    *((setting(b'"mode":' + mode), "octal") for mode in (b"660", b'"0668"', b'"1777"', b'""')),
    *((setting(b'"mode":' + mode), "0600, 0660 or 0666") for mode in (b'"0640"', b'"0060"')),
    (setting(b'"size":"4k","max_message":4081'), "--size of 8k or more"),
    (setting(b'"producers":0'), "from 1 to"),
    (setting(b'"group":4294967295'), "from 0 to 4294967294"),
    # What cJSON by itself would let through:
    (b'{"request":"create","name":"q\\u0000x"}', "\\u at byte 30"),
    (b'{"request":"create","name":"q\\u00zzx"}', "\\u at byte 30"),
    (b'{"request":"create","name\\u0000x":"q"}', "\\u at byte 26"),
    (b'{"request":"create","name":"q\\ud800"}', "one JSON object"),
    (b'{"request":"create","name":"q\\u12', "\\u at byte 30"),
    (b'{"request":"create","name":"q\xff"}', "byte 30"),
    (b'{"request":"create","name":"q\xc0\x80"}', "byte 30"),
    (b'{"request":"create","name":"q"}\0junk', "byte 32"),
    (b'{"request":"create","name":"q"} junk', "one JSON object"),
    (b'{"request":"create","name":"q"}{"request":"list"}', "one JSON object"),
    (setting(b'"size":1e999'), "limit of 64G"),
    (setting(b'"size":-1e999'), "a size above 0"),
    (setting(b'"size":18446744073709555712'), "limit of 64G"),
    (setting(b'"producers":1e999'), "from 1 to"),
    (setting(b'"producers":4294967297'), "from 1 to"),
    (b'{"REQUEST":"list"}', 'unknown field "REQUEST"'),
    (setting(b'"Size":4096'), 'unknown field "Size"'),
]


def test_a_bad_request_gets_one_refusal_and_does_nothing(daemon):
    with Connection(daemon) as connection:
        for request, phrase in BAD_REQUESTS:
            assert_refused(connection.send(request + b"\n").read(), "EINVAL", phrase)
            assert connection.ask("list") == LISTED, request
        assert connection.rest() == []
    assert sorted(os.listdir(daemon.dir)) == ["pid", "socket"]


def test_unusual_requests_that_are_right(daemon):
    with Connection(daemon) as connection:
        connection.send(b'\n \r\n\t{ "name" : "\\u0071", "size" : 8.192e3, "request":"create" } \n')
        assert connection.read()["created"]
    assert describe(daemon, "q")["size"] == 8192
    for name in "q" * 64, "socket", "pid", "q.queue", "q.access":
        create(daemon, name)
    daemon.stop()
    assert len(ask(daemon.start(), "list")["queues"]) == 6


def test_large_integers_are_printed_exactly(make_daemon):
    daemon = make_daemon().start("--max-memory", 5000000000000001)
    with Connection(daemon) as connection:
        assert b'"memory":5000000000000001,' in connection.send(line("info")).lines.readline()


def test_a_client_of_another_layout_is_refused(daemon):
    assert_refused(ask(daemon, "open", "q", create=True, layout=3), "EPROTO", "version 3",
                   "version 2", "upgrade")
    assert ask(daemon, "list") == LISTED


def test_a_request_that_comes_byte_by_byte(daemon):
    with Connection(daemon) as connection:
        for byte in line("create", "q", size=4096)[:-1]:
            connection.send(bytes([byte]))
            assert ask(daemon, "list") == LISTED
        assert connection.send(b"\n").rest() == [{"ok": True, "created": True}]


def test_pipelined_requests_are_answered_in_order(daemon):
    with Connection(daemon) as connection:
        # The first takes the daemon several turns.
        connection.send(line("create", "q", size="64M") +
                        b"".join(line("stat", f"q{i}") for i in range(500)) + line("delete", "q"))
        first, *replies, last = connection.rest()
    assert first["created"] and last["ok"] and len(replies) == 500
    for i, reply in enumerate(replies):
        assert_refused(reply, "ENOENT", f"'q{i}'")


def test_the_limits_on_a_request(daemon):
    def padded(length):
        return b'{"request":"list"}'.ljust(length) + b"\n"

    def nested(depth):
        return b'{"name":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}\n"

    with Connection(daemon) as connection:
        assert connection.send(padded(65536)).read() == LISTED
        for length in 65537, 65538, 2 * 65537, 5 << 20:
            assert_refused(connection.send(padded(length)).read(), "EINVAL", "limit of 65536 bytes")
        assert_refused(connection.send(nested(32)).read(), "EINVAL", "bad queue name")
        for depth in 33, 30000:
            assert_refused(connection.send(nested(depth)).read(), "EINVAL", "limit of 32 levels")
        assert connection.ask("list") == LISTED
        assert len(connection.send(b"x" * 200000).rest()) == 1


def fill(connection, request):
    """Sends a request again and again until the daemon stops reading, and returns how often."""
    count = 0
    connection.socket.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            count += connection.socket.send(request * 100) // len(request)
            assert count < 10**6, "the daemon reads without end"
    connection.socket.settimeout(PATIENCE)
    return count


@pytest.mark.plain_only
def test_clients_that_never_read_cost_little_and_lose_no_reply(daemon):
    create(daemon, "q")
    before = private_kib(daemon)
    connections = [Connection(daemon) for _ in range(20)]
    for connection in connections:
        connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
    counts = [fill(connection, line("list")) for connection in connections]
    daemon.emberq("push", "other", "served")
    assert private_kib(daemon) - before < 1024
    assert [reply["ok"] for reply in connections[0].rest()] == [True] * counts[0]


def test_a_client_that_never_reads_gets_one_seat(daemon):
    create(daemon, "q")
    before = open_fds(daemon)
    with Connection(daemon) as connection:
        fill(connection, line("open", "q"))
        wait_until(lambda: describe(daemon, "q")["clients"])
        Puppet(daemon).run("open q", "push served").leave()
        assert len(describe(daemon, "q")["clients"]) == 1
        assert connection.read()["seat"] == 2
        assert_refused(connection.read(), "EBUSY", "read the reply")
    wait_until(lambda: open_fds(daemon) <= before)


def test_descriptors_from_a_client_are_dropped(daemon):
    reader, writer = os.pipe()
    with Connection(daemon) as connection:
        for _ in range(10):
            socket.send_fds(connection.socket, [line("list")], [writer] * 250)
            assert connection.read() == LISTED
        os.close(writer)
        assert select.select([reader], [], [], PATIENCE)[0] and os.read(reader, 1) == b""
    os.close(reader)


def test_clients_that_hang_up_before_the_reply(daemon):
    create(daemon, "q")
    before = open_fds(daemon)
    for request in [line("list"), line("open", "q"), b"junk\n", b'{"requ'] * 20:
        with Connection(daemon) as connection:
            connection.socket.shutdown(socket.SHUT_RD)
            connection.send(request)
    assert describe(daemon, "q")["name"] == "q"
    wait_until(lambda: open_fds(daemon) <= before and not describe(daemon, "q")["clients"])


def test_two_clients_create_one_large_queue_at_once(daemon):
    connections = [Connection(daemon) for _ in range(2)]
    for connection in connections:
        connection.send(line("create", "q", size="128M"))
    assert sorted(connection.read()["created"] for connection in connections) == [False, True]
    assert ask(daemon, "info")["memory"] == describe(daemon, "q")["memory"]
    assert sorted(os.listdir(daemon.dir)) == ["pid", "q.access", "q.queue", "socket"]
