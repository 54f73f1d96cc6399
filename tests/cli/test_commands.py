"""Each command's ordinary behaviour, its exit statuses, and wrong usage."""

import json
import re
import shutil
import signal
import subprocess

import pytest

from cli.kit import PIPE, complaint, drain, hog, numbered, read_until, shell, start
from support.harness import EMBERQ, PATIENCE, ROOT, wait_until

COMMANDS = ("push pop peek call work move create seal wait purge delete list stat top metrics "
            "doctor run stop bridge").split()


def test_pop_takes_no_more_than_asked(daemon):
    daemon.emberq("push", "q", *"abcdef")
    assert daemon.emberq("pop", "q").stdout == b"a\n"
    assert daemon.emberq("pop", "-n2", "q").stdout == b"b\nc\n"
    assert daemon.emberq("pop", "q", "-n", "0").stdout == b""
    assert daemon.emberq("pop", "q", "--all", "-n", "1").stdout == b"d\n"
    assert daemon.emberq("pop", "q", "-n", "3", "--timeout", "1ms", status=3).stdout == b"e\nf\n"
    assert daemon.emberq("pop", "q", "--all").stdout == b""


def test_either_side_may_start_first(daemon):
    pop = start(daemon, "pop", "q", stdout=PIPE)
    wait_until(lambda: json.loads(daemon.emberq("list", "--json").stdout), "the queue")
    daemon.emberq("push", "q", "--no-create", "hello")
    assert pop.communicate(timeout=PATIENCE)[0] == b"hello\n"


def test_pop_all_ends_although_its_output_is_pushed_back(daemon):
    daemon.emberq("push", "q", input=numbered(50000))
    shell(daemon, "emberq pop q --all | emberq push q")
    assert daemon.emberq("pop", "q", "--all").stdout == numbered(50000)


def test_the_end_of_the_stream(daemon):
    daemon.emberq("push", "q", "a", "b", "--seal")
    assert "0 messages went in" in complaint(daemon, "push", "q", "c", status=4)
    assert daemon.emberq("pop", "q", "-n", "3", status=4).stdout == b"a\nb\n"
    assert "ended" in complaint(daemon, "pop", "q", status=4)
    assert "ended" in complaint(daemon, "peek", "q", status=4)
    assert "--fresh" in complaint(daemon, "pop", "q", "--follow", status=0)
    assert daemon.emberq("pop", "q", "--all").stderr == b""


def test_a_full_queue_times_out_and_counts_what_went_in(daemon):
    daemon.emberq("create", "q", "--size", "64k")
    for timeout in "0", "10ms":
        text = complaint(daemon, "push", "q", "--timeout", timeout, input=numbered(9999), status=3)
        count = int(re.search(r"is full.*\((\d+) messages went in", text)[1])
        assert daemon.emberq("pop", "q", "--all").stdout == numbered(count) != b""


def test_peek_takes_nothing(daemon):
    daemon.emberq("push", "q", *"abc")
    assert daemon.emberq("peek", "q").stdout == b"a\n"
    assert daemon.emberq("peek", "q", "-n", "2").stdout == b"a\nb\n"
    assert daemon.emberq("peek", "q", "-n", "9").stdout == b"a\nb\nc\n"
    assert drain(daemon) == [b"a", b"b", b"c"]
    assert "empty" in complaint(daemon, "peek", "q", status=3)
    assert daemon.emberq("peek", "q", "--all").stdout == b""


def test_create_is_repeatable_but_not_with_other_settings(daemon):
    for size in "1M", "1024k", "1MiB":
        daemon.emberq("create", "q", "--size", size, "--mode", "0660")
    complaint(daemon, "create", "q", "--size", "2M", "--mode", "0660")
    stat = daemon.stat("q")
    assert (stat["size"], stat["max_message"], stat["mode"]) == (2**20, 2**18, "0660")


def test_wait_counts_held_messages(daemon):
    daemon.emberq("push", "q", "a")
    holder = hog(daemon, "acquire")
    complaint(daemon, "wait", "q", "--timeout", "0", status=3)
    wait = start(daemon, "wait", "q")
    holder.leave()
    assert daemon.emberq("pop", "q").stdout == b"a\n"
    assert wait.wait(PATIENCE) == 0


