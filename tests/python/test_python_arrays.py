"""Arrays as messages, views into the queue, and record types as dtypes."""

import array
import ctypes
import io
import random
import sys
import tracemalloc

import numpy
import pytest

pytestmark = pytest.mark.plain_only


@pytest.fixture
def q(emberq):
    with emberq.Queue("q", max_message=4 << 20) as opened:
        yield opened


class Tensor:
    """It has only DLPack."""

    def __init__(self, source, device=1):
        self.source, self.device = source, device

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


GRID = numpy.arange(24, dtype="f4").reshape(2, 3, 4)
PADDED = numpy.dtype([("größe", "u1"), ("at", "f8", 2), ("in", [("s", "S3")])], align=True)

SOURCES = {
    "contiguous": (GRID, GRID),
    "strided": (GRID[:, ::-2, 1:], GRID[:, ::-2, 1:]),
    "Fortran": (GRID.T, GRID.T),
    "empty": (GRID[:, :0], GRID[:, :0]),
    "scalar": (numpy.float16(2), numpy.array(2, "f2")),
    "big-endian": (GRID.astype(">i2"), GRID.astype(">i2")),
    "dates": (numpy.arange(3).astype("M8[s]"),) * 2,
    "structs": (numpy.ones(3, PADDED),) * 2,
    "long": (numpy.arange(1 << 18),) * 2,
    "bytes": (b"ab", numpy.array([97, 98], "u1")),
    "array.array": (array.array("h", [1, 2]), numpy.array([1, 2], "i2")),
    "ctypes": ((ctypes.c_double * 2 * 1)((1, 2)), numpy.array([[1.0, 2.0]])),
    "DLPack": (Tensor(GRID[1, :, ::2]), GRID[1, :, ::2]),
}


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape) and (got == expected).all()


@pytest.mark.parametrize("source, expected", SOURCES.values(), ids=SOURCES)
def test_an_array_crosses_with_its_dtype_and_shape(q, source, expected):
    for _ in range(4):
        q.push_array(source)
    got = q.pop_array()
    assert_same(got, expected)
    assert got.flags.writeable
    for copy in True, False:
        with q.acquire(copy=copy) as message:
            assert_same(message.array(), expected)
            assert message.array().flags.aligned and not message.array().flags.writeable
    assert_same(numpy.load(io.BytesIO(q.pop())), expected)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_an_npy_file_is_an_array(q, version):
    for source in GRID.T, numpy.ones(3, PADDED):
        file = io.BytesIO()
        numpy.lib.format.write_array(file, source, version)
        q.push(file.getvalue())
        assert_same(q.pop_array(), source)


def test_a_large_array_is_copied_once_or_not_at_all(q):
    def heap_of(action):
        tracemalloc.start()
        action()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return round(peak / sent.nbytes)

    def read_in_place():
        with q.acquire(copy=False) as message:
            assert message.array().sum() == sent.size

    sent = numpy.ones((512, 512))
    q.push_array(sent)
    assert [heap_of(action) for action in (
        lambda: q.push_array(sent), lambda: q.push_array(sent.T), read_in_place, q.pop_array,
    )] == [0, 0, 0, 1]


def test_what_is_no_array_is_refused(daemon, emberq, q):
    for source, words in [
        ([1, 2], "a list is no array"), (numpy.array([None]), "pointers"),
        (numpy.zeros(1, [("a", "O")]), "pointers"), (Tensor(GRID, device=2), "to the CPU"),
        (numpy.ma.masked_array([1], [True]), "mask"),
        (numpy.ones(1, "u1,u2")[["f1", "f0"]], "repack"),
    ]:
        with pytest.raises(TypeError, match=words):
            q.push_array(source)
    with pytest.raises(ValueError, match="a larger max_message"):
        q.push_array(numpy.zeros(4 << 20, "u1"))
    with pytest.raises(ValueError, match="negative"):
        q.reserve_array((-1, -1), "u1")
    daemon.emberq("create", "typed", "--struct", "char bytes[129];")
    with pytest.raises(ValueError, match="push_records"):
        emberq.Queue("typed").push_array(b"x")
    assert q.stat().pushed == 0


