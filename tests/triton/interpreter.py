"""What the tests in Triton's interpreter share."""

import ctypes
import json
from concurrent.futures import ThreadPoolExecutor

import torch

import kernels
from kernels import emberq
from support.harness import BUILD, PATIENCE

LONG_ENOUGH = PATIENCE * 10**9

# Kernels in C, on the host back end.
in_c = ctypes.CDLL(str(BUILD / "tests" / "python" / "stand-in.so"))


def open_port(daemon, name="q", direction="push", **options):
    return emberq.Port(name, direction, runtime="host", dir=daemon.dir, **options)


def open_queue(daemon, name="q"):
    return emberq.Queue(name, dir=daemon.dir)


def in_background(function, *arguments):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


def numbers(count, start=0):
    return torch.arange(start, start + count, dtype=torch.int32)


def everything(column):
    return torch.ones(len(column), dtype=torch.bool)


def push(port, *columns, mask=None, timeout=LONG_ENOUGH, block=None):
    """Returns each element's result."""
    results = torch.full((len(columns[0]),), 99, dtype=torch.int32)
    block = block or len(results)
    kernels.push_columns[(len(results) // block,)](
        emberq.triton.argument(port), columns, everything(results) if mask is None else mask,
        results, timeout, block)
    return results.tolist()


def log(port, format, *columns, mask=None, block=None):
    mask = everything(columns[0]) if mask is None else mask
    block = block or len(mask)
    kernels.log_columns[(len(mask) // block,)](emberq.triton.argument(port), format, columns, mask,
                                               block)


def drain(daemon, port):
    """Every message, up to the end of the stream."""
    port.seal()
    port.close()
    with open_queue(daemon) as queue:
        return list(queue)


def as_numbers(messages):
    return [int.from_bytes(message, "little", signed=True) for message in messages]


def events(daemon, kind="line"):
    printed = map(json.loads, daemon.emberq("log", "q", "--json").stdout.splitlines())
    return [event for event in printed if event["event"] == kind]
