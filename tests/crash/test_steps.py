"""Kills, and stops, a real process at every STEP() in the source."""

import re

import pytest

from crash import call_scenarios, scenarios
from crash.actors import SHORT, Killed
from crash.scenarios import perform
from crash.stage import Stage
from support.harness import BUILD, EMBERQD, ROOT, Daemon

SCENARIOS = scenarios.SCENARIOS + call_scenarios.SCENARIOS
STEPS = sorted({step for folder in ("libq", "daemon") for path in (ROOT / folder).rglob("*.[ch]")
                for step in re.findall(r"\b(?:EMBERQ_)?STEP\((\w+)\);", path.read_text())})

# Of one step in one scenario. Some steps are in loops that poll.
ARRIVALS_MAX = 4


@pytest.fixture(scope="module")
def shared_daemon():
    daemon = Daemon()
    yield daemon.start()
    daemon.close()


@pytest.fixture(scope="module")
def arrivals(shared_daemon):
    """How often each scenario comes to each step when it is left alone."""
    return {name: perform(shared_daemon, run, []).arrivals for name, run in SCENARIOS}


def walk(daemon, arrivals, step, action):
    """Springs a trap at each arrival in each scenario, and yields after each that sprang."""
    for name, run in SCENARIOS:
        if not re.match(getattr(run, "steps", ""), step):
            continue
        for arrival in range(1, min(arrivals[name][step], ARRIVALS_MAX) + 1):
            print(f"{name}: {action} at arrival {arrival}")
            if (step, action) in perform(daemon, run, [(step, arrival, action)]).sprung:
                yield name


@pytest.mark.plain_only
@pytest.mark.parametrize("action", ["kill", "stop"])
@pytest.mark.parametrize("step", STEPS)
def test_every_arrival(shared_daemon, arrivals, step, action):
    assert list(walk(shared_daemon, arrivals, step, action)), "no scenario reaches this step"


@pytest.mark.parametrize("step", [step for step in STEPS if re.match("recover|move|delete", step)])
def test_first_arrival_at_the_steps_that_leave_most_to_repair(shared_daemon, arrivals, step):
    assert any(walk(shared_daemon, arrivals, step, "kill"))


@pytest.mark.parametrize("verb, step, deliveries", [
    ("acquire", "claim_announced", 1),
    ("acquire", "claim_won", 2),
    ("acquire", "claim_marked", 2),
    ("pop", "take_read", 1),
    ("pop", "take_acknowledged", None),
])
def test_a_message_counts_as_delivered_once_its_claim_has_won(shared_daemon, verb, step,
                                                              deliveries):
    with Stage(shared_daemon) as stage:
        [number] = stage.supply(SHORT).numbers
        with pytest.raises(Killed):
            stage.puppet([(step, 1, "kill")]).open().take(verb)
        stage.await_recovery()
        assert stage.other.drain() == ([(number, deliveries)] if deliveries else [])
        stage.finish()


@pytest.mark.plain_only
def test_only_the_crash_build_has_a_trace_of_the_steps():
    def steps_in(*paths):
        data = b"".join(path.read_bytes() for path in paths)
        return {name for name in STEPS + ["step_reach"] if f"\0{name}\0".encode() in data}

    crash = steps_in(BUILD / "crash/emberqd", BUILD / "crash/puppet")
    assert {"step_reach", "push_reserved", "recover_padded"} <= crash
    assert steps_in(EMBERQD, BUILD / "lib/libemberq.so", BUILD / "lib/libemberq.a") == set()
