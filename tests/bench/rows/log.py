"""`emberq log` on a full log, beside a program that prints the same lines with fprintf.

Each is timed from its start to its exit, and writes to /dev/null. An untimed pass checks each line.
"""

import re
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

from bench.driver.model import RATE, Build, Contender, Goal, Row, Run
from bench.driver.tools import pinned, private_daemon
from bench.rows.shell import MEMORY, expect, join

SMALL, LARGE = 1 << 14, 1 << 20  # lines
LINE_BYTES = 64  # in the log
TEXT = b"step %d residual %g"
STYLES = {
    "plain": re.compile(rb"\d+\.\d{6} host thread \d+  lines\.c:\d+  (.*)\n"),
    "json": re.compile(rb'{"event":"line","run":1,"pid":\d+,"command":"[^"]+","time":\d+\.\d{6},'
                       rb'"block":null,"thread":\d+,"file":"lines\.c","line":\d+,"text":"(.*)"}\n'),
}

Command = list[object]


def writer(build: Build, how: str, count: int) -> Command:
    return [build.folder / "bench" / "log-lines", how, str(count)]


def filled_log(daemon: Any, build: Build, style: str, count: int) -> Command:
    """Returns the command that reads it."""
    daemon.emberq("create", "lines", "--log", "--size", str(count * LINE_BYTES))
    daemon.run(*writer(build, "log", count), env={"EMBERQ_LOG": "lines"})
    return [daemon.bin / "emberq", "log", "lines", *(["--json"] if style == "json" else [])]


def peak_memory(pid: int) -> int:
    """Shared memory included. A process that has exited has none."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def output_check(daemon: Any, command: Command, style: str, count: int) -> int:
    """Returns the command's peak memory, up to the last look that found it running."""
    process = daemon.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    peak = 0
    with process.stdout as output:
        for step in range(count):
            found = STYLES[style].fullmatch(output.readline())
            expect(found is not None and found[1] == TEXT % (step, 1 / (step + 1)),
                   f"line {step} is wrong")
            if step % 1024 == 0:
                peak = max(peak, peak_memory(process.pid))
        expect(b"step" not in output.read(), "there are too many lines")
    join([process])
    return peak


def rate(daemon: Any, command: Command, style: str, count: int) -> Run:
    output_check(daemon, command, style, count)
    with pinned(1):
        start = time.perf_counter()
        join([daemon.spawn(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)])
        return Run({"rate": count / (time.perf_counter() - start)})


def rate_emberq(style: str, count: int, build: Build) -> Run:
    with private_daemon(build) as daemon:
        return rate(daemon, filled_log(daemon, build, style, count), style, count)


def rate_fprintf(style: str, count: int, build: Build) -> Run:
    with private_daemon(build) as daemon:
        return rate(daemon, writer(build, style, count), style, count)


def memory(count: int, build: Build) -> Run:
    with private_daemon(build) as daemon:
        command = filled_log(daemon, build, "plain", count)
        return Run({"bytes": output_check(daemon, command, "plain", count)})


def rate_row(name: str, title: str, style: str) -> Row:
    return Row(name, title, Contender("emberq", partial(rate_emberq, style, LARGE)),
               [Goal(RATE, 3), Goal(RATE, 1, ["fprintf"])],
               [Contender("fprintf", partial(rate_fprintf, style, LARGE))], rounds=5, placed=False)


ROWS = [
    rate_row("log", "`emberq log`, 1 M lines of `step %d residual %g`", "plain"),
    rate_row("log-json", "The same with `--json`", "json"),
    Row("log-memory", "Its peak memory, for a log of 64 MiB",
        Contender("emberq", partial(memory, LARGE)),
        [Goal(MEMORY, 16), Goal(MEMORY, 1.5, ["a log of 1 MiB"])],
        [Contender("a log of 1 MiB", partial(memory, SMALL))], rounds=3, placed=False),
]
