"""Mistakes on the command line and in the server's set-up: one line each, and nothing is lost."""

import re
import shutil

import pytest

from bridge.bridges import Bridge, failure, push
from bridge.nats import BRIDGE, spare_port
from support.harness import EMBERQ, ROOT, wait_until


@pytest.mark.parametrize("arguments, complaint", [
    ("", "needs a direction"),
    ("across q URL", "needs a direction"),
    ("out q", "too few"),
    ("out q URL more", "too many"),
    ("in q URL", "the queue's place"),
    ("out nats://ada:hunter2@HOST/s q", "the queue's place"),
    ("out q nats://ada:hunter2@HOST/s", "credentials in a URL"),
    ("out q http://HOST/s", "does not begin"),
    ("out q nats://HOST", "names no stream"),
    ("out q nats://HOST/", "names no stream"),
    ("out q nats://HOST/a.b", "a stream's name"),
    ("out q nats://HOST/s?token=hunter2", "a stream's name"),
    ("out q nats://HOST,/s", "a host is missing"),
    ("out q nats://[::1/s", "a host is missing"),
    ("out q nats://127.0.0.1:65536/s", "a port"),
    ("out q nats://127.0.0.1:hunter2/s", "a port"),
    ("out q nats://" + ",".join(["HOST"] * 33) + "/s", "more than 32"),
    ("out q URL --replica 3", "did you mean --replicas?"),
    ("out q URL --password=hunter2", "did you mean --password-file?"),
    ("out q URL -phunter2", "no option '-p'"),
    ("out q URL --replicas 6", "from 1 to 5"),
    ("out q URL --window 0", "from 1 to 16384"),
    ("out q URL --ack-wait 1ms", "from 100ms"),
    ("out q URL --timeout", "--timeout needs a value"),
    ("out q URL --timeout 0", "above 0"),
    ("out q URL --window=hunter2", "from 1 to 16384"),
    ("out q URL --no-create=hunter2", "takes no value"),
    ("in URL q --consumer a.b", "letters, digits"),
    ("out q URL --subject a.*", "no wildcard"),
    ("out q URL --consumer c", "is for 'bridge in'"),
    ("in URL q --subject a", "is for 'bridge out'"),
    ("in URL q --lossy", "is for 'bridge out'"),
    ("out q URL --dead-letter q", "the queue itself"),
    ("out q URL --dead-letter a/b", "name"),
    ("out q URL --tls-key k", "go together"),
    ("out a/b URL", "name"),
    (f"out {'q' * 64} URL", "give --dead-letter"),
])
def test_wrong_usage(daemon, arguments, complaint):
    words = arguments.replace("URL", "nats://HOST/s").replace("HOST", f"127.0.0.1:{spare_port()}")
    said = daemon.emberq("bridge", *words.split(), status=2).stderr.decode()
    assert complaint in said and said.count("\n") == 1 and "hunter2" not in said


@pytest.mark.parametrize("options, complaint", [
    ("--token-file hunter2", "cannot read the file of --token-file"),
    ("--token-file /", "Is a directory"),
    ("--token-file /dev/null", "is empty"),
    ("--tls-ca hunter2", "cannot read the file of --tls-ca"),
    ("--no-create", "'q'"),
])
def test_a_mistake_shows_with_no_server(daemon, make_server, options, complaint):
    said = failure(daemon, "out", make_server().url(), *options.split())
    assert complaint in said and "hunter2" not in said


@pytest.mark.parametrize("direction, remedy", [("out", "--reply"), ("in", "emberq call q")])
def test_a_call_queue_is_refused(daemon, make_server, direction, remedy):
    daemon.emberq("create", "q", "--calls")
    daemon.spawn(EMBERQ, "call", "q", "x")
    wait_until(lambda: daemon.stat("q")["calls"])
    assert remedy in failure(daemon, direction, make_server().url())
    assert daemon.stat("q")["calls"] == 1


def test_help_and_the_manual_have_the_same_options(daemon):
    text = daemon.emberq("bridge", "--help").stdout.decode()
    manual = (ROOT / "docs" / "bridge.md").read_text()
    assert "Examples:" in text
    assert ({*re.findall(r"^      (--[a-z-]+)", text, re.M)} - {"--help", "--version"}
            == {*re.findall(r"^\| `(--[a-z-]+)", manual, re.M)})


def test_dir_is_honoured_by_both_programs(daemon, server):
    push(daemon, [b"x"], "--seal")
    nowhere = {"EMBERQ_DIR": str(daemon.home / "nowhere")}
    assert "nowhere" in failure(daemon, "out", server.url(), env=nowhere)
    daemon.emberq("--dir", daemon.dir, "bridge", "out", "q", server.url(), env=nowhere)
    daemon.run(BRIDGE, f"--dir={daemon.dir}", "out", "--", "q", server.url(), env=nowhere)
    assert server.stored() == 1


@pytest.mark.parametrize("stream, options, complaint", [
    (None, "--no-create", "there is no stream 's'"),
    (None, "--replicas 3", "drop --replicas"),
    ({"subjects": ["a.*"]}, "", "does not take subject 's'"),
    ({"subjects": ["a.*"]}, "--subject a.b.c", "does not take subject 'a.b.c'"),
    ({"no_ack": True}, "", "acknowledges nothing"),
])
def test_an_unfit_stream_is_refused(daemon, server, stream, options, complaint):
    if stream:
        server.add_stream(**stream)
    push(daemon, [b"x"])
    assert complaint in failure(daemon, "out", server.url(), *options.split())
    assert daemon.stat("q")["messages"] == 1


@pytest.mark.parametrize("retention, name, settings, complaint", [
    ("workqueue", "theirs", {}, "name the one that it has with --consumer"),
    ("workqueue", "emberq", {"max_deliver": 3}, "after some deliveries (max_deliver)"),
    ("workqueue", "emberq", {"deliver_subject": "x"}, "not a pull consumer (deliver_subject)"),
    ("limits", "emberq", {"ack_policy": "all"}, "no explicit acknowledgements (ack_policy)"),
    ("limits", "emberq", {"headers_only": True}, "no payloads (headers_only)"),
])
@pytest.mark.plain_only
def test_an_unfit_consumer_is_refused(daemon, server, retention, name, settings, complaint):
    server.add_stream(retention=retention)
    server.add_consumer(name, **settings)
    assert complaint in failure(daemon, "in", server.url())


def test_a_server_without_jetstream_is_named(daemon, make_server):
    server = make_server()
    server.jetstream = False
    Bridge(daemon, "in", server.start().url()).await_line("with -js")


@pytest.mark.plain_only
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(daemon, tmp_path):
    template = ROOT / "systemd" / "emberq-bridge@.service"
    (tmp_path / template.name).write_text(
        template.read_text().replace("=/usr/bin/emberq-bridge", f"={BRIDGE}"))
    done = daemon.run("systemd-analyze", "verify", "--man=no", tmp_path / "emberq-bridge@a.service")
    assert b"emberq-bridge" not in done.stderr
