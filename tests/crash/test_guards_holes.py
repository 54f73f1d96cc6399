"""Padding a dead producer's hole. Each docstring tells what happens without the guard."""

from crash.actors import SHORT
from crash.replay import replays

QUARTER = 8176  # with its header, a quarter of the ring


def reserving(stage, size=SHORT):
    producer = stage.client()
    producer.reserve(size)
    return producer


def loser_and_winner(stage):
    """Both have announced the same position."""
    return stage.stop_in_push(stage.client(), "push_announced", SHORT), reserving(stage)


@replays("pad_ends_at_dead_announcement")
def test_two_holes_in_a_row(stage):
    """One pad covers the holes of two dead producers, and the daemon starts on the second again.
    The ring laps meanwhile, so that pad's stamp lands on a new message."""
    first, second = (stage.stop_in_push(stage.client(), "push_reserved", QUARTER) for _ in range(2))
    with stage.daemon_paused():
        first.kill()
        second.kill()
        stage.run_to(stage.server, "recover_padded")
        stage.run_to(stage.server, "recover_pad_shaped")
        stage.other.drain()
        stage.supply(*[QUARTER] * 4)
    stage.await_recovery()


@replays("pad_ends_at_live_announcement")
def test_a_hole_before_a_push_that_is_under_way(stage):
    """A dead producer's pad runs on over a live one's reservation. A consumer steps over both, and
    the message is published behind it."""
    dead, live = reserving(stage), reserving(stage)
    stage.bury(dead)
    stage.other.drain()
    live.commit()


@replays("announcements_before_stamps")
def test_a_push_that_ends_while_recovery_looks(stage):
    """The daemon finds no stamp where a dead loser had announced. The winner stamps and clears its
    announcement, so the daemon finds no live claim either, and pads over the message."""
    loser, winner = loser_and_winner(stage)
    stage.run_to(stage.server, "recover_stamp_read", loser.kill)
    winner.commit()
    stage.server.resume()


@replays("contested_hole_waits")
def test_a_dead_loser_and_a_live_winner(stage):
    """The daemon pads the place that a dead loser had announced, though a live producer has won it.
    A consumer steps over the pad, and the message is published behind it."""
    loser, winner = loser_and_winner(stage)
    stage.supply(SHORT)
    stage.run_to(stage.server, "recover_done", loser.kill)
    stage.server.resume()
    stage.other.drain()
    winner.commit()


@replays("old_announcement_is_distrusted")
def test_an_announcement_from_an_earlier_lap(stage):
    """A producer announces a position, sleeps through a lap and dies. The stamp there is the new
    lap's, so the position looks unstamped, and the pad lands on a new message."""
    stale = stage.stop_in_push(stage.client(), "push_announced", SHORT)
    stage.supply(*[QUARTER] * 4)
    stage.other.drain()
    stage.supply(SHORT, SHORT)
    stage.bury(stale)


@replays("only_leads_end_holes")
def test_a_death_inside_a_batch(stage):
    """A producer dies with its batch's second record stamped, but not the first. The pad ends at
    that stamp, and a message comes that was never published."""
    stage.bury(stage.stop_in_push(stage.client(), "push_inner_stamped", SHORT, SHORT))
