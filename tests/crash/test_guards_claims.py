"""Telling a dead winner from a dead loser. Each docstring tells what happens without the guard."""

from crash.actors import MEDIUM, SHORT
from crash.replay import replays

STREAK = 20  # more single pops than it takes for the pop of a longer message to use a hold


def unmarked_winner(stage):
    return stage.stop_in(stage.client(), "claim_won", "acquire", 1)


def pass_for_the_winner(stage, loser):
    """The loser is about to take a hold. A rival wins with that very hold, and gives it up."""
    rival = stage.client()
    rival.settle("ack", rival.take("acquire"))
    rival.do("close")
    stage.run_to(loser, "claim_announced")
    if not loser.stopped_at:
        stage.complete(loser)
    stage.bury(loser)


@replays("head_names_winner")
def test_a_dead_loser(stage):
    """A consumer announces a claim, another takes the message, and the first dies. Recovery takes
    it for the winner, and the message comes again."""
    stage.supply(SHORT)
    loser = stage.stop_in(stage.client(), "claim_announced", "acquire", 1)
    stage.other.drain()
    stage.bury(loser)


@replays("previous_winner_is_marked")
def test_a_dead_winner_whom_head_has_left(stage):
    """A consumer wins a claim, and dies before it notes that. The next pop has taken its name out
    of `head`, so recovery takes it for a loser and drops the message."""
    stage.supply(SHORT, SHORT)
    winner = unmarked_winner(stage)
    stage.other.take("pop")
    stage.bury(winner)


@replays("previous_winner_is_marked")
def test_a_dead_winner_whose_name_another_has_replaced(stage):
    """The same, when the next claim has a hold of its own, and puts that name in `head`."""
    stage.supply(SHORT, SHORT)
    winner = unmarked_winner(stage)
    stage.other.take("acquire")
    stage.bury(winner)
    stage.other.settle("ack", stage.ledger.held_by(stage.other))


@replays("previous_winner_is_marked")
def test_a_dead_winner_in_front_of_a_short_path(stage):
    """The same, when the next pop has lost its bet on `head` to the winner."""
    popper = stage.client()
    stage.supply(SHORT, SHORT, SHORT)
    popper.take("pop")
    popper.take("pop")
    winner = unmarked_winner(stage)
    popper.take("pop")
    stage.supply(SHORT)
    popper.take("pop")
    stage.bury(winner)


@replays("claim_is_read_again")
def test_a_dead_winner_who_is_marked_during_recovery(stage):
    """The daemon reads a dead winner's claim, which is not yet marked. A pop marks it and moves
    `head` on, so the daemon sees neither the mark nor the name, and drops the message."""
    stage.supply(SHORT, SHORT)
    stage.run_to(stage.server, "hold_found_trying", unmarked_winner(stage).kill)
    stage.other.take("pop")
    stage.server.resume()


@replays("hold_is_older_than_head")
def test_a_loser_with_the_winners_hold(stage):
    """B reads `head`. A claims that message with hold 1, acknowledges it and gives the hold up. B
    takes hold 1, announces and dies: `head` names its hold, so the message comes again."""
    stage.supply(SHORT)
    pass_for_the_winner(stage, stage.stop_in(stage.client(), "hold_wanted", "acquire", 1))


@replays("hold_is_older_than_head")
def test_a_streak_with_the_winners_hold(stage):
    """The same, when B takes its first hold because its pops have become a streak."""
    popper = stage.client()
    stage.supply(*[MEDIUM] * STREAK)
    for _ in range(STREAK):
        stage.run_to(popper, "hold_wanted", lambda: popper.begin("pop", 1))
        if popper.stopped_at:
            break
        popper.end()
    assert popper.stopped_at
    pass_for_the_winner(stage, popper)


@replays("death_counts_as_delivery")
def test_a_dead_holder(stage):
    """A consumer dies with a message. It comes back as a first delivery, so nobody can tell a
    message that kills its consumers."""
    stage.bury(stage.acquired(1)[0])
