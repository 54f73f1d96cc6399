"""emberq.triton compiled ahead of time, and its memory order read from the assembly."""

import functools
import importlib
import os
import re
import shutil
import struct
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import kernels
from kernels import emberq
from listing import Listing
from python import binding
from support.harness import ROOT


class Spelling(NamedTuple):
    """How a target writes each step, at system scope."""

    release: list
    store: str
    acquire: list


WAIT = r"s_waitcnt vmcnt\(0\)"
STORE = r"global_store_(dwordx2|b64) .*, off"
LOAD = r"global_load_(dwordx2|b64) .*, off"
RDNA_RELEASE = [WAIT, "s_waitcnt_vscnt null, 0x0"]
RDNA_ACQUIRE = [WAIT, "buffer_gl1_inv", "buffer_gl0_inv"]
SPELLINGS = {
    "sm_90": Spelling([r"fence\.acq_rel\.sys"], r"st\.relaxed\.sys", [r"ld\.acquire\.sys"]),
    "gfx90a": Spelling(["buffer_wbl2$", WAIT], STORE,
                       [f"{LOAD} glc", WAIT, "buffer_invl2", "buffer_wbinvl1_vol"]),
    "gfx942": Spelling(["buffer_wbl2 sc0 sc1", WAIT], f"{STORE} sc0 sc1",
                       [f"{LOAD} sc0 sc1", WAIT, "buffer_inv sc0 sc1"]),
    "gfx1030": Spelling(RDNA_RELEASE, STORE, [f"{LOAD} glc dlc", *RDNA_ACQUIRE]),
    "gfx1100": Spelling(RDNA_RELEASE, STORE, [f"{LOAD} glc", *RDNA_ACQUIRE]),
    "gfx1201": Spelling(["global_wb scope:SCOPE_SYS", "s_wait_storecnt 0x0"],
                        f"{STORE} scope:SCOPE_SYS",
                        [f"{LOAD} scope:SCOPE_SYS", "s_wait_loadcnt 0x0",
                         "global_inv scope:SCOPE_SYS"]),
}
MAIN_TARGETS = ["sm_90", "gfx942"]
BARRIER = r"^(bar\.sync|s_barrier)"
PORT = ("i64",) * 10
TYPES = "i1 i8 u8 i16 u16 i32 u32 i64 u64 fp8e5 fp16 bf16 fp32 fp64".split()


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with mock.patch.dict(os.environ, TRITON_CACHE_DIR=str(tmp_path_factory.mktemp("cache"))):
        yield


def gpu_of(target):
    if target.startswith("sm_"):
        return GPUTarget("cuda", int(target[3:]), 32)
    return GPUTarget("hip", target, 64 if target.startswith("gfx9") else 32)


