"""Memory, descriptors and the folder's size come back to where they began."""

import os
from pathlib import Path

import pytest

from clients import Connection, ask, create, describe, folder_bytes, open_fds, private_kib
from support.harness import wait_until
from support.puppet import Puppet

CYCLES = int(os.environ.get("EMBERQ_CYCLES", 2000))


def cycle(puppet, count):
    """Opens and closes the queue. Every tenth time leaves a ring or a tray behind."""
    take = ["open q", "acquire", "ack", "close"]
    with_regions = [["open q", "push x", "acquire", "keep", "close", *take],
                    ["port q", "gpu_push x", "port_close", *take],
                    ["port q 4", "port_close"]]
    for turn in range(count):
        plain = ["open q", "push x", *take[1:]]
        puppet.run(*plain if turn % 10 else with_regions[turn % 1000 % 3])


def resources(daemon):
    maps = Path(f"/proc/{daemon.process.pid}/maps").read_text()
    return {"descriptors": open_fds(daemon), "mappings": maps.count(".queue"),
            "folder bytes": folder_bytes(daemon.dir)}


def settled(daemon, connection):
    """The resources once every other connection has been dealt with."""
    connection.ask("info")
    charged = connection.ask("info")["memory"]
    return {**resources(daemon), "charged bytes": charged}


@pytest.mark.plain_only
@pytest.mark.parametrize("bystander", [False, True], ids=["alone", "beside an open handle"])
def test_open_and_close_cycles(daemon, bystander):
    connection = Connection(daemon)
    assert connection.ask("create", "q", size=4096)["ok"]
    puppet = Puppet(daemon).run(*["open q"] * bystander)
    before = settled(daemon, connection)

    # The heap keeps the pages that it has once used.
    cycle(puppet, 1000)
    memory = private_kib(daemon)
    cycle(puppet, CYCLES)
    wait_until(lambda: settled(daemon, connection) == before, f"a return to {before}")
    print(f"\n{CYCLES} cycles: {before} before and after;",
          f"private memory {memory} KiB, then {private_kib(daemon)} KiB")
    assert private_kib(daemon) <= memory + 32
    queue = describe(daemon, "q")
    # Of each thousand cycles, 33 open only a pop port.
    assert queue["pushed"] == queue["popped"] == 967 * (CYCLES // 1000 + 1)
    assert queue["producer_deaths"] == queue["consumer_deaths"] == 0
    puppet.leave()
    wait_until(lambda: (daemon.dir / "q.queue").stat().st_size == queue["memory"])


def test_queues_that_are_replaced_and_deleted_while_in_use(daemon):
    connection = Connection(daemon)
    before = settled(daemon, connection)
    puppet = Puppet(daemon)
    for _ in range(20):
        create(daemon, "q", fresh=True)
        puppet.run("open q", "push x", "acquire", "keep", "port q", "gpu_push x", "port q 4")
    assert ask(daemon, "delete", "q")["ok"]
    assert puppet.attempt("push x")["error"] == "EIDRM"
    wait_until(lambda: resources(daemon)["mappings"] == 0)
    puppet.leave()
    wait_until(lambda: settled(daemon, connection) == before, f"a return to {before}")
