"""The mappings that a program makes itself: counted by stack, and never as heap."""
import contextlib
import sys

import pytest
from support.clickhouse import Cluster, collector_over, push
from support.daemon import rows_at
from support.fleet import drain
from support.programs import run
from support.runtime import (ALL, COUNTING, JEMALLOC, MIMALLOC, TCMALLOC, Mode, finish, total_at)
from support.waiting import wait_for

PAGE = 4096
SAMPLED = Mode(False, "512KiB")
# For each site of every_way: the pages that it has mapped, and those that it keeps.
PAGES = {"map_kept": (10, 10), "map_passing": (7, 0), "map_trimmed": (20, 13), "map_small": (2, 0),
         "grow": (300, 300), "map_covered": (30, 25), "cover": (4, 4), "commit": (70, 70),
         "map_guarded": (8, 7)}
KEPT = sum(kept for _, kept in PAGES.values()) * PAGE


def pages_by_site(daemon, *options):
    sites = {}
    for row in daemon.query("--kind", "mmap", *options)["rows"]:
        site = next(frame["function"] for frame in row["frames"] if frame["function"] != "map")
        mapped, kept = sites.get(site, (0, 0))
        sites[site] = mapped + row["alloc_bytes"] / PAGE, kept + row["live_bytes"] / PAGE
    return sites


@contextlib.contextmanager
def mapping(daemon, mode=SAMPLED):
    with mode.start(daemon, "mapper.c", "every_way", interval="50ms") as process:
        assert process.stdout.readline() == b"mapped\n"
        wait_for(lambda: rows_at(daemon.query(), "allocate") and
                 daemon.query("--kind", "mmap")["total"]["live_bytes"] >= KEPT)
        yield process


@pytest.mark.parametrize("allocator", ["", JEMALLOC, TCMALLOC, MIMALLOC])
def test_every_way_is_counted_and_the_allocators_mappings_are_not(daemon, allocator):
    with mapping(daemon, Mode(False, "512KiB", allocator)):
        assert pages_by_site(daemon) == PAGES
        assert daemon.query()["total"]["live_bytes"] == pytest.approx(64 << 20, rel=0.05)
        assert daemon.json("processes")["rows"][0]["gaps"] == []


def test_a_built_in_allocator_shows_as_mappings(daemon):
    assert SAMPLED.run(daemon, "builtin_malloc.c").stdout == "from the pool\n"
    assert pages_by_site(daemon) == {"malloc": (256, 0)}


def test_every_report_has_mappings_or_says_why_not(daemon):
    with mapping(daemon) as process:
        mmap, live = ["--kind", "mmap"], ["--kind", "mmap", "--by", "live-bytes"]
        assert daemon.json("services", *mmap)["rows"][0]["live_bytes"] == KEPT
        assert daemon.json("processes", *mmap)["rows"][0]["live_bytes"] == KEPT
        assert daemon.json("timeline", *live)["rows"][-1]["value"] == KEPT
        assert daemon.query(*mmap, "--pid", process.pid)["total"]["live_bytes"] == KEPT
        folded = daemon.ctl("export", "-o", "-", "--format", "folded", *live).stdout
        assert sum(int(line.split()[-1]) for line in folded.splitlines()) == KEPT
        assert "in 8 mappings" in daemon.ctl("query", *mmap).stdout
        (row,) = rows_at(daemon.query(*mmap), "grow")
        assert daemon.json("show", row["id"])["kind"] == "mmap"
        daemon.ctl("show", row["id"], "--kind", "heap", status=1)
        for command in (["stats"], ["cold"], ["query", "--by", "peak-bytes"],
                        ["export", "-o", "-", "--format", "memprof"]):
            assert "--kind out" in daemon.ctl(*command, *mmap, status=2).stderr


