"""emberq run prints its command's log."""

import fcntl
import os
import re
import signal

import pytest

from cli.kit import PIPE, children_of, process_status, read_until, start, state_of, unread_bytes
from support.harness import BUILD, EMBERQ, PATIENCE, wait_until
from support.logs import numbers
from support.puppet import PUPPET, Puppet

DIED = "died, or exited without closing the log"


class Run(Puppet):
    """A puppet under `run`, with its log open and a first line printed."""

    def __init__(self, place, *prefix):
        super().__init__(place, [*prefix, EMBERQ, "run", "--dir", place.home, "--"], stderr=PIPE,
                         start_new_session=True)
        self.place = place
        self.stderr = self.process.stderr
        self.command = self.run("log", "say first").do("pid").result
        read_until(self.stderr, b"  first\n")
        self.folder, = place.home.iterdir()
        self.warden = int(process_status(self.daemon_pid())["PPid"])
        self.helpers = [self.warden, *children_of(self.warden)]

    def daemon_pid(self):
        return int((self.folder / "pid").read_text())

    def emberq(self, *arguments):
        return self.place.emberq(*arguments, "--dir", self.folder)

    def block_stderr(self):
        """Returns with the pipe full to its last byte, and the printer far from done."""
        size = fcntl.fcntl(self.stderr, fcntl.F_SETPIPE_SZ, 4096)
        with open(f"/proc/{self.warden}/fd/2", "wb") as same_pipe:
            same_pipe.write(b"\n" * size)
        assert unread_bytes(self.stderr) == size
        return self.run("gpu_count 5000")

    def rest(self):
        """What else it prints. After that nothing may be left."""
        os.set_blocking(self.stderr.fileno(), False)
        chunks = []
        wait_until(lambda: chunks.append(self.stderr.read()) or chunks[-1] == b"", "stderr's end")
        self.process.wait(PATIENCE)
        assert not self.folder.exists()
        wait_until(lambda: {state_of(pid) for pid in [self.command, *self.helpers]} == {"Z"})
        return texts(b"".join(filter(None, chunks)))


def texts(output):
    return [re.sub(r"^emberq: (pid \d+ \(puppet\) )?|.*log\.c:\d+  ", "", line)
            for line in output.decode().splitlines() if line]


def test_a_kernel_that_hangs_has_its_last_line_shown(place):
    process = start(place, "run", "--dir", place.home, BUILD / "examples/solver", stderr=PIPE)
    printed = read_until(process.stderr, b"waiting for 33 threads\n").decode()
    assert re.search(r"block 0 thread 3  solver\.c:\d+  step 199999 residual \S+\n", printed)
    process.terminate()
    assert DIED in process.communicate(timeout=PATIENCE)[1].decode()
    assert process.returncode == -signal.SIGTERM


def test_the_shortest_program_has_its_lines_printed(place):
    for _ in range(5):
        result = place.emberq("run", "--dir", place.home, PUPPET, input=b"0 log\n0 say one\n")
        assert texts(result.stderr) == ["one"] and result.stdout == b"0\n0\n"
    assert not list(place.home.iterdir())


@pytest.mark.parametrize("end, notes, status", [
    (lambda run: run.process.stdin.close(), [], 0),
    (lambda run: run.begin("exit"), [DIED], 0),
    (lambda run: os.kill(run.command, signal.SIGKILL), [DIED], -signal.SIGKILL),
    (lambda run: run.process.kill(), None, -signal.SIGKILL),
    (lambda run: os.killpg(run.process.pid, signal.SIGKILL), None, -signal.SIGKILL),
], ids=["closes", "exits", "is killed", "run is killed", "the group is killed"])
def test_all_the_rest_is_printed_however_the_command_ends(place, end, notes, status):
    run = Run(place).block_stderr()
    end(run)
    wait_until(lambda: not run.folder.exists(), "the clean-up")

    # Where both die, the warden may be done before the command is.
    assert run.rest() in [numbers(5000) + said for said in ([[], [DIED]] if notes is None
                                                            else [notes])]
    assert run.process.returncode == status


def test_so_it_is_under_timeout(place):
    run = Run(place, "timeout", PATIENCE).run("gpu_count 5000")
    run.process.send_signal(signal.SIGALRM)
    assert run.rest() == [*numbers(5000), DIED] and run.process.returncode == 124


def test_a_log_that_is_replaced_is_followed(place):
    run = Run(place).run("say old")
    run.emberq("create", "run.log", "--log", "--size", "4k", "--fresh")
    run.run("log", "say new").process.stdin.close()
    assert sorted(run.rest()) == ["new", "old"]


