"""What a row of the benchmark is made of.

To add rows, put a file in tests/bench/rows/ that defines `ROWS`, a list of `Row`. A contender is a
function that makes one short run with a `Build`, checks its messages and returns a `Run`. The
driver does the rest: it interleaves the runs, probes the placement, pairs, judges and reports.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence

from support.harness import BUILD, ROOT


class Unavailable(Exception):
    """A contender cannot run here. It is skipped, with this reason."""


class Failed(Exception):
    """A run went wrong, as when a message was lost or corrupt. The benchmark fails."""


@dataclass(frozen=True)
class Build:
    name: str
    folder: Path  # with bin, lib and bench in it
    source: Path = ROOT  # for the Python package
    rows: str = "*"  # patterns for the names of those that it runs


TODAY = Build("emberq", BUILD)


@dataclass
class Run:
    figures: dict[str, float]
    collapsed: bool = False
    probes: Optional[tuple[float, float]] = None  # a cache line's round trip, before and after


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[Build], Run]
    # Contenders of one name are settings of one peer, and the best of them counts.
    setting: str = ""
    probes_itself: bool = False  # or else the driver probes around each run

    @property
    def label(self) -> str:
        return f"{self.name} ({self.setting})" if self.setting else self.name


@dataclass(frozen=True)
class Metric:
    figure: str  # its key in Run.figures
    unit: str
    scale: float = 1  # from the figure to the unit
    higher_is_better: bool = False


RATE = Metric("rate", "M/s", 1e-6, higher_is_better=True)  # of messages a second


@dataclass(frozen=True)
class Goal:
    """A bound on the subject's figure, or with `against` on its ratio to the best of those."""

    metric: Metric
    bound: Optional[float]  # a ratio, or else in the metric's unit; None only shows the ratio
    against: Sequence[str] = ()
    what: str = ""  # tells apart the metrics of one row


@dataclass(frozen=True)
class Row:
    name: str  # for --only
    title: str
    subject: Contender
    goals: Sequence[Goal]
    rivals: Sequence[Contender] = ()
    rounds: int = 9  # with every rival; more follow for those that may be the best
    placed: bool = True  # False where the distance between two CPUs does not matter to the goals
    checked: str = ""  # of each message, in a race between queues
    charted: bool = False
    # Runs below this many messages a second have collapsed, and the subject must have none.
    collapse_rate: Optional[float] = None
    builds: Sequence[Contender] = ()  # the subject on other builds, which the driver adds
