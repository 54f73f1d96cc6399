"""A daemon for one script: `emberq run`, around a shell that stands in for this process."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import weakref
from collections.abc import Iterator

from ._installation import command
from ._library import Folder, unsigned

# It reports what `run` has set, and waits for its input to end. A scheduler may signal every
# process of a job, and the script then still needs its daemon to wind down.
_STAND_IN = r"""
trap '' HUP INT QUIT TERM USR1 USR2
printf '%s\0' "$EMBERQ_DIR" "$EMBERQ_LOG" "$PATH"
read -r _
"""
_REPORTED = "EMBERQ_DIR", "EMBERQ_LOG", "PATH"

_lifelines: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _disown() -> None:
    """A forked child must neither stop its parent's daemons nor keep them alive."""
    for lifeline in _lifelines:
        lifeline.close()


os.register_at_fork(after_in_child=_disown)


@contextlib.contextmanager
def _standing_in(run: list[str]) -> Iterator[socket.socket]:
    lifeline, far_end = socket.socketpair()
    _lifelines.add(lifeline)
    lifeline.settimeout(None)
    far_end.settimeout(None)
    with lifeline:
        with far_end:
            process = subprocess.Popen([*run, _STAND_IN], stdin=far_end.fileno(),
                                       stdout=far_end.fileno(), start_new_session=True)
        try:
            yield lifeline
        finally:
            if lifeline.fileno() >= 0:
                lifeline.shutdown(socket.SHUT_WR)
            process.wait()


def _report(lifeline: socket.socket) -> dict[str, str]:
    """Empty if `run` has failed."""
    report = b""
    while report.count(0) < len(_REPORTED):
        if not (more := lifeline.recv(4096)):
            return {}
        report += more
    return dict(zip(_REPORTED, os.fsdecode(report).split("\0")))


def _failure(run: list[str]) -> OSError:
    """The reason has gone to our stderr, which `run` needs for the log. So this asks again."""
    again = subprocess.run([*run, ":"], capture_output=True, text=True, errors="replace")
    reason = again.stderr.strip().replace("with --dir", "as dir")
    return OSError(f"cannot start a daemon: {reason or 'see stderr'}")


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    try:
        os.environ.update(variables)
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextlib.contextmanager
def daemon(*, max_memory: int | None = None, dir: Folder = None) -> Iterator[str]:
    """Gives this process and its children a daemon of their own, as `emberq run` does.

    Yields its folder, a new one in `dir` or /dev/shm. `max_memory` limits all its queues together,
    in bytes. They are removed when the block ends or the process dies.
    """
    run = [str(command()), "run"]
    if limit := unsigned("max_memory", max_memory, 63):
        run.append(f"--max-memory={limit}")
    if dir:
        run.append(f"--dir={os.fspath(dir)}")
    run += ["--", "/bin/sh", "-c"]

    with _standing_in(run) as lifeline:
        if not (variables := _report(lifeline)):
            raise _failure(run)
        # A shell makes up a PATH where there is none, and one that `run` has left is the script's.
        if os.environ.get("PATH") in (None, variables["PATH"]):
            del variables["PATH"]
        with _environment(variables):
            yield variables["EMBERQ_DIR"]
