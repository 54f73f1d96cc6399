"""A daemon that starts without the means to take a queue over says so, and tries again."""

import os
import resource
import signal
import subprocess

import pytest

from clients import Connection, Mounts, ask, assert_refused, assert_says, create, describe, line
from support.harness import EMBERQ, EMBERQD, PATIENCE, wait_until
from support.puppet import Puppet

TABLES = 3 << 16


def assert_refused_for_now(daemon, name, error, *phrases):
    for request in "open", "create", "stat", "purge":
        assert_refused(ask(daemon, request, name), error, f"'{name}' is refused for now", *phrases)
    assert daemon.log.read_text().count(f"'{name}' is refused") == 1
    assert_says(daemon.emberq("pop", name, status=1), *phrases)
    listing = daemon.emberq("list").stdout.decode()
    assert [name, "refused"] in [row.split()[:2] for row in listing.splitlines()]
    assert f'"{name}"'.encode() not in daemon.emberq("metrics").stdout
    doctor = daemon.emberq("doctor", status=1).stdout.decode()
    assert all(phrase in doctor for phrase in phrases)
    said = daemon.log.read_text() + doctor
    said += str([ask(daemon, "list"), ask(daemon, "open", name)])
    assert "damage" not in said and "--fresh" not in said


def restart_with_little_address_space(daemon):
    daemon.stop(signal.SIGKILL)
    daemon.start(f"--as={48 << 20}:", EMBERQD, program="prlimit")


@pytest.mark.plain_only
def test_address_space(daemon):
    create(daemon, "q", size="64M")
    holder = Puppet(daemon).run("open q", "push held", "acquire")
    daemon.emberq("push", "small", "x")
    restart_with_little_address_space(daemon)
    assert_refused_for_now(daemon, "q", "ENOMEM", "48M of address space", "ulimit -v")
    assert_refused(ask(daemon, "create", "other", size="64M"), "ENOMEM", "ulimit -v")
    assert daemon.emberq("pop", "small").stdout == b"x\n"
    holder.run("push later").kill()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, resource.getrlimit(resource.RLIMIT_AS))
    wait_until(lambda: "'q' is served again" in daemon.log.read_text())
    assert daemon.emberq("pop", "q", "--all").stdout == b"held\nlater\n"


@pytest.mark.plain_only
def test_a_client_that_cannot_map_a_queue_names_its_limit(daemon):
    create(daemon, "q", size="64M")
    error = daemon.run("prlimit", f"--as={48 << 20}", EMBERQ, "push", "q", "x", status=1).stderr
    assert b"of queue 'q'; raise `ulimit -v`" in error


@pytest.mark.plain_only
def test_the_clients_of_a_queue_that_cannot_be_mapped_learn_of_its_deletion(daemon):
    create(daemon, "q", size="64M")
    waiter = daemon.spawn(EMBERQ, "pop", "q", stderr=subprocess.PIPE)
    wait_until(lambda: describe(daemon, "q")["clients"])
    restart_with_little_address_space(daemon)
    daemon.emberq("delete", "q")
    assert b"deleted" in waiter.communicate(timeout=PATIENCE)[1]


@pytest.mark.plain_only
def test_room_to_map_a_queue_once_is_enough(daemon):
    create(daemon, "q", size="32M")
    restart_with_little_address_space(daemon)
    replies = Connection(daemon).send(line("stat", "q") * 100).rest()
    assert [reply["ok"] for reply in replies] == [True] * 100


def test_descriptors(daemon):
    names = [f"q{i:02}" for i in range(40)]
    puppet = Puppet(daemon)
    for name in reversed(names):
        create(daemon, name)
        puppet.run(f"open {name}", "push kept")
    daemon.stop(signal.SIGKILL)
    daemon.start("--nofile=40", EMBERQD, program="prlimit")
    assert_refused_for_now(daemon, names[-1], "EMFILE", "limit of 40 open files", "ulimit -n")
    assert daemon.emberq("pop", names[0]).stdout == b"kept\n"
    puppet.run(*["close"] * 30)
    wait_until(lambda: f"'{names[-1]}' is served again" in daemon.log.read_text())
    assert len(describe(daemon, names[-1])["clients"]) == 1
    assert daemon.emberq("pop", names[-1]).stdout == b"kept\n"
    puppet.leave()


def make_holes(path):
    size = path.stat().st_size
    os.truncate(path, TABLES)
    os.truncate(path, size)


def test_a_file_with_holes_is_not_filled_past_the_memory_limit(daemon):
    path = daemon.dir / "q.queue"
    create(daemon, "q", size="16M")
    create(daemon, "other", size="16M")
    daemon.stop()
    make_holes(path)
    daemon.start("--max-memory", "32M")
    assert_refused_for_now(daemon, "q", "EDQUOT", "memory limit", "--max-memory")
    assert path.stat().st_blocks * 512 == TABLES
    daemon.emberq("delete", "other")
    wait_until(lambda: "'q' is served again" in daemon.log.read_text())
    assert path.stat().st_blocks * 512 == path.stat().st_size == ask(daemon, "info")["memory"]


def test_a_file_with_holes_waits_for_room_in_its_folder(make_daemon):
    daemon = make_daemon()
    daemon.dir.mkdir()
    mounts = Mounts(daemon, daemon.dir, size="1m")
    daemon.dir = mounts.path(daemon.dir)
    create(daemon.start(*mounts.prefix[1:], EMBERQD, program="nsenter"), "q", size="512k")
    daemon.stop()
    make_holes(daemon.dir / "q.queue")
    (daemon.dir / "ballast").write_bytes(bytes(512 << 10))
    daemon.start(*mounts.prefix[1:], EMBERQD, program="nsenter")
    assert_refused(ask(daemon, "open", "q"), "ENOSPC", "refused for now", "no room")
    (daemon.dir / "ballast").unlink()
    assert ask(daemon, "open", "q")["ok"]
