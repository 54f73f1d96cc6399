"""Messages that change places. Each docstring tells what happens without the guard."""

import errno

from crash.actors import SHORT
from crash.ledger import require
from crash.replay import replays


def scanning_producer(stage):
    """It is working out `freed`, and has found the first hold empty."""
    return stage.stop_in_push(stage.client(), "reclaim_hold_read", SHORT)


def fill_the_ring(stage, producer):
    stage.complete(producer)
    for size in 8000, 1000, 100, 24:
        while producer.push(size, errors=[errno.EAGAIN]).result == 0:
            pass


@replays("head_before_holds")
def test_a_claim_during_a_scan(stage):
    """A producer finds no hold in use. A consumer claims a message, and the producer then reads
    `head`, frees all before it, and writes over the message."""
    holder, numbers = stage.acquired(1)
    holder.settle("ack", numbers)
    stage.supply(SHORT)
    producer = scanning_producer(stage)
    numbers = holder.take("acquire")
    fill_the_ring(stage, producer)
    holder.settle("ack", numbers)


@replays("reclaim_counts_moves")
def test_a_split_during_a_scan(stage):
    """A producer finds hold 1 empty. A consumer splits a message off from hold 2 into hold 1, so
    the producer finds it in neither, and writes over it."""
    holder, numbers = stage.acquired_behind_a_free_hold()
    producer = scanning_producer(stage)
    holder.settle("ack", numbers[1:])
    fill_the_ring(stage, producer)
    holder.settle("ack", numbers[:1])


@replays("end_counts_moves")
def test_a_split_during_a_look_for_the_end(stage):
    """A look for the end finds hold 1 empty. A consumer splits a message off from hold 2 into hold
    1, so the look finds it in neither, and the stream ends while it is held."""
    holder, numbers = stage.acquired_behind_a_free_hold()
    holder.do("seal")
    looker = stage.stop_in(stage.client(), "end_hold_read", "pop", 1)
    holder.settle("ack", numbers[1:])
    require(stage.complete(looker, errno.EPIPE).result == -errno.EAGAIN, "PREMATURE",
            "the stream has ended while a message is held")


@replays("noted_move_is_completed")
def test_a_death_in_a_split(stage):
    """A consumer dies when the new hold has gained a message and the old has not lost it. Both come
    back."""
    holder, numbers = stage.acquired(2)
    stage.bury(stage.stop_in(holder, "move_arrived", "ack", numbers[1], numbers=numbers[1:]))


@replays("entry_counts_once_committed")
def test_a_death_in_a_keep(stage):
    """A consumer dies when it has copied a message to its tray, and still has it in its hold. Both
    come back."""
    holder, numbers = stage.acquired(1)
    stage.bury(stage.stop_in(holder, "entry_staged", "keep", *numbers, numbers=numbers))
