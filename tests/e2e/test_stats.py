"""Allocator statistics, from the runtime to `memprofctl stats`."""
import csv
import json
import os
import re
import signal

import pytest
from support.runtime import ALL, COUNTING, JEMALLOC, Mode
from support.waiting import wait_for

SAMPLED = Mode(False, "512KiB")
MAPPING = ["mmaps", "mmaped", "munmaps", "munmaped"]
# What each thread of the scenario pass_threads does.
PER_THREAD = {"mallocs": 14, "malloced": 219100, "frees": 13, "freed": 219000, "real_frees": 13,
              "really_freed": 219000, "reallocs": 1, "realloced": 6000, "malloc_large": 1}
CLASSES = {(97, 112): 1, (897, 1024): 10, (2561, 3072): 1, (5121, 6144): 1}


def total(daemon, *filters):
    return daemon.json("stats", *filters)["total"]


def classes(figures):
    return {(each["min_size"], each["max_size"]): each["mallocs"]
            for each in figures["size_classes"]}


@pytest.mark.parametrize("mode", [ALL, COUNTING, SAMPLED, Mode(True, "4KiB"),
                                  Mode(False, "4KiB", JEMALLOC)], ids=str)
def test_the_counts_of_finished_threads_add_up_exactly(daemon, mode):
    for threads in 1, 201:
        mode.run(daemon, "heaps.c", "pass_threads", threads, service=threads, stats=1,
                 interval="3ms")
    one, many = total(daemon, "--service", 1), total(daemon, "--service", 201)
    assert {key: (many[key] - one[key]) / 200 for key in PER_THREAD} == PER_THREAD
    assert {key: (classes(many)[key] - classes(one)[key]) / 200 for key in CLASSES} == CLASSES
    assert sum(classes(many).values()) + many["malloc_large"] == many["mallocs"]
    assert 0 < many["malloced_overhead"] < many["malloced"] / 4
    assert all((many[key] is not None) == (mode == COUNTING) for key in MAPPING)
    assert many["resident_bytes"] < 24 << 20
    if mode.sample == "all":
        assert many["malloced"] - many["freed"] == many["live_bytes"]


def test_sampling_without_stats_knows_only_the_memory(daemon):
    SAMPLED.run(daemon, "heaps.c", "hold", service="without")
    figures = total(daemon)
    assert [figures[key] for key in [*PER_THREAD, *MAPPING, "size_classes"]] == [None] * 14
    assert figures["resident_bytes"] > 1 << 20
    assert "without --stats" in daemon.ctl("stats").stdout
    daemon.ctl("run", "--stats", "--service", "with", SAMPLED.build("heaps.c"), "hold")
    answer = daemon.json("stats")
    assert answer["total"]["mallocs"] is None
    assert {each["service"]: each["reallocs"] for each in answer["services"]} == {"with": 0,
                                                                                  "without": None}


def test_large_blocks_of_the_runtimes_heap_go_back_to_the_system(daemon):
    COUNTING.run(daemon, "heaps.c", "release_large")
    figures = total(daemon)
    assert figures["mmaped"] >= 128 << 20 and figures["munmaped"] >= 120 << 20
    assert figures["resident_bytes"] < 20 << 20


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_a_child_counts_from_zero_and_not_what_it_inherited(daemon, mode):
    mode.run(daemon, "heaps.c", "fork_four")
    found = sorted((row["mallocs"], row["frees"]) for row in daemon.json("stats")["rows"])
    assert found == [(10, 10)] * 4 + [(1000, 0)]


def test_a_service_adds_counters_of_all_and_memory_of_running_processes(daemon):
    ALL.run(daemon, "heaps.c", "hold_and_report", service="api")
    with ALL.start(daemon, "heaps.c", "hold_and_report", service="api") as first, \
            ALL.start(daemon, "heaps.c", "hold_and_report", service="api") as second:
        wait_for(lambda: total(daemon)["live_bytes"] == 200000)
        for process in first, second:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
        daemon.sync()
        answer = daemon.json("stats", "--service", "api")
        figures, rows = answer["total"], answer["rows"]
        assert [row["running"] for row in rows] == [True, True, False]
        assert {row["pid"] for row in rows[:2]} == {first.pid, second.pid}
        assert (figures["processes"], figures["running_processes"]) == (3, 2)
        assert figures["mallocs"] == sum(row["mallocs"] for row in rows) >= 3000
        assert figures["resident_bytes"] <= figures["resident"]["rss_bytes"] == (
            rows[0]["resident_bytes"] + rows[1]["resident_bytes"])
        assert figures["gap_bytes"] == figures["resident_bytes"] - 200000
        assert answer["services"] == [{"service": "api", **figures}]
        assert daemon.json("stats", "--limit", 1)["total"] == figures
        assert total(daemon, "--pid", first.pid)["live_bytes"] == 100000
        assert json.loads(daemon.http("/v1/stats?service=api").body)["total"] == figures
        assert len(list(csv.DictReader(daemon.ctl("stats", "--csv").stdout.splitlines()))) == 3


def test_the_report_for_people_has_the_gap_and_a_chart(daemon):
    assert "SERVICE" not in daemon.ctl("stats").stdout
    ALL.run(daemon, "heaps.c", "pass_threads", 100, service="a\x1b[1m")
    text = daemon.ctl("stats", env={"COLUMNS": "70"}).stdout
    assert re.search(r"SERVICE +PID .* TRACKED +RSS +GAP\n", text)
    assert re.search(r"\n  mallocs +1,401 +20.9 MiB\n", text) and re.search(r"\n  mmaps +- +-\n",
                                                                            text)
    bars = dict(re.findall(r"^ *(\S+ \w*B|larger) +[\d,]+ +[\d.]+% +(\S+)$", text, re.M))
    assert len(bars) == 6 and len(bars["1.00 KiB"]) == 10 * len(bars["larger"])
    assert max(map(len, text.splitlines())) <= 80 and "\x1b" not in text
    ALL.run(daemon, "heaps.c", "huge", service="b")
    assert re.search(r"SERVICE +PROCESSES", daemon.ctl("stats").stdout)


def test_a_program_prints_its_statistics_in_llvms_layout(daemon):
    """One more block is libc's, for the first thread."""
    text = COUNTING.run(daemon, "heaps.c", "pass_threads", 100, "print").stderr
    assert re.fullmatch(
        r"Stats: 20M malloced \(2M for overhead\) by 1401 calls\n"
        r"Stats: 0M realloced by 100 calls\n"
        r"Stats: 20M freed by 1300 calls\n"
        r"Stats: 20M really freed by 1300 calls\n"
        r"Stats: 1M \(1M-0M\) mmaped; 6 maps, 0 unmaps\n"
        r"  mallocs by size class: 7:100; \d+:1; 24:1000; 30:100; 34:100; \n"
        r"Stats: malloc large: 100\n"
        r"Stats: \d+M resident\n", text), text
    text = SAMPLED.run(daemon, "heaps.c", "pass_threads", 1, "print").stderr
    assert text.startswith("Stats: unknown malloced (unknown for overhead) by unknown calls\n")
