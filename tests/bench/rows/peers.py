"""emberq beside other queues: streams, round trips and a crowd."""

from typing import Any, Mapping, Sequence

from bench.driver.builds import RELEASE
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

# Rings for one producer and one consumer need no CAS. They are no rivals, but show what that costs.
LIMIT = "SPSC limit"


def only(field: Field, *names: str) -> Field:
    return {name: waits for name, waits in field.items() if name.split("-")[0] in names}


def rivals(workload: str, options: str, field: Field, *notes: str) -> list[Contender]:
    """A name such as rte_ring-rts is one more setting of rte_ring."""
    return [trial(name.split("-")[0], f"{workload} {name} --wait {wait} {options}",
                  ", ".join([*name.split("-")[1:], wait, *notes]))
            for name, waits in field.items() for wait in waits]


def limits(workload: str, options: str, *names: str) -> list[Contender]:
    waits = ["spin", "backoff"] if workload == "stream" else ["spin"]
    return [trial(LIMIT, f"{workload} {name}-spsc --wait {wait} {options}", f"{name}, {wait}")
            for name in names for wait in waits]


def race(name: str, title: str, arguments: str, field: Field, goals: Sequence[Goal],
         subject: str = "emberq", limit: Sequence[str] = (), checked: str = "every byte",
         **more: Any) -> Row:
    """`more` are fields of the row."""
    workload, options = arguments.split(maxsplit=1)
    shown = [Goal(goals[0].metric, None, [LIMIT], goals[0].what)] if limit else []
    return Row(name, title, trial("emberq", f"{workload} {subject} {options}"), [*goals, *shown],
               [*rivals(workload, options, field), *limits(workload, options, *limit)],
               rounds=7, checked=checked, **more)


SPSC = ("ck_ring", "rte_ring")
FASTEST = [Goal(RATE, 1, PEERS)]
VALUE_GOALS = [Goal(RATE, 1.1, PEERS), Goal(RATE, 5, ["ck_ring"])]
CALL_GOALS = [Goal(RATE, None, PEERS), Goal(RATE, 1.5, [RELEASE.name])]
IN_PART = "64 B, and a word in every 256"

ROWS = [
    race("value-16", "Single values of 16 B, inline", "stream --size 16",
         only(STREAMING, "baseline", "ck_ring", "rte_ring"), VALUE_GOALS, "emberq-values", SPSC),
    race("value-64", "Single values of 64 B, inline", "stream --size 64",
         STREAMING, VALUE_GOALS, "emberq-values", SPSC, charted=True),
    *(race(f"single-{size}", f"`emberq_push` and `emberq_pop`, {size} B", f"stream --size {size}",
           only(STREAMING, "baseline"), CALL_GOALS) for size in (16, 64)),
    race("single-48", "The same for 48 B, a size with no code of its own", "stream --size 48",
         only(STREAMING, "baseline"), [Goal(RATE, None, PEERS)]),
    race("batch-64", "Batches of 32, 64 B", "stream --size 64 --batch 32",
         only(STREAMING, "rte_ring", "pipe"), [Goal(RATE, 1.5, PEERS)], limit=["rte_ring"],
         charted=True),
    race("waves", "A port's ring, 16 B in batches of 256", "stream --size 16 --batch 256",
         {}, [Goal(RATE, 150)], "emberq-waves"),
    race("copy-1k", "1 KiB, copied", "stream --size 1k", STREAMING, FASTEST, checked=IN_PART,
         charted=True),
    # What counts here is how much of the cache a lap takes. Rings of slots round their count down
    # to a power of two, so that 8M gives them the 64 messages that 4M gives emberq.
    Row("copy-64k", "64 KiB, copied", trial("emberq", "stream emberq --size 64k --ring 4M"),
        FASTEST,
        [*rivals("stream", "--size 64k --ring 8M", STREAMING),
         *rivals("stream", "--size 64k --ring 4M", only(STREAMING, "baseline"), "4M")],
        rounds=7, checked=IN_PART),
    race("zero-copy-64k", "64 KiB, zero-copy", "stream --size 64k --ring 8M --zero-copy",
         {"iceoryx": ["spin", "backoff"]}, [Goal(RATE, 5, ["iceoryx"])],
         checked="64 B, and the last word", charted=True),
    race("zero-copy-64", "64 B, zero-copy", "stream --zero-copy",
         {"iceoryx": ["backoff"]}, [Goal(RATE, 5, ["iceoryx"])]),
    race("trip-spinning", "Round trip, 64 B, spinning", "roundtrip --size 64",
         SPINNING, [Goal(P50, 1, PEERS, "p50"), Goal(P99, 1, PEERS, "p99")],
         "emberq --wait spin", SPSC, charted=True),
    race("window", "Round trip of 32 single messages, 64 B", "roundtrip --size 64 --count 32",
         only(SPINNING, "baseline", "ck_ring", "rte_ring"), [Goal(P50, None, PEERS, "p50")]),
    race("trip-waiting", "Round trip, 64 B, with each one's own wait", "roundtrip --size 64",
         only(SLEEPING, "futex", "pipe"), [Goal(P50, 1, ["futex", "pipe"], "p50")], placed=False),
    race("trip-sleeping", "Round trip, 64 B, sleeping", "roundtrip --ring 4k --gap 0.3ms",
         SLEEPING, [Goal(P50, None, list(SLEEPING), "p50"), Goal(P50, 1.2, ["futex"], "p50")],
         placed=False),
    race("crowd", "4 producers and 4 consumers on 2 cores, 64 B",
         "stream --producers 4 --consumers 4 --time 100ms --deadline 250ms",
         CROWDED, [*FASTEST, Goal(RATE, 5, ["boost"])], charted=True, collapse_rate=10_000),
]
