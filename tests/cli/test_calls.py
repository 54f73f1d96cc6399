"""emberq call, emberq work --reply, and the other commands on a call queue."""

import json
import os
import re
import signal
import struct

import pytest

from cli.kit import PIPE, complaint, drain, framed, numbered, read_until, start, unframed
from cli.workers import start_work, work
from daemon.clients import STRANGER, needs_root
from support.harness import EMBERQ, PATIENCE, wait_until

# Says its pid on stderr, then replies with its try once the file `go` exists.
GATED = ["sh", "-c",
         "echo $$ >&2; printf try; until [ -e go ]; do sleep 0.01; done; printf $EMBERQ_DELIVERIES"]


def serve(daemon, *arguments, **options):
    return start_work(daemon, "--reply", "--backoff", "1ms", *arguments, **options)


def call(daemon, *arguments, **options):
    return daemon.emberq("call", "q", *arguments, **options).stdout


def start_call(daemon, *arguments, **options):
    """Returns once the request is in the queue."""
    daemon.emberq("create", "q", "--calls", status=None)
    before = daemon.stat("q")["pushed"]
    caller = start(daemon, "call", "q", *arguments, stdout=PIPE, stderr=PIPE, **options)
    wait_until(lambda: daemon.stat("q")["pushed"] > before, "the request")
    return caller


def outcome(process):
    out, errors = process.communicate(timeout=PATIENCE)
    return process.returncode, out, errors.decode()


def test_either_side_makes_the_queue(daemon):
    caller = start(daemon, "call", "q", "a b", stdout=PIPE, stderr=PIPE)
    wait_until(lambda: b'"calls":1' in daemon.emberq("list", "--json").stdout)
    assert work(daemon, "--reply", "--all", "printf", "<%s>", "{}").stdout == b""
    assert outcome(caller) == (0, b"<a b>\n", "")
    daemon.emberq("work", "r", "--reply", "--all", "true")
    assert daemon.stat("r")["kind"] == "calls"
    assert "'s'" in complaint(daemon, "call", "s", "x", "--no-create")


def test_each_caller_gets_its_own_replies_in_order(daemon):
    serve(daemon, "-j", "3", "cat")
    callers = {b"".join(b"%d-%d\n" % (who, number) for number in range(10)):
               start(daemon, "call", "q", stdin=PIPE, stdout=PIPE) for who in range(4)}
    for requests, caller in callers.items():
        os.write(caller.stdin.fileno(), requests)
    for requests, caller in callers.items():
        assert caller.communicate(timeout=PATIENCE)[0] == requests and caller.returncode == 0
    wait_until(lambda: daemon.stat("q")["inboxes"] == 0, "the inboxes to go")


def test_a_reply_comes_out_before_the_next_request_is_read(daemon):
    serve(daemon, "cat")
    caller = start(daemon, "call", "q", stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0)
    for line in b"a\n", b"\n":
        caller.stdin.write(line)
        assert read_until(caller.stdout, b"\n") == line
    caller.send_signal(signal.SIGINT)
    assert caller.wait(PATIENCE) == -signal.SIGINT and b"after 2 replies" in caller.stderr.read()


def test_formats_frame_both_sides_but_no_argument(daemon):
    serve(daemon, "cat")
    messages = [b"", b"a\n\n", bytes(range(256)) * 4096]
    assert unframed(call(daemon, "--format", "framed", input=framed(messages))) == messages
    assert call(daemon, "--format", "raw", input=b"a\nb\n") == b"a\nb\n"
    assert call(daemon, "-0", "--skip-empty", input=b"a\0\0b") == b"a\0b\0"
    assert call(daemon, "a", "--format", "jsonl") == b'{"data":"a"}\n'
    result = daemon.emberq("call", "q", "--format", "jsonl", input=b'{"data":"a"}\nb\n', status=1)
    assert result.stdout == b'{"data":"a"}\n' and re.search(b"line 2.*after 1 reply", result.stderr)


