"""emberqd's own command line, its streams and its signals."""

import os
import re
import select
import signal
import subprocess

import pytest

from clients import Connection, ask, assert_says, create, describe
from support.harness import EMBERQD, PATIENCE, ROOT, wait_until


def test_help_and_the_manual_have_the_same_options(make_daemon):
    daemon = make_daemon()
    result = daemon.run(EMBERQD, "--help")
    manual = (ROOT / "docs/daemon.md").read_text().split("## Options")[1].split("\n## ")[0]
    options = set(re.findall(r"--[a-z][a-z-]+", result.stdout.decode()))
    assert "--dir" in options and options == set(re.findall(r"--[a-z][a-z-]+", manual))
    assert re.fullmatch(rb"emberqd \d+\.\d+\.\d+\n", daemon.run(EMBERQD, "--version").stdout)
    assert result.stderr == b"" and not daemon.dir.exists()


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_output_that_cannot_be_written_is_a_failure(make_daemon, option):
    with open("/dev/full", "w") as full:
        assert_says(make_daemon().run(EMBERQD, option, stdout=full, status=1), "No space")


def test_wrong_usage(make_daemon):
    daemon = make_daemon()
    for words, phrase in [
        (["--bogus"], "unknown option '--bogus'"),
        (["--quiet", "-x"], "unknown option '-x'"),
        (["--dir"], "a value is needed after '--dir'"),
        (["--dir="], "a folder is needed"),
        (["start"], "unexpected argument 'start'"),
        (["two\nlines"], "unexpected argument 'two?lines'"),
        (["--background", "--max-memory", "lots"], "512M or 2G, not 'lots'"),
        (["--max-user-memory", "0"], "not '0'"),
        (["--max-queues", "-1"], "above 0, not '-1'"),
        (["--max-connections", "99999999999999999999"], "above 0"),
    ]:
        result = daemon.run(EMBERQD, *words, status=2)
        assert_says(result, phrase, "emberqd --help")
        assert result.stdout == b"" and not daemon.dir.exists()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_and_the_queues_stay(daemon, how):
    daemon.emberq("push", "q", "kept")
    with Connection(daemon) as connection:
        connection.ask("list")
        connection.send(b'{"half a requ')
        assert daemon.stop(how) == 0
    assert how.name in daemon.log.read_text()
    assert sorted(os.listdir(daemon.dir)) == ["q.access", "q.queue"]
    assert daemon.start().emberq("pop", "q").stdout == b"kept\n"


def test_quiet_logs_nothing_ordinary(make_daemon):
    daemon = make_daemon().start("--quiet")
    create(daemon, "q")
    assert daemon.stop() == 0 and daemon.log.read_text() == ""


@pytest.fixture
def detached(make_daemon):
    """A folder, whose daemon in the background is stopped afterwards."""
    daemon = make_daemon()
    yield daemon
    process = os.pidfd_open(int((daemon.dir / "pid").read_text()))
    signal.pidfd_send_signal(process, signal.SIGTERM)
    assert select.select([process], [], [], PATIENCE)[0]
    os.close(process)
    assert not (daemon.dir / "socket").exists()


def test_background_returns_when_ready_and_lets_go_of_its_caller(detached):
    reader, writer = os.pipe()
    result = detached.run(EMBERQD, "--background", "--dir", "run", cwd=detached.home,
                          pass_fds=[writer])
    pid = ask(detached, "info")["pid"]
    assert result.stdout == result.stderr == b""
    assert (detached.dir / "pid").read_text() == f"{pid}\n"
    assert os.getsid(pid) == pid and os.readlink(f"/proc/{pid}/cwd") == "/"
    create(detached, "q")

    # Such as a lock of flock(1), or a pipe that a build tool reads to its end.
    os.close(writer)
    assert select.select([reader], [], [], 0)[0]
    os.close(reader)

    assert_says(detached.run(EMBERQD, "--background", status=1), f"(pid {pid})", detached.dir)
    assert ask(detached, "info")["pid"] == pid


def test_background_goes_on_logging_to_a_file(detached):
    with detached.log.open("w") as log:
        detached.run(EMBERQD, "--background", stderr=log)
    create(detached, "q")
    assert "queue 'q' created" in detached.log.read_text()


@pytest.mark.parametrize("ending", ["&", "--background"])
def test_with_stdio_closed_the_log_lands_in_no_queue(detached, ending):
    detached.run("sh", "-c", f"emberqd <&- >&- 2>&- {ending}")
    pid = wait_until(lambda: (detached.dir / "pid").exists() and (detached.dir / "pid").read_text())
    detached.emberq("push", "q", "kept")
    assert (detached.dir / "pid").read_text() == pid == f"{int(pid)}\n"
    assert {os.readlink(f"/proc/{int(pid)}/fd/{fd}") for fd in range(3)} == {"/dev/null"}
    assert describe(detached, "q")["messages"] == 1


def test_a_log_whose_reader_has_gone_raises_no_sigpipe(make_daemon):
    daemon = make_daemon()
    daemon.process = daemon.spawn(EMBERQD, stderr=subprocess.PIPE)
    assert b"serves" in daemon.process.stderr.readline()
    daemon.process.stderr.close()
    create(daemon, "q")
    assert ask(daemon, "delete", "q")["ok"]


def test_a_limit_on_file_size_is_a_refusal(make_daemon):
    daemon = make_daemon().start("--fsize=1000000", EMBERQD, program="prlimit")
    assert_says(daemon.emberq("create", "q", status=1), "ulimit -f")
    create(daemon, "q")
