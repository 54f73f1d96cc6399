"""emberq doctor, on sound set-ups and on broken ones."""

import os
import re
import subprocess

import pytest

from cli.kit import hog, shell
from support.harness import EMBERQ, wait_until


def findings(result):
    """The report's text, once it is checked that each warning and failure has a fix."""
    text = result.stdout.decode()
    assert not re.search(r"^(warn|FAIL) .*\n(?! +fix: +\S)", text, re.M), text
    return text


def doctor(daemon, *options, status=0):
    return findings(daemon.emberq("doctor", *options, status=status))


def test_a_sound_set_up(daemon):
    daemon.emberq("push", "q", "a")
    text = doctor(daemon)
    for finding in (rf"daemon +emberqd \S+, pid {daemon.process.pid}, serves {daemon.dir}",
                    "daemon +queues: 1 of", "queues +1 queue in good order", "folder .* on tmpfs",
                    "folder .* is free", "folder +only uid"):
        assert re.search("^ok +" + finding, text, re.M), text
    assert " gpu " in text


def test_no_daemon(make_daemon):
    absent = make_daemon()
    text = doctor(absent, status=1)
    assert re.search(rf"fix: +emberq run -- COMMAND, or emberqd --background --dir {absent.dir}\n",
                     text)
    assert "does not exist yet" in text and not absent.dir.exists()
    absent.dir.touch()
    assert "is not a folder" in doctor(absent, status=1)
    assert "not on tmpfs" in doctor(absent, "--dir", "/proc/emberq", status=1)


def test_tight_limits_and_an_open_folder(make_daemon):
    daemon = make_daemon().start("--max-memory", "12M", "--max-queues", "1")
    daemon.emberq("create", "q")
    daemon.dir.chmod(0o777)
    text = findings(shell(daemon, "ulimit -n 100; emberq doctor"))
    for fix in "--max-memory", "--max-queues", f"chmod go-w {daemon.dir}", "ulimit -n":
        assert re.search("fix: .*" + fix, text), text


def test_stalled_queues(daemon):
    daemon.emberq("create", "full", "--size", "64k")
    daemon.emberq("push", "full", "--timeout", "0", input=b"\n" * 9000, status=3)
    holder = hog(daemon, "reserve")
    assert "'full' is 100% full and has no consumer" in doctor(daemon)
    wait_until(lambda: f"'q' is held up: pid {holder.process.pid} (puppet)" in doctor(daemon))


def can_mount():
    return os.geteuid() == 0 and subprocess.run(
        ["unshare", "--mount", "mount", "-t", "tmpfs", "none", "/run"],
        capture_output=True).returncode == 0


needs_mounts = pytest.mark.skipif(not can_mount(),
                                  reason="needs root, to stage a machine in a namespace")


def staged(daemon, script):
    return findings(daemon.run("unshare", "--mount", "sh", "-ec", script))


@needs_mounts
def test_a_small_tmpfs_is_the_limit_on_memory(make_daemon):
    text = staged(make_daemon(), """
        mkdir "$EMBERQ_DIR"; mount -t tmpfs -o size=64M,mode=0711 none "$EMBERQ_DIR"
        emberqd --background --max-memory 8G; trap 'emberq stop' EXIT
        emberq create q; emberq doctor
    """)
    assert len(re.findall(r"memory: 9\.\d+M in use, .* room for 54\.\d+M more", text)) == 2, text
    assert "of 64M is free" in text and "8G" not in text


@needs_mounts
@pytest.mark.parametrize("mounting, found, absent", [
    ('mount --bind "$EMBERQ_DIR" /run/emberq', "ok    folder  /run/emberq is on tmpfs", "warn"),
    ('touch /run/emberq/socket; mount --bind "$EMBERQ_DIR/socket" /run/emberq/socket',
     "warn  folder  /run/emberq has only the daemon's socket", "is free"),
], ids=["the folder", "its socket"])
def test_a_container_that_mounts(daemon, mounting, found, absent):
    text = staged(daemon, f"""
        mount -t tmpfs -o size=3M none /run; mkdir /run/emberq; {mounting}
        mount -t tmpfs -o size=3M none /dev/shm; env -u EMBERQ_DIR emberq doctor
    """)
    assert f"serves {daemon.dir}, which is reached here as /run/emberq\n" in text
    assert found in text and "only where the daemon runs" in text
    assert not re.search(rf" 3M |{absent} +folder|folder.*{absent}", text), text


@pytest.mark.plain_only
@needs_mounts
@pytest.mark.parametrize("staging, finding", [
    ("", "logind's RemoveIPC deletes the queues"),
    ("echo RemoveIPC=no > /run/systemd/logind.conf.d/zz.conf", "spare the folder"),
    ("mkdir -p /run/user/65534; chown 65534 /run/user/65534", "logind removes the folder"),
    ("mount -o remount,size=4M /dev/shm", "warn  folder  4M of 4M is free"),
    ("touch /dev/kfd", "warn  gpu     AMD driver: /dev/kfd: Permission denied"),
    ("touch /dev/nvidiactl; chmod 666 /dev/nvidiactl", "NVIDIA driver: /dev/nvidiactl is open"),
])
def test_other_machines(make_daemon, staging, finding):
    script = f"""
        mount -t tmpfs none /run; cp {EMBERQ} /run/program
        mkdir -p /run/systemd/seats /run/systemd/logind.conf.d
        echo RemoveIPC=yes > /run/systemd/logind.conf.d/z.conf
        mount -t tmpfs none /dev; mkdir /dev/shm; mount -t tmpfs none /dev/shm
        {staging}
        exec setpriv --reuid 65534 --regid 65534 --clear-groups env -u EMBERQ_DIR \
            /run/program doctor
    """
    result = make_daemon().run("unshare", "--mount", "sh", "-ec", script, status=1)
    assert finding in findings(result)
