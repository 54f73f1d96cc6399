"""What the wheel holds, and where it is installed.

    PREFIX/bin/                 emberq, emberqd
    PREFIX/include/emberq/      the headers
    PREFIX/lib/                 libemberq, pkgconfig/emberq.pc, and in emberq/ libuv and cJSON
    site-packages/emberq/       the package, with its extension
    site-packages/emberq.libs/  the same as PREFIX/lib

`pip install --target` makes one folder both PREFIX and site-packages, and drops PREFIX/lib. The
copy is for that.
"""

from __future__ import annotations

import sys
import sysconfig
from pathlib import Path

from . import elf, source

PROGRAMS = "emberq", "emberqd"
SCRIPTS = f"{source.RELEASE}.data/scripts"
PREFIX = f"{source.RELEASE}.data/data"
LIBRARY_FOLDERS = f"{PREFIX}/lib", "emberq.libs"


def _extension(tree: Path) -> Path:
    [extension] = tree.glob("build/python/*.so")
    return extension


def tag(tree: Path) -> str:
    """Not manylinux: the files need the builder's C library, whichever that is."""
    platform = sysconfig.get_platform().replace("-", "_")
    if ".abi3" in _extension(tree).suffixes:
        return f"cp39-abi3-{platform}"
    python = "cp{}{}".format(*sys.version_info)
    return f"{python}-{python}{sys.abiflags}-{platform}"


def _pkg_config() -> bytes:
    """With an rpath, since no loader searches a venv. nvcc knows -Xlinker, and not -Wl."""
    text = (source.ROOT / "libq" / "emberq.pc.in").read_text("utf-8")
    for old, new in {"@PREFIX@": "${pcfiledir}/../..", "@PC_LIBDIR@": "${pcfiledir}/..",
                     "@PC_INCLUDEDIR@": "${prefix}/include", "@VERSION@": source.VERSION,
                     "-lemberq": "-Xlinker -rpath=${libdir} -lemberq"}.items():
        text = text.replace(old, new)
    return text.encode()


def _libraries(tree: Path, bundled: set[Path]) -> dict[str, bytes]:
    library = tree / "build" / "lib" / "libemberq.so"
    soname = elf.soname(library)
    return {soname: elf.portable(library),
            library.name: f"/* GNU ld script: a wheel has no links. */\nINPUT({soname})\n".encode(),
            "pkgconfig/emberq.pc": _pkg_config(),
            **{f"emberq/{elf.soname(file)}": elf.portable(file) for file in bundled}}


def contents(tree: Path, bundled: set[Path]) -> dict[str, bytes]:
    return {
        **{f"{SCRIPTS}/{name}": elf.portable(tree / "build" / "bin" / name) for name in PROGRAMS},
        **source.read(source.HEADERS, f"{PREFIX}/include"),
        **{f"{folder}/{name}": content
           for name, content in _libraries(tree, bundled).items() for folder in LIBRARY_FOLDERS},
        **source.read(source.PACKAGE, "emberq"),
        f"emberq/{_extension(tree).name}": elf.portable(_extension(tree)),
    }
