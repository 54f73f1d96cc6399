"""Prints where this Python's headers are, and the suffix of an extension that is built with them.

native/native.h makes the same choice of the stable ABI.
"""

import sys
import sysconfig

is_stable = sys.hexversion >= 0x030B0000 and not sysconfig.get_config_var("Py_GIL_DISABLED")
suffix = ".abi3.so" if is_stable else sysconfig.get_config_var("EXT_SUFFIX")
if sys.hexversion >= 0x03090000:
    print(sysconfig.get_path("include"), suffix)
