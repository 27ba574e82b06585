"""What the page's views are made of, on the command line: sides, selections, sorts, summaries."""
import json
import random

import pytest

from support import shop
from support.profiles import HOUR, MINUTE, seconds, sites
from support.programs import build


@pytest.fixture
def stocked(daemon):
    daemon.running = shop.fill(daemon)
    return daemon


def folded(daemon, *options):
    lines = daemon.ctl("export", "--format", "folded", "-o", "-", *options).stdout.splitlines()
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}


def test_every_report_can_be_about_one_side(stocked):
    compared = ["--service", "api", "--base-build", shop.OLD.build_id.hex()]
    diff = stocked.json("diff", *compared)["diff"]
    for side, expected in (("target", diff["value"]), ("base", diff["base"])):
        options = [*compared, "--side", side]
        assert stocked.query(*options)["total"]["alloc_bytes"] == expected
        assert sum(row["value"] for row in stocked.json("timeline", *options)["rows"]) == expected
        assert sum(folded(stocked, *options).values()) == expected
    assert diff["value"] < stocked.query("--service", "api")["total"]["alloc_bytes"]
    gone = next(row for row in stocked.json("diff", *compared)["rows"] if not row["diff"]["value"])
    assert stocked.json("show", gone["id"], *compared, "--side=base")["alloc_bytes"] == \
        gone["diff"]["base"]
    assert "nothing to compare" in stocked.ctl("query", "--side=base", status=2).stderr


def test_a_steady_program_does_not_change_between_periods(daemon):
    process, chance = shop.run_steady(daemon, 30), random.Random(1)
    cases = [["--since", f"{length}s", *base] for length in (20, 100, 300, 615)
             for base in (["--base-previous"], ["--base-since", f"{2 * length}s"],
                          ["--base-since", f"{900 + length}s", "--base-until", "900s"])]
    for _ in range(10):
        until_ms, span_ms = process.started_ms + chance.randint(20, 29) * MINUTE + \
            chance.randint(0, MINUTE), chance.randint(1000, 8 * MINUTE)
        cases.append(["--since", seconds(until_ms - span_ms), "--until", seconds(until_ms),
                      "--base-since", seconds(until_ms - 2 * span_ms)])
    for case in cases:
        answer = daemon.json("diff", *case)
        assert answer["diff"]["value"] == answer["diff"]["base"] > 0, case
        assert answer["warnings"] == [], case
    unequal = daemon.json("diff", "--since", "5m", "--base-since", "25m", "--base-until", "10m")
    assert "base covers more time" in unequal["warnings"][0]
    assert "give --since" in daemon.ctl("diff", "--base-previous", status=2).stderr


def test_texts_select_the_functions_that_the_page_shows(daemon):
    daemon.ctl("run", "--sample", "all", "--", build("names.cpp"))

    def allocated(*texts):
        return daemon.query(*(f"--containing={text}" for text in texts))["total"]["alloc_bytes"]

    assert [allocated(text) for text in (
        "Doc::parse()", "doc::SERIALIZE() const", "operator[]", "::operator()", "parse",
        "Pool::take(unsigned long) const", "unsigned long",
    )] == [10**6, 4 * 10**6, 204_800, 102_400, 6 * 10**6, 10**6, 0]
    assert allocated("parse", "take") == 10**6
    assert daemon.query("--containing", "nope")["empty"]["filter"] == "containing"
    moved = daemon.query("--group=function", "--skip-containing=churn",
                         "--skip-containing=take() const")
    assert ("Doc::parse()", 10**6) in sites(moved)


