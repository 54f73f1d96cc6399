"""What waiting costs: the CPU time of a waiter and the daemon, and the delay of a wake."""

from typing import Sequence

from bench.driver.model import Goal, Metric, Row
from bench.driver.tools import trial

CPU = Metric("cpu", "%", 100)
DAEMON_CPU = Metric("daemon_cpu", "%", 100)
DAEMON_MEMORY = Metric("daemon_bytes", "MB", 1e-6)
SLOWEST_WAKE = Metric("max_ns", "ms", 1e-6)


def waiter(name: str, title: str, options: str, goals: Sequence[Goal]) -> Row:
    return Row(name, title, trial("emberq", f"waiter {options}"), goals, rounds=3, placed=False)


ROWS = [
    waiter("wait-idle", "A waiter plus the daemon, idle", "--time 1s",
           [Goal(CPU, 0.5, what="CPU")]),
    waiter("wait-200", "The same at 200 messages a second", "--time 1s --rate 200",
           [Goal(CPU, 2, what="CPU")]),
    waiter("wait-port", "The same with a push port that sends 20 a second",
           "--time 1s --rate 20 --port",
           [Goal(CPU, 1, what="CPU"), Goal(SLOWEST_WAKE, 2, what="worst wake")]),
    waiter("idle-queues", "The daemon with 1,000 idle queues of 64k", "--time 2s --queues 1000",
           [Goal(DAEMON_MEMORY, 20, what="private"), Goal(DAEMON_CPU, 0.5, what="CPU")]),
]
