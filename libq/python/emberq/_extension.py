"""Finds the extension, and ties it to the library and to the process."""

import sys
from pathlib import Path

from ._library import lib

_package = Path(__file__).resolve().parent
if _package.parts[-3:-1] == ("libq", "python"):
    _builds = Path(lib._name).resolve().parents[1], _package.parents[2] / "build"
    sys.modules["emberq"].__path__.extend(str(build / "python") for build in _builds)

try:
    from . import _native, _process
except ImportError as error:
    raise ImportError(f"cannot load emberq's extension ({error}); it is built only where Python's "
                      "headers are, so run `make setup all`") from None

_native.bind(lib._handle)
_process.watch()
