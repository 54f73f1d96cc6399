"""sizes.py PROBE...: prints what one call site costs a small kernel, as each compiler reports it.

The kernels are those of tests/kernels/probe.c, and tests/kernels/probes.mk makes the probes.
"""

import re
import struct
import sys
from pathlib import Path
from typing import NamedTuple

CALLS = {
    "probe_empty": "none: the kernel alone",
    "probe_push_value": "push_value, 16 B",
    "probe_pop_value": "pop_value, 16 B",
    "probe_push": "push, any size",
    "probe_gather": "push_gather",
    "probe_pop": "pop, any size",
    "probe_acquire": "acquire and ack",
    "probe_for_each": "EMBERQ_FOR_EACH",
    "probe_push_block": "push_block",
    "probe_call_value": "call, 16 B each way",
    "probe_call": "call, any size",
    "probe_reply_value": "a loop that replies, 16 B",
    "probe_reply": "reply, any size",
    "probe_fifo_push": "fifo_push, 16 B",
    "probe_fifo_pop": "fifo_pop, 16 B",
    "probe_fifo_both": "both of these",
    "probe_fifo_any": "fifo_pop, any size",
    "probe_fifo_for_each": "work list and push",
    "probe_log": "a log's line, 3 values",
    "probe_log_twice": "two such lines",
    "probe_log_wide": "those, and one of 8",
    "probe_log_text": "a line with a string",
    "probe_log_text_twice": "two with a string",
}


class Cost(NamedTuple):
    registers: int  # of each thread; on AMD, the vector ones
    code: int  # these three are in bytes
    stack: int  # of each thread; AMD's scratch
    shared: int  # of each block; AMD's LDS


def number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise ValueError(f"the compiler's report has nothing like {pattern!r}:\n{text}")
    return int(found[1])


def section_sizes(elf: bytes) -> dict[str, int]:
    table, entry_size, count, names_index = struct.unpack_from("<40xQ10xHHH", elf)
    sections = [struct.unpack_from("<I20xQQ", elf, table + index * entry_size)
                for index in range(count)]
    _, start, length = sections[names_index]
    names = elf[start:start + length]
    return {names[name:names.index(0, name)].decode(): size for name, _, size in sections}


def nvidia_costs(cubin: Path) -> dict[str, Cost]:
    """A function that is not inlined lies in the section of each kernel that calls it."""
    sizes = section_sizes(cubin.read_bytes())
    reports = re.findall(r"Compiling entry function '(\w+)'(.*?Used [^\n]*)",
                         cubin.with_suffix(".log").read_text(), re.S)
    return {kernel: Cost(number(r"Used (\d+) registers", report), sizes[f".text.{kernel}"],
                         max(map(int, re.findall(r"(\d+) bytes (?:stack frame|cumul)", report))),
                         number(r"(\d+) bytes smem", report) if "smem" in report else 0)
            for kernel, report in reports}


def amd_code(name: str, functions: dict[str, str]) -> int:
    """With the functions that it calls, which call nothing themselves."""
    called = set(re.findall(r"(\w+)@(?:gotpc)?rel32", functions[name])) & functions.keys()
    return sum(number(r"; codeLenInByte = (\d+)\n", functions[one]) for one in {name, *called})


def amd_costs(assembly: Path) -> dict[str, Cost]:
    """The compiler's other figures for a kernel cover what it calls."""
    text = assembly.read_text()
    functions = dict(re.findall(r"\.type\s+(\w+),@function(.*?; codeLenInByte.*?\n)", text, re.S))
    reports = re.findall(r"\.amdhsa_kernel (\w+)\n(.*?; Occupancy)", text, re.S)
    return {kernel: Cost(number(r"; NumVgprs: (\d+)\n", report), amd_code(kernel, functions),
                         number(r"private_segment_fixed_size (\d+)\n", report),
                         number(r"group_segment_fixed_size (\d+)\n", report))
            for kernel, report in reports}


def costs(probe: Path) -> dict[str, Cost]:
    return nvidia_costs(probe) if probe.suffix == ".cubin" else amd_costs(probe)


def main(probes: list[Path]) -> None:
    if not probes:
        print("There is no hipcc and no nvcc here, so there are no sizes.")
    for probe in probes:
        by_kernel = costs(probe)
        memories = ("stack", "shared") if probe.suffix == ".cubin" else ("scratch", "LDS")
        print(f"{probe.stem.replace('-', ' for '):<28}",
              *(f"{title:>10}" for title in ("registers", "code", *memories)))
        for kernel, call in CALLS.items():
            registers, *sizes = by_kernel[kernel]
            print(f"  {call:<26}", f"{registers:>10}", *(f"{size:>8,} B" for size in sizes))
        print()


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
