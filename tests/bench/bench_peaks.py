"""How close peak-bytes is to heaptrack's peak, and how far sampling moves it."""
import json
import statistics

from measuring import show
from support.daemon import Daemon
from support.programs import run
from support.runtime import Mode

SEEDS = 50
TOP_STACKS = 3
TABLE = """CREATE TABLE t AS SELECT value, printf('%0100d', value * 7919 % 10007) AS s
FROM generate_series(1, 100000); CREATE INDEX x ON t (s); SELECT count(DISTINCT s) FROM t"""
THREADS = """
import json, threading
full = threading.Barrier(4)
def work():
    rows = [{"id": i, "name": f"row {i}"} for i in range(15000)]
    text = json.dumps(rows)
    full.wait()
    full.wait()
for _ in range(4):
    threading.Thread(target=work).start()
"""


def compare(daemon, directory, name, *command):
    daemon.ctl("run", "--service", name, "--sample", "all", "--", *command, text=False)
    ours = daemon.query("--service", name, "--by", "peak-bytes")
    run("heaptrack", "-o", directory / name, *command, env=daemon.env, text=False)
    run("heaptrack_print", "-f", next(directory.glob(f"{name}.*")),
        "--flamegraph-cost-type", "peak", "-F", directory / "stacks", text=False)
    theirs = sorted((int(line.split()[-1]) for line in (directory / "stacks").read_bytes()
                     .splitlines()), reverse=True)
    ratio = ours["total"]["peak_bytes"] / sum(theirs)
    worst = max(abs(row["peak_bytes"] / size - 1)
                for row, size in zip(ours["rows"], theirs[:TOP_STACKS]))
    show(f"{name}: the peak, to heaptrack's", f"{ratio:.4f}x", "within 1%", abs(ratio - 1) <= 0.01)
    show(f"  its top {TOP_STACKS} stacks differ by at most", f"{worst:.2%}")
    return ours["total"]["peak_bytes"]


def show_sampled(daemon, case, service, true_bytes):
    rows = daemon.json("processes", "--service", service, "--limit", 0)["rows"]
    misses = [row["peak_bytes"] / true_bytes - 1 for row in rows]
    errors = [row["standard_error"]["peak_bytes"] / true_bytes for row in rows]
    show(f"{case}: bias; stated error",
         f"{statistics.fmean(misses):+.1%}; {statistics.fmean(errors):.1%}")
    show(f"  of {len(rows)} runs, within one error; within two", "; ".join(
        str(sum(abs(miss) <= times * error for miss, error in zip(misses, errors)))
        for times in (1, 2)))


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    daemon.env.update(PYTHONHASHSEED="0", PYTHONMALLOC="malloc")
    orders = directory / "orders"
    orders.write_text(json.dumps([{"customer": f"customer {i * 7919 % 5000}",
                                   "items": list(range(i % 30))} for i in range(20000)]))
    jq = ["jq", "group_by(.customer) | length", orders]
    try:
        jq_bytes = compare(daemon, directory, "jq", *jq)
        compare(daemon, directory, "sqlite3", "sqlite3", ":memory:", TABLE)
        compare(daemon, directory, "python3", "/usr/bin/python3", "-c", THREADS)
        compare(daemon, directory, "xz", "xz", "-T3", "-1", "--block-size=300000", "-c", orders)
        for seed in range(SEEDS):
            daemon.ctl("run", "--service", "sampled", "--", *jq, env={"MEMPROFD_SEED": str(seed)})
            for turns in (0, 50):
                Mode(False, "512K").run(daemon, "peaks.c", "plateau", turns, seed=seed,
                                        service=f"plateau-{turns}")
        show_sampled(daemon, "jq, sampled", "sampled", jq_bytes)
        for turns in (0, 50):
            show_sampled(daemon, f"16 MB, replaced {turns} times", f"plateau-{turns}", 16_384_000)
    finally:
        daemon.stop()
