"""The Python binding beside multiprocessing.Queue."""

import sys

from bench.driver.builds import RELEASE
from bench.driver.model import RATE, Build, Contender, Goal, Metric, Row, Run, Unavailable
from bench.driver.tools import CPUS, private_daemon, run_json
from support.harness import ROOT

BANDWIDTH = Metric("bandwidth", "GB/s", 1e-9, higher_is_better=True)
HEAP = Metric("heap", "MB", 1e-6)


def python_trial(name: str, workload: str) -> Contender:
    def run(build: Build) -> Run:
        if workload == "arrays" and build is RELEASE:
            raise Unavailable("it has no arrays")
        with private_daemon(build) as daemon:
            return run_json("env", f"EMBERQ_DIR={daemon.dir}",
                            f"PYTHONPATH={build.source}/libq/python",
                            f"EMBERQ_LIBRARY={build.folder}/lib/libemberq.so.0", sys.executable,
                            ROOT / "tests/bench/python_trial.py", workload, *CPUS)
    return Contender(name, run)


ROWS = [
    Row("python-single", "Python, single messages of 64 B", python_trial("emberq", "single"),
        [Goal(RATE, 10, ["multiprocessing"])], [python_trial("multiprocessing", "multiprocessing")],
        rounds=5, placed=False),
    Row("python-records", "Python, NumPy batches of 4,096 records of 16 B",
        python_trial("emberq", "records"), [Goal(RATE, 10)], rounds=5, placed=False),
    Row("python-arrays", "Python, arrays of 10 MB from 4 workers", python_trial("emberq", "arrays"),
        [Goal(BANDWIDTH, 5, ["multiprocessing"]), Goal(HEAP, 1, what="the consumer's heap")],
        [python_trial("multiprocessing", "multiprocessing-arrays")], rounds=5, placed=False),
]
