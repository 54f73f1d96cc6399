"""Back-pressure, and messages that are too large for the other side."""

import signal
from contextlib import closing

import pytest

from bridge.bridges import Bridge, await_drained, consumer, numbered, pop, push
from bridge.nats import Client
from daemon.clients import STRANGER, needs_root
from support.harness import EMBERQ, wait_until

MIB = 1 << 20


@pytest.mark.plain_only
def test_a_full_queue_causes_no_redeliveries(daemon, server):
    daemon.emberq("create", "q", "--size", "64k")
    Bridge(daemon, "in", server.url(), "--ack-wait", "4s", "--window", 8).connected()
    with closing(Client(server)) as spy:
        spy.subscribe("$JS.ACK.s.emberq.>")
        spy.api("INFO")
        server.publish(numbered(200, 4000))

        # Each quarter of the ack wait, so this lasts one and a half of them.
        reassured = []
        while not reassured or reassured.count(reassured[-1]) < 6:
            if (answer := spy.receive()).payload == b"+WPI":
                reassured.append(answer.subject)
    assert consumer(server)["num_ack_pending"] <= 8
    assert pop(daemon, 200) == numbered(200, 4000)
    await_drained(server)
    assert consumer(server)["delivered"]["consumer_seq"] == 200


@pytest.mark.plain_only
def test_a_full_queue_bounds_the_memory_of_in(daemon, server):
    server.add_stream()
    server.publish(numbered(100, MIB))
    bridge = Bridge(daemon, "in", server.url()).connected()
    for first in range(0, 100, 10):
        wait_until(lambda: daemon.stat("q")["messages"] >= 7)
        assert bridge.private_memory() < 32 * MIB
        assert consumer(server)["num_ack_pending"] < 32
        assert pop(daemon, 10) == numbered(10, MIB, first)


@pytest.mark.plain_only
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_server_that_is_down_pushes_back_on_producers(daemon, server, how):
    daemon.emberq("create", "q", "--size", "32M")
    bridge = Bridge(daemon, "out", server.url(), "--ack-wait", "4s").connected()
    server.signal(how)
    source = daemon.home / "lines"
    source.write_bytes(b"\n".join(numbered(500, 100000)))
    with source.open() as file:
        producer = daemon.spawn(EMBERQ, "push", "q", "--seal", stdin=file)
    bridge.await_line("trying again")
    wait_until(lambda: daemon.stat("q")["messages"] > 300)
    assert producer.poll() is None and daemon.stat("q")["popped"] == 0
    assert bridge.private_memory() < 16 * MIB
    server.kill()
    server.start()
    bridge.ends()
    assert server.stored() == 500
    assert server.take(500) == numbered(500, 100000)


def test_a_full_stream_pushes_back(daemon, server):
    server.add_stream(max_msgs=50, discard="new")
    push(daemon, numbered(300), "--seal")
    bridge = Bridge(daemon, "out", server.url()).await_line("refuses messages (maximum messages")
    wait_until(lambda: daemon.stat("q")["popped"] == 50)
    assert sorted(server.take(300)) == sorted(numbered(300))
    assert bridge.ends().log.count("refuses") == 1
    await_drained(server)


@pytest.mark.parametrize("stream, limit", [
    ({}, MIB), ({"max_msg_size": 5000}, 5000),
    ({"max_bytes": 9000, "max_msgs": 1, "discard": "new"}, 8967)])
def test_too_large_for_the_stream_goes_to_dead_letters(daemon, server, stream, limit):
    server.add_stream(**stream)
    daemon.emberq("create", "q", "--max-message", "2M", "--mode", "0660")
    large = b"x" * (limit + 1)
    push(daemon, [b"before", large, b"after", large, b"y" * limit], "--seal")
    bridge = Bridge(daemon, "out", server.url())
    assert server.take(3) == [b"before", b"after", b"y" * limit]
    line = f"{limit + 1} bytes is too large for stream 's' (limit {limit}); it went to queue"
    assert bridge.ends().log.count(line) == 2
    assert pop(daemon, 2, "q.dead") == [large, large]
    for setting in "mode", "size", "max_message":
        assert daemon.stat("q.dead")[setting] == daemon.stat("q")[setting]


