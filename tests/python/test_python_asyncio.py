"""A Queue in event loops."""

import asyncio
import itertools
import os
import queue
import select
import sys
import threading

import numpy
import pytest

from support.harness import PATIENCE

pytestmark = pytest.mark.plain_only


def run(main):
    return asyncio.run(asyncio.wait_for(main, PATIENCE))


async def waiting(call):
    """A task that has got as far as its wait."""
    task = asyncio.create_task(call)
    for _ in range(3):
        await asyncio.sleep(0)
    assert not task.done()
    return task


def test_tasks_share_a_stream(emberq, q):
    async def collect():
        return [data async for data in q]

    async def main():
        with pytest.raises(queue.Empty):
            await q.pop_async(0.01)
        cancelled = asyncio.create_task(q.pop_async())
        tasks = [asyncio.create_task(collect()) for _ in range(2)]
        await asyncio.sleep(0)
        cancelled.cancel()
        pusher.start()
        return await asyncio.wait_for(asyncio.gather(*tasks), PATIENCE)

    def push():
        with emberq.Queue("q") as other:
            other.push_records(numpy.arange(1000, dtype="u2"))
            other.seal()

    pusher = threading.Thread(target=push)
    first, second = asyncio.run(main())
    pusher.join()
    assert sorted(numpy.frombuffer(b"".join(first + second), "u2")) == list(range(1000))


def test_a_backlog_does_not_starve_other_tasks(emberq):
    async def collect():
        async for data in q:
            got.append(data)

    async def main():
        task = asyncio.create_task(collect())
        while not got:
            await asyncio.sleep(0)
        task.cancel()

    got = []
    with emberq.Queue("backlog") as q:
        q.push_records(numpy.arange(50000, dtype="u4"), 0)
        q.seal()
        asyncio.run(main())
        assert len(got) < 50000 and q.pop(0) == len(got).to_bytes(4, "little")


def test_a_push_waits_for_room_and_can_be_cancelled(q):
    async def main():
        with pytest.raises(queue.Full):
            await q.push_async(b"timed out", 0.01)
        (await waiting(q.push_async(b"cancelled"))).cancel()
        pushed = await waiting(q.push_async(b"pushed"))
        q.purge()
        await pushed

    q.push_records(bytes(16 * 128), record_size=16)
    run(main())
    assert q.peek() == [b"pushed"]


@pytest.mark.parametrize("steps", range(5))
@pytest.mark.parametrize("call", ["pop_async", "acquire_async"])
def test_cancelling_at_any_step_loses_nothing(q, call, steps):
    async def main():
        task = await waiting(getattr(q, call)())
        q.push(b"x")
        assert select.select([q], [], [], PATIENCE)[0]
        for _ in range(steps):
            await asyncio.sleep(0)
        if task.cancel():
            await asyncio.wait([task])
            return q.acquire(0).deliveries == 1
        return getattr(task.result(), "data", task.result()) == b"x"

    assert run(main())


def test_on_a_sealed_queue_only_a_task_that_holds_is_turned_away(emberq, q):
    async def main():
        message = await q.acquire_async(copy=False)
        other = await waiting(q.acquire_async())
        asyncio.get_running_loop().call_later(0.01, q.seal)
        with pytest.raises(queue.Empty, match="settled"):
            await q.acquire_async()
        assert not other.done()
        message.ack()
        with pytest.raises(emberq.EndOfStream):
            await other

    q.push(b"last")
    run(main())


def test_dead_letters_wait_for_room(emberq, q):
    async def main():
        task = await waiting(q.acquire_async(max_deliveries=1, dead_letter=dead))
        dead.purge()
        return (await task).data

    dead = emberq.Queue("dead", size=4096)
    dead.push_records(bytes(16 * 128), record_size=16)
    q.push(b"bad")
    q.push(b"good")
    q.acquire().nack()
    assert (run(main()), dead.peek()) == (b"good", [b"bad"])


@pytest.mark.parametrize("call", ["pop_async", "acquire_async"])
def test_a_close_from_another_thread_ends_the_waits_of_every_loop(q, call):
    async def main():
        tasks = [await waiting(getattr(q, call)()) for _ in range(3)]
        ready.wait(PATIENCE)
        errors.extend(await asyncio.gather(*tasks, return_exceptions=True))

    q.fileno()
    descriptors = len(os.listdir("/proc/self/fd"))
    errors, ready = [], threading.Barrier(3)
    loops = [threading.Thread(target=run, args=[main()]) for _ in range(2)]
    for loop in loops:
        loop.start()
    ready.wait(PATIENCE)
    q.close()
    for loop in loops:
        loop.join()
    assert [str(error) for error in errors] == ["queue 'q' is closed"] * 6
    assert len(os.listdir("/proc/self/fd")) < descriptors


def test_it_closes_twice_after_a_loop_that_was_closed_with_a_task_waiting(q):
    q.fileno()
    descriptors = len(os.listdir("/proc/self/fd"))
    loop = asyncio.new_event_loop()
    task = loop.run_until_complete(waiting(q.pop_async()))
    loop.close()
    q.close()
    q.close()
    assert len(os.listdir("/proc/self/fd")) < descriptors
    task.get_coro().close()


def test_a_close_between_any_two_steps_ends_the_wait(emberq):
    def trace(frame, event, argument):
        frame.f_trace_opcodes = True
        if frame.f_code.co_filename.endswith("_async.py") and next(steps) == step:
            q.close()
        return trace

    async def main():
        sys.settrace(trace)
        task = asyncio.create_task(q.pop_async())
        for _ in range(3):
            await asyncio.sleep(0)
        sys.settrace(None)
        if "closed" not in repr(q):
            return task.cancel()
        with pytest.raises(ValueError, match="closed"):
            await task

    for step in itertools.count():
        q, steps = emberq.Queue("idle"), itertools.count()
        if run(main()):
            break
    assert step > 20
