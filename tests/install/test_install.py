"""Installing as a newcomer would, from git and from the .deb, and using what was installed.

The two builds are also the strict ones: from clean, in parallel and with WERROR=1, one under clang
and one under gcc. The second optimizes at link time, as Ubuntu's packages do.
"""

import shutil
import sys
from types import SimpleNamespace

import pytest

from install.tools import code_blocks, files_under, make, run, snapshot, sources_under
from support.harness import BUILD, PATIENCE, ROOT

pytestmark = pytest.mark.plain_only

CHECKSUM = "share/doc/emberq/examples/checksum.c"

CPP_PROGRAM = """
#include <emberq/emberq.hpp>

struct word {
    char letters[6];
};

int main(int, char **argv)
{
    word given;

    memcpy(&given, argv[1], sizeof given);
    embq::queue<word>("cpp").push(given);
}
"""

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(emberq 999 QUIET)
if(emberq_FOUND)
  message(FATAL_ERROR "a version from the future was found")
endif()
find_package(emberq 0.1 REQUIRED)
find_package(emberq REQUIRED)
add_library(code OBJECT user.cpp)
target_link_libraries(code PRIVATE emberq::emberq)
add_executable(shared $<TARGET_OBJECTS:code>)
target_link_libraries(shared PRIVATE emberq::emberq)
add_executable(static $<TARGET_OBJECTS:code>)
target_link_libraries(static PRIVATE emberq::static)
"""

PYTHON_PROGRAM = """
import emberq
with emberq.Queue("to-python") as inbox, emberq.Queue("from-python") as outbox:
    outbox.push(inbox.pop(timeout=0).upper())
    outbox.push(str(emberq.include_dir()).encode())
