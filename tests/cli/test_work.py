"""emberq work, with real jobs."""

import os
import signal
import struct

import pytest

from cli.kit import (PIPE, complaint, drain, numbered, put, read_until, start, state_of,
                     wait_for_handlers)
from cli.workers import GATED, deliveries, next_line, start_work, work
from daemon.clients import OWNER, STRANGER, TEAM, needs_root, pause, resume
from support.harness import EMBERQ, PATIENCE, wait_until
from support.puppet import Puppet

# Prints the pids of itself, a child, and a grandchild that has left its session and its parent.
FAMILY = ["sh", "-c", "sleep 600 & echo $$ $! $(setsid sleep 600 >/dev/null & echo $!); wait"]


def test_the_message_goes_to_stdin(daemon):
    messages = [bytes(range(256)), b"", b"x" * 2**20]
    put(daemon, "q", messages * 2)
    daemon.emberq("seal", "q")
    assert work(daemon, "--", "cat").stdout == b"".join(messages * 2)
    assert daemon.stat("q")["popped"] == 6


def test_the_message_fills_an_argument_and_no_shell_sees_it(daemon):
    message = "a b; $(touch made) '\"* {}\n"
    daemon.emberq("push", "q", message)
    result = work(daemon, "--all", "printf", "[%s]", "<{}|{}>", "--all", input=b"not for jobs")
    assert result.stdout.decode() == f"[<{message}|{message}>][--all]"
    assert not (daemon.home / "made").exists()


def test_a_message_that_cannot_be_an_argument_is_a_dead_letter(daemon):
    put(daemon, "q", [b"a\0b", b"x" * 2**20, b"fine"])
    assert work(daemon, "--all", "--", "echo", "{}").stdout == b"fine\n"
    assert drain(daemon, "q.dead")[0] == b"a\0b"


def test_jobs_get_their_environment_and_default_signals(daemon):
    daemon.emberq("push", "q", "a")
    script = 'echo $EMBERQ_QUEUE $EMBERQ_SLOT $EMBERQ_DIR; yes | head -n 1; ls /proc/self/fd'
    result = work(daemon, "--all", "--dir", daemon.dir, "sh", "-c", script, env={"EMBERQ_DIR": ""})
    assert result.stdout.decode().split() == ["q", "0", str(daemon.dir), "y", "0", "1", "2", "3"]
    assert result.stderr == b""


def test_failures_are_retried_and_then_kept(daemon):
    daemon.emberq("create", "q", "--size", "128k", "--max-message", "1k", "--mode", "0660")
    daemon.emberq("push", "q", "2", "9", "1", "--seal")
    result = work(daemon, "sh", "-c", "echo $1:$EMBERQ_DELIVERIES; [ $1 = $EMBERQ_DELIVERIES ]",
                  "sh", "{}")
    assert result.stdout.split() == b"2:1 2:2 9:1 9:2 9:3 9:4 1:1".split()
    assert b"'9' failed with status 1, on try 3; it is tried again in 4ms" in result.stderr
    assert result.stderr.endswith(b"1 message failed; 'emberq peek q.dead --all' shows which\n")
    assert drain(daemon, "q.dead") == [b"9"]
    for key in "size", "max_message", "mode", "gid":
        assert daemon.stat("q.dead")[key] == daemon.stat("q")[key]


def test_a_message_is_never_dropped(daemon):
    daemon.emberq("push", "q", "a", "b")
    daemon.emberq("push", "sealed", "--seal")
    daemon.emberq("create", "full", "--size", "64k")
    daemon.emberq("push", "full", "--timeout", "0", input=b"\n" * 9000, status=3)
    for status, cause, options in [
        (1, "cannot run 'no-such-program'", ["no-such-program"]),
        (1, "cannot push to 'sealed'", ["--retries=0", "--dead-letter=sealed", "false"]),
        (3, "room in 'full'", ["--retries=0", "--dead-letter=full", "--timeout=10ms", "false"]),
        (3, "room in 'full'", ["--output=full", "--timeout=0", "true"]),
        (4, "'sealed' is sealed", ["--output=sealed", "true"]),
        (1, "the struct has 4", ["--struct=int n;", "true"]),
    ]:
        assert cause in work(daemon, *options, status=status).stderr.decode()
        assert daemon.emberq("peek", "q", "--all").stdout == b"a\nb\n"


