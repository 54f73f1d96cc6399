"""Arrays as messages, which are in NumPy's .npy format.

It needs NumPy, so it is imported on first use.
"""

from __future__ import annotations

import ast
import functools
import math
import operator
import re
from collections.abc import Sequence
from typing import Any

import numpy
import numpy.lib.format
import numpy.typing

Array = numpy.typing.NDArray[Any]

_npy: Any = numpy.lib.format  # which has no annotations

_MAGIC = b"\x93NUMPY"

# For each version, where the header's text starts, and its encoding.
_VERSIONS = {b"\1\0": (10, "latin1"), b"\2\0": (12, "latin1"), b"\3\0": (12, "utf8")}
_LONGEST_HEADER = 65535
_ALIGNMENT = 64

# As dtype.str has them. NumPy's own parser takes more, and dies of some, such as "M8[s/0]".
_PLAIN_TYPE = re.compile(r"[<>|=]?(O|[a-zA-Z][1-9]\d*(\[([1-9]\d*)?[a-zA-Z]+\])?)")

# DLPack's numbers for the CPU's memory, and for that which CUDA or ROCm has pinned.
_HOST_DEVICES = 1, 3, 11


def as_array(source: Any) -> Array:
    """With no copy."""
    if isinstance(source, numpy.ma.MaskedArray):
        raise TypeError("a masked array would lose its mask; push its filled() or its parts")
    if isinstance(source, (numpy.ndarray, numpy.generic)):
        return numpy.asarray(source)
    if not hasattr(source, "__dlpack__"):
        try:
            return numpy.asarray(memoryview(source))
        except TypeError:
            raise TypeError(f"a {type(source).__name__} is no array: it has neither the buffer "
                            "protocol nor DLPack; numpy.asarray() may make one of it") from None
    if source.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise TypeError("this array is in a device's memory; copy it to the CPU first")
    if hasattr(source, "resolve_neg"):  # PyTorch exports a lazily negated tensor without its sign
        source = source.resolve_conj().resolve_neg()
    try:
        return numpy.from_dlpack(source)
    except (BufferError, RuntimeError) as refusal:
        raise TypeError(f"NumPy cannot take this array ({refusal}); it must be dense and "
                        "detached, and a type such as bfloat16 viewed as integers") from None


def layout(shape: int | Sequence[int], dtype: numpy.typing.DTypeLike) -> tuple[bytes, int]:
    """The header for such an array, and the bytes of its data."""
    kind = numpy.dtype(dtype)
    lengths = (*map(operator.index, shape if isinstance(shape, Sequence) else [shape]), *kind.shape)
    if min(lengths, default=0) < 0:
        raise ValueError(f"shape {shape} has a negative length")
    return _header(lengths, kind.base), math.prod(lengths) * kind.base.itemsize


def _is_sound(described: Any) -> bool:
    """No part may be of no bytes, or a short message could hold any number of those to copy."""
    if isinstance(described, str):
        return bool(_PLAIN_TYPE.fullmatch(described))
    return type(described) is list and bool(described) and all(
        _is_sound(kind) and all(map(math.prod, shape)) for _, kind, *shape in described)


@functools.lru_cache(maxsize=256)
def _header(shape: tuple[int, ...], dtype: numpy.dtype[Any]) -> bytes:
    if dtype.hasobject:
        raise TypeError("an array of Python objects holds only pointers; use a plain dtype")
    try:
        described = _npy.dtype_to_descr(dtype)
    except ValueError:
        raise TypeError("this dtype's fields overlap or are out of order; see "
                        "numpy.lib.recfunctions.repack_fields") from None
    if not _is_sound(described) or _npy.descr_to_dtype(described) != dtype:
        raise TypeError(f"a message cannot describe {dtype}; view() the array as a plainer type")
    text = ascii({"descr": described, "fortran_order": False, "shape": shape}).encode()
    text += b" " * (-(len(_MAGIC) + 4 + len(text) + 1) % _ALIGNMENT) + b"\n"
    if len(text) > _LONGEST_HEADER:
        raise ValueError("this dtype has too many fields to be described in a message")
    return _MAGIC + b"\1\0" + len(text).to_bytes(2, "little") + text


@functools.lru_cache(maxsize=256)
def _parse(text: bytes, encoding: str) -> tuple[tuple[int, ...], numpy.dtype[Any], Any]:
    try:
        fields = ast.literal_eval(text.decode(encoding))
        if not _is_sound(fields["descr"]):
            raise ValueError
        shape, dtype = fields["shape"], _npy.descr_to_dtype(fields["descr"])
        order = {False: "C", True: "F"}[fields["fortran_order"]]
    except Exception:
        raise ValueError("the array's header is damaged") from None
    if dtype.hasobject:
        raise ValueError("the array's header describes Python objects, which are never unpickled")
    if type(shape) is not tuple or not all(type(n) is int and n >= 0 for n in shape):
        raise ValueError("the array's header is damaged: it has no valid shape")
    return shape, dtype, order


def _describe(message: memoryview) -> tuple[tuple[int, ...], numpy.dtype[Any], Any, int]:
    if message[:6] != _MAGIC:
        raise ValueError("this message is no array: it was not pushed as one, nor is it an .npy")
    start, encoding = _VERSIONS.get(bytes(message[6:8]), (0, ""))
    end = start + int.from_bytes(message[8:start], "little")
    if not start < end <= min(len(message), start + _LONGEST_HEADER):
        raise ValueError("the array's header is damaged: its version or its length is wrong")
    shape, dtype, order = _parse(bytes(message[start:end]), encoding)
    if end + math.prod(shape) * dtype.itemsize != len(message):
        raise ValueError(f"the array's header is damaged: {len(message) - end} bytes follow it, "
                         f"and are not {shape} of {dtype}")
    return shape, dtype, order, end


def read(message: bytes | bytearray) -> Array:
    """The array that a message holds, in place."""
    try:
        with memoryview(message) as view:
            shape, dtype, order, offset = _describe(view)
        return numpy.ndarray(shape, dtype, message, offset, order=order)
    finally:
        del message  # or a traceback would keep it from being settled
