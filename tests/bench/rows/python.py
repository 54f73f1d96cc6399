"""The Python binding beside multiprocessing.Queue, between two Python processes."""

import sys

from bench.driver.model import RATE, Build, Contender, Goal, Row, Run
from bench.driver.tools import CPUS, private_daemon, run_json
from support.harness import ROOT


def python_trial(name: str, workload: str) -> Contender:
    def run(build: Build) -> Run:
        with private_daemon(build) as daemon:
            return run_json("env", f"EMBERQ_DIR={daemon.dir}",
                            f"PYTHONPATH={build.source}/libq/python",
                            f"EMBERQ_LIBRARY={build.folder}/lib/libemberq.so.0", sys.executable,
                            ROOT / "tests/bench/python_trial.py", workload, *CPUS)
    return Contender(name, run)


ROWS = [
    Row("python-single", "Python, single messages of 64 B", python_trial("emberq", "single"),
        [Goal(RATE, 3, ["multiprocessing"])], [python_trial("multiprocessing", "multiprocessing")],
        rounds=5, placed=False),
    Row("python-records", "Python, NumPy batches of 4,096 records of 16 B",
        python_trial("emberq", "records"), [Goal(RATE, 10)], rounds=5, placed=False),
]
