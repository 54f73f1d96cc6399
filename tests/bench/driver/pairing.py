"""From a row's runs to its verdicts: medians of paired ratios, for each placement seen."""

from statistics import median
from typing import Optional, Sequence, TypedDict

from bench.driver.model import Contender, Goal, Metric, Row
from bench.driver.schedule import LIMITS_NS, Record, Sample

PAIRS_WANTED = 7
PAIRS_FOR_A_RATIO = 5

# A setting is out of the running once all of two or more pairs put it this far behind the best.
FAR_BEHIND = 1.5

Pairs = list[tuple[Sample, Sample]]


class Verdict(TypedDict):
    what: str
    placement: str
    unit: str
    higher_is_better: bool
    bound: Optional[float]
    relative: bool  # the bound is on the ratio, not on the value
    value: Optional[float]  # the subject's median: in the pairs, if there is a ratio
    rival: str
    rival_value: Optional[float]
    ratio: Optional[float]  # None while a setting that may be the best has too few pairs
    count: int  # of pairs, or of runs if there is no rival
    met: Optional[bool]  # None if there was nothing to judge by


class Standing(TypedDict):
    name: str
    setting: str
    placement: str
    value: float
    runs: int


def select(samples: Sequence[Sample], label: str, placement: str, metric: Metric) -> list[Sample]:
    """With "any", those of every placement."""
    return [sample for sample in samples if sample.label == label and sample.placement
            and placement in (sample.placement, "any") and metric.figure in sample.figures]


def median_value(samples: Sequence[Sample], metric: Metric) -> float:
    return median(sample.figures[metric.figure] for sample in samples) * metric.scale


def pair_up(row: Row, label: str, samples: Sequence[Sample], placement: str,
            metric: Metric) -> Pairs:
    """Gives each of their runs the subject's nearest in its round and placement, if any."""
    ours = select(samples, row.subject.label, placement, metric)
    pairs = []
    for other in select(samples, label, placement, metric):
        near = [one for one in ours if (one.round, one.placement) == (other.round, other.placement)]
        if near:
            pairs.append((min(near, key=lambda one: abs(one.order - other.order)), other))
    return pairs


def ratios(pairs: Pairs, metric: Metric) -> list[float]:
    """A rival that moved nothing at all counts as one a second, which keeps the ratio finite."""
    return [ours.figures[metric.figure] / (theirs.figures[metric.figure] or 1)
            for ours, theirs in pairs]


def leads(pairs: Pairs, metric: Metric) -> list[float]:
    """How many times better the subject was in each pair."""
    return [ratio if metric.higher_is_better else 1 / (ratio or 1)
            for ratio in ratios(pairs, metric)]


def contest(row: Row, goal: Goal, record: Record, placement: str) -> dict[str, Pairs]:
    """The pairs of each setting that may be the best of those that the goal names."""
    paired = {one.label: pair_up(row, one.label, record.samples, placement, goal.metric)
              for one in [*row.rivals, *row.builds]
              if one.name in goal.against and not record.is_out(one)}
    known = {label: leads(pairs, goal.metric) for label, pairs in paired.items() if pairs[1:]}
    closest = min((median(each) for each in known.values()), default=0.0)
    return {label: pairs for label, pairs in paired.items()
            if label not in known or min(known[label]) <= FAR_BEHIND * closest}


def lacking(row: Row, record: Record, placement: str) -> list[Contender]:
    """Who needs more runs in this placement, the neediest first."""
    counts: dict[str, int] = {}
    for goal in row.goals:
        if row.placed and not goal.against:
            counts[row.subject.label] = len(
                select(record.samples, row.subject.label, placement, goal.metric))
        counts.update((label, len(pairs))
                      for label, pairs in contest(row, goal, record, placement).items())
    return sorted((one for one in [row.subject, *row.rivals, *row.builds]
                   if counts.get(one.label, PAIRS_WANTED) < PAIRS_WANTED
                   and not record.is_out(row.subject)), key=lambda one: counts[one.label])


def judge(row: Row, goal: Goal, record: Record, placement: str) -> Verdict:
    metric = goal.metric
    ours = select(record.samples, row.subject.label, placement, metric)
    paired = contest(row, goal, record, placement)
    verdict = Verdict(
        what=goal.what, placement=placement, unit=metric.unit, bound=goal.bound,
        higher_is_better=metric.higher_is_better, relative=bool(goal.against),
        value=median_value(ours, metric) if ours else None,
        rival=goal.against[0] if len(goal.against) == 1 else "the best" if goal.against else "",
        rival_value=None, ratio=None,
        count=min(map(len, paired.values()), default=0) if goal.against else len(ours), met=None)
    if goal.against and verdict["count"] >= PAIRS_FOR_A_RATIO:
        label = min(paired, key=lambda label: median(leads(paired[label], metric)))
        verdict["value"] = median_value([one for one, _ in paired[label]], metric)
        verdict["rival"] = label
        verdict["rival_value"] = median_value([theirs for _, theirs in paired[label]], metric)
        verdict["ratio"] = median(ratios(paired[label], metric))
        verdict["count"] = len(paired[label])
    result = verdict["ratio"] if goal.against else verdict["value"]
    if result is not None and goal.bound is not None:
        verdict["met"] = result >= goal.bound if metric.higher_is_better else result <= goal.bound
    return verdict


def placements_seen(row: Row, samples: Sequence[Sample]) -> list[str]:
    seen = [name for name in LIMITS_NS if any(sample.placement == name for sample in samples)]
    return seen if row.placed and seen else ["any"]


def verdicts(row: Row, record: Record) -> list[Verdict]:
    ours = [sample for sample in record.samples if sample.label == row.subject.label]
    found = [judge(row, goal, record, placement)
             for placement in placements_seen(row, ours) for goal in row.goals]
    if row.collapse_rate is not None and ours:
        collapses = sum(sample.collapsed for sample in ours)
        found.append(Verdict(
            what="collapses", placement="any", unit="runs", higher_is_better=False, bound=0,
            relative=False, value=collapses, rival="", rival_value=None, ratio=None,
            count=len(ours), met=collapses == 0))
    return found


def standings(row: Row, samples: Sequence[Sample]) -> list[Standing]:
    """Every contender's median of the first goal's metric, best first in each placement."""
    metric = row.goals[0].metric
    found = [Standing(name=contender.name, setting=contender.setting, placement=placement,
                      value=median_value(runs, metric), runs=len(runs))
             for placement in placements_seen(row, samples)
             for contender in [row.subject, *row.rivals]
             if (runs := select(samples, contender.label, placement, metric))]
    return sorted(found, key=lambda one: one["value"], reverse=metric.higher_is_better)
