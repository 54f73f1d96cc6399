"""Every switch of the model is accounted for, and the fences are in the machine code."""

import os
import re
import subprocess

import pytest

from crash.replay import ERRORS
from support.harness import BUILD, EMBERQD, ROOT, find_tool

pytestmark = pytest.mark.plain_only

NO_COUNTERPART = {
    "orphans_stay_in_place": "It stands for another design, with a ring for returned messages.",
    "dead_marks_are_ignored": "It adds a reading of the marks to recovery, which has none.",
    "recall_waits_for_mark": "It adds a handing back to the recall, which only changes a cell.",
    "lanes_go_singly": "It stands for AMD's parking of lanes at a loop's end, which a CPU lacks.",
}

# No stop can show a missing fence. The model has no switch for the bell's.
FENCES = {"fence_after_clear", "fence_at_bell"}
FENCE_INSTRUCTION = re.compile(r"mfence|lock\b|dmb\s+ish$")

GUARD = re.compile(r"\bGUARD\((\w+)\)")
HOST_SOURCES = [path for folder in ("libq/core", "libq/api", "daemon")
                for path in sorted((ROOT / folder).glob("*.[ch]")) if path.name != "step.h"]


def found_in(paths, pattern):
    return {name for path in paths for name in re.findall(pattern, path.read_text())}


def test_every_switch_is_replayed_or_has_a_reason():
    host = found_in(HOST_SOURCES, GUARD)
    replayed = found_in(ROOT.glob("tests/crash/test_guards_*.py"), r'@replays\("(\w+)"')
    device = found_in(ROOT.glob("libq/include/emberq/detail/*.h"), r"GUARD\((\w+_\w+)\)")
    assert host == replayed | FENCES
    assert device == found_in(ROOT.glob("tests/kernels/test_guards*"), r"\bREPLAY\((\w+_\w+),")
    assert (host | device) ^ set(NO_COUNTERPART) == set(ERRORS) | FENCES


def test_only_the_crash_build_has_a_trace_of_the_guards():
    def guards_in(*paths):
        data = b"".join(path.read_bytes() for path in paths)
        return {name for name in names if f"{name}\0".encode() in data}

    names = found_in(HOST_SOURCES, GUARD) | {"guard_is_on", "EMBERQ_WITHOUT"}
    assert guards_in(BUILD / "crash/emberqd", BUILD / "crash/puppet") == names
    assert guards_in(EMBERQD, BUILD / "lib/libemberq.so", BUILD / "lib/libemberq.a") == set()


def guarded_lines(guard):
    """The file and the number of each line that follows one with the guard."""
    return {(path.name, number + 1) for path in HOST_SOURCES
            for number, line in enumerate(path.read_text().splitlines(), 1)
            if guard in GUARD.findall(line)}


def fenced_lines(compiler, source, *options):
    """The lines that a fence instruction comes from, whichever function they are inlined in."""
    assembly = subprocess.run(
        [*compiler, "-std=c11", "-D_GNU_SOURCE", "-O2", "-g", "-S", "-o-", f"-I{ROOT}/libq",
         f"-I{ROOT}/libq/include", *options, source], check=True, text=True,
        stdout=subprocess.PIPE).stdout
    files, place, fenced = {}, None, set()
    for line in map(str.strip, assembly.splitlines()):
        if named := re.match(r'\.file\s+(\d+) .*?([^/"]+)"(?: md5 \w+)?$', line):
            files[named[1]] = named[2]
        elif located := re.match(r"\.loc\s+(\d+) (\d+)", line):
            place = files[located[1]], int(located[2])
        elif FENCE_INSTRUCTION.match(line):
            fenced.add(place)
    return fenced


@pytest.mark.parametrize("guard", sorted(FENCES))
@pytest.mark.parametrize("processor", ["native", "aarch64"])
def test_a_fence_is_in_the_assembly(tmp_path, processor, guard):
    """Without fence_after_clear, two consumers that clear their holds each still see the other's,
    and `freed` stays. Without fence_at_bell, a sleeper and its waker miss each other."""
    compiler = os.environ.get("CC", "cc").split()
    if processor == "aarch64":
        compiler = [find_tool("aarch64-linux-gnu-gcc")]
        if not compiler[0]:
            pytest.skip("needs aarch64-linux-gnu-gcc")
    without = tmp_path / "without.h"
    without.write_text('#include "core/step.h"\n#undef GUARD\n'
                       f'#define GUARD(name) __builtin_strcmp(#name, "{guard}")\n')
    lines = guarded_lines(guard)
    assert lines

    # A header's fence is compiled where a sleeper uses it.
    users = [path for path in HOST_SOURCES if path.suffix == ".c" and (
        path.name in dict(lines) or guard == "fence_at_bell" and "bell_arm(" in path.read_text())]
    assert lines <= set().union(*(fenced_lines(compiler, path) for path in users))
    assert not any(lines & fenced_lines(compiler, path, "-include", without) for path in users)
