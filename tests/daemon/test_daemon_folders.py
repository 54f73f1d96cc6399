"""Which folder the daemon and its clients use. The defaults are tried in private mounts."""

import os
import stat

import pytest

from clients import OWNER, STRANGER, Mounts, assert_says, needs_root
from support.harness import EMBERQ, EMBERQD, wait_until
from support.puppet import Puppet

RUNTIME = f"/run/user/{OWNER.uid}/emberq"
SHARED = f"/dev/shm/emberq-{OWNER.uid}"
SYSTEM = "/run/emberq"


@pytest.mark.parametrize("below", ["missing/parents/too/", "long" * 30, "/".join(["x" * 200] * 5),
                                   "with space %s\n"], ids=["missing", "long", "longer", "odd"])
def test_a_named_folder_is_made_and_reached(make_daemon, below):
    daemon = make_daemon()
    daemon.dir = daemon.home / below
    daemon.env["EMBERQ_DIR"] = f"{daemon.home}/{below}"
    daemon.start()
    Puppet(daemon).run("open q", "push x", "acquire", "keep").leave()
    assert daemon.emberq("pop", "q").stdout == b"x\n"
    assert [path for path in daemon.home.rglob("*") if path.is_socket()] == [daemon.dir / "socket"]
    assert stat.S_IMODE(daemon.dir.stat().st_mode) == 0o711


def test_the_option_goes_before_the_variable(make_daemon):
    daemon = make_daemon()
    elsewhere = {"EMBERQ_DIR": str(daemon.home / "unused")}
    daemon.start("--dir", daemon.dir, env=elsewhere)
    daemon.emberq("list", "--dir", "run", env=elsewhere, cwd=daemon.home)
    assert not (daemon.home / "unused").exists()


@pytest.mark.parametrize("below", ["missing", "long" * 30])
def test_a_client_says_that_there_is_no_daemon(make_daemon, below):
    daemon = make_daemon()
    folder = daemon.home / below
    assert_says(daemon.emberq("list", "--dir", folder, status=1), f"no daemon in {folder};",
                "emberq run -- COMMAND", "emberqd --background")
    assert not folder.exists()


@pytest.mark.parametrize("below, cause", [("file", "Not a directory"),
                                          ("file/run", "Not a directory"),
                                          ("x" * 300, "too long")])
def test_the_daemon_says_why_a_folder_will_not_do(make_daemon, below, cause):
    daemon = make_daemon()
    (daemon.home / "file").touch()
    assert_says(daemon.run(EMBERQD, "--dir", daemon.home / below, status=1), below, cause, "--dir")


class Machine:
    """An empty /run and /dev/shm, and no $EMBERQ_DIR."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.mounts = Mounts(daemon, "/run", "/dev/shm")
        del daemon.env["EMBERQ_DIR"]

    def make(self, folder, user=OWNER, mode=0o700):
        path = self.mounts.path(folder)
        path.parent.mkdir(mode=0o755, exist_ok=True)
        path.mkdir()
        path.chmod(mode)
        os.chown(path, user.uid, user.gid)

    def run(self, *command, **options):
        return self.daemon.run(*self.mounts.prefix, *OWNER.prefix, *command, **options)

    def start(self, folder, *options, prefix=OWNER.prefix):
        """Starts a daemon, which has to turn up in `folder`, with a queue named after that."""
        process = self.daemon.spawn(*self.mounts.prefix, *prefix, EMBERQD, "--quiet", *options)
        pid = self.mounts.path(folder) / "pid"
        wait_until(lambda: pid.exists() and pid.read_text(), f"a daemon in {folder}")
        self.run(EMBERQ, "push", "--dir", folder, "where", folder)
        return process

    def reached(self):
        return self.run(EMBERQ, "peek", "where").stdout.decode().strip()


@pytest.fixture
def machine(make_daemon):
    return Machine(make_daemon())


@needs_root
def test_the_order_of_the_defaults(machine):
    assert_says(machine.run(EMBERQ, "list", status=1), RUNTIME, SHARED, SYSTEM, "--background",
                "emberq run -- COMMAND")
    machine.start(SYSTEM, "--dir", SYSTEM, prefix=())
    assert machine.reached() == SYSTEM
    shared = machine.start(SHARED)
    assert machine.reached() == SHARED
    machine.make(os.path.dirname(RUNTIME))
    assert machine.reached() == SHARED
    runtime = machine.start(RUNTIME)
    assert machine.reached() == RUNTIME
    for folder in RUNTIME, SHARED:
        assert stat.S_IMODE(machine.mounts.path(folder).stat().st_mode) == 0o700

    # A named folder never falls back, and an empty name is none.
    assert_says(machine.run(EMBERQ, "list", env={"EMBERQ_DIR": "/run/none"}, status=1), "/run/none")
    machine.run(EMBERQ, "stat", "where", env={"EMBERQ_DIR": ""})

    runtime.kill()
    runtime.wait()
    assert machine.reached() == SHARED
    shared.terminate()
    assert shared.wait() == 0
    assert machine.reached() == SYSTEM


@needs_root
def test_stop_finds_the_users_own_daemon_and_never_the_systems(machine):
    machine.make(SYSTEM)
    machine.start(SYSTEM, "--dir", SYSTEM)
    shared = machine.start(SHARED)
    machine.make(os.path.dirname(RUNTIME))
    machine.make(RUNTIME)
    machine.run(EMBERQ, "stop")
    assert shared.wait() == 0 and machine.mounts.path(SHARED + "/where.queue").exists()
    assert_says(machine.run(EMBERQ, "stop", "--remove"), "no daemon of yours", "--dir")
    assert os.listdir(machine.mounts.path(SHARED)) == [] and machine.reached() == SYSTEM


@needs_root
@pytest.mark.parametrize("folder", [RUNTIME, SHARED])
@pytest.mark.parametrize("fault", ["another user", "symbolic link", "written to by other"])
def test_a_default_that_others_control_is_refused(machine, folder, fault):
    if folder == RUNTIME:
        machine.make(os.path.dirname(RUNTIME))
    if fault == "symbolic link":
        machine.make("/run/target")
        machine.mounts.path(folder).symlink_to("../" * (folder.count("/") - 1) + "run/target")
    else:
        machine.make(folder, *((STRANGER, 0o755) if fault == "another user" else (OWNER, 0o777)))
    assert_says(machine.run(EMBERQD, status=1), folder, fault, "--dir")
    assert os.listdir(machine.mounts.path(folder)) == []

    # Even with a daemon listening there.
    machine.start(folder, "--dir", folder, prefix=())
    assert_says(machine.run(EMBERQ, "push", "secret", "x", status=1), folder, fault, "EMBERQ_DIR")
    assert not (machine.mounts.path(folder) / "secret.queue").exists()
