"""Record types in requests and in files, where anything may be wrong with them."""

import json
import os
import signal

import pytest

from clients import Connection, ask, assert_refused, assert_says, create, describe
from support.layout import HEADER, checksum, convert
from support.puppet import Puppet

ID = {"name": "id", "type": "uint32", "offset": 0}
TYPE = {"size": 8, "fields": [ID]}
TYPE_OFFSET = 4 << 16  # behind the tables and a small ring


def compact(described):
    return json.dumps(described, separators=(",", ":")).encode()


def with_field(**keys):
    return {"size": 8, "fields": [{**ID, **keys}]}


def nested(depth):
    return with_field(type="struct", **nested(depth - 1)) if depth else TYPE


def test_a_type_outlives_its_daemon(daemon):
    create(daemon, "q", record_type=nested(8))
    create(daemon, "plain")
    daemon.emberq("push", "q", "--format", "lines", "12345678")
    before = daemon.emberq("peek", "q").stdout
    daemon.stop(signal.SIGKILL)
    headers = [HEADER.unpack_from((daemon.dir / f"{name}.queue").read_bytes())
               for name in ("q", "plain")]
    assert [(header[1], header[7]) for header in headers] == [(2, 1), (1, 0)]
    assert describe(daemon.start(), "q")["record_type"] == nested(8)
    assert daemon.emberq("pop", "q").stdout == before
    assert ask(daemon, "create", "q", size="4k", record_type=nested(8))["created"] is False
    assert_refused(ask(daemon, "open", "q"), "EPROTO", "upgrade the client")


def test_a_bad_type_is_refused_with_its_fault(daemon):
    with Connection(daemon) as connection:
        for described, fault in [
            ("int a;", "JSON object"), ([TYPE], "JSON object"), ({**TYPE, "size": 0}, "size"),
            ({**TYPE, "size": 2**30 + 1}, "size"), ({**TYPE, "size": 8.5}, "size"),
            ({**TYPE, "align": 4}, "just a"), ({"size": 8}, "1 to 1024"),
            ({"size": 8, "fields": []}, "1 to 1024"), ({"size": 8, "fields": {"a": ID}}, "1 to"),
            ({"size": 8, "fields": [ID] * 1025}, "1 to 1024"), ({"size": 8, "fields": [1]}, "name"),
            ({"size": 8, "fields": [ID, {**ID, "offset": 4}]}, "'id' is there twice"),
            ({"size": 8, "fields": [ID, {**ID, "name": "b", "offset": 3}]}, "'b' needs an"),
            *((with_field(name=name), "as in C")
              for name in ["", "1a", 'a"', "\33[m", "a" * 64, 1]),
            (with_field(type="uint128"), "type"), (with_field(offset=5), "ends outside"),
            (with_field(offset=-1), "offset"), (with_field(offset=2**64), "offset"),
            (with_field(size=8), "takes no"), (with_field(type="string"), "needs a \"size\""),
            (with_field(type="string", size=9), "ends outside"), (with_field(unit="m"), "unknown"),
            (with_field(fields=[ID]), "misplaced"), (with_field(shape=[3]), "ends outside"),
            (with_field(shape=[]), "1 to 5"), (with_field(shape=[1] * 6), "1 to 5"),
            (with_field(shape=[0]), "bad length"), (with_field(shape=[2**30] * 3), "over 1G"),
            (with_field(vector=True), "vector"),
            (with_field(type="int8", shape=[5], vector=True), "vector"),
            (with_field(type="struct", size=2, fields=[ID]), "'id' ends outside"),
            (nested(9), "over 8 deep"),
        ]:
            assert_refused(connection.ask("create", "q", record_type=described), "EINVAL",
                           "bad record type", fault)
        fields = [{"name": f"{'f' * 20}{index}", "type": "int8", "offset": index}
                  for index in range(1024)]
        request = compact({"request": "create", "name": "q",
                           "record_type": {"size": 1024, "fields": fields}})
        assert_refused(connection.send(request + b"\n").read(), "EINVAL", "limit of 60k")
        assert connection.ask("list")["queues"] == []


def forge(path, text, length=None):
    """Replaces the description, with checksums to match."""
    magic = HEADER.unpack_from(path.read_bytes())[0]
    convert(path, 1, len(text) if length is None else length, checksum(magic, *text))
    with open(path, "r+b") as file:
        file.seek(TYPE_OFFSET)
        file.write(text)


def test_a_forged_type_is_used_only_if_it_is_sound(daemon):
    texts = {
        "escape": compact(with_field(name="\33[2J")).replace(b"\\u001b", b"\33"),
        "outside": compact(with_field(offset=2**20)),
        "larger": compact({**TYPE, "size": 4096}),
        "two-lines": compact(TYPE).replace(b",", b",\n"),
        "nul": compact(TYPE) + b"\0x",
        "deep": b"[" * 50000,
        "empty": b"",
        "sound": compact(with_field(name="forged")),
    }
    for name in [*texts, "endless"]:
        create(daemon, name, record_type=TYPE)
    daemon.stop()
    for name, text in texts.items():
        forge(daemon.dir / f"{name}.queue", text)
    forge(daemon.dir / "endless.queue", compact(TYPE), length=2**64 - 1)
    listed = {queue["name"]: queue.get("damage") for queue in ask(daemon.start(), "list")["queues"]}
    assert "header is damaged" in listed.pop("endless") and listed.pop("sound") is None
    assert set(listed.values()) == {"its record type is damaged"}
    assert daemon.emberq("peek", "sound", "--all", "--csv").stdout == b"forged\n"
    assert "record_type" not in describe(daemon, "escape")
    assert b"\33" not in daemon.emberq("stat", "escape").stdout + daemon.log.read_bytes()
    assert_says(daemon.emberq("pop", "outside", status=1), "record type is damaged", "--fresh")


@pytest.mark.plain_only
def test_a_short_message_is_never_read_as_a_record(daemon):
    """A kernel of release 0.1.0 can push one. Here it is older than the queue's type."""
    create(daemon, "q", max_message=8)
    daemon.emberq("push", "q", "abc", "12345678")
    daemon.stop()
    forge(daemon.dir / "q.queue", compact(TYPE))
    os.truncate(daemon.dir / "q.queue", TYPE_OFFSET + (1 << 16))
    daemon.start()
    for command in ["peek", "q"], ["pop", "q", "--csv"], ["work", "q", "true"], ["move", "q", "r"]:
        assert_says(daemon.emberq(*command, status=1), "has 3 bytes", 8)
    assert b'"abc"' in daemon.emberq("pop", "q", "--format", "jsonl").stdout
    assert json.loads(daemon.emberq("pop", "q").stdout) == {"id": int.from_bytes(b"1234", "little")}


@pytest.mark.parametrize("request_", ["stat", "open", "create"])
def test_a_type_that_is_overwritten_in_use_is_damage(daemon, request_):
    create(daemon, "q", record_type=TYPE)
    client = Puppet(daemon).run("open q")
    with open(daemon.dir / "q.queue", "r+b") as file:
        file.seek(TYPE_OFFSET)
        file.write(compact(with_field(name="ID")))
    reply = ask(daemon, request_, "q", **{"layout": 2} if request_ == "open" else {})
    assert "its record type is damaged" in json.dumps(reply) and "ID" not in json.dumps(reply)
    assert client.attempt("push 12345678")["error"] == "EBADMSG"
    create(daemon, "q", fresh=True, record_type=TYPE)
