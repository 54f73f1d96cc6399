"""The budgets for what one call site costs a kernel. `make gpu-cost` prints the figures."""

import pytest

from cost import sizes
from kernels.toolchains import PROBES, each_probe


@each_probe("sm_90")
@pytest.mark.parametrize("kernel, registers, code", [
    ("probe_push_value", 32, 8 << 10), ("probe_pop_value", 32, 9600),
    ("probe_push", 48, 12 << 10), ("probe_call_value", 40, 13 << 10),
    ("probe_log", 32, 6 << 10), ("probe_log_text", 32, 9 << 10)])
def test_a_call_keeps_its_budget(probe, kernel, registers, code):
    """The pop's target is 8 KiB too. It is held to what it has reached."""
    cost = sizes.costs(probe)[kernel]
    assert cost.registers <= registers and cost.code <= code, cost


@each_probe()
def test_a_fifo_s_push_and_pop_each_fit_32_registers(probe):
    """That is full occupancy on sm_90, where a work list fits too. On sm_120, 40 are."""
    most = 40 if probe.stem.endswith("sm_120") else 32
    kernels = ["probe_fifo_push", "probe_fifo_pop"]
    if probe.stem.endswith("sm_90"):
        kernels += ["probe_fifo_both", "probe_fifo_for_each"]
    costs = sizes.costs(probe)
    assert [kernel for kernel in kernels if costs[kernel].registers > most] == []


@each_probe()
@pytest.mark.parametrize("kernel, without_it", [
    ("probe_log_twice", "probe_log"), ("probe_log_text_twice", "probe_log_text"),
    ("probe_log_wide", "probe_log_twice")])
def test_a_log_s_further_site_keeps_its_budget(probe, kernel, without_it):
    costs = sizes.costs(probe)
    assert 0 < costs[kernel].code - costs[without_it].code <= 2 << 10


@each_probe()
def test_the_meter_counts_the_functions_that_a_kernel_calls(probe):
    """Those are most of a log's first site."""
    costs = sizes.costs(probe)
    assert costs["probe_log"].code > 2 * (costs["probe_log_twice"].code - costs["probe_log"].code)


@each_probe("sm_")
def test_no_call_needs_a_stack(probe):
    assert [kernel for kernel, cost in sizes.costs(probe).items() if cost.stack] == []


@each_probe("gfx")
def test_no_call_needs_lds_or_scratch_but_for_the_word_that_a_block_shares(probe):
    needs = {kernel: (cost.shared, cost.stack) for kernel, cost in sizes.costs(probe).items()
             if cost.shared or cost.stack}
    assert needs == {"probe_push_block": (8, 0)}


@each_probe()
def test_the_meter_sees_a_call(probe):
    costs = sizes.costs(probe)
    empty = costs["probe_empty"]
    for kernel in sizes.CALLS.keys() - {"probe_empty"}:
        assert costs[kernel].registers > empty.registers > 0, kernel
        assert costs[kernel].code > 4 * empty.code > 0, kernel


def test_the_table_has_each_call_for_each_probe(capsys):
    sizes.main(PROBES)
    table = capsys.readouterr().out
    assert table and all(table.count(f"  {call} ") == len(PROBES) for call in sizes.CALLS.values())
