"""Finding libemberq, and the headers and the command that belong to it."""

from __future__ import annotations

import ctypes
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

SONAME = "libemberq.so.0"


def _own_folders() -> Iterator[Path]:
    """Where a checkout, `make install` or pip may have put the library of this package."""
    site = Path(__file__).resolve().parents[1]
    if site.parts[-2:] == ("libq", "python"):
        yield site.parents[1] / "build" / "lib"
    if (site / "bin" / "emberq").exists():  # pip's --target, which may lie in another's prefix
        yield site / "emberq.libs"
    for folder in site, *site.parents:
        if folder.name in ("lib", "lib64"):
            yield from (folder, folder.with_name("lib"), *folder.glob(f"{os.uname().machine}-*"))
            break
    yield site / "emberq.libs"


def _candidates() -> Iterator[str]:
    """The library that came with this package, then the loader's, then that of `emberq`."""
    yield from (str(folder / SONAME) for folder in _own_folders())
    yield SONAME
    for programs in map(Path, os.get_exec_path()):
        if programs.is_absolute() and (programs / "emberq").exists():
            yield str((programs / "emberq").resolve().parents[1] / "lib" / SONAME)


def _load() -> ctypes.CDLL:
    named = os.environ.get("EMBERQ_LIBRARY")
    reason: OSError | None = None
    for candidate in [named] if named else _candidates():
        try:
            return ctypes.CDLL(candidate)
        except OSError as error:
            reason = error if not reason or os.path.exists(candidate) else reason
    raise ImportError(f"cannot load {SONAME} ({reason}); run `make` or install emberq, or set "
                      "EMBERQ_LIBRARY to the library's path")


lib = _load()


def _mappings() -> Iterator[tuple[range, Path]]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        rows = [line.rstrip("\n").split(maxsplit=5) for line in maps]
    for row in rows:
        if len(row) == 6:
            start, end = row[0].split("-")
            yield range(int(start, 16), int(end, 16)), Path(row[5])


def loaded_libraries() -> list[Path]:
    """The files that this process has mapped."""
    return list(dict.fromkeys(file for _, file in _mappings()))


def _near_library(*names: str) -> Path | None:
    """The nearest such file. The library is known by its address, since a process may have two."""
    address = ctypes.cast(lib.emberq_version, ctypes.c_void_p).value
    library = next(file for addresses, file in _mappings() if address in addresses)
    places = (prefix / name for prefix in library.parents for name in names)
    return next((place for place in places if os.path.isfile(place)), None)


def command() -> Path:
    program = _near_library("bin/emberq")
    if not program:
        raise FileNotFoundError("the command emberq is not installed beside its library")
    return program


def include_dir() -> str:
    """The folder to give a compiler with -I, so that it finds <emberq/gpu.h>."""
    header = _near_library("libq/include/emberq/gpu.h", "include/emberq/gpu.h")
    if not header:
        raise FileNotFoundError("emberq's headers are not installed beside its library")
    return str(header.parents[1])


def compiler_options() -> tuple[str, ...]:
    """The options for a kernel that is compiled at run time.

    CuPy finds a cached kernel by its source and its options, and never looks at a header. So these
    name the version and the headers' contents, and other headers cannot find this kernel.
    """
    folder = include_dir()
    headers = sorted(Path(folder, "emberq").rglob("*.h"))
    digest = hashlib.sha256(b"".join(header.read_bytes() for header in headers)).hexdigest()
    version = ctypes.CFUNCTYPE(ctypes.c_char_p)(("emberq_version", lib))().decode()
    return f"-I{folder}", f"-DEMBERQ_HEADERS_{version.replace('.', '_')}_{digest[:16]}"
