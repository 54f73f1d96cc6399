"""The accesses, fences and branches in the code that the GPU compilers make of a log's line."""

import re

from kernels.gpu_assembly import (WITH_SCOPES, WITH_WRITE_BACK, count, instructions,
                                  machine_code, reachable)
from kernels.toolchains import each_probe, target_of

BEGIN, MEASURE, PUT_TEXT = (rf"_Z\w*emberq_log_{name}\w*"
                            for name in ("begin", "measure", "put_text"))
KERNELS = ("probe_log", "probe_log_twice", "probe_log_wide", "probe_log_text")
ALL = (BEGIN, MEASURE, PUT_TEXT, *KERNELS)

FENCE = r"buffer_(wb|inv|gl)|global_(wb|inv)|fence|membar|\w+(\.\w+)*\.(acquire|release|acq_rel)"
STORE = r"(flat|global|buffer)_store|st\.(?!param)"
MODIFY = r"\w+_atomic_|(atom|red)\."
SYSTEM = r" sc0 sc1|SCOPE_SYS|\.sys"


def lines_like(pattern, probe, *names):
    return [line for name in names for line in instructions(probe, name) if re.match(pattern, line)]


@each_probe(*WITH_SCOPES)
def test_every_store_has_system_scope_and_no_load_or_modify_has(probe):
    for name in BEGIN, PUT_TEXT, *KERNELS:
        stores = lines_like(STORE, probe, name)
        assert stores and all(re.search(SYSTEM, line) for line in stores), name
    modifies = lines_like(MODIFY, probe, *ALL)
    assert len(modifies) == 3 and not any(re.search(f" sc1|{SYSTEM}", line) for line in modifies)
    assert not lines_like(rf"(\w+_load_|ld\.).*({SYSTEM})", probe, *ALL)


@each_probe(*WITH_WRITE_BACK, "sm_")
def test_the_only_fence_is_the_whole_release_of_a_site_s_mark(probe):
    assert len(lines_like(FENCE, probe, *ALL)) == count(probe, BEGIN, "release", "store") == 1


@each_probe("gfx10", "gfx11")
def test_rdna_waits_for_a_site_s_entry_before_it_stores_the_mark(probe):
    assert count(probe, BEGIN, "release", "store") == 1 and not lines_like(FENCE, probe, *ALL)


@each_probe()
def test_a_marked_site_takes_its_ticket_with_no_fence(probe):
    code = instructions(probe, BEGIN)
    [ticket] = [place for place, line in enumerate(code)
                if re.match(r"\w+_atomic_add|atom[.\w]*\.add", line)]

    assert ticket in reachable(code, 0, barrier=f"{FENCE}|{STORE}")
    assert not any(re.match(FENCE, code[place]) for place in reachable(code, ticket))


@each_probe("sm_")
def test_nvidia_s_assembler_adds_no_fence_and_keeps_the_scopes(probe):
    for kernel in KERNELS:
        accesses = re.findall(r"\b(?:MEMBAR|CCTL|ATOMG?|RED|STG?|LDG?)\.[.\w]+",
                              machine_code(probe, kernel))
        system = {name.split(".")[0] for name in accesses if name.endswith(".SYS")}

        assert len([name for name in accesses if name.startswith(("MEMBAR", "CCTL"))]) == 1, kernel
        assert all(name.endswith(".SYS") for name in accesses if name.startswith("ST")), kernel
        assert system - {"ST", "STG"} == {"MEMBAR"}, kernel


@each_probe()
def test_the_shared_function_reads_the_mask_before_its_lanes_can_part(probe):
    code = ";".join(instructions(probe, BEGIN))
    mask = "activemask" if target_of(probe).startswith("sm_") else "v_cmp_ne_u32"
    assert mask in re.split(r"saveexec|v_cmpx|branch|\bbra\b", code)[0]


@each_probe()
def test_with_the_port_off_a_call_is_one_branch(probe):
    """Before it come only the kernel's arguments, and after it the end."""
    code = instructions(probe, "probe_log")
    branch = next(place for place, line in enumerate(code) if re.search(r"branch|\bbra\b", line))
    target = code.index(f"{code[branch].split()[-1]}:")
    work = rf"v_(?!mov)|(flat|global|buffer)_|ld\.(?!param)|{STORE}|call|s_swappc"

    assert not any(re.match(work, line) for line in code[:branch])
    assert re.match("s_endpgm|ret", code[target + 1])
