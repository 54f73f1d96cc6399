"""What the makefiles take from the command line and the environment, and what they leave."""

import os
import re
import sys

import pytest

from install.tools import run
from support.harness import ROOT

pytestmark = pytest.mark.plain_only

FLAGS = ["CC=clang", "CPPFLAGS=-DNAME='\"a, b\"'", "CFLAGS=-O1", "LDFLAGS=-Wl,-O1",
         "SANITIZE=undefined"]
UNSET = [f"-u{name}" for name in "AR CC CFLAGS CPPFLAGS LDFLAGS OBJCOPY PYTHON SANITIZE V".split()]


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def plain_make(*arguments, **options):
    """With none of the flags of the make that runs the tests."""
    return run("env", *UNSET, "make", *arguments, cwd=ROOT, **options)


@pytest.fixture
def compiles(tmp_path):
    """Makes a small object, and says whether that compiled it."""
    def attempt(*settings, name="obj/libq/common/units.o"):
        return "units" in plain_make(f"BUILD={tmp_path}", tmp_path / name, "-s", *settings)

    return attempt


@pytest.mark.parametrize("flag", FLAGS)
def test_changed_flags_rebuild_and_the_same_do_not(compiles, flag):
    assert [compiles(), compiles(), compiles(flag), compiles(flag), compiles()] == [
        True, False, True, False, True]


def test_objects_with_crash_points_follow_the_flags(compiles):
    assert [compiles(*flags, name="obj/crash/libq/common/units.o")
            for flags in ([], [], ["CFLAGS=-O1"])] == [True, False, True]


@pytest.mark.parametrize("vendor, compiler, change", [
    ("hip", "HIPCC", "HIP_ARCHS=gfx942"), ("hip", "HIPCC", "GPU_FLAGS=-O0"),
    ("cuda", "NVCC", "CUDA_ARCHS=sm_90"), ("cuda", "NVCC", "FOUND_GPU=cuda sm_80")])
def test_kernels_follow_their_own_flags(compiles, tmp_path, vendor, compiler, change):
    touch = script(tmp_path / "compiler",
                   'for word; do [ "$last" != -o ] || : >"$word"; last=$word; done')
    usual = (f"{compiler}={touch}", "FOUND_GPU=")
    assert compiles()
    assert [compiles(*usual, *more, name=f"obj/libq/common/units-{vendor}.o")
            for more in ([], [], [change], [change])] == [True, False, True, False]
    assert not compiles(*usual, change)


def test_install_keeps_the_flags_of_the_build_unless_it_is_given_some(compiles, tmp_path):
    """sudo drops the environment, and root should not build it all again."""
    def plans_to_compile(*settings):
        return "units.c" in plain_make("-n", f"BUILD={tmp_path}", "install", *settings)

    assert compiles("CFLAGS=-O1")
    assert not plans_to_compile() and plans_to_compile("CFLAGS=-O3")


def test_install_compiles_the_extension_again_only_for_another_python(tmp_path):
    def plans_to_compile():
        return "native/module.c" in plain_make("-n", *settings, "install")

    settings = f"BUILD={tmp_path}", f"PYTHON={sys.executable}"
    plain_make(*settings, tmp_path / "obj/libq/python/native/module.o")
    assert not plans_to_compile()
    (tmp_path / "flags/python").write_text("/another/include .abi3.so\n")
    os.utime(tmp_path / "flags/python", (0, 0))
    assert plans_to_compile()


@pytest.mark.parametrize("goals", [["clean"], ["clean", "all"]], ids=" ".join)
def test_build_in_the_environment_is_not_ours(goals):
    plan = plain_make("-n", *goals, env={"BUILD": "x86_64-conda-linux-gnu"})
    assert "rm -rf build\n" in plan and "x86_64-conda-linux-gnu" not in plan


def test_clean_comes_first_among_parallel_jobs(compiles, tmp_path):
    assert compiles()
    target = tmp_path / "obj/libq/common/units.o"
    assert "CC" in plain_make(f"BUILD={tmp_path}", "-j4", "clean", target) and target.exists()


def test_a_library_in_a_prefix_is_found_by_compiler_linker_and_loader(tmp_path):
    (tmp_path / "libuv.pc").write_text("Name: uv\nDescription: -\nVersion: 1\n"
                                       "Cflags: -I/prefix/include\nLibs: -L/prefix/lib -luv\n")
    plan = plain_make("-n", f"BUILD={tmp_path}", tmp_path / "bin/emberqd",
                      env={"PKG_CONFIG_PATH": str(tmp_path)})
    assert "-I/prefix/include" in plan.splitlines()[-2]
    assert "-L/prefix/lib -luv -Wl,-rpath,/prefix/lib" in plan.splitlines()[-1]


def test_a_cross_compiler_names_its_own_tools(tmp_path):
    compiler = script(tmp_path / "cc",
                      'case $* in *-print-prog-name=*) echo "cross-${*##*=}" ;; esac')
    plan = plain_make("-n", f"BUILD={tmp_path}", f"CC={compiler}", "CFLAGS=",
                      tmp_path / "lib/libemberq.a")
    link, localize, archive = plan.splitlines()[-3:]
    assert f"&& {compiler} " in link and "cross-objcopy " in localize and "&& cross-ar " in archive


def test_the_module_is_for_the_active_python_unless_told_otherwise(tmp_path):
    def folder(*settings):
        plan = plain_make("-n", f"BUILD={tmp_path}", "install", *settings,
                          env={"PATH": f"{tmp_path}/env/bin:{os.environ['PATH']}"})
        return re.search(r"'(\S+)/emberq' libq/python", plan)[1]

    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    [own] = map(str, tmp_path.glob("env/lib/python*/site-packages"))
    assert folder() == folder(f"PREFIX={tmp_path}/env") == own
    assert folder("PREFIX=/opt/q").startswith("/opt/q/lib/python3")
    assert folder("DESTDIR=/stage").startswith("/stage/usr/local/lib/python3")
    assert folder(f"PYTHON={sys.executable}") != own
