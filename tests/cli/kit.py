"""What the tests of the command share."""

import fcntl
import os
import select
import struct
import subprocess
import termios
from pathlib import Path

from support.harness import EMBERQ, PATIENCE, wait_until
from support.puppet import Puppet

PIPE = subprocess.PIPE


def framed(messages):
    return b"".join(struct.pack("<I", len(message)) + message for message in messages)


def unframed(data):
    messages, at = [], 0
    while at < len(data):
        size, = struct.unpack_from("<I", data, at)
        messages.append(data[at + 4:at + 4 + size])
        at += 4 + size
    return messages


def numbered(count):
    return b"".join(b"%d\n" % number for number in range(count))


def put(daemon, queue, messages):
    daemon.emberq("push", queue, "--format", "framed", input=framed(messages))


def drain(daemon, queue="q"):
    return unframed(daemon.emberq("pop", queue, "--all", "--format", "framed").stdout)


def complaint(daemon, *arguments, status=1, **options):
    """Runs a command that must fail with exactly one line on stderr, and returns that."""
    text = daemon.emberq(*arguments, status=status, **options).stderr.decode()
    assert text.startswith("emberq: ") and text.count("\n") == 1 and text.endswith("\n"), text
    return text


def start(daemon, *arguments, **options):
    return daemon.spawn(EMBERQ, *arguments, **options)


def shell(daemon, script, **options):
    """Runs a script under timeout(1), which ends its background jobs too if it hangs."""
    return daemon.run("timeout", "--signal=KILL", PATIENCE - 1, "bash", "-euo", "pipefail", "-c",
                      script, cwd=daemon.home, **options)


def read_until(stream, ending):
    """Reads a pipe or a terminal, with no buffer, until `ending` has come."""
    fd = stream if isinstance(stream, int) else stream.fileno()
    data = b""
    while ending not in data:
        assert select.select([fd], [], [], PATIENCE)[0], f"no {ending} in {data}"
        byte = os.read(fd, 1)
        assert byte, f"no {ending} in {data}"
        data += byte
    return data


def unread_bytes(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def process_status(pid):
    """The fields of /proc/PID/status; none once the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def state_of(pid):
    """R, S, T and so on; Z also when it is gone."""
    return process_status(pid).get("State", "Z")[0]


def wait_for_handlers(process):
    """Until then a signal ends the command the default way, before it has touched a message."""
    sigtstp = 1 << 19
    wait_until(lambda: int(process_status(process.pid)["SigCgt"], 16) & sigtstp, "its handlers")


def hog(daemon, how, queue="q"):
    """A client that holds a queue up, as the command itself never does: "reserve" or "acquire"."""
    return Puppet(daemon).run(f"open {queue}", how)


def flood(daemon, size, stall=False, ring="64k"):
    """A kernel that fills its port's ring on a new queue, q, perhaps behind a stalled one."""
    daemon.emberq("create", "q", "--size", ring)
    return Puppet(daemon).run("port q", *[f"gpu_stall 1:{size}"] * stall, f"gpu_flood 2:{size}")
