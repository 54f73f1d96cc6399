"""python_trial.py WORKLOAD CPU CPU: one checked run between Python processes on those CPUs."""

import json
import multiprocessing
import os
import sys
import time
import tracemalloc
from typing import Any, Callable

import numpy

import emberq

CONTEXT = multiprocessing.get_context("fork")

MESSAGES = 50_000
BATCH = 4096
RECORDS = 2000 * BATCH
RECORD = numpy.dtype([("id", "u8"), ("value", "f8")])

WORKERS = 4
ARRAY_BYTES = 10_000_000
ARRAYS_QUEUED = 6  # as many as emberq's ring has room for
ARRAYS_TO_WARM_UP = 12
ARRAYS_TIMED = 60
ARRAYS_TRACED = 8
PAGE = 4096

Figures = dict[str, float]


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


def send_arrays(put: Callable[[Any], None], worker: int) -> None:
    array = numpy.full((1000, ARRAY_BYTES // 4000), worker, "f4")
    while True:
        put(array)


def check_array(array: Any) -> None:
    pages = array.reshape(-1)[::PAGE // array.itemsize]
    if array.nbytes != ARRAY_BYTES or not 1 <= pages.min() == pages.max() <= WORKERS:
        raise ValueError("an array is wrong")


def check_in_place(queue: emberq.Queue) -> None:
    with queue.acquire(copy=False) as message:
        check_array(message.array())


def receive_arrays(check_next: Callable[[], None]) -> Figures:
    """The heap is traced apart from the timing, which that would slow."""
    def receive(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            check_next()
        return count * ARRAY_BYTES / (time.perf_counter() - start)

    receive(ARRAYS_TO_WARM_UP)
    bandwidth = receive(ARRAYS_TIMED)
    tracemalloc.start()
    receive(ARRAYS_TRACED)
    return {"bandwidth": bandwidth, "heap": tracemalloc.get_traced_memory()[1]}


def run_crowd(workload: str, cpus: list[int]) -> Figures:
    os.sched_setaffinity(0, cpus)
    standard: Any = CONTEXT.Queue(ARRAYS_QUEUED)
    put, check_next = standard.put, lambda: check_array(standard.get())
    if workload == "arrays":
        queue = emberq.Queue("q", max_message=ARRAY_BYTES + PAGE)
        put, check_next = queue.push_array, lambda: check_in_place(queue)
    for worker in range(1, WORKERS + 1):
        CONTEXT.Process(target=send_arrays, args=(put, worker), daemon=True).start()
    return receive_arrays(check_next)


def run_pair(workload: str, cpus: list[int]) -> Figures:
    standard: Any = CONTEXT.Queue()
    sides: dict[str, tuple[Callable[[], None], Callable[[], float]]] = {
        "multiprocessing": (lambda: send_singles(standard.put),
                            lambda: receive_singles(standard.get)),
        "single": (lambda: send_singles(emberq.Queue("q").push),
                   lambda: receive_singles(emberq.Queue("q").pop)),
        "records": (lambda: send_records(emberq.Queue("q")),
                    lambda: receive_records(emberq.Queue("q"))),
    }
    send, receive = sides[workload]
    os.sched_setaffinity(0, cpus[:1])
    CONTEXT.Process(target=send, daemon=True).start()
    os.sched_setaffinity(0, cpus[1:])
    return {"rate": receive()}


def main(workload: str, *cpus: str) -> None:
    run = run_crowd if workload.endswith("arrays") else run_pair
    print(json.dumps({"status": "ok", "figures": run(workload, list(map(int, cpus)))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
