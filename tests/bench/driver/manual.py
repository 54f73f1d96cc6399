"""The results as Markdown for docs/performance.md: today's figures, once each, with no targets."""

from typing import Iterator, Sequence

from bench.driver.builds import RELEASE
from bench.driver.pairing import PAIRS_FOR_A_RATIO, Verdict
from bench.driver.results import Results, RowResult, best_settings
from bench.driver.schedule import LIMITS_NS
from bench.driver.tables import conditions, figures, number, remarks


def table_line(*cells: str) -> str:
    return "| " + " | ".join(text.replace("|", "\\|") for text in cells) + " |"


def table_head(*cells: str) -> str:
    return f"{table_line(*cells)}\n{table_line(*['---'] * len(cells))}"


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


def table_lines(rows: Sequence[RowResult]) -> dict[str, list[str]]:
    """By each table's head."""
    races = [row for row in rows if row["checked"]]
    costs = [row for row in rows if not row["checked"]]
    return {
        table_head("Work", "Placement", "emberq", "Best rival first", "Ratio", "Pairs", "Checked"):
            [table_line(*line, line[0] and row["checked"]) for row in races for line in lines(row)],
        table_head("Work", "Placement", "The other peers' medians"):
            [table_line(*line) for row in races for line in others(row)],
        table_head("Work", "emberq", "Against", "Ratio", "Pairs"):
            [table_line(line[0], *line[2:]) for row in costs for line in lines(row)]}


def notes(rows: Sequence[RowResult]) -> list[str]:
    return [f"- {row['title']}: {remark}." for row in rows for remark in remarks(row)
            if not remark.startswith(RELEASE.name)]


def joined(opening: str, tables: dict[str, list[str]], closing: Sequence[str]) -> str:
    return "\n\n".join(filter(None, [
        opening, *("\n".join([head, *body]) for head, body in tables.items() if body),
        "\n".join(closing)]))


def markdown(results: Results) -> str:
    return joined(f"Measured with `{results['command']}`: {conditions(results)}",
                  table_lines(results["rows"]), notes(results["rows"]))


def by_work(body: Sequence[str]) -> dict[str, list[str]]:
    """A line whose first cell is empty belongs to the work above it."""
    found: dict[str, list[str]] = {}
    work = ""
    for line in body:
        work = line[2:].partition(" | ")[0].replace("\\|", "|") or work
        found.setdefault(work, []).append(line)
    return found


def amended(old: str, results: Results, order: Sequence[str]) -> str:
    """What markdown() once gave, with these rows put in or replaced. `order` has all titles."""
    opening, *blocks = old.strip().split("\n\n")
    titles = [row["title"] for row in results["rows"]]
    places = {title: at for at, title in enumerate(order)}
    tables = table_lines(results["rows"])
    for head, body in tables.items():
        had = by_work([line for block in blocks if block.startswith(head)
                       for line in block.splitlines()[2:]])
        works = {work: had[work] for work in had if work not in titles} | by_work(body)
        body[:] = [line for work in sorted(works, key=lambda work: places.get(work, len(order)))
                   for line in works[work]]
    source = f"- The rows of `{results['command']}` are from a run of their own: "
    stale = (source, *(f"- {title}: " for title in titles))
    kept = [line for block in blocks if not block.startswith("|") for line in block.splitlines()
            if not line.startswith(stale)]
    return joined(opening, tables, [*kept, *notes(results["rows"]), source + conditions(results)])