def test_a_killed_daemon_costs_no_line(place):
    run = Run(place)
    os.kill(run.daemon_pid(), signal.SIGKILL)
    read_until(run.stderr, b"starting another\n")
    run.run("say second", "log", "say third").process.stdin.close()
    assert run.rest() == ["second", "third"]


@pytest.mark.parametrize("then", ["", "emberq create q"])
def test_a_daemon_that_dies_before_the_log_is_found_is_replaced(place, then):
    """The warden is stopped meanwhile."""
    script = f"""daemon=$(cat "$EMBERQ_DIR/pid"); warden=$(cut -d' ' -f4 /proc/$daemon/stat)
                 kill -STOP $warden; {PUPPET}; kill -KILL $daemon; kill -CONT $warden; {then}"""
    result = place.emberq("run", "--dir", place.home, "sh", "-c", script,
                          input=b"0 log\n0 say one\n")
    assert "one" in texts(result.stderr)


def test_ctrl_c_skips_to_the_last_lines_and_another_ends_the_printing(place):
    def interrupt():
        run = Run(place).block_stderr()
        run.process.stdin.close()
        wait_until(lambda: not run.folder.exists(), "the clean-up")
        run.process.send_signal(signal.SIGINT)
        wait_until(lambda: all(int(process_status(printer)["ShdPnd"], 16) >> signal.SIGUSR1 - 1 & 1
                               for printer in children_of(run.warden)), "the hurry")
        return run

    *first, note = (printed := interrupt().rest())[:-20]
    assert first == numbers(len(first)) and printed[-20:] == numbers(4980, 5000)
    assert note == f"skipped {4980 - len(first)} lines, to get to the last"

    run = interrupt()
    run.process.send_signal(signal.SIGINT)
    assert run.process.wait(PATIENCE) == -signal.SIGINT
    wait_until(lambda: {state_of(pid) for pid in run.helpers} == {"Z"}, "the printer's end")
    assert run.rest() == []


def test_a_log_of_another_name_is_not_dropped_in_silence(place):
    result = place.emberq("run", "--dir", place.home, PUPPET, input=b"0 log mine\n0 say one\n")
    assert b"drops the log 'mine'" in result.stderr


@pytest.mark.parametrize("news", [None, "a message is left", "the daemon dies"])
def test_a_stderr_that_blocks_keeps_neither_the_folder_nor_run_from_going(place, news):
    run = Run(place).block_stderr()
    if news == "a message is left":
        run.run("open q", "push x")
    elif news == "the daemon dies":
        os.kill(run.daemon_pid(), signal.SIGKILL)
        wait_until(lambda: run.attempt("open q")["ok"], "the next daemon")
    run.process.stdin.close()
    wait_until(lambda: not run.folder.exists(), "the clean-up")
    assert run.process.poll() is None
    run.process.terminate()
    run.process.wait(PATIENCE)
    assert len(run.rest()) == 5000 + bool(news)


def test_a_signal_that_came_too_late_for_the_command_does_not_mask_the_next(place):
    run = Run(place).block_stderr()
    run.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(run.process.pid) == "T")
    os.kill(run.command, signal.SIGKILL)
    wait_until(lambda: state_of(run.command) == "Z")
    for number in signal.SIGHUP, signal.SIGTERM, signal.SIGCONT:
        run.process.send_signal(number)
    wait_until(lambda: not run.folder.exists(), "the clean-up")
    assert run.process.poll() is None
    run.process.terminate()
    assert run.process.wait(PATIENCE) == -signal.SIGKILL
    assert run.rest() == [*numbers(5000), DIED]


def test_a_stderr_that_is_closed_harms_nothing(place):
    run = Run(place)
    run.stderr.close()
    run.run("gpu_count 5000").leave()
    assert {state_of(pid) for pid in run.helpers} == {"Z"}
    place.emberq("run", "--dir", place.home, PUPPET, input=b"0 log\n0 say one\n",
                 preexec_fn=lambda: os.close(2))
    assert not list(place.home.iterdir())


def test_a_command_that_never_logs_gets_no_log(place):
    result = place.emberq("run", "--dir", place.home, "sh", "-c",
                          "echo $EMBERQ_LOG; emberq list --json")
    assert (result.stdout, result.stderr) == (b"run.log\n[]\n", b"")


def test_without_a_name_a_program_needs_no_daemon(place):
    place.env.pop("EMBERQ_LOG", None)
    for env in {}, {"EMBERQ_LOG": ""}:
        Puppet(place, env=env).run("log", "say one", "gpu_count 1").leave()
    assert not list(place.home.iterdir())
