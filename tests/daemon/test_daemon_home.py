"""A daemon whose files are deleted, aged or taken over."""

import fcntl
import os
import shutil
import signal
import socket
import time

import pytest

from clients import ask, assert_says, create, pause, resume, start_on_demand
from support.harness import EMBERQD, PATIENCE, wait_until
from support.puppet import Puppet


def await_end(daemon, process, phrase):
    assert process.wait(PATIENCE) == 0
    assert phrase in daemon.log.read_text()


@pytest.mark.parametrize("files, below", [
    (["socket"], "run"), (["pid"], "run"), (["socket", "pid"], "long" * 30),
], ids=["socket", "pid", "both, with a long path"])
def test_deleted_files_are_made_again(make_daemon, files, below):
    daemon = make_daemon()
    daemon.dir = daemon.home / below
    daemon.env["EMBERQ_DIR"] = str(daemon.dir)
    daemon.start().emberq("push", "q", "kept")
    for file in files:
        (daemon.dir / file).unlink()
    wait_until(lambda: daemon.log.read_text().count("made again") == len(files))
    assert daemon.emberq("pop", "q").stdout == b"kept\n"
    assert_says(daemon.run(EMBERQD, status=1), f"(pid {daemon.process.pid})", "emberq stop")
    assert daemon.stop() == 0
    assert sorted(os.listdir(daemon.dir)) == ["q.access", "q.queue"]


def test_a_client_waits_for_the_new_socket(daemon):
    pause(daemon)
    (daemon.dir / "socket").unlink()
    client = daemon.spawn("emberq", "push", "q", "served")
    resume(daemon)
    assert client.wait(PATIENCE) == 0


def test_a_second_daemon_does_not_get_in_through_a_deleted_pid_file(daemon):
    (daemon.dir / "pid").unlink()
    daemon.run(EMBERQD, status=1)
    wait_until(lambda: "made again" in daemon.log.read_text())
    assert (daemon.dir / "pid").read_text() == f"{ask(daemon, 'info')['pid']}\n"


@pytest.mark.parametrize("script", ["rm -rf run", "mv run old", "mv run old; mkdir run"])
def test_it_ends_when_its_folder_has_gone(daemon, script):
    for number in range(50):
        create(daemon, f"q{number}")
    Puppet(daemon).run("open q0")
    daemon.run("sh", "-ec", script, cwd=daemon.home)
    await_end(daemon, daemon.process, "deleted, moved or replaced")
    assert not list(daemon.home.glob("*/socket")) and not list(daemon.home.glob("run/*"))


def test_nothing_comes_back_while_rm_may_be_freeing_a_large_queue(daemon):
    create(daemon, "q", size="256M")
    pause(daemon)
    for path in list(daemon.dir.iterdir()):
        path.unlink()
    emptied = time.monotonic()
    resume(daemon)
    wait_until(lambda: os.listdir(daemon.dir))
    assert time.monotonic() - emptied > 0.9


@pytest.mark.parametrize("how", [signal.SIGCONT, signal.SIGTERM], ids=["by itself", "by a signal"])
def test_it_ends_and_leaves_a_successors_files_alone(daemon, how):
    first = daemon.process
    pause(daemon)
    for file in "socket", "pid":
        (daemon.dir / file).unlink()
    daemon.start()
    first.send_signal(how)
    first.send_signal(signal.SIGCONT)
    await_end(daemon, first, "stopping")
    assert ask(daemon, "info")["pid"] == int((daemon.dir / "pid").read_text()) == daemon.process.pid


def test_other_peoples_files_outlast_a_start(make_daemon):
    daemon = make_daemon()
    daemon.dir.mkdir()
    theirs = {"web.access": "GET /\n", ".draft-letter": "Dear\n", "socket": "a note\n"}
    for name, text in {**theirs, "gone.access": "0 0 0600\n", ".draft-7": ""}.items():
        (daemon.dir / name).write_text(text)
    assert_says(daemon.run(EMBERQD, status=1), "cannot listen", "--dir")
    assert (daemon.dir / "socket").read_text() == theirs.pop("socket")
    (daemon.dir / "socket").unlink()
    daemon.start().stop()
    assert {path.name: path.read_text() for path in daemon.dir.iterdir()} == theirs


def test_a_passed_socket_is_left_to_its_maker(make_daemon):
    daemon = start_on_demand(make_daemon())
    daemon.emberq("list")
    (daemon.dir / "socket").unlink()
    wait_until(lambda: "restart the unit" in daemon.log.read_text())
    assert os.listdir(daemon.dir) == ["pid"]
    with socket.socket(socket.AF_UNIX) as restarted:
        restarted.bind(str(daemon.dir / "socket"))
        await_end(daemon, daemon.process, "something else has taken")
    assert os.listdir(daemon.dir) == ["socket"]


@pytest.mark.skipif(not shutil.which("systemd-tmpfiles"), reason="needs systemd-tmpfiles")
def test_systemd_tmpfiles_ages_nothing_in_a_folder_that_is_served(make_daemon):
    daemon = make_daemon()
    aged = daemon.home / "aged"
    daemon.dir = aged / "run"
    daemon.env["EMBERQ_DIR"] = str(daemon.dir)
    daemon.start().emberq("push", "q", "kept")
    (aged / "litter").touch()
    (daemon.home / "rule.conf").write_text(f"e {aged} - - - 0\n")
    daemon.run("systemd-tmpfiles", "--clean", daemon.home / "rule.conf")
    assert os.listdir(aged) == ["run"]
    assert daemon.emberq("pop", "q", "--no-create").stdout == b"kept\n"


def test_a_folder_that_was_being_aged_at_the_start_is_locked_later(make_daemon):
    daemon = make_daemon()
    daemon.dir.mkdir()
    folder = os.open(daemon.dir, os.O_RDONLY)

    def is_locked():
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(folder, fcntl.LOCK_UN)
        return False

    fcntl.flock(folder, fcntl.LOCK_EX)
    daemon.start()
    fcntl.flock(folder, fcntl.LOCK_UN)
    wait_until(is_locked)
    os.close(folder)
