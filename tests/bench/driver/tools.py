"""What rows use to run things: the trial program, a private daemon and pinned processes."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from bench.driver.model import TODAY, Build, Contender, Failed, Run, Unavailable
from support.harness import Daemon

TRIAL = TODAY.folder / "bench" / "trial"
PATIENCE = 120

# The two CPUs that every contender runs on. Start the benchmark under taskset to choose them.
ALLOWED = sorted(os.sched_getaffinity(0))
CPUS = (ALLOWED[0], ALLOWED[1 % len(ALLOWED)])


def run_json(*command: object) -> Run:
    """Runs a program that prints a line of JSON as tests/bench/trial/report.c does."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(str(error)) from error
    try:
        report = json.loads(done.stdout.splitlines()[-1])
    except (IndexError, ValueError) as error:
        raise Failed(f"exit status {done.returncode}: {done.stderr.strip()}") from error
    if report["status"] == "skipped":
        raise Unavailable(report["reason"])
    if report["status"] == "failed":
        raise Failed(report["reason"])
    run = Run(report["figures"], collapsed=report["status"] == "collapsed")
    if "probe_before_ns" in run.figures:
        run.probes = (run.figures.pop("probe_before_ns"), run.figures.pop("probe_after_ns"))
    return run


def trial(name: str, arguments: str, setting: str = "") -> Contender:
    """A contender that is one call of the trial program."""
    def run(build: Build) -> Run:
        return run_json(build.folder / "bench" / "trial", *arguments.split())
    return Contender(name, run, setting, probes_itself=True)


def probe() -> float:
    """A cache line's round trip between the two CPUs, in nanoseconds."""
    return run_json(TRIAL, "probe").figures["probe_ns"]


def timed(work: Callable[[], object]) -> Run:
    """Gives the figure "seconds". It probes right next to the work, and so after any set-up."""
    before = probe()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    return Run({"seconds": seconds}, probes=(before, probe()))


@contextmanager
def private_daemon(build: Build) -> Iterator[Any]:
    """A running support.harness.Daemon. What is started through it ends with it."""
    def give_up(*_: object) -> None:
        raise Failed(f"the run did not end within {PATIENCE} s")

    # An alarm, because a wait with a timeout polls, which would add to the times.
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    daemon = Daemon(build.folder)
    try:
        yield daemon.start("--quiet")
    except FileNotFoundError as error:
        raise Unavailable(f"{error.filename} is missing") from error
    except (AssertionError, subprocess.TimeoutExpired) as error:
        raise Failed(f"a command failed: {error}") from error
    finally:
        signal.alarm(0)
        daemon.close()


@contextmanager
def pinned(side: int) -> Iterator[None]:
    """Keeps this process on one of the two CPUs. Those that it starts meanwhile stay there."""
    os.sched_setaffinity(0, {CPUS[side]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, ALLOWED)
