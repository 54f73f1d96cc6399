"""The bridge's rows of the benchmark run, and pass their own checks."""

import pytest

from bench.driver.model import TODAY
from bench.rows import bridge as rows


@pytest.mark.plain_only
@pytest.mark.parametrize("run", [rows.run_out, rows.run_in])
@pytest.mark.parametrize("bridged", [True, False])
def test_a_contender_carries_every_message(monkeypatch, run, bridged):
    monkeypatch.setattr(rows, "COUNT", 2000)
    assert run(TODAY, bridged).figures["rate"] > 0
