"""GPU ports, for kernels that CuPy or PyTorch launch."""

from __future__ import annotations

import ctypes
import importlib
from typing import Any, Optional

from ._library import (BUSY_POLL, NO_CREATE, Folder, PortOptions, c_string, check, lib, options_for,
                       unsigned)
from ._runtime import find_runtime

PUSH = 1
POP = 2

_DIRECTIONS: dict[int | str, int] = {PUSH: PUSH, POP: POP, "push": PUSH, "pop": POP}


class Port:
    """A kernel's way into a queue (PUSH) or out of it (POP).

    Its memory must outlast its kernels, so nothing closes a port but close() and `with`.
    """

    def __init__(self, name: str, direction: int | str, *, device: Optional[int] = None,
                 ring_size: Optional[int] = None, prefetch: Optional[int] = None,
                 create: bool = True, dir: Folder = None, busy_poll: bool = False) -> None:
        if direction not in _DIRECTIONS:
            raise ValueError(f"direction must be emberq.PUSH or emberq.POP, not {direction!r}")
        if device is not None and not 0 <= device < 1 << 30:
            raise ValueError(f"device must be an index from 0 up, not {device}")
        flags = (0 if create else NO_CREATE) | (BUSY_POLL if busy_poll else 0)
        options = PortOptions(
            size=ctypes.sizeof(PortOptions),
            queue=ctypes.pointer(options_for(dir, flags)),
            ring_size=unsigned("ring_size", ring_size, 64),
            device=0 if device is None else device + 1,
            prefetch=unsigned("prefetch", prefetch, 32))
        self.name = name
        self._runtime = find_runtime()
        self._port = ctypes.c_void_p()
        check(lib.emberq_port_open_with(ctypes.byref(self._port), c_string(name),
                                        _DIRECTIONS[direction], ctypes.byref(options),
                                        ctypes.byref(self._runtime.table)))

    def _open_port(self) -> ctypes.c_void_p:
        if not self._port:
            raise ValueError(f"the port on queue {self.name!r} is closed")
        return self._port

    def __bytes__(self) -> bytes:
        """The kernel's `emberq_gpu` argument, for an extension to copy into one."""
        return bytes(lib.emberq_port_gpu(self._open_port()))

    @property
    def argument(self) -> Any:
        """The same as a NumPy array of one element, which CuPy passes by value."""
        numpy = importlib.import_module("numpy")
        return numpy.frombuffer(bytearray(bytes(self)), dtype=[("words", "u8", 10)])

    def seal(self) -> None:
        """Says that this producer is done. The stream ends once every push port is finished."""
        check(lib.emberq_port_seal(self._open_port()))

    def stop(self) -> None:
        """Ends the device's waits with -ECANCELED."""
        lib.emberq_port_stop(self._port)

    def finish(self) -> None:
        """Says that the port's kernels have ended. It makes no call to the GPU's runtime."""
        lib.emberq_port_finish(self._port)

    def close(self) -> None:
        """Finishes and unregisters. The port's kernels must have ended: synchronise first."""
        port, self._port = self._port, ctypes.c_void_p()
        lib.emberq_port_close(port)

    def __enter__(self) -> Port:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
