"""python_trial.py WORKLOAD CPU CPU: one checked run between two pinned Python processes."""

import json
import multiprocessing
import os
import sys
import time
from typing import Any, Callable

import numpy

import emberq

MESSAGES = 50_000
BATCH = 4096
RECORDS = 2000 * BATCH
RECORD = numpy.dtype([("id", "u8"), ("value", "f8")])


def send_singles(put: Callable[[bytes], None]) -> None:
    for number in range(MESSAGES + 1):
        put(number.to_bytes(64, "little"))


def receive_singles(get: Callable[[], bytes]) -> float:
    """The clock starts at the first message, so that starting a process does not count."""
    get()
    start = time.perf_counter()
    for number in range(1, MESSAGES + 1):
        if get() != number.to_bytes(64, "little"):
            raise ValueError(f"message {number} is wrong")
    return MESSAGES / (time.perf_counter() - start)


def send_records(queue: emberq.Queue) -> None:
    batch = numpy.zeros(BATCH, RECORD)
    queue.push(b"")
    for first in range(0, RECORDS, BATCH):
        batch["id"] = batch["value"] = numpy.arange(first, first + BATCH)
        queue.push_records(batch)


def receive_records(queue: emberq.Queue) -> float:
    batch = numpy.empty(BATCH, RECORD)
    queue.pop()
    start = time.perf_counter()
    done = 0
    while done < RECORDS:
        got = batch[:queue.pop_records(batch)]
        expected = numpy.arange(done, done + len(got))
        if (got["id"] != expected).any() or (got["value"] != expected).any():
            raise ValueError(f"a record after {done} is wrong")
        done += len(got)
    return RECORDS / (time.perf_counter() - start)


def main(workload: str, *cpus: str) -> None:
    context = multiprocessing.get_context("fork")
    standard: Any = context.Queue()
    sides: dict[str, tuple[Callable[[], None], Callable[[], float]]] = {
        "multiprocessing": (lambda: send_singles(standard.put),
                            lambda: receive_singles(standard.get)),
        "single": (lambda: send_singles(emberq.Queue("q").push),
                   lambda: receive_singles(emberq.Queue("q").pop)),
        "records": (lambda: send_records(emberq.Queue("q")),
                    lambda: receive_records(emberq.Queue("q"))),
    }
    send, receive = sides[workload]
    os.sched_setaffinity(0, {int(cpus[0])})
    context.Process(target=send, daemon=True).start()
    os.sched_setaffinity(0, {int(cpus[1])})
    print(json.dumps({"status": "ok", "figures": {"rate": receive()}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