"""


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    return snapshot(tmp_path_factory.mktemp("origin"))


@pytest.fixture(scope="module")
def from_git(git_url, tmp_path_factory):
    work = tmp_path_factory.mktemp("git")
    source, prefix = work / "source", work / "prefix"
    run("git", "clone", "-q", git_url, source)
    strict = ("make", "-C", source, "CC=clang", "WERROR=1", f"PYTHON={sys.executable}")
    log = run(*strict, "-j16", "install", f"PREFIX={prefix}", "LDCONFIG=true")
    assert "warning:" not in log.lower()
    run(*strict, "--question")
    assert run("git", "-C", source, "status", "--porcelain") == ""
    shutil.rmtree(source)
    return SimpleNamespace(prefix=prefix, sysroot="")


@pytest.fixture(scope="module")
def debs(git_url, tmp_path_factory):
    """The packages, by name."""
    if not shutil.which("dh"):
        pytest.skip("debhelper is not installed")
    work = tmp_path_factory.mktemp("deb")
    source = work / "source"
    run("git", "clone", "-q", git_url, source)
    run("make", "-C", source, "CC=gcc", "WERROR=1", "V=1", "deb",
        env={"DEB_BUILD_OPTIONS": "optimize=+lto"})
    assert "-flto=auto -ffat-lto-objects" in (source / "build/deb/build.log").read_text()
    made = {deb.name.split("_")[0]: deb.rename(work / deb.name)
            for deb in list(source.glob("build/deb/*.deb"))}
    shutil.rmtree(source)
    return made


@pytest.fixture(scope="module")
def from_deb(debs, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    for deb in debs.values():
        run("dpkg-deb", "--extract", deb, root)
    return SimpleNamespace(prefix=root / "usr", sysroot=str(root))


@pytest.fixture(params=["from_git", "from_deb"])
def installed(request, make_daemon):
    """An installation with its own daemon running, and nothing of the checkout within reach."""
    tree = request.getfixturevalue(request.param)
    [library] = tree.prefix.rglob("libemberq.so")
    daemon = make_daemon()
    daemon.env["PATH"] = f"{tree.prefix / 'bin'}:/usr/bin:/bin"
    for variable in ("EMBERQ_BUILD", "EMBERQ_LIBRARY", "PYTHONPATH"):
        daemon.env.pop(variable, None)
    daemon.start(program="emberqd")

    def flags(*options):
        return run("pkg-config", *options, "emberq",
                   env={"PKG_CONFIG_LIBDIR": str(library.parent / "pkgconfig"),
                        "PKG_CONFIG_SYSROOT_DIR": tree.sysroot}).split()

    return SimpleNamespace(prefix=tree.prefix, daemon=daemon, run=daemon.run, flags=flags,
                           loader={"LD_LIBRARY_PATH": str(library.parent)})


def test_push_and_pop(installed):
    installed.run("emberq", "push", "q", "hello")
    assert installed.run("emberq", "pop", "q").stdout == b"hello\n"
    [version] = installed.flags("--modversion")
    assert version in installed.run("emberq", "--version").stdout.decode()


def test_c_through_pkg_config(installed, tmp_path):
    (tmp_path / "user.c").write_text(code_blocks(ROOT / "docs" / "library.md", "c")[0])
    run("cc", "-o", "shared", "user.c", *installed.flags("--cflags", "--libs"), cwd=tmp_path)
    assert "[libemberq.so.0]" in run("readelf", "--dynamic", tmp_path / "shared")
    assert installed.run(tmp_path / "shared", env=installed.loader).stdout == b"hello\n"

    static = [flag.replace("-lemberq", "-l:libemberq.a")
              for flag in installed.flags("--static", "--cflags", "--libs")]
    run("cc", "-o", "static", "user.c", *static, cwd=tmp_path)
    assert installed.run(tmp_path / "static").stdout == b"hello\n"


def test_cpp_through_cmake(installed, tmp_path):
    (tmp_path / "user.cpp").write_text(CPP_PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={installed.prefix}")
    run("cmake", "--build", tmp_path / "out")
    for kind in ("shared", "static"):
        installed.run(tmp_path / "out" / kind, kind)
    assert installed.run("emberq", "pop", "cpp", "--all").stdout == b"shared\nstatic\n"


def test_checksum_on_the_host_back_end(installed, tmp_path):
    run("cc", "-o", tmp_path / "checksum", installed.prefix / CHECKSUM,
        *installed.flags("--cflags", "--libs"))
    kernel = installed.daemon.spawn(tmp_path / "checksum", "in", "out", env=installed.loader)
    installed.run("emberq", "push", "in", "123456789", "--seal")
    assert installed.run("emberq", "pop", "out", "--follow").stdout == b"cbf43926 123456789\n"
    assert kernel.wait(PATIENCE) == 0


def test_bfs_has_all_its_sources(installed, tmp_path):
    examples = (installed.prefix / CHECKSUM).parent
    run("cc", "-o", tmp_path / "bfs", examples / "bfs.c", examples / "edge_list.c",
        *installed.flags("--cflags", "--libs"))
    found = installed.run(tmp_path / "bfs", "-", "7", "bfs", input=b"7 9\n", env=installed.loader)
    assert found.stdout == b"7\t0\n9\t1\n"


@pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")
def test_checksum_with_hipcc(installed, tmp_path):
    program = tmp_path / "checksum"
    run("hipcc", "-x", "hip", "--offload-arch=gfx90a", "-O1", "-o", program,
        installed.prefix / CHECKSUM,
        *installed.flags("--cflags", "--libs"))
    assert b"amdgcn-amd-amdhsa--gfx90a" in program.read_bytes()
    assert b"checksum IN OUT" in installed.run(program, status=2, env=installed.loader).stderr


def test_python(installed, tmp_path):
    [package] = installed.prefix.glob("lib/python3*/*-packages/emberq")
    installed.run("emberq", "push", "to-python", "hello")
    installed.run(sys.executable, "-c", PYTHON_PROGRAM, cwd=tmp_path,
                  env={"PYTHONPATH": str(package.parent)})
    assert installed.run("emberq", "pop", "from-python", "--all").stdout.decode().splitlines() == [
        "HELLO", str(installed.prefix / "include")]


def test_the_whole_python_package_is_installed(installed):
    [package] = installed.prefix.glob("lib/python3*/*-packages/emberq")
    [extension] = package.glob("_native.*so")
    assert sources_under(package) == sources_under(ROOT / "libq/python/emberq") | {extension.name}


def test_man_pages_and_completions_are_where_their_readers_look(installed):
    share = installed.prefix / "share"
    for section, name in ((1, "emberq"), (3, "emberq_ack"), (7, "emberq"), (8, "emberqd")):
        assert name in run("man", "-M", share / "man", section, name).split("NAME")[1][:200]
    for pattern in ("bash-completion/completions/emberq", "zsh/*/_emberq",
                    "fish/vendor_completions.d/emberq.fish"):
        assert list(share.glob(pattern))


def test_only_the_bridge_needs_libnats(debs, installed):
    if not (installed.prefix / "bin" / "emberq-bridge").exists():
        assert not (BUILD / "bin" / "emberq-bridge").exists()
        pytest.skip("built without libnats")
    assert "libnats" not in run("dpkg-deb", "--field", debs["emberq"], "Depends", "Recommends")
    assert "libnats" in run("dpkg-deb", "--field", debs["emberq-bridge"], "Depends")
    assert "emberq-bridge@.service" in run("dpkg-deb", "--contents", debs["emberq-bridge"])
    assert b"nats" in installed.run("emberq", "bridge", "--help").stdout.lower()


@pytest.mark.skipif(not shutil.which("lintian"), reason="lintian is not installed")
def test_lintian_finds_nothing(debs):
    run("lintian", "--fail-on", "error,warning", *debs.values())


def test_units_name_the_installed_programs(from_git):
    services = list(from_git.prefix.rglob("*.service"))
    assert len(services) >= 2
    for service in services:
        assert f"ExecStart={from_git.prefix}/bin/emberq" in service.read_text()


def test_uninstall_removes_all_and_only_what_was_installed(tmp_path):
    stage = tmp_path / "a stage"
    where = (f"DESTDIR={stage}", "PREFIX=/opt/emberq", "LDCONFIG=false")
    make("install", *where, umask=0o077)
    make("install", *where)
    assert all(path.exists() and path.stat().st_mode & 0o004 for path in stage.rglob("*"))
    assert "prefix=/opt/emberq\n" in (stage / "opt/emberq/lib/pkgconfig/emberq.pc").read_text()
    run("grep", "-rlF", stage, stage, status=1)

    (stage / "opt/emberq/share/man/man3/other.3").touch()
    run(sys.executable, "-m", "compileall", "-q", stage / "opt/emberq/lib")
    make("uninstall", *where)
    assert files_under(stage) == {"opt/emberq/share/man/man3/other.3"}
    assert list((stage / "opt/emberq").rglob("*emberq*")) == []


def test_without_lowdown_the_rest_is_installed(tmp_path):
    said = make("install", "LOWDOWN=", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert "No man pages were installed: they need lowdown" in said
    assert (tmp_path / "usr/bin/emberq").exists() and not (tmp_path / "usr/share/man").exists()


def test_without_pythons_headers_the_rest_is_installed(tmp_path):
    said = make("install", "PYTHON_EXTENSION=", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert "The Python package was not installed: it needs Python's headers" in said
    assert (tmp_path / "usr/bin/emberq").exists() and not list(tmp_path.glob("usr/lib/python*"))


def test_a_relative_prefix_is_refused(tmp_path):
    assert "absolute path" in make("install", f"DESTDIR={tmp_path}/", "PREFIX=~/.local", status=2)
    assert files_under(tmp_path) == set()
