"""Numbered messages go from one daemon to another while each part is killed in turn."""

import signal
import subprocess
import threading

import pytest

from bridge.bridges import Bridge, await_drained, consumer, numbered, pop, push
from bridge.nats import spare_port
from support.harness import EMBERQ, PATIENCE, wait_until

STRIDE = 3000
AHEAD = 20000


class Traffic:
    """Keeps sending, with a backlog on the way at all times, and notes what arrives."""

    def __init__(self, here, there, url, *options):
        self.out = Bridge(here, "out", url, "--ack-wait", "1s", *options).connected()
        self.into = Bridge(there, "in", url, "--ack-wait", "1s", *options).connected()
        self.producer = here.spawn(EMBERQ, "push", "q", "--seal", stdin=subprocess.PIPE)
        self.reader = there.spawn(EMBERQ, "pop", "q", "--follow", stdout=subprocess.PIPE)
        self.sent = 0
        self.arrived = set()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        for line in self.reader.stdout:
            self.arrived.add(line.rstrip())

    def flow(self):
        """Returns once more messages have come all the way, with others behind them."""
        count = max(STRIDE, len(self.arrived) + AHEAD - self.sent)
        goal = len(self.arrived) + STRIDE
        self.producer.stdin.write(b"\n".join(numbered(count, 20, self.sent)) + b"\n")
        self.producer.stdin.flush()
        self.sent += count
        self.expect(goal)

    def expect(self, count):
        try:
            wait_until(lambda: len(self.arrived) >= count)
        except AssertionError:
            pytest.fail(f"{len(self.arrived)} of {count} arrived\n{self.out.log}{self.into.log}")

    def finish(self):
        self.producer.stdin.close()
        assert self.producer.wait(PATIENCE) == 0
        self.out.ends()
        self.expect(self.sent)
        assert self.arrived == set(numbered(self.sent, 20))
        self.into.stop()


@pytest.mark.plain_only
def test_nothing_is_lost_while_each_part_is_killed_in_turn(make_daemon, server):
    here, there = make_daemon().start(), make_daemon().start()
    traffic = Traffic(here, there, server.url())
    for _ in range(2):
        for bridge in traffic.out, traffic.into:
            traffic.flow()
            bridge.kill()
            bridge.start()
            bridge.connected()
        for daemon in here, there:
            traffic.flow()
            daemon.stop(signal.SIGKILL)
            traffic.flow()
            daemon.start()
        traffic.flow()
        server.kill()
        server.start()
    traffic.flow()
    traffic.finish()


@pytest.mark.plain_only
def test_a_drained_stream_works_on_after_its_server_is_killed(make_daemon, server):
    here, there = make_daemon().start(), make_daemon().start()
    Bridge(here, "out", server.url()).connected()
    Bridge(there, "in", server.url(), "--ack-wait", "1s").connected()
    arrived = set()
    for first in range(0, 300, 100):
        push(here, numbered(100, first=first))
        while not arrived.issuperset(numbered(100, first=first)):
            arrived.update(pop(there, there.stat("q")["messages"] or 1))
        await_drained(server)
        server.kill()
        server.start()


@pytest.mark.plain_only
def test_what_a_killed_in_held_goes_to_another(make_daemon, server):
    first, second = make_daemon().start(), make_daemon().start()
    first.emberq("create", "q", "--size", "64k")
    bridge = Bridge(first, "in", server.url(), "--ack-wait", "500ms").connected()
    server.publish(numbered(100, 4000))
    wait_until(lambda: first.stat("q")["messages"] >= 15)
    bridge.kill()
    assert consumer(server)["num_ack_pending"] > 0
    Bridge(second, "in", server.url())
    await_drained(server)
    arrived = [pop(one, one.stat("q")["messages"]) for one in (first, second)]
    assert {*arrived[0], *arrived[1]} == set(numbered(100, 4000))


@pytest.mark.parametrize("what", ["CONSUMER.DELETE.s.emberq", "STREAM.DELETE.s"])
def test_what_is_deleted_on_the_server_is_made_again(daemon, server, what):
    bridge = Bridge(daemon, "in", server.url(), "--ack-wait", "500ms").connected()
    assert server.api(what)["success"]
    bridge.await_line(": connected;", times=2)
    server.publish([b"x"])
    assert pop(daemon, 1) == [b"x"]


def cluster_start(servers):
    ports = [spare_port() for _ in servers]
    routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports)
    for server, port in zip(servers, ports):
        server.start(f"server_name: n{server.port}\n"
                     f"cluster {{ name: c, listen: 127.0.0.1:{port}, routes: [{routes}] }}")


@pytest.mark.plain_only
def test_nothing_is_lost_when_the_leader_of_three_servers_is_killed(make_daemon, make_server):
    servers = [make_server() for _ in range(3)]
    cluster_start(servers)
    url = "nats://" + ",".join(f"127.0.0.1:{server.port}" for server in servers) + "/s"
    traffic = Traffic(make_daemon().start(), make_daemon().start(), url, "--replicas", 3)
    traffic.flow()
    stream = servers[0].api("STREAM.INFO.s")
    assert len(stream["cluster"]["replicas"]) == 2
    traffic.flow()
    next(one for one in servers if f"n{one.port}" == stream["cluster"]["leader"]).kill()
    traffic.flow()
    traffic.flow()
    traffic.finish()
