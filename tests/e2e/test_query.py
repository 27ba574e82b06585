"""query, show, processes and status, over profiles whose every figure is known."""
import json
import os

import pytest

from support import wire
from support.profiles import (DAY, HOUR, MINUTE, Binary, Process, mib, minutes_ago, seconds, sites,
                              touched)

APP = Binary("main", "serve", "parse", "cache", "table", "xmalloc", "my_alloc")
NEXT = Binary("main", "serve", "parse")
PARSE, CACHE, TABLE = ("parse", "serve", "main"), ("cache", "serve", "main"), ("table", "main")


@pytest.fixture
def fleet(daemon):
    """Two builds of api that run, and db, which has exited."""
    api = Process(daemon, APP, "api", labels={"zone": "eu-1", "tier": "gold"}, tags=wire.NAMES)
    api.store(
        api.at(PARSE, allocated=(100, 1000), freed=touched(100, 10, 2, accesses=500)),
        api.at(CACHE, allocated=(2, 8000), live=(2, 8000), held=touched(2, 4000, 900_000, 1)),
        api.at(TABLE, allocated=(9, 90), live=(9, 90), held=touched(9, 10, 50_000, 99)),
    )
    newer = Process(daemon, NEXT, "api", labels={"zone": "us-1"})
    newer.store(newer.churn(PARSE, 30, 10, lifetime=4))
    db = Process(daemon, APP, "db")
    db.store(db.at(TABLE, allocated=(1, 5), live=(1, 5), held=mib(1, 5, 7)),
             wire.status(wire.GOODBYE, 3))
    yield daemon
    api.close()
    newer.close()


def test_totals_cover_all_whatever_the_limit(fleet):
    whole = fleet.query()
    assert whole["total"] == {"allocs": 142, "alloc_bytes": 9395, "live_objects": 11,
                              "live_bytes": 8090}
    assert sites(whole) == [("cache", 8000), ("parse", 1000), ("parse", 300), ("table", 95)]
    top = fleet.json("query", "--limit", 2)
    assert (top["total"], top["row_count"], top["rows"]) == (whole["total"], 4, whole["rows"][:2])
    assert json.loads(fleet.http("/v1/query?limit=2").body)["rows"] == top["rows"]
    table = whole["rows"][3]
    assert (table["mib"]["AllocCount"], table["mib"]["TotalSize"]) == (10, 95)
    # Of its ten blocks, one has no access count.
    assert (table["mib"]["TotalAccessCount"], table["accesses"]) == (None, 891)
    assert [row["class"] for row in whole["rows"]] == ["cold", "hot", None, "notcold"]


def test_each_metric_ranks(fleet):
    for metric, expected in {
        "allocs": [("parse", 100), ("parse", 30)],
        "live-bytes": [("cache", 8000), ("table", 90)],
        "live-objects": [("table", 9), ("cache", 2)],
        "accesses": [("parse", 50_000), ("table", 891)],
        "lifetime": [("cache", 900_000), ("table", 45_000)],
    }.items():
        answer = fleet.json("query", "--by", metric, "--limit", 2)
        assert sites(answer, metric.replace("-", "_")) == expected


def test_each_key_groups(fleet):
    for key, expected in {
        "function": [("cache", 8000), ("parse", 1300), ("table", 95)],
        "module": [("app", 9395)],
        "service": [("api", 9390), ("db", 5)],
        "host": [(fleet.json("status")["host"], 9395)],
        "build": [(APP.build_id.hex(), 9095), (NEXT.build_id.hex(), 300)],
        "label:zone": [("eu-1", 9090), ("us-1", 300), (None, 5)],
    }.items():
        answer = fleet.query("--group", key)
        assert sites(answer) == expected
        assert not {"id", "frames"} & set(answer["rows"][0])
    assert sites(fleet.query("--group", "line"))[0] == ("cache (app+0x103000)", 8000)
    assert fleet.query("--group", "service")["rows"][0]["mib"]["AllocCount"] == 141


def test_each_filter_narrows(fleet):
    for options, expected in [
        (["--service", "db"], 5),
        (["--service", "a*"], 9390),
        (["--host", fleet.json("status")["host"]], 9395),
        (["--build", NEXT.build_id.hex()[:6].upper()], 300),
        (["--uid", os.getuid()], 9395),
        (["--label", "zone=eu-1"], 9090),
        (["--label", "zone=*-1"], 9390),
        (["--label", "zone!=eu-*"], 305),
        (["--label", "zone=*", "--label", "tier!=gold"], 300),
        (["--focus", "serve"], 9300),
        (["--focus", "cache", "--focus", "t?ble"], 8095),
        (["--focus", "module:app"], 9395),
        (["--min-lifetime", "1s"], 8095),
        (["--max-lifetime", "2ms"], 1000),
        (["--min-lifetime", "3ms", "--max-lifetime", "1m"], 395),
    ]:
        assert fleet.query(*options)["total"]["alloc_bytes"] == expected, options


