"""pip's back end (PEP 517 and 660). It needs no package, so it works where there is no index."""

from __future__ import annotations

import os
import shlex
import tempfile
from pathlib import Path

from . import archives, layout, source, toolchain


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    return archives.write_sdist(Path(sdist_directory))


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    with tempfile.TemporaryDirectory(prefix="emberq-wheel-") as scratch:
        tree = Path(scratch)
        source.copy_to(tree)
        libraries = toolchain.check(tree)
        toolchain.build(tree, "wheel-parts", f"CFLAGS=-O2 {os.environ.get('CFLAGS', '')}")
        return archives.write_wheel(Path(wheel_directory), layout.tag(tree),
                                    layout.contents(tree, libraries))


def build_editable(wheel_directory: str, config_settings: object = None,
                   metadata_directory: object = None) -> str:
    """Builds the checkout as make does, and installs only pointers to it."""
    toolchain.check(source.ROOT)
    toolchain.build(source.ROOT, "wheel-editable")
    contents = {"emberq.pth": bytes(source.PACKAGE.parent) + b"\n"}
    for name in layout.PROGRAMS:
        program = shlex.quote(str(source.ROOT / "build" / "bin" / name))
        contents[f"{layout.SCRIPTS}/{name}"] = f'#!/bin/sh\nexec {program} "$@"\n'.encode()
    return archives.write_wheel(Path(wheel_directory), "py3-none-any", contents)


def prepare_metadata_for_build_wheel(metadata_directory: str,
                                     config_settings: object = None) -> str:
    """Without this, pip would compile everything to learn the version."""
    for name, content in source.dist_info().items():
        source.write(Path(metadata_directory, name), content)
    return source.DIST_INFO


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel
