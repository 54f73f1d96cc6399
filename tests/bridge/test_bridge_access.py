"""Logins and TLS against a real server. No secret may reach a log."""

import json
import socket

import pytest

from bridge.bridges import Bridge, failure, pop, push
from bridge.keys import NKey, certificate, creds_text, operator_settings
from bridge.nats import BRIDGE
from support.harness import PATIENCE

SECRET = 'hunter2 "\\@:/'
PASSWORD = f"authorization {{ user: ada, password: {json.dumps(SECRET)} }}"
TOKEN = f"authorization {{ token: {json.dumps(SECRET)} }}"


@pytest.fixture
def cross(make_daemon):
    """Sends a message out and in again with these options, and returns what the bridges said."""
    def run(url, *options, env=None):
        here, there = make_daemon().start(), make_daemon().start()
        push(here, [b"hello"], "--seal")
        out = Bridge(here, "out", url, *options, env=env).ends()
        into = Bridge(there, "in", url, *options, env=env)
        assert pop(there, 1) == [b"hello"]
        return out.log + into.log

    return run


@pytest.mark.parametrize("settings, options, option, variable", [
    (PASSWORD, ["--user", "ada"], "--password-file", "NATS_PASSWORD"),
    (TOKEN, [], "--token-file", "NATS_TOKEN")], ids=["password", "token"])
def test_a_secret_comes_from_a_file_or_the_environment(daemon, make_server, cross, tmp_path,
                                                       settings, options, option, variable):
    url = make_server().start(settings).url
    (tmp_path / "secret").write_text(SECRET + "\r\n")
    said = cross(url("a"), *options, option, tmp_path / "secret", env={variable: "outranked"})
    said += cross(url("b"), env={variable: SECRET, "NATS_USER": "".join(options[1:])})
    for env in {}, {variable: "hunter2, but wrong"}:
        said += failure(daemon, "out", url(), *options, env=env)
    assert said.count("the login was refused") == 2
    assert "hunter2" not in said


def test_a_changed_password_is_waited_for_and_read_again(daemon, make_server, tmp_path):
    server = make_server().start("authorization { user: ada, password: hunter2-old }")
    (tmp_path / "secret").write_text("hunter2-old")
    bridge = Bridge(daemon, "out", server.url(), "--user", "ada", "--password-file",
                    tmp_path / "secret").connected()
    server.kill()
    server.start(PASSWORD)
    push(daemon, [b"x"], "--seal")
    bridge.await_line("the login was refused")
    (tmp_path / "secret").write_text(SECRET)
    assert "hunter2" not in bridge.ends().log


def test_a_missing_permission_is_named(daemon, make_server):
    server = make_server().start(
        'authorization { users: [{user: ada, password: x, permissions: {publish: "$JS.>"}}] }')
    push(daemon, [b"x"])
    bridge = Bridge(daemon, "out", server.url(), "--ack-wait", "200ms",
                    env={"NATS_USER": "ada", "NATS_PASSWORD": "x"})
    bridge.await_line('Permissions Violation for Publish to "s"').stop()
    assert daemon.stat("q")["messages"] == 1


def test_a_jwt_and_its_seed(daemon, make_server, cross, tmp_path):
    settings, jwt, seed, other_seed = operator_settings(tmp_path)
    url = make_server().start(settings).url
    creds = tmp_path / "creds"
    creds.write_text(creds_text(jwt, seed))
    said = cross(url("a"), "--creds", creds) + cross(url("b"), env={"NATS_CREDS": str(creds)})
    for text in creds_text(jwt, other_seed), creds_text(jwt, seed[:-3]), seed, "":
        creds.write_text(text)
        said += failure(daemon, "in", url(), "--creds", creds)
    said += failure(daemon, "in", url(), env={"NATS_CREDS": creds_text(jwt, seed)})
    assert not any(secret[4:24] in said for secret in (jwt, seed, other_seed))


