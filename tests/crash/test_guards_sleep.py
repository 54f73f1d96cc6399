"""Sleeping and waking. Each docstring tells what happens without the guard."""

from crash.actors import SHORT
from crash.replay import replays


@replays("bell_counts")
def test_a_bell_that_is_rung_and_armed_again(stage):
    """A is about to sleep when two messages come and the bell is rung. B arms it again and takes
    one, so the bell looks as A left it, and A sleeps on the other."""
    late = stage.about_to_sleep("sleep_due")
    sleeper = stage.about_to_sleep()
    stage.supply(SHORT, SHORT)
    stage.complete(late)
    sleeper.resume()
    stage.expect_to_wake(sleeper)


@replays("nap_in_flight")
def test_a_stamp_that_no_wake_follows(stage):
    """A consumer goes to sleep during a push, with no timeout. The producer's look at the bell
    overtakes its stamp, and wakes nobody. A producer that is stopped before that look stands in."""
    producer = stage.stop_in_push(stage.client(), "push_written", SHORT)
    sleeper = stage.about_to_sleep()
    stage.run_to(producer, "push_stamped")
    sleeper.resume()
    stage.expect_to_wake(sleeper)
    stage.complete(producer)


@replays("nap_with_port")
def test_a_kernels_push(stage):
    """A consumer goes to sleep with no timeout while a port is open. A kernel pushes, which wakes
    nobody."""
    port = stage.puppet().open_port()
    sleeper = stage.about_to_sleep()
    port.push(SHORT, verb="gpu_push")
    sleeper.resume()
    stage.expect_to_wake(sleeper)


@replays("look_after_arming")
def test_a_return_just_before_the_arming(stage):
    """A consumer finds nothing. A message is handed back while the bell is not yet armed, and the
    consumer arms it and sleeps."""
    holder, numbers = stage.acquired(1)
    sleeper = stage.about_to_sleep("sleep_due")
    holder.settle("nack", numbers)
    sleeper.resume()
    stage.expect_to_wake(sleeper)


@replays("return_is_announced")
def test_a_return_from_a_hold(stage):
    """A message is handed back while a consumer sleeps. Nothing tells it to look."""
    holder, numbers = stage.acquired(1)
    sleeper = stage.asleep()
    holder.settle("nack", numbers)
    stage.expect_to_wake(sleeper)


@replays("return_is_announced")
def test_a_return_from_a_tray(stage):
    """A kept message is handed back while a consumer sleeps. Nothing tells it to look."""
    holder, numbers = stage.acquired(1)
    holder.settle("keep", numbers)
    sleeper = stage.asleep()
    holder.settle("nack", numbers)
    stage.expect_to_wake(sleeper)


@replays("recovery_wakes")
def test_a_return_by_recovery(stage):
    """A holder dies while a consumer sleeps. The daemon orphans the message, and nobody looks."""
    holder, _ = stage.acquired(1)
    sleeper = stage.asleep()
    stage.bury(holder)
    stage.expect_to_wake(sleeper)


@replays("wake_is_one_step")
def test_a_death_in_a_wake(stage):
    """A producer moves the bell on, and dies before it wakes the sleeper. The bell no longer looks
    armed, so not even recovery wakes anybody."""
    producer = stage.client()
    sleeper = stage.asleep()
    stage.bury(stage.stop_in_push(producer, "wake_due", SHORT))
    stage.expect_to_wake(sleeper)
