"""Logs: who may use them, their limits, which runs stay, restarts, and damage."""

import os
import random
import signal
import struct

import pytest

from clients import (OWNER, STAND_IN, STRANGER, TEAM, Connection, Mounts, User, ask, assert_refused,
                     assert_says, create, describe, folder_bytes, needs_root)
from support.harness import EMBERQ, EMBERQD, wait_until
from support.logs import KEPT, LOG_BYTES, RUN_BYTES, create_log, numbers, story, writer
from support.puppet import Puppet

RUNS_KEPT = 32


def churn(daemon, runs):
    """Each logs its number. The even ones close the log, and the odd ones are killed."""
    puppet = Puppet(daemon)
    puppet.do("log_churn", "l", runs)
    puppet.leave()
    assert describe(daemon, "l")["pushed"] >= runs


def churned(first, end):
    return [said for run in range(first, end) for said in (str(run), ("ended", "died")[run % 2])]


def test_requests(daemon):
    create(daemon, "l", kind="log")
    create(daemon, "q")
    assert ask(daemon, "create", "l", kind="log", size=4096) == {"ok": True, "created": False}
    assert describe(daemon, "l").items() >= {"kind": "log", "memory": LOG_BYTES}.items()
    assert ask(daemon, "open", "l", kind="log", layout=2)["ok"]
    assert ask(daemon, "open", "new", kind="log", layout=2, create=True)["ok"]
    assert describe(daemon, "new").items() >= {"kind": "log", "size": 4 << 20}.items()
    assert ask(daemon, "purge", "l") == {"ok": True, "dropped": 0}

    for kind in "queue", "Log", "", 2, None:
        assert_refused(ask(daemon, "create", "x", kind=kind), "EINVAL", '"kind" must be "log"')
    for fields in {"max_message": 16}, {"producers": 2}:
        assert_refused(ask(daemon, "create", "x", kind="log", **fields), "EINVAL", "a log has no")
    assert_refused(ask(daemon, "stat", "l", kind="log"), "EINVAL", 'takes no field "kind"')
    assert_refused(ask(daemon, "create", "l", size=4096), "EEXIST", "as a log")
    assert_refused(ask(daemon, "create", "q", size=4096, kind="log"), "EEXIST", "as a queue")
    assert_refused(ask(daemon, "open", "l"), "EPROTO", "upgrade the client", "emberq log")
    assert_refused(ask(daemon, "open", "l", layout=2, create=True), "EPROTOTYPE", "emberq log l")
    assert_refused(ask(daemon, "open", "q", layout=2, kind="log"), "EPROTOTYPE", "not a log")
    assert_refused(ask(daemon, "seal", "l"), "EPROTOTYPE", "emberq log l")
    assert [queue["name"] for queue in ask(daemon, "list")["queues"]] == ["l", "new", "q"]


@needs_root
def test_the_mode_decides_who_writes_and_reads(daemon):
    member = User(60002, TEAM)
    create(daemon, "l", OWNER, kind="log", mode="0660", group=TEAM)
    writer(daemon, "say for the team", prefix=member.prefix).leave()
    for user in OWNER, member:
        assert daemon.run(*user.prefix, EMBERQ, "log", "l").stdout.endswith(b"  for the team\n")
    assert_refused(ask(daemon, "purge", "l", member), "EACCES", "or root")
    assert_refused(Puppet(daemon, STRANGER.prefix).attempt("log l"), "EACCES")
    for options in (), ("--follow",):
        result = daemon.run(*STRANGER.prefix, EMBERQ, "log", "l", *options, status=1)
        assert_says(result, "permission denied")
        assert result.stdout == b""


def test_the_largest_size(make_daemon):
    daemon = make_daemon().start("--max-memory", "8M")
    assert_refused(ask(daemon, "create", "l", kind="log", size=(256 << 20) + 1), "EINVAL",
                   "limit of 256M", "ask for less")
    create(daemon, "l", kind="log", size="256M")
    puppet = Puppet(daemon)
    assert_refused(puppet.attempt("log l"), "EDQUOT", "needs 513M", "--max-memory")
    assert_refused(puppet.attempt(f"log l {(256 << 20) + 1}"), "EINVAL", "limit of 256M")
    puppet.run("log l 4096", "gpu_count 100")
    assert story(daemon) == [f"missed {100 - KEPT}", *numbers(100 - KEPT, 100)]


