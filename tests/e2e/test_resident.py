"""Resident memory: its parts and sums, its history, and its way to collectors and ClickHouse."""
import re
import socket

import pytest

from support import wire
from support.clickhouse import Cluster, collector_over, push
from support.fleet import drain
from support.profiles import HOUR, MINUTE, Binary, Process, minutes_ago, seconds
from support.runtime import ALL, COUNTING
from support.table import Table
from support.waiting import wait_for

MIB = 1 << 20
APP = Binary("leak", "steady")


def memory(anonymous, file=0, shared=0, swap=0, sharers=None, peak=None, title=""):
    """In MiB. `sharers` processes map the same files and shared memory."""
    parts = [each * MIB for each in (anonymous, file, shared, swap)]
    pss = [parts[0], parts[1] // sharers, parts[2] // sharers, parts[3]] if sharers else [None] * 4
    figures = [sum(parts[:3]), (peak or 0) * MIB or sum(parts[:3]), *parts, *pss, 1]
    return wire.section(20, wire.varints(len(figures)) + b"".join(map(wire.optional, figures)) +
                        wire.sized(title))


def statistics(resident_mib):
    return wire.section(3, wire.varints(1) + wire.optional(resident_mib * MIB) + wire.varints(0))


def between(since_ms, until_ms):
    return ["--since", seconds(since_ms), "--until", seconds(until_ms)]


def values(daemon, *options):
    answer = daemon.json("timeline", "--by", "rss-bytes", *options)
    return [row["value"] and row["value"] / MIB for row in answer["rows"]]


def test_parts_add_up_and_a_sum_counts_shared_pages_once(daemon):
    for heap in 10, 20:
        process = Process(daemon, APP, "db")
        process.store(process.at("steady", allocated=(1, heap * MIB), live=(1, heap * MIB)),
                      statistics(138), memory(30, 8, 100, 3, sharers=2, title="db: a\x1b[1m"))
    answer = daemon.json("stats")
    assert [(row["resident_bytes"], row["proportional_bytes"], row["resident"]["basis"])
            for row in answer["rows"]] == [(138 * MIB, 84 * MIB, "rss")] * 2
    total = answer["total"]
    assert (total["resident_bytes"], total["gap_bytes"]) == (168 * MIB, 138 * MIB)
    assert total["resident"] == {
        "basis": "pss", "rss_bytes": 276 * MIB, "heap_bytes": 30 * MIB,
        "other_anonymous_bytes": 30 * MIB, "file_bytes": 8 * MIB, "shared_bytes": 100 * MIB,
        "swap_bytes": 6 * MIB, "mapped_bytes": None}
    text = daemon.ctl("stats").stdout
    assert re.search(r"resident +168 MiB +PSS.*\n +tracked heap +30.0 MiB\n", text)
    assert "db: a?[1m" in text and not answer["warnings"]
    assert f'memprofd_service_resident_bytes{{service="db"}} {168 * MIB}\n'.encode() in daemon.http(
        "/metrics").body
    assert values(daemon)[-1] == 168

    Process(daemon, APP, "db").store(statistics(10), memory(10))
    assert "PSS is not known for 1 of 3 processes" in daemon.json("stats")["warnings"][0]
    Process(daemon, APP, "db").store(statistics(10))
    total = daemon.json("stats")["total"]
    assert (total["resident_bytes"], total["resident"]["file_bytes"]) == (188 * MIB, None)


@pytest.mark.parametrize("sample, remark", [("all", "untouched"), ("1GiB", "sampling error")])
def test_only_an_excess_beyond_the_error_is_called_untouched(daemon, sample, remark):
    program = "import ctypes; ctypes.CDLL(None).malloc(1 << 27)"

    def run_until_sampled():
        daemon.ctl("run", "--sample", sample, "--", "/usr/bin/python3", "-c", program)
        return daemon.json("stats")["total"]["live_bytes"] >= 1 << 27

    wait_for(run_until_sampled)
    parts = daemon.json("stats")["total"]["resident"]
    assert parts["other_anonymous_bytes"] == 0 < parts["heap_bytes"] < 30 * MIB
    assert remark in re.search("heap not resident.*", daemon.ctl("stats").stdout)[0]


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_a_process_that_ends_at_once_has_its_peak(daemon, mode):
    mode.run(daemon, "heaps.c", "release_large")
    (process,), total = daemon.json("processes")["rows"], daemon.json("stats")["total"]
    assert process["peak_resident_bytes"] >= total["resident_bytes"] > MIB
    assert total["resident"]["file_bytes"] > 0


def test_peak_rss_outlasts_the_memory(daemon):
    daemon.ctl("run", "--", "/usr/bin/python3", "-c", "len(b'x' * (200 << 20))")
    (process,) = daemon.json("processes")["rows"]
    assert 200 * MIB < process["peak_resident_bytes"] < 230 * MIB
    assert daemon.json("stats")["total"]["resident_bytes"] < 30 * MIB
    assert re.search(r"PEAK RSS", daemon.ctl("processes").stdout)


def tell_history(daemon, start, step):
    """`native` grows outside its stacks, `leaky` within one, and `idle` ends halfway."""
    native, leaky, idle = (Process(daemon, APP, name, started_ms=start)
                           for name in ("native", "leaky", "idle"))
    idle.report(statistics(7), memory(7, title="idle: waiting"), time_ms=start)
    idle.store(wire.status(wire.GOODBYE), time_ms=start + 3 * step)
    for n in range(1, 7):
        for process, heap in (native, 1), (leaky, 10 * n):
            process.store(process.at("leak", allocated=(1, 1), live=(1, heap * MIB)),
                          statistics(10 * n), memory(10 * n, peak=99),
                          time_ms=start + (n - 1) * step)


def assert_history(daemon, start, step):
    span = [*between(start, start + 6 * step), "--step", f"{step}ms"]
    assert values(daemon, "--service", "native", *span) == [10, 20, 30, 40, 50, 60]
    assert values(daemon, *span) == [27, 47, 67, 80, 100, 120]
    assert values(daemon, "--service", "idle", *between(start + step, start + 4 * step),
                  "--step", f"{step}ms") == [7, 7, 0]
    answer = daemon.json("growth")
    (rising,) = answer["resident_rising"]
    assert (rising["service"], rising["part"], rising["last_bytes"]) == (
        "native", "anonymous", 60 * MIB)
    assert rising["bytes_per_second"] == pytest.approx(10 * MIB * 1000 / step, rel=0.05)
    assert [row["growth"]["steepest"]["service"] for row in answer["rows"]] == ["leaky"]
    assert {row["service"]: (row["peak_resident_bytes"], row["title"], row["parent_pid"])
            for row in daemon.json("processes")["rows"]} == {
        "native": (99 * MIB, None, 1), "leaky": (99 * MIB, None, 1),
        "idle": (7 * MIB, "idle: waiting", 1)}
    parts = daemon.json("stats", "--service", "native")["total"]["resident"]
    assert parts["other_anonymous_bytes"] == 59 * MIB


def test_timeline_and_growth(daemon):
    start = minutes_ago(10)
    tell_history(daemon, start, MINUTE)
    assert_history(daemon, start, MINUTE)
    text = daemon.ctl("growth", "--service", "native").stdout
    assert re.search(r"RSS rises, and no stack explains it\n.*\n *\+600 MiB/h", text)
    for command in (["query", "--by", "rss-bytes"],
                    ["timeline", "--by", "rss-bytes", "--focus", "leak"]):
        assert "by process, not by stack" in daemon.ctl(*command, status=2).stderr


def test_on_a_collector_and_over_clickhouse_after_an_outage(fleet, work):
    start = wire.now_ms() // HOUR * HOUR - 7 * HOUR
    with Cluster(work) as store:
        for collector in fleet.collector(), collector_over(fleet, store):
            collector.stop()
            host = fleet.host("web", collector.url).start()
            tell_history(host, start, HOUR)
            collector.start()
            drain(host)
            if "clickhouse" in collector.settings:
                push(collector)
            assert_history(collector, start, HOUR)
            host.stop()
            collector.stop()


def test_only_a_smaps_rollup_is_read_for_pss(daemon, work):
    (work / "smaps_rollup").write_text("\nPss_Anon: 1 kB\nPss_File: 1 kB\nPss_Shmem: 1 kB\n")
    tables = []
    for path in work / "smaps_rollup", "/proc/self/smaps_rollup":
        tables.append(Table(daemon, service=str(path), interval_ms=20))
        with open(path) as file:
            socket.send_fds(tables[-1].offer().socket, [wire.message(148)], [file.fileno()])
    figures = wait_for(lambda: (rows := daemon.json("stats")["rows"]) and
                       any(row["proportional_bytes"] for row in rows) and rows)
    assert {row["service"]: bool(row["proportional_bytes"]) for row in figures} == {
        str(work / "smaps_rollup"): False, "/proc/self/smaps_rollup": True}
