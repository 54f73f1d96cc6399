"""emberq.triton.push in Triton's interpreter, against a real daemon."""

import ctypes
import errno
import itertools
import json
import struct
from unittest import mock

import numpy
import pytest
import torch

import kernels
from interpreter import (as_numbers, drain, in_background, in_c, numbers, open_port, open_queue,
                         push)
from kernels import emberq
from support.harness import PATIENCE, wait_until

RING = 4096
FITTING = RING // 32  # messages of up to 16 bytes

TYPES = [torch.bool, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, torch.uint16,
         torch.uint32, torch.uint64, torch.float16, torch.bfloat16, torch.float32, torch.float64,
         torch.float8_e4m3fn, torch.float8_e5m2]

# Words of struct emberq_port_state.
CREDIT, LOOKS = 0, 49


def state_of(port):
    return (ctypes.c_int64 * 128).from_address(struct.unpack("10q", bytes(port))[2])


@pytest.mark.parametrize("types", [
    *[[one] for one in TYPES], TYPES, TYPES[::-1], [torch.int8, torch.float64, torch.int16],
    [torch.int16, torch.int8], [torch.float32] * 5], ids=str)
def test_fields_lie_as_in_a_c_struct_with_zeros_between(daemon, types):
    random = numpy.random.default_rng(1)
    expected = numpy.zeros(256, numpy.dtype([("", f"u{t.itemsize}") for t in types], align=True))
    columns = []
    for name, dtype in zip(expected.dtype.names, types):
        raw = random.integers(0, 2 if dtype == torch.bool else 256, 256 * dtype.itemsize, "u1")
        expected[name] = raw.view(expected.dtype[name])
        columns.append(torch.from_numpy(raw).view(dtype))
    port = open_port(daemon)
    assert push(port, *columns) == [0] * 256
    assert b"".join(drain(daemon, port)) == expected.tobytes()


def test_a_record_type_takes_its_struct_and_no_other_size(daemon):
    daemon.emberq("create", "q", "--struct", "int8_t a; double b; uint16_t c;")
    a, b, c = (torch.tensor([value], dtype=dtype) for value, dtype in [
        (-3, torch.int8), (0.1, torch.float64), (65535, torch.uint16)])
    with open_port(daemon) as port:
        assert push(port, a, b) == push(port, a, b, c, b) == [-errno.EMSGSIZE]
        assert push(port, a, b, c) == [0]
    assert json.loads(daemon.emberq("pop", "q", "--all").stdout) == {"a": -3, "b": 0.1, "c": 65535}


def test_a_message_over_the_queues_limit_is_refused(daemon):
    emberq.create("q", max_message=16, dir=daemon.dir)
    with open_port(daemon) as port:
        assert push(port, *[numbers(1)] * 4) == [0]
        assert push(port, *[numbers(1)] * 5) == [-errno.EMSGSIZE]


@pytest.mark.parametrize("block", [1, 16, 128, 1024])
@pytest.mark.parametrize("chosen", [[], [0], [1023], [5, 700, 701], range(0, 1024, 3)], ids=str)
def test_the_mask_chooses_and_the_order_holds(daemon, block, chosen):
    count = min(block * 16, 1024)
    chosen = sorted({index % count for index in chosen})
    mask = torch.zeros(count, dtype=torch.int32)
    mask[chosen] = 256  # any number but 0 is true
    port = open_port(daemon)
    assert push(port, numbers(count), mask=mask, block=block) == [0] * count
    assert as_numbers(drain(daemon, port)) == chosen


def test_scalars_and_blocks_of_any_rank_are_broadcast(daemon):
    results = torch.full((513,), 99, dtype=torch.int32)
    port = open_port(daemon)
    kernels.push_shapes[(1,)](emberq.triton.argument(port), results)
    assert not results.any()
    assert drain(daemon, port) == [
        struct.pack("ifP", 0, 2.5, results.data_ptr()), struct.pack("i", 7), b"",
        *[struct.pack("i", 9)] * 2,
        *[struct.pack("4i", x, y, z, 1)
          for x, y, z in itertools.product(range(4), range(8), range(16)) if (y + z) % 3 == 0]]


def test_records_wrap_round_the_ring_and_into_its_overhang(daemon):
    """A span of 48 bytes does not divide the ring."""
    with open_port(daemon, ring_size=RING) as port, open_queue(daemon) as queue:
        for start in range(0, 640, 64):
            assert push(port, *[numbers(64, start)] * 7, timeout=0) == [0] * 64
            assert [queue.pop(0) for _ in range(64)] == [
                struct.pack("7i", *[number] * 7) for number in range(start, start + 64)]


@pytest.mark.parametrize("timeout, error", [(0, errno.EAGAIN), (1, errno.ETIMEDOUT),
                                            (20_000_000, errno.ETIMEDOUT)])
def test_a_full_ring_takes_the_first_that_fit_and_keeps_no_hole(daemon, timeout, error):
    mask = numbers(512) % 2 == 1
    with open_port(daemon, ring_size=RING) as port, open_queue(daemon) as queue:
        assert push(port, numbers(512), mask=mask, timeout=timeout) == (
            [0, 0] * FITTING + [0, -error] * (256 - FITTING))
        assert push(port, numbers(1), timeout=timeout) == [-error]
        assert as_numbers(queue.pop(0) for _ in range(FITTING)) == list(range(1, 2 * FITTING, 2))
        assert push(port, numbers(2, 1000), timeout=timeout) == [0, 0]
        assert as_numbers(drain(daemon, port)) == [1000, 1001]


