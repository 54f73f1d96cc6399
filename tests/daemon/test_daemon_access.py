"""Who may do what with a queue, as real processes of other users."""

import os
import signal

import pytest

from clients import (OWNER, STRANGER, TEAM, Connection, User, ask, assert_refused, assert_says,
                     create, describe, needs_root)
from support.harness import EMBERQ, EMBERQD, wait_until
from support.puppet import Puppet

pytestmark = needs_root

BY_MAIN_GROUP = User(60002, TEAM)
BY_LAST_OF_MANY_GROUPS = User(60003, 60003, (*range(50000, 50500), TEAM))
ROOT = User(0, 0)

USING = [("open", {}), ("open", {"create": True}), ("stat", {}), ("seal", {})]
MANAGING = [("purge", {}), ("create", {"fresh": True}), ("delete", {})]


def emberq_as(daemon, user, *arguments, **options):
    return daemon.run(*user.prefix, EMBERQ, *arguments, **options)


def assert_is_stranger(daemon, user):
    before = describe(daemon, "q")
    for request, fields in USING + MANAGING + [("create", {}),
                                               ("attach", {"file": 0, "seat": 2, "size": 4096})]:
        assert_refused(ask(daemon, request, "q", user, **fields), "EACCES", "queue 'q'", "--mode")
    assert ask(daemon, "list", user=user)["queues"] == []
    assert describe(daemon, "q") == before


def assert_is_member(daemon, user):
    for request, fields in USING:
        assert ask(daemon, request, "q", user, **fields)["ok"]
    for request, fields in MANAGING:
        assert_refused(ask(daemon, request, "q", user, **fields), "EACCES",
                       f"owner (user {OWNER.uid}) or root")
    assert [queue["name"] for queue in ask(daemon, "list", user=user)["queues"]] == ["q"]
    wait_until(lambda: not describe(daemon, "q")["clients"])


@pytest.mark.parametrize("mode, members", [
    ("0600", []),
    ("0660", [BY_MAIN_GROUP, BY_LAST_OF_MANY_GROUPS]),
    ("0666", [BY_MAIN_GROUP, BY_LAST_OF_MANY_GROUPS, STRANGER]),
])
def test_the_mode_decides_also_after_a_restart(daemon, mode, members):
    create(daemon, "q", OWNER, mode=mode, group=TEAM, producers=1000)
    daemon.emberq("push", "q", "kept")
    for restart in False, True:
        if restart:
            daemon.stop(signal.SIGKILL)
            daemon.start()
        for user in BY_MAIN_GROUP, BY_LAST_OF_MANY_GROUPS, STRANGER:
            (assert_is_member if user in members else assert_is_stranger)(daemon, user)
        assert describe(daemon, "q").items() >= {"uid": OWNER.uid, "gid": TEAM, "mode": mode,
                                                 "messages": 1}.items()


@pytest.mark.parametrize("user", [OWNER, ROOT], ids=["owner", "root"])
def test_the_owner_and_root_may_do_everything(daemon, user):
    for request, fields in USING + MANAGING:
        assert ask(daemon, "create", "q", OWNER, size=4096, fresh=True)["ok"]
        assert ask(daemon, request, "q", user, **fields)["ok"]
        ask(daemon, "delete", "q")


def test_three_users_and_a_daemon_of_a_fourth(make_daemon):
    daemon = make_daemon()
    daemon.dir.mkdir()
    os.chown(daemon.dir, 60009, 60009)
    daemon.start(*User(60009, 60009).prefix[1:], EMBERQD, program="setpriv")
    emberq_as(daemon, OWNER, "create", "q", "--size", "4k", "--mode", "0660", "--group", TEAM)
    emberq_as(daemon, OWNER, "push", "q", "one")
    Puppet(daemon, BY_MAIN_GROUP.prefix).run("port q", "gpu_push two").leave()
    for command in "push", "pop", "peek", "stat", "seal", "purge", "delete":
        result = emberq_as(daemon, STRANGER, command, "q", status=1)
        assert_says(result, "permission denied")
        assert result.stdout == b""
    popped = emberq_as(daemon, BY_LAST_OF_MANY_GROUPS, "pop", "q", "--all").stdout
    assert sorted(popped.split()) == [b"one", b"two"]


def test_a_queue_can_be_given_only_to_a_group_of_ones_own(daemon):
    assert_refused(ask(daemon, "create", "q", STRANGER, group=TEAM), "EACCES", f"group {TEAM}")
    create(daemon, "q", ROOT, group=TEAM)


def test_files_are_reachable_only_through_the_daemon(daemon):
    create(daemon, "q", OWNER, mode="0666")
    with Connection(daemon, STRANGER) as connection:
        file, lock = connection.open("q")
    attempts = [(daemon.dir / name).open for name in ("q.queue", "q.access", "pid")]
    attempts += [
        lambda: os.listdir(daemon.dir),
        lambda: os.unlink(daemon.dir / "q.access"),
        lambda: open(daemon.dir / "planted.queue", "w"),
        lambda: os.fchmod(file.fileno(), 0o666),
        lambda: open(f"/proc/self/fd/{file.fileno()}"),
    ]
    for user in OWNER, STRANGER:
        for attempt in attempts:
            with user.acting(), pytest.raises(PermissionError):
                attempt()


def test_a_seat_of_another_process_gets_no_ring(daemon):
    create(daemon, "q", OWNER, mode="0666")
    Puppet(daemon, OWNER.prefix).run("open q")
    inode = (daemon.dir / "q.queue").stat().st_ino % 2**32
    assert_refused(ask(daemon, "attach", "q", STRANGER, file=inode, seat=2, size=4096), "EINVAL",
                   "not this process's")


@pytest.mark.parametrize("record", [None, "", "60001 60100", "60001 60100 0666 junk\n"])
def test_without_a_sound_access_record_a_queue_is_the_daemons(daemon, record):
    create(daemon, "q", OWNER, mode="0666")
    daemon.stop()
    (daemon.dir / "q.access").unlink()
    if record is not None:
        (daemon.dir / "q.access").write_text(record)
    assert_is_stranger(daemon.start(), OWNER)


@pytest.mark.parametrize("text, is_sound", [
    ("7 8 0660", True), ("7 8 0660\r\n", True), (" 7\t8 660 \n\n", True), ("", False),
    ("\ufeff7 8 0660\n", False), ("7 8\n", False), ("7 8 0660 x\n", False),
    ("4294967303 8 0660\n", False)])
def test_an_edited_record_is_read_or_else_reported(daemon, text, is_sound):
    create(daemon, "q")
    daemon.stop()
    (daemon.dir / "q.access").write_bytes(text.encode())
    queue = describe(daemon.start(), "q")
    assert (queue["uid"], queue["mode"]) == ((7, "0660") if is_sound else (0, "0600"))
    assert ('q.access: not of the form "UID GID MODE"' in daemon.log.read_text()) != is_sound
