"""The GPU kit, packed from the host back end's builds and unpacked somewhere else."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from install.tools import make
from support.harness import PATIENCE, wait_until

pytestmark = pytest.mark.plain_only


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "kit.tar.gz"
    make("gpu-kit-archive", "HIPCC=", "NVCC=", f"KIT={path}")
    return path


class Kit:
    def __init__(self, archive, folder):
        folder.mkdir()
        subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
        self.home = folder / "emberq-gpu-kit"
        self.report = folder / "emberq-gpu-report.txt"
        self.put("libq/find-gpu", "")

    def put(self, path, script):
        (self.home / path).write_text(f"#!/bin/bash\n{script}\n")
        (self.home / path).chmod(0o755)

    def append(self, path, line):
        with (self.home / path).open("a") as file:
            print(line, file=file)

    def add_part(self, name, script):
        self.put(f"build/{name}", script)
        self.append("build/gpu-parts", f"{name} test {name}")

    def start(self, *arguments, **env):
        return subprocess.Popen([self.home / "run", *arguments], cwd=self.home.parent, text=True,
                                env={"PATH": "/usr/bin:/bin", **env}, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, start_new_session=True)

    def run(self, *arguments, status=0, **env):
        process = self.start(*arguments, **env)
        output = process.communicate(timeout=PATIENCE)[0]
        assert process.returncode == status, output
        return output


@pytest.fixture
def kit(archive, tmp_path):
    return Kit(archive, tmp_path / "a folder")


def test_one_command_gives_one_report(kit):
    output = kit.run("--on", "host", "--quick", "primitives", "checksum", "search", "bfs", "lookup",
                     "bench")
    report = kit.report.read_text()
    assert output == f"{report}The report is in {kit.report.name}.\n"
    for fact in (r"version: emberq \d", r"commit: \w", "system: .*Linux", r"processor: .*\d thr",
                 "primitives: passed", "All .* lines came back", "search found the same",
                 "bfs found the same", "lookup found the same"):
        assert re.search(f"^{fact}", report, re.M), fact
    assert json.loads(re.search(r"^{$.*^}$", report, re.S | re.M)[0])["gpu"] is False
    assert report.endswith("Verdict: PASSED on the host back end, which is NOT A GPU "
                           "(6 passed, 0 failed, 0 skipped).\n")


@pytest.mark.parametrize("forced, whose", [("", "the machine's"), ("1", "the kit's")])
def test_it_loads_the_libraries_that_it_carries(kit, tmp_path, forced, whose):
    output = kit.run("--on", "host", "search", EMBERQ_KIT_LIBC=forced, LD_DEBUG="libs",
                     LD_DEBUG_OUTPUT=str(tmp_path / "loader"))
    assert f"C library: {whose}" in output
    loaded = {path for log in tmp_path.glob("loader.*")
              for path in re.findall("calling init: (.*)", log.read_text())}
    assert {str(Path(path).parent) for path in loaded if re.search("libuv|libcjson", path)} == {
        str(kit.home / "lib")}
    assert (str(kit.home / "libc" / "libc.so.6") in loaded) == bool(forced)


def test_each_library_comes_with_its_licence(kit):
    sources = (kit.home / "licences" / "SOURCES").read_text()
    packages = dict(re.findall(r"^(\S+): (\S+), from \S+ \S+$", sources, re.M))
    assert set(packages) == {f"{folder}/{path.name}" for folder in ("lib", "libc")
                             for path in (kit.home / folder).iterdir()}
    assert any("cmocka" in name for name in packages)
    for name in ["emberq", *packages.values()]:
        assert (kit.home / "licences" / name).stat().st_size > 0


def test_a_recipe_is_skipped_without_its_package_and_else_gets_the_kits_emberq(kit):
    output = kit.run("--on", "host", "python", status=3, TRITON_PYTHON="false",
                     TORCH_PYTHON="no-such-python")
    assert "python-triton: skipped: false has no triton; set TRITON_PYTHON" in output
    assert "NOT RUN (0 passed, 0 failed, 3 skipped)" in output

    for tool in "ninja", "c++":
        kit.put(tool, "")
    kit.put("python", f'[ "$1" = -c ] || exec {sys.executable} "$@"')
    (kit.home / "docs/examples/outliers.py").write_text(f"""
