"""Running build tools, and reading the headers and the manual, for the tests in this folder."""

import os
import re
import subprocess
import sys

from support.harness import BUILD, ROOT

INCLUDE = ROOT / "libq" / "include"

# What the make that runs the tests would otherwise pass down to those that the tests run.
INHERITED = {"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "BUILD", "PREFIX", "DESTDIR",
             "HIP_ARCHS", "CUDA_ARCHS", "NVDISASM", "CUDA_LICENCE"}


def run(*command, status=0, env=None, **options):
    """Checks the exit status, and returns stdout and stderr together."""
    base = {name: value for name, value in os.environ.items() if name not in INHERITED}
    result = subprocess.run([str(word) for word in command], env={**base, **(env or {})},
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, timeout=900, **options)
    assert result.returncode == status, result.stdout
    return result.stdout


def make(*arguments, **options):
    """Runs make in the checkout, on the build that is being tested."""
    return run("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}",
               f"PYTHON={sys.executable}", *arguments, **options)


def snapshot(origin):
    """Makes a repository of the sources as they are now, committed or not, and returns its URL."""
    parts = ".gitignore LICENSE Makefile README.md client daemon docs libq systemd tests"
    run("cp", "-Rp", *parts.split(), origin, cwd=ROOT)
    git = ("git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.org",
           "-c", "commit.gpgsign=false")
    run(*git, "init", "-q")
    run(*git, "add", ".")
    run(*git, "commit", "-qm", "Snapshot")
    return origin.as_uri()


def files_under(folder):
    """Every file and link, by relative path."""
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if path.is_symlink() or not path.is_dir()}


def sources_under(folder):
    return {name for name in files_under(folder) if "__pycache__" not in name}


def exported_calls(pattern="**/*.h"):
    """The calls that these headers say the library has."""
    text = "".join(header.read_text() for header in (INCLUDE / "emberq").glob(pattern))
    return set(re.findall(r"^EMBERQ_API [^(;]*?(\w+)\(", text, re.M))


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)
