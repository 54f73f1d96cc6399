"""The orders, scopes and waits in the code that the GPU compilers make of probe.c."""

import functools
import re

import pytest

from kernels.toolchains import NVDISASM, each_probe, run, target_of

# Instructions are joined by ";". Arithmetic may come between those of a sequence, but no access.
THEN = r"[^;]*;(?:(?:v_|s_(?!cbranch|branch))[^;]*;)*"
STORE = r"(?:flat|global)_store_(?:dwordx2|b64)[^;]*"
LOADED = rf"_load_(?:dwordx2|b64){THEN}"
DRAINED = r"s_waitcnt vmcnt\(0\)"
RDNA_INVALIDATE = rf"buffer_gl(?:0_inv{THEN}buffer_gl1|1_inv{THEN}buffer_gl0)_inv"

# The system-scope sequences of LLVM's AMDGPU memory model and of PTX, by family. On AMD a release
# comes before its "store", and an acquire after its load. RDNA 2 and 3 write nothing back, and
# their release is a wait for earlier stores, if there are any.
FAMILIES = {
    "gfx90a": {
        "write-back": r"buffer_wbl2",
        "release": rf"buffer_wbl2{THEN}{DRAINED}",
        "store": THEN + STORE,
        "acquire": rf"buffer_invl2{THEN}buffer_wbinvl1_vol",
        "device acquire": LOADED + "buffer_wbinvl1_vol",
        "polls": " glc",
    },
    "gfx9": {
        "write-back": r"buffer_wbl2",
        "release": rf"buffer_wbl2 sc0 sc1{THEN}{DRAINED}",
        "device release": rf"buffer_wbl2 sc1{THEN}{DRAINED}",
        "store": rf"{THEN}{STORE} sc0 sc1",
        "acquire": r"buffer_inv sc0 sc1",
        "device acquire": LOADED + "buffer_inv sc1",
        "polls": " sc0 sc1",
    },
    "gfx10": {
        "release": r"s_waitcnt_vscnt null, 0x0",
        "store": THEN + STORE,
        "acquire": RDNA_INVALIDATE,
        "device acquire": LOADED + RDNA_INVALIDATE,
        "polls": " glc dlc",
    },
    "gfx11": {
        "release": r"s_waitcnt_vscnt null, 0x0",
        "store": THEN + STORE,
        "acquire": RDNA_INVALIDATE,
        "device acquire": LOADED + RDNA_INVALIDATE,
        "polls": " glc",
    },
    "gfx12": {
        "write-back": r"global_wb",
        "release": rf"global_wb scope:SCOPE_SYS{THEN}s_wait_storecnt(?:_dscnt)? 0x0",
        "store": rf"{THEN}{STORE} scope:SCOPE_SYS",
        "acquire": r"global_inv scope:SCOPE_SYS",
        "device acquire": LOADED + "global_inv scope:SCOPE_DEV",
        "polls": " scope:SCOPE_SYS",
    },
    "sm_": {
        "release": r"st\.release\.sys",
        "store": r"\.u64",
        "acquire": r"(?:ld|fence)\.acquire\.sys",
        "device acquire": r"ld\.acquire\.gpu",
    },
}
WITH_WRITE_BACK = ("gfx9", "gfx12")
WITH_SCOPES = ("gfx94", "gfx95", "gfx12", "sm_")  # spelt into each access

CALLS = ("probe_call_value", "probe_call")
REPLIES = ("probe_reply_value", "probe_reply")
PUSHES = ("probe_push_value", "probe_push", "probe_gather", "probe_push_block", *CALLS)
POPS = ("probe_pop_value", "probe_pop", "probe_acquire", "probe_for_each")
FIFO_CALLS = ("probe_fifo_push", "probe_fifo_pop", "probe_fifo_any")


def family(probe):
    return next(FAMILIES[name] for name in FAMILIES if target_of(probe).startswith(name))


