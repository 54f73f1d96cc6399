"""A call between two processes, beside a round trip over two queues and ZeroMQ's REQ and REP."""

from typing import Optional, Sequence

from bench.driver.model import Goal, Row
from bench.driver.tools import trial
from bench.rows.peers import P50

PLAIN = "two queues"


def call(name: str, title: str, wait: str, options: str, zeromq_waits: Sequence[str] = ("block",),
         bounds: Sequence[Optional[float]] = (None, None)) -> Row:
    """Both of emberq's contenders wait in the same way."""
    return Row(name, title, trial("emberq", f"roundtrip emberq-calls --wait {wait} {options}"),
               [Goal(P50, bound, [rival], "p50")
                for bound, rival in zip(bounds, [PLAIN, "zeromq"])],
               [trial(PLAIN, f"roundtrip emberq --wait {wait} {options}", wait),
                *(trial("zeromq", f"roundtrip zeromq-req --wait {each} {options}", f"req, {each}")
                  for each in zeromq_waits)],
               rounds=7, placed=wait == "spin", checked="every byte")


ROWS = [
    *(call(f"call-{size}", f"A call, {size} B, spinning", "spin", f"--size {size}",
           ["spin", "yield", "block"], bounds=(1.3, 1 / 5)) for size in (64, 16)),
    call("call-waiting", "A call, 64 B, with each one's own wait", "block", "--size 64"),
    call("call-sleeping", "A call, 64 B, sleeping", "block", "--ring 4k --gap 0.3ms"),
]
