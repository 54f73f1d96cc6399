"""Installing with pip, and using what it installed with the sources gone and no other program near.

The product is compiled twice: by pip from a git URL, and by `make wheel` in an unpacked sdist.
"""

import base64
import csv
import hashlib
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from install.tools import INCLUDE, files_under, make, run, snapshot, sources_under
from support.harness import BUILD, PATIENCE, ROOT

pytestmark = pytest.mark.plain_only

PIP_INSTALL = "-m", "pip", "--isolated", "install", "--no-index", "--no-cache-dir"
PACKAGE = ROOT / "libq" / "python" / "emberq"

# None of these may spoil the wheel, or keep it from being built.
UNHELPFUL = {"BUILD": "x86_64-conda-linux-gnu", "CFLAGS": "-O0 -g", "SANITIZE": "address",
             "LDFLAGS": "-Wl,--enable-new-dtags,-rpath,/on/the/builder"}

# From the command through the kernel to Python, and from Python to the command.
EXCHANGE = """
import subprocess, sys, emberq

with emberq.daemon():
    kernel = subprocess.Popen([sys.argv[1], "in", "out"])
    subprocess.run(["emberq", "push", "in", "123456789", "--seal"], check=True)
    with emberq.Queue("out") as out, emberq.Queue("shown") as shown:
        for message in out:
            shown.push(message.upper())
    subprocess.run(["emberq", "pop", "shown", "--all"], check=True)
    sys.exit(kernel.wait())
"""

# What the script and its daemon have loaded, and where the package finds the rest.
SURVEY = r"""
import pathlib, re, emberq

with emberq.daemon() as folder:
    daemon = pathlib.Path(folder, "pid").read_text().strip()
    maps = "".join(pathlib.Path(f"/proc/{pid}/maps").read_text() for pid in ("self", daemon))
print(emberq.include_dir(), *set(re.findall(r"/.*/(?:emberqd|lib(?:emberq|uv|cjson)\.so.*)", maps)),
      sep="\n")
"""


def alone(*command, **env):
    """The lines of its output. It gets no other environment, and no PATH unless one is given."""
    settings = [f"{name}={value}" for name, value in {"PATH": "/nonexistent", **env}.items()]
    done = subprocess.run(["env", "-i", *settings, *command], cwd="/", timeout=PATIENCE,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()


def own_files(prefix, lib="lib"):
    """What SURVEY should print."""
    return {str(prefix / name) for name in ("include", "bin/emberqd", f"{lib}/libemberq.so.0",
                                            f"{lib}/emberq/libuv.so.1",
                                            f"{lib}/emberq/libcjson.so.1")}


def new_venv(folder):
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin" / "python"


def build_kernel(folder, lib):
    """Against the installation alone."""
    source = shutil.copy(ROOT / "docs" / "examples" / "checksum.c", folder)
    flags = run("pkg-config", "--cflags", "--libs", "emberq",
                env={"PKG_CONFIG_LIBDIR": str(lib / "pkgconfig")})
    run("sh", "-c", f'cc -o checksum "$0" {flags}', source, cwd=folder)
    return folder / "checksum"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    work = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-Bc", "import emberq_build; emberq_build.build_sdist('.')", cwd=work,
        env={"PYTHONPATH": str(PACKAGE.parent)})
    [first] = work.glob("*.tar.gz")
    run("tar", "-xf", first, cwd=work)
    [source] = work.glob("*/")
    run("make", "-C", source, "wheel", f"PYTHON={sys.executable}", env=UNHELPFUL)
    [wheel], [sdist] = ([file.rename(work / file.name) for file in source.glob(f"build/dist/{end}")]
                        for end in ("*.whl", "*.tar.gz"))
    shutil.rmtree(source)
    return SimpleNamespace(wheel=wheel, sdist=sdist)


@pytest.fixture(scope="module")
def from_wheel(dist, tmp_path_factory):
    venv = tmp_path_factory.mktemp("wheel") / "venv"
    run(new_venv(venv), *PIP_INSTALL, dist.wheel)
    return venv


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    origin, work = tmp_path_factory.mktemp("origin"), tmp_path_factory.mktemp("git")
    venv, scratch = work / "a venv", work / "a scratch folder"
    scratch.mkdir()
    run(new_venv(venv), *PIP_INSTALL, f"git+{snapshot(origin)}#subdirectory=libq/python",
        env={**UNHELPFUL, "MAKEFLAGS": "-n -- BUILD=/nonexistent", "TMPDIR": str(scratch)})
    shutil.rmtree(origin)
    assert list(scratch.iterdir()) == []
    return venv


