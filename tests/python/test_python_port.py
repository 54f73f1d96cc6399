"""Ports from Python. A runtime cannot be unloaded, so each test has a process of its own."""

import ctypes.util
import os
import shutil
import sys
from pathlib import Path

import pytest

from python import binding
from support.harness import BUILD, ROOT

pytestmark = pytest.mark.plain_only

PRELUDE = """
import ctypes, sys, numpy, pytest, emberq
runtime, *others = map(ctypes.CDLL, sys.argv[1:])
def variable(name):
    return ctypes.c_int.in_dll(runtime, name)
"""


@pytest.fixture
def with_libraries(daemon, tmp_path):
    def run(names, script, **options):
        copies = [shutil.copy(BUILD / "tests" / "python" / "stand-in.so", tmp_path / name)
                  for name in names.split()]
        return daemon.run(sys.executable, "-c", PRELUDE + script, *copies, env=binding.ENV,
                          **options)
    return run


@pytest.fixture
def with_no_gpu(with_libraries):
    """Under this name, the stand-in is only a library of kernels."""
    return lambda script, **options: with_libraries("kernels.so", script, **options)


CUDA = ["libcuda.so.1", "libcuda.so.1 libcudart-1a2b3c.so.12"]


@pytest.fixture(params=["libamdhip64.so.6", *CUDA])
def with_runtime(request, with_libraries):
    return lambda script: with_libraries(request.param, script)


def test_a_kernel_pops_and_pushes_through_ports(daemon, with_runtime):
    with_runtime("""
with emberq.Queue("in") as source:
    source.push_records(numpy.arange(3000, dtype="u4"))
    source.seal()
with emberq.Port("in", "pop", prefetch=100) as pop, emberq.Port("out", "push", device=1) as push:
    assert (variable("allocated_on").value, variable("current_device").value) == (1, 0)
    assert push.argument.size == 1 and push.argument.tobytes() == bytes(push)
    assert runtime.run_doubling(bytes(pop), bytes(push)) == 0
assert variable("outstanding").value == 0
with pytest.raises(ValueError, match="closed"):
    bytes(push)

with emberq.Port("idle", emberq.POP) as pop, emberq.Port("out", "push") as push:
    pop.stop()
    assert runtime.run_doubling(bytes(pop), bytes(push)) == 0
""")
    output = daemon.emberq("pop", "out", "--all", "--format", "raw").stdout
    assert sorted(memoryview(output).cast("I")) == list(range(0, 6000, 2))


def test_a_port_seals_its_queue_and_can_poll_busily(with_libraries):
    with_libraries("libamdhip64.so.6", """
source, results = emberq.Queue("in"), emberq.Queue("out")
source.push_records(numpy.arange(1, dtype="u4") + 21)
with emberq.Port("in", "pop", busy_poll=True) as pop, emberq.Port("out", "push") as push:
    pop.seal()
    push.seal()
    with pytest.raises(BrokenPipeError):
        results.push(b"late")
    assert runtime.run_doubling(bytes(pop), bytes(push)) == 0
    assert (runtime.polls_busily(bytes(pop)), runtime.polls_busily(bytes(push))) == (1, 0)
assert list(results) == [(42).to_bytes(4, "little")]
with pytest.raises(ValueError, match="closed"):
    push.seal()
""")


def test_closing_a_push_port_reads_what_was_pushed_or_else_the_whole_ring(with_runtime):
    with_runtime("""
import resource
def pages_that_closing_reads(call_to_fail_at):
    tasks, out = f"in{call_to_fail_at}", f"out{call_to_fail_at}"
    with emberq.Queue(tasks) as source:
        source.push_records(numpy.arange(32, dtype="u4"))
        source.seal()
    results = emberq.Queue(out)
    with emberq.Port(tasks, "pop") as pop, emberq.Port(out, "push", ring_size=32 << 20) as push:
        assert runtime.run_doubling(bytes(pop), bytes(push)) == 0
        push.seal()
        variable("calls_to_fail_at").value = call_to_fail_at
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        push.close()
        pages = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before
    assert len(list(results)) == 32 and variable("outstanding").value == 0
    return pages
assert pages_that_closing_reads(0) * 10 < min(map(pages_that_closing_reads, (1, 2, 3)))
""")


def test_a_host_port_needs_no_gpu(with_no_gpu):
    with_no_gpu("""
source, results = emberq.Queue("in"), emberq.Queue("out")
source.push_records(numpy.arange(3000, dtype="u4"))
source.seal()
with emberq.Port("in", "pop", runtime="host") as pop, \\
        emberq.Port("out", "push", runtime="host", device=0) as push:
    assert runtime.run_doubling(bytes(pop), bytes(push)) == 0
    push.seal()
assert sorted(int.from_bytes(result, "little") for result in results) == list(range(0, 6000, 2))
with pytest.raises(OSError, match="only device 0"):
    emberq.Port("q", "push", runtime="host", device=1)
with pytest.raises(ValueError, match="runtime"):
    emberq.Port("q", "push", runtime="cpu")
with pytest.raises(TypeError, match="name"):
    emberq.Port(None, "push", runtime="host")
""")


