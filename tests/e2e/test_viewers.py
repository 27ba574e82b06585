"""Exports for viewers and scrapers, read by go tool pprof, promtool and an XML parser."""
import contextlib
import json
import re
import sqlite3
import xml.etree.ElementTree as xml

import pytest

from support import wire
from support.paths import PROGRAMS, ROOT
from support.profiles import (DAY, ODD_NAMES, Binary, Process, minutes_ago, settle, sites, touched)
from support.programs import build
from support.traffic import Sender, sent_by
from support.viewers import metrics, pprof, top

APP = Binary("main", "serve", "parse", "cache", "xmalloc")
SVG = "{http://www.w3.org/2000/svg}"


def export(daemon, form, *options):
    return daemon.ctl("export", "--format", form, "-o", "-", *options).stdout


@pytest.fixture
def app(daemon):
    process = Process(daemon, APP, "api", tags=wire.NAMES)
    process.store(
        process.at(("xmalloc", "parse+1", "serve", "main"), allocated=(6, 600),
                   freed=touched(6, 100, 1, 900)),
        process.at(("xmalloc", "parse+2", "serve", "main"), allocated=(1, 100),
                   freed=touched(1, 100, 1, 900)),
        process.at(("cache", "main"), allocated=(2, 200), live=(2, 200),
                   held=touched(2, 100, 10**6, 1)),
        process.at("serve", cut=True, allocated=(1, 100), freed=touched(1, 100, 1000, 100)))
    return process


@pytest.mark.release_only
def test_pprof_agrees_with_query_on_real_programs(daemon, work):
    daemon.ctl("run", "--sample", "4k", "--", "sqlite3", ":memory:",
               input=(PROGRAMS / "workload.sql").read_text().replace("00000", "000"))
    daemon.ctl("run", "--sample", "all", "--", build("regression.c"))
    settle(daemon)
    daemon.ctl("export", "--format", "pprof", "-o", work / "heap.pb.gz")
    answer = daemon.query("--group", "function", "--keep-wrappers")
    assert len(answer["rows"]) > 3
    for sample_type, key in [("alloc_space", "alloc_bytes"), ("alloc_objects", "allocs")]:
        expected = answer["total"][key], dict(sites(answer, key))
        assert top(work / "heap.pb.gz", sample_type) == expected
    raw = pprof(work / "heap.pb.gz", "-raw")
    assert "regression.c:25" in raw and "accesses" not in raw


def test_pprof_has_every_sample_type(daemon, app, work):
    path = work / "heap.pb.gz"
    summary = daemon.ctl("export", "--format", "pprof", "--skip", "xmalloc", "-o", path).stdout
    assert "4 contexts" in summary
    assert path.read_bytes()[:2] == b"\x1f\x8b"
    raw = pprof(path, "-raw")
    assert ("alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes "
            "accesses/count") in raw
    assert re.search(rf"^1: .* app {APP.build_id.hex()}", raw, re.M)
    assert top(path, "alloc_space") == (1000, {"parse": 700, "cache": 200, "serve": 100})
    assert top(path, "inuse_space") == (200, {"cache": 200})
    assert top(path, "inuse_objects") == (2, {"cache": 2})
    assert top(path, "accesses") == (6402, {"parse": 6300, "serve": 100, "cache": 2})


def test_what_imports_lack_is_left_out(daemon, work):
    daemon.ctl("import", "--time", "now", ROOT / "tests/samples/v4.memprofraw")
    daemon.ctl("export", "--format", "pprof", "-o", work / "heap.pb.gz")
    assert "alloc_space/bytes[dflt] accesses/count" in pprof(work / "heap.pb.gz", "-raw")
    assert not [name for name in metrics(daemon) if name.startswith("memprofd_service_live")]
    assert {row["value"] for row in daemon.json("timeline", "--by=live-bytes")["rows"]} == {None}
    assert "imported" in daemon.ctl("diff", "--base-since=1h", "--normalize", status=2).stderr


