"""What people see: passing notes, top, and completion in the real shells."""

import os
import pty
import re
import shlex
import signal
import subprocess

import pytest

from cli.kit import PIPE, flood, hog, numbered, read_until, start
from support.harness import EMBERQ, PATIENCE, ROOT, wait_until
from support.logs import KEPT, create_log, writer

COMPLETIONS = ROOT / "client/completions"
PROMPT = "ready>"


class Tmux:
    """One shell in a tmux server of its own."""

    def __init__(self, daemon, shell):
        self.daemon = daemon
        self.env = dict(HOME=str(daemon.home), LC_ALL="C.UTF-8", PS1=PROMPT, NO_COLOR="", TMUX="")
        self("new-session", "-d", "-x", "100", "-y", "20", "-c", daemon.home, *shell.split())

    def __call__(self, *command):
        return self.daemon.run("tmux", "-u", "-f", "/dev/null", "-S", self.daemon.home / "tmux",
                               *command, env=self.env).stdout.decode()

    def type(self, text, *keys):
        self("send-keys", "-l", "--", text)
        self("send-keys", *keys)

    def expect(self, pattern):
        """Waits until the screen shows `pattern`, and returns the screen."""
        try:
            return wait_until(lambda: re.search(pattern, self("capture-pane", "-p"), re.M)).string
        except AssertionError:
            pytest.fail(f"no {pattern} in:\n" + self("capture-pane", "-p"))

    def quit_top(self):
        """Not by tmux's hang-up: its signals can meet LeakSanitizer's exit, which then spins."""
        self("send-keys", "q")
        self.expect(f"^{PROMPT} *$")

    def has_own_screen(self):
        return self("display", "-p", "#{alternate_on}#{cursor_flag}").strip() != "01"


@pytest.fixture
def open_tmux(daemon):
    opened = []

    def open_one(shell="bash --norc --noprofile +o history"):
        opened.append(Tmux(daemon, shell))
        return opened[-1]

    yield open_one
    for tmux in opened:
        tmux("kill-server")


@pytest.fixture
def on_terminal(daemon):
    """Starts a command with a terminal as its stderr, and returns it and the other side."""
    fds = []

    def start_one(*arguments, **options):
        fds.extend(pty.openpty())
        return start(daemon, *arguments, stderr=fds[-1], **options), fds[-2]

    yield start_one
    for fd in fds:
        os.close(fd)


def test_blocked_commands_say_why_on_a_terminal_only(daemon, on_terminal):
    daemon.emberq("create", "full", "--size", "64k")
    daemon.emberq("push", "full", "--timeout", "0", input=b"\n" * 9000, status=3)
    waits = {"pop empty": b"waiting for a message in 'empty'",
             "work empty true": b"waiting for a message in 'empty'",
             "push full x": b"waiting for room in 'full'",
             "wait full": b"waiting for consumers to empty 'full'",
             "call unserved x": b"waiting for a reply from 'unserved'",
             "push other": b"waiting for stdin"}
    piped = [start(daemon, *words.split(), stdin=PIPE, stderr=PIPE) for words in waits]
    shown = [on_terminal(*words.split(), stdin=PIPE) for words in waits]
    for (_, terminal), note in zip(shown, waits.values()):
        read_until(terminal, note)
    wait_until(lambda: daemon.stat("unserved")["pushed"] >= 2, "both calls")
    for process in piped:
        process.kill()
        assert process.stderr.read() == b""
    assert daemon.stat("unserved")["pushed"] == 2  # one each, though the wait was broken off


def test_a_slow_daemon_is_named(daemon, on_terminal):
    daemon.process.send_signal(signal.SIGSTOP)
    push, terminal = on_terminal("push", "q", "a")
    read_until(terminal, b"waiting for the daemon")
    daemon.process.send_signal(signal.SIGCONT)
    read_until(terminal, b" " * len("emberq: waiting for the daemon") + b"\r")


def test_a_long_push_shows_progress(daemon, on_terminal):
    daemon.emberq("create", "q", "--size", "64k")
    (daemon.home / "in").write_bytes(numbered(100000))
    with (daemon.home / "in").open() as source:
        push, terminal = on_terminal("push", "q", stdin=source)
    read_until(terminal, b"waiting for room")
    daemon.emberq("pop", "q", "-n", "100000")
    assert re.search(rb"pushed \d+ messages \([\d.]+k, \d+%, [\d.]+k?/s\)",
                     read_until(terminal, b"/s)"))
    assert push.wait(PATIENCE) == 0


def test_top_shows_queues_and_traffic(daemon, open_tmux):
    tmux = open_tmux()
    tmux.type("emberq top --interval 100ms", "Enter")
    tmux.expect("No queues yet")
    daemon.emberq("create", "jobs", "--size", "64k")
    daemon.emberq("push", "jobs", input=b"x\n" * 1024)
    holder = hog(daemon, "acquire", "jobs")
    tmux.expect(r"^jobs +open +50% █+·+ +1\.02k +1 .* 0 +1 +0$")
    source = daemon.spawn("yes", stdout=PIPE)
    start(daemon, "push", "busy", stdin=source.stdout)
    start(daemon, "pop", "busy", "--follow", stdout=subprocess.DEVNULL)
    tmux.expect(r"^busy .*[\d.]+[kM] ▁*[▂-█]+ +[\d.]+[kM] ▁*[▂-█]+ +1 +1 +0$")
    source.kill()
    tmux.expect(rf"held up: pid {holder.process.pid} \(puppet\)")
    assert "\033[32m" in tmux("capture-pane", "-p", "-e")
    daemon.stop()
    tmux.expect("emberqd")
    daemon.start()
    tmux.expect("^jobs")
    tmux.quit_top()