@pytest.mark.parametrize("timeout", [-1, None, PATIENCE * 10**9, 2**63 - 1])
def test_a_block_that_exceeds_the_ring_goes_as_room_is_made(daemon, timeout):
    with open_port(daemon, ring_size=RING) as port, open_queue(daemon) as queue:
        popped = in_background(lambda: [queue.pop(PATIENCE) for _ in range(1024)])
        assert push(port, numbers(1024), timeout=timeout) == [0] * 1024
        assert as_numbers(popped.result()) == list(range(1024))


@pytest.mark.parametrize("end, error", [
    (lambda port, daemon: port.stop(), errno.ECANCELED),
    (lambda port, daemon: daemon.emberq("delete", "q"), errno.EIDRM)], ids=["stop", "delete"])
def test_a_wait_for_ever_can_be_ended(daemon, end, error):
    def end_the_wait():
        wait_until(lambda: state_of(port)[LOOKS] >= 4 * 512, "several looks at the host")
        end(port, daemon)

    with open_port(daemon, ring_size=RING) as port:
        ending = in_background(end_the_wait)
        assert push(port, numbers(2 * FITTING), timeout=-1) == [0] * FITTING + [-error] * FITTING
        ending.result()


def test_a_stopped_port_is_granted_no_more_room(daemon):
    with open_port(daemon) as port:
        port.stop()
        assert push(port, numbers(1)) == [-errno.ECANCELED]


def test_credit_that_another_took_first_is_given_back(daemon):
    available = emberq.triton._credit.available
    stale = iter([RING])
    with open_port(daemon, ring_size=RING) as port:
        with mock.patch.object(emberq.triton._credit, "available",
                               lambda port: available(port) + next(stale, 0)):
            assert push(port, numbers(4)) == [0] * 4
        assert state_of(port)[CREDIT] == RING - 4 * 32


def test_a_turn_to_look_that_is_never_given_back_is_taken_away(daemon):
    with open_port(daemon) as port:
        state_of(port)[LOOKS] = 2**32 - 256  # and the count is about to wrap
        assert push(port, numbers(1), timeout=0) == [0]
        assert state_of(port)[LOOKS] == 0


def test_credit_that_never_comes_does_not_outlast_a_timeout(daemon):
    with open_port(daemon, ring_size=RING, busy_poll=True) as port:
        state_of(port)[CREDIT] = -RING
        assert push(port, numbers(1), timeout=0) == [-errno.EAGAIN]


@pytest.mark.parametrize("direction", ["pop", "log"])
def test_a_port_of_another_direction_is_refused(daemon, direction):
    with open_port(daemon, direction=direction) as port:
        assert push(port, numbers(2), mask=torch.tensor([0, 1])) == [0, -errno.EINVAL]


def test_an_argument_of_zeros_is_of_another_layout(monkeypatch):
    monkeypatch.delenv("EMBERQ_LOG", raising=False)
    assert push(emberq.Port(None, "log"), numbers(1)) == [-errno.EPROTO]


def test_it_shares_a_port_with_a_kernel_in_c(daemon):
    """The C kernel pushes twice what it pops, and it is fed for as long as Triton's runs."""
    source, queue = open_queue(daemon, "in"), open_queue(daemon)
    tasks, port = open_port(daemon, "in", "pop"), open_port(daemon, ring_size=RING)
    fed = []

    def pop_and_feed():
        for message in queue:
            yield message
            if as_numbers([message])[0] < 0:
                fed.append(len(fed))
                source.push(struct.pack("i", fed[-1]))

    doubling = in_background(in_c.run_doubling, bytes(tasks), bytes(port))
    popped = in_background(list, pop_and_feed())
    assert push(port, numbers(2048, -2048), block=64) == [0] * 2048
    wait_until(lambda: daemon.stat("in")["pushed"] == 2048, "the last task")
    source.seal()
    assert doubling.result(PATIENCE) == 0
    state = list(state_of(port))
    port.seal()
    port.close()
    tasks.close()

    popped = as_numbers(popped.result(PATIENCE))
    assert [number for number in popped if number < 0] == list(range(-2048, 0))
    assert sorted(number for number in popped if number >= 0) == list(range(0, 4096, 2))
    credit, taken, granted = state[0:48:16]
    assert (taken, credit, state[LOOKS] % 512) == (4096 * 32, granted - taken, 0)


def test_bad_calls_say_what_is_wrong(daemon):
    with open_port(daemon) as port:
        with pytest.raises(Exception, match="timeout_ns must be one integer"):
            push(port, numbers(1), timeout=1.5)
        with pytest.raises(Exception, match=r"emberq.triton.argument\(port\)"):
            kernels.push_shapes[(1,)](port, numbers(513))
    with pytest.raises(ValueError, match="closed"):
        emberq.triton.argument(port)


def test_a_call_port_is_refused(daemon):
    with emberq.Port("calls", "call", runtime="host", dir=daemon.dir) as port:
        with pytest.raises(ValueError, match="cannot make calls"):
            emberq.triton.argument(port)


def test_a_gpus_port_is_refused_before_the_cpu_could_fault_on_it(daemon):
    with open_port(daemon) as port, mock.patch.object(port, "_is_on_host", False):
        with pytest.raises(ValueError, match="runtime='host'"):
            emberq.triton.argument(port)