def test_the_record_type_is_for_requests_and_struct_for_replies(daemon):
    daemon.emberq("create", "q", "--calls", "--struct", "int key;")
    as_json = serve(daemon, "printf", "got %s", "{}")
    assert call(daemon, '{"key": 7}') == b'got {"key":7}\n'
    as_json.terminate()
    as_json.wait(PATIENCE)
    serve(daemon, "--format", "raw", "cat")
    halves = ["--struct", "short low, high;"]
    assert call(daemon, '{"key":7}', "--format", "raw") == struct.pack("i", 7)
    assert call(daemon, '{"key":65538}', *halves) == b'{"low":2,"high":1}\n'
    assert call(daemon, "--csv", *halves, input=b"key\n1\n2\n") == b"low,high\n1,0\n2,0\n"
    assert call(daemon, "--format", "raw", *halves, input=b"\3\0\0\0") == b'{"low":3,"high":0}\n'
    assert "reply has 4" in complaint(daemon, "call", "q", '{"key":7}', "--struct", "char c;")
    assert "key" in complaint(daemon, "call", "q", "{}")
    assert "have 4" in complaint(daemon, "call", "q", "--format", "raw", input=b"x")


def test_csv_needs_a_struct_on_some_side(daemon):
    assert "--struct" in complaint(daemon, "call", "q", "--csv", status=2)
    daemon.emberq("create", "q", "--calls")
    assert "--struct" in complaint(daemon, "call", "q", "--csv", status=2)


def test_a_call_that_times_out_leaves_nothing_to_do(daemon):
    for timeout in "0", "20ms":
        assert "no reply" in complaint(daemon, "call", "q", "x", "--timeout", timeout, status=3)
    assert daemon.stat("q").items() >= {"pushed": 2, "calls": 0}.items()
    work(daemon, "--reply", "--all", "touch", "ran")
    assert not (daemon.home / "ran").exists()


def test_a_full_queue_makes_a_caller_wait(daemon):
    daemon.emberq("create", "q", "--calls", "--size", "64k", "--max-message", "16000")
    request = "x" * 16000
    callers = [start_call(daemon, request) for _ in range(4)]
    callers.append(start(daemon, "call", "q", request, stdout=PIPE, stderr=PIPE))
    assert "full, so the request was not sent" in complaint(daemon, "call", "q", request,
                                                            "--timeout", "10ms", status=3)
    serve(daemon, "wc", "-c")
    assert [outcome(caller) for caller in callers] == [(0, b"16000\n\n", "")] * 5


@pytest.mark.parametrize("ending, status, words", [
    ("purge q", 1, "purged"), ("pop q", 1, "popped"), ("delete q", 1, "deleted"),
    (signal.SIGINT, -signal.SIGINT, "signal")])
def test_what_ends_a_waiting_call(daemon, ending, status, words):
    caller = start_call(daemon, "x")
    if isinstance(ending, str):
        assert (b"gets an error" in daemon.emberq(*ending.split()).stderr) == (ending == "pop q")
    else:
        caller.send_signal(ending)
    ended, out, errors = outcome(caller)
    assert (ended, out, errors.count("\n")) == (status, b"", 1) and words in errors


def test_a_seal_refuses_new_calls_and_ends_the_servers(daemon):
    caller = start_call(daemon, "x")
    daemon.emberq("seal", "q")
    assert "--fresh --calls" in complaint(daemon, "call", "q", "y", status=4)
    assert work(daemon, "--reply", "cat").stderr == b""
    assert outcome(caller) == (0, b"x\n", "")
    assert b"--fresh --calls" in work(daemon, "--reply", "cat").stderr


