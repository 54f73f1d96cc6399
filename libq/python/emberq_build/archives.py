"""The file formats of a wheel and of an sdist."""

from __future__ import annotations

import base64
import hashlib
import stat
import tarfile
import tempfile
import zipfile
from pathlib import Path

from . import source


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(folder: Path, tag: str, contents: dict[str, bytes]) -> str:
    about = f"Wheel-Version: 1.0\nGenerator: emberq_build\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = {**dict(sorted(contents.items())), **source.dist_info(),
             f"{source.DIST_INFO}/WHEEL": about.encode()}
    record = f"{source.DIST_INFO}/RECORD"
    files[record] = ("".join(map(_record_line, files, files.values())) + f"{record},,\n").encode()

    wheel = folder / f"{source.RELEASE}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            mode = 0o755 if content.startswith((b"\x7fELF", b"#!")) else 0o644
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel.name


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def write_sdist(folder: Path) -> str:
    project = source.HERE.with_name("pyproject.toml").read_bytes()
    sdist = folder / f"{source.RELEASE}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sdist, "w:gz") as archive:
        tree = Path(scratch, source.RELEASE)
        source.copy_to(tree)
        source.write(tree / "pyproject.toml", project.replace(b'["."]', b'["libq/python"]'))
        source.write(tree / "PKG-INFO", source.metadata())
        archive.add(tree, tree.name, filter=_anonymous)
    return sdist.name
