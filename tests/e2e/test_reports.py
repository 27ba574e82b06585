"""timeline, growth, diff, services and labels."""
import csv
import datetime
import io
import json
import os
import random
import subprocess

import pytest

from support import wire
from support.paths import MEMPROFCTL
from support.profiles import (DAY, HOUR, MINUTE, Binary, Process, mib, minutes_ago, seconds, sites,
                              touched)
from support.programs import build
from support.waiting import wait_for

APP = Binary("main", "leak", "cache", "churn")
NEXT = Binary("padding", "churn", "cache", "leak", "main")


def values(daemon, *options):
    return [row["value"] for row in daemon.json("timeline", *options)["rows"]]


def between(since, until):
    return ["--since", seconds(since), "--until", seconds(until)]


@pytest.fixture
def history(daemon):
    """Two processes over six minutes, of which the second ends in the fourth."""
    start = minutes_ago(40) // (10 * MINUTE) * 10 * MINUTE
    first = Process(daemon, APP, started_ms=start, tags=wire.NAMES)
    first.report(first.at("leak", allocated=(1, 100), live=(1, 100)), time_ms=start)
    first.report(first.at("leak", allocated=(2, 200), live=(3, 300)),
                 first.at("churn", allocated=(4, 40), freed=touched(4, 10, 7, 5)),
                 time_ms=start + 2 * MINUTE)
    first.store(first.at("leak", live=(1, 50)), time_ms=start + 5 * MINUTE)
    second = Process(daemon, APP, "other", started_ms=start + MINUTE)
    second.report(second.at("cache", allocated=(1, 7), live=(1, 7)), time_ms=start + MINUTE)
    second.store(wire.status(wire.GOODBYE), time_ms=start + 3 * MINUTE + 1)
    return start


def test_timeline_of_each_metric(daemon, history):
    six = between(history, history + 6 * MINUTE)
    for metric, expected in {
        "alloc-bytes": [100, 7, 240, 0, 0, 0],
        "allocs": [1, 1, 6, 0, 0, 0],
        "live-bytes": [100, 107, 307, 300, 300, 50],
        "live-objects": [1, 2, 4, 3, 3, 1],
        "accesses": [None, None, 20, None, None, None],
        "lifetime": [None, None, 7, None, None, None],
    }.items():
        assert values(daemon, *six, "--by", metric) == expected, metric
    assert values(daemon, *six, "--step", "2m") == [107, 240, 0]
    assert values(daemon, *six, "--step", "61s", "--by", "live-bytes") == [107, 300, 50]
    assert values(daemon, *six, "--points", 3) == [107, 240, 0]
    assert values(daemon, *six, "--focus", "churn") == [0, 0, 40, 0, 0, 0]
    later = between(history + 3 * MINUTE, history + 5 * MINUTE)
    assert values(daemon, *later, "--by", "live-bytes") == [300, 300]
    (leak,) = daemon.query("--focus", "leak")["rows"]
    assert values(daemon, *six, leak["id"][:8]) == [100, 0, 200, 0, 0, 0]
    assert "▄▁█▁▁▁" in daemon.ctl("timeline", *six).stdout


def test_timeline_spans_the_data(daemon, history):
    answer = daemon.json("timeline", "--service", "other")
    assert [row["value"] for row in answer["rows"]] == [7, 0, 0]
    first = datetime.datetime.fromisoformat(answer["rows"][0]["time"])
    assert first.timestamp() * 1000 == history + MINUTE
    assert values(daemon, "--service", "other", "--pid", os.getpid()) == [7, 7, 7]
    assert sum(values(daemon)) == 347 and values(daemon, "--by", "live-bytes")[-1] == 50
    assert daemon.json("timeline", "--service", "none")["empty"]["filter"] == "service"
    assert "longer --step" in daemon.ctl("timeline", "--since", 0, "--step", "1m", status=2).stderr


