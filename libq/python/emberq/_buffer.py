"""The address of any object's buffer. ctypes alone can give only that of a writable one."""

from __future__ import annotations

import ctypes
from ctypes import c_int, c_ssize_t, c_void_p
from typing import Optional

# Contiguous and with a shape, but with no format, which NumPy cannot give for every dtype.
_WRITABLE = 0x1
_SHAPED = 0x8

_get = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_void_p, c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi))
_release = ctypes.PYFUNCTYPE(None, c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


class Buffer(ctypes.Structure):
    """A Py_buffer. Until its `with` block ends, the object can neither move nor be resized."""

    _fields_ = [
        ("address", c_void_p), ("owner", c_void_p), ("length", c_ssize_t), ("itemsize", c_ssize_t),
        ("readonly", c_int), ("ndim", c_int), ("format", c_void_p),
        ("shape", ctypes.POINTER(c_ssize_t)), ("unused", c_void_p * 3),
    ]

    def __init__(self, data: object, writable: bool = False) -> None:
        if getattr(getattr(data, "dtype", None), "hasobject", False):
            raise TypeError("an array of Python objects holds only pointers; use a plain dtype")
        _get(data, ctypes.byref(self), _SHAPED | (_WRITABLE if writable else 0))

    def __enter__(self) -> Buffer:
        return self

    def __exit__(self, *exception: object) -> None:
        _release(ctypes.byref(self))

    def records(self, size: Optional[int]) -> tuple[int, int]:
        """Their size and count. Unless `size` is given, each row of an array is one."""
        if size is None:
            if self.ndim == 1 and self.itemsize == 1:
                raise TypeError("plain bytes have no records of their own; give record_size")
            count = self.shape[0] if self.ndim else 1
            return self.length // max(count, 1), count
        if size <= 0 or self.length % size:
            raise ValueError(f"{self.length} bytes are not a whole number of records of {size}")
        return size, self.length // size
