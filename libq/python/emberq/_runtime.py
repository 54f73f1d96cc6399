"""What a port's callbacks do, in the runtime that the process has loaded or in none."""

from __future__ import annotations

import ctypes
import errno
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Optional

from ._installation import loaded_libraries
from ._library import lib

LAYOUT_VERSION = 1

# These have the same values in both interfaces.
_PORTABLE_AND_MAPPED = 3
_NON_BLOCKING = 1

# ROCm makes a copy of up to 16 KiB with a kernel, which would wait for a GPU that is full.
_SMALLEST_COPY = 32 << 10


class _Failure(Exception):
    """A call of the runtime failed, as it describes it."""


class Runtime(ABC):
    """One port's way to its device."""

    _device = -1

    def call(self, step: str, device: int, *words: int) -> tuple[int, Optional[str]]:
        """One callback: the address that it gives, and why it has failed, if it has."""
        self._device = device if device >= 0 else self._device
        try:
            with self._on_device():
                return getattr(self, f"_{step}")(*words) or 0, None
        except _Failure as failure:
            return 0, str(failure)

    @abstractmethod
    def _on_device(self) -> AbstractContextManager[None]:
        """Makes the port's device current for a while. It notes which that is, if it was -1."""

    @abstractmethod
    def _allocate(self, size: int) -> int:
        ...

    @abstractmethod
    def _release(self, address: int) -> None:
        ...

    @abstractmethod
    def _map(self, memory: int, size: int) -> int:
        ...

    @abstractmethod
    def _unmap(self, memory: int) -> None:
        ...

    @abstractmethod
    def _download(self, address: int, to: int, size: int) -> None:
        ...


class Host(Runtime):
    """One device whose memory is this process's, as on the host back end."""

    # Not Python's memory, which would go with a Port that is dropped while its kernels run.
    _heap = ctypes.CDLL(None)
    _heap.calloc.restype = c_void_p

    def _on_device(self) -> AbstractContextManager[None]:
        if self._device > 0:
            raise _Failure("the host back end has only device 0")
        return nullcontext()

    def _allocate(self, size: int) -> int:
        if not (address := self._heap.calloc(c_size_t(1), c_size_t(size))):
            raise _Failure("out of memory")
        return int(address)

    def _release(self, address: int) -> None:
        self._heap.free(c_void_p(address))

    def _map(self, memory: int, size: int) -> int:
        if failure := lib.emberq_host_map(memory, size):
            raise _Failure(failure.decode())
        return memory

    def _unmap(self, memory: int) -> None:
        lib.emberq_host_unmap(memory)

    def _download(self, address: int, to: int, size: int) -> None:
        ctypes.memmove(to, address, size)


