import sys
import textwrap

import pytest

from python import binding


@pytest.fixture
def emberq(daemon, monkeypatch):
    monkeypatch.setenv("EMBERQ_DIR", str(daemon.dir))
    return binding.load()


@pytest.fixture
def q(emberq):
    emberq.create("q", size=4096)
    with emberq.Queue("q") as opened:
        yield opened


@pytest.fixture
def script(daemon, tmp_path):
    """Runs source in a Python of its own, from a file, as multiprocessing needs."""
    def run(source, *arguments, **options):
        file = tmp_path / "script.py"
        file.write_text(textwrap.dedent(source))
        return daemon.run(sys.executable, "-X", "dev", file, *arguments, env=binding.ENV, **options)
    return run
