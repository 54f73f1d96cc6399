"""Builds emberq for another platform, with what `fetch` has unpacked, and runs the result."""

import os
import shlex
import shutil
import subprocess

import pytest

from support.harness import BUILD, ROOT, TOOLS

SUITES = sorted(str(path.relative_to(ROOT).with_suffix(""))
                for path in ROOT.glob("tests/*/test_*.c"))
SOAK = "tests/soak/soak"
VERIFY_CRC = "tests/kernels/verify-crc"

# The outer make's settings are for this machine's own compiler and libraries.
ENV = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "TMPDIR")}


def run(*command, **env):
    """Returns what a command printed, which must have ended well."""
    result = subprocess.run([str(word) for word in command], cwd=ROOT, env={**ENV, **env},
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, errors="replace", timeout=1200)
    if result.returncode:
        pytest.fail(f"status {result.returncode}:\n{result.stdout}", pytrace=False)
    return result.stdout


def lacking(platform, *programs):
    """Says what keeps this platform from being checked, if anything does."""
    absent = [program for program in programs if not shutil.which(program)]
    if not (TOOLS / platform / "complete").exists():
        absent.append(f"what make setup unpacks into {TOOLS / platform}")
    return f"{platform} needs {' and '.join(absent)}" if absent else None


class Build:
    """The products and the CMocka suites. `programs` is the folder to start them from."""

    def __init__(self, name, *settings, make="make", **env):
        self.programs = self.folder = BUILD.resolve() / "platforms" / name
        self.command = [make, f"-j{len(os.sched_getaffinity(0))}", "--silent", "V=1", "WERROR=1",
                        f"BUILD={self.folder}", *settings]
        self.env = env
        self.log = self.make("all", *(self.folder / test for test in [*SUITES, SOAK, VERIFY_CRC]))

    def make(self, *goals):
        return run(*self.command, *goals, **self.env)

    def run(self, program, *arguments, **env):
        return run(self.programs / program, *arguments, EMBERQ_BUILD=self.programs, **env)

    def check_suite(self, suite):
        """CMocka's skips become pytest's, after the rest of the suite has passed."""
        lines = self.run(suite).splitlines()
        reasons = [line.removeprefix("Skipped: ") for line in lines if line.startswith("Skipped: ")]
        if reasons:
            pytest.skip(f"{len(reasons)} of {suite}, whose other tests passed: {' '.join(reasons)}")

    def check_examples(self):
        output = run("tests/kernels/check-examples", self.programs, "")
        assert "came back with the right CRC-32" in output and "offsets as grep" in output
        assert "distances as awk" in output

    def check_soak(self):
        self.run(SOAK, "--kills", 400, "--seed", 1)


class ArmBuild(Build):
    """It names the compiler and no other tool, and signs return addresses, as distributions do."""

    CC = "aarch64-linux-gnu-gcc"
    PROTECTION = "-mbranch-protection=standard"
    NEEDS = "aarch64", CC, "qemu-aarch64"

    def __init__(self, *qemu_options):
        root = TOOLS / "aarch64"
        self.libraries = libraries = root / "usr/lib/aarch64-linux-gnu"
        super().__init__("aarch64", f"CC={self.CC}", f"CFLAGS=-O2 -g {self.PROTECTION}",
                         PKG_CONFIG_SYSROOT_DIR=root, PKG_CONFIG_LIBDIR=libraries / "pkgconfig")
        self.qemu = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu",
                     "-E", f"LD_LIBRARY_PATH={libraries}", *qemu_options]

        # The programs start each other, so each gets a script that starts qemu.
        self.programs = self.folder / "emulated"
        for pattern in "bin/*", "examples/*", "tests/*/*":
            for program in self.folder.glob(pattern):
                script = self.programs / program.relative_to(self.folder)
                script.parent.mkdir(parents=True, exist_ok=True)
                command = shlex.join([*self.qemu, str(program)])
                script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
                script.chmod(0o755)
