"""A queue's record type as a dtype. It needs NumPy, so it is imported on first use."""

from __future__ import annotations

import functools
import json
import math
from typing import Any

import numpy


@functools.lru_cache(maxsize=256)
def dtype_of(described: bytes) -> numpy.dtype[Any]:
    return _struct(json.loads(described))


def _struct(record: dict[str, Any]) -> numpy.dtype[Any]:
    fields = record["fields"]
    return numpy.dtype({
        "names": [field["name"] for field in fields],
        "formats": [(_element(field), tuple(field.get("shape", ()))) for field in fields],
        "offsets": [field["offset"] for field in fields],
        "itemsize": record["size"],
    })


def _element(field: dict[str, Any]) -> numpy.dtype[Any]:
    if field["type"] == "struct":
        return _struct(field)
    if field["type"] == "string":
        return numpy.dtype(f"S{field['size']}")
    return numpy.dtype("uint16" if field["type"] == "bfloat16" else field["type"])


def _bytes_in_fields(dtype: numpy.dtype[Any]) -> bytes:
    """1 for each byte that is not padding."""
    if dtype.shape:
        return _bytes_in_fields(dtype.base) * math.prod(dtype.shape)
    if not dtype.fields:
        return b"\1" * dtype.itemsize
    used = bytearray(dtype.itemsize)
    for kind, offset, *_ in dtype.fields.values():
        used[offset:offset + kind.itemsize] = _bytes_in_fields(kind)
    return bytes(used)


@functools.lru_cache(maxsize=256)
def check(given: numpy.dtype[Any], described: bytes) -> None:
    """Refuses a dtype of the right size that has padding where the record type has a field."""
    wanted = dtype_of(described)
    if given.itemsize == wanted.itemsize and any(
            map(int.__gt__, _bytes_in_fields(wanted), _bytes_in_fields(given))):
        raise ValueError(f"the fields of {given} are not where the queue's records have theirs; "
                         "use the Queue's own dtype")