def test_purge_leaves_held_messages(daemon):
    daemon.emberq("push", "q", *"abc")
    holder = hog(daemon, "acquire")
    assert daemon.emberq("purge", "q").stdout == b""
    holder.leave()
    assert drain(daemon) == [b"a"]


def test_delete_ends_waiting_clients(daemon):
    daemon.emberq("push", "q", "a")
    pop = start(daemon, "pop", "q", "--follow", stdout=PIPE, stderr=PIPE)
    read_until(pop.stdout, b"a\n")
    daemon.emberq("delete", "q")
    assert pop.wait(PATIENCE) == 1 and b"deleted" in pop.stderr.read()
    daemon.emberq("delete", "q", "--if-exists")


def test_only_push_pop_and_work_create(daemon):
    for command in ("peek", "seal", "wait", "purge", "delete", "stat", "stat --json",
                    "push --no-create", "pop --no-create"):
        assert "nosuch" in complaint(daemon, *command.split(), "nosuch")
    assert daemon.emberq("list", "--json").stdout == b"[]\n"


def test_list_and_stat(daemon):
    daemon.emberq("push", "b", *"xyz", "--seal")
    daemon.emberq("pop", "b")
    daemon.emberq("create", "a", "--size", "64k")
    expected = dict(name="b", messages=2, held=0, pushed=3, popped=1, size=2**23,
                    max_message=2**20, sealed=True)
    assert expected.items() <= daemon.stat("b").items()
    assert json.loads(daemon.emberq("list", "--json").stdout) == [*map(daemon.stat, "ab")]
    rows = [line.split()[:8] for line in daemon.emberq("list").stdout.decode().splitlines()]
    assert rows[1:] == ["a open 0 0 0 0 0% 64k".split(), "b sealed 2 0 3 1 1% 8M".split()]
    assert re.search(rb"^messages +2$", daemon.emberq("stat", "b").stdout, re.M)


@pytest.mark.parametrize("how, role, deed", [("reserve", "producer", "had a reservation open"),
                                             ("acquire", "consumer", "held a message in the ring")])
def test_stat_names_who_holds_the_queue_up(daemon, how, role, deed):
    daemon.emberq("push", "q", "a")
    holder = hog(daemon, how)
    holder.process.send_signal(signal.SIGSTOP)
    blame = rf"Held up: pid {holder.process.pid} \(puppet\) has {deed} for [\d.]+m?s"
    text = wait_until(lambda: re.search(blame, daemon.emberq("stat", "q").stdout.decode())).string
    assert re.search(rf"^ *{holder.process.pid} +\S+ +{role} +\d +puppet$", text, re.M)


def test_follow_tells_of_a_producer_that_died(daemon):
    pop = start(daemon, "pop", "q", "--follow", stdout=PIPE, stderr=PIPE)
    push = start(daemon, "push", "q", stdin=PIPE, bufsize=0)
    push.stdin.write(b"a\n")
    read_until(pop.stdout, b"a\n")
    push.kill()
    assert b"1 producer of 'q' died" in read_until(pop.stderr, b"\n")
    daemon.emberq("seal", "q")
    assert pop.communicate(timeout=PATIENCE) == (b"", b"") and pop.returncode == 0
    assert daemon.stat("q")["producer_deaths"] == 1


@pytest.mark.parametrize("command", [("pop", "q", "--follow"), ("work", "q", "--", "cat")])
def test_so_does_a_consumer_that_starts_later(daemon, command):
    push = start(daemon, "push", "q", stdin=PIPE, bufsize=0)
    push.stdin.write(b"a\n")
    assert daemon.emberq("pop", "q").stdout == b"a\n"
    push.kill()
    push.wait()
    consumer = start(daemon, *command, stderr=PIPE)
    assert read_until(consumer.stderr, b"\n") == (
        b"emberq: 1 producer of 'q' died, so the stream may be incomplete\n")
    daemon.emberq("seal", "q")
    assert consumer.communicate(timeout=PATIENCE)[1] == b"" and consumer.returncode == 0


def test_dir_may_stand_anywhere(daemon):
    elsewhere = {"EMBERQ_DIR": str(daemon.home / "nowhere")}
    daemon.emberq("--dir", daemon.dir, "push", "q", "a", env=elsewhere)
    daemon.emberq("push", f"--dir={daemon.dir}", "q", "b", env=elsewhere)
    daemon.emberq("push", "q", "c", "--dir", daemon.dir, env=elsewhere)
    assert drain(daemon) == [b"a", b"b", b"c"]


