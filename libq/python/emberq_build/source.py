"""The source tree, which a checkout and an sdist lay out alike, and what it says about itself."""

from __future__ import annotations

import re
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent.parent
PACKAGE = HERE.with_name("emberq")
HEADERS = ROOT / "libq" / "include"
LITTER = ".*", "__pycache__", "*.egg-info", "build", "dist", "venv"

if not HEADERS.is_dir():
    raise SystemExit("libq/python has been copied out of its repository, as pip does before 21.3, "
                     "and emberq is built from all of that. Upgrade pip, or give it a git URL.")

[VERSION] = re.findall(r'#define EMBERQ_VERSION "(.*)"',
                       (HEADERS / "emberq" / "emberq.h").read_text("utf-8"))
RELEASE = f"emberq-{VERSION}"
DIST_INFO = f"{RELEASE}.dist-info"


def read(folder: Path, under: str) -> dict[str, bytes]:
    """The files in a folder and below it, by the names that they get in an archive."""
    return {f"{under}/{file.relative_to(folder)}": file.read_bytes() for file in _walk(folder)}


def write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _walk(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for entry in sorted(path.iterdir()) if not any(map(entry.match, LITTER))
            for file in _walk(entry)]


def copy_to(tree: Path) -> None:
    """All that `make` and `make install` need."""
    for part in "LICENSE Makefile README.md client daemon docs libq systemd".split():
        for file in _walk(ROOT / part):
            copy = tree / file.relative_to(ROOT)
            write(copy, file.read_bytes())
            copy.chmod(0o755 if file.stat().st_mode & 0o100 else 0o644)


def metadata() -> bytes:
    fields = (HERE / "METADATA").read_bytes().replace(b"@VERSION@", VERSION.encode())
    return fields + b"\n" + (ROOT / "README.md").read_bytes()


def dist_info() -> dict[str, bytes]:
    return {f"{DIST_INFO}/METADATA": metadata(),
            f"{DIST_INFO}/licenses/LICENSE": (ROOT / "LICENSE").read_bytes(),
            **read(HERE / "licences", f"{DIST_INFO}/licenses")}
