"""The GPU benchmark's logic, in a tiny run on the host back end."""

import json

import pytest

from support.harness import BUILD

GPU_BENCH = BUILD / "tests" / "bench" / "gpu" / "gpu-bench"


@pytest.mark.parametrize("width", [32, 64])
def test_every_row_runs_and_none_passes_for_a_gpu_s(make_daemon, tmp_path, width):
    table = make_daemon().run(GPU_BENCH, "--quick", "--json", tmp_path / "report", env={
        "EMBERQ_BUILD": str(BUILD), "EMBERQ_WAVE_WIDTH": str(width)}).stdout.decode()
    report = json.loads((tmp_path / "report").read_text())

    assert "NOT A GPU'S FIGURES" in table and "target" not in table
    assert (report["gpu"], report["wave_width"]) == (False, width)
    assert [len(row["results"]) for row in report["rows"]] == [3, 3, 3, 2, 5, 3, 2, 3, 3, 2, 3]
    for row in report["rows"]:
        assert row["work"] in table and row["results"][0]["name"] == "emberq"
        assert all(result["messages_per_run"] > 0 for result in row["results"])
        assert all("emberq_speed_ratio" in result for result in row["results"][1:])
    [call] = (row for row in report["rows"] if row["id"] == "one_call")
    assert all(0 < result["median"] <= result["p99_us"] for result in call["results"])


def test_one_row_can_be_run_alone(daemon, tmp_path):
    env, report = {"EMBERQ_BUILD": str(BUILD)}, tmp_path / "report"
    daemon.run(GPU_BENCH, "--quick", "--only", "one_thread", "--json", report, env=env)
    assert [row["id"] for row in json.loads(report.read_text())["rows"]] == ["one_thread"]
    assert b"no row has that id" in daemon.run(GPU_BENCH, "--only", "x", env=env, status=1).stderr
