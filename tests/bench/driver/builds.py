"""Today's emberq beside other builds of it, and beside itself, which shows the noise."""

from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from statistics import median, quantiles
from typing import Optional, Sequence, TypedDict

from bench.driver.model import TODAY, Build, Contender, Failed, Goal, Row, Run, Unavailable
from bench.driver.pairing import median_value, pair_up, placements_seen, ratios
from bench.driver.schedule import Sample

RELEASE = Build("0.1.0", TODAY.folder / "released", TODAY.folder / "released" / "source")
CONTROL = replace(TODAY, name="itself")

# The rows that each heuristic can affect. One that is not named here runs them all.
STREAMS = "value-* single-* batch-64 copy-1k zero-copy-* crowd"
PACED = f"{STREAMS} trip-* scale-blocked wait-idle wait-200"
AFFECTED = {
    "OWN_AHEAD": "value-* single-* pipeline",
    "TAKE_OVER": "batch-64 copy-1k",
    "COPY_FIRST": "copy-1k",
    "LOOK_AHEAD": f"{STREAMS} trip-spinning",
    "STRIDE": "batch-64 waves",
    "LULL": f"{STREAMS} waves pipeline",
    "KEEP_DISTANCE": "value-* single-*",
    "TRUCE": "window",
    "GIVE_WAY": f"{STREAMS} scale-blocked",
    "SPIN": f"{STREAMS} trip-waiting trip-sleeping scale-blocked wait-idle wait-200",
    "SPIN_LESS": "crowd trip-waiting trip-sleeping scale-blocked wait-idle wait-200",
}


class Spread(TypedDict):
    """Of today's figure over the other's, pair by pair."""

    low: float  # the quartiles
    median: float
    high: float
    count: int


class Comparison(TypedDict):
    what: str
    placement: str
    unit: str
    higher_is_better: bool
    value: float
    other: str
    other_value: float
    ratio: Spread
    control: Optional[Spread]


def without(heuristic: str) -> Build:
    return Build(f"no {heuristic}", TODAY.folder / "pace" / heuristic,
                 rows=AFFECTED.get(heuristic, PACED))


def on_build(subject: Contender, build: Build) -> Contender:
    def run(_: Build) -> Run:
        try:
            return subject.run(build)
        except Failed as reason:
            if build is RELEASE:  # which nobody can mend
                raise Unavailable(str(reason)) from reason
            raise
    return replace(subject, name=build.name, run=run)


def with_builds(row: Row, builds: Sequence[Build]) -> Row:
    fitting = [build for build in builds
               if any(fnmatchcase(row.name, pattern) for pattern in build.rows.split())]
    return replace(row, builds=[on_build(row.subject, build)
                                for build in fitting and [*fitting, CONTROL]])


def only_builds(row: Row) -> Row:
    """Without its rivals, and with a goal against each build, so that each gets enough pairs."""
    metrics = {goal.metric: goal.what for goal in row.goals}
    return replace(row, rivals=(), goals=[Goal(metric, None, [build.name], what)
                                          for metric, what in metrics.items()
                                          for build in row.builds])


def spread(values: Sequence[float]) -> Spread:
    low, _, high = quantiles(values, method="inclusive") if values[1:] else [values[0]] * 3
    return Spread(low=low, median=median(values), high=high, count=len(values))


def comparisons(row: Row, samples: Sequence[Sample]) -> list[Comparison]:
    found = []
    metrics = {goal.metric: goal.what for goal in row.goals}
    for (metric, what), placement in product(metrics.items(), placements_seen(row, samples)):
        paired = {other.name: pairs for other in row.builds
                  if (pairs := pair_up(row, other.label, samples, placement, metric))}
        control = paired.pop(CONTROL.name, None)
        found += [Comparison(
            what=what, placement=placement, unit=metric.unit,
            higher_is_better=metric.higher_is_better,
            value=median_value([ours for ours, _ in pairs], metric), other=name,
            other_value=median_value([theirs for _, theirs in pairs], metric),
            ratio=spread(ratios(pairs, metric)),
            control=spread(ratios(control, metric)) if control else None)
            for name, pairs in paired.items()]
    return found


def outcome(comparison: Comparison) -> str:
    """Today differs only if the middle half of the pairs is clear of 1 and of the control's."""
    ratio, control = comparison["ratio"], comparison["control"]
    if control is None or min(ratio["count"], control["count"]) < 3:
        return "too few"
    if ratio["low"] <= max(control["high"], 1) and ratio["high"] >= min(control["low"], 1):
        return "level"
    return "better" if (ratio["median"] > 1) == comparison["higher_is_better"] else "worse"