@pytest.mark.plain_only
def test_more_oversized_messages_in_a_window_than_a_handle_has_holds(daemon, server):
    server.add_stream(max_msg_size=10)
    pairs = zip(numbered(300), numbered(300, 11))
    push(daemon, [message for pair in pairs for message in pair], "--seal")
    Bridge(daemon, "out", server.url()).ends()
    assert server.take(300) == numbered(300)
    assert pop(daemon, daemon.stat("q.dead")["messages"], "q.dead") == numbered(300, 11)


def test_a_limit_that_is_lowered_under_out_is_noticed(daemon, server):
    bridge = Bridge(daemon, "out", server.url(), "--dead-letter", "big").connected()
    server.update_stream(max_msg_size=100)
    push(daemon, [b"x" * 101, b"small"], "--seal")
    bridge.ends()
    assert (server.take(1), pop(daemon, 1, "big")) == ([b"small"], [b"x" * 101])


def test_a_full_dead_letter_queue_blocks_nothing(daemon, server):
    server.add_stream(max_msg_size=1000)
    for queue in "q", "q.dead":
        daemon.emberq("create", queue, "--size", "64k")
    bridge = Bridge(daemon, "out", server.url())

    # The small ones go round the ring several times, past the large ones that are held.
    push(daemon, numbered(6, 16000) + numbered(500, 1000), "--seal")
    assert server.take(500) == numbered(500, 1000)
    bridge.await_line("is held until queue 'q.dead' takes it")
    bridge.kill()
    bridge.start()
    bridge.await_line("is held until")
    assert sorted(pop(daemon, 6, "q.dead")) == numbered(6, 16000)
    bridge.ends()


def test_too_large_for_the_queue_stays_in_the_stream(make_daemon, server):
    small, roomy = make_daemon().start(), make_daemon().start()
    small.emberq("create", "q", "--max-message", "1000")
    bridge = Bridge(small, "in", server.url(), "--ack-wait", "2s", "--window", 8).connected()
    server.publish([*numbered(20, 1001), *numbered(100, 1000)])
    assert pop(small, 100) == numbered(100, 1000)
    wait_until(lambda: server.stored() == 20)
    bridge.kill()
    assert bridge.log.count("1001 bytes, too large for queue 'q' (limit 1000), and stays") == 20
    Bridge(roomy, "in", server.url())
    assert sorted(pop(roomy, 20)) == sorted(numbered(20, 1001))


def test_too_large_for_the_queue_goes_to_dead_letters_on_request(daemon, server):
    daemon.emberq("create", "q", "--size", "64k")
    bridge = Bridge(daemon, "in", server.url(), "--dead-letter", "big").connected()
    server.publish([b"a", b"x" * 20000, b"y" * MIB, b"b"])
    assert pop(daemon, 2) == [b"a", b"b"]
    assert pop(daemon, 2, "big") == [b"x" * 20000, b"y" * MIB]
    await_drained(server)
    assert bridge.log.count("it went to queue 'big'") == 2


@pytest.mark.plain_only
def test_a_message_that_is_no_record_counts_as_oversized(daemon, server):
    daemon.emberq("create", "q", "--size", "4k", "--struct", "char text[4];")
    bridge = Bridge(daemon, "in", server.url(), "--dead-letter", "odd").connected()
    server.publish([b"abcd", b"ab", b"abcdef", b"efgh"])
    assert daemon.emberq("pop", "q", "-n", 2).stdout == b'{"text":"abcd"}\n{"text":"efgh"}\n'
    assert pop(daemon, 2, "odd") == [b"ab", b"abcdef"]
    assert "has 2 bytes, the wrong size for queue 'q' (records of 4)" in bridge.log


@needs_root
@pytest.mark.parametrize("direction", ["in", "out"])
def test_a_user_outside_the_queues_group_can_make_dead_letters(daemon, server, direction):
    large = b"x" * 2000
    outward = direction == "out"
    daemon.emberq("create", "q", "--mode", "0666", "--max-message", 2000 if outward else 1000)
    server.add_stream(max_msg_size=1000 if outward else 2000)
    push(daemon, [large]) if outward else server.publish([large])
    bridge = Bridge(daemon, direction, server.url(), "--dead-letter", "big", prefix=STRANGER.prefix)
    assert "it went to queue 'big'" in bridge.await_line("too large").log
    assert daemon.stat("big").items() >= {"uid": 60004, "mode": "0666"}.items()
    assert pop(daemon, 1, "big") == [large]