def test_an_empty_answer_names_the_filter(fleet):
    for options, name, choices in [
        (["--service", "web"], "service", "api, db"),
        (["--service", "api", "--host", "nowhere"], "host", fleet.json("status")["host"]),
        (["--service", "db", "--build", NEXT.build_id.hex()], "build", APP.build_id.hex()[:12]),
        (["--label", "zone=mars"], "label", "zone=eu-1, zone=us-1"),
        (["--label", "zoen=eu-1"], "label", "tier=gold"),
        (["--uid", 4242], "uid", str(os.getuid())),
        (["--pid", 0], "pid", "processes"),
        (["--until", "30d"], "until", "last report"),
        (["--focus", "pars"], "focus", "*PART*"),
        (["--min-lifetime", "1d"], "min-lifetime", "--by lifetime"),
    ]:
        answer = fleet.query(*options)
        assert (answer["rows"], answer["empty"]["filter"]) == ([], name)
        text = fleet.ctl("query", *options).stdout
        assert f"--{name}" in text and choices in text


def test_an_empty_daemon_says_how_to_begin(daemon):
    for command in ["query", "processes"]:
        assert "memprofctl run" in daemon.ctl(command).stdout


def test_wrappers_are_charged_to_their_callers(daemon):
    grow = "_ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvN9__gnu_cxx17__normal_iteratorIPiS1_EEDpOT_"  # noqa: E501
    returns_std = "_Z4makeIiESt6vectorIT_SaIS1_EEv"
    process = Process(daemon, Binary("main", "xmalloc", "pool", "f.isra.0", grow, returns_std))
    process.store(process.churn(("xmalloc", "pool", "f.isra.0", "main"), 1, 30),
                  process.churn((grow, returns_std, "main"), 1, 20),
                  process.churn("xmalloc", 1, 10))

    def functions(*options):
        return [name for name, _ in sites(daemon.query(*options))]

    make = "std::vector<int, std::allocator<int> > make<int>()"
    assert functions("--group", "function") == ["pool", make, "xmalloc"]
    assert functions("--group", "function", "--skip", "pool", "--skip", "make") == [
        "f", "main", "xmalloc"]
    assert sites(daemon.query("--group", "function", "--keep-wrappers"))[0] == ("xmalloc", 40)
    assert functions()[0] == "xmalloc"
    for glob, count in [("*int*", 0), ("make<int>*", 1), ("make", 1)]:
        assert len(functions("--focus", glob)) == count
    assert functions("--skip", "xmalloc", "--skip", "std::*")[:2] == ["pool", make]
    assert [row["site"] for row in daemon.query()["rows"]] == [1, 1, 0]
    assert "  make<>() < main" in daemon.ctl("query").stdout
    assert "  std::vector<>::_M_realloc_insert<>() < make<>() < main" in \
        daemon.ctl("query", "--keep-wrappers").stdout


def test_a_range_is_served_by_whole_windows(daemon):
    day = minutes_ago(0) // DAY * DAY - 20 * DAY
    hour, minute = minutes_ago(0) // HOUR * HOUR - 30 * HOUR, minutes_ago(90)
    process = Process(daemon, APP, started_ms=day)
    for level, time_ms in enumerate([day + HOUR, hour + MINUTE, minute + 1, minute + MINUTE], 1):
        process.store(process.at(PARSE, allocated=(1, 10**level), live=(1, level)), time_ms=time_ms)
    for since, until, allocated, live in [
        (None, None, 11110, 4),
        (day + 2 * HOUR, None, 11110, 4),
        (None, day + 2 * HOUR, 10, 1),
        (hour + 2 * MINUTE, None, 11100, 4),
        (hour + HOUR, minute, 0, 2),
        (minute + 2, minute + 3, 1000, 3),
        (minute + MINUTE, None, 10000, 4),
    ]:
        options = (["--since", seconds(since)] if since else []) + \
                  (["--until", seconds(until)] if until else [])
        total = daemon.query(*options)["total"]
        assert (total["alloc_bytes"], total["live_bytes"]) == (allocated, live), options
    covered = daemon.query("--since", seconds(minute + 2), "--until", seconds(minute + 3))["range"]
    assert covered["since"].endswith(":00Z") and covered["since"] < covered["until"]