def test_no_daemon(make_daemon):
    absent = make_daemon()
    for command in "push q a", "pop q", "list", "metrics", "delete q --if-exists", "work q true":
        text = complaint(absent, *command.split())
        assert str(absent.dir) in text and "emberqd" in text


def test_wrong_usage(make_daemon):
    absent = make_daemon()
    for words, advice in {
        "": "--help",
        "psuh q": "did you mean 'push'",
        "stats q": "did you mean 'stat'",
        "ls": "did you mean 'list'",
        "frobnicate": "lists them",
        "help popp": "did you mean 'pop'",
        "--all pop q": "command first",
        "pop": "a queue's name",
        "pop q r": "unexpected 'r'",
        "list q": "unexpected 'q'",
        "pop q --folow": "did you mean --follow",
        "pop q --time 1": "did you mean --timeout",
        "push q -5": "put -- before it",
        "pop q --all=yes": "takes no value",
        "pop q --timeout": "needs a value",
        "pop q --timeout soon": "250ms",
        "pop q --timeout -1": "250ms",
        "pop q -n -1": "whole number",
        "pop q --all --follow": "exclude",
        "pop q --format csv": "jsonl",
        "pop q --csv --format raw": "exclude",
        "work q --format raw --struct int true": "exclude",
        "create q --struct int": "a field's name",
        "pop q --dir=": "a folder",
        "create q --size 8X": "64k",
        "create q --size 0": "above 0",
        "create q --mode 0698": "octal",
        "create q --producers 0": "from 1",
        "create q --group no-such-group": "no group",
        "push ../q a": "name",
        "push " + "q" * 65 + " a": "64",
        "create q --log --calls": "exclude",
        "call": "a queue's name",
        "rpc q": "did you mean 'call'",
        "call q a b": "quote the message",
        "call q a --max-reply 2G": "to 1G",
        "call q a --csv": "needs --struct",
        "call q a --struct int": "a field's name",
        "work q --reply --output r true": "exclude",
        "work q --max-reply 1k true": "needs --reply",
        "move q": "two queues",
        "move a b c": "unexpected 'c'",
        "run": "a command to run",
        "run --max-memory lots true": "64k",
        "work q": "a command to run",
        "work q -j 0 true": "from 1",
        "work q --seal true": "needs --output",
        "work q --dead-letter q true": "itself",
        "work q --dead-letter a/b true": "name",
        "work " + "q" * 60 + " true": "--dead-letter",
    }.items():
        assert advice in complaint(absent, *words.split(), status=2), words
    assert "'a?b?[m'" in complaint(absent, "a\nb\033[m", status=2)


def test_help_has_examples_and_the_manual_has_every_option(make_daemon):
    absent = make_daemon()
    manual = (ROOT / "docs/cli.md").read_text() + (ROOT / "docs/bridge.md").read_text()
    overview = absent.emberq("--help").stdout.decode()
    for command in COMMANDS:
        text = absent.emberq("help", command).stdout.decode()
        assert f"\n  {command} " in overview and f"### {command}\n" in manual
        assert f"emberq {command}" in text.partition("\nExamples:\n")[2]
        assert absent.emberq(command, "--help").stdout.decode() == text
        for option in re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M):
            assert f"`{option}" in manual
    assert re.fullmatch(rb"emberq \d+\.\d+\.\d+\n", absent.emberq("--version").stdout)


def test_bridge_runs_the_program_beside_it(make_daemon, tmp_path):
    absent = make_daemon()
    program = shutil.copy(EMBERQ, tmp_path)
    assert b"not installed" in absent.run(program, "bridge", "out", status=1).stderr
    (tmp_path / "emberq-bridge").write_text('#!/bin/sh\necho "$@"; exit 3\n')
    (tmp_path / "emberq-bridge").chmod(0o755)
    for words in "--dir d bridge out q --help", "bridge --dir d out q --help":
        assert absent.run(program, *words.split(), status=3).stdout == b"--dir d out q --help\n"


@pytest.mark.plain_only
def test_it_links_nothing_that_would_slow_its_start():
    headers = subprocess.check_output(["objdump", "-p", EMBERQ], text=True)
    assert set(re.findall(r"NEEDED +(lib\w+)", headers)) <= {"libc", "libcjson", "libpthread"}
