"""Running make, and saying what it lacks."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

# Settings of an outer make, or of one for a developer. CC and the usual flags are heeded.
UNHEEDED = {"GNUMAKEFLAGS", "MAKEFILES", "MAKEFLAGS", "MAKELEVEL", "MFLAGS", "SANITIZE", "WERROR"}

# What may be missing, with its packages for apt and for dnf.
NEEDS = {
    "make": ("GNU make", "make", "make"),
    "libc": ("a C compiler that works", "gcc libc6-dev", "gcc glibc-devel"),
    "libuv": ("libuv", "libuv1-dev", "libuv-devel"),
    "libcjson": ("cJSON 1.7.13 or later", "libcjson-dev", "cjson-devel"),
    "python": ("this Python's headers", "python3-dev", "python3-devel"),
}


def _make(tree: Path, *words: str) -> subprocess.CompletedProcess[str]:
    env = {name: value for name, value in os.environ.items() if name not in UNHEEDED}
    python = shlex.quote(sys.executable).replace("$", "$$")
    return subprocess.run(["make", f"PYTHON={python}", *words], cwd=tree, env=env, text=True,
                          errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def _refusal(missing: list[str], evidence: str = "") -> SystemExit:
    names, apt, dnf = zip(*(NEEDS[need] for need in missing))
    return SystemExit(f"{evidence}Building emberq needs {' and '.join(names)}. Run one of:\n"
                      f"    sudo apt-get install {' '.join(apt)}\n"
                      f"    sudo dnf install {' '.join(dnf)}\n"
                      "Without root, install a wheel that `make wheel` has built on another "
                      "machine, or see docs/install.md.")


def check(tree: Path) -> set[Path]:
    """Exits if something is missing. Returns the shared libuv and cJSON that the linker takes."""
    if not shutil.which("make"):
        raise _refusal(["make"])
    compiler = _make(tree, "wheel-probe/libc")
    if compiler.returncode:
        raise _refusal(["libc"], compiler.stdout + "\n")

    probes = {name: _make(tree, f"wheel-probe/{name}") for name in ("libuv", "libcjson", "python")}
    if missing := [name for name, probe in probes.items() if probe.returncode]:
        raise _refusal(missing)
    return {tree / file for name, probe in probes.items()
            for file in re.findall(rf"[^\s(]*/{name}\.so[.\d]*", probe.stdout)}


def build(tree: Path, *words: str) -> None:
    made = _make(tree, f"-j{len(os.sched_getaffinity(0))}", *words)
    if made.returncode:
        raise SystemExit(f"{made.stdout}\nemberq did not compile.")
