"""Layout 2, on files that are converted to it, with no feature or with those of later versions."""

import json
import socket
import subprocess

import pytest

from clients import ask, assert_refused, assert_says, create
from support.harness import EMBERQ, PATIENCE
from support.layout import FEATURES, HEADER, checksum, convert
from support.puppet import Puppet


@pytest.fixture
def path(daemon):
    """The file of a queue that has one message. Its daemon has stopped."""
    create(daemon, "q")
    daemon.emberq("push", "q", "kept")
    daemon.stop()
    return daemon.dir / "q.queue"


def test_a_plain_queue_has_layout_1_and_opens_with_either(daemon, path):
    magic, version, *words = HEADER.unpack_from(path.read_bytes())
    assert (version, words[4:]) == (1, [checksum(magic, *words[:4])] + [0] * 10)
    daemon.start()
    assert all(ask(daemon, "open", "q", layout=layout)["ok"] for layout in (1, 2))


def test_layout_2_is_served_only_to_clients_that_read_it(daemon, path):
    convert(path)
    daemon.start()
    for fields in {}, {"layout": 1}, {"layout": 1, "create": True}:
        assert_refused(ask(daemon, "open", "q", **fields), "EPROTO", "layout version 2",
                       "upgrade the client")
    Puppet(daemon).run("port q", "gpu_push port").leave()
    assert sorted(daemon.emberq("pop", "q", "--all").stdout.splitlines()) == [b"kept", b"port"]


@pytest.mark.parametrize("later", [(1 << 32,), (1 << 63, 7, 0, 0, 0, 0, 0, 0, 0, 9)])
def test_an_unknown_feature_is_named_and_its_queue_left_alone(daemon, path, later):
    convert(path, *later)
    before = path.read_bytes()
    daemon.start()
    phrases = f"needs features ({later[0]:#x})", "upgrade emberqd"
    for request in "open", "create", "stat", "seal", "purge":
        assert_refused(ask(daemon, request, "q"), "EPROTO", *phrases)
    pop = daemon.emberq("pop", "q", status=1)
    assert_says(pop, *phrases)
    said = b"".join([pop.stderr, daemon.log.read_bytes(), daemon.emberq("list").stdout,
                     daemon.emberq("list", "--json").stdout,
                     daemon.emberq("doctor", status=1).stdout])
    assert b"damage" not in said and b"--fresh" not in said
    assert daemon.stop() == 0 and path.read_bytes() == before
    create(daemon.start(), "q", fresh=True)
    assert ask(daemon, "open", "q")["ok"]


@pytest.mark.parametrize("offset", [FEATURES, HEADER.size - 1])
def test_a_word_that_fails_the_checksum_is_damage(daemon, path, offset):
    convert(path)
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\1")
    assert_refused(ask(daemon.start(), "open", "q", layout=2), "EBADMSG", "header is damaged")


def test_the_library_asks_twice_and_refuses_what_only_a_later_daemon_knows(daemon, path):
    convert(path, 8)
    before = path.read_bytes()
    with socket.socket(socket.AF_UNIX) as listener, open(path, "r+b") as file:
        listener.bind(str(daemon.dir / "socket"))
        listener.listen()
        listener.settimeout(PATIENCE)
        push = daemon.spawn(EMBERQ, "push", "q", "x", stderr=subprocess.PIPE)
        for layout, reply, fds in [(1, b'{"ok":false,"error":"EPROTO","message":"no"}\n', []),
                                   (2, b'{"ok":true,"seat":2}\n', [file.fileno()] * 2)]:
            with listener.accept()[0] as connection, connection.makefile() as lines:
                assert json.loads(lines.readline())["layout"] == layout
                socket.send_fds(connection, [reply], fds)
        said = push.communicate(timeout=PATIENCE)[1]
    assert b"needs features (0x8)" in said and b"upgrade the library" in said
    assert push.returncode == 1 and path.read_bytes() == before