@pytest.fixture(params=["from_wheel", "from_git"])
def venv(request):
    return request.getfixturevalue(request.param)


def test_the_command_a_kernel_and_python_exchange_messages(venv, tmp_path):
    kernel = build_kernel(tmp_path, venv / "lib")
    assert alone("python", "-c", EXCHANGE, kernel, PATH=venv / "bin") == ["CBF43926 123456789"]


def test_the_libraries_inside_go_before_the_loaders(venv):
    system = Path(run("cc", "-print-file-name=libuv.so").strip()).parent
    assert set(alone(venv / "bin/python", "-c", SURVEY, LD_LIBRARY_PATH=system)) == own_files(venv)


def test_the_command_works_through_a_link_and_explains_the_bridge(from_wheel, tmp_path):
    (tmp_path / "emberq").symlink_to(from_wheel / "bin" / "emberq")
    assert alone("emberq", "run", "--", "/bin/sh", "-c", "emberq push q hi && emberq pop q",
                 PATH=tmp_path) == ["hi"]
    assert "pip installs none" in run(tmp_path / "emberq", "bridge", "out", status=1)


@pytest.mark.parametrize("scheme", ["user", "prefix", "target"])
def test_it_works_wherever_pip_puts_it(dist, scheme, tmp_path):
    """Each lies within the prefix of another emberq."""
    home = tmp_path / "lib" / "home"
    shutil.copytree(BUILD / "lib", home.parent)
    run(sys.executable, *PIP_INSTALL, "--ignore-installed", "--break-system-packages", dist.wheel,
        "--user" if scheme == "user" else f"--{scheme}={home}", env={"PYTHONUSERBASE": str(home)})
    [prefix] = [program.parents[1] for program in home.rglob("emberqd")]
    [site] = [module.parents[1] for module in home.rglob("emberq/__init__.py")]
    lib = "emberq.libs" if scheme == "target" else "lib"
    assert set(alone(sys.executable, "-c", SURVEY, PYTHONPATH=site)) == own_files(prefix, lib)
    assert alone(sys.executable, "-c", EXCHANGE, build_kernel(tmp_path, prefix / lib),
                 PYTHONPATH=site) == ["CBF43926 123456789"]


def test_beside_release_0_1_0_and_with_its_daemon(from_wheel, make_daemon):
    old = BUILD / "released"
    if "commit" not in make("-s", "--eval=has: ; @echo $(HAS_RELEASE)", "has"):
        pytest.skip("git has no release 0.1.0 here")
    make(f"-j{os.cpu_count()}", *(os.path.relpath(old / name, ROOT) for name in (
        "bin/emberq", "bin/emberqd", "lib/libemberq.so.0")))
    theirs = make_daemon().start(program=old / "bin" / "emberqd")
    beside = {"PATH": old / "bin", "LD_LIBRARY_PATH": old / "lib", "EMBERQ_DIR": theirs.dir}
    python = from_wheel / "bin" / "python"

    alone("emberq", "push", "q", "old", **beside)
    alone(python, "-c", "import emberq; q = emberq.Queue('q'); q.push(q.pop(0) + b' python')",
          **beside)
    assert alone(from_wheel / "bin" / "emberq", "pop", "q", **beside) == ["old python"]
    assert set(alone(python, "-c", SURVEY, **beside)) == own_files(from_wheel)


def test_the_headers_are_its_own_with_another_library_mapped(from_wheel):
    """In both orders, since either may then lie lower in memory."""
    other = BUILD / "lib" / "libemberq.so.0"
    for order in "ctypes.CDLL(other); import emberq", "import emberq; ctypes.CDLL(other)":
        script = f"import ctypes; other = '{other}'; {order}; print(emberq.include_dir())"
        assert alone(from_wheel / "bin/python", "-c", script) == [str(from_wheel / "include")]
    assert alone(from_wheel / "bin/python", "-c", "import emberq; print(emberq.include_dir())",
                 EMBERQ_LIBRARY=other) == [str(INCLUDE)]


