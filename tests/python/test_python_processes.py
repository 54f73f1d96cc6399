"""A Queue under fork, spawn and forkserver."""

import copy
import pickle

import pytest

pytestmark = pytest.mark.plain_only

METHODS = ["fork", "spawn", "forkserver"]


@pytest.mark.parametrize("method", METHODS)
def test_children_use_it_and_end_as_living_clients(daemon, script, method):
    result = script("""
        import multiprocessing, os, sys, threading, emberq

        at_import = emberq.Queue("results")
        kept = []

        def square(jobs, results):
            kept.append(results)
            for job in jobs:
                results.push(b"%d" % int(job) ** 2)

        def linger(results):
            def late():
                threading.main_thread().join()
                results.push(b"-2")

            at_import.push(b"-1")
            threading.Thread(target=emberq.Queue("idle").pop, daemon=True).start()
            while not any(client.consumer for client in emberq.Queue("idle").stat().clients):
                pass
            threading.Thread(target=late).start()

        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            jobs, results = emberq.Queue("jobs", size=4096), emberq.Queue("results")
            children = [context.Process(target=square, args=(jobs, results)) for _ in range(2)]
            children.append(context.Process(target=linger, args=(results,)))
            for child in children:
                child.start()
            for number in range(500):
                jobs.push(b"%d" % number)
            jobs.seal()
            for child in children:
                child.join()
            pool = context.Pool(1)
            pool.apply(results.push, [b"-3"])
            pool.close()
            pool.join()
            assert sorted(map(int, results.peek())) == [-3, -2, -1, *(n * n for n in range(500))]
    """, method)
    assert b"Traceback" not in result.stderr
    for name in "jobs", "results", "idle":
        stat = daemon.stat(name)
        assert (stat["producer_deaths"], stat["consumer_deaths"]) == (0, 0), name


@pytest.mark.parametrize("method", METHODS)
def test_a_grandchild_with_a_thread_ends_whatever_was_imported_first(daemon, script, method):
    script("""
        import multiprocessing.util, sys, threading, emberq

        def descend(generations):
            if generations:
                child = multiprocessing.get_context(sys.argv[1]).Process(
                    target=descend, args=[generations - 1])
                child.start()
                child.join()
            q = emberq.Queue("q")
            threading.Thread(target=lambda: (threading.main_thread().join(), q.push(b""))).start()

        if __name__ == "__main__":
            descend(2)
    """, method)
    stat = daemon.stat("q")
    assert (stat["messages"], stat["producer_deaths"]) == (3, 0)


def test_a_script_that_ends_with_a_thread_waiting_is_no_dead_client(daemon, script):
    assert not script("""
        import threading, emberq
        q = emberq.Queue("q")
        threading.Thread(target=q.pop, daemon=True).start()
        while not q.stat().clients[0].consumer:
            pass
    """).stderr
    assert daemon.stat("q")["consumer_deaths"] == 0


def test_a_childs_exit_handler_can_still_reach_its_waiting_thread(script):
    assert script("""
        import atexit, multiprocessing, threading, emberq

        def child(q):
            waiter = threading.Thread(target=lambda: print(q.pop(), flush=True), daemon=True)
            waiter.start()
            while not any(client.consumer for client in q.stat().clients):
                pass
            atexit.register(lambda: (q.push(b"stop"), waiter.join()))

        if __name__ == "__main__":
            q = emberq.Queue("q")
            multiprocessing.get_context("spawn").Process(target=child, args=[q]).start()
    """).stdout == b"b'stop'\n"


def test_a_view_can_be_read_to_the_very_end_of_a_child(script):
    assert script("""
        import atexit, multiprocessing, emberq

        def child(q):
            view = q.acquire(copy=False).data
            atexit.register(lambda: print(bytes(view), q.name))

        if __name__ == "__main__":
            q = emberq.Queue("q")
            q.push(b"still there")
            multiprocessing.get_context("spawn").Process(target=child, args=[q]).start()
    """).stdout == b"b'still there' q\n"


FORKING = """
import os, sys, threading, traceback, numpy, pytest, emberq
q = emberq.Queue("q")

def in_child(action):
    if not (child := os.fork()):
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


def test_a_fork_beside_a_waiting_thread(script):
    assert script(FORKING + """
waiter = threading.Thread(target=lambda: print(q.pop()))
waiter.start()
while not q.stat().clients[0].consumer:
    pass
in_child(q.close)
in_child(lambda: (q.push(b"from the child"), q.close()))
waiter.join()
""").stdout == b"b'from the child'\n"


def test_a_child_that_closes_all_descriptors_keeps_those_that_it_opens_next(script):
    script(FORKING + """
def child():
    os.closerange(3, 100)
    files = [os.open("/dev/null", os.O_WRONLY) for _ in range(10)]
    q.push(b"")
    assert all(os.readlink(f"/proc/self/fd/{file}") == "/dev/null" for file in files)

in_child(child)
""")


def test_what_is_held_or_reserved_stays_the_parents_and_the_child_gets_a_copy(script):
    script(FORKING + """
q.push_array(numpy.arange(5000))
message = q.acquire(copy=False)
array = message.array()

def child():
    global array, message
    q.push(b"opens the queue again")
    assert (array == numpy.arange(5000)).all() and bytes(view) == b"mine"
    view[:] = b"lost"
    del array
    with pytest.raises(ValueError, match="belongs to the process"):
        message.ack()
    del message
    q.close()

with q.reserve(4) as view:
    view[:] = b"mine"
    in_child(child)
del array
message.ack()
assert q.pop_many(3) == [b"mine", b"opens the queue again"]
""")


def test_a_copy_reaches_the_same_queue_from_anywhere(daemon, emberq, q, monkeypatch):
    monkeypatch.chdir(daemon.home)
    pickled = pickle.dumps(emberq.Queue("q", dir="run"))
    monkeypatch.chdir("/")
    monkeypatch.setenv("EMBERQ_DIR", "/nonexistent")
    with pickle.loads(pickled) as other, copy.deepcopy(q) as third:
        other.push(b"x")
        assert third.pop(0) == b"x"
    assert q.stat().popped == 1

    emberq.create("q", fresh=True, dir=daemon.dir)
    with pytest.raises(OSError, match="replaced"):
        pickle.loads(pickled).push(b"astray")
    emberq.delete("q", dir=daemon.dir)
    with pytest.raises(FileNotFoundError):
        pickle.loads(pickled).push(b"astray")


def test_what_cannot_be_pickled_says_so(q):
    q.push(b"")
    with pytest.raises(TypeError, match="send its data"):
        pickle.dumps(q.acquire())
    q.close()
    with pytest.raises(ValueError, match="closed"):
        pickle.dumps(q)