def test_the_host_back_end_knows_a_host_ports_ring_as_host_memory(with_no_gpu):
    result = with_no_gpu("""
sys.exit(runtime.run_modifying(bytes(emberq.Port("q", "push", runtime="host"))))
""", status=None)
    assert result.returncode and b"read-modify-write" in result.stderr


@pytest.mark.parametrize("library, how", [("kernels.so", "'host'"), ("libcuda.so.1", "None")])
def test_a_log_port_is_named_by_its_caller_or_by_the_environment(daemon, with_libraries, library,
                                                                 how):
    with_libraries(library, f"""
import os
os.environ["EMBERQ_LOG"] = "inherited"
for name, direction in ("named", emberq.LOG), (None, "log"):
    with emberq.Port(name, direction, runtime={how}) as log:
        assert log.name == (name or "inherited") and runtime.run_greeting(bytes(log)) == 0
        with pytest.raises(ValueError, match="no stream"):
            log.seal()
assert variable("outstanding").value == 0
""")
    for name in "named", "inherited":
        assert daemon.emberq("log", name).stdout.count(b"hello from C") == 2


def test_a_log_with_no_name_is_off_and_needs_neither_daemon_nor_gpu(daemon, with_no_gpu):
    daemon.stop()
    with_no_gpu("""
import os
os.environ.pop("EMBERQ_LOG", None)
with emberq.Port(None, emberq.LOG) as log:
    assert log.name is None and not any(bytes(log)) and runtime.run_greeting(bytes(log)) == 0
    log.stop()
    log.finish()
""")


def test_any_call_can_interrupt_any_other_at_any_instruction(with_no_gpu):
    """A trace function runs wherever a signal handler, a finalizer or another thread could."""
    with_no_gpu("""
import contextlib, itertools
from emberq._library import lib
live = set()
def watch(name):
    real = getattr(lib, name)
    def watched(pointer):
        assert pointer.value in live, f"{name} of a freed port"
        if name == "emberq_port_close":
            live.remove(pointer.value)
        return real(pointer)
    setattr(lib, name, watched)
for name in "gpu", "seal", "stop", "finish", "close":
    watch(f"emberq_port_{name}")

def attempt(call, port):
    with contextlib.suppress(ValueError):
        call(port)

def is_interrupted(first, second, at):
    port = emberq.Port(None, "log")
    live.add(port._handle._pointer.value)
    steps = itertools.count()
    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if frame.f_code.co_filename.endswith("_port.py") and next(steps) == at:
            attempt(second, port)
        return trace
    sys.settrace(trace)
    attempt(first, port)
    sys.settrace(None)
    interrupted = next(steps) > at
    if not (interrupted and emberq.Port.close in (first, second)):
        port.close()
    assert not live, (first, second, at)
    return interrupted

calls = bytes, emberq.Port.seal, emberq.Port.stop, emberq.Port.finish, emberq.Port.close
for first, second in itertools.product(calls, calls):
    assert next(at for at in itertools.count() if not is_interrupted(first, second, at)) > 5
""")


SIGNALLED = """
import itertools, os, signal
def with_a_signal_in_each_call_of_the_runtime(handler):
    signal.signal(signal.SIGUSR1, handler)
    for direction in "push", "pop":
        for at in itertools.count(1):
            variable("calls_to_signal_at").value = at
            yield lambda: emberq.Port("q", direction, ring_size=1 << 16)
            if variable("calls_to_signal_at").value > 0:
                break
        assert at > 8
"""


def test_ctrl_c_in_any_call_of_the_runtime_is_raised_and_leaks_nothing(with_runtime):
    with_runtime(SIGNALLED + """
for open_port in with_a_signal_in_each_call_of_the_runtime(signal.default_int_handler):
    try:
        open_port().close()
        assert variable("calls_to_signal_at").value > 0
    except KeyboardInterrupt:
        pass
    assert variable("outstanding").value == 0 and len(emberq.Queue("q").stat().clients) == 1
""")


def test_a_handler_can_fork_in_any_call_of_the_runtime(with_libraries):
    with_libraries("libcuda.so.1", SIGNALLED + """
parent, statuses = os.getpid(), []
def fork(*_):
    if child := os.fork():
        statuses.append(os.waitpid(child, 0)[1])
for open_port in with_a_signal_in_each_call_of_the_runtime(fork):
    open_port().close()
    if os.getpid() != parent:
        os._exit(0)
assert set(statuses) == {0}
""")


def test_a_close_that_is_interrupted_at_any_instruction_can_be_repeated(with_no_gpu):
    with_no_gpu("""
import contextlib, itertools
q = emberq.Queue("q")
for at in itertools.count():
    port, steps = emberq.Port("q", "push", runtime="host", ring_size=4096), itertools.count()
    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if frame.f_code.co_filename.endswith("_port.py") and next(steps) == at:
            raise KeyboardInterrupt
        return trace
    with contextlib.suppress(KeyboardInterrupt):
        sys.settrace(trace)
        port.close()
    sys.settrace(None)
    port.close()
    assert len(q.stat().clients) == 1, at
    if next(steps) <= at:
        break
assert at > 5
""")


