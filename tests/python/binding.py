"""Where the binding and its library are, for this process and for those that it starts."""

import importlib
import os
import sys
from unittest import mock

from support.harness import BUILD, ROOT

FOLDER = ROOT / "libq" / "python"
ENV = {"PYTHONPATH": str(FOLDER), "EMBERQ_LIBRARY": str(BUILD / "lib" / "libemberq.so")}


def load():
    """Not at import: a sanitized build is only collected, and Python could not load it."""
    with mock.patch.dict(os.environ, ENV), mock.patch.object(sys, "path", [str(FOLDER), *sys.path]):
        return importlib.import_module("emberq")
