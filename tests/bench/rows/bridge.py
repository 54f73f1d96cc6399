"""Each direction of the bridge, beside a bare libnats client with the same stream and window.

A run has a fresh server on loopback, which shares the CPUs. It starts with all its messages waiting
and is timed from the program's start until the stream has stored them all, or has had them all
acknowledged. Their contents and order are checked afterwards.
"""

import struct
import time
from contextlib import closing, contextmanager
from functools import cache
from typing import Any, Callable, Iterator

from bench.driver.model import Build, Contender, Failed, Goal, Metric, Row, Run, Unavailable
from bench.driver.tools import private_daemon
from bridge.nats import MISSING, Client, Server
from support.harness import BUILD, wait_until

COUNT = 50_000
BARE = BUILD / "bench" / "bare-nats"
RATE = Metric("rate", "k/s", 1e-3, higher_is_better=True)


@cache
def framed() -> bytes:
    return b"".join(struct.pack("<IQ56x", 64, number) for number in range(COUNT))


@contextmanager
def both_sides(build: Build) -> Iterator[tuple[Any, Server]]:
    if MISSING:
        raise Unavailable(MISSING)
    with private_daemon(build) as daemon, closing(Server()) as server:
        server.start().add_stream(discard="new")
        yield daemon, server


def bare(verb: str, server: Server) -> list[object]:
    return [BARE, verb, f"nats://127.0.0.1:{server.port}", COUNT]


def run_out(build: Build, bridged: bool) -> Run:
    with both_sides(build) as (daemon, server):
        daemon.emberq("push", "q", "--format", "framed", "--seal", input=framed())
        start = time.perf_counter()
        daemon.run(*(["emberq", "bridge", "out", "q", server.url()] if bridged
                     else bare("publish", server)))
        seconds = time.perf_counter() - start
        if server.stored() != COUNT:
            raise Failed(f"the stream has {server.stored()} of {COUNT} messages")
        server.add_consumer(max_ack_pending=-1)
        daemon.run(*bare("consume", server))
    return Run({"rate": COUNT / seconds})


def run_in(build: Build, bridged: bool) -> Run:
    with both_sides(build) as (daemon, server), closing(Client(server)) as watcher:
        daemon.emberq("create", "q")
        daemon.run(*bare("publish", server))
        server.add_consumer(max_ack_pending=-1)
        start = time.perf_counter()
        with (daemon.home / "said").open("wb") as log:
            daemon.spawn(*(["emberq", "bridge", "in", server.url(), "q"] if bridged
                           else bare("consume", server)), stderr=log)
        wait_until(lambda: not watcher.api("STREAM.INFO.s")["state"]["messages"], "the last one")
        seconds = time.perf_counter() - start
        if bridged and daemon.emberq("pop", "q", "--all", "--format", "framed").stdout != framed():
            raise Failed("a message is lost, repeated or corrupt")
    return Run({"rate": COUNT / seconds})


def row(direction: str, title: str, run: Callable[[Build, bool], Run]) -> Row:
    return Row(f"bridge-{direction}", title, Contender("emberq", lambda build: run(build, True)),
               [Goal(RATE, 0.8, ["libnats"])],
               [Contender("libnats", lambda build: run(build, False))], rounds=5, placed=False)


ROWS = [
    row("out", "The bridge, 64 B out to JetStream", run_out),
    row("in", "The bridge, 64 B in from JetStream", run_in),
]
