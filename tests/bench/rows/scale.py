"""Costs that should not depend on a size: each at that size, over the same at a tenth of it."""

from typing import Mapping, Sequence

from bench.driver.model import RATE, Goal, Metric, Row
from bench.driver.tools import trial

FLAT = 1.25
COST = {"": Metric("cost_ns", "ns")}
DEAD = {"pop": Metric("pop_ns", "µs", 1e-3), "stat": Metric("stat_ns", "µs", 1e-3)}
BYTES = Metric("bytes_each", "B")
STALL = Goal(Metric("stall_ns", "ms", 1e-6), 50)


def tenfold(name: str, title: str, arguments: str, few: int | str, many: int | str,
            metrics: Mapping[str, Metric] = COST, rounds: int = 5,
            more: Sequence[Goal] = ()) -> Row:
    """`title` and `arguments` have {} for the size."""
    def shown(size: int | str) -> str:
        return f"{size:,}" if isinstance(size, int) else size

    fewer = trial(f"with {shown(few)}", arguments.format(few))
    flat = [Goal(metric, FLAT, [fewer.name], what=what) for what, metric in metrics.items()]
    return Row(f"scale-{name}", title.format(shown(many)), trial("emberq", arguments.format(many)),
               [*flat, *more], [fewer], rounds=rounds, placed=False)


ROWS = [
    tenfold("backlog", "Cost of a 64 B message with {} messages of backlog",
            "stream --backlog {} --ring 32M --time 200ms", 20_000, 200_000, rounds=7),
    tenfold("handles", "Cost of a 64 B message with {} idle handles",
            "stream --handles {}", 20, 200, rounds=9),
    tenfold("queues", "Cost of a 64 B message with {} idle queues",
            "stream --queues {}", 20, 200, rounds=9),
    tenfold("kept", "Acquire and nack, with {} messages kept", "nack --count {}", 1638, 16_384,
            {"beside": Metric("beside_ns", "ns"), "of those": Metric("kept_ns", "ns")}),
    tenfold("trays", "Keep and ack, in full trays of over {} messages",
            "trays --count {} --time 500ms", 10_000, 100_000),
    tenfold("kept-memory", "Memory for each of {} kept messages of 8 B", "hoard --count {}",
            100_000, 1_000_000, {"": BYTES}, rounds=3, more=[Goal(BYTES, 256)]),
    tenfold("blocked", "{} producers blocked on a full ring",
            "blocked --count {} --ring 64k --time 250ms", 50, 500,
            {"a message": COST[""], "one pop": Metric("wakes", "wakes")}, rounds=3),
    tenfold("dead-ports", "{} dead push ports with 32 messages each", "dead --count {}", 6, 60,
            DEAD),
    tenfold("dead-rings", "Two such ports, with rings of {}", "dead --count 2 --ring {}",
            "16M", "256M", DEAD, rounds=3),
    tenfold("close", "Closing a push port of {} after 32 messages", "close --ring {}",
            "16M", "256M", {"": Metric("close_ns", "µs", 1e-3)}),
    Row("port-pops", "Single pops of 64 B from a port's ring", trial("emberq", "prefilled --port"),
        [Goal(RATE, 0.7, ["host ring"])], [trial("host ring", "prefilled")], rounds=5,
        placed=False),
    Row("stall-delete", "The longest request while a queue of 3 GiB is deleted",
        trial("emberq", "delete --ring 2G --time 500ms"), [STALL], rounds=3, placed=False),
    Row("stall-purge", "The same during stat and purge of 8 dead ports of 128M",
        trial("emberq", "purge --count 8 --ring 128M --time 250ms"), [STALL], rounds=3,
        placed=False),
    Row("large-push", "The wait of a 1 MiB push among small ones",
        trial("emberq", "large --count 2 --ring 4M"), [Goal(Metric("wait_ns", "ms", 1e-6), 50)],
        rounds=3, placed=False),
]