def test_a_dead_letter_waits_for_the_daemon_to_come_back(daemon):
    daemon.emberq("push", "q", "a", "--seal")
    worker = start_work(daemon, "--retries=0", "sh", "-c", '"$@"; false', "sh", *GATED, stderr=PIPE)
    next_line(worker)
    daemon.stop()
    (daemon.home / "a").touch()
    read_until(worker.stderr, b"it goes to 'q.dead'")
    daemon.start()
    assert worker.wait(PATIENCE) == 0 and drain(daemon, "q.dead") == [b"a"]


def test_a_closed_stdout_does_not_bury_the_queue(daemon):
    daemon.emberq("push", "q", "a", "b")
    worker = start_work(daemon, "yes", stderr=PIPE)
    worker.stdout.close()
    assert worker.wait(PATIENCE) == 1 and b"Broken pipe" in worker.stderr.read()
    assert drain(daemon) == [b"a", b"b"]


def test_a_stdout_that_was_never_open_does_not_either(daemon):
    daemon.emberq("push", "q", "a", "b")
    result = work(daemon, "--retries=0", "echo", "{}", preexec_fn=lambda: os.close(1), status=1)
    assert b"still queued" in result.stderr and drain(daemon) == [b"a", b"b"]


def test_a_worker_that_keeps_failing_buries_nothing(daemon):
    daemon.emberq("push", "q", "a")
    for _ in range(4):
        work(daemon, "--retries=0", "echo", "{}", preexec_fn=lambda: os.close(1), status=1)
    assert work(daemon, "--all", "--retries=0", "echo", "{}").stdout == b"a\n"


def test_a_second_queue_is_not_taken_for_the_command(daemon):
    for words in "b -- echo {}", "b --all -- echo {}", "/tmp -- echo":
        assert "before --" in complaint(daemon, "work", "q", *words.split(), status=2)
    daemon.emberq("push", "q", "a")
    assert work(daemon, "--all", "echo", "--", "{}").stdout == b"-- a\n"


@needs_root
@pytest.mark.parametrize("mode, user", [("0666", STRANGER), ("0660", OWNER)])
def test_whoever_may_work_may_make_the_dead_letter_queue(daemon, mode, user):
    daemon.emberq("create", "q", "--mode", mode, "--group", TEAM)
    daemon.emberq("push", "q", "a", "--seal")
    daemon.run(*user.prefix, EMBERQ, "work", "q", "--retries=0", "false")
    assert drain(daemon, "q.dead") == [b"a"] and daemon.stat("q.dead")["mode"] == mode


def test_a_job_that_kills_its_worker_becomes_a_dead_letter(daemon):
    worker_pid = "$(cut -d ' ' -f 4 /proc/$PPID/stat)"
    daemon.emberq("push", "q", f"echo $EMBERQ_DELIVERIES; kill -9 {worker_pid}; sleep 600")
    for delivery in 1, 2, 3:
        assert work(daemon, "--retries=1", "sh", status=-9).stdout == b"%d\n" % delivery
        wait_until(lambda: deliveries(daemon) == [delivery + 1], "the message to come back")
    daemon.emberq("push", "q", "echo next", "--seal")
    result = work(daemon, "--retries=1", "sh")
    assert result.stdout == b"next\n" and b"ends its workers" in result.stderr
    assert len(drain(daemon, "q.dead")) == 1


def test_output_includes_what_a_filter_prints_after_the_job(daemon):
    daemon.emberq("push", "q", "a", "--seal")
    job = "exec > >(while kill -0 $$; do sleep 0.01; done 2>&-; sleep 0.2; cat); echo result"
    assert work(daemon, "--output=out", "bash", "-c", job).stderr == b""
    assert drain(daemon, "out") == [b"result\n"]