import emberq, os, sys
assert emberq.include_dir() == {str(kit.home / "libq/include")!r}
assert os.path.exists(emberq.__path__[0] + "/triton/__init__.py")
with emberq.Queue(sys.argv[1]) as queue:
    queue.push(os.environb[b"ANSWER"])
    print(queue.pop().decode())""")
    for status, answer in (0, "Outliers on cpu: 900, 900 right"), (1, "something else"):
        assert answer in kit.run("--on", "host", "python-torch", status=status, ANSWER=answer,
                                 TORCH_PYTHON=str(kit.home / "python"))


def add_hung_part(kit):
    """It ignores SIGTERM, and has a daemon that is stopped. Returns where it leaves its traces."""
    traces = kit.home / "traces"
    kit.add_part("hung", f"""
        . '{kit.home}/docs/examples/private-daemon.sh' "$EMBERQ_BUILD"
        trap '' TERM
        kill -STOP $!
        echo "stuck here"
        echo "$scratch $$ $!" >'{traces}'
        while :; do sleep 1; done""")
    check = kit.home / "tests" / "kit" / "check"
    check.write_text(check.read_text().replace("grace=5", "grace=1"))
    return traces


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def assert_cleaned_up(traces):
    folder, *pids = traces.read_text().split()
    assert not Path(folder).exists()
    wait_until(lambda: all(map(is_gone, pids)), "the part's processes to end")


def test_a_failure_and_a_hang_stop_nothing_else_and_leave_nothing(kit):
    traces = add_hung_part(kit)
    kit.add_part("broken", "exit 7")
    kit.add_part("sound", "true")
    output = kit.run("--on", "host", "--timeout", "6", "broken", "hung", "sound", status=1)
    assert "broken: FAILED with status 7" in output and "sound: passed" in output
    assert "stuck here\nhung: TIMED OUT after 6 s" in output
    assert re.search(r"Verdict: FAILED .*\(1 passed, 2 failed", kit.report.read_text())
    assert_cleaned_up(traces)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_a_report_and_nothing_else(kit, how):
    traces = add_hung_part(kit)
    process = kit.start("--on", "host", "hung")
    wait_until(lambda: traces.exists() and traces.read_text(), "the part to hang")
    os.killpg(process.pid, how)
    process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert kit.report.read_text().endswith("stuck here\nVerdict: INTERRUPTED.\n")
    assert_cleaned_up(traces)


@pytest.mark.skipif(Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists(),
                    reason="this machine has a GPU driver")
def test_without_a_gpu_it_says_so_and_does_not_pass(kit):
    assert re.search("No GPU was found.*--on host\nVerdict: NOT RUN", kit.run(status=3))


def test_it_says_when_it_has_nothing_for_this_vendor(kit):
    kit.put("libq/find-gpu", "echo cuda sm_90")
    assert "This kit has no cuda programs" in kit.run(status=3)


def test_it_says_when_the_hip_runtime_is_missing(kit, tmp_path):
    runtime = tmp_path / "libamdhip64.so.99"
    for arguments in (["-shared", f"-Wl,-soname,{runtime.name}", "-o", runtime],
                      ["-xnone", "-Wl,--no-as-needed", runtime, "-o", kit.home / "build/p-hip"]):
        subprocess.run(["cc", "-xc", "-", *arguments], input=b"int main() {}", check=True)
    kit.append("build/programs", "p-hip")
    kit.append("build/gpu-parts", "p test p")
    kit.append("ABOUT", "hip: gfx90a")
    kit.put("libq/find-gpu", "echo hip gfx90a")

    output = kit.run("p", status=3)
    assert "The HIP runtime is missing or cannot load" in output and runtime.name in output
    assert "PASSED on an AMD GPU" in kit.run("p", LD_LIBRARY_PATH=str(tmp_path))


@pytest.mark.parametrize("arguments, words", [
    (["quues"], " queues "), (["--timeout", "soon"], "seconds"),
    (["--timeout"], "seconds"), (["--on", "cpu"], "cuda, hip or host"), (["-x"], "no option -x"),
    (["--report", "/no/such/file"], "cannot write")])
def test_bad_usage_gets_one_line_and_keeps_the_last_report(kit, arguments, words):
    kit.report.write_text("the last")
    output = kit.run(*arguments, status=2)
    assert words in output and output.count("\n") == 1
    assert kit.report.read_text() == "the last"


def test_other_architectures_reuse_nothing(tmp_path):
    built = [tmp_path / name for name in ("a-cuda", "a-cuda.o", "a.o")]

    def survivors(archs):
        make("gpu-kit-forget", f"BUILD={tmp_path}", "HIPCC=", f"NVCC={shutil.which('true')}",
             f"CUDA_ARCHS={archs}")
        left = [path.name for path in built if path.exists()]
        for path in built:
            path.touch()
        return left

    survivors("sm_90")
    assert survivors("sm_90") == ["a-cuda", "a-cuda.o", "a.o"]
    assert survivors("sm_80 sm_90") == ["a.o"]
