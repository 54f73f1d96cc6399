"""The bfs example on the host back end, against a plain search, and the files that it reads."""

import bz2
import collections
import gzip
import io
import json
import random
import re
import struct
import subprocess
import zipfile

import pytest

from support.harness import BUILD, PATIENCE

BFS = BUILD / "examples" / "bfs"
RECORD = struct.Struct("<III")


def as_text(edges):
    return b"".join(b"%d %d\n" % edge for edge in edges)


def plain_search(edges, source):
    targets = collections.defaultdict(list)
    for start, end in edges:
        targets[start].append(end)
    hops, queue = {source: 0}, [source]
    for node in queue:
        for target in targets[node]:
            if target not in hops:
                hops[target] = hops[node] + 1
                queue.append(target)
    return sorted(hops.items())


def distances(output):
    return [tuple(map(int, line.split(b"\t"))) for line in output.splitlines()]


def records(daemon, queue):
    return list(RECORD.iter_unpack(daemon.emberq("pop", queue, "-f", "--format", "raw").stdout))


def path(nodes):
    return list(zip(nodes, nodes[1:]))


def random_graph(seed, nodes, edges):
    rng = random.Random(seed)
    ids = [0, *(rng.getrandbits(rng.choice([16, 33, 64])) for _ in range(nodes))]
    return [(0, ids[1]), *((rng.choice(ids), rng.choice(ids)) for _ in range(edges))]


def grid(side):
    return [(y * side + x, (y + dy) * side + x + dx) for y in range(side) for x in range(side)
            for dx, dy in [(1, 0), (0, 1), (-1, 0)] if 0 <= x + dx < side and y + dy < side]


GRAPHS = {
    "sparse": random_graph(1, 1000, 2000),
    "dense": random_graph(2, 60, 6000),
    "path": path(range(300)),
    "star": [(0, 1), *((1, leaf) for leaf in range(2, 3000))],
    "star from its hub": [(0, leaf) for leaf in range(1, 3000)],
    "grid": grid(24),
    "islands": [*path(range(9)), *path(range(20, 40)), (25, 3)],
    "dead end": [(1, 0)],
}


@pytest.mark.parametrize("width, strict", [
    ("32", "0"), *(pytest.param(*mode, marks=pytest.mark.plain_only)
                   for mode in [("64", "0"), ("32", "1"), ("64", "1")])])
def test_it_agrees_with_a_plain_search(daemon, width, strict):
    env = {"EMBERQ_WAVE_WIDTH": width, "EMBERQ_HOST_STRICT": strict}
    for number, (name, edges) in enumerate(GRAPHS.items()):
        found = daemon.run(BFS, "-", 0, f"q{number}", input=as_text(edges), env=env)
        expected = plain_search(edges, 0)
        assert (distances(found.stdout), found.stderr) == (expected, b""), name
        nodes = len({node for edge in edges for node in edge})
        assert records(daemon, f"q{number}")[-1] == (len(expected), nodes, 1), name


@pytest.mark.plain_only
def test_a_hub_whose_distance_is_lowered_does_not_overflow_the_frontier(daemon):
    """The only wave takes node 64 along with nodes that are a hop further on, and those get to
    the hub first. Its slices outnumber the nodes, so they would not fit twice."""
    hub = 500
    edges = [*((0, node) for node in range(1, 71)), (64, 80), (64, 81), (64, 82), (64, hub),
             *(edge for n in range(1, 71) if n != 64 for edge in path([n, 100 + n, hub])),
             *[(hub, 501)] * 64 * 200]
    found = daemon.run(BFS, "-", 0, "q", input=as_text(edges),
                       env={"EMBERQ_WAVE_WIDTH": "64", "EMBERQ_HOST_WAVES": "1"})
    assert distances(found.stdout) == plain_search(edges, 0)


def test_undirected_edges_lead_both_ways(daemon, tmp_path):
    edges = random_graph(3, 500, 500)
    (tmp_path / "edges").write_bytes(as_text(edges))
    found = distances(daemon.run(BFS, "--undirected", tmp_path / "edges", 0, "q").stdout)
    assert found == plain_search(edges + [edge[::-1] for edge in edges], 0)
    assert found != plain_search(edges, 0)