def test_the_wheel_is_complete_and_has_no_trace_of_its_builder(dist, tmp_path):
    with zipfile.ZipFile(dist.wheel) as wheel:
        wheel.extractall(tmp_path)
    [info], [data] = tmp_path.glob("*.dist-info"), tmp_path.glob("*.data")
    assert files_under(data / "data/include") == files_under(INCLUDE)
    [extension] = tmp_path.glob("emberq/_native.*so")
    assert files_under(tmp_path / "emberq") == sources_under(PACKAGE) | {extension.name}
    assert ("-cp39-abi3-" in dist.wheel.name) == (extension.name == "_native.abi3.so")
    assert files_under(info / "licenses") == {"LICENSE", "cJSON", "libuv"}
    assert f"emberq {info.stem.split('-')[1]}\n" == run(BUILD / "bin" / "emberq", "--version")

    record = {name: digest for name, digest, _ in csv.reader((info / "RECORD").open())}
    assert set(record) == files_under(tmp_path)
    for name in filter(record.get, record):
        content = (tmp_path / name).read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode()
        assert f"{record[name]}=" == f"sha256={digest}"
        assert b"/on/the/builder" not in content
        if content.startswith(b"\x7fELF"):
            elf = run("readelf", "--sections", "--dynamic", tmp_path / name)
            assert not re.search(r"\.symtab|\.debug_|libasan|path: \[(.*:)?[^$]", elf), name


def test_uninstalling_leaves_nothing(dist, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    before = files_under(tmp_path)
    pip = sys.executable, "-m", "pip", "--python", tmp_path / "bin" / "python"
    run(*pip, *PIP_INSTALL[2:], dist.wheel)
    alone(tmp_path / "bin" / "python", "-c", SURVEY)
    run(*pip, "uninstall", "--yes", "emberq")
    assert files_under(tmp_path) == before and list(tmp_path.rglob("*emberq*")) == []


@pytest.mark.parametrize("env, need, package", [
    ({"PATH": "/nonexistent"}, "GNU make", "make"),
    ({"CC": "no-such-cc"}, "a C compiler that works", "gcc libc6-dev"),
    ({"UV_LIBS": "-lno-uv", "CJSON_LIBS": "-lno-cjson"}, "libuv and cJSON 1.7.13 or later",
     "libuv1-dev libcjson-dev")], ids=["make", "compiler", "libraries"])
def test_pip_is_told_what_the_sdist_lacks(dist, from_wheel, env, need, package):
    said = run(from_wheel / "bin/python", *PIP_INSTALL, "--force-reinstall", dist.sdist, env=env,
               status=1)
    assert f"Building emberq needs {need}." in said and f"apt-get install {package}\n" in said
    assert "Traceback" not in said


def test_a_python_without_headers_is_told_so(tmp_path):
    (tmp_path / sys.platlibdir).symlink_to(Path(sys.base_prefix, sys.platlibdir))
    (tmp_path / "bin").mkdir()
    python = shutil.copy(sys.executable, tmp_path / "bin")
    said = run(python, "-Bm", "emberq_build", tmp_path, status=1,
               env={"PYTHONPATH": str(PACKAGE.parent)})
    assert said.startswith("Building emberq needs this Python's headers.")


def test_an_editable_install_runs_from_the_checkout_and_litters_only_build(tmp_path):
    """The checkout gets today's objects, so this compiles next to nothing."""
    source, venv = tmp_path / "source", tmp_path / "venv"
    (source / "build" / "obj").mkdir(parents=True)
    snapshot(source)
    run("cp", "-Rp", "--parents", "flags", "obj/client", "obj/daemon", "obj/libq", source / "build",
        cwd=BUILD)
    shutil.rmtree(source / ".git")
    before = sources_under(source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", venv / "bin" / "python", *PIP_INSTALL[2:],
        "--editable", source / "libq" / "python")
    assert {name.split("/")[0] for name in sources_under(source) - before} == {"build"}
    assert alone("emberq", "run", "--", "python", "-c", "import emberq; print(emberq.__file__)",
                 PATH=venv / "bin") == [str(source / "libq/python/emberq/__init__.py")]