def test_what_a_job_leaves_running_cannot_hang_the_worker(daemon):
    daemon.emberq("create", "out", "--max-message", "64k")
    daemon.emberq("push", "q", "while echo; do sleep 0.1; done 2>&- &", "yes 2>&- &", "--seal")
    result = work(daemon, "-j2", "--retries=0", "--output=out", "sh")
    assert b"still has its stdout" in result.stderr and len(drain(daemon, "out")) == 1
    assert drain(daemon, "q.dead") == [b"yes 2>&- &"]


def test_output_becomes_messages(daemon):
    daemon.emberq("create", "out", "--size", "1M")
    daemon.emberq("push", "q", "0", "262144", "262145", *["200000"] * 8, "--seal")
    worker = start_work(daemon, "-j3", "--retries=0", "--output=out", "--seal", "--",
                        "head", "-c", "{}", "/dev/zero", stderr=PIPE)
    wait_until(lambda: daemon.stat("out")["used"] > 800000, "the output queue to fill")
    sizes = sorted(map(len, daemon.emberq("pop", "out", "--follow").stdout.splitlines()))
    assert sizes == [0, *[200000] * 8, 262144]
    assert worker.wait(PATIENCE) == 0 and b"limit of 262144 bytes" in worker.stderr.read()
    assert drain(daemon, "q.dead") == [b"262145"]


def test_structs_arrive_as_json(daemon):
    for command, output in (["cat"], b'{"n":-2}\n'), (["echo", "<{}>"], b'<{"n":-2}>\n'):
        put(daemon, "q", [struct.pack("<i", -2)])
        assert work(daemon, "--all", "--struct", "int n;", *command).stdout == output


def test_it_takes_no_more_than_its_free_slots(daemon):
    worker = start_work(daemon, "-j", "2", "--", *GATED)
    daemon.emberq("push", "q", "a")
    assert next_line(worker) == "a"
    daemon.emberq("push", "q", "b", "c", "d", "--seal")
    assert next_line(worker) == "b"
    assert (daemon.stat("q")["held"], daemon.stat("q")["messages"]) == (2, 2)
    (daemon.home / "b").touch()
    assert next_line(worker) == "c"
    for name in "acd":
        (daemon.home / name).touch()
    assert worker.wait(PATIENCE) == 0 and daemon.stat("q")["popped"] == 4


def test_a_long_job_blocks_nobody(daemon):
    daemon.emberq("create", "q", "--size", "64k")
    daemon.emberq("push", "q", "long")
    worker = start_work(daemon, *GATED)
    next_line(worker)
    pop = start(daemon, "pop", "q", "-n", "10000", stdout=PIPE)
    daemon.emberq("push", "q", input=numbered(10000))
    assert pop.communicate(timeout=PATIENCE)[0] == numbered(10000)


def test_a_stopped_daemon_holds_no_job_up(daemon):
    """With a wait of 5 s for each job's tray, this would take 20 minutes."""
    daemon.emberq("create", "q", "--size", "64k")
    push = start(daemon, "push", "q", stdin=PIPE, bufsize=0)
    worker = start_work(daemon, "-j2", "sh", stderr=PIPE)
    for process in push, worker:
        wait_for_handlers(process)
    pause(daemon)
    push.stdin.write(b"until [ -e gate ]; do sleep 0.01; done\n" + b"echo\n" * 240)
    read_until(worker.stdout, b"\n" * 240)

    # The long job's message gets into a tray after all, and so pins no ring.
    resume(daemon)
    pop = start(daemon, "pop", "q", "--follow", stdout=PIPE)
    push.communicate(b"#%s\n" % (b"x" * 8000) * 20, timeout=PATIENCE)
    (daemon.home / "gate").touch()
    daemon.emberq("seal", "q")
    pop.communicate(timeout=PATIENCE)
    assert worker.wait(PATIENCE) == 0


def test_it_waits_while_the_queues_holds_are_all_in_use(daemon):
    daemon.emberq("push", "q", input=numbered(2000))
    holder = Puppet(daemon)
    while holder.run("open q").attempt("acquire")["ok"]:  # a handle may have only some of them
        while holder.attempt("acquire")["ok"]:
            pass
    assert holder.attempt("acquire")["error"] == "ENOBUFS"
    worker = start_work(daemon, *GATED)
    wait_for_handlers(worker)
    wait_until(lambda: state_of(worker.pid) in "SZ")
    holder.leave()
    assert next_line(worker).isdigit()