@pytest.mark.plain_only
def test_progress_can_be_followed_as_the_usage_says(daemon):
    layout = re.search("--struct '(.*)'", daemon.run(BFS, status=2).stderr.decode())[1]
    follower = daemon.spawn("emberq", "pop", "q", "--follow", "--struct", layout,
                            stdout=subprocess.PIPE)
    daemon.run(BFS, "-", 0, "q", input=as_text(path(range(250)) + [(777, 0)]))
    assert list(map(json.loads, follower.communicate(timeout=PATIENCE)[0].splitlines())) == [
        *({"reached": reached, "nodes": 251, "done": 0} for reached in range(3, 250, 3)),
        {"reached": 250, "nodes": 251, "done": 1}]
    assert follower.returncode == 0


@pytest.mark.plain_only
def test_a_full_queue_that_nobody_reads_holds_nothing_up(daemon):
    daemon.emberq("create", "q", "--size", "4k")
    daemon.emberq("push", "q", "--timeout", "0", input=b"twelve bytes\n" * 900, status=3)
    found = daemon.run(BFS, "-", 0, "q", input=as_text(path(range(199))))
    assert (distances(found.stdout), found.stderr) == ([(node, node) for node in range(199)], b"")
    posted = [record for record in records(daemon, "q") if record != RECORD.unpack(b"twelve bytes")]
    assert (len(posted), posted[-1]) == (100, (199, 199, 1))


def test_a_queue_that_takes_no_records_costs_only_the_progress(daemon):
    daemon.emberq("create", "q", "--max-message", "8")
    found = daemon.run(BFS, "-", 1, "q", input=b"1 2\n")
    assert found.stdout == b"1\t0\n2\t1\n" and b"12 bytes" in found.stderr
    assert records(daemon, "q") == []


@pytest.mark.plain_only
def test_a_second_run_is_refused_and_adds_nothing(daemon):
    daemon.run(BFS, "-", 1, "q", input=b"1 2\n")
    again = daemon.run(BFS, "-", 2, "q", input=b"1 2\n", status=1)
    assert again.stdout == b"" and b"sealed" in again.stderr
    assert records(daemon, "q") == [(2, 2, 0), (2, 2, 1)]


SAME_GRAPH = {
    "snap": b"# Directed graph: x.txt \r\n# Nodes: 3 Edges: 2\r\n# From\tTo\r\n1\t20\r\n20\t3\r\n",
    "konect": b"% asym positive\n% 2 3 3\n1 20 1 1082008561 \n20 3\t-0.5e3 1082008930\n",
    "commas": b"1,20,0.5\n,,\n20 , 3,\n",
    "notepad": b"\xef\xbb\xbf1 20\r\n\r\n \t\r\n  20   3",
    "marked comment": b"\xef\xbb\xbf# caf\xe9\n1 20 # first\n % second\n20 3\r\r\n",
    "loops and repeats": b"1 1\n1 20\n1 20\n20 1\n020 3\n3 3\n",
    "long lines": b"#" + b"x" * 100000 + b"\n1 20 " + b"9" * 100000 + b"\n20 3\n",
    "matrix": b"%%MatrixMarket matrix coordinate real general\n%\n\n20 20 2\n1 20 .5\n20 3 1\n",
}


def test_it_reads_files_as_they_are_published(daemon):
    for number, (name, text) in enumerate(SAME_GRAPH.items()):
        found = daemon.run(BFS, "-", 1, f"q{number}", input=text)
        assert (found.stdout, found.stderr) == (b"1\t0\n3\t2\n20\t1\n", b""), name


def test_ids_keep_all_their_64_bits(daemon):
    ids = [2**64 - 1, 2**32, 0, 2**63, 2**64 - 2]
    found = daemon.run(BFS, "-", ids[0], "q", input=as_text(path(ids)))
    assert distances(found.stdout) == sorted(zip(ids, range(5)))


@pytest.mark.plain_only
@pytest.mark.parametrize("banner", [
    b"% sym unweighted", b"# Undirected graph: x.txt",
    b"%MatrixMarket matrix coordinate pattern symmetric\n2 2 1"], ids=["konect", "snap", "matrix"])
