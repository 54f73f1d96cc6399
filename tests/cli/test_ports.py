"""What the commands say about a kernel that cannot push."""

import re

import pytest

from cli.kit import flood, start
from support.harness import wait_until


def output(daemon, *arguments):
    return daemon.emberq(*arguments).stdout.decode()


def metric(daemon, name):
    text = output(daemon, "metrics")
    return float(re.search(rf'^emberq_{name}{{queue="q"}} (.*)', text, re.M)[1])


def ports_with(daemon, key):
    return [client for client in daemon.stat("q")["clients"] if key in client]


def test_a_full_ring_shows_its_own_fill_and_names_its_port(daemon):
    kernel = flood(daemon, 48)
    words = f"the GPU port of pid {kernel.process.pid} (puppet) has had no room in its ring for"
    port, = wait_until(lambda: ports_with(daemon, "full_ms"))
    assert port["pid"] == kernel.process.pid and "blocking" not in port
    queue = daemon.stat("q")
    assert (queue["fill"], queue["used"], queue["capacity"]) == (100, 65536, 131072)
    text = output(daemon, "stat", "q")
    assert re.search(r"^fill +100% \(the fullest ring; 64k of 128k in all\)$", text, re.M), text
    assert "Full: " + words in text
    assert " 100% " in output(daemon, "list")
    assert metric(daemon, "fill_ratio") == 1 and metric(daemon, "port_full_seconds") > 0
    assert metric(daemon, "blocked_seconds") == 0
    assert "'q' is 100% full and has no consumer: " + words in output(daemon, "doctor")

    kernel.kill()
    wait_until(lambda: not daemon.stat("q")["clients"])
    assert daemon.stat("q")["fill"] == 100


def test_large_messages_fill_a_ring_early_and_a_stalled_consumer_is_no_excuse(daemon):
    kernel = flood(daemon, 16384)
    start(daemon, "work", "q", "--", "sleep", "600")
    wait_until(lambda: re.search(rf"'q' is 76% full: the GPU port of pid {kernel.process.pid} ",
                                 output(daemon, "doctor")))


@pytest.mark.parametrize("size, ring, fits", [(48, "64k", 1024), ((512 << 10) - 16, "4M", 8)])
def test_a_kernel_that_is_stuck_in_mid_push_is_named_until_it_goes_on(daemon, size, ring, fits):
    kernel = flood(daemon, size, stall=True, ring=ring)
    pid = kernel.process.pid
    words = f"the GPU port of pid {pid} (puppet) has had a kernel stuck in mid-push for"
    wait_until(lambda: "'q' is held up: " + words in output(daemon, "doctor"))
    wait_until(lambda: daemon.stat("q")["messages"] == fits - 1)
    daemon.emberq("pop", "q", "--timeout", "0", status=3)
    queue = daemon.stat("q")
    assert queue["fill"] == 100 and queue["clients"][0]["blocking"] == "reservation"
    assert "Held up: " + words in output(daemon, "stat", "q")
    assert metric(daemon, "blocked_seconds") >= 1

    kernel.do("gpu_go_on")
    wait_until(lambda: ports_with(daemon, "full_ms"))
    assert daemon.stat("q")["messages"] == fits and not ports_with(daemon, "blocking")