def npy(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


def header_of(descr, shape):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"


DAMAGED = [
    (b"", "no array"),
    (b"hello, world", "no array"),
    (b"\x93NUMPY", "version"),
    (b"\x93NUMPY\7\0\1\0x", "version"),
    (b"\x93NUMPY\1\0\xff\0{}", "length"),
    (npy("{}"), "damaged"),
    (npy("(" * 5000), "damaged"),
    (npy("__import__('os').abort()"), "damaged"),
    (npy(header_of("'nonsense'", ())), "damaged"),
    (npy(header_of("'M8[s/0]'", (1,)), bytes(8)), "damaged"),
    (npy(header_of("'V0'", (2**60,))), "damaged"),
    (npy(header_of([], (2**60,))), "damaged"),
    (npy(header_of([("a", [("b", "u1", (0,))], (2**30,)), ("c", "u1")], ()), b"x"), "damaged"),
    (npy(header_of("'|O'", (1,)), bytes(8)), "objects"),
    (npy(header_of([("a", "|O")], (1,)), bytes(8)), "objects"),
    (npy(header_of("'u1'", (-1, -1)), b"x"), "shape"),
    (npy(header_of("'u1'", [1]), b"x"), "shape"),
    (npy(header_of("'u1'", (2,)), b"x"), "1 bytes follow"),
    (npy(header_of("'u1'", (2,)), b"xyz"), "3 bytes follow"),
    (npy(header_of("'u1'", (2**70, 0))), "dimension"),
]


def test_a_damaged_header_is_a_value_error_and_stays_queued(q):
    for data, words in DAMAGED:
        q.push(data)
        with pytest.raises(ValueError, match=words):
            q.pop_array()
        with q.acquire(0, copy=False) as message:
            with pytest.raises(ValueError, match=words) as caught:
                message.array()
            assert (message.data, message.deliveries) == (data, 1) and caught


@pytest.mark.filterwarnings("ignore")
def test_no_damage_to_a_header_raises_anything_else(q):
    q.push_array(numpy.ones((2, 1), PADDED))
    sound, dice = q.pop(), random.Random(1)
    for _ in range(3000):
        data = bytearray(sound)
        data[dice.randrange(data.index(b"}") + 1)] = dice.choice(b"\0\xff-0189OSUV'\"()[],\\ ")
        q.push(data)
        try:
            assert not q.pop_array().dtype.hasobject
        except ValueError:
            assert q.pop(0) == data


VIEWS = {
    "data": lambda message: message.data,
    "slice": lambda message: message.data[1:],
    "array": lambda message: message.array(),
    "row": lambda message: message.array()[0].T,
    "frombuffer": lambda message: numpy.frombuffer(message.data, "u1"),
    "ndarray": lambda message: numpy.ndarray(1, "u1", message.data),
}


@pytest.mark.parametrize("make_view", VIEWS.values(), ids=VIEWS)
def test_a_message_cannot_be_settled_under_a_view(q, make_view):
    q.push_array(GRID)
    with pytest.raises(BufferError, match="still alive"), q.acquire(copy=False) as message:
        view = make_view(message)
    for settle in message.ack, message.nack, message.keep:
        with pytest.raises(BufferError):
            settle()
    assert q.stat().held == 1
    del view
    message.ack()
    with pytest.raises(ValueError, match="settled"):
        make_view(message)


@pytest.mark.parametrize("way", ["close", "drop", "raise"])
def test_a_message_that_is_given_up_goes_back_with_its_last_view(emberq, q, way):
    q.push_array(GRID)
    other = emberq.Queue("q")
    message = other.acquire(copy=False)
    view = message.array()
    if way == "raise":
        with pytest.raises(KeyError), message:
            raise KeyError
    elif way == "close":
        other.close()
    else:
        del message, other
    assert q.stat().held == 1 and (view == GRID).all()
    del view
    assert q.acquire(0).deliveries == 2


def test_a_reservation_is_pushed_unless_its_block_raises(q):
    with pytest.raises(KeyError), q.reserve(4) as view:
        view[:] = b"lost"
        raise KeyError
    for data in b"", b"kept", bytes(range(256)) * 100:
        with q.reserve(len(data)) as view:
            view[:] = data
        assert q.pop(0) == data
    with pytest.raises(ValueError, match="released"):
        view[0] = 0

    with q.reserve_array((2, 3), ("f4", 4)) as room:
        room[...] = GRID
    with pytest.raises(ValueError, match="read-only"):
        room[...] = 0
    assert_same(q.pop_array(0), GRID)


def test_a_view_that_outlives_its_reservation_is_an_error_and_reaches_nothing(q):
    for reserve, make_view in [
        (lambda: q.reserve(8), lambda view: view[1:]),
        (lambda: q.reserve(8), lambda view: numpy.ndarray(8, "u1", view)),
        (lambda: q.reserve_array(8, "u1"), lambda room: room[1:]),
    ]:
        with pytest.raises(BufferError, match="nothing was pushed"), reserve() as room:
            leaked = make_view(room)
            leaked[0] = 7
        q.push(b"next")
        assert leaked[0] == 0 and q.pop(0) == b"next"


def test_a_debugger_is_not_taken_for_a_view(q):
    def trace(frame, event, argument):
        assert frame.f_locals is not None
        return trace

    with q.reserve(1), q.reserve_array(1, "u1"):
        sys.settrace(trace)
    sys.settrace(None)
    assert q.stat().messages == 2


def test_even_a_bare_pointer_cannot_change_what_was_pushed(q):
    with q.reserve_array(5000, "u1") as room:
        room[:] = 1
        address = room.ctypes.data
    ctypes.memset(address, 2, 5000)
    assert set(q.pop_array()) == {1}


def test_a_close_ends_a_reservation(emberq, q):
    with pytest.raises(ValueError, match="closed"), q.reserve(4) as view:
        q.close()
        view[:] = b"late"
    with emberq.Queue("q") as other:
        other.push(b"next")
        assert other.pop(0) == b"next"


def test_the_dtype_has_the_structs_own_offsets(daemon, emberq, q):
    daemon.emberq("create", "t", "--struct", "unsigned id; float2 at; double score;")
    daemon.emberq("push", "t", input=b'{"id":1,"at":[1.5,2.5],"score":3}\n')
    with emberq.Queue("t") as typed:
        rows = numpy.empty(2, typed.dtype)
        for call in typed.push_records, typed.pop_records:
            with pytest.raises(ValueError, match="own dtype"):
                call(numpy.zeros(1, numpy.dtype("u4, (2,)f4, f8", align=True)))
        assert typed.pop_records(rows) == typed.push_records(numpy.ones(1, "u4,u4,c8,f8")) == 1
    assert (rows[0]["id"], list(rows[0]["at"]), rows[0]["score"]) == (1, [1.5, 2.5], 3)
    assert q.dtype is None


def test_the_dtype_has_every_kind_of_field(daemon, emberq):
    daemon.emberq("create", "t", "--struct", "bool ok; __half h; __nv_bfloat16 b; char name[2][3];"
                  "struct { int8_t a; int64_t z; } parts[2]; uint16_t grid[1][2]; char last;")
    with emberq.Queue("t") as typed:
        row = numpy.zeros(1, typed.dtype)
        row[0] = True, 0.5, 0x3fc0, [b"ab", b"c"], [(-1, -2), (3, 4)], [[5, 6]], 7
        typed.push_records(row)
    assert daemon.emberq("pop", "t").stdout == (
        b'{"ok":true,"h":0.5,"b":1.5,"name":["ab","c"],"parts":[{"a":-1,"z":-2},{"a":3,"z":4}],'
        b'"grid":[[5,6]],"last":7}\n')
