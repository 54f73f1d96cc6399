"""create --struct, and the commands on a queue that has a record type."""

import errno
import json
import random
import struct

import numpy
import pytest

from cli.kit import PIPE, complaint, drain, framed, put, read_until, start
from cli.test_struct import random_struct
from cli.workers import work
from support.harness import PATIENCE
from support.puppet import Puppet

HIT = "uint32_t id; float score;"
PAIR = "int32_t left, right;"  # of the same size
SEVEN = b'{"id":7,"score":0.5}\n'
SEVEN_BYTES = struct.pack("<If", 7, 0.5)

MIXED = """
struct corner { short2 at; char tag[2][3]; };
struct shape { bool ok; corner corners[2]; alignas(16) double m[2][2]; half h; __nv_bfloat16 b; };
"""
MIXED_VALUE = {"ok": True, "corners": [{"at": [1, -2], "tag": ["a", "bcd"]},
                                       {"at": [3, 4], "tag": ["", "e"]}],
               "m": [[1.5, 2.0], [3.0, 4.0]], "h": 0.25, "b": 2.0}


@pytest.fixture
def typed(daemon):
    daemon.emberq("create", "q", "--size", "4k", "--struct", HIT)
    return daemon


def dtype_of(described):
    """NumPy has no bfloat16, so that is left as its bits."""
    def element(field):
        if field["type"] == "struct":
            return dtype_of(field)
        if field["type"] == "string":
            return f"S{field['size']}"
        return field["type"].replace("bfloat16", "uint16")

    fields = described["fields"]
    return numpy.dtype({"names": [field["name"] for field in fields],
                        "formats": [(element(field), tuple(field.get("shape", ())))
                                    for field in fields],
                        "offsets": [field["offset"] for field in fields],
                        "itemsize": described["size"]})


def test_push_peek_and_pop_need_no_layout(typed):
    typed.emberq("push", "q", SEVEN.decode())
    typed.emberq("push", "q", input=SEVEN)
    typed.emberq("push", "q", "--csv", input=b"score,id\n0.5,7\n")
    assert typed.emberq("peek", "q", "--all").stdout == 3 * SEVEN
    assert typed.emberq("peek", "q", "--csv").stdout == b"id,score\n7,0.5\n"
    assert typed.emberq("pop", "q", "--csv").stdout == b"id,score\n7,0.5\n"
    assert typed.emberq("pop", "q").stdout == SEVEN
    assert drain(typed) == [SEVEN_BYTES]


@pytest.mark.plain_only
def test_another_struct_or_a_format_comes_first(typed):
    typed.emberq("push", "q", "--struct", PAIR, '{"left":-1,"right":2}')
    typed.emberq("push", "q", "--format", "lines", "12345678")
    assert typed.emberq("peek", "q", "-0").stdout == struct.pack("<iix", -1, 2)
    assert typed.emberq("pop", "q", "--struct", PAIR).stdout == b'{"left":-1,"right":2}\n'
    assert typed.emberq("pop", "q", "--format", "lines").stdout == b"12345678\n"
    for command in ["push"], ["pop"], ["peek"], ["work", "true"]:
        assert "has 4 bytes, and the records of 'q' have 8" in complaint(
            typed, command[0], "--struct", "int a;", "q", *command[1:])


def test_stat_describes_the_type_and_list_only_its_size(daemon):
    daemon.emberq("create", "q", "--size", "4k", "--struct", MIXED)
    daemon.emberq("push", "q", json.dumps(MIXED_VALUE))
    queue = daemon.stat("q")
    assert (queue["record_size"], queue["max_message"]) == (80, 80)
    assert queue["record_type"] == {"size": 80, "fields": [
        {"name": "ok", "type": "bool", "offset": 0},
        {"name": "corners", "type": "struct", "offset": 4, "size": 12, "shape": [2], "fields": [
            {"name": "at", "type": "int16", "offset": 0, "shape": [2], "vector": True},
            {"name": "tag", "type": "string", "offset": 4, "size": 3, "shape": [2]}]},
        {"name": "m", "type": "float64", "offset": 32, "shape": [2, 2]},
        {"name": "h", "type": "float16", "offset": 64},
        {"name": "b", "type": "bfloat16", "offset": 66}]}
    [listed] = json.loads(daemon.emberq("list", "--json").stdout)
    assert listed["record_size"] == 80 and "record_type" not in listed
    table = daemon.emberq("stat", "q").stdout.decode()
    assert "\nrecord           80 bytes\n" in table
    assert "\n     8      6  string      tag[2]\n    32     32  float64   m[2][2]\n" in table

    assert json.loads(daemon.emberq("peek", "q").stdout) == MIXED_VALUE
    assert (daemon.emberq("peek", "q", "--csv").stdout ==
            daemon.emberq("peek", "q", "--csv", "--struct", MIXED).stdout)
    [row] = numpy.frombuffer(drain(daemon)[0], dtype_of(queue["record_type"]))
    assert row["ok"] and row["h"] == 0.25 and row["b"] == 0x4000
    assert row["m"].tolist() == MIXED_VALUE["m"]
    assert row["corners"]["at"].tolist() == [[1, -2], [3, 4]]
    assert row["corners"]["tag"].tolist() == [[b"a", b"bcd"], [b"", b"e"]]


