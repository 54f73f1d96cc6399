"""Each limit is reached. Its refusal gives its name, its value and a remedy that works."""

import os
import select
import signal
import socket
from pathlib import Path

import pytest

from clients import (OWNER, STRANGER, Connection, Mounts, ask, assert_refused, assert_says, create,
                     describe, folder_bytes, line, needs_root)
from support.harness import EMBERQD, PATIENCE, wait_until
from support.puppet import Puppet


def test_handles(daemon):
    create(daemon, "q")
    puppet = Puppet(daemon).run(*["open q"] * 510)
    for _ in "before", "after a restart":
        assert_refused(puppet.attempt("open q"), "EDQUOT", "limit of 510 open handles",
                       "close some")
        assert len(describe(daemon, "q")["clients"]) == 510
        daemon.stop(signal.SIGKILL)
        daemon.start()
    puppet.run("close", "open q", "push last", "acquire").leave()


def test_push_ports(daemon):
    create(daemon, "q")
    puppet = Puppet(daemon).run(*["port q", "gpu_push x"] * 63)
    assert_refused(puppet.attempt("port q"), "EDQUOT", "limit of 63 push ports", "close some")
    puppet.run("port_close", "port q", "gpu_push x").leave()
    assert daemon.emberq("pop", "q", "--all").stdout == b"x\n" * 64


def test_trays(daemon):
    create(daemon, "q")
    puppet = Puppet(daemon).run(*["open q", "push x", "acquire", "keep"] * 192)
    assert_refused(puppet.attempt("port q 4"), "EDQUOT", "limit of 192 trays", "close some")
    puppet.run("open q", "push x", "acquire")
    assert_refused(puppet.attempt("keep"), "EDQUOT", "limit of 192 trays")
    puppet.run("ack", "close", "ack", "close", "open q", "push x", "acquire", "keep").leave()
    assert daemon.emberq("pop", "q", "--all").stdout == b"x\n" * 192


def test_sixteen_ports_of_each_kind(daemon):
    create(daemon, "q")
    puppet = Puppet(daemon).run(*["port q 4", "port q", "gpu_push x"] * 16)
    wait_until(lambda: describe(daemon, "q")["held"] == 16)
    puppet.leave()
    assert daemon.emberq("pop", "q", "--all").stdout == b"x\n" * 16


def test_holds(daemon):
    create(daemon, "q", size="64k")
    daemon.emberq("push", "q", input=b"x\n" * 1100)
    puppet = Puppet(daemon).run("open q", *["acquire"] * 256)
    assert_refused(puppet.attempt("acquire"), "ENOBUFS", "256 for a handle", "settle some")
    puppet.run(*["open q", *["acquire"] * 250] * 3, "open q", "acquire")
    assert_refused(puppet.attempt("acquire"), "ENOBUFS", "in all", "settle some")
    puppet.kill()
    wait_until(lambda: describe(daemon, "q")["held"] == 0)
    assert daemon.emberq("pop", "q", "--all").stdout == b"x\n" * 1100


def test_queues(make_daemon):
    daemon = make_daemon().start("--max-queues", 2)
    create(daemon, "a")
    create(daemon, "b")
    assert_says(daemon.emberq("push", "c", "x", status=1), "limit of 2 queues", "--max-queues")
    create(daemon, "b", fresh=True)
    daemon.emberq("delete", "a")
    create(daemon, "c")


@pytest.mark.plain_only
def test_4096_queues_with_few_descriptors(make_daemon):
    daemon = make_daemon().start("--nofile=64", EMBERQD, "--quiet", program="prlimit")
    space = os.statvfs(daemon.dir)
    if min(space.f_bavail * space.f_frsize, ask(daemon, "info")["limits"]["memory"]) < 1500 << 20:
        pytest.skip("4,096 queues take 1 GiB of /dev/shm")
    names = [f"q{i:04}" for i in range(4096)]
    with Connection(daemon) as connection:
        for at in range(0, 4096, 128):
            connection.send(b"".join(line("create", q, size=4096) for q in names[at:at + 128]))
            assert all(connection.read()["created"] for _ in range(128))
    daemon.emberq("push", names[-1], "kept")
    daemon.stop()
    daemon.start("--max-queues", 4096)
    assert [queue["name"] for queue in ask(daemon, "list")["queues"]] == names
    assert_refused(ask(daemon, "create", "more"), "EDQUOT", "limit of 4096 queues")
    assert daemon.emberq("pop", names[-1]).stdout == b"kept\n"