def test_a_runtime_that_lacks_a_call_is_named(daemon, tmp_path):
    library = shutil.copy(BUILD / "lib" / "libemberq.so", tmp_path / "libcuda.so.1")
    assert "undefined symbol: cu" in open_port_after(daemon, f"ctypes.CDLL('{library}')")


def test_threads_can_finish_and_close_one_port_at_once(with_no_gpu):
    with_no_gpu("""
import threading
from concurrent.futures import ThreadPoolExecutor
calls = ["finish", "finish", "stop", "close", "close"]
start = threading.Barrier(len(calls))
def call(port, name):
    start.wait()
    getattr(port, name)()
with ThreadPoolExecutor(len(calls)) as pool:
    for _ in range(50):
        port = emberq.Port("q", "pop", runtime="host", ring_size=1 << 16)
        list(pool.map(call, [port] * len(calls), calls))
        assert len(emberq.Queue("q").stat().clients) == 1
""")


def test_a_forked_child_can_do_a_port_no_harm(with_no_gpu):
    with_no_gpu("""
import os
source, results = emberq.Queue("in"), emberq.Queue("out")
ports = [emberq.Port(name, direction, runtime="host")
         for name, direction in [("in", "pop"), ("out", "push"), ("log", "log")]]
if os.fork() == 0:
    for port in ports:
        with pytest.raises(OSError, match="fork"):
            bytes(port)
        with pytest.raises((OSError, ValueError)):
            port.seal()
        port.stop()
        port.finish()
        port.close()
    os._exit(0)
assert os.wait()[1] == 0
source.push(bytes([21, 0, 0, 0]))
source.seal()
assert runtime.run_doubling(bytes(ports[0]), bytes(ports[1])) == 0
assert results.pop(timeout=0) == bytes([42, 0, 0, 0])
""")


def test_a_library_that_lacks_a_call_is_named(daemon):
    error = daemon.run(sys.executable, "-c", "import emberq", status=1,
                       env={**binding.ENV, "EMBERQ_LIBRARY": "libm.so.6"}).stderr
    assert b"ImportError: libm.so.6 is older than this package" in error


def test_a_failure_at_any_call_is_reported_and_leaks_nothing(with_runtime):
    with_runtime("""
for call in range(1, 9):
    variable("calls_to_fail_at").value = call
    with pytest.raises(OSError, match="the stand-in said no"):
        emberq.Port("q", emberq.PUSH)
    assert variable("outstanding").value == 0, call
with pytest.raises(OSError, match="the stand-in said no"):
    emberq.Port("q", emberq.PUSH, device=2)
with pytest.raises(ValueError, match="direction"):
    emberq.Port("q", "sideways")
variable("calls_to_fail_at").value = 9
emberq.Port("q", emberq.PUSH).close()
""")


@pytest.mark.parametrize("libraries", CUDA)
def test_a_port_makes_no_cuda_context_on_another_device(with_libraries, libraries):
    with_libraries(libraries, """
emberq.Port("q", emberq.PUSH, device=1).close()
used = {ctypes.c_int.in_dll(library, "contexts").value for library in (runtime, *others)}
assert used - {0} == {1 << 1}, used
""")


def test_the_compiler_options_change_with_the_headers(daemon, tmp_path):
    """CuPy finds a cached kernel by its source and its options, and reads no header."""
    headers = shutil.copytree(ROOT / "libq" / "include", tmp_path / "include")
    library = shutil.copy((BUILD / "lib" / "libemberq.so").resolve(), tmp_path)

    def options():
        return daemon.run(sys.executable, "-c", "import emberq; print(*emberq.compiler_options())",
                          env={**binding.ENV, "EMBERQ_LIBRARY": library}).stdout.decode()

    before = options()
    assert before.startswith(f"-I{headers} ") and before == options()
    assert binding.load().__version__.replace(".", "_") in before
    with (headers / "emberq" / "detail" / "push.h").open("a") as header:
        header.write("\n")
    assert options() != before
    assert "options=emberq.compiler_options()" in (ROOT / "docs/examples/squares.py").read_text()


def open_port_after(daemon, statement):
    script = f"import ctypes, emberq; {statement}; emberq.Port('q', emberq.PUSH)"
    return daemon.run(sys.executable, "-c", script, env=binding.ENV, status=1).stderr.decode()


def test_with_no_runtime_it_says_so(daemon):
    assert "has loaded no HIP or CUDA runtime" in open_port_after(daemon, "pass")


@pytest.mark.parametrize("library", [ctypes.util.find_library("amdhip64"),
                                     *map(str, Path("/usr/local/cuda/lib64").glob("libcudart.so"))])
def test_a_real_runtime_with_no_device_gives_its_own_reason(daemon, library):
    if not library or os.path.exists("/dev/kfd") or os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs a GPU runtime and no GPU")
    complaint = open_port_after(daemon, f"ctypes.CDLL({library!r})")
    assert "no usable GPU" in complaint and "undefined symbol" not in complaint
