"""The top 20 of 10 million (minute, context) records, beside GROUP BY over the same rows."""
import sqlite3

from large_profile import LargeProcess
from measuring import best_seconds, plain_database, show
from support.daemon import Daemon
from support.profiles import MINUTE, minutes_ago, seconds, settle

# Within the six hours for which minutes are kept, so that GROUP BY has every row.
CONTEXTS, MINUTES = 31_250, 320
TOP = """SELECT sum(alloc_bytes), sum(allocs) FROM windows WHERE resolution = 0 AND start_ms >= ?
         GROUP BY context ORDER BY 1 DESC LIMIT 20"""


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    try:
        measure(daemon, sqlite3.connect(plain_database(directory / "plain.db")))
    finally:
        daemon.stop()


def copy_rows(daemon, plain):
    """Without their MIBs, which makes the baseline quicker."""
    columns = "resolution, series, start_ms, context, allocs, alloc_bytes"
    plain.execute("ATTACH ? AS packed", (str(daemon.database),))
    with plain:
        return plain.execute(
            f"INSERT INTO main.windows ({columns}, samples, count_variance, bytes_variance,"
            f" reported_ms) SELECT {columns}, 0, 0, 0, 0 FROM packed.windows WHERE resolution = 0"
        ).rowcount


def measure(daemon, plain):
    start = minutes_ago(MINUTES)
    process = LargeProcess(daemon, "api", CONTEXTS, holds=False, started_ms=start)
    for minute in range(MINUTES):
        process.report_all(start + minute * MINUTE).sync()
    settle(daemon)
    assert copy_rows(daemon, plain) == 10_000_000
    # Half past an hour needs 30 minutes' rows before the hours take over.
    half_past = (start // (60 * MINUTE) + 1) * 60 * MINUTE + 30 * MINUTE
    for case, since in [("all of it", 0), ("from half past an hour", half_past)]:
        found = {}
        times = best_seconds({
            "query": lambda: found.update(query=daemon.json("query", "--since", seconds(since))),
            "GROUP BY": lambda: found.update(sql=plain.execute(TOP, (since,)).fetchall()),
        }, rounds=3)
        top = [row["alloc_bytes"] for row in found["query"]["rows"]]
        assert top == [size for size, _ in found["sql"]]
        for name, each in times.items():
            show(f"top 20, {case}: {name}", f"{each * 1000:.0f} ms")
        ratio = times["GROUP BY"] / times["query"]
        show(f"top 20, {case}: ratio", f"{ratio:.0f}x", ">= 50x", ratio >= 50)
