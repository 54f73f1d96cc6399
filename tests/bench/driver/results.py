"""The shape of results.json, from which the tables and the chart are made."""

import datetime
import os
import platform
import re
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any, Sequence, TypedDict

from bench.driver.builds import Comparison, comparisons
from bench.driver.model import Row
from bench.driver.pairing import Standing, Verdict, standings, verdicts
from bench.driver.schedule import Record, placement_of


class RowResult(TypedDict):
    name: str
    title: str
    subject: str
    charted: bool
    checked: str
    verdicts: list[Verdict]
    standings: list[Standing]
    comparisons: list[Comparison]
    skipped: dict[str, str]
    failed: dict[str, str]
    collapsed: dict[str, str]
    samples: list[dict[str, Any]]


class Results(TypedDict):
    command: str
    date: str
    machine: str
    probes_ns: dict[str, float]  # the median, by placement
    runs: int
    runs_moved: int  # the placement changed under them, so they were left out
    rows: list[RowResult]


def row_result(row: Row, record: Record) -> RowResult:
    runs = Counter(sample.label for sample in record.samples)
    collapses = Counter(sample.label for sample in record.samples if sample.collapsed)
    return RowResult(
        name=row.name, title=row.title, subject=row.subject.name, charted=row.charted,
        checked=row.checked, verdicts=verdicts(row, record),
        standings=standings(row, record.samples),
        comparisons=comparisons(row, record.samples), skipped=record.skipped, failed=record.failed,
        collapsed={label: f"{count} of {runs[label]} runs" for label, count in collapses.items()},
        samples=[asdict(sample) for sample in record.samples])


def machine() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpus, re.MULTILINE)
    kind = "virtual CPUs" if " hypervisor" in cpus else "CPUs"
    return (f"{model[1] if model else platform.machine()}, {os.cpu_count()} {kind}, "
            f"Linux {platform.release().split('-')[0]}")


def results_gather(command: str, rows: Sequence[RowResult]) -> Results:
    samples = [sample for row in rows for sample in row["samples"]]
    trips: dict[str, list[float]] = {}
    for sample in samples:
        for trip in sample["probes"] or ():
            trips.setdefault(str(placement_of((trip, trip))), []).append(trip)
    return Results(
        command=command, date=datetime.date.today().isoformat(), machine=machine(),
        probes_ns={placement: median(trips[placement]) for placement in sorted(trips)},
        runs=len(samples), runs_moved=sum(sample["placement"] is None for sample in samples),
        rows=list(rows))


def best_settings(row: RowResult, placement: str) -> list[Standing]:
    """The standings in one placement, with only the best setting of each contender."""
    best: dict[str, Standing] = {}
    for standing in row["standings"]:
        if standing["placement"] == placement:
            best.setdefault(standing["name"], standing)
    return list(best.values())
