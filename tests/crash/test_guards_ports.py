"""Push ports' rings, and the seal. Each docstring tells what happens without the guard."""

import errno

from crash.actors import LONG, QUEUE, SHORT
from crash.ledger import require
from crash.raw_port import hide_visits, withhold_stamps
from crash.replay import replays
from support.harness import wait_until
from support.puppet import PATIENT

QUARTER = 8176  # with its header, a quarter of a port's ring


def port_with(stage, *sizes):
    port = stage.puppet().open_port()
    port.push(*sizes, verb="gpu_push")
    return port


def expect_room(port):
    require(port.push(QUARTER, verb="gpu_push", errors=[errno.EAGAIN]).result == 0, "WEDGED",
            "a kernel finds no room that has been given up")


def reader_of_a_retired_ring(stage):
    """A pop that has read a dead port's message, and not claimed it. The ring has gone since."""
    stage.bury(port_with(stage, SHORT))
    reader = stage.stop_in(stage.client(), "take_read", "pop", 1)
    hide_visits(stage.daemon)
    stage.other.drain()
    wait_until(lambda: stage.director.stat()["memory"] == stage.memory, "the ring to be retired")
    return reader


def has_ended(stage):
    return stage.other.do("pop", 1, timeout=0,
                          errors=[errno.EAGAIN, errno.EPIPE]).result == -errno.EPIPE


@replays("loser_reclaims")
def test_a_lost_claim_on_a_full_ring(stage):
    """A consumer announces a claim, which holds `freed` back while another empties the ring. It
    loses and clears its hold, and nobody raises `freed` for the kernel."""
    port = port_with(stage, *[QUARTER] * 4)
    loser = stage.stop_in(stage.client(), "claim_announced", "acquire", 1)
    with stage.daemon_paused():
        stage.other.drain()
        stage.complete(loser)
        expect_room(port)


@replays("recovery_reclaims")
def test_a_death_before_freeing(stage):
    """A consumer acknowledges a message of a full ring, and dies before it raises `freed`. The
    kernel has no room though the seat has been recovered."""
    port = port_with(stage, *[QUARTER] * 4)
    consumer = stage.client()
    numbers = consumer.take("acquire", 4)
    with stage.daemon_paused():
        stage.stop_in(consumer, "hold_cleared", "ack", *numbers, numbers=numbers).kill()
        stage.run_to(stage.server, "recover_done")
        expect_room(port)


@replays("gap_is_searched_again")
def test_a_dead_ports_gpu_pushes_during_a_search(stage):
    """A consumer searches an abandoned ring, and passes an empty place. The GPU pushes there and
    then behind it, so the consumer finds the second message and steps over the first."""
    port = stage.puppet().open_port()
    first, _, _ = (port.push(SHORT, verb="gpu_push").numbers[0] for _ in range(3))
    publish = withhold_stamps(stage.daemon, SHORT, 2)
    stage.bury(port)
    consumer = stage.stop_in(stage.client(), "search_passed", "pop", 1)
    publish()
    [(number, _)] = stage.complete(consumer).messages
    require(number == first, "REORDERED", "a thread's second message came without its first")


@replays("retiring_moves_head")
def test_a_dead_ports_gpu_pushes_past_the_tail(stage):
    """The daemon fixes a dead port's `tail`, but the GPU pushes past it, and a consumer reads that
    message. The daemon punches the ring out, and the consumer's claim still wins."""
    port = stage.puppet().open_port()
    consumer = stage.client()
    stage.run_to(stage.server, "region_measured", lambda: port.do("gpu_outlive"))
    port.push(SHORT, verb="gpu_push")
    stage.stop_in(consumer, "take_read", "acquire", 1)
    hide_visits(stage.daemon)
    stage.run_to(stage.server, "region_punched")
    stage.complete(consumer)
    stage.server.resume()


@replays("counters_never_restart")
def test_a_paused_pop_and_the_next_ring(stage):
    """A pop copies a message and is paused, while another takes it and the ring is retired. The
    next ring starts at the same position, so the paused claim wins."""
    reader = reader_of_a_retired_ring(stage)
    stage.puppet().open_port()
    stage.complete(reader)


@replays("ring_is_checked_after_head")
def test_a_paused_pop_and_the_next_rings_head(stage):
    """A pop is paused while its ring is retired, and the next is filled and abandoned. It looks in
    the old ring with the new `head`, finds only a hole, and steps over the new messages."""
    reader = reader_of_a_retired_ring(stage)
    stage.bury(port_with(stage, SHORT))
    stage.complete(reader)


@replays("any_stamp_spoils_ring")
def test_a_wave_that_was_cut_off(stage):
    """A wave is cut off with only its inner stamps stored, and the next port carries on in that
    ring. Its first message ends where such a stamp lies, which then passes for a message."""
    port = port_with(stage, SHORT)
    port.push(SHORT, SHORT, LONG, SHORT, verb="gpu_stall")
    port.do("port_finish")
    stage.bury(port)
    port_with(stage, SHORT)


@replays("port_looks_at_seal")
def test_a_seal_while_a_port_opens(stage):
    """The daemon finds the queue unsealed, and prepares a port's ring. The queue is sealed and its
    stream ends, and then the port opens."""
    port = stage.puppet()
    stage.run_to(stage.server, "region_described",
                 lambda: port.begin("port", QUEUE, timeout=PATIENT))
    stage.other.do("seal")
    assert has_ended(stage)
    stage.server.resume()
    require(port.end(errno.EPIPE).result == -errno.EPIPE, "PREMATURE", "a port opens after the end")


@replays("open_port_delays_end")
def test_a_seal_while_a_port_is_open(stage):
    """The queue is sealed while a port is open and its ring is empty. The stream ends, though the
    kernel can still push."""
    port = stage.puppet().open_port()
    stage.other.do("seal")
    require(not has_ended(stage), "PREMATURE", "the stream has ended while a port is open")
    port.push(SHORT, verb="gpu_push")
    port.do("port_close")


@replays("recovery_completes_seal")
def test_a_death_in_a_seal(stage):
    """The last producer's seal is counted, and it dies before it sets the bit. The stream never
    ends."""
    stage.bury(stage.stop_in(stage.client(), "seal_counted", "seal"))
    require(has_ended(stage), "WEDGED", "a seal is counted and not set")