def test_timeline_of_old_data_is_coarser(daemon):
    day = minutes_ago(0) // DAY * DAY - 20 * DAY
    process = Process(daemon, APP, started_ms=day)
    for index, time_ms in enumerate([day + HOUR, day + 5 * HOUR, day + 2 * DAY], 1):
        process.store(process.at("leak", allocated=(1, index), live=(1, index)), time_ms=time_ms)
    options = [*between(day, day + 3 * DAY), "--step", "1h"]
    assert daemon.json("timeline", *options)["step"] == DAY
    assert values(daemon, *options) == [3, 0, 3]
    assert values(daemon, *options, "--by", "live-bytes") == [2, 2, 3]


def test_growth_is_not_hidden_by_restarts(daemon):
    start = minutes_ago(61)
    for life in range(3):
        born = start + life * 20 * MINUTE
        process = Process(daemon, APP, started_ms=born)
        for minute in range(20):
            process.report(
                process.at("leak", allocated=(1, 600), live=(minute + 1, 600 * (minute + 1))),
                process.at("cache", allocated=(1, 1), live=(1, 10**8 * min(minute + 1, 14))),
                process.at("churn", allocated=(1, 10**10), live=(1, 10**7 * (minute * 7 % 11))),
                time_ms=born + minute * MINUTE)
        process.store(process.at("leak", live=(0, 0)), wire.status(wire.GOODBYE),
                      time_ms=born + 20 * MINUTE - 1)
    answer = daemon.json("growth")
    assert sites(answer) == [("leak", 36_000)]
    growth = answer["rows"][0]["growth"]
    assert (growth["bytes_per_second"], growth["processes"]) == (pytest.approx(10), 3)
    (cache,) = answer["levelled_off"]
    assert (cache["frames"][0]["function"], cache["risen_bytes"], cache["processes"]) == (
        "cache", 13 * 10**8, 3)
    rising, levelled = daemon.ctl("growth").stdout.split("Rose, and has levelled off")
    assert "+35.2 KiB/h" in rising and "cache" not in rising and "1.21 GiB" in levelled
    filling = daemon.json("growth", *between(start, start + 10 * MINUTE))
    assert [name for name, _ in sites(filling)] == ["cache", "leak"]
    assert "No context's live bytes keep rising" in daemon.ctl("growth", "--focus", "c*").stdout
    assert "--window" in daemon.ctl("growth", *between(start, start + 2 * MINUTE)).stdout


@pytest.mark.release_only
def test_growth_finds_the_leak_of_a_real_program(new_daemon):
    daemon = new_daemon("--window", "100ms").start()
    command = [MEMPROFCTL, "run", "--sample=all", "--interval=50ms", "--", build("slow_leak.c")]

    def leak_stands_alone():
        answer = daemon.json("growth")
        return [name for name, _ in sites(answer)] == ["log_session"] and answer

    with subprocess.Popen(command, stdin=subprocess.PIPE, env=daemon.env):
        wait_for(lambda: ("cache_page", 40 * 500_000) in
                 sites(daemon.query("--by", "live-bytes"), "live_bytes"))
        answer = wait_for(leak_stands_alone)
    (row,) = answer["rows"]
    # At most 100 bytes each 5 ms.
    assert 0 < row["growth"]["bytes_per_second"] < 25_000
    assert row["live_bytes"] < answer["total"]["live_bytes"] / 10


def changes(answer):
    return [(name, diff["base"], diff["value"]) for name, diff in sites(answer, "diff")]


