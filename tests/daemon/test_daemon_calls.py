"""What the daemon does for call queues: their kind, inboxes, limits and access."""

import os
from subprocess import PIPE

import pytest

from clients import (OWNER, STAND_IN, STRANGER, TEAM, Connection, User, ask, assert_refused, create,
                     describe, needs_root)
from crash.raw_port import ABANDONED, COUNTERS, REGIONS, WORD, read_words, write_word
from support.harness import wait_until

CALLS = {"kind": "calls", "layout": 2}
INBOXES = 176


class Seat:
    """An open queue, as the library has it."""

    def __init__(self, daemon, name, user=None, **fields):
        self.connection, self.name = Connection(daemon, user), name
        self.file, self.lock = self.connection.open(name, **fields)

    def attach(self, **fields):
        inode = os.fstat(self.file.fileno()).st_ino & 0xffffffff
        return self.connection.ask("attach", self.name, file=inode, seat=2, **fields)

    def close(self):
        self.lock.close()
        self.file.close()
        self.connection.close()


def test_the_kind_is_kept_and_checked(daemon):
    create(daemon, "c", kind="calls")
    create(daemon, "q")
    create(daemon, "l", kind="log")
    daemon.stop()
    daemon.start()
    assert describe(daemon, "c").items() >= {"kind": "calls", "calls": 0, "inboxes": 0,
                                             "max_message": 1024}.items()
    assert not {"kind", "calls", "inboxes"} & describe(daemon, "q").keys()
    assert ask(daemon, "create", "c", kind="calls", size=4096) == {"ok": True, "created": False}
    assert ask(daemon, "open", "c", layout=2)["ok"]
    assert_refused(ask(daemon, "open", "c"), "EPROTO", "upgrade the client")
    assert_refused(ask(daemon, "open", "q", create=True, **CALLS), "EPROTOTYPE", "--calls")
    assert_refused(ask(daemon, "open", "l", **CALLS), "EPROTOTYPE", "is a log")
    assert_refused(ask(daemon, "create", "c", size=4096), "EEXIST", "add --calls")
    assert_refused(ask(daemon, "create", "x", kind="calls", size=4096, max_message=4080), "EINVAL",
                   "--size of 8")
    create(daemon, "x", kind="calls", max_message=4064)


def test_an_inbox_must_be_of_a_call_queue_and_of_a_size_that_can_be(daemon):
    create(daemon, "c", kind="calls")
    create(daemon, "q")
    assert_refused(Seat(daemon, "q").attach(size=64, inbox=True), "EPROTOTYPE", "--calls")
    seat = Seat(daemon, "c", **CALLS)
    for fields in {"size": 32}, {"size": 100}, {"size": "2G"}, {"size": "1G", "slots": 128}:
        assert_refused(seat.attach(inbox=True, **fields), "EINVAL", "power of two")
    assert describe(daemon, "c")["inboxes"] == 0


def test_inboxes_have_a_limit_outlast_the_daemon_and_go_with_their_owner(daemon):
    create(daemon, "c", kind="calls")
    memory = describe(daemon, "c")["memory"]
    seat = Seat(daemon, "c", **CALLS)
    assert all(seat.attach(size=64, inbox=True)["ok"] for _ in range(INBOXES))
    assert_refused(seat.attach(size=64, inbox=True), "EDQUOT", f"{INBOXES} callers")
    daemon.stop()
    assert describe(daemon.start(), "c")["inboxes"] == INBOXES
    seat.close()
    wait_until(lambda: describe(daemon, "c").items() >= {"inboxes": 0, "memory": memory}.items())


def test_an_inbox_counts_against_the_limit_on_memory(make_daemon):
    daemon = make_daemon().start("--max-memory", "1M")
    create(daemon, "c", kind="calls")
    assert_refused(Seat(daemon, "c", **CALLS).attach(size="1M", inbox=True), "EDQUOT")


@pytest.mark.plain_only
def test_where_holes_cannot_be_punched_an_inbox_is_used_again_with_no_old_answer(make_daemon):
    daemon = make_daemon().start(env={"LD_PRELOAD": STAND_IN, "STAND_IN_NO_PUNCH": "1"})
    create(daemon, "c", kind="calls")
    daemon.spawn(daemon.bin / "emberq", "work", "c", "--reply", "--", "printf", "%s", "{}")
    lengths = []
    for number in range(8):
        dying = daemon.spawn(daemon.bin / "emberq", "call", "c", stdin=PIPE, stdout=PIPE)
        dying.stdin.write(b"x\n")
        dying.stdin.flush()
        assert dying.stdout.readline() == b"x\n"
        dying.kill()
        wait_until(lambda: describe(daemon, "c")["inboxes"] == 0)
        assert daemon.emberq("call", "c", number).stdout == b"%d\n" % number
        wait_until(lambda: describe(daemon, "c")["inboxes"] == 0)
        lengths.append((daemon.dir / "c.queue").stat().st_size)
    assert lengths[-1] - lengths[0] < 2 << 20  # one more inbox, if the server was still in the last


@pytest.mark.plain_only
def test_a_large_ring_with_a_hole_is_cleared_a_little_at_a_time(make_daemon):
    daemon, size = make_daemon(), 128 << 20
    turns = daemon.home / "turns"
    create(daemon.start(env={"LD_PRELOAD": STAND_IN, "STAND_IN_TURNS": turns}), "q", kind="calls")
    memory = describe(daemon, "q")["memory"]
    seat = Seat(daemon, "q", **CALLS)
    assert seat.attach(size=size)["region"] == 1
    write_word(daemon, COUNTERS + 384, read_words(daemon, COUNTERS + 384, 1)[0] + 64 * size & WORD)
    write_word(daemon, REGIONS + 64, 1 << 32 | ABANDONED)
    seat.close()
    wait_until(lambda: describe(daemon, "q")["memory"] == memory)
    assert max(int(turn.split()[0]) for turn in turns.read_text().splitlines()) < 2500


@needs_root
def test_the_mode_decides_who_calls_and_serves(daemon):
    create(daemon, "c", OWNER, kind="calls", mode="0660", group=TEAM)
    assert_refused(ask(daemon, "open", "c", STRANGER, **CALLS), "EACCES", "--mode")
    assert_refused(ask(daemon, "attach", "c", STRANGER, file=0, seat=2, size=64, inbox=True),
                   "EACCES", "--mode")
    assert Seat(daemon, "c", User(60002, TEAM), **CALLS).attach(size=64, inbox=True)["ok"]