def test_both_sides_limit_a_reply(daemon):
    unlimited = serve(daemon, "head", "-c", "{}", "/dev/zero")
    assert "has 3000000 bytes" in complaint(daemon, "call", "q", 3000000)
    unlimited.terminate()
    unlimited.wait()
    worker = serve(daemon, "--retries=0", "--max-reply", "2M", "head", "-c", "{}", "/dev/zero",
                   stderr=PIPE)
    assert re.search("has 1048577 bytes.*1M.*--max-reply 1048577",
                     complaint(daemon, "call", "q", 2**20 + 1))
    assert call(daemon, 2**21, "--max-reply", "2M", "--format", "raw") == bytes(2**21)
    assert "has 11 bytes" in complaint(daemon, "call", "q", 11, "--max-reply", "10")
    assert "no reply" in complaint(daemon, "call", "q", "1T")
    assert b"--max-reply of 2097152" in read_until(worker.stderr, b"\n")


def test_the_limit_grows_with_the_queues(daemon):
    daemon.emberq("create", "q", "--calls", "--max-message", "2M")
    serve(daemon, "cat")
    assert call(daemon, "--format", "raw", input=bytes(2**21)) == bytes(2**21)


def test_a_closed_stdout_stops_the_calls(daemon):
    serve(daemon, "cat")
    with open("/dev/full", "wb") as full:
        assert "No space" in complaint(daemon, "call", "q", input=numbered(5), stdout=full)
    assert daemon.stat("q")["pushed"] == 1


def test_only_a_successful_try_is_the_reply(daemon):
    caller = start_call(daemon, "x")
    result = work(daemon, "--reply", "--all", "sh", "-c",
                  "printf $EMBERQ_DELIVERIES; echo noise >&2; [ $EMBERQ_DELIVERIES = 3 ]")
    assert result.stdout == b"" and result.stderr.count(b"noise\n") == 3
    assert outcome(caller) == (0, b"3\n", "")


def test_a_dead_letter_is_an_error_for_its_caller(daemon):
    serve(daemon, "--retries=1", "grep", "good")
    result = daemon.emberq("call", "q", input=b"good\nbad\ngood\n", status=1)
    assert re.search(rb"failed for good.*\(after 1 reply\)", result.stderr)
    assert "kind" not in daemon.stat("q.dead") and drain(daemon, "q.dead") == [b"bad"]


def test_a_full_dead_letter_queue_keeps_no_caller_waiting(daemon):
    daemon.emberq("create", "q.dead", "--size", "64k")
    daemon.emberq("push", "q.dead", "--timeout", "0", input=b"\n" * 9000, status=3)
    caller = start_call(daemon, "x")
    result = work(daemon, "--reply", "--all", "--retries=0", "--fail-on-dead", "false", status=1)
    assert b"is not kept" in result.stderr and outcome(caller)[0] == 1


@pytest.mark.plain_only
def test_a_process_that_keeps_stdout_open_does_not_keep_the_reply(daemon):
    serve(daemon, "sh", "-c", "printf a; while [ -e run ]; do sleep 0.1; done &")
    assert call(daemon, "x") == b"a\n"


@pytest.mark.parametrize("victim", ["worker", "job"])
def test_a_kill_gets_the_request_answered_once(daemon, victim):
    caller = start_call(daemon, "x")
    worker = serve(daemon, *GATED, stderr=PIPE)
    job = int(read_until(worker.stderr, b"\n"))
    other = serve(daemon, *GATED, stderr=PIPE)
    os.kill(worker.pid if victim == "worker" else job, signal.SIGKILL)
    if victim == "job":
        read_until(worker.stderr, b"signal 9")
    else:
        read_until(other.stderr, b"\n")
    (daemon.home / "go").touch()
    assert outcome(caller) == (0, b"try2\n", "")
    daemon.emberq("wait", "q")
    assert wait_until(lambda: daemon.stat("q")["popped"]) == 1


def test_a_killed_caller_does_not_trouble_its_server(daemon):
    caller = start_call(daemon, "x")
    worker = serve(daemon, *GATED, stderr=PIPE)
    read_until(worker.stderr, b"\n")
    caller.kill()
    wait_until(lambda: daemon.stat("q")["producer_deaths"])
    (daemon.home / "go").touch()
    assert call(daemon, "y") == b"try1\n"
    daemon.emberq("seal", "q")
    status, _, errors = outcome(worker)
    assert status == 0 and "emberq" not in errors


