"""`make test-arm`: the CMocka suites, the examples and a soak, as aarch64 code under qemu."""

import pytest

from platforms.toolchain import SUITES, ArmBuild, lacking, run

PAGE = "65536"


def qemu_sets_pages():
    return int(run("qemu-aarch64", "--version").split()[2].split(".")[0]) < 9


@pytest.fixture(scope="module")
def arm():
    if reason := lacking(*ArmBuild.NEEDS):
        pytest.exit(f"{reason}; run make setup test-arm", 1)
    return ArmBuild("-p", PAGE) if qemu_sets_pages() else ArmBuild()


def test_programs_see_pages_of_64_kib(arm):
    if not qemu_sets_pages():
        pytest.skip("qemu 9 and later give a program this machine's page size only")
    told = run(*arm.qemu, "-E", "LD_SHOW_AUXV=1", arm.folder / "bin/emberq", "--version")
    assert ["AT_PAGESZ:", PAGE] in [line.split() for line in told.splitlines()]


@pytest.mark.parametrize("suite", SUITES)
def test_suite(arm, suite):
    arm.check_suite(suite)


def test_the_examples(arm):
    arm.check_examples()


def test_a_short_soak(arm):
    arm.check_soak()
