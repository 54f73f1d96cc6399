"""emberq.Log, beside what `emberq log` prints."""

import json
import queue
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.harness import PATIENCE
from support.logs import KEPT, create_log, writer

pytestmark = pytest.mark.plain_only


def test_the_records_are_those_of_the_command(daemon, emberq):
    create_log(daemon)
    writer(daemon, f"gpu_count {KEPT + 1}", "log_close")
    writer(daemon, "say größe").kill()
    printed = [json.loads(line) for line in daemon.emberq("log", "l", "--json").stdout.splitlines()]
    with emberq.Log("l") as log:
        records = list(log)
        with pytest.raises(emberq.EndOfStream):
            log.read()
    assert {record.event for record in records} == {"line", "missed", "ended", "died"}
    assert len(records) == len(printed)
    for record, fields in zip(records, printed):
        assert record.time == pytest.approx(fields.pop("time", 0), abs=1e-6)
        assert record.missed == fields.pop("count", 0)
        assert fields.items() <= record._asdict().items()


def test_a_follower_waits_until_it_is_closed(daemon, emberq, monkeypatch):
    monkeypatch.setenv("EMBERQ_LOG", "l")
    with ThreadPoolExecutor() as pool, emberq.Log(follow=True) as log:
        with pytest.raises(queue.Empty):
            log.read(0.01)
        first = pool.submit(log.read)
        writer(daemon, "say hello")
        assert first.result(PATIENCE).text == "hello"
        second = pool.submit(log.read)
    with pytest.raises(ValueError, match="closed"):
        second.result()


def test_mistakes_are_named(emberq, q, monkeypatch):
    monkeypatch.delenv("EMBERQ_LOG", raising=False)
    with pytest.raises(ValueError, match="EMBERQ_LOG"):
        emberq.Log()
    with pytest.raises(FileNotFoundError):
        emberq.Log("none", create=False)
    with pytest.raises(OSError, match="queue"):
        emberq.Log("q")
