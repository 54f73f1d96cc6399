"""Searches the Spin models, which docs/model.md describes.

A model as it stands must be searched to the end and show no error. With any one of its guards
switched off, it must fail, and in the way that is listed here.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent

# For each model, the guards that it needs, and the error that shows without each.
MODELS: dict[str, dict[str, str]] = {
    "holes": {"pad_ends_at_dead_announcement": "LOST"},
    "batches": {
        "announcements_before_stamps": "LOST",
        "old_announcement_is_distrusted": "LOST",
        "pad_ends_at_live_announcement": "LOST",
        "contested_hole_waits": "LOST",
        "only_leads_end_holes": "PHANTOM",
    },
    "claims": {
        "head_names_winner": "DUPLICATE",
        "orphans_stay_in_place": "WEDGED",
        "previous_winner_is_marked": "LOST",
        "claim_is_read_again": "LOST",
        "hold_is_older_than_head": "DUPLICATE",
        "death_counts_as_delivery": "MISCOUNTED",
    },
    "bets": {"previous_winner_is_marked": "LOST"},
    "splits": {
        "head_before_holds": "TORN",
        "reclaim_counts_moves": "TORN",
        "noted_move_is_completed": "DUPLICATE",
    },
    "streaks": {"head_before_holds": "TORN"},
    "parts": {"reclaim_counts_moves": "TORN", "noted_move_is_completed": "DUPLICATE"},
    "reserve": {"holds_are_reserved": "WEDGED"},
    "ending": {"end_counts_moves": "PREMATURE", "entry_counts_once_committed": "DUPLICATE"},
    "sleep": {"bell_counts": "WEDGED", "nap_in_flight": "WEDGED"},
    "waking": {
        "look_after_arming": "WEDGED",
        "return_is_announced": "WEDGED",
        "recovery_wakes": "WEDGED",
        "wake_is_one_step": "WEDGED",
    },
    "napping": {"nap_with_port": "WEDGED"},
    "freeing": {
        "fence_after_clear": "WEDGED",
        "loser_reclaims": "WEDGED",
        "failed_release_scans": "WEDGED",
    },
    "credit": {"refill_adds_its_gain": "LOST", "overdraft_is_undone": "LOST"},
    "abandon": {"retiring_moves_head": "TORN", "gap_is_searched_again": "REORDERED"},
    "draining": {"recovery_reclaims": "WEDGED"},
    "reuse": {"counters_never_restart": "DUPLICATE"},
    "cutoff": {"any_stamp_spoils_ring": "PHANTOM", "ring_is_checked_after_head": "LOST"},
    "seal": {
        "port_looks_at_seal": "PREMATURE",
        "open_port_delays_end": "PREMATURE",
        "recovery_completes_seal": "WEDGED",
    },
    "feeding": {
        "dead_marks_are_ignored": "LOST",
        "mark_names_ticket": "LOST",
        "ticket_is_cleared_first": "DUPLICATE",
        "moved_entry_is_spent": "DUPLICATE",
    },
    "voids": {"void_tickets_are_skipped": "DUPLICATE"},
    "cells": {
        "check_names_ticket": "DUPLICATE",
        "check_covers_about": "MISCOUNTED",
        "check_covers_payload": "DUPLICATE",
        "bad_cell_leads_to_entry": "WEDGED",
    },
    "strays": {"bad_cell_leads_to_entry": "WEDGED"},
    "peeks": {
        "peek_is_confirmed": "DUPLICATE",
        "only_owner_returns": "DUPLICATE",
        "recalled_ticket_is_marked": "WEDGED",
    },
    "tickets": {
        "peek_takes_credit": "PHANTOM",
        "gain_pays_for_own_tickets": "PHANTOM",
        "failed_take_pays_gain": "WEDGED",
        "lost_peek_returns_credit": "WEDGED",
    },
    "mixed": {
        "void_tickets_are_skipped": "DUPLICATE",
        "search_passes_unmarked_ticket": "WEDGED",
        "late_ticket_is_kept": "WEDGED",
    },
    "recall": {
        "recall_waits_for_mark": "DUPLICATE",
        "returned_slot_is_kept": "TORN",
        "finish_leaves_returned": "DUPLICATE",
    },
    "returns": {"death_counts_as_delivery": "MISCOUNTED"},
    "misfits": {
        "peek_stops_at_misfit": "MISCOUNTED",
        "drawn_misfit_is_refused": "WEDGED",
        "misfit_pays_gain": "WEDGED",
    },
    "bare": {
        "bad_cell_leads_to_entry": "WEDGED",
        "ack_follows_copy": "LOST",
        "ack_follows_arena_read": "TORN",
    },
    "full": {
        "turn_is_swapped": "DUPLICATE",
        "look_begins_after_call": "MISREPORTED",
        "look_shares_status": "WEDGED",
    },
    "turns": {"look_ends_after_refill": "MISREPORTED"},
    "empty": {
        "look_shares_status": "WEDGED",
        "empty_look_ends": "WEDGED",
        "own_look_is_awaited": "WEDGED",
    },
    "overdue": {"overdue_turn_is_taken": "WEDGED"},
    "oldpush": {"verdict_ignores_credit": "MISREPORTED"},
    "oldpop": {"refill_adds_its_gain": "WEDGED", "verdict_ignores_credit": "MISREPORTED"},
    "keeping": {"end_counts_moves": "PREMATURE"},
    "fifo_tries": {"claim_is_checked": "WEDGED", "undo_looks_again": "MISREPORTED"},
    "fifo_laps": {
        "turn_is_awaited": "TORN",
        "turn_follows_copy": "TORN",
        "turn_has_lap": "REORDERED",
    },
    "fifo_crowd": {},
    "fifo_pair": {"offer_comes_last": "STALLED"},
    "fifo_relay": {"pops_leave_together": "WEDGED"},
    "fifo_pollers": {"claim_follows_look": "ENDLESS", "claim_is_checked": "OVERFULL"},
    "fifo_crossing": {"lanes_go_singly": "WEDGED"},
    "fifo_work": {
        "item_becomes_body_at_once": "PREMATURE",
        "body_outlasts_pushes": "PREMATURE",
        "pops_leave_together": "WEDGED",
    },
    "fifo_overflow": {"overflow_never_waits": "WEDGED", "overflow_ends_loops": "PREMATURE"},
    "fifo_outsider": {},
}

# Their waits really poll, so they are searched for runs without end too.
POLLING = {"fifo_pollers"}

# Steps are rendezvous, under which Spin's partial order reduction is not valid.
PAN_FLAGS = ["-w", "-DNOREDUCE", "-DNOFAIR", "-DMEMLIM=7000"]
CUT_SHORT = re.compile(r"max search depth too small|Search not completed|MEMLIM|out of memory")


class Failure(Exception):
    """A model that could not be built, or a search with the wrong outcome."""


@dataclass
class Search:
    report: str
    states: int
    error: str | None


def run(command: list[str], folder: Path, without: str = "") -> str:
    if not shutil.which(str(folder / command[0]) if "/" in command[0] else command[0]):
        raise Failure(f"{command[0]} is not installed; run `make setup`")
    done = subprocess.run(command, cwd=folder, env=os.environ | {"WITHOUT": without},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise Failure(f"{command[0]} ended with status {done.returncode}:\n{done.stdout}")
    return done.stdout


def build(model: str, folder: Path, large: bool) -> None:
    """With tcc, since most searches are over before an optimising compiler would be."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    complaints = run(["spin", f"-DLARGE={large:d}", "-a", str(SOURCES / f"{model}.pml")], folder)
    if "Error" in complaints:
        raise Failure(complaints)
    safety = [] if model in POLLING else ["-DSAFETY", "-DNOCOMP"]
    run(["tcc", *PAN_FLAGS, *safety, "-o", "pan", "pan.c"], folder)


