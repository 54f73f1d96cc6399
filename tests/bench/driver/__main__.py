"""The benchmark's driver: `make bench` and `make bench-docs`.

It exits with 1 if a run failed, as when a message was lost or corrupt. A missed target is reported
and is no failure. Give make these options as BENCH='...'. docs/performance.md has the method.
"""

import argparse
import importlib
import json
import shlex
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Sequence

from bench.driver import tables
from bench.driver.builds import RELEASE, only_builds, with_builds, without
from bench.driver.chart import chart
from bench.driver.manual import amended, markdown
from bench.driver.model import Build, Row
from bench.driver.results import Results, results_gather, row_result
from bench.driver.schedule import row_run
from bench.driver.tools import ALLOWED, TRIAL, probe
from bench.driver.topup import top_up

ROWS_FOLDER = Path(__file__).parent.parent / "rows"
FIRST_ROWS = ("peers", "calls", "scale", "shell", "waiting")  # other files follow, by name
BEGIN = "<!-- make bench-docs writes from here -->"
END = "<!-- to here -->"


def rows_load() -> list[Row]:
    names = dict.fromkeys([*FIRST_ROWS, *sorted(path.stem for path in ROWS_FOLDER.glob("*.py"))])
    return [row for name in names for row in importlib.import_module(f"bench.rows.{name}").ROWS]


def arguments_parse(rows: Sequence[Row]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--list", action="store_true", help="name the rows")
    parser.add_argument("--only", action="append", default=[], metavar="NAME",
                        help="run this row, or those that match a pattern; may be repeated")
    parser.add_argument("--against", action="append", default=[], type=build_named,
                        metavar="BUILD", help=f"run no peers, only emberq beside {RELEASE.name} or"
                        " the build in this folder; may be repeated")
    parser.add_argument("--without", action="append", dest="against", type=without, metavar="NAME",
                        help="the same, beside the library that lacks this heuristic")
    parser.add_argument("--rounds", type=int, metavar="N",
                        help="of runs with every rival, instead of each row's own number")
    parser.add_argument("--limit", type=float, default=600, metavar="SECONDS",
                        help="how long to go on for the pairs that those rounds left missing (600)")
    parser.add_argument("--json", type=Path, metavar="FILE",
                        help="default: build/bench/results.json, or partial.json for a part")
    parser.add_argument("--docs", type=Path, metavar="FOLDER",
                        help="measure nothing; write the results into the manual there")
    parser.add_argument("--add", action="store_true",
                        help="with --docs: put in the rows of partial.json, and keep all others")
    arguments = parser.parse_args()
    for pattern in arguments.only:
        if not any(fnmatchcase(row.name, pattern) for row in rows):
            parser.error(f"no row is called '{pattern}'; --list names them")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.add and not arguments.docs:
        parser.error("--add is for make bench-docs")
    if arguments.json is None:
        partial = arguments.only or arguments.against or arguments.add
        arguments.json = TRIAL.parent / ("partial.json" if partial else "results.json")
    return arguments


def docs_write(rows: Sequence[Row], source: Path, folder: Path, adds: bool) -> None:
    page = folder / "performance.md"
    try:
        results: Results = json.loads(source.read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"bench: no results in {source} ({error}); run make bench first")
    if any(row["failed"] for row in results["rows"]):
        sys.exit(f"bench: {source} has failed runs; mend them and run make bench again")
    if not all(row["verdicts"] for row in results["rows"]):
        sys.exit(f"bench: {source} only compares builds; run make bench without --against")
    head, _, rest = page.read_text().partition(BEGIN)
    old, end, tail = rest.partition(END)
    if not end:
        sys.exit(f"bench: {page} needs the lines {BEGIN} and {END}")
    new = amended(old, results, [row.title for row in rows]) if adds else markdown(results)
    page.write_text(f"{head}{BEGIN}\n\n{new}\n\n{END}{tail}")
    if not adds:
        page.with_suffix(".svg").write_text(chart(results))
    print(f"Wrote {page}." if adds else f"Wrote {page} and {page.with_suffix('.svg')}.")


def build_named(name: str) -> Build:
    return RELEASE if name == RELEASE.name else Build(name, Path(name).resolve())


def is_built(build: Build) -> bool:
    if (build.folder / "bench" / "trial").exists():
        return True
    if build is not RELEASE:
        sys.exit(f"bench: {build.folder} has no bench/trial; make that first")
    print(f"Skipped: release {build.name}, which make builds only from git's whole history.")
    return False


def measure(rows: Sequence[Row], arguments: argparse.Namespace) -> int:
    if len(ALLOWED) < 2:
        print("Only one CPU is allowed here, so the figures say little.")
    builds = [build for build in arguments.against or [RELEASE] if is_built(build)]
    if arguments.against and not builds:
        return 0
    jobs = []
    for row in rows:
        row = with_builds(row, builds)
        row = only_builds(row) if arguments.against else row
        if row.goals:
            print(f"Running {row.name}.", file=sys.stderr)
            jobs.append((row, row_run(row, arguments.rounds or row.rounds, probe)))
    print(f"Running what lacks pairs, for up to {arguments.limit:g} s.", file=sys.stderr)
    deadline: float = time.monotonic() + arguments.limit
    top_up(jobs, probe, lambda: time.monotonic() < deadline)
    if not arguments.against:
        print(f"\n{tables.LEGEND}\n\n{tables.text_line(tables.COLUMNS)}")
    done = [row_result(*job) for job in jobs]
    for result in done:
        if arguments.against:
            result["verdicts"] = []
        print(tables.text_row(result))
    options = f' BENCH="{shlex.join(sys.argv[1:])}"' if sys.argv[1:] else ""
    results = results_gather(f"make bench{options}", done)
    arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    if any(row["comparisons"] for row in done):
        print(f"\n{tables.text_builds(results)}")
    print(f"\n{tables.text_summary(results)} Every run is in {arguments.json}.")
    return int(any(row["failed"] for row in done))


def main() -> int:
    rows = rows_load()
    arguments = arguments_parse(rows)
    if arguments.list:
        print("\n".join(f"{row.name:18}{row.title}" for row in rows))
    elif arguments.docs:
        docs_write(rows, arguments.json, arguments.docs, arguments.add)
    else:
        patterns = arguments.only or ["*"]
        return measure([row for row in rows
                        if any(fnmatchcase(row.name, pattern) for pattern in patterns)], arguments)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
