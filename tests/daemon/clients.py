"""Clients for the daemon's tests: raw connections, other users, private mounts."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from support.harness import BUILD, EMBERQD, PATIENCE, wait_until

STAND_IN = BUILD / "tests/daemon/stand-in.so"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


class User(NamedTuple):
    uid: int
    gid: int
    groups: tuple = ()

    @property
    def prefix(self):
        """Runs the command that follows as this user."""
        groups = ",".join(map(str, self.groups or [self.gid]))
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.gid}", f"--groups={groups}"]

    @contextlib.contextmanager
    def acting(self):
        """Makes this process the user for a while."""
        gid, groups = os.getegid(), os.getgroups()
        os.setgroups(self.groups)
        os.setegid(self.gid)
        os.seteuid(self.uid)
        try:
            yield
        finally:
            os.seteuid(0)
            os.setegid(gid)
            os.setgroups(groups)


TEAM = 60100
OWNER = User(60001, 60001, (TEAM,))
STRANGER = User(60004, 60004, (60200,))


class Connection:
    """One connection to the control socket."""

    def __init__(self, daemon, user=None):
        self.socket = socket.socket(socket.AF_UNIX)
        with user.acting() if user else contextlib.nullcontext():
            self.socket.connect(str(daemon.dir / "socket"))
        self.socket.settimeout(PATIENCE)
        self.lines = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.lines.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def read(self):
        return json.loads(self.lines.readline())

    def ask(self, request, name=None, **fields):
        return self.send(line(request, name, **fields)).read()

    def rest(self):
        """Says that no more requests come, and returns the remaining replies."""
        self.socket.shutdown(socket.SHUT_WR)
        return [json.loads(reply) for reply in self.lines]

    def open(self, name, **fields):
        """Returns the queue's file and the one with the seat's lock."""
        reply, fds, _, _ = socket.recv_fds(self.send(line("open", name, **fields)).socket, 4096, 2)
        assert json.loads(reply)["ok"], reply
        return [os.fdopen(fd, "r+b", buffering=0) for fd in fds]


def line(request, name=None, **fields):
    named = {"name": name} if name else {}
    return json.dumps({"request": request, **named, **fields}).encode() + b"\n"


def ask(daemon, request, name=None, user=None, **fields):
    with Connection(daemon, user) as connection:
        return connection.ask(request, name, **fields)


def create(daemon, name, user=None, size="4k", **fields):
    assert ask(daemon, "create", name, user, size=size, **fields) == {"ok": True, "created": True}


def describe(daemon, name):
    return ask(daemon, "stat", name)["queue"]


def assert_refused(reply, error, *phrases):
    assert (reply["ok"], reply.get("error")) == (False, error), reply
    for phrase in phrases:
        assert phrase in reply["message"]


def assert_says(result, *phrases):
    """A program has written one line to stderr, with these in it."""
    text = result.stderr.decode()
    assert text.count("\n") == 1 and all(str(phrase) in text for phrase in phrases), text


def await_stop(daemon):
    wait_until(lambda: "State:\tT" in Path(f"/proc/{daemon.process.pid}/status").read_text())


def pause(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    await_stop(daemon)


def resume(daemon):
    daemon.process.send_signal(signal.SIGCONT)


def start_on_demand(daemon):
    """Listens as systemd would, and becomes the daemon for the first client."""
    if not shutil.which("systemd-socket-activate"):
        pytest.skip("systemd is not installed")
    with daemon.log.open("wb") as log:
        daemon.process = daemon.spawn("systemd-socket-activate", "--listen", daemon.dir / "socket",
                                      EMBERQD, "--dir", daemon.dir, stderr=log)
    wait_until(lambda: "Listening" in daemon.log.read_text(), "the socket")
    return daemon


def open_fds(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def private_kib(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0])


def folder_bytes(folder):
    return sum(path.lstat().st_blocks * 512 for path in folder.iterdir())


class Mounts:
    """A mount namespace with an empty tmpfs on each of some folders, which nobody else sees."""

    def __init__(self, daemon, *folders, size="64m"):
        script = f'for at; do mount -t tmpfs -o size={size} none "$at" || exit; done; echo; read _'
        holder = daemon.spawn("unshare", "--mount", "--propagation=private", "sh", "-c", script,
                              "sh", *folders, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not holder.stdout.readline():
            pytest.skip("this user may not make mount namespaces")
        self.root = f"/proc/{holder.pid}/root"
        self.prefix = ["nsenter", f"--target={holder.pid}", "--mount"]

    def path(self, inside):
        """Where the test finds a file of the namespace."""
        return Path(f"{self.root}{inside}")
