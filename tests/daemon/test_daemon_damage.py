"""Queue files that a member has ruined, or that the daemon finds and cannot serve."""

import os
import random
import signal
import struct
import subprocess

import pytest

from clients import Connection, ask, assert_refused, assert_says, create, describe
from support.harness import EMBERQ, PATIENCE, wait_until
from support.puppet import Puppet

# Offsets in layout 1.
VERSION, RING_SIZE, FATE, COUNTERS, HOST_RING = 8, 16, 144, 384, 3 << 16


def overwrite(offset, data):
    return lambda fd: os.pwrite(fd, data, offset)


def truncate(length):
    return lambda fd: os.ftruncate(fd, length)


NOISE = random.Random(1).randbytes(4 << 16)
SCRIBBLES = {
    "all noise": overwrite(0, NOISE),
    "all zeros": overwrite(0, bytes(4 << 16)),
    "ring size": overwrite(RING_SIZE, struct.pack("<Q", 1 << 35)),
    "tables of noise": overwrite(128, NOISE[:HOST_RING - 128]),
    "tables of ones": overwrite(128, b"\xff" * (HOST_RING - 128)),
    "counters": overwrite(COUNTERS, NOISE[:384]),
    "records": overwrite(HOST_RING, NOISE[:4096]),
}
TRUNCATIONS = {f"cut to {length}": truncate(length) for length in (0, 4096, HOST_RING)}


def assert_only_q_is_refused(daemon, error, *phrases):
    assert_refused(ask(daemon, "open", "q", create=True), error, "queue 'q'", "--fresh", *phrases)
    for request in "seal", "purge", "create":
        assert_refused(ask(daemon, request, "q"), error, "queue 'q'")
    assert {queue["name"]: "damage" in queue for queue in ask(daemon, "list")["queues"]} == {
        "other": False, "q": True}
    assert daemon.log.read_text().count("queue 'q' is refused") == 1
    assert daemon.emberq("pop", "other").stdout == b"untouched\n"


def assert_fresh_mends(daemon):
    create(daemon, "q", fresh=True)
    Puppet(daemon).run("open q", "push x", "acquire").leave()


@pytest.fixture
def stocked(daemon):
    for name in "q", "other":
        create(daemon, name)
        Puppet(daemon).run(f"open {name}", "push untouched").leave()
    return daemon


@pytest.mark.parametrize("harm", [*SCRIBBLES, *TRUNCATIONS])
def test_a_member_ruins_its_queue(stocked, harm):
    puppet = Puppet(stocked).run("open q", "push x", "acquire", "keep", "port q", "gpu_push x")
    with Connection(stocked) as connection:
        file, lock = connection.open("q")
    {**SCRIBBLES, **TRUNCATIONS}[harm](file.fileno())
    assert "damaged" in describe(stocked, "q")["damage"]
    assert_only_q_is_refused(stocked, "EBADMSG")
    if harm in SCRIBBLES:
        for call in "push x", "acquire":
            assert_refused(puppet.attempt(call), "EBADMSG", "damaged", "--fresh")
        puppet.leave()
    assert_fresh_mends(stocked)


def test_a_sleeping_consumer_learns_of_the_damage(daemon):
    create(daemon, "q")
    waiter = daemon.spawn(EMBERQ, "pop", "q", stderr=subprocess.PIPE)
    wait_until(lambda: any(client["consumer"] for client in describe(daemon, "q")["clients"]))
    with open(daemon.dir / "q.queue", "r+b") as file:
        SCRIBBLES["ring size"](file.fileno())
    assert b"damaged" in waiter.communicate(timeout=PATIENCE)[1] and waiter.returncode == 1


def test_truncation_while_the_daemon_is_reading(stocked):
    with Connection(stocked) as connection:
        for turn in range(40):
            create(stocked, "q", size="4M", fresh=True)
            file, lock = connection.open("q")
            if turn % 4 == 0:
                stocked.emberq("push", "q", input=b"\n" * 250000)
            connection.send(b'{"request":"%s","name":"q"}\n' % (b"purge", b"stat")[turn % 8 // 4])
            file.truncate(0)
            assert connection.read().get("error") in (None, "EBADMSG")
    assert stocked.emberq("pop", "other").stdout == b"untouched\n"


@pytest.mark.parametrize("harm, error, phrase", [
    (overwrite(VERSION, struct.pack("<I", 3)), "EPROTO", "layout version 3, and this daemon reads"),
    (overwrite(VERSION, struct.pack("<I", 2)), "EBADMSG", "header is damaged"),
    (overwrite(0, b"not a queue"), "EBADMSG", "header is damaged"),
    (SCRIBBLES["ring size"], "EBADMSG", "header is damaged"),
    (SCRIBBLES["tables of noise"], "EBADMSG", "memory is damaged"),
    (SCRIBBLES["records"], "EBADMSG", "memory is damaged"),
    (truncate(0), "EBADMSG", "cut short"),
    (truncate(HOST_RING), "EBADMSG", "cut short"),
], ids=["newer", "version", "foreign", "header", "tables", "records", "empty", "short"])
def test_a_file_that_cannot_be_served_is_left_as_it_is(stocked, harm, error, phrase):
    path = stocked.dir / "q.queue"
    stocked.stop(signal.SIGKILL)
    with open(path, "r+b") as file:
        harm(file.fileno())
    before = path.read_bytes()
    stocked.start()
    assert_only_q_is_refused(stocked, error, phrase)
    assert_says(stocked.emberq("push", "q", "x", status=1), "queue 'q'", phrase)
    assert stocked.stop() == 0 and path.read_bytes() == before
    assert_fresh_mends(stocked.start())


@pytest.mark.parametrize("kind", ["link", "fifo"])
def test_what_is_no_plain_file_is_refused(stocked, kind):
    path = stocked.dir / "q.queue"
    stocked.stop()
    path.unlink()
    if kind == "link":
        path.symlink_to("other.queue")
    else:
        os.mkfifo(path)
    assert_only_q_is_refused(stocked.start(), "EBADMSG")
    assert_fresh_mends(stocked)


def test_other_files_in_the_folder_are_spared(daemon):
    daemon.stop()
    names = "notes", ".queue", "bad name.queue", "q.queue.bak"
    for name in names:
        (daemon.dir / name).write_text("mine")
    assert ask(daemon.start(), "list")["queues"] == []
    assert all((daemon.dir / name).read_text() == "mine" for name in names)


def test_a_member_cannot_delete_a_queue_by_marking_it(stocked):
    with Connection(stocked) as connection:
        file, lock = connection.open("q")
    stocked.stop()
    os.pwrite(file.fileno(), struct.pack("<I", 43), FATE)  # EIDRM
    assert_only_q_is_refused(stocked.start(), "EBADMSG")


def test_a_file_that_was_removed_by_hand(stocked):
    wait_until(lambda: not describe(stocked, "q")["clients"])
    (stocked.dir / "q.queue").unlink()
    assert_only_q_is_refused(stocked, "EBADMSG", "its file is gone")
    assert_fresh_mends(stocked)
