"""Makes a row's runs, in an order that keeps each rival's close in time to one of the subject's."""

import math
import random
from dataclasses import dataclass, field
from typing import Callable, Iterator, Optional

from bench.driver.model import TODAY, Contender, Failed, Row, Unavailable

# By the round trip of a cache line, which stays below these many nanoseconds. The limits lie in the
# gaps between the values that occur: about 70, about 160, and 450 or more.
LIMITS_NS = {"fast": 110, "middle": 300, "slow": math.inf}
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


def placement_of(probes: Optional[tuple[float, float]]) -> Optional[str]:
    if probes is None:
        return "any"
    before, after = (next(name for name, limit in LIMITS_NS.items() if trip < limit)
                     for trip in probes)
    return before if before == after else None


def round_order(row: Row, number: int) -> Iterator[Contender]:
    """The rivals, shuffled anew for each round, in twos with a run of the subject between."""
    rivals = [*row.rivals, *row.builds]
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


def row_run(row: Row, rounds: int, probe: Callable[[], float]) -> Record:
    """A contender that is unavailable or fails is not tried again, nor a row whose subject is."""
    record = Record()
    for number in range(rounds):
        for contender in round_order(row, number):
            if {contender.label, row.subject.label} & {*record.skipped, *record.failed}:
                continue
            try:
                record.samples.append(
                    sample_take(row, contender, number, len(record.samples), probe))
            except Unavailable as reason:
                record.skipped[contender.label] = str(reason)
            except Failed as reason:
                record.failed[contender.label] = str(reason)
    return record
