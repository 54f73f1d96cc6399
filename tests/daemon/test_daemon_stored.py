"""A queue that an earlier build wrote has to stay readable for as long as its layout is served.

layout1.queue.gz was made by running this file, and is never made again: for a new layout, add
another. In tests/, after `make test-programs`: PYTHONPATH=. python3 daemon/test_daemon_stored.py
"""

import gzip
import json
import signal
import sys
from pathlib import Path

import pytest

from clients import create, describe
from support.harness import Daemon
from support.puppet import Puppet

STORED = Path(__file__).with_name("layout1.queue.gz")
LONG = "".join(f"{i:03} " for i in range(200))

pytestmark = pytest.mark.skipif(sys.byteorder != "little", reason="the file is little-endian")


def make_stored_queue():
    daemon = Daemon().start()
    create(daemon, "q", producers=2)
    puppet = Puppet(daemon).run("open q")

    # Up to just short of where both the ring and its 64-bit positions wrap.
    puppet.run(*["push " + "-" * 480, "acquire", "ack"] * 32)
    puppet.run("push kept", "push failed twice", "push held by the dead", "push " + LONG)
    dying = Puppet(daemon).run("open q")
    puppet.run("acquire", "keep", "acquire", "nack", "acquire")
    dying.run("acquire", "reserve")
    puppet.run("push ", "reserve", "abort", "push last", "nack", "nack")
    puppet.run("port q", "gpu_push from a port", "gpu_push and another").leave()
    daemon.emberq("seal", "q")
    daemon.stop(signal.SIGKILL)
    dying.kill()
    with STORED.open("xb") as file:
        file.write(gzip.compress((daemon.dir / "q.queue").read_bytes(), mtime=0))
    daemon.close()


def test_a_stored_queue_of_layout_1(make_daemon):
    daemon = make_daemon()
    daemon.dir.mkdir()
    (daemon.dir / "q.queue").write_bytes(gzip.decompress(STORED.read_bytes()))
    (daemon.dir / "q.access").write_text("60001 60100 0666\n")
    assert describe(daemon.start(), "q").items() >= {
        "size": 4096, "max_message": 1024, "uid": 60001, "gid": 60100, "mode": "0666",
        "messages": 8, "held": 0, "pushed": 40, "popped": 32, "producers": 2, "seals": 1,
        "sealed": False, "producer_deaths": 1, "consumer_deaths": 1}.items()

    daemon.emberq("push", "q", "new", "--seal")
    output = daemon.emberq("pop", "q", "--follow", "--format", "jsonl").stdout
    messages = [(one["data"], one["deliveries"]) for one in map(json.loads, output.splitlines())]
    from_port = [("from a port", 1), ("and another", 1)]
    assert [one for one in messages if one in from_port] == from_port
    assert [one for one in messages if one not in from_port] == [
        ("kept", 2), ("failed twice", 3), ("held by the dead", 2), (LONG, 1), ("", 1), ("last", 1),
        ("new", 1)]
    assert describe(daemon, "q").items() >= {"ended": True, "memory": 256 << 10}.items()


if __name__ == "__main__":
    make_stored_queue()
