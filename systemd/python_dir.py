"""Prints the folder under a prefix where this Python looks for packages, or else the usual one."""

import os
import site
import sys


def package_dir(prefix: str) -> str:
    lib = os.path.join(os.path.normpath(prefix or "/"), "lib")
    searched = [folder for folder in site.getsitepackages() if folder.startswith(lib + os.sep)]
    usual = os.path.join(lib, "python{}.{}".format(*sys.version_info), "site-packages")
    return searched[0] if searched else usual


print(package_dir(sys.argv[1]))