def test_a_file_that_calls_itself_undirected_gets_a_reminder(daemon, banner):
    one_way = daemon.run(BFS, "-", 1, "a", input=banner + b"\n2 1\n")
    assert one_way.stdout == b"1\t0\n" and b"--undirected" in one_way.stderr
    both_ways = daemon.run(BFS, "--undirected", "-", 1, "b", input=banner + b"\n2 1\n")
    assert (both_ways.stdout, both_ways.stderr) == (b"1\t0\n2\t1\n", b"")


def zipped(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("edges", text)
    return data.getvalue()


MATRIX = b"%%MatrixMarket matrix coordinate pattern general\n"
BAD_FILES = [
    (b"# c\n\n1 2\n3\n", ":4: there is only one id"),
    (b"1 2\r\n3 \r\n", ":2: there is only one id"),
    (b"1 2\n3,", ":2: there is only one id"),
    (b"1 2\n2 -3\n", ":2: '-3' is negative"),
    (b"1 %d\n" % 2**64, f":1: '{2**64}' is too large"),
    (b"1 2\n1.5 2\n", ":2: '1.5' is not a whole number"),
    (b"1 12abc\n", ":1: '12abc' is not a whole number"),
    (b"1,,2\n", ":1: '' is not a whole number"),
    (b"1;2\n", ":1: '1;2' is not .* by blanks or by a comma"),
    (b"1,000\t2,000\n", ":1: '000\t2' is not"),
    (b"1 2,000\n", ":1: '2,000' is not"),
    (b"source,target\n1,2\n", ":1: 'source' .* header row"),
    (b"node_1,node_2\n1,2\n", ":1: 'node_1' .* header row"),
    (b"1 2\n2 3\0 4\n", ":2: there is a NUL byte"),
    (b"# c\r1 2\r2 3\r", ":1: .* lone CR"),
    (b"1 2 1\r2 3 1\r", ":1: .* lone CR"),
    ("1 2\n".encode("utf-16"), ":1: this is UTF-16"),
    ("1 2\n".encode("utf-16-be"), ":1: .*UTF-16"),
    (gzip.compress(b"1 2\n"), ":1: this is gzip data.* zcat"),
    (bz2.compress(b"1 2\n"), ":1: .*bzip2"),
    (zipped(b"1 2\n"), ":1: .* zip "),
    (b"% bip unweighted\n1 1\n", ":1: the graph is bipartite"),
    (b"%%MatrixMarket matrix array real general\n2 2\n", ":1: .* coordinate form"),
    (MATRIX + b"2 3 1\n1 2\n", ":2: the matrix is not square"),
    (MATRIX + b"1 2\n", ":2: .* size line must come first"),
    (MATRIX + b"3 3 2\n1 2\n", ": its size line promises 2 entries, but it has 1"),
    (b"", ": it has no edges"),
    (b"# Nodes: 0\n\n", ": it has no edges"),
]


def test_a_bad_file_is_refused_with_its_line_and_the_cause(daemon, tmp_path):
    for text, words in BAD_FILES:
        (tmp_path / "edges").write_bytes(text)
        refusal = daemon.run(BFS, "edges", 1, "q", status=1, cwd=tmp_path)
        assert re.fullmatch(f".*bfs: edges{words}.*\n", refusal.stderr.decode()), text
        assert refusal.stdout == b""
    daemon.emberq("stat", "q", status=1)


@pytest.mark.plain_only
def test_bad_arguments_are_named(daemon):
    for arguments, status, words in [
            (["-", "1"], 2, b"usage"),
            (["--directed", "1", "q"], 2, b"usage"),
            (["-", "1", "--undirected"], 2, b"usage"),
            (["-", "one", "q"], 2, b"'one' is not a whole number"),
            (["-", "2", "q"], 1, b"no edge has the node 2; the ids go from 1 to 3"),
            (["-", "1", "bad name"], 1, b"name"),
            (["/no/such/file", "1", "q"], 1, b"/no/such/file: No such file"),
            (["/", "1", "q"], 1, b"/: Is a directory")]:
        assert words in daemon.run(BFS, *arguments, input=b"1 3\n", status=status).stderr


def test_a_failed_write_is_an_error(daemon):
    with open("/dev/full", "wb") as full:
        error = daemon.run(BFS, "-", 1, "q", input=b"1 2\n", stdout=full, status=1).stderr
    assert b"cannot write the distances: No space left" in error
