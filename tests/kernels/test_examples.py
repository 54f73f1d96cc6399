"""The examples on the host back end, as real processes beside the command line."""

import random
import signal
import struct
import subprocess
import zlib

import pytest

from support.harness import BUILD, EMBERQ, LINK_EMBERQ, PATIENCE, ROOT, wait_until

CHECKSUM = BUILD / "examples" / "checksum"
DEMO = ROOT / "docs" / "examples" / "demo"
FETCH_ROW = DEMO.with_name("fetch-row")
LOOKUP = BUILD / "examples" / "lookup"
SEARCH = BUILD / "examples" / "search"
STEPS = BUILD / "examples" / "steps"


@pytest.fixture(params=["32", "64"])
def width(request):
    return {"EMBERQ_WAVE_WIDTH": request.param}


def summed(message):
    return b"%08x %s" % (zlib.crc32(message), message)


def framed(messages):
    return b"".join(struct.pack("<I", len(message)) + message for message in messages)


def unframed(data):
    at = 0
    while at < len(data):
        end = at + 4 + struct.unpack_from("<I", data, at)[0]
        yield data[at + 4:end]
        at = end


def offsets(data):
    return sorted(offset for offset, in struct.iter_unpack("<Q", data))


def test_checksum_agrees_with_zlib_and_seals(daemon, width):
    rng = random.Random(1)
    messages = [rng.randbytes(size) for size in [*range(600), 70000, 2**20 - 9]]
    kernel = daemon.spawn(CHECKSUM, "in", "out", env=width)
    daemon.emberq("push", "in", "--format", "framed", "--seal", input=framed(messages))
    output = daemon.emberq("pop", "out", "--follow", "--format", "framed").stdout
    assert sorted(unframed(output)) == sorted(map(summed, messages))
    assert kernel.wait(PATIENCE) == 0
    assert (daemon.stat("in")["messages"], daemon.stat("in")["held"]) == (0, 0)


def test_pop_prints_while_the_kernel_still_runs(daemon, width):
    kernel = daemon.spawn(CHECKSUM, "in", "out", env=width)
    for word in ("one", "two"):
        daemon.emberq("push", "in", word)
        assert daemon.emberq("pop", "out").stdout == summed(word.encode()) + b"\n"
        assert kernel.poll() is None
    daemon.emberq("seal", "in")
    assert kernel.wait(PATIENCE) == 0
    daemon.emberq("pop", "out", status=4)


def test_a_result_that_is_too_large_loses_nothing(daemon, width):
    messages = [b"%d" % number for number in range(300)]
    messages.insert(150, b"x" * 60)
    daemon.emberq("create", "out", "--max-message", "64")
    daemon.emberq("push", "in", "--seal", input=b"\n".join(messages))
    error = daemon.run(CHECKSUM, "in", "out", env=width, status=1).stderr
    assert b"69 bytes" in error and b"--max-message" in error and error.count(b"\n") == 1
    assert not daemon.stat("out")["sealed"]

    done = [line[9:] for line in daemon.emberq("pop", "out", "--all").stdout.splitlines()]
    left = daemon.emberq("pop", "in", "--all").stdout.splitlines()
    assert sorted(done + left) == sorted(messages)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_blocked_checksum_and_loses_nothing(daemon, width, how):
    messages = [b"%0100d" % number for number in range(3000)]
    daemon.emberq("create", "out", "--size", "64k")
    daemon.emberq("push", "in", "--seal", input=b"\n".join(messages))
    kernel = daemon.spawn(CHECKSUM, "in", "out", env=width, stderr=subprocess.PIPE)
    wait_until(lambda: daemon.stat("out")["messages"] > 400, "the ring to fill")
    kernel.send_signal(how)
    assert (kernel.communicate(timeout=PATIENCE)[1], kernel.returncode) == (b"", -how)
    assert not daemon.stat("out")["sealed"]

    again = daemon.spawn(CHECKSUM, "in", "out", env=width)
    output = daemon.emberq("pop", "out", "--follow").stdout
    assert sorted(output.splitlines()) == sorted(map(summed, messages))
    assert again.wait(PATIENCE) == 0