def test_folded(daemon, app):
    assert export(daemon, "folded") == (
        "[cut short];serve 100\nmain;cache 200\nmain;serve;parse;xmalloc 700\n")
    assert export(daemon, "folded", "--by", "live-objects") == "main;cache 2\n"
    assert export(daemon, "folded", "--skip=xmalloc", "--focus=parse") == "main;serve;parse 700\n"


def test_the_overflow_context_is_named(daemon):
    process = Process(daemon, APP)
    process.store(process.churn((), 1, 9, cut=True))
    assert export(daemon, "folded") == "[overflow] 9\n"
    for options in [[], ["--group", "function"], ["--csv"]]:
        printed = daemon.ctl("query", *options)
        assert "[overflow]" in printed.stdout and "beyond a limit" in printed.stderr


def test_svg(daemon, app):
    frames = {}
    for group in xml.fromstring(export(daemon, "svg")).iter(f"{SVG}g"):
        frames[group.find(f"{SVG}title").text] = group.find(f"{SVG}rect").attrib
    whole, main, cache, parse = (frames[title] for title in [
        "all: 0.977 KiB (100.0%)", "main: 900 B (90.0%)", "cache: 200 B (20.0%)",
        "parse: 700 B (70.0%)"])
    width = float(whole["width"])
    assert float(parse["width"]) == pytest.approx(0.7 * width, abs=0.1)
    assert float(parse["x"]) == pytest.approx(float(main["x"]) + 0.2 * width, abs=0.2)
    assert cache["x"] == main["x"] and int(whole["y"]) < int(main["y"]) < int(cache["y"])
    assert cache["fill"] != parse["fill"]


def test_nothing_to_export_is_an_error(daemon, work):
    process = Process(daemon, APP)
    process.store(process.churn("main", 1, 1))
    for form in ["pprof", "folded", "svg"]:
        for options, reason in [(["--service", "none"], "--service none"),
                                (["--by", "accesses"], "no accesses")]:
            result = daemon.ctl("export", "--format", form, "-o", work / "out", *options, status=1)
            assert reason in result.stderr and not (work / "out").exists()
    assert "pprof, folded, svg" in daemon.ctl("export", "--format", "png", status=2).stderr


def test_flame_is_pruned_and_zooms(daemon):
    names = [f"f{index}" for index in range(50)]
    process = Process(daemon, Binary("main", "big", "small", *names))
    process.store(process.churn(("big", "main"), 1, 100_000),
                  *(process.churn((name, "small", "main"), 1, 10) for name in names))
    rows = json.loads(daemon.http("/v1/flame").body)["rows"]
    assert [(row["depth"], row["name"], row["value"]) for row in rows] == [
        (0, "all", 100_500), (1, "main", 100_500), (2, "big", 100_000), (2, "small", 500)]
    zoomed = json.loads(daemon.http(f"/v1/flame?zoom={rows[3]['id']}").body)
    assert [row["name"] for row in zoomed["rows"]] == ["all", "main", "small", *sorted(names)]
    assert json.loads(daemon.http("/v1/flame?zoom=123").body)["rows"] == rows


def test_flame_has_classes_and_comparisons(daemon, app):
    def nodes(parameters):
        return {row["name"]: row for row in json.loads(daemon.http(parameters).body)["rows"]}

    root = nodes("/v1/flame")["all"]
    assert (root["cold"], root["notcold"], root["hot"]) == (200, 100, 700)
    assert "xmalloc" in set(nodes("/v1/flame?keep-wrappers=true")) - set(nodes("/v1/flame"))
    old = Process(daemon, Binary("gone", "cache", "main"), "old")
    old.store(old.churn(("cache", "main"), 1, 50), old.churn(("gone", "main"), 1, 9))
    compared = nodes("/v1/flame?base-service=old")
    assert [(compared[name]["base"], compared[name]["value"]) for name in
            ["main", "cache", "gone", "parse"]] == [(59, 900), (50, 200), (9, 0), (0, 700)]


