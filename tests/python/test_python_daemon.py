"""`with emberq.daemon():`, in scripts that end well and badly."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from python import binding
from support.harness import BUILD, PATIENCE, wait_until

pytestmark = pytest.mark.plain_only

PRELUDE = """
import os, signal, subprocess, sys, emberq
home = sys.argv[1]

def works():
    with emberq.Queue("probe") as probe:
        probe.push(b"x")
        return probe.pop(0) == b"x"

def say(*words):
    print(*words, flush=True)
"""


@pytest.fixture
def start(place):
    """Starts a script in a group of its own. Its daemons are to be in `home`."""
    def spawn(script, **env):
        return place.spawn(sys.executable, "-c", PRELUDE + textwrap.dedent(script), place.home,
                           env={**binding.ENV, **env}, start_new_session=True, text=True,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    return spawn


@pytest.fixture
def run(start, place):
    """Runs a script that must succeed and leave nothing, and returns its stderr."""
    def attempt(script, **env):
        child = start(script, **env)
        error = child.communicate(timeout=PATIENCE)[1]
        assert child.returncode == 0, error
        assert list(place.home.iterdir()) == []
        return error

    return attempt


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [later for child in map(int, children) for later in (child, *descendants(child))]


def test_it_serves_the_script_and_its_children_and_restores_the_environment(run):
    run("""
        before = dict(os.environ)
        with emberq.daemon(dir=home) as folder:
            assert os.path.dirname(folder) == home and os.environ["EMBERQ_DIR"] == folder
            subprocess.run(["emberq", "push", "q", "hello"], check=True)
            assert emberq.Queue("q").pop(0) == b"hello"
        assert os.environ == before and not os.path.exists(folder)
    """, PATH="/nonexistent")


def test_the_command_on_the_path_is_not_the_one_that_runs(run, tmp_path):
    (tmp_path / "emberq").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "emberq").chmod(0o755)
    run("""
        with emberq.daemon(dir=home):
            assert works()
            os.environ["PATH"] = "/the/scripts/own"
        assert os.environ.pop("PATH") == "/the/scripts/own"
        with emberq.daemon() as folder:
            assert folder.startswith("/dev/shm/") and "PATH" not in os.environ
    """, PATH=str(tmp_path))


def test_blocks_nest_and_an_exception_ends_one(run):
    run("""
        with emberq.daemon(dir=home) as outer:
            emberq.Queue("q").push(b"outer")
            try:
                with emberq.daemon(dir=home) as inner:
                    assert not os.path.exists(f"{inner}/q.queue") and inner != outer
                    raise KeyError
            except KeyError:
                assert os.listdir(home) == [os.path.basename(outer)]
            assert emberq.Queue("q").pop(0) == b"outer"
    """)


def test_max_memory_limits_the_queues(run):
    run("""
        with emberq.daemon(dir=home, max_memory=32 << 20):
            emberq.create("small", size=1 << 20)
            try:
                emberq.create("large", size=64 << 20)
            except OSError as error:
                assert "--max-memory" in str(error)
            else:
                sys.exit("it was created")
    """)


def test_the_log_is_printed_by_the_end_of_the_block(run):
    error = run(f"""
        with emberq.daemon(dir=home):
            subprocess.run("{BUILD}/tests/puppet", check=True, text=True,
                           input=f"log {{os.environ['EMBERQ_LOG']}}\\nsay 4711\\n")
        print("after", file=sys.stderr)
    """)
    assert error.index("4711") < error.index("after")


@pytest.mark.parametrize("whom, name", [
    ("group", "SIGINT"), ("group", "SIGTERM"), ("group", "SIGALRM"),
    ("every process", "SIGTERM"), ("every process", "SIGUSR1")])
def test_a_signal_leaves_the_daemon_until_the_block_ends(start, place, whom, name):
    number = signal.Signals[name]
    child = start(f"""
        with emberq.daemon(dir=home):
            signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}])
            say("ready")
            signal.sigwait([{number:d}])
            input()
            say(all(works() for _ in range(200)))
    """)
    assert child.stdout.readline() == "ready\n"
    if whom == "group":
        os.killpg(child.pid, number)
    else:
        for pid in child.pid, *descendants(child.pid):
            os.kill(pid, number)
    assert child.communicate("\n", PATIENCE) == ("True\n", "")
    assert list(place.home.iterdir()) == []


def test_a_killed_script_leaves_nothing_though_its_fork_lives(start, place):
    child = start("""
        with emberq.daemon(dir=home):
            if os.fork() == 0:
                say(works())
                say(input())
                os._exit(0)
            signal.pause()
    """)
    assert child.stdout.readline() == "True\n"
    child.kill()
    wait_until(lambda: not list(place.home.iterdir()), "the folder to go")
    assert child.communicate("still here\n", PATIENCE)[0] == "still here\n"


def test_a_fork_that_leaves_the_block_stops_nothing(run):
    assert run("""
        with emberq.daemon(dir=home):
            if os.fork() == 0:
                sys.exit()
            assert os.wait()[1] == 0
            assert all(works() for _ in range(200))
    """, PYTHONWARNINGS="error") == ""


@pytest.mark.parametrize("arguments, exception", [
    ("dir=home + '/absent'", "OSError: cannot start a daemon: emberq: cannot make a folder in"),
    ("max_memory=0", "ValueError: max_memory must be above 0"),
    ("max_memory='1G'", "TypeError: max_memory must be an integer")])
def test_a_failure_to_start_says_why(start, arguments, exception):
    child = start(f"with emberq.daemon({arguments}): say('entered')")
    output, error = child.communicate(timeout=PATIENCE)
    assert output == "" and error.splitlines()[-1].startswith(exception)
