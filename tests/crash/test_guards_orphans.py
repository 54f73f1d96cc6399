"""Dividing orphans, and pops with no hold. Each docstring tells what happens without the guard."""

import errno

from crash.ledger import require
from crash.replay import replays
from crash.test_guards_ports import expect_room, port_with

TINY = 16  # the ring has room for 1024 of these
EIGHTH = 4080  # with its header, an eighth of a port's ring
HOLDS_OF_A_HANDLE = 256


def acquire(puppet, count=1):
    return puppet.do("acquire", count, timeout=0, errors=[errno.ENOBUFS, errno.EAGAIN])


@replays("holds_are_reserved")
def test_a_table_full_of_orphans(stage):
    """Consumers take every hold, and die. The first orphan has two messages, and an acquire of one
    finds no hold to split it with."""
    for _ in range(32):
        stage.supply(*[TINY] * 32)
    holders = [stage.client() for _ in range(4)]
    acquire(holders[0], 2)
    for holder in holders:
        for _ in range(HOLDS_OF_A_HANDLE):
            acquire(holder)
    for holder in holders:
        stage.bury(holder)
    call = acquire(stage.other)
    require(call.messages, "WEDGED", call.text)
    stage.other.settle("ack", [number for number, _ in call.messages])


@replays("failed_release_scans")
def test_pops_that_release_out_of_order(stage):
    """A pop claims a full ring's first message, and others claim the rest before it has raised
    `freed`. Their swaps of `freed` fail, and its own frees only the first."""
    port = port_with(stage, *[EIGHTH] * 8)
    slow = stage.client()
    with stage.daemon_paused():
        stage.stop_in(slow, "take_acknowledged", "pop", 1)
        for _ in range(7):
            stage.other.take("pop")
        stage.complete(slow)
        expect_room(port)