@pytest.mark.release_only
def test_diff_finds_the_regression_between_two_builds(daemon):
    for version, flags in [(1, []), (2, ["-DNEXT"])]:
        daemon.ctl("run", "--sample", "all", "--label", f"version={version}", "--",
                   build("regression.c", *flags))
    new, old = daemon.json("services")["rows"][0]["builds"]
    expected = [("render", 100_000, 400_000), ("old_log", 3000, 0), ("audit", 0, 1000),
                ("parse", 5_000_000, 5_000_000)]
    for options in [["--build", new, "--base-build", old], ["--base-build", old[:8]],
                    ["--label", "version=2", "--base-label", "version=1"],
                    ["--base-build", old, "--group", "function"]]:
        assert changes(daemon.json("diff", *options)) == expected
    answer = daemon.json("diff", "--base-build", old)
    render = answer["rows"][0]
    assert (answer["diff"]["change"], answer["warnings"]) == (298_000, [])
    assert render["id"] != render["base_id"] and render["mib"]["MaxSize"] == 4000
    assert daemon.json("show", render["base_id"])["mib"]["MaxSize"] == 1000
    lines = [line.split() for line in daemon.ctl("diff", "--base-build", old).stdout.splitlines()]
    assert [line[:3] for line in lines[-3:]] == [
        ["+293", "KiB", "+300%"], ["-2.93", "KiB", "gone"], ["+1000", "B", "new"]]


def test_diff_per_process_second(daemon):
    start = minutes_ago(10)
    for ring, binary, size in [("canary", NEXT, 1500)] + [("stable", APP, 1000)] * 8:
        process = Process(daemon, binary, labels={"ring": ring}, started_ms=start)
        process.store(process.at(("churn", "main"), allocated=(100, 100 * size), live=(1, size)),
                      time_ms=start + 100_000)
    canary = ["--label", "ring=canary", "--base-label", "ring=*"]
    assert changes(daemon.json("diff", *canary)) == [("churn", 800_000, 150_000)]
    for metric, per in [("alloc-bytes", "process-second"), ("live-bytes", "process")]:
        answer = daemon.json("diff", *canary, "--normalize", "--by", metric)
        assert (changes(answer), answer["per"]) == ([("churn", 1000, 1500)], per)


def test_diff_of_hosts_and_times(daemon):
    start = minutes_ago(30)
    process = Process(daemon, APP, started_ms=start)
    process.report(process.churn("churn", 1, 10), time_ms=start)
    process.store(process.churn("churn", 1, 25, lifetime=9), time_ms=start + 10 * MINUTE)
    periods = ["--since", seconds(start + 5 * MINUTE), "--base-since", seconds(start)]
    assert changes(daemon.json("diff", *periods)) == [("churn", 10, 25)]
    assert changes(daemon.json("diff", *periods, "--by", "lifetime")) == [("churn", 1, 9)]
    assert "overlap" in daemon.ctl("diff", "--base-since", seconds(start)).stderr
    daemon.stop()
    daemon.command += ["--host", "second"]
    process = Process(daemon.start(), APP)
    process.store(process.churn("churn", 1, 5))
    assert changes(daemon.json("diff", "--base-host", "second")) == [("churn", 5, 35)]
    assert daemon.json("diff", "--base-host", "third")["empty"]["filter"] == "base-host"
    assert "--base-build" in daemon.ctl("diff", status=2).stderr


def test_diff_marks_what_sampling_could_explain(daemon):
    def samples(count):
        return count * 100, count * 100_000, count, count * 9900, count * 9900 * 10**6

    for side, counts in [("old", {"churn": 1000, "leak": 10}),
                         ("new", {"churn": 1060, "leak": 50, "cache": 3})]:
        process = Process(daemon, APP, side, sample_bytes=100_000)
        process.store(*(process.at(name, allocated=samples(n)) for name, n in counts.items()))
    answer = daemon.json("diff", "--base-service", "old")
    assert [(name, diff["change"], diff["within_error"]) for name, diff in sites(answer, "diff")] \
        == [("leak", 4_000_000, False), ("churn", 6_000_000, True), ("cache", 300_000, True)]
    assert answer["rows"][0]["diff"]["standard_error"] == pytest.approx((60 * 9900e6) ** 0.5)
    text = daemon.ctl("diff", "--base-service", "old").stdout
    assert "~ +5.72 MiB" in text and "~ +3.81" not in text
    text = daemon.ctl("diff", "--base-service", "old", "--csv").stdout
    first = next(csv.DictReader(io.StringIO(text)))
    assert (first["function"], first["diff.change"]) == ("leak", "4000000")