def test_memory_in_total(make_daemon):
    daemon = make_daemon().start("--max-memory", "576k")
    create(daemon, "a")
    create(daemon, "b")
    for _ in "before", "after a restart":
        assert_refused(ask(daemon, "create", "c", size="4k"), "EDQUOT", "needs 256k",
                       "512k of the daemon's memory limit of 576k", "--max-memory")
        daemon.stop(signal.SIGKILL)
        daemon.start("--max-memory", "576k")
    puppet = Puppet(daemon).run("port a")
    for port in "port a", "port b 4":
        assert_refused(puppet.attempt(port), "EDQUOT", "limit of 576k", "--max-memory")
    create(daemon, "b", fresh=True)
    puppet.run("port_close")
    wait_until(lambda: puppet.attempt("port b 4")["ok"], "the closed port's memory")
    puppet.leave()
    daemon.emberq("delete", "a")
    create(daemon, "c")


def test_a_refused_fresh_leaves_the_old_queue(make_daemon):
    daemon = make_daemon().start("--max-memory", "1M")
    create(daemon, "q")
    daemon.emberq("push", "q", "kept")
    assert_says(daemon.emberq("create", "q", "--fresh", status=1), "--max-memory")
    assert daemon.emberq("pop", "q").stdout == b"kept\n"


@needs_root
@pytest.mark.parametrize("options", [("--max-user-memory", "512k"), ("--max-memory", "1M")])
def test_memory_of_a_user(make_daemon, options):
    daemon = make_daemon().start(*options)
    create(daemon, "a", OWNER, mode="0666")
    create(daemon, "b", OWNER)
    daemon.stop()
    daemon.start(*options)
    phrases = f"user {OWNER.uid}'s memory limit of 512k", "--max-user-memory"
    assert_refused(ask(daemon, "create", "c", OWNER, size="4k"), "EDQUOT", *phrases)
    assert_refused(Puppet(daemon, STRANGER.prefix).attempt("port a"), "EDQUOT", *phrases)
    create(daemon, "c", STRANGER)
    assert ask(daemon, "delete", "a", OWNER)["ok"]
    create(daemon, "d", OWNER)


def test_the_largest_sizes_can_be_asked_for(make_daemon):
    daemon = make_daemon().start("--max-memory", "1M")
    for fields, needed in [({"size": "64G", "max_message": "1G"}, "65.0G"),
                           ({"size": 64 << 30}, "64.0G"), ({"max_message": 1 << 30}, "5.0G")]:
        reply = ask(daemon, "create", "q", **fields)
        assert reply["error"] in ("EDQUOT", "ENOSPC") and f"needs {needed}" in reply["message"]
    assert_refused(ask(daemon, "create", "q", size=(64 << 30) + 1), "EINVAL", "limit of 64G",
                   "ask for less")
    assert_refused(ask(daemon, "create", "q", size="64G", max_message=(1 << 30) + 1), "EINVAL",
                   "limit of 1G", "ask for less")
    assert folder_bytes(daemon.dir) <= 65536


def test_connections(make_daemon):
    daemon = make_daemon().start("--max-connections", 3)
    Puppet(daemon).run(*["open q"] * 5)
    connections = []
    for _ in range(3):
        connections.append(Connection(daemon))
        assert connections[-1].ask("list")["ok"]
    assert_says(daemon.emberq("list", status=1), "limit of 3 connections", "--max-connections")
    if os.geteuid() == 0:
        assert ask(daemon, "list", user=STRANGER)["ok"]
    assert connections[0].rest() == []
    daemon.emberq("list")


def test_connections_that_have_just_closed_do_not_count(make_daemon):
    daemon = make_daemon().start("--max-connections", 1)
    with Connection(daemon) as earlier:
        assert earlier.ask("info")["ok"]
        wait_until(lambda: ") S " in Path(f"/proc/{daemon.process.pid}/stat").read_text())
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)

        # So that the daemon wakes to new connections first, and to the hang-up after them.
        Connection(daemon).close()
    later = Connection(daemon).send(line("info"))
    daemon.process.send_signal(signal.SIGCONT)
    assert later.read()["ok"]