@pytest.mark.parametrize("inverted", ["false", "true"])
def test_a_zoom_selects_the_stacks_of_its_frame(stocked, inverted):
    def flame(more=""):
        return json.loads(stocked.http(f"/v1/flame?service=api&inverted={inverted}{more}").body)

    nodes = flame()["rows"]
    assert {node["name"] for node in nodes if node["depth"] == 1} == (
        {"parse", "render", "cache", "leak"} if inverted == "true" else {"main"})
    for node in nodes[1:]:
        assert stocked.query("--service=api", "--zoom", node["id"])["total"]["alloc_bytes"] == \
            node["value"]
        outer = flame(f"&zoom={node['id']}")["rows"][:node["depth"]]
        assert [each["whole"]["value"] for each in outer] == [
            next(other["value"] for other in nodes if other["id"] == each["id"]) for each in outer]


def test_a_row_selects_its_stacks(stocked):
    for group in ("line", "function", "module"):
        for row in stocked.query("--group", group)["rows"]:
            assert stocked.query("--row", f"{group}:{row['key']}")["total"]["alloc_bytes"] == \
                row["alloc_bytes"]
    compared = ["--label", "version=1.5", "--base-label", "version=1.4"]
    merged = [stocked.query(*compared, "--row", f"stack:{row['id']}")["row_count"]
              for row in stocked.json("diff", *compared)["rows"]]
    assert sorted(merged) == [0, 1, 1, 1, 2]
    assert "line:, function:" in stocked.ctl("query", "--row", "host:a", status=2).stderr


def test_exports_can_follow_wrappers_and_growth(stocked):
    assert "main;serve;render;xmalloc" in folded(stocked)
    assert "main;serve;render" in folded(stocked, "--skip-wrappers")
    assert list(folded(stocked, "--rising")) == ["main;leak"]


def test_a_sort_sees_every_row(stocked):
    def first(report, *options):
        return stocked.json(report, "--limit", 1, *options)["rows"][0]

    rows = stocked.query()["rows"]
    assert first("query", "--reverse")["alloc_bytes"] == min(row["alloc_bytes"] for row in rows)
    assert first("query", "--sort=lifetime")["lifetime"] == max(
        row["lifetime"] or 0 for row in rows)
    assert [first("query", "--group=function", "--sort=site", *more)["key"]
            for more in ([], ["--reverse"])] == ["cache", "render"]
    compared = ["--label", "version=1.5", "--base-label", "version=1.4"]
    assert first("diff", *compared, "--sort=ratio", "--reverse")["diff"]["value"] == 0
    assert first("growth", "--sort=reached")["frames"][0]["function"] == "leak"
    assert "rate, reached" in stocked.ctl("growth", "--sort=size", status=2).stderr


def test_the_overview_has_the_worst_first(stocked):
    worker, api = stocked.json("overview")["rows"]
    assert (worker["service"], worker["killed"], worker["running"], worker["peak_bytes"],
            worker["leak_bytes_per_second"]) == ("worker", 1, 0, 300 * shop.MIB, None)
    assert (api["killed"], api["running"], api["live_bytes"], api["resident_bytes"]) == (
        0, 2, 5 * shop.MIB, 90 * shop.MIB)
    assert api["leak_bytes_per_second"] == pytest.approx(2 * 64 * 1024 / 180, rel=0.05)
    earlier = stocked.json("overview", "--service=api", "--until",
                           seconds(stocked.running[0].started_ms + HOUR))["rows"][0]
    assert (earlier["live_bytes"], earlier["resident_bytes"]) == (
        30 * 64 * 1024, 80 * shop.MIB + 60 * 64 * 1024)
    assert "worker" in stocked.ctl("overview").stdout.split("SERVICE")[1].splitlines()[1]


def test_builds_have_their_dates_and_labels(stocked):
    new, old = stocked.json("builds")["rows"]
    assert (new["build_id"], new["labels"], new["services"]) == (
        shop.NEW.build_id.hex(), {"version": "1.5"}, ["api"])
    assert (old["labels"], old["services"]) == ({}, ["api", "worker"])
    assert old["first_seen"] < new["first_seen"]
    assert "version=1.4" in stocked.ctl("builds", "--service", "api").stdout
