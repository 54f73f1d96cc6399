"""Ports, for kernels that CuPy, PyTorch or Triton launch."""

from __future__ import annotations

import ctypes
import errno
import importlib
import os
import threading
from collections.abc import Callable
from typing import Any, Literal, Optional

from ._library import (BUSY_POLL, KIND_CALLS, NO_CREATE, Folder, PortOptions, c_string, check, lib,
                       options_for, unsigned)
from ._native import Runtime
from ._runtime import find_runtime

PUSH = 1
POP = 2
LOG = 8
CALL = 16

_DIRECTIONS: dict[int | str, int] = {
    PUSH: PUSH, POP: POP, LOG: LOG, CALL: CALL, "push": PUSH, "pop": POP, "log": LOG, "call": CALL,
}


class _Handle:
    """An `emberq_port *`, which is freed once it is closed and no call is using it.

    A signal handler or a finalizer can close it in the middle of its own thread's call, and so
    cannot wait for a lock. Whoever leaves last frees it instead.
    """

    def __init__(self, pointer: ctypes.c_void_p, runtime: Runtime) -> None:
        self._pointer = pointer
        self._runtime = runtime  # the library calls it until the close
        # It yields once, and no handler can run between its taking the pointer and the call.
        self._freeing = map(lib.emberq_port_close, [pointer])
        self._calls: set[object] = set()
        self._is_closed = False

    def call(self, function: Callable[[ctypes.c_void_p], Any]) -> Any:
        """The function's result, or None if the port is closed."""
        this_call = object()
        try:
            self._calls.add(this_call)  # first, so a close() that this call misses will see it
            return None if self._is_closed else function(self._pointer)
        finally:
            self._calls.discard(this_call)
            self._free_if_unused()

    def close(self) -> None:
        self._is_closed = True
        self._free_if_unused()

    def _free_if_unused(self) -> None:
        if self._is_closed and not self._calls:
            next(self._freeing, None)


class Port:
    """A kernel's way into a queue (PUSH), out of it (POP), to its servers (CALL), or into a log.

    A kernel serves calls through a POP port, for which calls=True or a max_reply asks for a call
    queue.

    A log's name may be None, for $EMBERQ_LOG; where that is unset, its lines go nowhere. With
    runtime="host" the port needs no GPU, and is for kernels that run on the CPU.

    Its memory must outlast its kernels, so nothing closes a port but close() and `with`.
    """

    def __init__(self, name: Optional[str], direction: int | str, *, device: Optional[int] = None,
                 ring_size: Optional[int] = None, prefetch: Optional[int] = None,
                 max_reply: Optional[int] = None, calls: bool = False, create: bool = True,
                 dir: Folder = None, busy_poll: bool = False,
                 runtime: Optional[Literal["host"]] = None) -> None:
        if direction not in _DIRECTIONS:
            raise ValueError("direction must be emberq.PUSH, emberq.POP, emberq.CALL or "
                             f"emberq.LOG, not {direction!r}")
        direction = _DIRECTIONS[direction]
        if name is None and direction != LOG:
            raise TypeError("a port on a queue needs the queue's name")
        calls = calls or max_reply is not None
        if calls and direction not in (CALL, POP):
            raise ValueError("calls and max_reply are for a port of direction CALL or POP")
        if device is not None and not 0 <= device < 1 << 30:
            raise ValueError(f"device must be an index from 0 up, not {device}")
        if runtime not in (None, "host"):
            raise ValueError(f"runtime must be 'host', or None for the GPU's, not {runtime!r}")
        flags = (0 if create else NO_CREATE) | (BUSY_POLL if busy_poll else 0)
        options = PortOptions(
            size=ctypes.sizeof(PortOptions),
            queue=ctypes.pointer(options_for(dir, flags | (KIND_CALLS if calls else 0))),
            ring_size=unsigned("ring_size", ring_size, 64),
            device=0 if device is None else device + 1,
            prefetch=unsigned("prefetch", prefetch, 32),
            max_reply=unsigned("max_reply", max_reply, 64))
        self.name = (os.environ.get("EMBERQ_LOG") or None) if name is None else name
        self._direction = direction
        self._is_on_host = runtime == "host" or self.name is None
        self._process = os.getpid()
        self._finishing = threading.RLock()

        pointer = ctypes.c_void_p()
        callbacks = Runtime("host") if self._is_on_host else find_runtime()
        self._handle = _Handle(pointer, callbacks)
        which = ctypes.byref(pointer), None if self.name is None else c_string(self.name)
        how = ctypes.byref(options), callbacks.table()
        try:
            check(lib.emberq_log_open_with(*which, *how) if direction == LOG
                  else lib.emberq_port_open_with(*which, direction, *how))
        except BaseException:
            self._handle.close()  # or an open push port would keep its stream from ending
            raise

    def _call_while_open(self, function: Callable[[ctypes.c_void_p], Any]) -> Any:
        if (result := self._handle.call(function)) is None:
            raise ValueError(f"the port on queue {self.name!r} is closed")
        return result

    def __bytes__(self) -> bytes:
        """The kernel's `emberq_gpu` argument, for an extension to copy into one."""
        argument = bytes(self._call_while_open(lib.emberq_port_gpu))
        if os.getpid() != self._process and self.name is not None:
            raise OSError(errno.EBADF, f"the port on queue {self.name!r} was opened before a fork, "
                          "and its memory is not mapped here; open another")
        return argument

    @property
    def argument(self) -> Any:
        """The same as a NumPy array of one element, which CuPy passes by value."""
        numpy = importlib.import_module("numpy")
        return numpy.frombuffer(bytearray(bytes(self)), dtype=[("words", "u8", 10)])

    def seal(self) -> None:
        """Says that this producer is done. The stream ends once every push port is finished."""
        self._call_while_open(lambda pointer: check(lib.emberq_port_seal(pointer)))

    def stop(self) -> None:
        """Ends the device's waits with -ECANCELED."""
        self._handle.call(lib.emberq_port_stop)

    def finish(self) -> None:
        """Says that the port's kernels have ended. It makes no call to the GPU's runtime."""
        if os.getpid() == self._process:  # a child may have inherited the lock as taken
            with self._finishing:
                self._handle.call(lib.emberq_port_finish)

    def close(self) -> None:
        """Finishes and unregisters. The port's kernels must have ended: synchronise first."""
        self._handle.close()

    def __enter__(self) -> Port:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
