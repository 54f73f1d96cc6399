"""`make setup` on a bare machine, whose package managers are stand-ins that only keep notes."""

import re
import shutil

import pytest

from install.tools import run
from support.harness import ROOT

pytestmark = pytest.mark.plain_only

BARE_PROGRAMS = "awk bash cat cp dirname env find grep make mkdir mktemp rm sed sh sort tr xargs"
BASICS = {"gcc", "libc6-dev", "libcjson-dev", "libuv1-dev", "pkgconf"}

# Installing also puts the programs of $HOME/later on the PATH.
NOTES = """
offered() { ! grep -qxF -- "$1" "$HOME/absent"; }
note() {
    for word; do
        case $word in -* | *=* | install) ;; *) offered "$word" && echo "$word" || exit 100 ;; esac
    done >>"$HOME/installed"
    cp -R "$HOME/later/." "$HOME/bin"
}
"""
APT = {
    "apt-get": NOTES + """
        for last; do :; done
        case " $* " in
        *" install "*) [ "$(id -u)" = 0 ] && note "$@" ;;
        *" download "*) offered "$last" && echo "$last" >"$last.deb" ;;
        esac""",
    "apt-cache": NOTES + '! offered "$2" || echo "  Candidate: 1.0"',
    "dpkg-query": 'grep -qxF "$4" "$HOME/installed" && echo installed',
    "dpkg-deb": 'cat "$2" >>"$HOME/unpacked"',
}
DNF = {
    "dnf": NOTES + """
        case $1$2 in
        install*) [ "$(id -u)" = 0 ] && note "$@" ;;
        -qrepoquery) ! offered "$4" || echo "$4-1.0" ;;
        esac""",
    "rpm": 'grep -qxF "$3" "$HOME/installed"',
}
SUDO = {"sudo": 'echo "$*" >>"$HOME/sudo"; AS=0 exec "$@"'}
DENIED = {"sudo": "exit 1"}
NVIDIA = {"nvidia-smi": '[ $# = 0 ] && echo "| CUDA Version: 12.4 |" || echo 9.0'}


class Machine:
    def __init__(self, home):
        self.home = home
        for folder in "bin", "later":
            (home / folder).mkdir()
        for notes in "absent", "installed", "unpacked", "sudo":
            (home / notes).touch()
        for name in BARE_PROGRAMS.split():
            (home / "bin" / name).symlink_to(shutil.which(name))
        self.add({"id": 'echo "${AS:-1000}"'})

    def add(self, *groups, folder="bin"):
        for group in groups:
            for name, script in group.items():
                (self.home / folder / name).write_text(f"#!/bin/sh\n{script}\n")
                (self.home / folder / name).chmod(0o755)

    def lacks(self, *packages):
        (self.home / "absent").write_text("\n".join(packages))

    def noted(self, what):
        return set((self.home / what).read_text().split())

    def make(self, *words, status=0):
        return run("env", "-i", f"HOME={self.home}", f"PATH={self.home}/bin", "make",
                   f"BUILD={self.home}/build", "PYTHON=python3", "HIPCC=", "NVCC=", *words,
                   status=status, cwd=ROOT)

    def set_up(self, goals, *words, **options):
        return self.make("setup", f"FOR={goals}", "FOUND_GPU=", *words, **options)


