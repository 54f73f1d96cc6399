"""A system whose SO_PEERCRED describes whoever asks, so that everybody would pass for the owner."""

import os
import signal

import pytest

from clients import STAND_IN, STRANGER, ask, assert_refused, assert_says, describe, needs_root
from support.harness import EMBERQD
from support.puppet import Puppet

GVISOR = {"LD_PRELOAD": STAND_IN, "STAND_IN_GVISOR": "1"}

pytestmark = pytest.mark.plain_only


@pytest.mark.parametrize("mode, owner", [
    (0o711, -1), (0o710, -1), pytest.param(0o700, STRANGER.uid, marks=needs_root)])
def test_no_daemon_starts_in_a_folder_that_others_can_enter(make_daemon, mode, owner):
    daemon = make_daemon()
    daemon.dir.mkdir()
    daemon.dir.chmod(mode)
    os.chown(daemon.dir, owner, -1)
    assert_says(daemon.run(EMBERQD, env=GVISOR, status=1), "who a client is", daemon.dir, "0700")
    assert os.listdir(daemon.dir) == []


def test_none_answers_while_its_folder_is_open_to_others(make_daemon):
    daemon = make_daemon().start(env=GVISOR)
    daemon.dir.chmod(0o711)
    assert_refused(Puppet(daemon).attempt("open q"), "EACCES", "who a client is", "0700")
    daemon.dir.chmod(0o700)
    assert ask(daemon, "list")["queues"] == []


def test_a_private_one_serves_ports_and_trays_across_a_restart(make_daemon):
    daemon = make_daemon().start(env=GVISOR)
    assert daemon.dir.stat().st_mode & 0o777 == 0o700
    puppet = Puppet(daemon).run("open q", "port q", "gpu_push x", "acquire")
    daemon.stop(signal.SIGKILL)
    daemon.start(env=GVISOR)
    puppet.run("keep", "ack", "port q 4")
    assert [client["pid"] for client in describe(daemon, "q")["clients"]] == [0, 0, 0]
    puppet.leave()


def test_run_makes_a_private_one(make_daemon):
    daemon = make_daemon()
    del daemon.env["EMBERQ_DIR"]
    script = "emberq push q x && emberq pop q"
    assert daemon.emberq("run", "--", "sh", "-c", script, env=GVISOR).stdout == b"x\n"
