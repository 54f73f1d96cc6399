"""The results as text for the terminal, with each target and whether it was met."""

from typing import Iterator, Optional, Sequence

from bench.driver.builds import Spread, outcome
from bench.driver.pairing import Verdict
from bench.driver.results import Results, RowResult, best_settings
from bench.driver.schedule import PLACEMENTS

COLUMNS = ("Placement", "emberq", "Against", "Ratio", "Target", "Pairs", "Result")
WIDTHS = (9, 20, 44, 7, 11, 5, 6)
BUILD_COLUMNS = ("Against", "Placement", "Today", "Other", "Today over other", "Pairs",
                 "Today over itself", "Today is")
LEGEND = """A pair is a run of emberq next to one of a rival, with the two CPUs near or far.
A ratio is the median of the pairs, and needs five. The baseline is a bare inlined ring."""
OUTCOMES = {True: "met", False: "missed", None: "not measured"}


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{float(f'{value:.3g}'):,.6f}".rstrip("0").rstrip(".")


def amount(value: Optional[float], unit: str) -> str:
    return "" if value is None else f"{number(value)}{'' if unit == '%' else ' '}{unit}"


def figures(verdict: Verdict) -> list[str]:
    """The subject's, the rival's, and their ratio."""
    unit = verdict["unit"]
    return [": ".join(filter(None, [verdict["what"], amount(verdict["value"], unit)])),
            ": ".join(filter(None, [verdict["rival"], amount(verdict["rival_value"], unit)])),
            amount(verdict["ratio"], "x")]


def cells(verdict: Verdict) -> list[str]:
    bound = amount(verdict["bound"], "x" if verdict["relative"] else verdict["unit"])
    return [verdict["placement"], *figures(verdict),
            bound and f"{'≥' if verdict['higher_is_better'] else '≤'} {bound}",
            str(verdict["count"]), bound and OUTCOMES[verdict["met"]]]


def spread_text(spread: Optional[Spread]) -> str:
    if spread is None:
        return ""
    return f"{number(spread['median'])} ({number(spread['low'])} to {number(spread['high'])})"


def build_lines(results: Results) -> list[list[str]]:
    """Those of one other build stand together."""
    return sorted(([": ".join(filter(None, [row["name"], one["what"]])), one["other"],
                    one["placement"],
                    amount(one["value"], one["unit"]), amount(one["other_value"], one["unit"]),
                    spread_text(one["ratio"]), str(one["ratio"]["count"]),
                    spread_text(one["control"]), outcome(one)]
                   for row in results["rows"] for one in row["comparisons"]),
                  key=lambda line: line[1])


def remarks(row: RowResult) -> Iterator[str]:
    """One line for all the settings of a contender that share a reason."""
    for kind, reasons in ("FAILED", row["failed"]), ("skipped", row["skipped"]):
        yield from dict.fromkeys(f"{label.split(' (')[0]} {kind}: {reason}"
                                 for label, reason in sorted(reasons.items()))
    for label, count in sorted(row["collapsed"].items()):
        yield f"{label} collapsed in {count}"


def field(row: RowResult, placement: str) -> str:
    """Every contender at its best setting."""
    return ", ".join(f"{standing['name']} {number(standing['value'])}"
                     for standing in best_settings(row, placement))


def fields(row: RowResult) -> Iterator[tuple[str, str]]:
    for placement in PLACEMENTS:
        if len(best_settings(row, placement)) > 2:
            yield placement, f"{field(row, placement)} {row['verdicts'][0]['unit']}"


def conditions(results: Results) -> str:
    trips = ", ".join(f"{trip:.0f} ns ({placement})"
                      for placement, trip in results["probes_ns"].items())
    return (f"{results['machine']}, on {results['date']}. "
            + (f"A cache line's round trip took {trips}. " if trips else "")
            + f"Of {results['runs']:,} runs, {results['runs_moved']:,} changed placement.")


def text_line(texts: Sequence[str]) -> str:
    return "  " + " ".join(text.ljust(width) for text, width in zip(texts, WIDTHS)).rstrip()


def text_row(row: RowResult) -> str:
    return "\n".join([
        f"{row['name']}: {row['title']}",
        *(text_line(cells(verdict)) for verdict in row["verdicts"]),
        *(f"    all, {placement}: {text}" for placement, text in fields(row)),
        *(f"    {remark}" for remark in remarks(row))])


def text_builds(results: Results) -> str:
    lines = [["Row", *BUILD_COLUMNS], *build_lines(results)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def text_summary(results: Results) -> str:
    outcomes = [verdict["met"] for row in results["rows"] for verdict in row["verdicts"]
                if verdict["bound"] is not None]
    counts = ", ".join(f"{outcomes.count(met)} {word}" for met, word in OUTCOMES.items())
    return conditions(results) + (f"\nTargets: {counts}." if outcomes else "")