def test_descriptors_left_unread_count_as_a_connection(make_daemon):
    daemon = make_daemon().start("--max-connections", 3)
    create(daemon, "q")
    connections = []
    for _ in range(3):
        connections.append(Connection(daemon).send(line("open", "q")))
        connections[-1].socket.shutdown(socket.SHUT_WR)
        ended = select.poll()
        ended.register(connections[-1].socket, select.POLLRDHUP)
        assert ended.poll(PATIENCE * 1000)
    assert_says(daemon.emberq("list", status=1), "limit of 3 connections")
    assert connections[0].read()["seat"] == 2
    wait_until(lambda: daemon.emberq("list", status=None).returncode == 0)


def test_the_daemons_open_files(make_daemon):
    daemon = make_daemon().start("--nofile=40", EMBERQD, program="prlimit")
    puppet = Puppet(daemon)
    for i in range(40):
        create(daemon, f"q{i}")
    outcomes = [puppet.attempt(f"open q{i}") for i in range(40)]
    assert outcomes[0]["ok"]
    assert_refused(outcomes[-1], "EMFILE", "limit of 40 open files", "ulimit -n")
    puppet.leave()
    assert not any("damage" in queue for queue in ask(daemon, "list")["queues"])
    wait_until(lambda: daemon.emberq("push", "q39", "x", status=None).returncode == 0)


def test_more_connections_than_the_daemon_has_files(make_daemon):
    daemon = make_daemon().start("--nofile=40", EMBERQD, program="prlimit")
    connections = [Connection(daemon).send(line("info")) for _ in range(50)]
    wait_until(lambda: "cannot accept" in daemon.log.read_text())
    for connection in connections:
        assert connection.read()["ok"]
        connection.close()


@pytest.fixture
def cramped(make_daemon):
    """A daemon whose folder is a tmpfs of 1 MiB."""
    daemon = make_daemon()
    daemon.dir.mkdir()
    mounts = Mounts(daemon, daemon.dir, size="1m")
    daemon.inner_dir, daemon.dir = daemon.dir, mounts.path(daemon.dir)
    daemon.start(*mounts.prefix[1:], EMBERQD, program="nsenter")
    daemon.env["EMBERQ_DIR"] = str(daemon.dir)
    return daemon


def test_a_tmpfs_that_is_too_small(cramped):
    assert_says(cramped.emberq("push", "q", "x", status=1), cramped.inner_dir, "free of 1M",
                "needs 9.2M", "--size", "--shm-size")
    assert sorted(os.listdir(cramped.dir)) == ["pid", "socket"]
    assert ask(cramped, "info")["memory"] == 0


def test_a_tmpfs_that_fills_up_later_brings_no_sigbus(cramped):
    create(cramped, "q", size="256k")
    with pytest.raises(OSError, match="No space"):
        (cramped.dir / "ballast").write_bytes(bytes(1 << 20))
    lap = (b"x" * 65000 + b"\n") * 3
    for _ in range(4):
        cramped.emberq("push", "q", input=lap)
        assert cramped.emberq("pop", "q", "--all").stdout == lap
    assert_refused(Puppet(cramped).attempt("port q"), "ENOSPC", "0 free of 1M")
    assert_refused(ask(cramped, "create", "other", size=4096), "ENOSPC", "0 free of 1M")


def test_fresh_needs_no_room_for_two(cramped):
    create(cramped, "q", size="512k")
    cramped.emberq("push", "q", "old")
    assert_refused(ask(cramped, "create", "q", size="1M", fresh=True), "ENOSPC", "--shm-size")
    puppet = Puppet(cramped).run("open q")
    assert_refused(ask(cramped, "create", "q", size="512k", fresh=True), "ENOSPC", "--shm-size")
    puppet.leave()
    assert describe(cramped, "q")["messages"] == 1
    create(cramped, "q", size="512k", fresh=True)
    assert describe(cramped, "q")["messages"] == 0
