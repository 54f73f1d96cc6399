"""The orders and scopes in the code that the GPU compilers make of probe.c."""

import functools
import re

from kernels.toolchains import each_probe, target_of

# Instructions are joined by ";". Arithmetic may come between those of a sequence, but no access.
THEN = r"[^;]*;(?:(?:v_|s_(?!cbranch|branch))[^;]*;)*"
STORE = r"(?:flat|global)_store_(?:dwordx2|b64)"
LOAD = r"(?:flat|global)_load_(?:dwordx2|b64)"
DRAINED = r"s_waitcnt vmcnt\(0\)"
RDNA_DRAINED = r"s_waitcnt_vscnt null, 0x0"
RDNA_INVALIDATE = rf"buffer_gl(?:0_inv{THEN}buffer_gl1|1_inv{THEN}buffer_gl0)_inv"

# The system-scope sequences of LLVM's AMDGPU memory model and of PTX, by family.
FAMILIES = {
    "gfx90a": {
        "release": rf"buffer_wbl2{THEN}{DRAINED}{THEN}{STORE}",
        "acquire": rf"{LOAD}[^;]* glc{THEN}{DRAINED}{THEN}buffer_invl2{THEN}buffer_wbinvl1_vol",
    },
    "gfx9": {
        "release": rf"buffer_wbl2 sc0 sc1{THEN}{DRAINED}{THEN}{STORE}[^;]* sc0 sc1",
        "acquire": rf"{LOAD}[^;]* sc0 sc1{THEN}{DRAINED}{THEN}buffer_inv sc0 sc1",
    },
    "gfx10": {
        "release": rf"{RDNA_DRAINED}{THEN}{STORE}",
        "acquire": rf"{LOAD}[^;]* glc dlc{THEN}{DRAINED}{THEN}{RDNA_INVALIDATE}",
    },
    "gfx11": {
        "release": rf"{RDNA_DRAINED}{THEN}{STORE}",
        "acquire": rf"{LOAD}[^;]* glc{THEN}{DRAINED}{THEN}{RDNA_INVALIDATE}",
    },
    "gfx12": {
        "release": rf"global_wb scope:SCOPE_SYS{THEN}s_wait_storecnt(?:_dscnt)? 0x0{THEN}"
                   rf"{STORE}[^;]* scope:SCOPE_SYS",
        "acquire": rf"{LOAD}[^;]* scope:SCOPE_SYS{THEN}s_wait_loadcnt(?:_dscnt)? 0x0{THEN}"
                   r"global_inv scope:SCOPE_SYS",
    },
    "sm_": {"release": r"st\.release\.sys\.u64", "acquire": r"ld\.acquire\.sys\.u64"},
}


@functools.cache
def instructions(probe, kernel):
    text = (probe.with_suffix(".ptx") if probe.suffix == ".cubin" else probe).read_text()
    body = re.search(rf"^{kernel}:.*?^\.Lfunc_end|\.entry {kernel}\(.*?^}}", text, re.S | re.M)
    lines = (line.split(";")[0].strip() for line in body[0].splitlines())
    return ";".join(line for line in lines if line)


def count(probe, kernel, pattern):
    family = next(FAMILIES[name] for name in FAMILIES if target_of(probe).startswith(name))
    return len(re.findall(family.get(pattern, pattern), instructions(probe, kernel)))


@each_probe()
def test_a_push_acquires_freed_and_publishes_with_one_release(probe):
    assert count(probe, "probe_push", "release") == 1
    assert count(probe, "probe_push", "acquire") >= 1
    assert count(probe, "probe_push", r"flat_store_(dwordx4|b128)|st\.v2\.[ub]64") >= 2


@each_probe()
def test_a_pop_acquires_its_entry(probe):
    assert count(probe, "probe_acquire", "acquire") >= 3
    assert count(probe, "probe_pop", "acquire") >= 3


@each_probe()
def test_a_counter_polls_relaxed_and_acquires_once(probe):
    assert count(probe, "probe_counter", "acquire") == 1


@each_probe("gfx90a", "gfx940", "gfx10", "gfx12", "sm_")
def test_marks_and_counters_are_released(probe):
    assert count(probe, "probe_pop", "release") >= 1
    assert count(probe, "probe_ack", "release") == 1
    assert count(probe, "probe_counter", "release") == 1


@each_probe()
def test_a_wave_increments_with_one_unfenced_atomic(probe):
    assert count(probe, "probe_increment", r"_atomic_add(_u32)? |atom\.") == 1
    assert count(probe, "probe_increment", r"buffer_(wb|inv|gl)|global_(wb|inv)|fence|membar") == 0


@each_probe("gfx94", "gfx95", "gfx12", "sm_")
def test_no_read_modify_write_has_system_scope(probe):
    """These targets spell the scope into the instruction."""
    for kernel in ("probe_push", "probe_pop", "probe_acquire"):
        assert count(probe, kernel, r"_atomic_|atom\.") > 0
        assert count(probe, kernel, r"_atomic_[^;]*( sc1|SCOPE_SYS)|atom\.\w+\.sys") == 0


@each_probe("sm_")
def test_nvidia_reads_the_mask_once_per_call(probe):
    for kernel in ("probe_push", "probe_pop", "probe_acquire", "probe_increment"):
        assert count(probe, kernel, "activemask") == 1