@functools.cache
def instructions(probe, kernel):
    """`kernel` is a pattern, and can be that of a function's name too."""
    text = (probe.with_suffix(".ptx") if probe.suffix == ".cubin" else probe).read_text()
    head = rf"^\.(?:visible \.entry|func +\([^)]*\)) {kernel}\([^;{{]*{{"
    body = re.search(rf"^{kernel}:.*?^\.Lfunc_end|{head}.*?^}}", text, re.S | re.M)
    lines = (re.split(";|//", line)[0].strip() for line in body[0].splitlines())
    return [line for line in lines if line]


def count(probe, kernel, *parts):
    """How often a sequence comes. Each part is a pattern, or the name of one of the family's."""
    pattern = "".join(family(probe).get(part, part) for part in parts)
    return len(re.findall(pattern, ";".join(instructions(probe, kernel))))


def reachable(code, start, barrier=r"(?!)"):
    """The places that can run after `start`, on ways that have no instruction like `barrier`."""
    seen, work = set(), [start]
    while work:
        place = work.pop()
        jump = re.search(r"(?:branch\w*|bra(?:\.uni)?)\s+(\S+)$", code[place])
        following = [code.index(f"{jump[1]}:")] if jump else []
        if not re.match(r"s_(branch|endpgm|setpc)|bra|ret", code[place]) and place + 1 < len(code):
            following.append(place + 1)
        fresh = {later for later in following if not re.match(barrier, code[later])} - seen
        seen |= fresh
        work += fresh
    return seen


def amd_flights(probe, kernel):
    """The sizes of AMD's system-scope loads, in runs that have no wait for one of their own."""
    widths = {"dword": 4, "b32": 4, "dwordx2": 8, "b64": 8}
    runs = [[]]
    for line in instructions(probe, kernel):
        load = re.search(rf"_load_({'|'.join(widths)}) .*{family(probe)['polls']}", line)
        wait = re.search(r"vmcnt\((\d+)\)|s_wait_loadcnt (\w+)|s_wait_loadcnt_dscnt (\w+)", line)
        if load:
            runs[-1].append(widths[load[1]])
        elif wait:
            allowed = int(wait[3], 0) >> 8 if wait[3] else int(wait[1] or wait[2], 0)
            if allowed < len(runs[-1]):
                runs.append([])
    return runs


def machine_code(cubin, kernel):
    """With the functions that it calls."""
    if not NVDISASM:
        pytest.skip("nvdisasm is not installed")
    return re.search(rf"^\.text\.{kernel}:.*?(?=^//-|\Z)", disassembly(cubin), re.S | re.M)[0]


@functools.cache
def disassembly(cubin):
    return run(NVDISASM, "--print-code", "--print-instruction-encoding", cubin).stdout


