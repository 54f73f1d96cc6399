"""More runs, until every goal has enough pairs in each placement.

Nobody here can choose the placement, and one of the two may be rare. So all rows wait together, and
whichever placement comes up goes to the rows that lack it.
"""

import time
from collections import deque
from typing import Callable, Sequence

from bench.driver.model import Row
from bench.driver.pairing import lacking
from bench.driver.schedule import LIMITS_NS, Record, placement_of, round_run

NAP = 0.01


def top_up(jobs: Sequence[tuple[Row, Record]], probe: Callable[[], float],
           has_time: Callable[[], bool]) -> None:
    """It waits only for a placement that some run has had."""
    seen = {sample.placement for _, record in jobs for sample in record.samples}

    def needs(row: Row, record: Record) -> list[str]:
        placements = [name for name in LIMITS_NS if name in seen] if row.placed else ["any"]
        return [name for name in placements if lacking(row, record, name)]

    line = deque((*job, names) for job in jobs if (names := needs(*job)))
    while line and has_time():
        trip = probe()
        ready = [(name, at) for name in (str(placement_of((trip, trip))), "any")
                 for at, (_, _, names) in enumerate(line) if name in names]
        if not ready:
            time.sleep(NAP)
            continue
        placement, at = ready[0]
        row, record, _ = line[at]
        del line[at]
        rivals = [one for one in lacking(row, record, placement) if one is not row.subject]
        round_run(row, record, rivals[:2], probe)
        if names := needs(row, record):
            line.append((row, record, names))