def test_most_of_an_hour_has_only_its_own_minutes(daemon):
    """It is read as the hour less the rest, except where a sum has saturated."""
    hour_ms = wire.now_ms() // HOUR * HOUR - 2 * HOUR
    for service, early in [("plain", 1000), ("saturated", 2**63 - 1)]:
        process = Process(daemon, Binary("both", "outside", "freed"), service, sample_bytes=4096,
                          started_ms=hour_ms)
        outside = [process.at("both", allocated=(9, early, 1, 72, 9 * 10**17)),
                   process.churn("outside", 1, 8)]
        inside = [process.at("both", allocated=(3, 30)), process.at("freed", freed=mib(1, 8))]
        for minute, records in [(2, outside), (30, inside), (57, outside)]:
            process.store(*records, time_ms=hour_ms + minute * MINUTE)
        answer = daemon.query("--service", service, "--since", seconds(hour_ms + 3 * MINUTE),
                              "--until", seconds(hour_ms + 57 * MINUTE))
        assert sites(answer) == [("both", 30), ("freed", 0)]
        assert answer["total"]["allocs"] == 3 and answer["standard_error"]["alloc_bytes"] == 0


def test_a_pid_gives_live_figures_only(daemon):
    process = Process(daemon, APP)
    process.store(process.at(CACHE, allocated=(5, 500), live=(2, 200)), wire.status(wire.GOODBYE))
    assert daemon.query()["total"]["live_bytes"] == 0
    answer = daemon.query("--pid", os.getpid())
    assert answer["by"] == "live-bytes"
    assert answer["total"] == {"allocs": None, "alloc_bytes": None, "live_objects": 2,
                               "live_bytes": 200}


def test_errors_and_flaws_are_stated(daemon):
    process = Process(daemon, APP, sample_bytes=4096, symbols=False)
    process.store(process.at(PARSE, cut=True, allocated=(400, 4000, 4, 1600, 160_000)),
                  wire.status(dropped=7))
    answer = daemon.query()
    assert answer["standard_error"] == answer["rows"][0]["standard_error"] == {
        "allocs": 40, "alloc_bytes": 400, "live_objects": 0, "live_bytes": 0}
    printed = daemon.ctl("query")
    assert "±10%" in printed.stdout and "app+0x102000" in printed.stdout
    for warning in ["7 allocations are missing", "1 stack was cut", "without symbols, as in app"]:
        assert warning in printed.stderr


def test_show_draws_the_histogram(daemon):
    process = Process(daemon, APP, tags=wire.NAMES, histograms=True)
    process.store(process.at(PARSE, allocated=(2, 48),
                             freed=touched(2, 24, 5, 60, histogram=[80, 0, 40])),
                  process.at(CACHE, allocated=(1, 4),
                             freed=touched(1, 4, 5, 1, histogram=[1] * 65)))
    small, large = daemon.query()["rows"]
    shown = daemon.json("show", small["id"][:8])
    assert {key: shown[key] for key in small} == small
    lines = [line.split() for line in daemon.ctl("show", small["id"]).stdout.splitlines()]
    for expected in [["0-7", "80", "█" * 40], ["8-15", "0"], ["16-23", "40", "█" * 20],
                     ["Size", *["24", "B"] * 3], ["1", "serve", "app"]]:
        assert expected in lines
    lines = [line.split()[:2] for line in daemon.ctl("show", large["id"]).stdout.splitlines()]
    assert ["0-31", "4"] in lines and ["512-519", "1"] in lines


def test_show_explains_a_wrong_id(daemon):
    process = Process(daemon, APP)
    process.store(*(process.churn(f"main+{offset}", 1, 1) for offset in range(17)))
    digits = [row["id"][0] for row in daemon.query()["rows"]]
    assert "more digits" in daemon.ctl("show", max(digits, key=digits.count), status=2).stderr
    assert "no context's id" in daemon.ctl("show", "0" * 16, status=1).stderr
    known = daemon.query()["rows"][0]["id"]
    assert "--service db" in daemon.ctl("show", known, "--service", "db", status=1).stderr


def test_ties_are_broken_by_id(daemon):
    process = Process(daemon, APP)
    process.store(*(process.churn(f"main+{offset}", 1, 1) for offset in range(40)))
    ids = [row["id"] for row in daemon.query()["rows"]]
    assert ids == sorted(ids) and len(ids) == 40
    assert [row["id"] for row in daemon.json("query")["rows"]] == ids[:20]


def test_processes_and_status(fleet):
    rows = fleet.json("processes")["rows"]
    assert [(r["service"], r["state"], r["live_bytes"], r["exit_status"]) for r in rows] == [
        ("api", "running", 0, None), ("api", "running", 8090, None), ("db", "exited", 5, 3)]
    assert fleet.json("processes", "--focus", "cache")["rows"][1]["live_bytes"] == 8000
    assert "exited (3)" in fleet.ctl("processes", "--service", "db").stdout
    stored = fleet.json("status")["stored"]
    assert (stored["services"], stored["contexts"], stored["running_processes"]) == (2, 4, 2)
    assert str(fleet.database) in fleet.ctl("status").stdout
