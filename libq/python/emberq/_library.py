"""libemberq's calls and structs, as ctypes sees them."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Optional, Union

from . import _installation
from ._errors import error

LAYOUT_VERSION = 1
NO_CREATE = 1
FRESH = 2
BUSY_POLL = 4
KIND_CALLS = 16
ACK, NACK, UNREAD = range(3)

Folder = Union[str, "os.PathLike[str]", None]


class Options(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t), ("dir", c_char_p), ("daemon_timeout_ns", c_int64),
        ("flags", c_uint32), ("role", c_uint32), ("ring_size", c_uint64),
        ("max_message", c_uint64), ("group", c_char_p), ("mode", c_uint32), ("producers", c_uint32),
        ("record_size", c_uint64), ("record_type", c_char_p),
    ]


class PortOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t), ("queue", ctypes.POINTER(Options)), ("ring_size", c_uint64),
        ("device", c_int32), ("prefetch", c_uint32), ("max_reply", c_uint64),
    ]


class GpuArgument(ctypes.Structure):
    _fields_ = [("words", c_uint64 * 10)]


lib = _installation.lib

for _name, _result, _arguments in [
    ("create", c_int, [c_char_p, c_void_p]),
    ("delete", c_int, [c_char_p, c_void_p]),
    ("purge", c_int, [c_char_p, c_void_p, c_void_p]),
    ("control", c_int, [c_void_p, c_char_p, c_void_p]),
    ("error", c_char_p, []),
    ("version", c_char_p, []),
    ("port_open_with", c_int, [c_void_p, c_char_p, c_int, c_void_p, c_void_p]),
    ("port_gpu", GpuArgument, [c_void_p]),
    ("port_seal", c_int, [c_void_p]),
    ("port_stop", None, [c_void_p]),
    ("port_finish", None, [c_void_p]),
    ("port_close", None, [c_void_p]),
    ("log_open_with", c_int, [c_void_p, c_char_p, c_void_p, c_void_p]),
]:
    if not hasattr(lib, f"emberq_{_name}"):
        raise ImportError(f"{lib._name} is older than this package, and lacks emberq_{_name}; "
                          "upgrade emberq, or set EMBERQ_LIBRARY to a newer library's path")
    _function = getattr(lib, f"emberq_{_name}")
    _function.restype, _function.argtypes = _result, _arguments


def check(result: int) -> int:
    """Raises what a failed call's result stands for."""
    if result < 0:
        raise error(result, lib.emberq_error())
    return result


def c_string(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL in it")
    return encoded


def unsigned(name: str, value: Optional[int], bits: int) -> int:
    """0 for None, which means the default. ctypes would cut a value short without a word."""
    if value is not None and not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value is not None and not 0 < value < 1 << bits:
        raise ValueError(f"{name} must be above 0 and below 2**{bits}, not {value}")
    return value or 0


def plain(data: object) -> object:
    if getattr(getattr(data, "dtype", None), "hasobject", False):
        raise TypeError("an array of Python objects holds only pointers; use a plain dtype")
    return data


def options_for(dir: Folder, flags: int = 0) -> Options:
    return Options(size=ctypes.sizeof(Options), dir=c_string(dir) if dir else None, flags=flags)