def test_services_and_labels(daemon):
    assert "memprofctl run" in daemon.ctl("services").stdout
    processes = []
    for service, binary, labels in [("web", APP, {"v": "10"}), ("api", APP, {"v": "9"}),
                                    ("api", NEXT, {"v": "10", "zone": "eu"})]:
        processes.append(process := Process(daemon, binary, service, labels=labels))
        process.store(process.at("leak", allocated=(1, 30), live=(1, 20)))
    answer = daemon.json("services")
    assert answer["rows"] == json.loads(daemon.http("/v1/services").body)["rows"]
    assert [(r["service"], r["running"], r["alloc_bytes"], r["live_bytes"], r["builds"])
            for r in answer["rows"]] == [
        ("api", 2, 60, 40, [NEXT.build_id.hex(), APP.build_id.hex()]),
        ("web", 1, 30, 20, [APP.build_id.hex()])]
    assert answer["rows"][0]["hosts"] == [daemon.json("status")["host"]]
    assert [line.split() for line in daemon.ctl("labels").stdout.splitlines()[1:]] == [
        ["v", "9", "1", "api"], ["v", "10", "2", "api", "web"], ["zone", "eu", "1", "api"]]
    assert len(daemon.json("labels", "--service", "web")["rows"]) == 1


def test_random_histories_agree_with_a_model(daemon):
    chance, start, minutes = random.Random(1), minutes_ago(200), 190
    stacks = [f"main+{offset}" for offset in range(30)]
    allocated, lives = [], []
    for _ in range(5):
        born, last = sorted(chance.sample(range(minutes), 2))
        process, levels = Process(daemon, APP, started_ms=start + born * MINUTE), {}
        for minute in range(born, last + 1):
            chosen = {stack: chance.randint(1, 999) for stack in chance.sample(stacks, 3)}
            process.report(*(process.at(stack, allocated=(1, size), freed=mib(1, size),
                                        live=(size % 3, size % 3 * size))
                             for stack, size in chosen.items()), time_ms=start + minute * MINUTE)
            allocated += [(minute, stack, size) for stack, size in chosen.items()]
            levels[minute] = levels.get(minute - 1, {}) | {k: v % 3 * v for k, v in chosen.items()}
        process.store(wire.status(wire.GOODBYE), time_ms=start + last * MINUTE)
        lives.append({minute: held for minute, held in levels.items() if minute < last})
    for _ in range(12):
        first, end = sorted(chance.sample(range(minutes), 2))
        span, options = range(first, end), between(start + first * MINUTE, start + end * MINUTE)
        held = [sum(sum(levels.get(minute, {}).values()) for levels in lives) for minute in span]
        by_minute = [sum(size for at, _, size in allocated if at == minute) for minute in span]
        by_stack = [sum(size for at, each, size in allocated if each == stack and at in span)
                    for stack in stacks]
        answer = daemon.json("query", *options, "--limit", 4)
        assert (answer["total"]["alloc_bytes"], answer["total"]["live_bytes"]) == (
            sum(by_minute), held[-1])
        top = [row["alloc_bytes"] for row in answer["rows"] if row["alloc_bytes"]]
        assert top == sorted(filter(None, by_stack), reverse=True)[:4]
        assert answer["rows"] == daemon.query(*options)["rows"][:4]
        if any(by_minute):
            assert values(daemon, *options, "--step", "1m") == by_minute
            assert values(daemon, *options, "--step", "1m", "--by", "live-bytes") == held
            assert sum(values(daemon, *options, "--step", "1h")) == sum(by_minute)
            assert values(daemon, *options, "--step", "1h", "--by", "live-bytes")[-1] == held[-1]