@pytest.mark.plain_only
def test_open_ports(daemon):
    space = os.statvfs(daemon.dir)
    if min(space.f_bavail * space.f_frsize, ask(daemon, "info")["limits"]["memory"]) < 500 << 20:
        pytest.skip("192 runs take 216 MiB of /dev/shm")
    create_log(daemon)
    puppet = Puppet(daemon).run(*["log l", "say x"] * 192)
    assert_refused(puppet.attempt("log l"), "EDQUOT", "limit of 192 open ports", "close some")
    puppet.run("log_close", "log l", "say y")
    assert story(daemon) == ["missed 1", *"x" * 191, "y"]
    puppet.kill()
    writer(daemon, "say z")
    assert story(daemon)[-3:] == ["y", "died", "z"]
    wait_until(lambda: describe(daemon, "l")["memory"] == LOG_BYTES + RUNS_KEPT * RUN_BYTES)


@pytest.mark.parametrize("runs", [40, pytest.param(500, marks=pytest.mark.plain_only)])
def test_the_last_runs_stay_and_the_others_memory_goes_back(daemon, runs):
    create_log(daemon)
    churn(daemon, runs)
    assert story(daemon) == [f"missed {runs - RUNS_KEPT}", *churned(runs - RUNS_KEPT, runs)]
    assert describe(daemon, "l").items() >= {"messages": RUNS_KEPT, "pushed": runs,
                                             "producer_deaths": runs // 2}.items()
    wait_until(lambda: ask(daemon, "info")["memory"] == LOG_BYTES + RUNS_KEPT * RUN_BYTES)
    assert ask(daemon, "purge", "l")["dropped"] == RUNS_KEPT
    wait_until(lambda: ask(daemon, "info")["memory"] == LOG_BYTES)
    assert folder_bytes(daemon.dir) < LOG_BYTES + 65536
    assert story(daemon) == [f"missed {runs}"] and describe(daemon, "l")["pushed"] == runs


@pytest.mark.parametrize("call, lines", [("log_churn l", 50), ("gpu_count", 200000)],
                         ids=["runs are dropped", "a ring is lapped"])
def test_pushed_never_falls(make_daemon, call, lines):
    daemon = make_daemon().start("--max-memory", "8M")
    create_log(daemon)
    puppet = writer(daemon).begin(call, lines)
    seen = []
    with Connection(daemon) as connection:
        while not puppet.has_answered() and not puppet.answers.ended:
            seen.append(connection.ask("stat", "l")["queue"]["pushed"])
    puppet.end()
    assert seen == sorted(seen) and describe(daemon, "l")["pushed"] == lines


def assert_only_open_runs_stop_a_new_one(daemon, room, error, runs):
    create_log(daemon)
    churn(daemon, runs)
    assert story(daemon)[-2:] == churned(runs - 1, runs)
    writers = [writer(daemon, "say open") for _ in range(room)]
    assert_refused(Puppet(daemon).attempt("log l"), error)
    writers[0].kill()
    writer(daemon, "gpu_count 1")
    assert story(daemon) == [f"missed {runs + 1}", *["open"] * (room - 1), "0"]


@pytest.mark.parametrize("room", [1, 2])
def test_under_a_memory_limit(make_daemon, room):
    daemon = make_daemon().start("--max-memory", LOG_BYTES + room * RUN_BYTES)
    assert_only_open_runs_stop_a_new_one(daemon, room, "EDQUOT", 10)


def test_on_a_small_tmpfs(make_daemon):
    daemon = make_daemon()
    daemon.dir.mkdir()
    mounts = Mounts(daemon, daemon.dir, size="2m")
    daemon.dir = mounts.path(daemon.dir)
    daemon.start(*mounts.prefix[1:], EMBERQD, program="nsenter")
    daemon.env["EMBERQ_DIR"] = str(daemon.dir)
    assert_only_open_runs_stop_a_new_one(daemon, 1, "ENOSPC", 10)


@pytest.fixture
def start_unpunchable(make_daemon):
    daemon = make_daemon()
    env = {"LD_PRELOAD": STAND_IN, "STAND_IN_NO_PUNCH": "1"}
    return lambda *options: daemon.start(*options, env=env)


@pytest.mark.plain_only
@pytest.mark.parametrize("room", [1, 2])
def test_under_a_limit_where_holes_cannot_be_punched(start_unpunchable, room):
    daemon = start_unpunchable("--max-memory", LOG_BYTES + room * RUN_BYTES)
    assert_only_open_runs_stop_a_new_one(daemon, room, "EDQUOT", 200)


@pytest.mark.plain_only
def test_a_log_that_cannot_be_punched_stops_growing(start_unpunchable):
    create_log(daemon := start_unpunchable())
    for _ in "before", "after a restart":
        churn(daemon, 100)
        assert story(daemon)[1:] == churned(100 - RUNS_KEPT, 100)
        assert (daemon.dir / "l.queue").stat().st_size == LOG_BYTES + RUNS_KEPT * RUN_BYTES
        ask(daemon, "purge", "l")
        writer(daemon, "gpu_count 100").kill()
        daemon.stop(signal.SIGKILL)
        start_unpunchable()


def test_an_open_that_cannot_fit_costs_no_run(make_daemon):
    daemon = make_daemon().start("--max-memory", "16M")
    create_log(daemon)
    churn(daemon, 2)
    assert_refused(Puppet(daemon).attempt(f"log l {8 << 20}"), "EDQUOT")
    assert story(daemon) == churned(0, 2)


def test_runs_with_no_lines_go_first(daemon):
    create_log(daemon)
    writer(daemon, "say crashed").kill()
    Puppet(daemon).run(*["log l", "log_close"] * (RUNS_KEPT + 5))
    assert story(daemon) == ["crashed", "died", *["ended"] * (RUNS_KEPT - 1)]


def test_the_ended_runs_of_other_logs_give_way_from_the_oldest(make_daemon):
    daemon = make_daemon().start("--max-memory", 3 * LOG_BYTES + 3 * RUN_BYTES)
    for name in "abcde":
        create_log(daemon, name=name)
        Puppet(daemon).run(f"log {name}", "say x").kill()
    assert [describe(daemon, name)["messages"] for name in "abcde"] == [0, 0, 0, 1, 1]
    assert_refused(Puppet(daemon).attempt(f"log a {4 << 20}"), "EDQUOT")
    assert [describe(daemon, name)["messages"] for name in "de"] == [1, 1]


@needs_root
def test_a_guest_s_run_costs_the_owner_s_other_logs_nothing(make_daemon):
    daemon = make_daemon().start("--max-user-memory", 2 * LOG_BYTES + RUN_BYTES)
    create(daemon, "l", OWNER, kind="log")
    create(daemon, "shared", OWNER, kind="log", mode="0666")
    writer(daemon, "say private", prefix=OWNER.prefix).kill()
    assert_refused(Puppet(daemon, STRANGER.prefix).attempt("log shared"), "EDQUOT")
    assert story(daemon) == ["private", "died"]


def test_ended_runs_leave_room_for_queues(make_daemon):
    daemon = make_daemon().start("--max-memory", "16M")
    create_log(daemon)
    churn(daemon, 20)
    assert describe(daemon, "l")["messages"] > 1
    create(daemon, "q", size="4M")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_log_outlasts_its_daemon(daemon, how):
    create_log(daemon)
    writer(daemon, "say purged").leave()
    ask(daemon, "purge", "l")
    closing, dying, living = (writer(daemon, f"say {name}") for name in "abc")
    daemon.stop(how)
    closing.run("say closes meanwhile").leave()
    dying.run("say dies meanwhile").kill()
    living.run("gpu_count 1")
    daemon.start()
    living.run("gpu_count 1")
    writer(daemon, "say new")
    assert story(daemon) == ["missed 1", "a", "closes meanwhile", "ended", "b", "dies meanwhile",
                             "died", "c", "0", "1", "new"]
    assert describe(daemon, "l").items() >= {"kind": "log", "pushed": 9, "producer_deaths": 1,
                                             "memory": LOG_BYTES + 4 * RUN_BYTES}.items()


# Offsets in the file; the sizes of an entry and a seat, and offsets in a seat.
SEATS_USED, HOLDS_USED, RINGS_USED = 156, 160, 164
COUNTERS, REGIONS, RUNS, SEATS, HOLDS = 384, 24960, 29056, 41344, 106880
ENTRY, SEAT, MOVE, ROLE = 64, 128, 32, 68


def use_in_every_way(daemon):
    for request, fields in ("stat", {}), ("open", {"kind": "log", "layout": 2}), ("purge", {}):
        assert ask(daemon, request, "l", **fields).get("error") in (None, "EBADMSG")
    assert daemon.emberq("log", "l", status=None).returncode in (0, 1)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


@pytest.mark.parametrize("offset, data", [
    (128, b"\xff" * (HOLDS - 128)),
    (RUNS + 8, words(0)),
    (RUNS + 8, words(1 << 40)),
    (RUNS + 16, words(4097)),
    (RUNS + 16, words(256 << 20)),
    (REGIONS + ENTRY, words(1 << 32 | 2 << 8 | 1, LOG_BYTES, 4096, 2)),
], ids=["tables", "over the header", "past the end", "odd size", "too long", "a ring"])
def test_a_damaged_log_is_refused_with_a_remedy_that_keeps_it_a_log(daemon, offset, data):
    create_log(daemon)
    puppet = writer(daemon, "say x")
    daemon.stop()
    with open(daemon.dir / "l.queue", "r+b") as file:
        os.pwrite(file.fileno(), data, offset)
        os.pwrite(file.fileno(), struct.pack("<I", 2), RINGS_USED)
    puppet.kill()
    use_in_every_way(daemon.start())
    remedy = "emberq create l --fresh --log"
    assert_says(daemon.emberq("log", "l", status=1), "damaged", remedy)
    assert remedy.encode() in daemon.emberq("doctor", status=1).stdout
    daemon.emberq(*remedy.split()[1:])
    assert story(daemon) == []


def test_a_log_that_is_cut_short_under_its_writer(daemon):
    create_log(daemon)
    writer(daemon, "say x")
    os.truncate(daemon.dir / "l.queue", LOG_BYTES)
    use_in_every_way(daemon)
    assert "damage" in describe(daemon, "l")


def test_a_run_is_not_taken_for_a_tray(daemon):
    """Only a queue has consumers and moves, but a member can give a log's seat both."""
    create_log(daemon)
    puppet = writer(daemon, "say x")
    with open(daemon.dir / "l.queue", "r+b") as file:
        os.pwrite(file.fileno(), struct.pack("<I", 3), SEATS + 2 * SEAT + ROLE)
        os.pwrite(file.fileno(), words(64 << 32 | 2**31, 0, 64 << 32, 7), SEATS + 2 * SEAT + MOVE)
    puppet.kill()
    assert story(daemon) == ["x", "died"] and describe(daemon, "l")["consumer_deaths"] == 1
    assert ask(daemon, "purge", "l")["dropped"] == 1


def plausible_word(dice):
    """Noise is turned away at once. These look like seats, states, places and sizes."""
    return dice.choice([dice.randrange(5), dice.randrange(64, 68), 1 << dice.randrange(64),
                        dice.randrange(4) << 32 | dice.randrange(5) << 8 | dice.randrange(4),
                        dice.randrange(64, 68) << 32 | dice.randrange(4),
                        LOG_BYTES + dice.randrange(3) * RUN_BYTES, 2**64 - 1])


def test_no_scribble_in_a_logs_tables_harms_the_daemon(daemon):
    dice = random.Random(1)
    tables = [(SEATS_USED, 24), (COUNTERS, 384), (RUNS, 3 * ENTRY), (SEATS + SEAT, 4 * SEAT),
              *((SEATS + seat * SEAT + MOVE, MOVE) for seat in (1, 2, 3)), (HOLDS, 4 * 64)]
    puppet = Puppet(daemon)
    for _ in range(20):
        create(daemon, "l", kind="log", fresh=True)
        puppet.do("log_churn", "l", 2)
        with Connection(daemon) as connection:
            file, lock = connection.open("l", kind="log", layout=2)
        with file, lock:
            os.pwrite(file.fileno(), struct.pack("<I", 4), HOLDS_USED)
            for start, length in dice.sample(tables, 3):
                for _ in range(4):
                    os.pwrite(file.fileno(), words(plausible_word(dice)),
                              start + dice.randrange(0, length, 8))
        use_in_every_way(daemon)
        assert puppet.attempt("log l")["error"] in (None, "EBADMSG")
        puppet.run("log_close")