def test_the_heaps_tables_have_no_mappings_and_delete_removes_them(daemon):
    with mapping(daemon, ALL) as process:
        total = daemon.query()["total"]
        assert daemon.sql("SELECT sum(alloc_bytes) FROM windows WHERE resolution = 2") == [
            (total["alloc_bytes"],)]
        assert daemon.sql("SELECT sum(live_bytes) FROM live") == [(total["live_bytes"],)]
        assert daemon.sql("SELECT sum(live_bytes) FROM mmap_live") == [(KEPT,)]
        finish(process)
    daemon.sync()
    # Removing what is unused must spare the stacks that only mappings have.
    ALL.run(daemon, "mapper.c", "after_vfork", service="other")
    daemon.ctl("delete", "--service", "other")
    assert pages_by_site(daemon) == {site: (mapped, 0) for site, (mapped, _) in PAGES.items()}
    daemon.ctl("delete", "--all")
    for table in "mmap_windows", "mmap_live", "mmap_levels", "contexts":
        assert daemon.sql(f"SELECT count(*) FROM {table}") == [(0,)]


def test_old_mappings_expire(daemon):
    ALL.run(daemon, "mapper.c", "after_vfork")
    daemon.stop()
    daemon.edit_database(
        "UPDATE mmap_window_packs SET start_ms = 0; UPDATE resolutions SET swept_before_ms = 0")
    assert daemon.sql("SELECT count(*) FROM mmap_windows") != [(0,)]
    daemon.start()
    wait_for(lambda: daemon.sql("SELECT count(*) FROM mmap_windows") == [(0,)])


@pytest.mark.parametrize("mode, variables", [(ALL, {"mmap": 0}), (COUNTING, {})])
def test_mappings_that_were_not_tracked_are_unknown(daemon, mode, variables):
    mode.run(daemon, "mapper.c", "after_vfork", service="untracked", **variables)
    answer = daemon.query("--kind", "mmap")
    assert set(answer["total"].values()) == {None}
    assert "do not track mappings" in answer["empty"]["reason"]
    ALL.run(daemon, "mapper.c", "after_vfork")
    assert "do not track mappings" in daemon.query("--kind", "mmap")["warnings"][0]


def test_threads_that_change_pages_at_random_match_their_model(daemon):
    writable = sum(map(int, SAMPLED.run(daemon, "mapper.c", "threads").stdout.split()))
    (process,) = daemon.json("processes", "--kind", "mmap")["rows"]
    assert process["live_bytes"] == writable > 0
    assert total_at(daemon.query("--kind", "mmap"), "grow") == 4 * 5000


@pytest.mark.parametrize("scenario", ["handlers", "after_vfork", "confined"])
def test_mapping_from_awkward_places_does_no_harm(daemon, scenario):
    ALL.run(daemon, "mapper.c", scenario)
    assert pages_by_site(daemon)["map_kept"] == (1, 0)


@pytest.mark.release_only
def test_growth_lists_both_kinds_and_finds_pythons_arenas(new_daemon):
    daemon = new_daemon("--window", "1s").start()
    script = ("import os, time\nhead = None\nfor _ in range(60):\n"
              "    for i in range(10000): head = {'next': head}\n    time.sleep(0.1)\nos._exit(0)")
    with ALL.start(daemon, "mapper.c", "leak", service="c", interval="200ms") as process:
        run(sys.executable, "-c", script,
            env=SAMPLED.env(daemon, service="python", interval="200ms"))
        finish(process)
    daemon.sync()

    def kinds(*options):
        return [row["kind"] for row in daemon.json("growth", "--service", *options)["rows"]]

    assert kinds("c") == ["mmap", "heap"]
    assert (kinds("c", "--kind", "heap"), kinds("c", "--kind", "mmap")) == (["heap"], ["mmap"])
    assert kinds("python")[0] == "mmap"


@pytest.mark.release_only
def test_collectors_keep_mappings_apart_also_in_clickhouse(fleet, work):
    with Cluster(work) as cluster:
        for collector in fleet.collector(), collector_over(fleet, cluster):
            host = fleet.host("web", collector.url).start()
            with mapping(host, ALL) as process:
                drain(host)
                if collector.settings.get("clickhouse"):
                    push(collector)
                assert pages_by_site(collector) == PAGES
                assert pages_by_site(collector, "--host", "web") == PAGES
                assert collector.query()["total"] == host.query()["total"]
                for one in [], ["--pid", process.pid]:
                    timeline = collector.json("timeline", "--kind", "mmap",
                                              "--by", "live-bytes", *one)
                    assert timeline["rows"][-1]["value"] == KEPT
        heap = cluster.shards[0].sql(
            "SELECT sum(alloc_bytes) FROM memprofd.windows FINAL WHERE resolution = 2")
        assert int(heap) == host.query()["total"]["alloc_bytes"]
