"""A pop port's feeder. Each docstring tells what happens without the guard."""

from pathlib import Path

from crash.actors import SHORT
from crash.ledger import require
from crash.replay import replays, sleeps_for_ever
from support.puppet import PATIENT


def port_holding(stage):
    """A port with two slots, and the number of the message that its kernel holds."""
    stage.supply(SHORT)
    port = stage.puppet().open_port(prefetch=1)
    return port, port.take("gpu_acquire", timeout=PATIENT)


def port_reusing_a_slot(stage, step):
    """Its kernel has acknowledged a message in each slot, and its feeder is offering a third."""
    port, numbers = port_holding(stage)
    port.settle("gpu_ack", numbers)
    stage.supply(SHORT)
    port.settle("gpu_ack", port.take("gpu_acquire", timeout=PATIENT))
    stage.run_to(port, step, lambda: stage.supply(SHORT))
    return port


def port_and_rival(stage):
    """The rival has adopted a message that the kernel returned, in the port's tray."""
    port, numbers = port_holding(stage)
    rival = stage.client()
    stage.stop_in(port, "entry_settled", "gpu_return", *numbers, numbers=numbers)
    assert rival.take("acquire") == numbers
    stage.complete(port)
    return port, rival, numbers


def let_the_feeder_look(stage, port):
    """It looks at the marks, and for messages, between any two naps, until it has no more to do."""
    [feeder] = [task.name for task in Path(f"/proc/{port.process.pid}/task").iterdir()
                if (task / "comm").read_text() == "emberq-feed\n"]
    port.read_steps()
    naps = port.arrivals["sleep_armed"]
    stage.run_until(lambda: port.arrivals["sleep_armed"] >= naps + 2 or sleeps_for_ever(feeder))


def expect_held(stage, port, count):
    let_the_feeder_look(stage, port)
    require(stage.director.stat()["held"] == count, "WEDGED", "an acknowledgement is not collected")


@replays("mark_names_ticket")
def test_a_slots_old_mark(stage):
    """A new message goes into a slot whose last one was acknowledged. The mark is still there, and
    acknowledges the new one, which no kernel has seen."""
    port = port_reusing_a_slot(stage, "entry_staged")
    port.resume()
    port.do("port_close")


@replays("ticket_is_cleared_first")
def test_a_death_in_a_slot_that_is_reused(stage):
    """A feeder dies when it has made an entry its own, with the last ticket still in it. Recovery
    brings that entry back beside the hold that has the new message."""
    stage.bury(port_reusing_a_slot(stage, "entry_begun"))
    require(len(stage.other.drain()) < 2, "DUPLICATE", "an acknowledged message came back")


@replays("moved_entry_is_spent")
def test_a_death_while_a_refused_message_is_offered_again(stage):
    """A feeder dies when it has committed the new entry, and has not freed the old. Both come
    back."""
    port, numbers = port_holding(stage)
    stage.bury(stage.stop_in(port, "move_done", "gpu_nack", *numbers, numbers=numbers))


@replays("search_passes_unmarked_ticket")
def test_an_acknowledgement_behind_a_slow_pop(stage):
    """A wave draws a ticket and is slow to pop it, which leaves no mark. The feeder reads no
    further, and never sees that the next ticket has been acknowledged."""
    stage.supply(SHORT, SHORT)
    port = stage.puppet().open_port(prefetch=2)
    port.do("gpu_stall_pop", f"0:{SHORT}")
    port.settle("gpu_ack", port.take("gpu_acquire", timeout=PATIENT))
    expect_held(stage, port, 1)
    stage.bury(port)


@replays("late_ticket_is_kept")
def test_the_acknowledgement_of_a_long_job(stage):
    """The feeder passes a ticket whose message is still being worked on. It never reads that mark
    again, so the acknowledgement is not seen."""
    port, numbers = port_holding(stage)
    let_the_feeder_look(stage, port)
    port.settle("gpu_ack", numbers)
    expect_held(stage, port, 0)


@replays("returned_slot_is_kept")
def test_a_new_message_while_a_rival_holds_a_returned_one(stage):
    """A rival adopts a returned message where it lies, in the port's tray. The feeder takes that
    room for free, and writes the next message over it."""
    port, rival, numbers = port_and_rival(stage)
    stage.supply(SHORT)
    let_the_feeder_look(stage, port)
    rival.settle("ack", numbers)
    port.do("port_close")


@replays("finish_leaves_returned")
def test_a_finish_while_a_rival_holds_a_returned_message(stage):
    """A rival adopts a returned message where it lies, in the port's tray. The port finishes and
    hands back all that is there, so the message comes again while it is held."""
    port, _, _ = port_and_rival(stage)
    port.do("port_finish")