def nvidia_flights(probe, kernel):
    """The same in NVIDIA's machine code, since its assembler decides that and the PTX does not.

    An instruction has 128 bits. Bits 110 to 112 name the counter that its result raises, or are 7
    for none, and bits 116 to 121 are the counters that it first waits for.
    """
    body = machine_code(probe, kernel)
    runs, awaited = [[]], 0
    for line, upper_half in re.findall(r"\*/\s+([^;\n]*);.*\n\s*/\* (0x\w{16})", body):
        bits = int(upper_half, 16) << 64
        load = re.search(r"\bLDG?\.E\.(?:(\d+)\.)?STRONG\.SYS", line)
        if bits >> 116 & 63 & awaited:
            runs.append([])
            awaited = 0
        if load:
            runs[-1].append(int(load[1] or 32) // 8)
            awaited |= 1 << (bits >> 110 & 7)
    return runs


@each_probe()
def test_a_push_acquires_freed_and_publishes_with_one_release(probe):
    for kernel in PUSHES:
        # On RDNA 2 and 3 the release of a long reply's slot, at device scope, looks the same.
        releases = 1 + (kernel == "probe_call" and target_of(probe)[:5] in ("gfx10", "gfx11"))
        if (kernel, target_of(probe)[:5]) != ("probe_push_block", "gfx11"):  # see the next test
            assert count(probe, kernel, "release", "store") == releases, kernel
        assert count(probe, kernel, "acquire") >= 1, kernel
        assert count(probe, kernel, r"_store_(dwordx4|b128)|st(\.global)?\.v2\.[ub]64") >= 1, kernel


@each_probe()
def test_a_push_acquires_the_level_that_another_wave_has_brought(probe):
    for kernel in PUSHES:
        assert count(probe, kernel, "device acquire") >= 1, kernel


@each_probe("gfx94", "gfx95", "sm_")
def test_a_push_s_refill_releases_the_level(probe):
    maximum = r"\w+_atomic_umax|atom[.\w]*\.max"
    for kernel in PUSHES:
        code = instructions(probe, kernel)
        unreleased = reachable(code, 0, barrier=r"buffer_wbl2 sc1|atom[.\w]*\.release")

        assert count(probe, kernel, maximum) == 1, kernel
        assert not any(re.match(maximum, code[place]) for place in unreleased), kernel


@each_probe("sm_")
def test_nvidia_s_lanes_meet_between_their_stores_and_the_release(probe):
    for kernel in PUSHES:
        code = instructions(probe, kernel)
        chunks = [place for place, line in enumerate(code) if re.match(r"st(\.global)?\.v2", line)]
        unmet = {code[later] for place in chunks for later in reachable(code, place, r"bar\.")}

        assert chunks and not any(line.startswith("st.release") for line in unmet), kernel


@each_probe("gfx")
def test_each_wave_of_a_block_releases_its_stores_before_the_barrier(probe):
    assert count(probe, "probe_push_block", "release", THEN, "s_barrier") >= 1


@each_probe()
def test_a_counter_polls_relaxed_acquires_once_and_releases_what_came_before(probe):
    assert count(probe, "probe_counter", "acquire") == 1
    assert count(probe, "probe_publish", "release", "store") == 1


@each_probe(*WITH_WRITE_BACK, "sm_")
def test_a_release_after_loads_alone_is_whole(probe):
    for kernel in "probe_ack", "probe_acquire", "probe_for_each", "probe_counter":
        assert count(probe, kernel, "release", "store") == 1, kernel


@each_probe(*WITH_WRITE_BACK)
def test_every_write_back_is_waited_for(probe):
    for kernel in (*PUSHES, *POPS, *REPLIES, *FIFO_CALLS, "probe_fifo_for_each", "probe_ack",
                   "probe_counter", "probe_releasing_modifies"):
        waited = count(probe, kernel, "release") + count(probe, kernel, "device release")
        assert waited == count(probe, kernel, "write-back"), kernel


@each_probe("gfx94", "gfx95")
def test_a_modify_that_releases_comes_after_the_wait(probe):
    assert count(probe, "probe_releasing_modifies", "device release", THEN, r"\w+_atomic_") == 3


@each_probe()
def test_a_pop_s_long_way_acquires_its_entry_and_its_payload(probe):
    for kernel in POPS:
        assert count(probe, kernel, "acquire") >= 2, kernel


@each_probe(*WITH_SCOPES)
@pytest.mark.parametrize("kernel", ["probe_pop_value", "probe_pop"])
def test_a_pop_s_short_way_has_no_fence_and_its_long_way_releases(probe, kernel):
    code = instructions(probe, kernel)
    fence = r"buffer_(wb|inv)|global_(wb|inv)|fence|\w+(\.\w+)*\.(acquire|release)"
    mark = r"\w+_store_.*(sc0 sc1|SCOPE_SYS)|st\.\w+\.sys"
    marks = {place for place, line in enumerate(code) if re.match(mark, line)}
    ends = {place for place, line in enumerate(code) if re.match("s_endpgm|ret", line)}
    unfenced = marks & reachable(code, 0, barrier=fence)

    assert any(ends & reachable(code, place, barrier=fence) for place in unfenced)
    assert len(marks - unfenced) == count(probe, kernel, "release", "store") == 1


@each_probe()
@pytest.mark.parametrize("kernel, size", [
    ("probe_pop_value", 56), ("probe_pop", 84), ("probe_acquire", 84), ("probe_for_each", 84)])
def test_a_poll_s_loads_cross_the_bus_together(probe, kernel, size):
    """They are the two levels, the status, the cell, and for a value the smallest size.

    On AMD no other flight has a load of 4 bytes. On NVIDIA the long way has one, later in the code.
    """
    if probe.suffix == ".cubin":
        polls = [sum(nvidia_flights(probe, kernel)[0])]
    else:
        polls = [sum(sizes) for sizes in amd_flights(probe, kernel) if 4 in sizes]

    assert polls and min(polls) >= size


@each_probe()
@pytest.mark.parametrize("kernel, size", [("probe_call_value", 32), ("probe_call", 64)])
def test_a_call_polls_its_head_and_chunks_together(probe, kernel, size):
    flights = nvidia_flights if probe.suffix == ".cubin" else amd_flights
    assert max(map(sum, flights(probe, kernel))) >= size


@each_probe()
def test_a_long_reply_is_acquired_and_a_kernel_s_own_is_released(probe):
    assert count(probe, "probe_call", "acquire") > count(probe, "probe_call_value", "acquire")
    for kernel in REPLIES:
        assert count(probe, kernel, "release", "store") == 1, kernel


@each_probe()
def test_a_wave_increments_with_one_unfenced_atomic(probe):
    assert count(probe, "probe_increment", r"_atomic_add(_u32)? |atom\.") == 1
    assert count(probe, "probe_increment", r"buffer_(wb|inv|gl)|global_(wb|inv)|fence|membar") == 0


@each_probe(*WITH_SCOPES)
def test_no_read_modify_write_has_system_scope(probe):
    for kernel in *PUSHES, *POPS:
        assert count(probe, kernel, r"_atomic_|atom\.") > 0
        assert count(probe, kernel, r"_atomic_[^;]*( sc1|SCOPE_SYS)|(atom|red)[.\w]*\.sys") == 0


@each_probe("sm_")
def test_nvidia_reads_the_mask_once_per_call(probe):
    for kernel in {*PUSHES, *POPS, "probe_increment"} - {"probe_push_block"}:
        assert count(probe, kernel, "activemask") == 1, kernel


@each_probe()
@pytest.mark.parametrize("kernel", ["probe_both_sides_begin", "probe_both_sides_end"])
def test_each_side_of_a_branch_reads_a_mask_of_its_own(probe, kernel):
    """Read once, before the branch or after it, it would have lanes that never come to the call."""
    text = (probe.with_suffix(".ptx") if probe.suffix == ".cubin" else probe).read_text()
    body = re.search(rf"^{kernel}:.*?^\.Lfunc_end|\.entry {kernel}\(.*?^}}", text, re.S | re.M)[0]
    blocks = re.split(r"saveexec|v_cmpx|s_or_b\d+ exec|\bbra\b", body)
    reads = [bool(re.search(r"ASMSTART.*v_cmp_ne_u32|activemask", block, re.S)) for block in blocks]
    assert (reads[0], sum(reads)) == (False, 2)


@each_probe("gfx94", "gfx95", "sm_")
def test_a_fifo_s_item_is_copied_between_an_acquire_and_a_release_of_its_turn(probe):
    chunk = r"flat_(load|store)_dwordx[34]|(ld|st)(\.global)?\.v(2\.[ub]64|4\.[ub]32)"
    for kernel in FIFO_CALLS:
        code = instructions(probe, kernel)
        copies = {place for place, line in enumerate(code) if re.match(chunk, line)}
        turns = {place for place, line in enumerate(code)
                 if re.match(r"flat_store_dword .* sc1|st\.\w+\.gpu", line)}

        assert copies and turns, kernel
        assert not copies & reachable(code, 0, barrier=r"buffer_inv sc1|ld\.acquire\.gpu"), kernel
        for copy in copies:
            assert not turns & reachable(code, copy, r"buffer_wbl2 sc1|st\.release\.gpu"), kernel


@each_probe()
def test_a_fifo_s_variable_is_never_moved_byte_by_byte(probe):
    narrow = r"_(load|store)_(u?byte|[ub]8)|\b(ld|st)[.\w]*\.[ub]8"
    assert count(probe, "probe_fifo_any", narrow) > 0
    assert count(probe, "probe_fifo_push", narrow) == count(probe, "probe_fifo_pop", narrow) == 0
