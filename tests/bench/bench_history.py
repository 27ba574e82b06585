"""The top 20 of 10 million (minute, context) records, beside GROUP BY over the same rows."""
from large_profile import LargeProcess
from measuring import best_seconds, show
from support.daemon import Daemon
from support.profiles import MINUTE, minutes_ago, seconds, settle

# Within the six hours for which minutes are kept, so that GROUP BY has every row.
CONTEXTS, MINUTES = 31_250, 320
TOP = """SELECT sum(alloc_bytes), sum(allocs) FROM windows WHERE resolution = 0 AND start_ms >= ?
         GROUP BY context ORDER BY 1 DESC LIMIT 20"""


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    try:
        measure(daemon)
    finally:
        daemon.stop()


def measure(daemon):
    start = minutes_ago(MINUTES)
    process = LargeProcess(daemon, "api", CONTEXTS, holds=False, started_ms=start)
    for minute in range(MINUTES):
        process.report_all(start + minute * MINUTE).sync()
    settle(daemon)
    assert daemon.sql("SELECT count(*) FROM windows WHERE resolution = 0") == [(10_000_000,)]
    # Half past an hour needs 30 minutes' rows before the hours take over.
    half_past = (start // (60 * MINUTE) + 1) * 60 * MINUTE + 30 * MINUTE
    for case, since, target in [("all of it", 0, 50), ("from half past an hour", half_past, None)]:
        found = {}
        times = best_seconds({
            "query": lambda: found.update(query=daemon.json("query", "--since", seconds(since))),
            "GROUP BY": lambda: found.update(sql=daemon.sql(TOP, since)),
        }, rounds=3)
        top = [row["alloc_bytes"] for row in found["query"]["rows"]]
        assert top == [size for size, _ in found["sql"]]
        for name, each in times.items():
            show(f"top 20, {case}: {name}", f"{each * 1000:.0f} ms")
        ratio = times["GROUP BY"] / times["query"]
        show(f"top 20, {case}: ratio", f"{ratio:.0f}x",
             *([f">= {target}x", ratio >= target] if target else []))
