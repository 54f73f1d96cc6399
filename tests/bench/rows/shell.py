"""The emberq command, beside the cheapest programs that could stand in its place.

A timed pipeline writes to /dev/null, so that a reader's cost does not flatter the ratio. The queue
must then count every message as popped, and an untimed pass compares the output itself.
"""

import os
import re
import struct
import subprocess
import time
from functools import cache
from pathlib import Path
from typing import Any, Sequence

from bench.driver.model import RATE, Build, Contender, Failed, Goal, Metric, Row, Run, Unavailable
from bench.driver.tools import pinned, private_daemon, timed

LINES = 5_000_000
SPAWNS = 100
RECORDS = 1_000_000
RECORD_FIELDS = "uint32_t id; float score; char name[16];"
CHUNK = 1 << 20

TIME = Metric("seconds", "ms", 1e3)
MEMORY = Metric("bytes", "MB", 1e-6)

Process = subprocess.Popen[bytes]


def expect(condition: bool, complaint: str) -> None:
    if not condition:
        raise Failed(complaint)


def join(processes: Sequence[Process]) -> None:
    for process in processes:
        expect(process.wait() == 0, f"{process.args!r} ended with status {process.returncode}")


def expect_popped(daemon: Any, count: int) -> None:
    popped = daemon.stat("q")["popped"]
    expect(popped == count, f"{popped} of {count} messages were popped")


@cache
def lines() -> bytes:
    return "\n".join(map(str, range(LINES))).encode() + b"\n"


def lines_file(daemon: Any) -> Path:
    path: Path = daemon.home / "lines"
    path.write_bytes(lines())
    return path


def pipeline_start(daemon: Any, source: Path, sink: int) -> list[Process]:
    with pinned(1):
        pop = daemon.spawn(daemon.bin / "emberq", "pop", "q", "--follow", stdout=sink)
    with pinned(0), source.open("rb") as file:
        return [daemon.spawn(daemon.bin / "emberq", "push", "q", "--seal", stdin=file), pop]


def memory_beyond_queue(process: Process) -> int:
    """Resident bytes that are not shared memory. A process that has exited has none."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return sum(1024 * int(size) for size in re.findall(r"Rss(?:Anon|File):\s*(\d+)", status))


def pipeline_check(daemon: Any, source: Path) -> int:
    """Compares the output with the input, and returns the sum of both commands' peak memory."""
    daemon.emberq("create", "q", "--fresh")
    processes = pipeline_start(daemon, source, subprocess.PIPE)
    peaks = [0, 0]
    offset = 0
    assert processes[1].stdout
    with processes[1].stdout as output:
        while chunk := output.read(CHUNK):
            expect(lines().startswith(chunk, offset), f"the output differs after byte {offset}")
            offset += len(chunk)
            peaks = [max(peak, memory_beyond_queue(one)) for peak, one in zip(peaks, processes)]
    join(processes)
    expect(offset == len(lines()), f"{offset} of {len(lines())} bytes came out")
    return sum(peaks)


def pipeline_memory(build: Build) -> Run:
    with private_daemon(build) as daemon:
        return Run({"bytes": pipeline_check(daemon, lines_file(daemon))})


def pipeline_emberq(build: Build) -> Run:
    with private_daemon(build) as daemon:
        source = lines_file(daemon)
        daemon.emberq("create", "q")
        run = timed(lambda: join(pipeline_start(daemon, source, subprocess.DEVNULL)))
        expect_popped(daemon, LINES)
    return run


def cats_start(daemon: Any, source: Path) -> list[Process]:
    with pinned(0), source.open("rb") as file:
        first = daemon.spawn("cat", stdin=file, stdout=subprocess.PIPE)
    with pinned(1), first.stdout:
        return [first, daemon.spawn("cat", stdin=first.stdout, stdout=subprocess.DEVNULL)]


def pipeline_cat(build: Build) -> Run:
    with private_daemon(build) as daemon:
        source = lines_file(daemon)
        return timed(lambda: join(cats_start(daemon, source)))


def spawn_time(daemon: Any, *command: str) -> Run:
    """From the start of one process to its exit, on average."""
    environment = {"EMBERQ_DIR": str(daemon.dir)}
    with pinned(0):
        start = time.perf_counter()
        for _ in range(SPAWNS):
            _, status = os.waitpid(os.posix_spawn(command[0], command, environment), 0)
            expect(status == 0, "a process failed")
        return Run({"seconds": (time.perf_counter() - start) / SPAWNS})


def spawn_emberq(build: Build) -> Run:
    with private_daemon(build) as daemon:
        daemon.emberq("create", "q")
        run = spawn_time(daemon, str(daemon.bin / "emberq"), "push", "q", "x")
        expect(daemon.emberq("pop", "q", "--all").stdout == b"x\n" * SPAWNS, "a push was lost")
    return run


def spawn_true(build: Build) -> Run:
    with private_daemon(build) as daemon:
        return spawn_time(daemon, "/bin/true")


@cache
def framed_records(count: int) -> bytes:
    frame = struct.Struct("<IIf16s")
    return b"".join(frame.pack(frame.size - 4, index, index / 7, b"item-%d." % index)
                    for index in range(count))


def struct_check(daemon: Any, count: int) -> None:
    daemon.emberq("push", "sample", "--format", "framed", input=framed_records(count))
    done = daemon.emberq("pop", "sample", "--all", "--struct", RECORD_FIELDS, status=None)
    if done.returncode == 2:
        raise Unavailable(f"could not run: {done.stderr.decode().strip()}")
    names = [int(index) for index in re.findall(rb"item-(\d+)\.", done.stdout)]
    expect(done.returncode == 0 and names == list(range(count)), "records were lost or misread")


def struct_pop(build: Build) -> Run:
    with private_daemon(build) as daemon:
        struct_check(daemon, 10_000)
        daemon.emberq("create", "q", "--size", "64M")
        daemon.emberq("push", "q", "--format", "framed", input=framed_records(RECORDS))
        with pinned(1):
            start = time.perf_counter()
            join([daemon.spawn(daemon.bin / "emberq", "pop", "q", "--all",
                               "--struct", RECORD_FIELDS, stdout=subprocess.DEVNULL)])
            seconds = time.perf_counter() - start
        expect_popped(daemon, RECORDS)
    return Run({"rate": RECORDS / seconds})


ROWS = [
    Row("pipeline", "5 M short lines, `emberq push` to `emberq pop --follow`",
        Contender("emberq", pipeline_emberq, probes_itself=True), [Goal(TIME, 2, ["cat | cat"])],
        [Contender("cat | cat", pipeline_cat, probes_itself=True)], rounds=15,
        checked="the count; the bytes in a pass of their own"),
    Row("pipeline-memory", "The memory of `emberq push` and `pop --follow`, beyond the queue's",
        Contender("emberq", pipeline_memory), [Goal(MEMORY, 16)], rounds=3, placed=False),
    Row("one-push", "One `emberq push q x` process", Contender("emberq", spawn_emberq),
        [Goal(TIME, 2, ["/bin/true"])], [Contender("/bin/true", spawn_true)], placed=False),
    Row("struct", "`emberq pop --all --struct`, records of three fields",
        Contender("emberq", struct_pop), [Goal(RATE, 5)], rounds=5, placed=False),
]