@pytest.fixture
def bare(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def debian(bare):
    bare.add(APT, SUDO)
    return bare


def test_the_demo_gets_the_basics_once(debian):
    assert debian.set_up("demo").startswith("Installing: ")
    assert debian.noted("installed") == BASICS and not debian.noted("unpacked")
    (debian.home / "sudo").write_text("")
    assert debian.set_up("demo") == "" and not debian.noted("sudo")


@pytest.mark.parametrize("gpu, package", [("hip gfx90a", "hipcc"),
                                          ("cuda sm_90", "cuda-minimal-build-12-4")])
def test_a_gpu_gets_its_own_compiler(debian, gpu, package):
    debian.add(NVIDIA)
    debian.lacks("rocm-device-libs")  # as Debian 13 does
    debian.set_up("demo", f"FOUND_GPU={gpu}")
    assert debian.noted("installed") - {"libamdhip64-dev"} == BASICS | {package}


@pytest.mark.parametrize("goal, own, others", [
    ("install", "lowdown libnats-dev python3-dev", "g++ libcmocka-dev"),
    ("wheel", "python3-dev", "g++ libnats-dev lowdown"),
    ("soak", "libcmocka-dev", "python3-pytest"),
    ("check", "libcmocka-dev python3-pytest tmux", "clang hipcc spin"),
    ("test", "abigail-tools clang hipcc python3-pytest python3-venv spin tmux",
     "clang-tidy libzmq3-dev"),
    ("lint", "clang-tidy flake8 mypy shellcheck", "hipcc python3-pytest"),
    ("bench", "libboost-dev libzmq3-dev", "clang libcmocka-dev"),
    ("deb", "debhelper lowdown", "clang libcmocka-dev"),
])
def test_a_goal_adds_its_own(debian, goal, own, others):
    debian.set_up(goal)
    assert debian.noted("installed") >= BASICS | set(own.split())
    assert not debian.noted("installed") & set(others.split())


def test_no_goal_means_all_that_there_is_and_still_no_service(debian):
    debian.lacks("promtool", "spin")
    said = debian.set_up("", "SETUP_STEPS=")
    assert "Skipping spin, which is optional: apt has no such package.\n" in said
    assert debian.noted("installed") >= {"clang-tidy", "debhelper", "hipcc", "libzmq3-dev", "tcc"}
    assert debian.noted("unpacked") == {"libdpdk-dev", "nats-server", "prometheus"}
    assert not debian.noted("installed") & {"e2fsprogs", "nats-server", "prometheus", "systemd"}


def test_a_package_that_the_release_lacks_stops_only_a_goal_that_needs_it(debian):
    debian.lacks("lowdown")
    assert "Skipping lowdown, which is optional" in debian.set_up("all")
    assert "Cannot install lowdown: apt has no such package" in debian.set_up("deb", status=2)


def test_a_failed_step_stops_only_a_goal_that_needs_it(debian):
    failing = ("--eval=setup-it: ; @false", "SETUP_STEPS=setup-it")
    assert "Skipping what failed above" in debian.set_up("", *failing)
    debian.set_up("demo", *failing, status=2)


def test_a_failed_installation_fails(debian):
    debian.add({"apt-get": '[ "$1" = update ]'})
    debian.set_up("demo", status=2)


def test_dnf_is_asked_for_its_own_names(bare):
    bare.add(DNF, SUDO)
    assert "Skipping libnats-dev, which is optional: dnf has no such package" in bare.set_up("all")
    assert bare.noted("installed") == {"gcc", "glibc-devel", "cjson-devel", "libuv-devel",
                                       "pkgconf-pkg-config", "lowdown", "python3-devel"}
    assert "Installing" not in bare.set_up("all")


@pytest.mark.parametrize("programs, missing", [
    ([APT], "gcc libc6-dev libcjson-dev libuv1-dev"),
    ([DNF, DENIED], "gcc glibc-devel cjson-devel libuv-devel"),
    ([SUDO], "gcc libc6-dev libcjson-dev libuv1-dev"),
], ids=["no sudo", "not a sudoer", "neither apt nor dnf"])
def test_what_cannot_be_installed_is_named(bare, programs, missing):
    bare.add(*programs)
    said = bare.make("setup", "demo", "FOUND_GPU=", status=2)
    assert f"Still missing: {missing}\n" in said and "docs/install.md" in said
    assert not (bare.home / "build").exists()


def test_libraries_from_elsewhere_need_no_root(bare):
    bare.add(APT, DENIED, {"pkg-config": "echo -I/prefix",
                           "cc": 'case $* in *nats*) false ;; *-I/prefix*) ;; *) false ;; esac'})
    assert bare.set_up("demo") == ""
    assert "Skipping lowdown, which is optional: that takes root.\n" in bare.set_up("install")


def test_the_goal_sees_what_was_only_just_installed(debian):
    debian.add({"pkg-config": "echo -I/fresh"}, folder="later")
    flags = debian.home / "build/flags/c"
    debian.make("-j4", "setup", flags)
    assert "-I/fresh" in flags.read_text()


def test_each_list_of_needs_is_for_a_goal(bare):
    rules = bare.make("--print-data-base", "--question", "clean", status=1)
    goals = set(re.findall(r"^NEEDS_(\S+) :?=", rules, re.M))
    assert "demo" in goals and goals <= set(re.findall(r"^([\w-]+):", rules, re.M))