def test_the_wrong_kind_is_refused_and_nothing_is_lost(daemon):
    caller = start_call(daemon, "x")
    daemon.emberq("push", "plain", "kept")
    for words, remedy in {
        "call plain x": "--calls",
        "work plain --reply true": "--calls",
        "work q true": "add --reply",
        "work plain --output q true": "emberq call q",
        "work plain --dead-letter q false": "a plain one",
        "push q x": "emberq call q",
        "push q --seal": "emberq call q",
        "move plain q": "emberq call q",
        "move q new": "--reply",
        "create q": "--calls",
        "create plain --calls": "--fresh",
    }.items():
        assert remedy in complaint(daemon, *words.split()), words
    assert [queue["name"] for queue in json.loads(daemon.emberq("list", "--json").stdout)] == [
        "plain", "q"]
    assert daemon.emberq("peek", "q", "--format", "jsonl").stdout == (
        b'{"data":"x","deliveries":1}\n')
    assert drain(daemon, "plain") == [b"kept"] and not daemon.stat("q")["sealed"]
    assert caller.poll() is None


def test_fresh_says_when_it_drops_the_kind(daemon):
    for kind in "--log", "--calls", "--calls":
        assert daemon.emberq("create", "q", "--fresh", kind).stderr == b""
    assert b"add --calls" in daemon.emberq("create", "q", "--fresh", "--struct", "int x;").stderr


def test_calls_in_flight_are_shown(daemon):
    daemon.emberq("create", "plain")
    assert b"CALLS" not in daemon.emberq("list").stdout
    caller = start_call(daemon, "x")
    assert re.search(rb"warn .*'q' has 1 call in flight and no server\n.*work q --reply",
                     daemon.emberq("doctor", status=None).stdout)
    worker = serve(daemon, *GATED, stderr=PIPE)
    read_until(worker.stderr, b"\n")
    start_call(daemon, "y")
    text = daemon.emberq("stat", "q").stdout.decode()
    for line in ("state +calls", "calls in flight +2", "inboxes +2",
                 f" *{caller.pid} .* caller +0 +emberq call", f" *{worker.pid} .* server +1 .*"):
        assert re.search(f"^{line}$", text, re.M), text
    assert re.search(rb"CALLS\nplain +open .* -\nq +calls .* 2\n", daemon.emberq("list").stdout)
    assert {*daemon.emberq("metrics").stdout.decode().splitlines()} >= {
        'emberq_calls_in_flight{queue="q"} 2', 'emberq_inboxes{queue="q"} 2',
        'emberq_call_queue{queue="q"} 1', 'emberq_call_queue{queue="plain"} 0'}
    assert b"has 2 in flight and a server" in daemon.emberq("doctor", status=None).stdout


def test_run_reports_only_calls_that_have_a_caller(place):
    result = place.emberq("run", "--dir", place.home, "sh", "-c", """
        emberq call gone x --timeout 0 2> /dev/null
        emberq call q x 2> /dev/null &
        until emberq peek q > /dev/null 2>&1; do :; done""")
    assert result.stderr == b"emberq: the run is over, and ends 1 call in flight in 'q'\n"


@needs_root
def test_access_follows_the_mode(daemon):
    daemon.emberq("create", "q", "--calls")
    for words in "call q x", "work q --reply cat":
        assert b"--mode" in daemon.run(*STRANGER.prefix, EMBERQ, *words.split(), status=1).stderr
    daemon.emberq("create", "q", "--calls", "--fresh", "--mode", "0666")
    daemon.spawn(*STRANGER.prefix, EMBERQ, "work", "q", "--reply", "id", "-u")
    assert int(call(daemon, "x")) == STRANGER.uid
    assert int(daemon.run(*STRANGER.prefix, EMBERQ, "call", "q", "x").stdout) == STRANGER.uid
