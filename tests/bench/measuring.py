"""What the benchmarks share."""
import contextlib
import pathlib
import re
import sqlite3
import time

from support.paths import ROOT


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def best_seconds(actions, rounds):
    """Runs named actions in turn, round after round, so that all meet the same noise."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in times) for name in actions}


def resident_mib(pid, key="VmRSS"):
    """VmHWM gives the peak."""
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(rf"{key}:\s*(\d+)", status.read())[1]) / 1024


def thread_seconds(pid):
    """The CPU time of each thread so far. Unlike elapsed time, a busy machine changes it little."""
    tasks = sorted(pathlib.Path(f"/proc/{pid}/task").iterdir())
    return [int((task / "schedstat").read_text().split()[0]) / 1e9 for task in tasks]


def plain_database(path):
    """For baselines: a new database that has one plain row for each window and context."""
    path.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = WAL;" + (ROOT / "sql/0001-tables.sql").read_text())
    return path


def show(case, figure, target="", met=None):
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"{case:<58} {figure:>16}  {target:<12} {verdict}".rstrip(), flush=True)