def test_a_pool_handles_each_message_once(daemon):
    workers = [start_work(daemon, "-j4", "echo", "{}") for _ in range(3)]
    daemon.emberq("push", "q", "--seal", input=numbered(150))
    output = b"".join(worker.communicate(timeout=PATIENCE)[0] for worker in workers)
    assert sorted(map(int, output.split())) == list(range(150))
    assert [worker.returncode for worker in workers] == [0] * 3


def test_a_worker_with_a_free_slot_sleeps_on_a_sealed_queue(daemon):
    daemon.emberq("push", "q", "a", "--seal")
    worker = start_work(daemon, "-j2", *GATED)
    next_line(worker)
    for _ in range(20):
        wait_until(lambda: state_of(worker.pid) == "S")
    with open(f"/proc/{worker.pid}/io") as io:
        assert int(dict(line.split() for line in io)["syscw:"]) < 50


@pytest.mark.parametrize("whole_group", [False, True])
def test_a_killed_worker_takes_its_jobs_along(daemon, whole_group):
    daemon.emberq("push", "q", "a")
    worker = start_work(daemon, *FAMILY, preexec_fn=os.setpgrp)
    pids = next_line(worker).split()
    assert len(pids) == 3 and all(state_of(pid) != "Z" for pid in pids)
    (os.killpg if whole_group else os.kill)(worker.pid, signal.SIGKILL)
    wait_until(lambda: all(state_of(pid) == "Z" for pid in pids), "the job's family to end")
    wait_until(lambda: deliveries(daemon) == [2], "the message to come back")
    result = work(daemon, "--all", "--retries", "2", "sh", "-c", "echo $EMBERQ_DELIVERIES; false")
    assert result.stdout == b"2\n3\n"


def test_a_job_that_times_out_is_ended_and_fails(daemon):
    daemon.emberq("push", "q", "a")
    result = work(daemon, "--all", "--retries=1", "--job-timeout=20ms", "sleep", "600")
    assert result.stderr.count(b"timed out after 20ms") == 2
    assert drain(daemon, "q.dead") == [b"a"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_the_first_signal_lets_jobs_finish(daemon, how):
    daemon.emberq("push", "q", "a", "b")
    worker = start_work(daemon, *GATED, stderr=PIPE, preexec_fn=os.setpgrp)
    next_line(worker)
    os.killpg(worker.pid, how)
    read_until(worker.stderr, b"a second signal")
    (daemon.home / "a").touch()
    assert worker.wait(PATIENCE) == 0
    assert drain(daemon) == [b"b"]


@pytest.mark.plain_only
def test_the_second_signal_ends_jobs_and_hands_back(daemon):
    daemon.emberq("push", "q", "a", "b")
    worker = start_work(daemon, "--retries=0", *FAMILY, stderr=PIPE)
    pids = next_line(worker).split()
    worker.terminate()
    read_until(worker.stderr, b"a second signal")
    worker.terminate()
    assert worker.wait(PATIENCE) == -signal.SIGTERM
    assert all(state_of(pid) == "Z" for pid in pids)
    assert deliveries(daemon) == [2, 1]


def test_a_signal_cuts_a_back_off_short(daemon):
    daemon.emberq("push", "q", "a")
    worker = start_work(daemon, "--backoff", "1h", "false", stderr=PIPE)
    read_until(worker.stderr, b"tried again in 1h")
    worker.terminate()
    assert worker.wait(PATIENCE) == 0 and deliveries(daemon) == [2]


def test_an_idle_worker_ends_on_a_signal_or_a_timeout(daemon):
    worker = start_work(daemon, "true")
    wait_for_handlers(worker)
    worker.terminate()
    assert worker.wait(PATIENCE) == 0
    assert "stayed empty" in complaint(daemon, "work", "q", "--timeout=1ms", "true", status=3)
