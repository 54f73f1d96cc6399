import signal

import pytest

from support.harness import Daemon

# A run in the background, or under nohup, ignores these, and so would the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP:
    signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def make_daemon():
    """Makes daemons that are not yet started, and cleans up after them."""
    made = []

    def make():
        made.append(Daemon())
        return made[-1]

    yield make
    for one in made:
        one.close()


@pytest.fixture
def daemon(make_daemon):
    return make_daemon().start()


@pytest.fixture
def place(make_daemon):
    """An empty folder, with no daemon."""
    return make_daemon()