def build(kernel, target, signature, constants=None, **options):
    signature = {name: signature.get(name, "constexpr") for name in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    return triton.compile(source, gpu_of(target), options)


@functools.cache
def build_push(target, types=("i32", "fp32"), block=512, **options):
    return build(kernels.push_columns, target,
                 dict(port=PORT, columns=tuple(f"*{name}" for name in types), chosen="*i1",
                      results="*i32", timeout="i64"), dict(BLOCK=block), **options)


@functools.cache
def build_log(target, types=("i32", "fp32"), block=512, format="%d %g", **options):
    return build(kernels.log_columns, target,
                 dict(port=PORT, columns=tuple(f"*{name}" for name in types), chosen="*i1"),
                 dict(BLOCK=block, FORMAT=format), **options)


def listing_of(kernel):
    return Listing(kernel.asm.get("ptx") or kernel.asm["amdgcn"])


def stores_in_assembly(code, target):
    """Ours, which on AMD stand between two changes of the active lanes."""
    if target.startswith("sm_"):
        return code.find(SPELLINGS[target].store)
    waits = ["s_wait_alu"] * target.startswith("gfx12")
    ends = code.find_run("s_and_saveexec", SPELLINGS[target].store, *waits, r"s_mov_b\d+ exec")
    return {at - 1 - len(waits) for at in ends}


@pytest.mark.parametrize("target", SPELLINGS)
def test_the_stamp_is_released_at_system_scope_after_every_warps_stores(target):
    code = listing_of(build_push(target))
    releases, barriers = code.find_run(*SPELLINGS[target].release), code.find(BARRIER)
    stamps = stores_in_assembly(code, target)
    payloads = {at for at in code.find(r"st\.global|global_store") - stamps if code.is_in_loop(at)}
    assert len(stamps) == 1 and payloads

    assert not stamps & code.reached(payloads, avoiding=barriers)
    assert not stamps & code.reached(barriers, avoiding=releases)
    if target.startswith("gfx"):
        # A release waits only for its own wave, so each wave needs one before the barrier.
        unflushed = code.reached(payloads, avoiding=releases) | payloads
        flushes = {at + 1 for at in unflushed} & releases
        assert flushes and not stamps & code.reached(flushes, avoiding=barriers)


@pytest.mark.parametrize("target", SPELLINGS)
def test_the_host_is_polled_by_a_load_with_acquire_inside_the_loop(target):
    code = listing_of(build_push(target))
    acquires = code.find_run(*SPELLINGS[target].acquire)
    assert acquires and all(map(code.is_in_loop, acquires))


@triton.jit
def triton_orders(word):
    tl.atomic_add(word, 1, sem="acq_rel", scope="sys")


@pytest.mark.parametrize("target", [target for target in SPELLINGS if target.startswith("gfx")])
def test_the_caches_are_kept_as_llvm_keeps_them(target):
    def upkeep(kernel):
        code = listing_of(kernel)
        return {code.lines[at] for at in code.find(r"^(buffer|global)_(wb|inv|gl\d_inv)")}

    llvms = upkeep(build(triton_orders, target, dict(word="*i64")))
    assert llvms and llvms <= upkeep(build_push(target))


def atomics_roots(kernel):
    """Where each atomic's pointer comes from: an argument's index, or else the operation."""
    text = kernel.asm["ttir"]
    arguments = re.findall(r"(%[\w.]+): ", re.search(r"tt\.func public .*", text)[0])
    made_by = {}
    for line in text.splitlines():
        if not (match := re.match(r"\s*(?:(%[\w.]+) = )?([\w.]+) [^%]*(%[\w.]+)", line)):
            continue
        name, operation, operand = match.groups()
        root = arguments.index(operand) if operand in arguments else made_by.get(operand)
        if operation.startswith("tt.atomic"):
            yield root
        made_by[name] = (root if operation in ("tt.addptr", "tt.int_to_ptr", "arith.xori") else
                         operation)


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.parametrize("build_one", [build_push, build_log])
def test_no_read_modify_write_can_reach_host_memory(target, build_one):
    kernel = build_one(target)
    assert set(atomics_roots(kernel)) == {2}  # the port's `state`
    assert not re.search(r'elementwise_inline_asm "[^"]*(atom|red\.)', kernel.asm["ttir"])

    code = listing_of(kernel)
    atomics = code.find(r"\b(atom|red)\.|_atomic_")
    assert atomics and not atomics & code.find(r"\.sys|sc1")


@pytest.mark.parametrize("target", SPELLINGS)
def test_a_log_stores_at_system_scope_and_neither_looks_nor_sleeps(target):
    code = listing_of(build_log(target))
    stores = code.find(r"st\.(global|relaxed)|global_store")
    assert stores and stores == stores_in_assembly(code, target)
    assert not code.find_run(*SPELLINGS[target].acquire) | code.find("sleep")


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.parametrize("block, warps", [(1, 4), (16, 1), (64, 8), (4096, 16)])
def test_it_compiles_for_any_block_and_any_number_of_warps(target, block, warps):
    for build_one in build_push, build_log:
        kernel = build_one(target, block=block, num_warps=warps)
        assert stores_in_assembly(listing_of(kernel), target)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_it_compiles_for_every_type_and_shape(target):
    format = " ".join("%g" if "f" in name else "%d" for name in TYPES)
    for kernel in (build_push(target, tuple(TYPES)), build_log(target, tuple(TYPES), format=format),
                   build(kernels.push_shapes, target, dict(port=PORT, results="*i32")),
                   build(kernels.log_shapes, target, dict(port=PORT, pointer="*i32"))):
        assert stores_in_assembly(listing_of(kernel), target)


@triton.jit
def report_a_product(a, b, port, log, steps):
    """The values have a matrix instruction's layout, and the calls are in a pipelined loop."""
    i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(steps):
        total += tl.dot(tl.load(a + step * 4096 + i), tl.load(b + step * 4096 + i))
        emberq.triton.push(port, (step, i, total), mask=total != total, timeout_ns=1000)
        emberq.triton.log(log, "step %d: %g", (step, total), mask=total > 1e30)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_it_compiles_inside_a_matrix_product(target):
    kernel = build(report_a_product, target,
                   dict(a="*fp16", b="*fp16", port=PORT, log=PORT, steps="i32"))
    assert listing_of(kernel).find("mma|mfma") and set(atomics_roots(kernel)) == {4, 14}


@triton.jit
def report_rows(values, maxima, port, log):
    """The values come from a reduction, and are fewer than the threads."""
    row = tl.arange(0, 32)
    most = tl.max(tl.load(values + row[:, None] * 128 + tl.arange(0, 128)), 1)
    tl.store(maxima + row, most)
    emberq.triton.push(port, (row, most), mask=most != most)
    emberq.triton.log(log, "row %d: %g", (row, most), mask=most != most)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_it_compiles_for_the_rows_of_a_reduction(target):
    kernel = build(report_rows, target, dict(values="*fp32", maxima="*fp32", port=PORT, log=PORT))
    assert stores_in_assembly(listing_of(kernel), target)


@triton.jit
def large_product(a, b, c, port, log, steps, CALL: tl.constexpr):
    row, column, k = tl.arange(0, 256)[:, None], tl.arange(0, 128), tl.arange(0, 64)
    total = tl.zeros((256, 128), tl.float32)
    for step in range(steps):
        total += tl.dot(tl.load(a + step * 64 + row * 4096 + k),
                        tl.load(b + step * 64 + k[:, None] + column * 4096))
        if CALL == "push":
            emberq.triton.push(port, step)
        if CALL == "log":
            emberq.triton.log(log, "step %d", step)
    tl.store(c + row * 128 + column, total)


def test_no_call_runs_with_half_the_warps_a_barrier_behind():
    """That is how Triton's ping-pong schedule runs this loop, when it has no call."""
    def is_staggered(call):
        signature = dict(a="*fp16", b="*fp16", c="*fp32", port=PORT, log=PORT, steps="i32")
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
        source = triton.compiler.ASTSource(large_product, {**signature, "CALL": "constexpr"},
                                           dict(CALL=call), aligned)
        kernel = triton.compile(source, gpu_of("gfx942"), dict(num_warps=8, num_stages=2))
        return "cond_barrier" in kernel.asm["ttgir"]

    assert [is_staggered(call) for call in ("none", "push", "log")] == [True, False, False]


def test_a_site_has_the_callers_file_and_line():
    source = (ROOT / "tests" / "triton" / "kernels.py").read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(source) if "log(port, FORMAT" in text)
    numbers = re.findall(r"arith\.constant (-?\d+) : i64", build_log("sm_90").asm["ttir"])
    words = {struct.pack("q", int(number)) for number in numbers}
    text = os.fsencode(kernels.__file__)[-63:] + b"\0%d %g\0\0"
    assert struct.pack("II", line, len(text)) in words
    assert {text[at:at + 8].ljust(8, b"\0") for at in range(0, len(text) - 2, 8)} <= words


