"""From a row's runs to its verdicts: medians of paired ratios, for each placement seen."""

from statistics import median
from typing import Optional, Sequence, TypedDict

from bench.driver.model import Goal, Metric, Row
from bench.driver.schedule import PLACEMENTS, Sample


class Verdict(TypedDict):
    what: str
    placement: str
    unit: str
    higher_is_better: bool
    bound: float
    relative: bool  # the bound is on the ratio, not on the value
    value: Optional[float]  # the subject's median
    rival: str
    rival_value: Optional[float]
    ratio: Optional[float]
    count: int  # of pairs, or of runs if there is no rival
    unpaired: int  # rivals' settings that ran, but have no pair here and were left out
    met: Optional[bool]  # None if there was nothing to judge by


class Standing(TypedDict):
    name: str
    setting: str
    placement: str
    value: float
    runs: int


def select(samples: Sequence[Sample], label: str, placement: str, metric: Metric) -> list[Sample]:
    return [sample for sample in samples if sample.label == label
            and sample.placement == placement and metric.figure in sample.figures]


def median_value(samples: Sequence[Sample], metric: Metric) -> float:
    return median(sample.figures[metric.figure] for sample in samples) * metric.scale


def pair_up(ours: Sequence[Sample], theirs: Sequence[Sample]) -> list[tuple[Sample, Sample]]:
    """Gives each of their runs the nearest of ours in its round, if there is one."""
    pairs = []
    for other in theirs:
        near = [sample for sample in ours if sample.round == other.round]
        if near:
            pairs.append((min(near, key=lambda sample: abs(sample.order - other.order)), other))
    return pairs


def ratios(pairs: Sequence[tuple[Sample, Sample]], metric: Metric) -> list[float]:
    """A rival that moved nothing at all counts as one a second, which keeps the ratio finite."""
    return [ours.figures[metric.figure] / (theirs.figures[metric.figure] or 1)
            for ours, theirs in pairs]


def judge(row: Row, goal: Goal, samples: Sequence[Sample], placement: str) -> Verdict:
    metric = goal.metric
    ours = select(samples, row.subject.label, placement, metric)
    near = placement in ("fast", "middle")
    bound = goal.fast_bound if near and goal.fast_bound is not None else goal.bound
    verdict = Verdict(
        what=goal.what, placement=placement, unit=metric.unit, bound=bound,
        higher_is_better=metric.higher_is_better, relative=bool(goal.against),
        value=median_value(ours, metric) if ours else None,
        rival=goal.against[0] if len(goal.against) == 1 else "", rival_value=None, ratio=None,
        count=0 if goal.against else len(ours), unpaired=0, met=None)
    ran = {sample.label for sample in samples}
    labels = [one.label for one in row.rivals if one.name in goal.against and one.label in ran]
    paired = {label: pairs for label in labels
              if (pairs := pair_up(ours, select(samples, label, placement, metric)))}
    verdict["unpaired"] = len(labels) - len(paired)
    if paired:
        hardest = min if metric.higher_is_better else max
        label = hardest(paired, key=lambda label: median(ratios(paired[label], metric)))
        verdict["rival"] = label
        verdict["rival_value"] = median_value([theirs for _, theirs in paired[label]], metric)
        verdict["ratio"] = median(ratios(paired[label], metric))
        verdict["count"] = len(paired[label])
    result = verdict["ratio"] if goal.against else verdict["value"]
    if result is not None:
        verdict["met"] = result >= bound if metric.higher_is_better else result <= bound
    return verdict


def placements_seen(samples: Sequence[Sample]) -> list[str]:
    return [name for name in PLACEMENTS if any(sample.placement == name for sample in samples)]


def verdicts(row: Row, samples: Sequence[Sample]) -> list[Verdict]:
    ours = [sample for sample in samples if sample.label == row.subject.label]
    found = [judge(row, goal, samples, placement)
             for goal in row.goals for placement in placements_seen(ours) or ["any"]]
    if row.collapse_rate is not None and ours:
        collapses = sum(sample.collapsed for sample in ours)
        found.append(Verdict(
            what="collapses", placement="any", unit="runs", higher_is_better=False, bound=0,
            relative=False, value=collapses, rival="", rival_value=None, ratio=None,
            count=len(ours), unpaired=0, met=collapses == 0))
    return found


def standings(row: Row, samples: Sequence[Sample]) -> list[Standing]:
    """Every contender's median of the first goal's metric, best first in each placement."""
    metric = row.goals[0].metric
    found = [Standing(name=contender.name, setting=contender.setting, placement=placement,
                      value=median_value(runs, metric), runs=len(runs))
             for placement in placements_seen(samples) for contender in [row.subject, *row.rivals]
             if (runs := select(samples, contender.label, placement, metric))]
    return sorted(found, key=lambda one: one["value"], reverse=metric.higher_is_better)
