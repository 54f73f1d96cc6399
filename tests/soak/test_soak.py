"""A short soak finds no fault, and a soak finds each fault that is planted in it."""

import shlex
import subprocess
import sys

import pytest

from python import binding
from support.harness import BUILD, ROOT


def soak(*arguments, program=BUILD / "tests/soak/soak"):
    """Returns the exit status, the report's figures, the faults that are not 0, and stderr."""
    result = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=300,
                            env={"EMBERQ_BUILD": BUILD, "PYTHONDONTWRITEBYTECODE": "1",
                                 **binding.ENV})
    figures, faults = (
        {name: int(value) for value, name in (line.split(None, 1) for line in part.splitlines())}
        for part in result.stdout.split("Faults:\n"))
    return result.returncode, figures, {name for name in faults if faults[name]}, result.stderr


def test_a_short_soak_is_clean():
    status, figures, faults, errors = soak("--kills", "400", "--seed", "1")
    assert (status, faults) == (0, set()), errors
    assert figures["kills"] >= 400
    assert all(figures[name] for name in ("stops", "daemon restarts", "messages",
                                          "duplicates of what a killed consumer held"))


def test_a_short_soak_of_calls_is_clean():
    relay = shlex.join([sys.executable, str(ROOT / "tests/soak/relay.py")])
    is_sanitized = "address" in (BUILD / "flags/c").read_text()  # so Python cannot load it
    python = [] if is_sanitized else ["--python", relay]
    status, figures, faults, errors = soak("--calls", *python, "--kills", "120", "--seed", "1")
    assert (status, faults) == (0, set()), errors
    assert figures["kills"] >= 120
    assert all(figures[name] for name in (
        "stops", "daemon restarts", "replies", "replies too large", "given up",
        "refused by a server or a purge", "cut short by the caller's death"))


def expect_to_notice(fault, *arguments):
    patience = "1" if fault == "wedged" else "30"
    status, _, faults, errors = soak(*arguments, "--kills", "0", "--plant", fault,
                                     "--patience", patience)
    assert (status, faults) == (1, {fault}), errors
    assert f"soak: {fault}: " in errors


@pytest.mark.plain_only
@pytest.mark.parametrize("fault", ["lost", "torn", "reordered", "duplicated", "invented", "wedged",
                                   "leaked"])
def test_the_soak_notices(fault):
    expect_to_notice(fault)


@pytest.mark.plain_only
@pytest.mark.parametrize("fault", ["lost", "torn", "wrong", "late", "doubled", "aborted", "wedged",
                                   "leaked"])
def test_the_soak_of_calls_notices(fault):
    expect_to_notice(fault, "--calls")
