"""Prints the suffix of an extension for this Python, and the compiler's flag for its headers.

native/native.h makes the same choice of the stable ABI.
"""

import shlex
import sys
import sysconfig

is_stable = sys.hexversion >= 0x030B0000 and not sysconfig.get_config_var("Py_GIL_DISABLED")
suffix = ".abi3.so" if is_stable else sysconfig.get_config_var("EXT_SUFFIX")
if sys.hexversion >= 0x03090000:
    print(suffix, "-isystem", shlex.quote(sysconfig.get_path("include")))
