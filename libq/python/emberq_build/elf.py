"""Making a program or a library fit to leave the machine that built it."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path


def _dynamic(file: Path, tags: str) -> list[str]:
    section = subprocess.check_output(["readelf", "--dynamic", "--wide", file])
    return re.findall(rf"\((?:{tags})\).*?\[(.*)\]", os.fsdecode(section))


def soname(library: Path) -> str:
    return _dynamic(library, "SONAME")[0]


def portable(file: Path) -> bytes:
    """Stripped, and with no rpath but those from $ORIGIN.

    The others cannot be kept out by flags: conda's compiler adds its own prefix to every link.
    """
    with tempfile.TemporaryDirectory() as scratch:
        stripped = Path(scratch, file.name)
        subprocess.check_call(["strip", "--strip-unneeded", "-o", stripped, file])
        image = stripped.read_bytes()
    for rpath in map(os.fsencode, _dynamic(file, "RPATH|RUNPATH")):
        kept = b":".join(folder for folder in rpath.split(b":") if folder.startswith(b"$ORIGIN"))
        image = image.replace(rpath + b"\0", kept.ljust(len(rpath) + 1, b"\0"), 1)
    return image
