"""What Triton has no words for, in each GPU's own.

It has no atomic load or store, and its `volatile` and cache modifiers promise no scope. The AMD
sequences are those of LLVM's memory model at system scope.
"""

from __future__ import annotations

from typing import NamedTuple


class Assembly(NamedTuple):
    """Triton needs every snippet to have a result, so some have one that means nothing."""

    text: str
    constraints: str


class Instructions(NamedTuple):
    store: Assembly  # (address, word, whether): relaxed, at system scope
    release: Assembly  # (): what comes before it arrives before any later `store` of this thread
    flush: Assembly  # (): what a warp must do before a barrier, for another's release to cover it
    look: Assembly  # (address, address) -> a word and a half word of the host's, with acquire
    clock: Assembly  # (anything) -> ticks
    nap: Assembly  # (nanoseconds); on AMD, about 64 whatever it is given
    tick_ns: int


_NVIDIA = Instructions(
    store=Assembly("{ .reg .pred p; setp.ne.u32 p, $3, 0; @p st.relaxed.sys.global.u64 [$1], $2; }",
                   "=r,l,l,r"),
    release=Assembly("fence.acq_rel.sys;", "=r"),
    flush=Assembly("", "=r"),
    look=Assembly("ld.relaxed.sys.global.u32 $1, [$3];\nld.acquire.sys.global.u64 $0, [$2];",
                  "=&l,=&r,l,l"),
    clock=Assembly("mov.u64 $0, %globaltimer;", "=l,r"),
    nap=Assembly("nanosleep.u32 $1;", "=r,r"),
    tick_ns=1)


def _amd(*, lanes: int, load: str, store: str, release: str, acquire: str, clock: str,
         tick_ns: int = 10, settle: str = "") -> Instructions:
    """`load` and `store` are the modifiers that give those their scope.

    `settle` waits for a scalar register's new value, where the hardware does not.
    """
    vcc, active = ("vcc", "exec") if lanes == 64 else ("vcc_lo", "exec_lo")
    return Instructions(
        store=Assembly(f"v_cmp_ne_u32 {vcc}, 0, $3\n"
                       f"s_and_saveexec_b{lanes} $0, {vcc}\n"
                       f"global_store_dwordx2 $1, $2, off {store}\n"
                       f"{settle}s_mov_b{lanes} {active}, $0\n{settle}", "=&s,v,v,v,~{vcc},~{scc}"),
        release=Assembly(release, "=s"),
        flush=Assembly(release, "=s"),  # a release waits only for its own wave's stores
        look=Assembly(f"global_load_dword $1, $3, off {load}\n"
                      f"global_load_dwordx2 $0, $2, off {load}\n{acquire}", "=&v,=&v,v,v"),
        clock=Assembly(clock, "=s,v"),
        nap=Assembly("s_sleep 3", "=s,v"),
        tick_ns=tick_ns)


_REAL_TIME = "s_memrealtime $0\ns_waitcnt lgkmcnt(0)"
_ASK_THE_TIME = "s_sendmsg_rtn_b64 $0, sendmsg(MSG_RTN_GET_REALTIME)\n"
_RDNA_RELEASE = "s_waitcnt vmcnt(0) lgkmcnt(0)\ns_waitcnt_vscnt null, 0x0"
_RDNA_ACQUIRE = "s_waitcnt vmcnt(0)\nbuffer_gl1_inv\nbuffer_gl0_inv"

# By the start of an architecture's name.
_FAMILIES = {
    ("sm",): _NVIDIA,
    ("gfx90a",): _amd(
        lanes=64, load="glc", store="", clock=_REAL_TIME, tick_ns=40,
        release="buffer_wbl2\ns_waitcnt vmcnt(0) lgkmcnt(0)",
        acquire="s_waitcnt vmcnt(0)\nbuffer_invl2\nbuffer_wbinvl1_vol"),
    ("gfx94", "gfx950"): _amd(
        lanes=64, load="sc0 sc1", store="sc0 sc1", clock=_REAL_TIME,
        release="buffer_wbl2 sc0 sc1\ns_waitcnt vmcnt(0) lgkmcnt(0)",
        acquire="s_waitcnt vmcnt(0)\nbuffer_inv sc0 sc1"),
    ("gfx103",): _amd(
        lanes=32, load="glc dlc", store="", clock=_REAL_TIME,
        release=_RDNA_RELEASE, acquire=_RDNA_ACQUIRE),
    ("gfx11",): _amd(
        lanes=32, load="glc", store="", clock=_ASK_THE_TIME + "s_waitcnt lgkmcnt(0)",
        release=_RDNA_RELEASE, acquire=_RDNA_ACQUIRE),
    ("gfx120",): _amd(
        lanes=32, load="scope:SCOPE_SYS", store="scope:SCOPE_SYS", settle="s_wait_alu 0xfffe\n",
        clock=_ASK_THE_TIME + "s_wait_kmcnt 0x0",
        release="global_wb scope:SCOPE_SYS\ns_wait_storecnt 0x0\ns_wait_loadcnt_dscnt 0x0",
        acquire="s_wait_loadcnt 0x0\nglobal_inv scope:SCOPE_SYS"),
}


def instructions_for(architecture: str) -> Instructions:
    for prefixes, instructions in _FAMILIES.items():
        if architecture.startswith(prefixes):
            return instructions
    raise NotImplementedError(f"emberq does not know the memory model of {architecture}")
