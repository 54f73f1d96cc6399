"""The benchmark's own correctness. Nothing here asserts a time."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from bench.driver.builds import RELEASE, outcome, with_builds
from bench.driver.manual import amended, markdown
from bench.driver.model import RATE, TODAY, Contender, Failed, Goal, Metric, Row, Run, Unavailable
from bench.driver.pairing import verdicts
from bench.driver.results import results_gather, row_result
from bench.driver.schedule import Record, Sample, placement_of, round_order, row_run
from bench.driver.tables import number, text_row
from bench.driver.tools import TRIAL, run_json
from bench.driver.topup import top_up
from bench.rows import calls, log
from support.harness import BUILD, PATIENCE, ROOT

pytestmark = pytest.mark.plain_only

BRIEF = f"--time 2ms --ring 64k --check-all --deadline {PATIENCE}"
PEERS = ["baseline", "baseline-packed", "ck_ring", "rte_ring", "rte_ring-rts", "boost", "iceoryx",
         "zeromq", "mq", "pipe", "ck_ring-spsc", "rte_ring-spsc"]


def trial(arguments):
    workload, contender, *options = arguments.split()
    return run_json(TRIAL, workload, contender, *BRIEF.split(), *options)


@pytest.mark.parametrize("arguments", [
    *(f"stream {name} --size 1k" for name in ["emberq", *PEERS]),
    "stream emberq --size 16",
    "stream emberq-values --size 16",
    "stream emberq-values --producers 4 --consumers 4",
    "stream emberq-waves --size 16 --batch 100",
    "stream emberq --batch 32",
    "stream rte_ring --batch 32",
    "stream emberq --size 4k --zero-copy",
    "stream emberq --producers 4 --consumers 4",
    "stream baseline --producers 4 --consumers 4 --wait yield",
    "stream emberq --backlog 100 --handles 3 --queues 3",
    "roundtrip emberq --wait spin",
    "roundtrip emberq --count 32",
    "roundtrip emberq-calls --wait spin",
    "roundtrip emberq-calls --size 16",
    "roundtrip emberq-calls --size 1k --gap 0.1ms",
    "roundtrip zeromq-req --wait yield",
    "roundtrip futex --gap 0.1ms",
    "waiter emberq --rate 200",
    "waiter emberq --rate 200 --port",
    *(f"{name} emberq --count 3" for name in ["nack", "trays", "hoard", "blocked", "prefilled",
                                              "close", "dead", "purge", "delete"]),
    "prefilled emberq --port",
])
def test_a_sound_queue_passes_the_check(arguments):
    try:
        run = trial(arguments)
    except Unavailable as reason:
        assert "emberq" not in arguments
        pytest.skip(str(reason))
    assert not run.collapsed
    assert run.figures["checked"] > 0


@pytest.mark.parametrize("arguments, complaint", [
    ("stream faulty-lose", "lost"),
    ("stream faulty-repeat", "repeated"),
    ("stream faulty-corrupt --size 16", "corrupt"),
    ("stream faulty-corrupt --size 64", "corrupt"),
    ("stream faulty-corrupt --size 4k", "corrupt"),
    ("roundtrip faulty-corrupt", "corrupt"),
])
def test_a_faulty_queue_is_caught(arguments, complaint):
    with pytest.raises(Failed, match=complaint):
        trial(arguments)


def test_a_large_push_among_small_ones_loses_none():
    assert trial("large emberq --count 2 --ring 4M --deadline 0.1s").figures["checked"] > 0


@pytest.mark.parametrize("style", log.STYLES)
def test_the_log_s_rows_check_what_both_sides_print(style, monkeypatch):
    def runs():
        return [run(style, 5000, TODAY) for run in (log.rate_emberq, log.rate_fprintf)]

    assert all(run.figures["rate"] > 0 for run in runs())
    monkeypatch.setattr(log, "TEXT", b"step %d residual %.5g")
    with pytest.raises(Failed, match="line 2 is wrong"):
        runs()


def test_a_stalled_run_is_cut_off():
    assert trial("stream faulty-stall --deadline 1s").collapsed


@pytest.mark.parametrize("arguments", ["stream nobody", "stream pipe --size 20", "stream --size",
                                       "stream baseline --wait block", "stream pipe --zero-copy",
                                       "stream emberq-calls", "roundtrip emberq-calls --count 2"])
def test_wrong_usage_gets_one_line(arguments):
    done = subprocess.run([TRIAL, *arguments.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def contender(name, setting="", run=None):
    return Contender(name, run, setting)


def samples(*runs):
    """From (label, round, placement, figure), in the order that they ran."""
    return [Sample(label, round, order, placement, {"rate": figure, "ns": figure})
            for order, (label, round, placement, figure) in enumerate(runs)]


def times(count, *runs):
    """The same rounds again, with later numbers."""
    return [(label, round + 10 * again, *rest) for again in range(count)
            for label, round, *rest in runs]


def judged(goal, rivals, *runs, placed=True):
    row = Row("row", "Row", contender("us"), [goal], rivals, placed=placed)
    return [(verdict["placement"], verdict["rival"], verdict["ratio"], verdict["count"],
             verdict["met"]) for verdict in verdicts(row, Record(samples(*runs)))]


def test_placement_needs_both_probes_to_agree():
    probes = [(70, 90), (70, 160), (290, 520), (160, 290), (500, 70), None]
    assert [placement_of(pair) for pair in probes] == ["near", "near", "far", None, None, "any"]


def test_the_ratio_is_the_median_of_pairs_not_the_ratio_of_medians():
    runs = times(2, ("us", 0, "far", 10), ("a", 0, "far", 5), ("us", 1, "far", 40),
                 ("a", 1, "far", 20), ("us", 2, "far", 90), ("a", 2, "far", 10))
    assert judged(Goal(RATE, 3, ["a"]), [contender("a")], *runs) == [("far", "a", 2, 6, False)]


def test_only_the_nearest_run_of_the_same_round_and_placement_is_paired():
    runs = times(5, ("us", 0, "near", 900), ("us", 0, "near", 120), ("a", 0, "near", 30),
                 ("us", 1, "near", 100), ("a", 1, "far", 1),
                 ("us", 2, None, 70), ("a", 2, None, 1),
                 ("us", 3, "far", 16), ("us", 3, "near", 100), ("a", 3, "far", 8))
    goal = Goal(RATE, 3, ["a"])
    assert judged(goal, [contender("a")], *runs) == [("near", "a", 4, 5, True),
                                                     ("far", "a", 2, 5, False)]
    assert judged(goal, [contender("a")], *runs, placed=False) == [("any", "a", 3, 10, True)]


def test_the_best_setting_of_the_best_named_rival_counts():
    rivals = [contender("a", "x"), contender("a", "y"), contender("b"), contender("other")]
    runs = times(5, ("us", 0, "far", 8), ("a (x)", 0, "far", 4), ("a (y)", 0, "far", 16),
                 ("b", 0, "far", 2), ("other", 0, "far", 64))
    assert judged(Goal(RATE, 1, ["a", "b"]), rivals, *runs) == [("far", "a (y)", 0.5, 5, False)]
    assert judged(Goal(Metric("ns", "ns"), 4, ["a", "b"]), rivals, *runs) == [
        ("far", "b", 4, 5, True)]


@pytest.mark.parametrize("count", [0, 4])
def test_no_ratio_comes_from_fewer_than_five_pairs(count):
    runs = [("us", 9, "near", 8), *times(count, ("us", 0, "near", 8), ("a", 0, "near", 1))]
    assert judged(Goal(RATE, 1, ["a"]), [contender("a")], *runs) == [
        ("near", "a", None, count, None)]


@pytest.mark.parametrize("figure, count, ratio", [(1, 1, None), (3, 4, None), (1, 2, 2)])
def test_only_a_setting_that_is_far_behind_may_have_fewer(figure, count, ratio):
    runs = [*times(5, ("us", 0, "far", 8), ("a (x)", 0, "far", 4)),
            *times(count, ("a (y)", 0, "far", figure))]
    [found] = judged(Goal(RATE, 1, ["a"]), [contender("a", "x"), contender("a", "y")], *runs)
    assert found[2] == ratio


def topped_up(trips, steps):
    """The pairs and runs of two rows, on a machine whose placement follows `trips`."""
    clock = iter(range(steps))
    trip = [70]

    def has_time():
        step = next(clock, None)
        trip[0] = trips(step or 0)
        return step is not None

    def steady(name, rate):
        return contender(name, run=lambda _: Run({"rate": rate}))

    rows = [Row("race", "Race", steady("us", 8), [Goal(RATE, 1, ["best", "slow"])],
                [steady("best", 4), steady("slow", 1)]),
            Row("alone", "Alone", steady("us", 8), [Goal(RATE, 1)])]
    jobs = [(row, row_run(row, 1, lambda: trips(-1) if row is rows[1] else 70)) for row in rows]
    top_up(jobs, lambda: trip[0], has_time)
    slow = sum(sample.label == "slow" for sample in jobs[0][1].samples)
    return [(one["placement"], one["count"]) for job in jobs for one in verdicts(*job)], slow


def test_runs_go_on_until_each_placement_has_seven_pairs_of_those_who_may_be_best():
    assert topped_up(lambda step: 450 if step % 3 == 2 else 70, 1000) == (
        [("near", 7), ("far", 7), ("near", 7), ("far", 7)], 4)


def test_they_end_with_the_time_and_wait_for_no_placement_that_never_came():
    assert topped_up(lambda step: 450 if step < 0 else 70, 20)[0] == [
        ("near", 7), ("near", 7), ("far", 1)]
    assert topped_up(lambda _: 70, 10**9)[0] == [("near", 7), ("near", 7)]


def test_the_manual_has_each_figure_once_and_no_verdict():
    row = Row("row", "Row", contender("us"),
              [Goal(RATE, 9, ["a", "b", "c"]), Goal(RATE, 1, ["a"]), Goal(RATE, 1, ["b"])],
              [contender(name) for name in "abc"], checked="every byte")
    runs = times(5, *((name, 0, "near", rate * 1e6)
                      for name, rate in [("us", 88), ("a", 44), ("b", 22), ("c", 11)]))
    text = markdown(results_gather("make bench", [row_result(row, Record(samples(*runs)))]))
    assert [text.count(words) for words in ["88 M/s", "44 M/s", "22 M/s", "11 M/s", "every byte",
                                            "met", "missed"]] == [1, 1, 1, 1, 1, 0, 0]


def test_added_rows_leave_the_rest_of_the_manual_as_it_was():
    def results(command, **rates):
        return results_gather(command, [row_result(
            Row(title, f"{title} | x", contender("us"), [Goal(RATE, 1)],
                checked="" if title == "d" else "every byte"),
            Record(samples(("us", 0, "near", rate), ("us", 1, "far", rate)), {"peer": str(rate)}))
            for title, rate in rates.items()])

    order = [f"{title} | x" for title in "abcd"]
    part = results("part", b=5e6, c=6e6)
    text = amended(markdown(results("all", a=1e6, c=2e6, d=3e6)), part, order)
    whole = markdown(results("all", a=1e6, b=5e6, c=6e6, d=3e6))
    assert text.split("\n\n")[1:-1] == whole.split("\n\n")[1:-1]
    assert text.startswith("Measured with `all`") and text.count("`part`") == 1
    assert text.count("peer skipped") == 4 and "2000000" not in text
    assert amended(text, part, order) == text


def test_a_call_is_judged_against_two_queues_and_zeromq_s_best():
    row = calls.ROWS[0]
    figures = {"emberq": 600, "two queues (spin)": 400, "zeromq (req, yield)": 6000}
    runs = [Sample(one.label, round, 0, "far", {"p50_ns": figures.get(one.label, 9000)})
            for round in range(5) for one in [row.subject, *row.rivals]]
    assert [(one["rival"], one["ratio"], one["met"]) for one in verdicts(row, Record(runs))] == [
        ("two queues (spin)", 1.5, False), ("zeromq (req, yield)", 0.1, True)]


@pytest.mark.parametrize("count", range(6))
def test_every_rival_runs_once_a_round_and_next_to_the_subject(count):
    row = Row("row", "Row", contender("us"), [], [contender(str(n)) for n in range(count)])
    for round in range(4):
        names = [one.name for one in round_order(row, row.rivals, round)]
        assert sorted(name for name in names if name != "us") == [str(n) for n in range(count)]
        assert names and all("us" in names[max(at - 1, 0):at + 2] for at in range(len(names)))


def test_skips_failures_and_collapses_are_reported():
    def raising(error):
        def run(_):
            raise error
        return run

    rates = iter([2e6, 50, 4e6])
    row = Row("row", "Row", contender("us", run=lambda _: Run({"rate": next(rates)})),
              [Goal(RATE, 1)], [contender("a", run=raising(Unavailable("not installed"))),
                                contender("b", run=raising(Failed("lost one")))], collapse_rate=100)
    result = row_result(row, row_run(row, 3, probe=lambda: 70))
    assert [(one["value"], one["met"]) for one in result["verdicts"]] == [(2, True), (1, False)]
    for line in "a skipped: not installed", "b FAILED: lost one", "us collapsed in 1 of 3 runs":
        assert text_row(result).count(line) == 1


@pytest.mark.parametrize("theirs, noise, expected", [
    ([4, 5, 6], [9, 10, 11], (2, "better")),
    ([19, 20, 21], [9, 10, 11], (0.5, "worse")),
    ([7, 8, 9], [5, 10, 20], (1.25, "level")),
])
def test_another_build_differs_only_by_more_than_the_noise(theirs, noise, expected):
    rates = {"emberq": iter([10] * 3), "0.1.0": iter(theirs), "itself": iter(noise)}
    subject = contender("emberq", run=lambda build: Run({"rate": next(rates[build.name])}))
    row = with_builds(Row("row", "Row", subject, [Goal(RATE, 1)]), [RELEASE])
    [found] = row_result(row, row_run(row, 3, probe=lambda: 70))["comparisons"]
    assert (found["ratio"]["median"], outcome(found)) == expected


def test_numbers_have_three_digits():
    assert [number(x) for x in [0, 0.012345, 1.5, 100, 12345]] == [
        "0", "0.0123", "1.5", "100", "12,300"]


def test_the_driver_measures_and_fills_in_the_manual(tmp_path):
    def driver(*arguments):
        subprocess.run([sys.executable, "-m", "bench.driver", "--json", tmp_path / "r.json",
                        *arguments], env=dict(os.environ, PYTHONPATH=str(ROOT / "tests")),
                       check=True, timeout=PATIENCE)

    driver("--only", "batch-64", "--only", "one-push", "--rounds", "1", "--limit", "0")
    rows = json.loads((tmp_path / "r.json").read_text())["rows"]
    assert [row["name"] for row in rows] == ["batch-64", "one-push"]
    assert all(len(run["probes"]) == 2 for run in rows[0]["samples"])
    assert rows[1]["verdicts"][0]["value"] > 0

    page = tmp_path / "performance.md"
    shutil.copy(ROOT / "docs" / page.name, page)
    before = page.read_text().splitlines()
    driver("--docs", tmp_path, "--add")
    gone = [line for line in before if line not in page.read_text().splitlines()]
    assert 0 < len(gone) < 10 and not (tmp_path / "performance.svg").exists()
    driver("--docs", tmp_path)
    filled = page.read_text()
    driver("--docs", tmp_path)
    assert page.read_text() == filled
    assert all(f"| {row['title']} |" in filled for row in rows)
    assert ElementTree.parse(tmp_path / "performance.svg").getroot().tag.endswith("svg")

    driver("--only", "one-push", "--rounds", "1", "--limit", "0", "--against", BUILD)
    [row] = json.loads((tmp_path / "r.json").read_text())["rows"]
    assert [(one["other"], one["control"]["count"]) for one in row["comparisons"]] == [
        (str(BUILD), 1)]