def test_checksum_says_when_its_input_is_deleted(daemon):
    daemon.emberq("push", "in", "x")
    kernel = daemon.spawn(CHECKSUM, "in", "out", stderr=subprocess.PIPE)
    daemon.emberq("pop", "out")
    daemon.emberq("delete", "in")
    assert b"deleted" in kernel.communicate(timeout=PATIENCE)[1]
    assert kernel.returncode == 1


def test_search_finds_overlapping_matches_through_a_small_ring(daemon, width, tmp_path):
    text = bytes(random.Random(2).choices(b"aaab", k=100000)) + b"aaa"
    (tmp_path / "text").write_bytes(text)
    daemon.emberq("create", "found", "--size", "64k")
    kernel = daemon.spawn(SEARCH, "aaa", tmp_path / "text", "found", env=width)
    output = daemon.emberq("pop", "found", "--follow", "--format", "raw").stdout
    assert offsets(output) == [at for at in range(len(text)) if text.startswith(b"aaa", at)]
    assert kernel.wait(PATIENCE) == 0


@pytest.mark.parametrize("text, expected", [
    (b"", []), (b"ab", []), (b"abc", [0]), (b"\0" * (2**21 - 1) + b"abc", [2**21 - 1])],
    ids=["empty", "short", "exact", "long"])
def test_search_reads_a_pipe(daemon, text, expected):
    daemon.run(SEARCH, "abc", "/dev/stdin", "found", input=text)
    assert offsets(daemon.emberq("pop", "found", "--follow", "--format", "raw").stdout) == expected


def serve_rows(daemon, folder, names):
    """Returns the rows, which fetch-row then serves on the queue "rows"."""
    rows = [name.ljust(63) + b"\n" for name in names]
    (folder / "table").write_bytes(b"".join(rows))
    daemon.spawn(EMBERQ, "work", "rows", "--reply", "-j", "8", "--", FETCH_ROW, "{}",
                 env={"TABLE": str(folder / "table")})
    return rows


def test_lookup_prints_the_first_row_that_begins_with_each_key(daemon, width, tmp_path):
    rows = serve_rows(daemon, tmp_path, [b"ant", b"bee 1", b"bee 2", b"bee 3", b"cat", b"\xc3\xa9"])
    keys = ["\xe9", "bee", "a", "bat", "bee 3", "A", rows[4].decode(), "\xff"]
    result = daemon.run(LOOKUP, "rows", len(rows), *keys, env=width, status=1)
    assert result.stdout == b"".join(rows[index] for index in (5, 1, 0, 3, 4))
    assert result.stderr.decode().splitlines() == [
        f"lookup: no row begins with '{key}'" for key in ("bat", "A", "\xff")]


def test_lookup_says_when_the_table_has_fewer_rows(daemon, tmp_path):
    serve_rows(daemon, tmp_path, [b"ant"])
    result = daemon.run(LOOKUP, "rows", 1000, "ant", status=1)
    assert b"row 500: the reply has 0 bytes, not 64" in result.stderr and not result.stdout


@pytest.mark.parametrize("command, words", [("pop", b"no reply"), ("delete", b"deleted")])
def test_lookup_says_when_its_call_fails(daemon, command, words):
    daemon.emberq("create", "rows", "--calls")
    kernel = daemon.spawn(LOOKUP, "rows", 10, "ant", stderr=subprocess.PIPE)
    wait_until(lambda: daemon.stat("rows")["calls"] == 1, "the call")
    daemon.emberq(command, "rows")
    assert words in kernel.communicate(timeout=PATIENCE)[1] and kernel.returncode == 1


def test_steps_answers_numbers_and_outlives_the_rest(daemon, width):
    kernel = daemon.spawn(STEPS, "numbers", env=width, stderr=subprocess.PIPE)
    for request in ("", "0", "1x", "10000000000"):
        assert b"no reply" in daemon.emberq("call", "numbers", request, status=1).stderr
    assert daemon.emberq("call", "numbers", input=b"1\n9780657630\n").stdout == (
        b"1 0\n9780657630 1132\n")
    daemon.emberq("delete", "numbers")
    assert b"deleted" in kernel.communicate(timeout=PATIENCE)[1] and kernel.returncode == 1