class _Gpu(Runtime):
    """Steps are named as in the vendors' runtimes, less the prefix."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    @abstractmethod
    def _function(self, step: str) -> Any:
        ...

    @abstractmethod
    def _describe(self, error: int) -> Optional[bytes]:
        ...

    def _call(self, step: str, *arguments: object) -> None:
        if error := self._function(step)(*arguments):
            raise _Failure((self._describe(error) or b"error %d" % error).decode())

    def _copy(self, way: str, to: object, source: object, size: int) -> None:
        """On a stream of its own, which waits for no running kernel."""
        stream = c_void_p()
        self._call("StreamCreateWithFlags", byref(stream), _NON_BLOCKING)
        try:
            self._call(f"Memcpy{way}Async", to, source, c_size_t(size), stream)
            self._call("StreamSynchronize", stream)
        finally:
            self._call("StreamDestroy", stream)

    def _allocate(self, size: int) -> int:
        address = c_void_p()
        zeros = bytes(max(size, _SMALLEST_COPY))
        self._call("Malloc", byref(address), c_size_t(len(zeros)))
        try:
            self._copy("HtoD", address, zeros, len(zeros))
        except _Failure:
            self._call("Free", address)
            raise
        return address.value or 0

    def _release(self, address: int) -> None:
        self._call("Free", c_void_p(address))

    def _download(self, address: int, to: int, size: int) -> None:
        padded = ctypes.create_string_buffer(max(size, _SMALLEST_COPY))
        self._copy("DtoH", padded, c_void_p(address), len(padded))
        ctypes.memmove(to, padded, size)

    def _map(self, memory: int, size: int) -> int:
        address = c_void_p()
        self._call("HostRegister", c_void_p(memory), c_size_t(size), _PORTABLE_AND_MAPPED)
        try:
            self._call("HostGetDevicePointer", byref(address), c_void_p(memory), 0)
        except _Failure:
            self._call("HostUnregister", c_void_p(memory))
            raise
        return address.value or 0

    def _unmap(self, memory: int) -> None:
        self._call("HostUnregister", c_void_p(memory))


class _Hip(_Gpu):
    def _function(self, step: str) -> Any:
        return self._library["hip" + step]

    def _describe(self, error: int) -> Optional[bytes]:
        self._function("GetLastError")()  # or the program's next check would find it
        describe = self._function("GetErrorString")
        describe.restype = c_char_p
        text: Optional[bytes] = describe(error)
        return text

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        before = c_int()
        self._call("GetDevice", byref(before))
        if self._device < 0:
            self._device = before.value
        self._call("SetDevice", self._device)
        try:
            yield
        finally:
            self._call("SetDevice", before)


class _CudaDriver(_Gpu):
    """CUDA's runtime is often linked in statically, where it cannot be reached. Nor can it go back
    to the device that was current without making a context there, as the driver can.
    """

    _NAMES = {
        "Malloc": "MemAlloc_v2",
        "Free": "MemFree_v2",
        "StreamCreateWithFlags": "StreamCreate",
        "StreamDestroy": "StreamDestroy_v2",
        "MemcpyHtoDAsync": "MemcpyHtoDAsync_v2",
        "MemcpyDtoHAsync": "MemcpyDtoHAsync_v2",
        "HostRegister": "MemHostRegister_v2",
        "HostUnregister": "MemHostUnregister",
        "HostGetDevicePointer": "MemHostGetDevicePointer_v2",
    }

    def _function(self, step: str) -> Any:
        return self._library["cu" + self._NAMES.get(step, step)]

    def _describe(self, error: int) -> Optional[bytes]:
        text = c_char_p()
        self._function("GetErrorString")(error, byref(text))
        return text.value

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        """The primary context is the runtime's. It is never released, as that could reset it."""
        device, context = c_int(), c_void_p()
        self._call("Init", 0)
        if self._device < 0:
            self._device = 0 if self._function("CtxGetDevice")(byref(device)) else device.value
        self._call("DeviceGet", byref(device), self._device)
        self._call("DevicePrimaryCtxRetain", byref(context), device)
        self._call("CtxPushCurrent_v2", context)
        try:
            yield
        finally:
            self._call("CtxPopCurrent_v2", byref(context))


def _loaded(stem: str) -> Optional[ctypes.CDLL]:
    for path in loaded_libraries():
        # Wheels put a hash into the names of the libraries that they bundle.
        if path.name.startswith((f"{stem}.so", f"{stem}-")):
            return ctypes.CDLL(str(path))
    return None


def find_runtime() -> Runtime:
    """A second copy of a runtime would know nothing of the program's kernels, so none is loaded."""
    if hip := _loaded("libamdhip64"):
        return _Hip(hip)

    # CUDA's runtime loads the driver at its first call, or says why it cannot.
    if (cuda := _loaded("libcudart")) and (error := cuda.cudaGetDeviceCount(byref(c_int()))):
        cuda.cudaGetErrorString.restype = c_char_p
        raise OSError(errno.ENODEV, f"no usable GPU: {cuda.cudaGetErrorString(error).decode()}")
    if driver := _loaded("libcuda"):
        return _CudaDriver(driver)
    raise OSError(errno.ENODEV, "this process has loaded no HIP or CUDA runtime; use CuPy or "
                  "PyTorch on the GPU once before opening a port, or pass runtime='host'")