@pytest.mark.plain_only
def test_any_layout_comes_back_as_its_source_reads(daemon):
    chance = random.Random(13)
    for _ in range(15):
        source, values = random_struct(chance, "s")
        daemon.emberq("create", "q", "--fresh", "--size", "4k", "--struct", source)
        daemon.emberq("push", "q", "--struct", source, json.dumps(values))
        assert json.loads(daemon.emberq("peek", "q").stdout) == values
        [row] = numpy.frombuffer(drain(daemon)[0], dtype_of(daemon.stat("q")["record_type"]))
        for name, value in values.items():
            found = row[name].astype(str) if row[name].dtype.kind == "S" else row[name]
            assert found.tolist() == value, source


def test_a_dump_and_its_type_make_the_queue_again(typed):
    put(typed, "q", [SEVEN_BYTES, b"\xff" * 8])
    dump = typed.emberq("peek", "q", "--all", "--format", "jsonl").stdout
    described = typed.stat("q")["record_type"]
    typed.emberq("create", "copy", "--size", "4k", "--struct",
                 "\ufeff" + json.dumps(described, indent=2))
    typed.emberq("push", "copy", "--format", "jsonl", input=dump)
    assert typed.stat("copy")["record_type"] == described
    assert drain(typed, "copy") == drain(typed)
    assert "'id' ends outside" in complaint(
        typed, "create", "bad", "--struct", json.dumps({**described, "size": 2}), status=2)


def test_create_again_says_what_differs(typed):
    def again(*options, name="q"):
        return complaint(typed, "create", name, "--size", "4k", *options)

    typed.emberq("create", "q", "--size", "4k", "--max-message", 8, "--struct",
                 "struct hit { unsigned id; float score; };")
    assert "with a record type, of 8 bytes" in again()
    assert "with a record type, of 8 bytes" in again("--max-message", 8)
    assert "of 8 bytes and not 12" in again("--struct", HIT + "int more;")
    assert "from field 'score' on" in again("--struct", "uint32_t id; int score;")
    assert "from field 'id' on" in again("--struct", "uint32_t key; float score;")
    assert "producers 1" in again("--struct", HIT, "--producers", 2)
    typed.emberq("create", "plain", "--size", "4k", "--max-message", 8)
    assert "no record type" in again("--struct", HIT, name="plain")
    assert "leave --max-message out" in complaint(
        typed, "create", "q", "--fresh", "--struct", HIT, "--max-message", "1k", status=2)
    assert b"add --struct" in typed.emberq("create", "q", "--fresh", "--size", "4k").stderr
    assert not {"record_size", "record_type"} & typed.stat("q").keys()
    assert not typed.emberq("create", "q", "--fresh", "--size", "4k").stderr


def test_a_type_has_limits(daemon):
    def fields(count, name):
        return "".join(f"int {name}{index};" for index in range(count))

    daemon.emberq("create", "q", "--size", "16k", "--struct", fields(1024, "field"))
    assert daemon.stat("q")["record_type"]["fields"][-1]["offset"] == 4092
    nested = "struct s0 { char c; };" + "".join(
        f"struct s{n + 1} {{ s{n} a, b, c, d, e, f, g, h, i, j; }};" for n in range(8))
    for source in fields(1024, "a_name_that_is_longer_"), nested:
        assert "limit of 60k" in complaint(daemon, "create", "r", "--struct", source, status=2)
    daemon.emberq("create", "large", "--struct", "char c[3 << 20];")
    assert [daemon.stat("large")[key] for key in ("size", "max_message")] == [16 << 20, 3 << 20]
    assert "--size of 8k" in complaint(daemon, "create", "r", "--size", "4k", "--struct",
                                       "char c[4090];", status=2)
    daemon.emberq("create", "deep", "--struct", nested.replace(", b, c, d, e, f, g, h, i, j", ""))
    assert daemon.emberq("peek", "deep", "--all", "--csv").stdout == b"a." * 8 + b"c\n"


@pytest.mark.parametrize("format, input, words", [
    ("lines", b"12345678\nshort\n", "has 5 bytes, and the records of queue 'q' have 8"),
    ("lines", b"12345678\n" + b"x" * 99, "has 99 bytes, and the records of queue 'q' have 8"),
    ("nul", b"12345678\0" + b"x" * (2 << 20), "the queue's records have 8"),
    ("framed", framed([SEVEN_BYTES]) + b"\0\0\0\1",
     "16777216 bytes, and the queue's records have 8"),
], ids=["short", "long", "endless", "frame"])
def test_a_push_of_another_size_names_both(typed, format, input, words):
    said = complaint(typed, "push", "q", "--format", format, input=input)
    assert words in said and "1 message went in" in said and "--max-message" not in said


