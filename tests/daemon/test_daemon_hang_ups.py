"""Clients that give up before the daemon has answered."""

import os
import socket

import pytest

from clients import (Connection, ask, assert_refused, await_stop, create, describe, line, pause,
                     resume)
from support.harness import BUILD, wait_until
from support.puppet import MILLISECOND, Puppet

REGIONS = pytest.mark.parametrize("tray", [{}, {"slots": 16}], ids=["ring", "tray"])


def attach(daemon, **fields):
    inode = (daemon.dir / "q.queue").stat().st_ino % 2**32
    return line("attach", "q", file=inode, seat=2, size=4096, **fields)


@pytest.mark.parametrize("request_", [
    line("purge", "q"), line("delete", "q"), line("seal", "q"), line("create", "q", fresh=True),
    line("create", "other"),
], ids=["purge", "delete", "seal", "fresh", "create"])
def test_a_call_that_timed_out_takes_no_effect_later(daemon, request_):
    daemon.emberq("push", "q", "kept")
    before = ask(daemon, "list")
    pause(daemon)
    call = "control " + request_.decode().replace(" ", "").strip()
    assert_refused(Puppet(daemon).attempt(call, 20 * MILLISECOND), "ETIMEDOUT", "does not answer")
    resume(daemon)
    assert ask(daemon, "list") == before


@REGIONS
def test_no_region_or_queue_is_made_for_a_client_that_has_gone(daemon, tray):
    create(daemon, "q")
    with Connection(daemon) as holder, holder.open("q")[1]:
        before = ask(daemon, "list"), (daemon.dir / "q.queue").stat().st_size
        pause(daemon)
        for request in attach(daemon, **tray), line("open", "other", create=True):
            Connection(daemon).send(request).close()
        resume(daemon)
        assert (ask(daemon, "list"), (daemon.dir / "q.queue").stat().st_size) == before


@REGIONS
def test_a_region_whose_reply_cannot_be_sent_is_closed(daemon, tray):
    create(daemon, "q")
    with Connection(daemon) as holder, holder.open("q")[1], Connection(daemon) as deaf:
        before = describe(daemon, "q")
        deaf.socket.shutdown(socket.SHUT_RD)
        pause(daemon)
        deaf.send(attach(daemon, **tray))
        resume(daemon)
        wait_until(lambda: (daemon.dir / "q.queue").stat().st_size > before["memory"])
        assert describe(daemon, "q") == before
        ask(daemon, "seal", "q")
        daemon.emberq("pop", "q", status=4)


def test_a_creation_is_dropped_half_way(make_daemon):
    daemon = make_daemon().start(program=BUILD / "crash/emberqd",
                                 env={"EMBERQ_STEPS": "allocated:1:stop"})
    with Connection(daemon) as connection:
        connection.send(line("create", "q", size="32M").replace(b"\n", b"\t\n"))
        await_stop(daemon)
    resume(daemon)
    wait_until(lambda: sorted(os.listdir(daemon.dir)) == ["pid", "socket"])
    wait_until(lambda: ask(daemon, "info")["memory"] == 0, "its memory to be freed")


def test_a_purge_that_has_begun_is_finished(make_daemon):
    daemon = make_daemon().start(program=BUILD / "crash/emberqd",
                                 env={"EMBERQ_STEPS": "take_acknowledged:1:stop"})
    daemon.emberq("push", "q", input=b"\n" * 300000)
    with Connection(daemon) as connection:
        connection.send(line("purge", "q").replace(b"\n", b"\t\n"))
        await_stop(daemon)
    resume(daemon)
    wait_until(lambda: describe(daemon, "q")["purged"] == 300000)


def test_a_script_need_not_wait_for_its_reply(daemon):
    pause(daemon)
    Connection(daemon).send(line("create", "q", size=4096)).close()
    resume(daemon)
    assert describe(daemon, "q")["size"] == 4096
