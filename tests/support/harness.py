"""A private daemon for each test, and ways to run programs against it."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EMBERQ_BUILD", ROOT / "build"))
EMBERQ = BUILD / "bin" / "emberq"
EMBERQD = BUILD / "bin" / "emberqd"
TOOLS = Path(os.environ.get("EMBERQ_TOOLS", BUILD / "tools"))
LINK_EMBERQ = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lemberq"]

# How long anything may take before the test calls it hung.
PATIENCE = 60


def find_tool(name):
    """A program that is installed, or that `make setup` has unpacked; or else None."""
    path = f"{os.environ['PATH']}:/usr/sbin:{TOOLS}/usr/bin:{TOOLS}/usr/sbin"
    return shutil.which(name, path=path)


def is_asleep(process):
    return "State:\tS" in Path(f"/proc/{process.pid}/status").read_text()


def wait_until(condition, what="the condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


class Daemon:
    """An emberqd with a folder of its own. `close` ends every process started through it."""

    def __init__(self, build=BUILD):
        self.bin = build / "bin"
        self.home = Path(tempfile.mkdtemp(prefix="emberq-test-", dir="/dev/shm"))
        self.home.chmod(0o755)
        self.dir = self.home / "run"
        self.log = self.home / "log"
        self.env = dict(os.environ, EMBERQ_DIR=str(self.dir),
                        PATH=f"{self.bin}:{os.environ['PATH']}")
        self.process = None
        self.children = []

    def start(self, *options, program=None, env=None):
        """Starts the daemon and returns once it serves."""
        with self.log.open("ab") as log:
            self.process = self.spawn(program or self.bin / "emberqd", *options, stderr=log,
                                      env=env)
        pid_file = self.dir / "pid"

        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return pid_file.exists() and pid_file.read_text() == f"{self.process.pid}\n"

        wait_until(ready, "the daemon to start")
        return self

    def stop(self, how=signal.SIGTERM):
        """Ends the daemon and returns its exit status."""
        self.process.send_signal(how)
        status = self.process.wait(PATIENCE)
        self.process = None
        return status

    def spawn(self, *command, env=None, **options):
        """Starts a program that talks to this daemon."""
        options.setdefault("stdin", subprocess.DEVNULL)
        child = subprocess.Popen([str(word) for word in command],
                                 env={**self.env, **(env or {})}, **options)
        self.children.append(child)
        return child

    def run(self, *command, input=b"", status=0, env=None, **options):
        """Runs a program to its end and checks its exit status, unless that is None."""
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        if "stdin" not in options:
            options["input"] = input
        result = subprocess.run([str(word) for word in command], timeout=PATIENCE,
                                env={**self.env, **(env or {})}, **options)
        assert status in (None, result.returncode), (result.returncode, result.stderr)
        return result

    def emberq(self, *arguments, **options):
        return self.run(self.bin / "emberq", *arguments, **options)

    def stat(self, queue):
        return json.loads(self.emberq("stat", queue, "--json").stdout)

    def close(self):
        try:
            if self.process:
                self.process.send_signal(signal.SIGCONT)
                assert self.stop() == 0, self.log.read_text()
        finally:
            for child in self.children:
                child.kill()
                child.wait()
            shutil.rmtree(self.home)