def test_scraped_totals_never_fall(daemon, work):
    path = work / "allocs.pb.gz"

    def scrape():
        path.write_bytes(daemon.http("/debug/pprof/allocs?service=api").body)
        total, own = top(path, "alloc_space")
        counted = metrics(daemon)['memprofd_service_allocated_bytes_total{service="api"}']
        assert int(counted) == total
        return own

    assert daemon.http("/debug/pprof/allocs").status == 200
    old = Process(daemon, APP, "api", started_ms=0)
    old.store(old.churn("cache", 1, 500), time_ms=minutes_ago(0) - 30 * DAY)
    process = Process(daemon, APP, "api")
    process.store(process.churn("parse", 1, 30), process.at("serve", allocated=(1, 4), live=(1, 4)))
    assert scrape() == scrape() == {"cache": 500, "parse": 30, "serve": 4}
    assert top(path, "inuse_space") == (4, {"serve": 4})
    assert "Duration" not in pprof(path, "-raw")
    with contextlib.closing(sqlite3.connect(daemon.database, timeout=60)) as db, db:
        db.execute("DELETE FROM window_packs")
    assert daemon.query()["total"]["alloc_bytes"] == 0
    assert scrape() == {"cache": 500, "parse": 30, "serve": 4}
    process.store(process.churn("parse", 1, 7))
    assert scrape() == {"cache": 500, "parse": 37, "serve": 4}
    assert daemon.http("/debug/pprof/allocs?since=1h").status == 400


def test_a_scrapers_totals_do_not_rise_when_a_build_is_folded(new_daemon, work):
    daemon = new_daemon("--max-contexts", 100).start()
    builds = []
    for number in range(1, 4):
        builds.append(Sender(daemon, 80, build_id=bytes([number]) * 20).connect())
        builds[-1].store(ending=wire.GOODBYE)
        (work / "allocs.pb.gz").write_bytes(daemon.http("/debug/pprof/allocs").body)
        assert top(work / "allocs.pb.gz", "alloc_space")[0] == sent_by(*builds)[1]
    assert daemon.sql("SELECT count(*) FROM evictions") == [(2,)]


def test_metrics(daemon, app):
    found = metrics(daemon)
    for name, value in [('service_allocations_total{service="api"}', 10), ("records_total", 4),
                        ('service_live_bytes{service="api"}', 200), ("stored_contexts", 4),
                        ("connections", 1), ("writes_failing", 0)]:
        assert int(found[f"memprofd_{name}"]) == value, name


def test_odd_names_stay_text(daemon, work):
    names = [*ODD_NAMES, "ends in 5", "\uffff&amp;"]
    binary = Binary(*names)
    for name in names:
        process = Process(daemon, binary, name)
        process.store(process.churn(name, 1, 1)).close()
    shown = [name.replace("\n", "\\x0a").replace("\x1b", "\\x1b") for name in names]
    assert sorted(export(daemon, "folded").splitlines()) == sorted(
        name.replace(";", ":").replace(" 5", "_5") + " 1" for name in shown)
    picture = xml.fromstring(export(daemon, "svg"))
    assert {title.text.rsplit(": ", 1)[0] for title in picture.iter(f"{SVG}title")} == {
        "all", *(name.replace("\uffff", "\\uffff") for name in shown)}
    for picture in [picture, xml.fromstring(export(daemon, "svg", "--service", ODD_NAMES[0]))]:
        assert {each.tag.removeprefix(SVG) for each in picture.iter()} == {
            "svg", "style", "rect", "text", "g", "title"}
    assert {json.loads(name[name.index("=") + 1:-1]) for name in metrics(daemon)
            if name.startswith("memprofd_service_live_bytes")} == set(shown)
    daemon.ctl("export", "--format", "pprof", "-o", work / "odd.pb.gz")
    assert top(work / "odd.pb.gz", "alloc_objects")[0] == len(names)
    for command in [["services"], ["diff", "--base-service", "=1+1"]]:
        assert "\\x1b[31mred" in daemon.ctl(*command).stdout