def search(folder: Path, large: bool, without: str = "") -> Search:
    """Every run ends with processes waiting, so the auditor judges end states in Spin's place."""
    cycles = ["-a"] if folder.name in POLLING else []
    report = run(["./pan", "-E", "-n", *cycles, "-m20000", "-w23" if large else "-w20"], folder,
                 without)
    states = re.search(r"(\S+) states, stored", report)
    if not states:
        raise Failure(f"the verifier gave no result:\n{report}")
    if "pan:1: acceptance cycle" in report:
        return Search(report, int(float(states[1])), "ENDLESS")
    error = re.search(r"^pan:1: (?:assertion violated \((\w+)\|\|)?(.*)", report, re.MULTILINE)
    return Search(report, int(float(states[1])), (error[1] or error[2]) if error else None)


def check_model(model: str, folder: Path, large: bool) -> None:
    build(model, folder, large)
    found = search(folder, large)
    if found.error or "errors: 0" not in found.report:
        raise Failure(f"{found.error}; `./pan -r {model}.pml.trail` in {folder} shows the run")
    if CUT_SHORT.search(found.report):
        raise Failure(f"the search was cut short:\n{found.report}")
    print(f"{model:<14}{found.states:>12,} states, no error", flush=True)


def check_guard(guard: str, expected: str, folder: Path) -> None:
    found = search(folder, False, guard)
    if found.error != expected:
        raise Failure(f"without {guard}, expected {expected} and found {found.error or 'no error'}")
    print(f"    without {guard}: {found.error}", flush=True)


def passes(model: str, folder: Path, large: bool) -> bool:
    try:
        check_model(model, folder, large)
        for guard, expected in ({} if large else MODELS[model]).items():
            check_guard(guard, expected, folder)
    except Failure as failure:
        print(f"{model}: FAILED: {failure}", flush=True)
        return False
    return True


def unlisted() -> set[str]:
    """The models and the switches that are only in the sources, or only in the table."""
    text = "".join(path.read_text() for path in SOURCES.glob("protocol/*.pml"))
    switches = set(re.findall(r"(?:without|unless_off)\((\w+)", text)) - {"guard"}
    listed = {guard for guards in MODELS.values() for guard in guards}
    return (switches ^ listed) | ({path.stem for path in SOURCES.glob("*.pml")} ^ set(MODELS))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="where the verifiers go")
    parser.add_argument("--large", action="store_true", help="larger bounds, and no switches")
    parser.add_argument("models", nargs="*", help="all of them by default")
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"no model {', '.join(sorted(unknown))}; choose from {', '.join(MODELS)}")
    if names := unlisted():
        sys.exit(f"check.py's table and the sources disagree about {', '.join(sorted(names))}")
    folder = options.build.resolve() / ("large" if options.large else "small")
    results = [passes(model, folder / model, options.large) for model in options.models or MODELS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