@pytest.mark.parametrize("command, status, words", [
    ([CHECKSUM], 2, b"usage"),
    ([CHECKSUM, "q", "q"], 2, b"different"),
    ([CHECKSUM, "in", "sealed"], 1, b"sealed"),
    ([CHECKSUM, "in", "bad name"], 1, b"name"),
    ([SEARCH, "", EMBERQ, "q"], 2, b"usage"),
    ([SEARCH, "x", "/no/such/file", "q"], 1, b"/no/such/file: No such file"),
    ([SEARCH, "x", "/", "q"], 1, b"Is a directory"),
    ([SEARCH, "x", "/dev/null", "sealed"], 1, b"sealed"),
    ([LOOKUP, "q", "10"], 2, b"usage"),
    ([LOOKUP, "q", "-1", "key"], 2, b"usage"),
    ([LOOKUP, "q", "10k", "key"], 2, b"usage"),
    ([LOOKUP, "q", "10", "x" * 65], 2, b"usage"),
    ([LOOKUP, "sealed", "10", "key"], 1, b"--calls"),
    ([STEPS], 2, b"usage"),
    ([STEPS, "sealed"], 1, b"--calls"),
    (["env", "EMBERQ_WAVE_WIDTH=16", CHECKSUM, "in", "out"], 1, b"32 or 64"),
])
def test_bad_input_gets_one_line(daemon, command, status, words):
    daemon.emberq("push", "sealed", "--seal", "last")
    error = daemon.run(*command, status=status).stderr
    assert words in error and error.count(b"\n") == 1


@pytest.mark.plain_only
def test_the_demo_and_the_check_for_real_devices_pass_here(daemon):
    output = daemon.run(ROOT / "tests" / "kernels" / "check-examples", BUILD, "").stdout
    assert b"host back end" in output and b"messages/s" in output
    assert b"offsets as grep" in output and b"distances as awk" in output
    assert b"5 rows as awk" in output


@pytest.mark.plain_only
@pytest.mark.parametrize("text, lines", [
    (b"", 0), (b"a\n\n\nb\n\n\n", 6), (b"\xef\xbb\xbfa\r\r\nb\rc\r\nd", 3), (b"ab\0c\n", 1)],
    ids=["empty", "blank lines", "windows", "nul"])
def test_the_demo_takes_a_file_as_it_is(daemon, tmp_path, text, lines):
    (tmp_path / "it's mine").write_bytes(text)
    assert b"All %d lines" % lines in daemon.run(DEMO, BUILD, "", tmp_path / "it's mine").stdout


@pytest.mark.plain_only
def test_the_demo_ends_when_its_file_is_refused(daemon, tmp_path):
    (tmp_path / "wide").write_text("hello\n", encoding="utf-16")
    assert b"UTF-16" in daemon.run(DEMO, BUILD, "", tmp_path / "wide", status=1).stderr


def test_the_demo_s_verifier_rejects_a_wrong_crc(daemon):
    verifier = BUILD / "tests" / "kernels" / "verify-crc"
    assert daemon.run(verifier, input=summed(b"\xffa") + b"\n").stdout == b"\xffa\n"
    daemon.run(verifier, input=summed(b"a") + b"b\n", status=1)


@pytest.mark.plain_only
@pytest.mark.parametrize("compiler", [["cc", "-std=c11"], ["c++", "-std=c++11"]], ids=["c", "c++"])
def test_a_kernel_builds_against_the_shared_library(daemon, tmp_path, compiler):
    daemon.run(*compiler, "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/libq/include",
               ROOT / "docs" / "examples" / "checksum.c", *LINK_EMBERQ, "-o", tmp_path / "checksum")
    daemon.emberq("push", "in", "--seal", "hello")
    daemon.run(tmp_path / "checksum", "in", "out")
    assert daemon.emberq("pop", "out").stdout == summed(b"hello") + b"\n"
