"""The cost of a message with ten times the backlog, the handles and the queues."""

from bench.driver.model import Goal, Metric, Row
from bench.driver.tools import trial

COST = Metric("cost_ns", "ns")
FLAT = 1.25


def tenfold(option: str, noun: str, few: int, options: str = "") -> Row:
    many = trial("emberq", f"stream --{option} {10 * few} {options}")
    fewer = trial(f"with {few:,}", f"stream --{option} {few} {options}")
    return Row(f"scale-{option}", f"Cost of a 64 B message with {10 * few:,} {noun}", many,
               [Goal(COST, FLAT, [fewer.name])], [fewer])


ROWS = [
    tenfold("backlog", "messages of backlog", 20_000, "--ring 32M --time 200ms"),
    tenfold("handles", "idle handles", 20),
    tenfold("queues", "idle queues", 20),
]