@pytest.mark.plain_only
def test_a_kernel_pushes_only_records(typed):
    kernel = Puppet(typed).run("port q")
    for text in "1234567", "123456789":
        assert kernel.do("gpu_push", text, errors=[errno.EMSGSIZE]).result == -errno.EMSGSIZE
    kernel.run("gpu_push 12345678").leave()
    assert drain(typed) == [b"12345678"]


@pytest.mark.plain_only
def test_csv_needs_a_type_and_creates_no_queue_without_one(daemon):
    daemon.emberq("create", "plain", "--size", "4k")
    for command, queue in ("pop", "plain"), ("pop", "missing"), ("push", "missing"):
        assert "needs --struct" in complaint(daemon, command, queue, "--csv", status=2)
    assert [queue["name"] for queue in json.loads(daemon.emberq("list", "--json").stdout)] == [
        "plain"]


@pytest.mark.parametrize("first", [None, PAIR])
@pytest.mark.plain_only
def test_a_follower_never_prints_a_successor_s_messages(daemon, first):
    if first:
        daemon.emberq("create", "q", "--size", "4k", "--struct", first)
    follower = start(daemon, "pop", "q", "--follow", stdout=PIPE, stderr=PIPE)
    put(daemon, "q", [struct.pack("<ii", 1, 2)])
    assert read_until(follower.stdout, b"\n") == (
        b'{"left":1,"right":2}\n' if first else struct.pack("<ii", 1, 2) + b"\n")
    assert "--fresh" in complaint(daemon, "create", "q", "--struct", HIT)
    daemon.emberq("create", "q", "--fresh", "--size", "4k", "--struct", HIT)
    daemon.emberq("push", "q", input=SEVEN)
    printed, said = follower.communicate(timeout=PATIENCE)
    assert (printed, follower.returncode) == (b"", 1) and b"replaced" in said
    assert daemon.emberq("pop", "q").stdout == SEVEN


def test_move_hands_the_type_on_and_mixes_none(typed):
    typed.emberq("push", "q", input=SEVEN)
    for name, layout, sizes in ("pairs", PAIR, "8 and 8"), ("ints", "int a;", "8 and 4"):
        typed.emberq("create", name, "--size", "4k", "--struct", layout)
        assert f"different record types, of {sizes} bytes" in complaint(typed, "move", "q", name)
    typed.emberq("move", "q", "new")
    assert typed.emberq("pop", "new").stdout == SEVEN
    put(typed, "plain", [SEVEN_BYTES, b"abc", SEVEN_BYTES])
    assert "has 3 bytes, and the records of queue 'q' have 8" in complaint(
        typed, "move", "plain", "q")
    assert (drain(typed), drain(typed, "plain")) == ([SEVEN_BYTES], [b"abc", SEVEN_BYTES])


@pytest.mark.parametrize("options, given", [
    ([], SEVEN), (["--format", "raw"], SEVEN_BYTES),
    (["--format", "framed"], framed([SEVEN_BYTES])),
    (["--struct", "char c[8];"], b'{"c":"\\u0007"}\n')], ids=["type", "raw", "framed", "struct"])
@pytest.mark.plain_only
def test_a_job_gets_json_unless_told_otherwise(typed, options, given):
    typed.emberq("push", "q", input=SEVEN)
    assert work(typed, "--all", *options, "cat").stdout == given


def test_dead_letters_keep_their_type(typed):
    typed.emberq("push", "q", input=SEVEN)
    work(typed, "--all", "--retries", 0, "--joblog", "tries", "false")
    assert json.loads((typed.home / "tries").read_text())["message"] == json.loads(SEVEN)
    assert typed.emberq("peek", "q.dead").stdout == SEVEN
    typed.emberq("move", "q.dead", "q")
    assert work(typed, "--all", "echo", "{}").stdout == SEVEN
    typed.emberq("create", "q", "--fresh", "--size", "4k", "--struct", PAIR)
    assert "'q.dead' has another record type" in complaint(typed, "work", "q", "--all", "true")


def test_a_job_s_output_becomes_a_record_or_the_job_fails(daemon):
    daemon.emberq("create", "out", "--size", "4k", "--struct", HIT)
    put(daemon, "q", [b'{\n  "score": 0.5,\n  "id": 7\n}\n', b'{"id":7}', b""])
    said = work(daemon, "--all", "--retries", 0, "--output", "out", "cat").stderr
    assert b"no record for 'out': field 'score' is missing" in said and b"printed nothing" in said
    assert (drain(daemon, "out"), drain(daemon, "q.dead")) == ([SEVEN_BYTES], [b'{"id":7}', b""])

    put(daemon, "q", [b"abc", SEVEN_BYTES, b"123456789"])
    said = work(daemon, "--all", "--retries", 0, "--output", "out", "--format", "raw", "cat").stderr
    assert b"printed 3 bytes for a record of 8" in said and b"printed over 8 bytes" in said
    assert drain(daemon, "out") == [SEVEN_BYTES]
