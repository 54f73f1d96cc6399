"""emberq metrics."""

import pytest

from cli.kit import hog
from support.harness import BUILD

PROMTOOL = BUILD / "tools/promtool"


@pytest.fixture
def metrics(daemon):
    daemon.emberq("push", "a.b-c", *"wxyz", "--seal")
    daemon.emberq("pop", "a.b-c")
    daemon.emberq("create", "idle", "--size", "64k")
    hog(daemon, "acquire", "a.b-c")
    return daemon.emberq("metrics").stdout


def test_figures_carry_the_queue_label(metrics):
    lines = metrics.decode().splitlines()
    samples = dict(line.split() for line in lines if not line.startswith("#"))
    for name, value in dict(messages=2, held_messages=1, pushed_total=4, popped_total=1,
                            consumers=1, producers=0, sealed=1, ended=0).items():
        assert samples['emberq_%s{queue="a.b-c"}' % name] == str(value)
    assert samples['emberq_capacity_bytes{queue="idle"}'] == "65536"
    assert "# TYPE emberq_pushed_total counter" in lines


@pytest.mark.plain_only
@pytest.mark.skipif(not PROMTOOL.exists(), reason="`make setup` has not unpacked promtool")
def test_promtool_accepts_them(daemon, metrics):
    daemon.run(PROMTOOL, "check", "metrics", input=metrics)
