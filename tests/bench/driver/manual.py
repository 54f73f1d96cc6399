"""The results as Markdown for docs/performance.md: today's figures, once each, with no targets."""

from typing import Iterator, Sequence

from bench.driver.builds import RELEASE
from bench.driver.pairing import PAIRS_FOR_A_RATIO, Verdict
from bench.driver.results import Results, RowResult, best_settings
from bench.driver.schedule import LIMITS_NS
from bench.driver.tables import conditions, figures, number, remarks


def table(heads: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(text.replace("|", "\\|") for text in line) + " |"
                     for line in lines and [heads, ["---"] * len(heads), *lines])


def published(row: RowResult) -> list[Verdict]:
    """One for each figure and rival, with those of a figure together."""
    by_figure: dict[tuple[str, str], dict[str, Verdict]] = {}
    for one in row["verdicts"]:
        if one["rival"] != RELEASE.name:
            by_figure.setdefault((one["placement"], one["what"]), {})[one["rival"]] = one
    return [one for by_rival in by_figure.values() for one in by_rival.values()
            if one["rival"] or len(by_rival) == 1]


def lines(row: RowResult) -> Iterator[list[str]]:
    """Its title, placement, three figures and count. emberq's stands only beside the best rival."""
    above: list[str] = []
    for verdict in published(row):
        ours, theirs, ratio = figures(verdict)
        keys = [row["title"], verdict["placement"], verdict["what"]]
        front = ["" if keys[:at + 1] == above[:at + 1] else text
                 for at, text in enumerate([*keys[:2], ours])]
        above = keys
        yield [*front, theirs, ratio or ("too few pairs" if verdict["relative"] else ""),
               str(verdict["count"])]


def others(row: RowResult) -> Iterator[list[str]]:
    """The contenders that have no line of their own, if they ran often enough."""
    for placement in LIMITS_NS:
        shown = {row["subject"], *(one["rival"].split(" (")[0] for one in published(row)
                                   if one["placement"] == placement)}
        rest = [f"{one['name']} {number(one['value'])}" for one in best_settings(row, placement)
                if one["name"] not in shown and one["runs"] >= PAIRS_FOR_A_RATIO]
        if rest:
            yield [row["title"], placement, f"{', '.join(rest)} {row['verdicts'][0]['unit']}"]


def markdown(results: Results) -> str:
    races = [row for row in results["rows"] if row["checked"]]
    costs = [row for row in results["rows"] if not row["checked"]]
    notes = [f"- {row['title']}: {remark}." for row in results["rows"] for remark in remarks(row)
             if not remark.startswith(RELEASE.name)]
    return "\n\n".join(filter(None, [
        f"Measured with `{results['command']}`: {conditions(results)}",
        table(["Work", "Placement", "emberq", "Best rival first", "Ratio", "Pairs", "Checked"],
              [[*line, line[0] and row["checked"]] for row in races for line in lines(row)]),
        table(["Work", "Placement", "The other peers' medians"],
              [line for row in races for line in others(row)]),
        table(["Work", "emberq", "Against", "Ratio", "Pairs"],
              [[line[0], *line[2:]] for row in costs for line in lines(row)]),
        "\n".join(notes)]))
