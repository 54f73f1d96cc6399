"""Large queues come and go without holding anybody up, and are charged for as long as they last."""

import os
import select
import signal
from pathlib import Path

import pytest

from clients import (STAND_IN, Connection, Mounts, ask, assert_refused, await_stop, create, line,
                     open_fds, pause, resume)
from support.harness import BUILD, EMBERQD, wait_until
from support.puppet import Puppet

LARGE = {"size": "32M", "max_message": 1024}
LARGE_BYTES = (32 << 20) + (256 << 10)


def charged(daemon):
    return ask(daemon, "info")["memory"]


def threads(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/task"))


def large_files_in(folder):
    space = os.statvfs(folder)
    return (space.f_blocks - space.f_bfree) * space.f_frsize // LARGE_BYTES


@pytest.fixture
def start_slow(make_daemon):
    """Starts a daemon on a tmpfs of its own. Its other threads free nothing while `slow` exists."""
    daemon = make_daemon()
    daemon.slow = daemon.home / "slow"

    def start(*options, size="128m", program=EMBERQD, env={}):
        daemon.dir.mkdir()
        mounts = Mounts(daemon, daemon.dir, size=size)
        daemon.dir = mounts.path(daemon.dir)
        daemon.start(*mounts.prefix[1:], program, *options, program="nsenter",
                     env={"LD_PRELOAD": STAND_IN, "STAND_IN_SLOW": daemon.slow, **env})
        daemon.env["EMBERQ_DIR"] = str(daemon.dir)
        return daemon

    yield start
    daemon.slow.unlink(missing_ok=True)


def assert_freed_aside(daemon, left):
    """One large file is still to be freed, so the thread that answers has not done that."""
    wait_until(lambda: threads(daemon) > 1, "a thread to free the file")
    assert charged(daemon) >= (left + 1) * LARGE_BYTES and large_files_in(daemon.dir) == left + 1
    daemon.slow.unlink()
    wait_until(lambda: (large_files_in(daemon.dir), threads(daemon)) == (left, 1))
    wait_until(lambda: charged(daemon) == left * LARGE_BYTES)


@pytest.mark.plain_only
@pytest.mark.parametrize("in_use", [False, True], ids=["idle", "in use"])
@pytest.mark.parametrize("request_, left", [
    (line("delete", "q"), 0), (line("create", "q", fresh=True, **LARGE), 1),
], ids=["delete", "fresh"])
def test_a_large_queue_is_freed_aside(start_slow, request_, left, in_use):
    daemon = start_slow()
    create(daemon, "q", **LARGE)
    puppet = Puppet(daemon).run(*["open q", "port q"] * in_use)
    daemon.slow.touch()
    assert Connection(daemon).send(request_).read()["ok"]
    puppet.leave()
    assert_freed_aside(daemon, left)


@pytest.mark.plain_only
def test_so_is_one_that_was_deleted_by_hand(start_slow):
    daemon = start_slow()
    create(daemon, "q", **LARGE)
    puppet = Puppet(daemon).run("open q")
    daemon.slow.touch()
    (daemon.dir / "q.queue").unlink()
    puppet.leave()
    assert_freed_aside(daemon, 0)


@pytest.mark.plain_only
def test_a_large_queue_is_unmapped_aside(start_slow):
    daemon = start_slow()
    maps = Path(f"/proc/{daemon.process.pid}/maps")
    create(daemon, "q", **LARGE)
    daemon.slow.touch()
    assert ask(daemon, "purge", "q")["ok"] and ask(daemon, "info")["ok"]
    assert "q.queue" in maps.read_text()
    daemon.slow.unlink()
    wait_until(lambda: "q.queue" not in maps.read_text() and threads(daemon) == 1)


@pytest.mark.plain_only
def test_so_is_one_that_was_given_up_half_made(start_slow):
    daemon = start_slow(program=BUILD / "crash/emberqd", env={"EMBERQ_STEPS": "allocated:5:stop"})
    daemon.slow.touch()
    with Connection(daemon) as connection:
        connection.send(line("create", "q", size="64M").replace(b"\n", b"\t\n"))
        await_stop(daemon)
    resume(daemon)
    assert_freed_aside(daemon, 0)


@pytest.mark.plain_only
@pytest.mark.parametrize("options, size, requests", [
    (("--max-memory", "48M"), "128m", [line("delete", "q"), line("create", "q", **LARGE)]),
    ((), "48m", [line("delete", "q"), line("create", "q", **LARGE)]),
    ((), "48m", [line("create", "q", fresh=True, **LARGE)]),
], ids=["limit", "tmpfs", "fresh"])
def test_a_creation_waits_for_the_room_that_is_being_freed(start_slow, options, size, requests):
    daemon = start_slow(*options, size=size)
    create(daemon, "q", **LARGE)
    daemon.slow.touch()
    connection = Connection(daemon)
    for request in requests[:-1]:
        assert connection.send(request).read()["ok"]
    connection.send(requests[-1])
    wait_until(lambda: threads(daemon) > 1 and any(daemon.dir.glob(".draft-*")))
    create(daemon, "small")
    wait_until(lambda: ") S " in Path(f"/proc/{daemon.process.pid}/stat").read_text())
    assert not select.select([connection.socket], [], [], 0)[0]
    daemon.slow.unlink()
    assert connection.read() == {"ok": True, "created": True}


@pytest.mark.parametrize("request_", [line("create", "q", **LARGE),
                                      line("open", "q", create=True, **LARGE)],
                         ids=["create", "open"])
def test_identical_creations_at_once_need_room_for_one(make_daemon, request_):
    daemon = make_daemon().start("--max-memory", "48M")
    pause(daemon)
    connections = [Connection(daemon).send(request_) for _ in range(8)]
    resume(daemon)
    replies = [connection.read() for connection in connections]
    assert all(reply["ok"] for reply in replies), replies
    assert daemon.log.read_text().count("created") == 1 and charged(daemon) == LARGE_BYTES


def test_the_next_creation_goes_on_when_the_first_is_given_up(make_daemon):
    daemon = make_daemon().start("--max-memory", "48M", program=BUILD / "crash/emberqd",
                                 env={"EMBERQ_STEPS": "allocated:1:stop,allocated:3:stop"})
    with Connection(daemon) as first:
        first.send(line("create", "q", **LARGE).replace(b"\n", b"\t\n"))
        await_stop(daemon)
        second = Connection(daemon).send(line("create", "q", **LARGE))
        resume(daemon)
        await_stop(daemon)
    resume(daemon)
    assert second.read() == {"ok": True, "created": True}


@pytest.mark.parametrize("ending", [Puppet.leave, Puppet.kill], ids=["closes", "is killed"])
@pytest.mark.parametrize("state", ["sound", "taken over", "damaged"])
def test_a_deleted_queue_is_charged_until_its_last_client_goes(make_daemon, state, ending):
    daemon = make_daemon().start("--max-memory", "48M")
    with Connection(daemon) as connection:
        assert connection.ask("create", "q", **LARGE)["ok"]
        idle = open_fds(daemon) - 1
    first, last = Puppet(daemon).run("open q"), Puppet(daemon).run("open q")
    if state == "taken over":
        daemon.stop(signal.SIGKILL)
        daemon.start("--max-memory", "48M")
    elif state == "damaged":
        with open(daemon.dir / "q.queue", "r+b") as file:
            file.write(b"junk")
        assert "damage" in ask(daemon, "stat", "q")["queue"]
    assert_refused(ask(daemon, "create", "q", fresh=True, **LARGE), "EDQUOT", "end its clients")
    assert ask(daemon, "delete", "q")["ok"]
    assert "until its clients have closed it" in daemon.log.read_text()
    ending(first)
    assert charged(daemon) == LARGE_BYTES
    assert_refused(ask(daemon, "create", "other", **LARGE), "EDQUOT", "--max-memory")
    ending(last)
    create(daemon, "other", **LARGE)
    wait_until(lambda: (charged(daemon), open_fds(daemon)) == (LARGE_BYTES, idle))