@pytest.mark.parametrize("format, complaint", [
    ("%d", "takes 1 of the 2"), ("%d %g %d", "no argument left for %d"),
    ("%g %g", "%g needs a float, but argument 1 is an integer"),
    ("%d %d", "%d needs an integer, but argument 2 is a float"), ("%p %g", "needs a pointer"),
    ("%s %g", "needs a constant string"), ("%d %*d", r"star of %\*d needs an integer"),
    ("%d %n", "no conversion '%n'"), ("%d %g %", "no conversion '%'"),
    pytest.param("%d %g" + "." * 396, "up to 400 bytes", id="long"), (5, "constant string")])
def test_a_format_that_does_not_match_does_not_compile(format, complaint):
    with pytest.raises(triton.CompilationError, match=complaint):
        build_log("sm_90", format=format)


def test_what_cannot_work_does_not_compile():
    with pytest.raises(triton.CompilationError, match="up to 16 arguments"):
        build_log("sm_90", ("i32",) * 17, format="%d" * 17)
    with pytest.raises(triton.CompilationError, match="num_ctas=1"):
        build_push("sm_90", num_ctas=2)
    with pytest.raises(triton.CompilationError, match="memory model of gfx908"):
        build_push("gfx908")


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_a_launch_compiles_the_recipe_once_for_all_ports(daemon, monkeypatch, target):
    """This goes the way of a launch on a GPU, up to where the code would be loaded."""
    driver = mock.Mock(get_current_target=lambda: gpu_of(target), get_current_device=lambda: target)
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.syspath_prepend(ROOT / "docs" / "examples")
    kernel = importlib.import_module("nans").square_roots

    def argument(name, direction, **options):
        with emberq.Port(name, direction, runtime="host", dir=daemon.dir, **options) as port:
            return emberq.triton._argument.encode(bytes(port))

    assert len({
        kernel.warmup(torch.float32, torch.float32, 1000,
                      argument(f"q{size}", "push", ring_size=1 << size, busy_poll=size % 2),
                      argument(f"log{size}", "log", ring_size=1 << size), BLOCK=256, grid=(1,))
        for size in range(12, 20)}) == 1


