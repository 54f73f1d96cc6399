"""emberq log, and what the other commands make of a log."""

import ctypes
import json
import os
import re
import signal
import subprocess

import pytest

from cli.kit import PIPE, complaint, read_until, start
from support.harness import BUILD, PATIENCE, ROOT, wait_until
from support.logs import KEPT, create_log, numbers, retell, story, writer
from support.puppet import PUPPET, Puppet


@pytest.fixture
def daemon(daemon):
    create_log(daemon)
    return daemon


def follow(daemon, *options):
    return start(daemon, "log", "l", "--follow", *options, stdout=PIPE, stderr=PIPE)


def texts(output):
    return [line.split("  ", 2)[-1] for line in output.decode().splitlines()]


def test_a_line_says_when_who_and_where(daemon):
    pid = writer(daemon, "say from the host", "gpu_count 1").process.pid
    source = (ROOT / "tests/support/puppet/log.c").read_text().splitlines()
    host, kernel = (next(at for at, line in enumerate(source, 1) if words in line)
                    for words in ('"%s", command->rest', "EMBERQ_LOG(lines.log"))
    result = daemon.emberq("log", "l")
    assert re.fullmatch(rf"\d+\.\d{{6}} host thread {pid}  log\.c:{host}  from the host\n"
                        rf"\d+\.\d{{6}} block 1 thread 2  log\.c:{kernel}  0\n",
                        result.stdout.decode()) and result.stderr == b""

    events = [json.loads(line) for line in daemon.emberq("log", "l", "--json").stdout.splitlines()]
    assert [event.pop("time") for event in events] == [
        float(line.split()[0]) for line in result.stdout.splitlines()]
    both = {"event": "line", "run": 1, "pid": pid, "command": "puppet", "file": "log.c"}
    assert events == [{**both, "block": None, "thread": pid, "line": host, "text": "from the host"},
                      {**both, "block": 1, "thread": 2, "line": kernel, "text": "0"}]


def test_lines_have_their_pid_once_there_have_been_several_runs(daemon):
    pids = [writer(daemon, "gpu_count 1").process.pid for _ in range(2)]
    assert re.findall(r"^\S+ pid (\d+) block 1 ", daemon.emberq("log", "l").stdout.decode(),
                      re.M) == [str(pid) for pid in pids]


def test_what_was_missed_and_how_runs_ended_is_said_in_its_place(daemon):
    closed = writer(daemon, f"gpu_count {KEPT + 1}", "log_close").process.pid
    killed = writer(daemon, "say last words")
    killed.kill()
    writer(daemon, "say still here")
    lines = [*numbers(1, KEPT + 1), "last words", "still here"]
    assert texts(daemon.emberq("log", "l").stdout) == lines
    assert texts(daemon.emberq("log", "l", stderr=subprocess.STDOUT).stdout) == [
        f"emberq: missed 1 line of pid {closed} (puppet)", *lines[:-2],
        f"emberq: pid {closed} (puppet) ended its run", "last words",
        f"emberq: pid {killed.process.pid} (puppet) died, or exited without closing the log",
        "still here"]

    result = daemon.emberq("log", "l", "--json")
    assert retell(result.stdout) == ["missed 1", *lines[:-2], "ended", "last words", "died",
                                     "still here"] and result.stderr == b""
    assert json.loads(result.stdout.splitlines()[0]) == {
        "event": "missed", "run": 1, "pid": closed, "command": "puppet", "count": 1}


def test_last_counts_lines_and_keeps_what_is_said_after_them(daemon):
    assert story(daemon) == story(daemon, "--last", 3) == []
    writer(daemon, f"gpu_count {KEPT + 5}").leave()
    writer(daemon, "say a", "say b")
    assert story(daemon, "--last", 0) == []
    assert story(daemon, "--last", 1) == ["b"]
    assert story(daemon, "-n", 3) == [str(KEPT + 4), "ended", "a", "b"]
    assert story(daemon, "--last", 1000) == ["missed 5", *numbers(5, KEPT + 5), "ended", "a", "b"]
    assert "whole number" in complaint(daemon, "log", "l", "--last", -1, status=2)


def test_last_limits_only_what_a_follower_begins_with(daemon):
    puppet = writer(daemon, "gpu_count 3")
    follower = follow(daemon, "--last", 1)
    assert texts(read_until(follower.stdout, b"\n")) == ["2"]
    puppet.run("gpu_count 3")
    assert texts(read_until(follower.stdout, b"  5\n")) == numbers(3, 6)


