"""emberq beside other queues: streams, round trips and a crowd."""

from typing import Mapping, Sequence

from bench.driver.model import RATE, Contender, Goal, Metric, Row
from bench.driver.tools import trial

P50 = Metric("p50_ns", "µs", 1e-3)
P99 = Metric("p99_ns", "µs", 1e-3)

# The ways to wait that each contender runs with. Its best counts.
Field = Mapping[str, Sequence[str]]

RINGS = ("baseline", "baseline-packed", "ck_ring", "rte_ring", "rte_ring-rts")
STREAMING: Field = {
    **{ring: ["spin", "backoff"] for ring in RINGS},
    "boost": ["block", "backoff"], "iceoryx": ["backoff"], "zeromq": ["block"], "mq": ["block"],
    "pipe": ["block", "backoff"]}
SPINNING: Field = {
    **{name: ["spin"] for name in [*RINGS, "boost", "iceoryx", "mq", "pipe"]}, "zeromq": ["block"]}
SLEEPING: Field = {name: ["block"] for name in ["futex", "boost", "zeromq", "mq", "pipe"]}
CROWDED: Field = {
    **{ring: ["yield"] for ring in RINGS},
    "boost": ["block", "yield"], "mq": ["block"], "pipe": ["block"]}

PEERS = ("baseline", "ck_ring", "rte_ring", "boost", "iceoryx", "zeromq", "mq", "pipe")


def only(field: Field, *names: str) -> Field:
    return {name: waits for name, waits in field.items() if name.split("-")[0] in names}


def rivals(workload: str, options: str, field: Field, *notes: str) -> list[Contender]:
    """A name such as rte_ring-rts is one more setting of rte_ring."""
    return [trial(name.split("-")[0], f"{workload} {name} --wait {wait} {options}",
                  ", ".join([*name.split("-")[1:], wait, *notes]))
            for name, waits in field.items() for wait in waits]


def race(name: str, title: str, arguments: str, field: Field, goals: Sequence[Goal],
         wait: str = "block", charted: bool = False, collapse_rate: float | None = None) -> Row:
    workload, options = arguments.split(maxsplit=1)
    subject = trial("emberq", f"{workload} emberq --wait {wait} {options}")
    return Row(name, title, subject, goals, rivals(workload, options, field), rounds=7,
               charted=charted, collapse_rate=collapse_rate)


SINGLE_GOALS = [Goal(RATE, 5, ["ck_ring"], fast_bound=3),
                Goal(RATE, 1.5, ["baseline"], fast_bound=1)]

ROWS = [
    race("single-16", "1 to 1, single messages of 16 B", "stream --size 16",
         only(STREAMING, "baseline", "ck_ring", "rte_ring"), SINGLE_GOALS),
    race("single-64", "1 to 1, single messages of 64 B", "stream --size 64",
         STREAMING, SINGLE_GOALS, charted=True),
    race("batch-64", "1 to 1, batches of 32, 64 B", "stream --size 64 --batch 32",
         only(STREAMING, "rte_ring", "pipe"), [Goal(RATE, 1.5, ["rte_ring"])], charted=True),
    race("copy-1k", "1 to 1, 1 KiB, copied", "stream --size 1k",
         STREAMING, [Goal(RATE, 1, PEERS)], charted=True),
    # What counts here is how much of the cache a lap takes. Rings of slots round their count down
    # to a power of two, so that 8M gives them the 64 messages that 4M gives emberq.
    Row("copy-64k", "1 to 1, 64 KiB, copied", trial("emberq", "stream emberq --size 64k --ring 4M"),
        [Goal(RATE, 1, PEERS)],
        [*rivals("stream", "--size 64k --ring 8M", STREAMING),
         *rivals("stream", "--size 64k --ring 4M", only(STREAMING, "baseline"), "4M")], rounds=7),
    race("zero-copy-64k", "1 to 1, 64 KiB, zero-copy", "stream --size 64k --ring 8M --zero-copy",
         {"iceoryx": ["spin", "backoff"]}, [Goal(RATE, 5, ["iceoryx"])], charted=True),
    race("zero-copy-64", "1 to 1, single messages of 64 B, zero-copy", "stream --zero-copy",
         {"iceoryx": ["backoff"]}, [Goal(RATE, 5, ["iceoryx"])]),
    race("trip-spinning", "Round trip, 64 B, spinning", "roundtrip --size 64",
         SPINNING, [Goal(P50, 1, PEERS, what="p50"), Goal(P99, 1, PEERS, what="p99")],
         wait="spin", charted=True),
    race("trip-waiting", "Round trip, 64 B, with each one's own wait", "roundtrip --size 64",
         only(SLEEPING, "futex", "pipe"), [Goal(P50, 1, ["futex", "pipe"], what="p50")]),
    race("trip-sleeping", "Round trip, 64 B, sleeping", "roundtrip --ring 4k --gap 0.3ms",
         SLEEPING, [Goal(P50, 1.2, ["futex"], what="p50")]),
    race("crowd", "4 producers and 4 consumers on 2 cores, 64 B",
         "stream --producers 4 --consumers 4 --time 100ms --deadline 250ms",
         CROWDED, [Goal(RATE, 1, ["baseline"]), Goal(RATE, 5, ["boost"])],
         charted=True, collapse_rate=10_000),
]
