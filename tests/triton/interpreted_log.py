"""emberq.triton.log in Triton's interpreter, read by `emberq log`."""

import ctypes
import inspect
import math
import struct
from unittest import mock

import pytest
import torch

import kernels
from interpreter import drain, events, in_c, log, numbers, open_port
from kernels import emberq


@pytest.fixture
def port(daemon):
    with open_port(daemon, direction="log") as port:
        yield port


def texts(daemon):
    return [line["text"] for line in events(daemon)]


def test_a_line_has_its_file_line_block_and_element(daemon, port):
    mask = torch.zeros(1024, dtype=torch.bool)
    mask[[3, 511, 900]] = True
    log(port, "at %d: %g", numbers(1024), numbers(1024) / 4, mask=mask, block=512)

    source, first = inspect.getsourcelines(kernels.log_columns.fn)
    number = first + next(i for i, text in enumerate(source) if "emberq.triton.log(" in text)
    lines = events(daemon)
    assert [(line["block"], line["thread"], line["text"]) for line in lines] == [
        (0, 3, "at 3: 0.75"), (0, 511, "at 511: 127.75"), (1, 388, "at 900: 225")]
    assert {(line["file"], line["line"]) for line in lines} == {("kernels.py", number)}
    assert 0 <= lines[0]["time"] < lines[2]["time"]


def test_blocks_count_along_x_first_and_constants_need_no_block(daemon, port):
    tensor = numbers(1)
    kernels.log_shapes[(2, 3, 2)](emberq.triton.argument(port), tensor)
    assert texts(daemon) == [
        "nothing, 100%", f"a constant:    cu|7   |{tensor.data_ptr():#x}", "3 5"] * 12
    assert [(line["block"], line["thread"]) for line in events(daemon)[2::3]] == [
        (x + 2 * y + 6 * z, 197) for x in range(2) for y in range(3) for z in range(2)]


@pytest.mark.parametrize("dtype, format, values, expected", [
    (torch.bool, "%d", [False, True], "0 1"),
    (torch.int8, "%d", [-128, 127], "-128 127"),
    (torch.int16, "%i", [-32768, 5], "-32768 5"),
    (torch.int32, "%x", [-1, 255], "ffffffff ff"),
    (torch.int32, "%c", [65, 66], "A B"),
    (torch.int64, "%d", [-2**63, 2**40], f"{-2**63} {2**40}"),
    (torch.int64, "%#lx", [-1, 2**40], "0xffffffffffffffff 0x10000000000"),
    (torch.uint8, "%d", [255, 0], "255 0"),
    (torch.uint16, "%u", [65535, 0], "65535 0"),
    (torch.uint32, "%d", [2**32 - 1, 0], "4294967295 0"),
    (torch.uint64, "%+03d", [2**64 - 1, 0], f"{2**64 - 1} 000"),
    (torch.float8_e5m2, "%g", [-1.5, 0.25], "-1.5 0.25"),
    (torch.float8_e4m3fn, "%g", [-1.5, 448], "-1.5 448"),
    (torch.float16, "%g", [-1.5, math.inf], "-1.5 inf"),
    (torch.bfloat16, "%g", [-1.5, math.nan], "-1.5 nan"),
    (torch.float32, "%.2e", [1e30, math.nan], "1.00e+30 nan"),
    (torch.float64, "%.17g", [0.1, -0.0], "0.10000000000000001 -0")], ids=str)
def test_every_type_is_printed_as_its_value(daemon, port, dtype, format, values, expected):
    log(port, format, torch.tensor(values, dtype=dtype))
    assert " ".join(texts(daemon)) == expected


@pytest.mark.parametrize("count", [3, 4, 10, 11, 16])
def test_a_line_can_take_several_cells(daemon, port, count):
    log(port, " ".join(["%d"] * count), *[numbers(64, start) for start in range(count)])
    assert texts(daemon) == [" ".join(map(str, range(row, row + count))) for row in range(64)]


def test_the_longest_format_fits_its_entry(daemon, port):
    log(port, "%d" * 16 + "." * 368, *[numbers(1).long()] * 16)
    assert texts(daemon) == ["0" * 16 + "." * 368]
    assert events(daemon)[0]["file"] == "kernels.py"


@pytest.mark.parametrize("block", [16, 512])
def test_a_full_log_keeps_the_newest_lines_and_counts_the_rest(daemon, block):
    with open_port(daemon, direction="log", ring_size=4096) as port:
        log(port, "%d", numbers(512), block=block)
    assert texts(daemon) == list(map(str, range(448, 512)))
    assert sum(event["count"] for event in events(daemon, "missed")) == 448


def test_a_call_stores_no_word_twice_since_a_gpu_would_keep_either(daemon):
    machine = emberq.triton._log.machine
    with open_port(daemon, direction="log", ring_size=4096) as port:
        with mock.patch.object(machine, "store", wraps=machine.store) as store:
            log(port, "%d", numbers(512))
    addresses = [address for (where, _, mask), _ in store.call_args_list
                 for address in where.handle.data[mask.handle.data]]
    assert len(addresses) == len(set(addresses)) > 64


def test_sites_that_collide_or_find_the_table_full_keep_their_lines(daemon, port):
    marks = struct.unpack("10q", bytes(port))[2] + 32 * 8
    marks = (ctypes.c_int64 * 1024).from_address(marks)
    marks[:] = [0, *[3] * 1023]
    log(port, "first %d", numbers(1, 41))
    log(port, "second %d", numbers(1, 42))
    first, second = texts(daemon)
    assert first == "first 41" and "42" in second and "second" not in second


def test_it_shares_a_log_with_a_kernel_in_c(daemon, port):
    for _ in range(2):
        log(port, "hello from Triton %d", numbers(1))
        assert in_c.run_greeting(bytes(port)) == 0
    assert texts(daemon) == ["hello from Triton 0", "hello from C", "hello from C"] * 2


def test_a_port_that_is_off_or_a_queues_takes_no_line(daemon, monkeypatch):
    monkeypatch.delenv("EMBERQ_LOG", raising=False)
    log(emberq.Port(None, "log"), "%d", numbers(4))
    port = open_port(daemon, ring_size=4096)
    log(port, "%d", numbers(4))
    assert drain(daemon, port) == []
