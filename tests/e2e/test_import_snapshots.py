"""Dumps of one process never add up: on a host, from its spool, and in a fleet."""
import os
import random
import shutil

import pytest

from support import dumps, wire
from support.clickhouse import Cluster, collector_over, push
from support.daemon import row_at
from support.faults import start_at_noon
from support.fleet import configure, drain
from support.profiles import HOUR, MINUTE, seconds
from support.waiting import wait_for

KEYS = list(dumps.TYPES.values())


def figures(daemon, *options):
    return [daemon.query(*options)["total"][key] for key in KEYS]


def snapshot(path, number, time_ms, start=0x550000000000):
    """One stack leaks 1 MiB each time, and another holds memory only in the first dump."""
    samples = [(["leak", "main"], [number, number << 20] * 2),
               (["start", "main"], [2, 200] + ([2, 200] if number == 1 else [0, 0]))]
    path.write_bytes(dumps.pprof(dumps.TYPES, samples, [(start, start + 4096, 0, "/bin/api", "")],
                                 time_ms, period=1))
    return path


def expected(number):
    return [number + 2, (number << 20) + 200, number, number << 20]


@pytest.mark.parametrize("accumulate", [True, False])
def test_in_any_order_and_with_any_times_the_last_dump_counts(daemon, work, accumulate):
    files = dumps.jemalloc(work / "in", 4, accumulate=accumulate)
    summary = daemon.json("import", files[-1])
    generator = random.Random(16)
    for _ in range(3):
        daemon.ctl("delete", "--service", "heap")
        for path in generator.sample(files, len(files)):
            os.utime(path)
            daemon.ctl("import", path)
        assert figures(daemon) == [summary[key] for key in KEYS]
    daemon.ctl("delete", "--service", "heap")
    together = daemon.json("import", work / "in")
    assert [together[key] for key in KEYS] == figures(daemon) == [summary[key] for key in KEYS]
    assert daemon.json("import", files[-1])["already_imported"] == 1
    daemon.ctl("import", shutil.copy(files[-1], work / "renamed"))
    assert figures(daemon) == [summary[key] for key in KEYS]


def test_processes_do_add_up_even_if_they_are_forks(daemon, work):
    files = dumps.jemalloc(work / "a", 2, "fork") + dumps.jemalloc(work / "b", 1)
    summary = daemon.json("import", *files)
    pids = {int(path.name.split(".")[1]) for path in files}
    assert {row["pid"] for row in daemon.json("processes")["rows"]} == pids
    assert summary["processes"] == len(pids) == 3
    assert figures(daemon) == [summary[key] for key in KEYS]


def test_dumps_are_a_history_and_their_process_ends_when_they_stop(new_daemon, work):
    daemon, clock = start_at_noon(new_daemon)
    start = clock.now_ms() - 20 * MINUTE
    files = [snapshot(work / f"{n}.pb", n, start + n * MINUTE) for n in range(1, 15)]
    daemon.ctl("import", *files[:6])
    daemon.stop()
    daemon.start().ctl("import", *files[7:-1])
    assert daemon.json("import", files[6])["superseded"] == 1
    assert figures(daemon) == expected(13)
    assert figures(daemon, "--until", seconds(start // MINUTE * MINUTE + 4 * MINUTE)) == expected(3)
    (rising,) = daemon.json("growth")["rows"]
    assert rising["growth"]["bytes_per_second"] == pytest.approx(2**20 / 60, rel=0.1)
    assert any("last dump" in each for each in daemon.query()["warnings"])
    assert "how long" in daemon.ctl("diff", "--base-until", seconds(start + 5 * MINUTE),
                                    "--normalize", status=None).stderr
    clock.wait(HOUR + MINUTE)
    wait_for(lambda: figures(daemon) == expected(13)[:2] + [0, 0])
    assert daemon.query("--by", "unfreed-bytes")["total"]["unfreed_bytes"] == 13 << 20
    daemon.ctl("import", files[-1])
    assert figures(daemon) == expected(14)
    assert not daemon.query("--by", "unfreed-bytes")["total"]["unfreed_bytes"]


def test_stacks_beyond_max_contexts_keep_the_totals(new_daemon, work):
    daemon = new_daemon("--max-contexts", 10).start()
    for count in (50, 30):
        samples = [([f"f{n}"], [1, 8]) for n in range(count)]
        (work / "heap").write_bytes(dumps.pprof(["inuse_objects", "inuse_space"], samples))
        daemon.ctl("import", work / "heap")
        assert figures(daemon)[2:] == [count, 8 * count]


def test_the_spool_takes_them_oldest_first(new_daemon, work):
    (work / "spool").mkdir()
    for n in range(1, 9):
        snapshot(work / "spool" / f"heap-{n}.pb.gz", n, wire.now_ms() - (9 - n) * MINUTE)
    for path in dumps.jemalloc(work / "in", 2):
        shutil.move(path, work / "spool")
    daemon = configure(new_daemon(), spool_dir=work / "spool").start()
    wait_for(lambda: not any((work / "spool").iterdir()))
    assert figures(daemon, "--service", "api") == expected(8)
    levels = daemon.json("timeline", "--service", "api", "--by", "live-objects", "--step", "1m")
    assert {row["value"] for row in levels["rows"]} >= set(range(2, 9))
    assert row_at(daemon.query("--service", "heap"), "leak_small")["live_bytes"] > 5 << 20


@pytest.mark.release_only
def test_through_a_collector_and_over_clickhouse(fleet, work):
    (work / "rust").write_bytes(dumps.pprof(["inuse_space"], [(["app::load"], [5000])]))
    with Cluster(work) as cluster:
        collectors = [fleet.collector(), collector_over(fleet, cluster)]
        for collector in collectors:
            hosts = [fleet.host(name, collector.url).start() for name in ("a", "b")]
            for number in (1, 2, 3):
                for host in hosts:
                    dump = snapshot(work / "dump", number, wire.now_ms())
                    host.ctl("import", dump, work / "rust")
                drain(*hosts)
        push(collectors[1])
        for collector in collectors:
            assert figures(collector, "--service", "api") == [2 * each for each in expected(3)]
            assert figures(collector, "--service", "api", "--host", "a") == expected(3)
            assert figures(collector, "--service", "rust") == [None, None, None, 10000]
            answer = collector.query()
            assert row_at(answer, "app::load")["allocs"] is None
            row = row_at(answer, "leak")
            assert row["live_objects"] == 6
            assert [(f["function"], f["file"], f["line"], f["address"]) for f in row["frames"]] == [
                ("leak", "app.rs", 7, None), ("main", "app.rs", 7, None)]