def test_top_names_a_port_whose_ring_is_full(daemon, open_tmux):
    kernel = flood(daemon, 48)
    tmux = open_tmux()
    tmux.type("emberq top --interval 100ms", "Enter")
    tmux.expect(rf"^q +open +100% .*\n  full: the GPU port of pid {kernel.process.pid} \(puppet\)")
    tmux.quit_top()


def test_top_shows_a_full_log_without_alarm(daemon, open_tmux):
    create_log(daemon)
    writer(daemon, "gpu_count 100")
    tmux = open_tmux()
    tmux.type("emberq top --interval 1h", "Enter")
    assert "full:" not in tmux.expect(rf"^l +log +100% █+ +{KEPT} ")
    assert re.search("\033\\[32m(\033\\[\\d+m)*█", tmux("capture-pane", "-p", "-e"))
    tmux.quit_top()


def test_top_shows_calls_in_flight(daemon, open_tmux):
    daemon.emberq("create", "plain")
    start(daemon, "call", "q", "x")
    tmux = open_tmux()
    tmux.type("emberq top --interval 100ms", "Enter")
    screen = tmux.expect(r"^q +calls +1% █·+ +1 +0 +1 .* 1 +0 +0$")
    assert re.search(r"HELD CALLS  IN/s .* GPU\nplain +open +0% ·+ +0 +0 +- ", screen)
    tmux.quit_top()


def test_top_follows_resizes_and_scrolls_without_colour(daemon, open_tmux):
    for number in range(8):
        daemon.emberq("create", f"q{number}", "--size", "64k")
    tmux = open_tmux()
    tmux.type("NO_COLOR=1 LC_ALL=C emberq top --interval 1h", "Enter")
    assert tmux.expect("^q7").isascii() and "\033" not in tmux("capture-pane", "-p", "-e")
    tmux("resize-window", "-x", "60", "-y", "8")
    assert "PROD CONS GPU" in tmux.expect("1-4 of 8")
    tmux("send-keys", *["Down"] * 9, "k")
    assert "q2" not in tmux.expect("4-7 of 8")
    tmux.quit_top()


@pytest.mark.parametrize("ending", ["q", "C-c", "C-z", signal.SIGTERM])
def test_top_restores_the_terminal(daemon, open_tmux, ending):
    tmux = open_tmux("sh -im")  # unlike bash, it does not repair the terminal itself
    tmux.type("stty -g > before; sh -c 'echo $$ > pid; exec emberq top'", "Enter")
    tmux.expect("q quits")
    assert tmux.has_own_screen()
    if isinstance(ending, str):
        tmux("send-keys", ending)
    else:
        os.kill(int((daemon.home / "pid").read_text()), ending)
    wait_until(lambda: not tmux.has_own_screen())
    tmux.type("stty -g | cmp - before && echo same$?", "Enter")
    tmux.expect("same0")
    if ending == "C-z":
        tmux.type("fg", "Enter")
        tmux.expect("q quits")
        tmux.quit_top()


def test_run_leaves_the_terminal_to_its_command(daemon, open_tmux):
    """No shell stays to take the Ctrl-C: dash loses one that comes as it starts a program."""
    tmux = open_tmux()
    tmux.type("""emberq run --dir . -- sh -c 'echo go$?; exec sed "s/^/got /"'""", "Enter")
    tmux.expect("^go0")
    tmux("send-keys", "C-z")
    tmux.expect("Stopped")
    tmux.type("fg", "Enter")
    tmux.expect("fg\nemberq run")  # until then the terminal is raw, and Enter is no newline
    tmux.type("it", "Enter")
    tmux.expect("got it")
    tmux("send-keys", "C-c")
    tmux.expect(f"^{PROMPT} *$")
    tmux.type("echo status $? emberq-run-*", "Enter")
    tmux.expect(r"status 130 emberq-run-\*")


def test_top_needs_a_terminal(daemon):
    assert b"emberq list" in daemon.emberq("top", status=1).stderr


@pytest.mark.plain_only
@pytest.mark.parametrize("shell, setup", [
    ("bash --norc --noprofile +o history", "source {}/emberq.bash"),
    ("zsh -f", "bindkey -e; fpath=({} $fpath); autoload compinit; compinit -uD"),
    ("fish --no-config --private", "set fish_autosuggestion_enabled 0; source {}/emberq.fish"),
])
def test_completion(daemon, open_tmux, shell, setup):
    daemon.emberq("create", "results.v2")
    (daemon.home / "subfolder").mkdir()
    tmux = open_tmux(shell)
    tmux.type(setup.format(shlex.quote(str(COMPLETIONS))) + "; printf 'set%s\\n' up", "Enter")
    tmux.expect("^setup$")
    for typed, completed in [
        ("emberq pur", "ge"), ("emberq pop re", "sults.v2"), ("emberq stat ", "results.v2"),
        ("emberq pop -n 2 q --fol", "low"), ("emberq pop q --format j", "sonl"),
        ("emberq pop q --format=fr", "amed"), ("emberq work q --output r", "esults.v2"),
        ("emberq list --dir subf", "older"), ("emberq work q -- sha256s", "um"),
        ("emberq move a r", "esults.v2"), ("emberq run -- sha256s", "um"),
        ("emberq bridge out q --repl", "icas"), ("emberq bridge in --tls-ca subf", "older"),
        (f"emberq --dir {daemon.dir} peek r", "esults.v2"),
    ]:
        tmux.type(typed, "Tab")
        tmux.expect(re.escape(typed + completed))
        tmux("send-keys", "C-u")


def test_completion_is_silent_without_a_daemon(daemon):
    result = daemon.run(EMBERQ, "__complete", "--", "--dir", daemon.home / "nowhere", "pop", "")
    assert result.stdout + result.stderr == b""
