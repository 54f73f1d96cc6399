"""The README's chart: a panel of bars for each charted row, as SVG.

It has no background, and its colours are mid-tones that read on both a white and a dark page.
"""

from html import escape
from typing import Iterator

from bench.driver.results import Results, RowResult, best_settings
from bench.driver.schedule import LIMITS_NS
from bench.driver.tables import number

INK, EMBER, ASH = "#737d89", "#e8590c", "#8c959f"
PANEL_WIDTH, NAME_WIDTH, BAR_WIDTH = 420, 88, 250
HEAD_HEIGHT, LINE_HEIGHT, GAP = 44, 20, 18
COLUMNS = 2
SPREAD = 15  # a bar longer than this many times the best is cut, or it would flatten the rest


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style and " "}{style}>{escape(words)}</text>'


def panel(row: RowResult, placement: str) -> Iterator[str]:
    bars = best_settings(row, placement)
    verdict = row["verdicts"][0]
    better = "higher" if verdict["higher_is_better"] else "lower"
    unit = verdict["unit"].replace("M/s", "million messages a second")
    longest = min(max(bar["value"] for bar in bars), SPREAD * bars[0]["value"]) or 1
    yield text(0, 16, row["title"], 'font-size="14" font-weight="bold"')
    yield text(0, 34, f"{unit}; {better} is better", 'font-size="12"')
    for index, bar in enumerate(bars):
        ours = bar["name"] == row["subject"]
        style = f'fill="{EMBER}" font-weight="bold"' if ours else ""
        top = HEAD_HEIGHT + index * LINE_HEIGHT
        width = max(BAR_WIDTH * min(bar["value"] / longest, 1), 1)
        value = ("… " if bar["value"] > longest else "") + number(bar["value"])
        yield text(NAME_WIDTH - 8, top + 12, bar["name"], f'text-anchor="end" {style}'.strip())
        yield (f'<rect x="{NAME_WIDTH}" y="{top}" width="{width:.1f}" height="14" rx="2" '
               f'fill="{EMBER if ours else ASH}"/>')
        yield text(NAME_WIDTH + width + 6, top + 12, value, style)


def commonest_placement(rows: list[RowResult]) -> str:
    return max(LIMITS_NS, key=lambda placement: sum(
        standing["runs"] for row in rows for standing in row["standings"]
        if standing["placement"] == placement))


def chart(results: Results) -> str:
    rows = [row for row in results["rows"] if row["charted"]]
    placement = commonest_placement(rows)
    rows = [row for row in rows if best_settings(row, placement)]
    parts = []
    top = 0
    for first in range(0, len(rows), COLUMNS):
        band = rows[first:first + COLUMNS]
        for column, row in enumerate(band):
            parts += [f'<g transform="translate({column * PANEL_WIDTH} {top})">',
                      *panel(row, placement), "</g>"]
        bars = max(len(best_settings(row, placement)) for row in band)
        top += HEAD_HEIGHT + bars * LINE_HEIGHT + GAP
    trip = results["probes_ns"].get(placement, 0)
    caption = (f"Medians on {results['machine']}, in the {placement} placement: "
               f"a cache line's round trip took {trip:.0f} ns.")
    size = f'width="{COLUMNS * PANEL_WIDTH}" height="{top + 16}"'
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
        f'viewBox="0 0 {COLUMNS * PANEL_WIDTH} {top + 16}" role="img" fill="{INK}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="13">',
        "<title>emberq beside other inter-process queues</title>",
        *parts, text(0, top + 8, caption, 'font-size="12"'), "</svg>", ""])