def test_followers_may_come_first_and_each_get_everything(daemon):
    daemon.emberq("delete", "l")
    for options in (), ("--follow", "--no-create"):
        assert "no log 'l'" in complaint(daemon, "log", "l", *options)
    followers = [follow(daemon, "--json") for _ in range(4)]
    wait_until(lambda: b"\nl " in daemon.emberq("list").stdout, "the log")
    puppet = writer(daemon, "say first")
    for follower in followers:
        assert retell(read_until(follower.stdout, b"\n")) == ["first"]
    puppet.run("gpu_count 2").kill()
    for follower in followers:
        assert retell(read_until(follower.stdout, b'"died"') +
                      read_until(follower.stdout, b"\n")) == ["0", "1", "died"]


@pytest.mark.parametrize("ending", ["delete l", "create l --fresh --log --size 4k"])
def test_a_follower_that_was_lapped_prints_the_rest_of_a_deleted_log(daemon, ending):
    puppet = writer(daemon, "gpu_count 1")
    follower = follow(daemon, "--json")
    read_until(follower.stdout, b"\n")
    follower.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, follower.pid, os.WSTOPPED)
    puppet.run(f"gpu_count {KEPT + 9}")
    daemon.emberq(*ending.split())
    follower.send_signal(signal.SIGCONT)
    printed, said = follower.communicate(timeout=PATIENCE)
    assert retell(printed) == ["missed 9", *numbers(10, KEPT + 10)]
    assert follower.returncode == 1 and b"deleted or replaced" in said
    puppet.run("say into the void").leave()


def test_a_follower_ends_when_its_reader_has_gone(daemon):
    writer(daemon, "say one")
    follower = follow(daemon)
    read_until(follower.stdout, b"one\n")
    follower.stdout.close()
    assert follower.wait(PATIENCE) == 0 and follower.stderr.read() == b""


@pytest.mark.parametrize("timeout", ["0", "20ms"])
def test_a_follower_times_out(daemon, timeout):
    writer(daemon, "say one")
    result = daemon.emberq("log", "l", "--follow", "--timeout", timeout, status=3)
    assert texts(result.stdout) == ["one"] and b"'l' had nothing new" in result.stderr


def test_a_stdout_that_fails_is_reported(daemon):
    writer(daemon, "say one")
    with open("/dev/full", "w") as full:
        for options in (), ("--follow",):
            assert "No space" in complaint(daemon, "log", "l", *options, stdout=full)


@pytest.mark.plain_only
def test_readers_take_no_seats(daemon, monkeypatch):
    monkeypatch.setenv("EMBERQ_DIR", str(daemon.dir))
    library = ctypes.CDLL(BUILD / "lib/libemberq.so")
    readers = [ctypes.c_void_p() for _ in range(600)]
    try:
        for reader in readers:
            assert library.emberq_log_reader_open(ctypes.byref(reader), b"l", 1, None) == 0
        writer(daemon, "say one")
        assert len(daemon.stat("l")["clients"]) == 1
        for reader in readers:
            assert library.emberq_log_read(reader, ctypes.byref(ctypes.c_void_p()),
                                           ctypes.c_int64(0)) == 0
    finally:
        for reader in readers:
            library.emberq_log_reader_close(reader)


# What is logged, how it is printed, and what its JSON means.
AWKWARD = [
    (b"\x1b[2J\a\x7f", r"\x1b[2J\x07\x7f", "\x1b[2J\a\x7f"),
    (b"a\nb\rc\td", r"a\nb\rc\td", "a\nb\rc\td"),
    (b"nul\0", r"nul\x00", "nul\0"),
    ("\x80\x9b\x9f".encode(), r"\u0080\u009b\u009f", "\x80\x9b\x9f"),
    ("\u202e\u2066\u2028\u2030".encode(), "\\u202e\\u2066\\u2028\u2030",
     "\u202e\u2066\u2028\u2030"),
    (b"\x9b\xff\xc0\x9b", r"\x9b\xff\xc0\x9b", "\ufffd" * 4),
    (b"\xed\xa0\x80 \xe2\x82", r"\xed\xa0\x80 \xe2\x82", "\ufffd\ufffd\ufffd \ufffd\ufffd"),
    ('\xa0é€😀 "\\'.encode(), '\xa0é€😀 "\\', '\xa0é€😀 "\\'),
]


