"""Makes a row's runs, in an order that keeps each rival's close in time to one of the subject's."""

import math
import random
from dataclasses import dataclass, field
from typing import Callable, Iterator, Optional, Sequence

from bench.driver.model import TODAY, Contender, Failed, Row, Unavailable

# By the round trip of a cache line, which stays below these many nanoseconds. The limit lies in the
# gap between the values that occur: 60 to 160 where the cores share a cache, and else 290 or more.
LIMITS_NS = {"near": 220, "far": math.inf}
PLACEMENTS = (*LIMITS_NS, "any")


@dataclass(frozen=True)
class Sample:
    label: str
    round: int
    order: int
    placement: Optional[str]  # None if it changed during the run
    figures: dict[str, float]
    collapsed: bool = False
    probes: Optional[tuple[float, float]] = None


@dataclass
class Record:
    samples: list[Sample] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # reasons, by label
    failed: dict[str, str] = field(default_factory=dict)
    rounds: int = 0

    def is_out(self, contender: Contender) -> bool:
        return contender.label in self.skipped or contender.label in self.failed


def placement_of(probes: Optional[tuple[float, float]]) -> Optional[str]:
    if probes is None:
        return "any"
    before, after = (next(name for name, limit in LIMITS_NS.items() if trip < limit)
                     for trip in probes)
    return before if before == after else None


def round_order(row: Row, others: Sequence[Contender], number: int) -> Iterator[Contender]:
    """The others, shuffled anew for each round, in twos with a run of the subject between."""
    rivals = list(others)
    random.Random(number).shuffle(rivals)
    for first in range(0, max(len(rivals), 1), 2):
        before, after = rivals[first:first + 1], rivals[first + 1:first + 2]
        yield from [*after, row.subject, *before] if number % 2 else [*before, row.subject, *after]


def sample_take(row: Row, contender: Contender, number: int, order: int,
                probe: Callable[[], float]) -> Sample:
    before = probe() if row.placed and not contender.probes_itself else None
    run = contender.run(TODAY)
    probes = run.probes if before is None else (before, probe())
    crawled = row.collapse_rate is not None and run.figures["rate"] < row.collapse_rate
    return Sample(contender.label, number, order, placement_of(probes), run.figures,
                  run.collapsed or crawled, probes)


def round_run(row: Row, record: Record, others: Sequence[Contender],
              probe: Callable[[], float]) -> None:
    """A contender that is unavailable or fails is not tried again, nor a row whose subject is."""
    for contender in round_order(row, others, record.rounds):
        if record.is_out(contender) or record.is_out(row.subject):
            continue
        try:
            record.samples.append(
                sample_take(row, contender, record.rounds, len(record.samples), probe))
        except Unavailable as reason:
            record.skipped[contender.label] = str(reason)
        except Failed as reason:
            record.failed[contender.label] = str(reason)
    record.rounds += 1


def row_run(row: Row, rounds: int, probe: Callable[[], float]) -> Record:
    record = Record()
    for _ in range(rounds):
        round_run(row, record, [*row.rivals, *row.builds], probe)
    return record