@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \n"])
def test_creds_survive_an_editors_line_ends(daemon, make_server, tmp_path, line_end):
    settings, jwt, seed, _ = operator_settings(tmp_path)
    creds = tmp_path / "creds"
    creds.write_text(f"SUPPORT: ask ada\n{creds_text(jwt, seed)}".replace("\n", line_end))
    bridge = Bridge(daemon, "out", make_server().start(settings).url(), "--creds", creds)
    assert ": connected;" in bridge.await_line("127.0.0.1").log


def test_a_login_is_tried_again_if_its_signature_began_with_a_zero(daemon, tmp_path):
    user = NKey(tmp_path, "user", seed=bytes(32))
    creds = tmp_path / "creds"
    creds.write_text(creds_text(user.issue(user), user.seed))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        url = f"nats://127.0.0.1:{server.getsockname()[1]}/s"
        bridge = Bridge(daemon, "out", url, "--creds", creds)
        for nonce in b"n50", b"other":  # this user's signature of the first begins with a zero
            with server.accept()[0] as client, client.makefile("rb") as lines:
                client.sendall(b'INFO {"auth_required":true,"nonce":"%s"}\r\n' % nonce)
                assert lines.readline().startswith(b"CONNECT") and lines.readline() == b"PING\r\n"
                client.sendall(b"-ERR 'Authorization Violation'\r\n")
        bridge.await_line("the login was refused").ends(1)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    certificate(folder, "ca")
    certificate(folder, "other-ca")
    certificate(folder, "server", "ca", "DNS:localhost")
    certificate(folder, "client", "ca")
    certificate(folder, "stranger", "other-ca")
    return folder


def tls_server(make_server, pki, more=""):
    identity = f'cert_file: "{pki}/server.pem", key_file: "{pki}/server.key"'
    server = make_server().start(f"tls {{ {identity}, timeout: 60\n{more} }}")
    return f"tls://localhost:{server.port}/s"


@pytest.mark.plain_only
def test_tls_checks_the_servers_certificate_and_name(daemon, make_server, cross, pki):
    url = tls_server(make_server, pki)
    cross(url, "--tls-ca", pki / "ca.pem")
    for wrong in ([url], [url.replace("tls:", "nats:")], [url, "--tls-ca", pki / "other-ca.pem"],
                  [url.replace("localhost", "127.0.0.1"), "--tls-ca", pki / "ca.pem"]):
        assert "TLS failed" in failure(daemon, "out", *wrong)

    # The system's authorities count only where none is given.
    system = {"SSL_CERT_FILE": f"{pki}/ca.pem"}
    Bridge(daemon, "out", url, env=system).connected()
    assert "TLS failed" in failure(daemon, "out", url, "--tls-ca", pki / "other-ca.pem", env=system)


def test_tls_with_a_client_certificate(daemon, make_server, cross, pki):
    def identity(name, key=None):
        return {"NATS_CA": f"{pki}/ca.pem", "NATS_CERT": f"{pki}/{name}.pem",
                "NATS_KEY": f"{pki}/{key or name}.key"}

    url = tls_server(make_server, pki, f'verify: true, ca_file: "{pki}/ca.pem"')
    cross(url, env=identity("client"))
    assert "its key" in failure(daemon, "out", url, env=identity("client", key="stranger"))
    for env in identity("stranger"), {"NATS_CA": f"{pki}/ca.pem"}:
        bridge = Bridge(daemon, "out", url, env=env).await_line("--tls-cert")
        if b"libnats 3.4." in daemon.run(BRIDGE, "--version").stdout:
            bridge.ends(1)
    assert "no certificate" in failure(daemon, "out", url, "--tls-ca", pki / "client.key")


def test_tls_never_falls_back_to_plain_text(daemon, server, pki):
    assert "offers no TLS" in failure(daemon, "out", server.url().replace("nats:", "tls:"))
    assert "offers no TLS" in failure(daemon, "out", server.url(), "--tls-ca", pki / "ca.pem")