def test_a_host_port_is_refused_before_a_gpu_could_fault_on_it(daemon):
    with emberq.Port("q", "push", runtime="host", dir=daemon.dir) as port:
        with pytest.raises(ValueError, match="TRITON_INTERPRET=1"):
            emberq.triton.argument(port)


def test_tritons_cache_knows_when_the_package_has_changed(tmp_path):
    package = shutil.copytree(binding.FOLDER / "emberq", tmp_path / "libq/python/emberq")
    script = package.parent / "key.py"
    script.write_text("import triton, emberq.triton\n"
                      "@triton.jit\n"
                      "def kernel(port):\n"
                      "    emberq.triton.log(port, 'hello')\n"
                      "print(kernel.cache_key)\n")

    def key():
        return subprocess.check_output([sys.executable, script],
                                       env={**os.environ, **binding.ENV})

    before = key()
    assert key() == before
    with (package / "triton" / "_assembly.py").open("a") as file:
        file.write("\n")
    assert key() != before


def test_the_constants_are_those_of_the_headers():
    from emberq.triton import _argument, _credit, _format, _log, _push, _record

    def words(module, struct, **members):
        return {f"offsetof({struct}, {member}) / 8": getattr(module, name)
                for member, name in members.items()}

    def macros(module, prefix, names):
        return {prefix + name.lstrip("_"): getattr(module, name) for name in names.split()}

    facts = {
        **words(_argument, "emberq_gpu", data="DATA", state="STATE", level="LEVEL", status="STATUS",
                base="BASE", size="SIZE", salt="SALT", max_message="MAX_MESSAGE", arena="EXTRAS"),
        **words(_credit, "struct emberq_port_state", credit="_CREDIT", taken="_TAKEN",
                granted="_GRANTED", looks="_LOOKS", status="_STATUS"),
        **words(_log, "struct emberq_log_state", ticket="_TICKET", epoch="_EPOCH", marks="_MARKS"),
        **macros(_credit, "EMBERQ_", "_LOOK_STEP"),
        **macros(_record, "EMBERQ_", "POSITION_SHIFT _STAMP_INNER"),
        **macros(_push, "EMBERQ_", "_EXTRA_BUSY_POLL _EXTRA_ONE_SIZE _MANY_PAUSES _LAYOUT_VERSION"),
        **macros(_log, "EMBERQ_LOG_", "_SITES _LINE_BITS _THREAD_BITS _TILE_CELLS _CELL_WORDS"),
        **macros(_format, "EMBERQ_LOG_", "_MOST_ARGUMENTS _MOST_TEXT _FORMAT_BYTES _FILE_BYTES "
                                         "_SITE_BYTES"),
        "sizeof(struct emberq_log_entry)": _log._ENTRY_BYTES,
    }
    source = "#include <stddef.h>\n#include <emberq/gpu.h>\n#include <emberq/log.h>\n" + "".join(
        f'_Static_assert({fact} == {getattr(value, "value", value)}, "{fact}");\n'
        for fact, value in facts.items())
    subprocess.run(["cc", "-fsyntax-only", "-D_GNU_SOURCE", f"-I{ROOT}/libq/include", "-xc", "-"],
                   input=source, text=True, check=True)
