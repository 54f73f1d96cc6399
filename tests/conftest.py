import pytest

from support.harness import Daemon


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
