"""emberq run: a daemon for one command, and nothing left behind."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from cli.kit import PIPE, children_of, complaint, process_status, read_until, start, state_of
from support.harness import EMBERQ, PATIENCE, wait_until

# Tells its folder, its own pid and the daemon's, and runs until its stdin ends.
LINGER = 'emberq push q a; echo $EMBERQ_DIR $$ $(cat $EMBERQ_DIR/pid); exec cat'

# Prints each signal's name as it takes it from the kernel.
ECHO_SIGNALS = [sys.executable, "-uc", """
from signal import *
pthread_sigmask(SIG_BLOCK, valid_signals())
print("ready")
while (number := sigwait(valid_signals())) != SIGRTMAX:
    print(Signals(number).name)
"""]


def run(place, script, *options, **more):
    return place.emberq("run", "--dir", place.home, *options, "--", "sh", "-ec", script, **more)


def start_run(place, *command, **options):
    return start(place, "run", "--dir", place.home, "--", *command, stdin=PIPE, stdout=PIPE,
                 start_new_session=True, **options)


def linger(place, script=LINGER, **options):
    process = start_run(place, "sh", "-ec", script, **options)
    folder, *pids = read_until(process.stdout, b"\n").decode().split()
    return process, Path(folder), [int(pid) for pid in pids]


def parent_of(pid):
    return int(process_status(pid)["PPid"])


def nothing_is_left(place, pids=()):
    return not list(place.home.iterdir()) and all(state_of(pid) == "Z" for pid in pids)


def test_the_command_has_a_private_daemon_and_all_is_gone_when_run_returns(daemon):
    daemon.emberq("push", "q", "outside")
    result = daemon.emberq("run", "sh", "-c", "emberq push q inside; emberq pop q --all; cat; "
                           "echo $EMBERQ_DIR $(stat -c %a $EMBERQ_DIR) $(cat $EMBERQ_DIR/pid)",
                           input=b"stdin\n")
    *printed, folder, mode, pid = result.stdout.decode().split()
    assert (printed, mode, result.stderr) == (["inside", "stdin"], "700", b"")
    assert Path(folder).parent == Path("/dev/shm") and not Path(folder).exists()
    assert state_of(pid) == "Z"


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 4", 4), ("exit 255", 255),
                                            ("kill -INT $$", -signal.SIGINT),
                                            ("kill -KILL $$", -signal.SIGKILL)])
def test_the_status_is_the_commands(place, script, status):
    run(place, f"mkdir $EMBERQ_DIR/own; touch $EMBERQ_DIR/own/file; {script}", status=status)
    assert nothing_is_left(place)


def test_what_cannot_start_is_named(place, tmp_path):
    here = "run", "--dir", place.home
    assert "'no-such'" in complaint(place, *here, "no-such", status=127)
    assert "denied" in complaint(place, *here, "/dev/null", status=126)
    assert "--dir" in complaint(place, "run", "--dir", place.home / "missing", "true")
    alone = place.run(shutil.copy(EMBERQ, tmp_path), *here, "echo", "ran", status=1)
    assert b"emberqd: No such file" in alone.stderr and alone.stdout == b""
    assert nothing_is_left(place)


def test_a_script_saved_with_crlf_is_named_as_that(place, tmp_path):
    script = tmp_path / "job.sh"
    script.write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    script.chmod(0o755)
    assert "CRLF" in complaint(place, "run", "--dir", place.home, script, status=127)
    assert b"CRLF" in run(place, f"emberq push q a; emberq work q {script}", status=1).stderr


def test_messages_that_are_left_do_not_go_in_silence(place):
    result = run(place, "emberq push a 1 2; emberq create b; emberq push c 3")
    assert result.stderr == (b"emberq: the run is over, and drops 2 messages left in 'a'\n"
                             b"emberq: the run is over, and drops 1 message left in 'c'\n")


def test_the_command_inherits_what_it_would_without_run(place):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for show in ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        assert (place.emberq("run", "--dir", place.home, *show, preexec_fn=prepare).stdout ==
                place.run(*show, preexec_fn=prepare).stdout)


def test_a_script_finds_emberq_although_it_is_not_installed(place):
    assert run(place, "emberq push q a; emberq pop q", env={"PATH": "/bin"}).stdout == b"a\n"


def test_max_memory(place):
    result = run(place, "emberq create big --size 64M", "--max-memory", "32M", status=1)
    assert b"32M" in result.stderr


@pytest.mark.parametrize("to_group", [False, True])
def test_each_signal_arrives_once(place, to_group):
    process = start_run(place, *ECHO_SIGNALS)
    read_until(process.stdout, b"ready\n")

    # `run` passes signals on in order, so a second copy would come before the marker.
    for name in "SIGHUP SIGINT SIGQUIT SIGTERM SIGUSR1 SIGUSR2".split():
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(process.pid) == "T")
        (os.killpg if to_group else os.kill)(process.pid, signal.Signals[name])
        heard = read_until(process.stdout, b"\n") if to_group else b""
        process.send_signal(signal.SIGRTMIN)
        process.send_signal(signal.SIGCONT)
        heard += read_until(process.stdout, b"SIGRTMIN\n")
        assert heard.decode().split() == [name, "SIGRTMIN"]
    process.send_signal(signal.SIGRTMAX)
    assert process.wait(PATIENCE) == 0


def test_no_helper_answers_to_its_command_line(place):
    """Or `pkill -f 'emberq run'` would pass for a signal to the group."""
    process, _, _ = linger(place)

    def names():
        children = children_of(process.pid)
        return {Path(f"/proc/{pid}/cmdline").read_text().strip("\0") for pid in children}

    wait_until(lambda: names() == {"cat", "run-warden", "run-witness"})
    process.communicate(timeout=PATIENCE)


def test_ctrl_c_during_the_start_keeps_the_command_from_starting(place):
    def interrupt():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        os.kill(os.getpid(), signal.SIGINT)

    assert run(place, "echo ran", preexec_fn=interrupt, status=-signal.SIGINT).stdout == b""
    assert nothing_is_left(place)


def test_ctrl_c_during_the_clean_up_is_not_lost(place):
    process, _, (command, daemon) = linger(place)
    warden = parent_of(daemon)
    os.kill(warden, signal.SIGSTOP)
    process.stdin.close()
    wait_until(lambda: not Path(f"/proc/{command}").exists())
    process.send_signal(signal.SIGINT)
    os.kill(warden, signal.SIGCONT)
    assert process.wait(PATIENCE) == -signal.SIGINT and nothing_is_left(place)


def test_its_daemon_survives_a_truncated_queue(place):
    result = run(place, "emberq push q a; emberq pop q --follow & emberq wait q; "
                 "truncate -s 0 $EMBERQ_DIR/q.queue; emberq list || :")
    assert b"the daemon died" not in result.stderr and b"damaged" in result.stdout


def test_a_warning_to_every_process_leaves_the_command_its_daemon(place):
    process, _, (_, daemon) = linger(place, LINGER.replace("exec cat", "cat; emberq pop q"))
    for pid in daemon, parent_of(daemon):
        os.kill(pid, signal.SIGTERM)
    assert process.communicate(timeout=PATIENCE)[0] == b"a\n" and process.returncode == 0


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_killed_run_leaves_nothing(place, kill):
    process, _, pids = linger(place)
    pids.append(parent_of(pids[1]))
    kill(process.pid, signal.SIGKILL)
    wait_until(lambda: nothing_is_left(place, pids), "everything to go")
    assert process.stdout.read() == b""


def test_a_run_that_is_killed_as_it_starts_leaves_nothing(place):
    for _ in range(10):
        process = start_run(place, "cat")
        wait_until(lambda: list(place.home.iterdir()))
        process.kill()
        assert process.stdout.read() == b"" and nothing_is_left(place)


@pytest.mark.parametrize("harm", ["stop the daemon", "kill the warden"])
def test_it_cleans_up_whatever_has_become_of_its_helpers(place, harm):
    process, _, pids = linger(place)
    if harm == "stop the daemon":
        os.kill(pids[1], signal.SIGSTOP)
    else:
        os.kill(parent_of(pids[1]), signal.SIGKILL)
        wait_until(lambda: state_of(pids[1]) == "Z")
    process.communicate(timeout=PATIENCE)
    assert process.returncode == 0 and nothing_is_left(place, pids)


def test_a_killed_daemon_is_replaced(place):
    process, _, (_, daemon) = linger(place, LINGER.replace("exec cat", "cat; emberq pop q"),
                                     stderr=PIPE)
    os.kill(daemon, signal.SIGKILL)
    read_until(process.stderr, b"starting another")
    assert process.communicate(timeout=PATIENCE)[0] == b"a\n" and nothing_is_left(place)


def test_a_consumer_that_is_left_behind_ends_too(place):
    result = run(place, "emberq push q a; emberq pop q --follow & emberq wait q")
    assert result.stdout == b"a\n" and b"deleted" in result.stderr


def test_the_next_run_sweeps_up_after_one_whose_processes_were_all_killed(place):
    living, in_use, _ = linger(place)
    process, leftover, (_, daemon) = linger(place)
    warden = parent_of(daemon)
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(process.pid) == "T")
    os.kill(warden, signal.SIGKILL)
    wait_until(lambda: state_of(warden) == state_of(daemon) == "Z")
    os.killpg(process.pid, signal.SIGKILL)
    namesake = place.home / "emberq-run-mine"
    namesake.mkdir()
    assert (leftover / "q.queue").exists()
    run(place, "true")
    assert set(place.home.iterdir()) == {in_use, namesake}
    living.communicate(timeout=PATIENCE)