def test_nothing_that_a_terminal_obeys_comes_out(daemon):
    disguise = daemon.home / os.fsdecode(b'\x1b[2J\n\xc2\x9b\xff"')
    disguise.symlink_to(PUPPET)
    puppet = writer(daemon, program=disguise)
    for logged, _, _ in AWKWARD:
        puppet.do("say_bytes", *logged)
    puppet.leave()
    plain, as_json = daemon.emberq("log", "l"), daemon.emberq("log", "l", "--json").stdout
    assert texts(plain.stdout) == [printed for _, printed, _ in AWKWARD]
    assert retell(as_json) == [meant for _, _, meant in AWKWARD] + ["ended"]
    assert b'(?[2J????") ended' in plain.stderr
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", as_json.decode())


def test_what_is_for_queues_refuses_a_log_and_names_the_command(daemon):
    writer(daemon, "say kept")
    daemon.emberq("push", "q", "kept")
    for command in ("push l x", "pop l", "peek l", "work l cat", "work q --output l cat",
                    "move l q", "move q l", "seal l", "wait l"):
        assert "emberq log l" in complaint(daemon, *command.split()), command
    puppet = Puppet(daemon)
    for call in "open l", "port l", "port l 4":
        outcome = puppet.attempt(call)
        assert outcome["error"] == "EPROTOTYPE" and "emberq log l" in outcome["message"]
    assert story(daemon) == ["kept"] and daemon.emberq("pop", "q", "--all").stdout == b"kept\n"


def test_what_is_for_logs_refuses_a_queue(daemon):
    daemon.emberq("create", "q", "--size", "4k")
    for options in (), ("--follow",):
        assert "emberq peek q" in complaint(daemon, "log", "q", *options)
    assert Puppet(daemon).attempt("log q")["error"] == "EPROTOTYPE"


def test_create(daemon):
    writer(daemon, "say kept")
    create_log(daemon)
    assert "(size 4k, mode 0600, group" in complaint(daemon, "create", "l", "--log")
    assert "add --log" in complaint(daemon, "create", "l", "--size", "4k")
    for option in ("--struct", "int a;"), ("--max-message", 16), ("--producers", 2):
        assert f"--log and {option[0]}" in complaint(daemon, "create", "l", "--log", *option,
                                                     status=2)
    assert story(daemon) == ["kept"]

    assert daemon.emberq("create", "l", "--log", "--fresh").stderr == b""
    assert story(daemon) == [] and daemon.stat("l")["size"] == 4 << 20
    assert b"a queue now; add --log" in daemon.emberq("create", "l", "--fresh").stderr
    assert "exists as a queue" in complaint(daemon, "create", "l", "--log")
    create_log(daemon, "--fresh")
    assert daemon.stat("l")["kind"] == "log"


def test_a_full_log_is_shown_as_a_log_in_good_order(daemon):
    pid = writer(daemon, "say one", "gpu_count 100").process.pid
    daemon.emberq("create", "q", "--size", "4k")
    log, queue = json.loads(daemon.emberq("list", "--json").stdout)
    assert log.items() >= {"kind": "log", "messages": KEPT + 1, "pushed": 101, "fill": 100}.items()
    assert "kind" not in queue
    listed, shown, metrics, report = (daemon.emberq(*command.split()).stdout.decode()
                                      for command in ("list", "stat l", "metrics", "doctor"))
    assert re.search(rf"^l +log +{KEPT + 1} +0 +101 ", listed, re.M)
    assert re.search(rf"^state +log$.*\b{pid} .* puppet$", shown, re.M | re.S)
    assert "max message" not in shown
    assert {'emberq_log{queue="l"} 1', 'emberq_log{queue="q"} 0',
            'emberq_pushed_total{queue="l"} 101'} <= set(metrics.splitlines())
    assert "2 queues in good order" in report and "'l'" not in report


def test_purge_drops_the_runs_that_have_ended(daemon):
    writer(daemon, "gpu_count 100").leave()
    writer(daemon, "say killed").kill()
    living = writer(daemon, "say before")
    daemon.emberq("purge", "l")
    living.run("say after")
    assert story(daemon) == ["missed 101", "before", "after"]
    assert daemon.emberq("log", "l").stderr == (
        b"emberq: missed 101 lines of runs that the log has dropped\n")
    assert daemon.stat("l").items() >= {"messages": 2, "pushed": 103, "purged": KEPT + 1}.items()
