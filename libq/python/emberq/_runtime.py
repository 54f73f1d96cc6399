"""Finds the GPU runtime that the process has loaded."""

from __future__ import annotations

import ctypes
import errno
from typing import Optional

from ._installation import loaded_libraries
from ._native import Runtime


def _loaded(stem: str) -> Optional[ctypes.CDLL]:
    for path in loaded_libraries():
        # Wheels put a hash into the names of the libraries that they bundle.
        if path.name.startswith((f"{stem}.so", f"{stem}-")):
            return ctypes.CDLL(str(path))
    return None


def find_runtime() -> Runtime:
    """A second copy of a runtime would know nothing of the program's kernels, so none is loaded."""
    if hip := _loaded("libamdhip64"):
        return Runtime("hip", hip._handle)

    # CUDA's runtime loads the driver at its first call, or says why it cannot.
    count = ctypes.c_int()
    if (cuda := _loaded("libcudart")) and (error := cuda.cudaGetDeviceCount(ctypes.byref(count))):
        cuda.cudaGetErrorString.restype = ctypes.c_char_p
        raise OSError(errno.ENODEV, f"no usable GPU: {cuda.cudaGetErrorString(error).decode()}")
    if driver := _loaded("libcuda"):
        return Runtime("cuda", driver._handle)
    raise OSError(errno.ENODEV, "this process has loaded no HIP or CUDA runtime; use CuPy or "
                  "PyTorch on the GPU once before opening a port, or pass runtime='host'")
