"""`make test-platforms`: builds with other C libraries and tools, and runs what they made."""

import re

import pytest

from platforms.toolchain import SUITES, ArmBuild, Build, lacking, run
from support.harness import ROOT, TOOLS


def need(*what):
    if reason := lacking(*what):
        pytest.skip(f"{reason}; run make setup test-platforms")


def build_with(platform, **options):
    need(platform)
    return Build(platform, f"CC={TOOLS / platform}/cc",
                 PKG_CONFIG_LIBDIR=TOOLS / platform / "lib/pkgconfig", **options)


@pytest.fixture(scope="module")
def musl():
    return build_with("musl")


@pytest.fixture(scope="module")
def conda():
    return build_with("conda", make=TOOLS / "conda/bin/make")


@pytest.fixture(params=["musl", "conda"])
def build(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def arm():
    need(*ArmBuild.NEEDS)
    return ArmBuild()


def loaded_by(program):
    """Maps the name of each library that the program loads to its path."""
    lines = run(program, LD_TRACE_LOADED_OBJECTS="1").splitlines()
    return {line.split()[0]: line.split()[2] for line in lines if " => " in line}


def test_conda_has_glibc_2_28_and_cmocka_2(conda):
    for program in "bin/emberq", "bin/emberqd", SUITES[0]:
        libraries = loaded_by(conda.folder / program)
        assert all(path.startswith(str(TOOLS)) for path in libraries.values()), libraries
        assert (ROOT / libraries["libc.so.6"]).resolve().name == "libc-2.28.so"
    assert run("pkg-config", "--modversion", TOOLS / "conda/lib/pkgconfig/cmocka.pc")[:2] == "2."


def test_make_4_2_has_nothing_to_complain_of(conda):
    assert run(conda.command[0], "--version").startswith("GNU Make 4.2")
    assert not re.search(r"^make\b|\.mk:|Makefile:", conda.log, re.MULTILINE), conda.log


def test_musl_is_what_the_programs_load(musl):
    assert "/ld-musl-" in run("readelf", "--program-headers", musl.folder / "bin/emberqd")


@pytest.mark.parametrize("suite", SUITES)
def test_suite(build, suite):
    build.check_suite(suite)


def test_the_examples(build):
    build.check_examples()


def test_a_short_soak(build):
    build.check_soak()


def test_the_other_test_programs_build(build):
    """Without the benchmark's peers, which are built for this machine's C library."""
    build.make("test-programs", "PEER_CPPFLAGS=", "CPP_TESTS=", "SOAK_RELAY=")


@pytest.mark.skipif(not (ROOT / "/usr/include/nats").exists(), reason="needs libnats's headers")
def test_the_bridge_compiles(build):
    """There is no libnats for these C libraries, so it is not linked."""
    sources = [source.relative_to(ROOT) for source in ROOT.glob("client/bridge/*.c")]
    assert sources
    build.make(*(build.folder / "obj" / source.with_suffix(".o") for source in sources))


def test_a_cross_compiler_needs_no_other_tool_named(arm):
    assert "AArch64" in run("readelf", "--file-header", arm.folder / "lib/libemberq.a")
    arm.check_examples()


def test_a_switch_on_aarch64_makes_no_system_call(arm):
    """The suite switches 20,000 times, and qemu lists the calls."""
    output = arm.run("tests/platforms/test_fiber", QEMU_STRACE="1")
    assert "exit_group(0)" in output
    assert len(output.splitlines()) < 2000


def test_a_switch_on_aarch64_passes_where_branch_targets_are_checked(arm, tmp_path):
    """Debian 12's start files turn BTI off, so the fibers go into a library that has none."""
    fibers, program = tmp_path / "fibers.so", tmp_path / "test_fiber"
    run(arm.CC, arm.PROTECTION, "-O2", "-D_GNU_SOURCE", "-Ilibq", "-shared", "-fPIC",
        "-nostartfiles", "-o", fibers, "libq/emulator/context.c", "libq/emulator/fiber.c")
    assert "BTI, PAC" in run("readelf", "--notes", fibers)
    run(arm.CC, "-o", program, arm.folder / "obj/tests/platforms/test_fiber.o", fibers,
        f"-L{arm.libraries}", "-lcmocka")
    run(*arm.qemu, program)
