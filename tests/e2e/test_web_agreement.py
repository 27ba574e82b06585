"""For random views, the page and its exports have the command line's figures."""
import collections
import json
import random
import re
import urllib.parse

import pytest

from support import shop
from support.fleet import drain
from support.profiles import MINUTE, seconds
from support.viewers import top
from support.web import drive, serving

pytestmark = pytest.mark.release_only

KEYS = {"Allocated": "alloc_bytes", "Allocations": "allocs", "Live": "live_bytes",
        "Live blocks": "live_objects", "Peak": "peak_bytes", "Accesses": "accesses",
        "Lifetime": "lifetime", "Change": "change", "Base": "base", "Target": "value",
        "Error": "standard_error"}
PPROF_TYPES = {"alloc-bytes": "alloc_space", "allocs": "alloc_objects", "live-bytes": "inuse_space",
               "peak-bytes": "peak_space"}
UNITS = {"": 1, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "k": 10**3, "M": 10**6,
         "G": 10**9, "ms": 1}


def shows(text, value):
    """Whether a figure of the page, which has three digits, is this value."""
    if text.startswith("–"):
        return value is None
    sign, number, unit = re.match(r"(?:~ )?([+−]?)([\d.,]+) ?([A-Za-z]*)", text).groups()
    shown = float(number.replace(",", "")) * UNITS[unit] * (-1 if sign == "−" else 1)
    return shown == pytest.approx(value, rel=0.0051)


def random_view(chance, daemon, start_ms, hosts):
    """Returns the parameters that choose stacks, and those that shape the table."""
    view = {"service": "api", "by": chance.choice(list(PPROF_TYPES))}
    # Only the highest peak of a day has stacks.
    if chance.random() < 0.7 and view["by"] != "peak-bytes":
        since_ms = start_ms + chance.randint(62 * MINUTE, 90 * MINUTE)
        view.update(since=seconds(since_ms),
                    until=seconds(since_ms + chance.randint(4, 25) * MINUTE))
    bases = [{}, {}, {"base-build": shop.OLD.build_id.hex()}, {"base-label": "version=1.5"},
             *({"base-host": host} for host in hosts[1:]),
             *[{"base-previous": "true"}] * ("since" in view)]
    view.update(base := chance.choice(bases))
    if view["by"] != "peak-bytes":
        view.update(chance.choice([{}, {"keep-wrappers": "true"}, {"skip-containing": "PARS"}]))
        nodes = json.loads(daemon.http(f"/v1/flame?{urllib.parse.urlencode(view)}").body)["rows"]
        view.update(chance.choice([{}, {"containing": "ea"},
                                   {"zoom": chance.choice(nodes[1:])["id"]}]))
    table = {"group": chance.choice(["stack", "function", "host", "build"]),
             **chance.choice([{}, {"reverse": "true"}, {"sort": "site"}]),
             **({"normalize": "true"} if base and chance.random() < 0.3 else {})}
    return view, table


def options(parameters):
    return [f"--{name}" if value == "true" else f"--{name}={value}"
            for name, value in parameters.items()]


def check_table(page, answer):
    for title, text in page["totals"].items():
        key = KEYS[title.removesuffix(" per process")]
        assert shows(text, {**answer["total"], **answer.get("diff", {})}[key]), title
    assert len(page["rows"]) == len(answer["rows"]) > 0 and len(page["totals"]) >= 4
    for cells, row in zip(page["rows"], answer["rows"]):
        figures = [(KEYS[title], text) for title, text in zip(page["titles"], cells)
                   if title in KEYS]
        assert len(figures) >= 3
        assert all(shows(text, {**row, **row.get("diff", {})}[key]) for key, text in figures), cells


def check_frames(page, folded, scale):
    sums = collections.Counter()
    for line in folded.splitlines():
        stack, value = line.rsplit(" ", 1)
        for depth in range(stack.count(";") + 2):
            sums[tuple(stack.split(";")[:depth])] += int(value)
    assert page["frames"]
    for frame in page["frames"]:
        assert frame["value"] == pytest.approx(sums[tuple(frame["path"])] * scale), frame
    return sums[()]


def check_view(daemon, page, view, table, files):
    compares = any(name.startswith("base-") for name in view)
    report = ["diff" if compares else "query", *options({**view, **table}), "--limit=100"]
    answer = daemon.json(*report)
    if page["isBlank"]:
        assert "empty" in answer or not answer.get("diff", {}).get("base")
        return False
    check_table(page, answer)
    assert files.with_suffix(".CSV").read_text() == daemon.ctl(*report, "--csv").stdout
    # A table of hosts covers whole hours on a collector, and then so does the rest of the page.
    if "since" in view:
        view = {**view, **answer["range"]}
    wrappers = [] if "keep-wrappers" in view else ["--skip-wrappers"]
    folded, svg = (daemon.ctl("export", "--format", form, "-o-", *options(view), *wrappers).stdout
                   for form in ("folded", "svg"))
    total = answer["total"][view["by"].replace("-", "_")]
    assert check_frames(page, folded, answer["diff"]["value"] / total if compares else 1) == total
    assert files.with_suffix(".Folded").read_text() == folded
    assert files.with_suffix(".SVG").read_text().split("<g>", 1)[1] == svg.split("<g>", 1)[1]
    assert top(files.with_suffix(".pprof"), PPROF_TYPES[view["by"]])[0] == total
    values = [row["value"] or 0 for row in page["timeline"]]
    levels = {"live-bytes": values[-1], "peak-bytes": max(values)}
    assert levels.get(view["by"], sum(values)) == total
    return True


def check_views(daemon, work, start_ms, hosts, count):
    chance = random.Random(len(hosts))
    views = [random_view(chance, daemon, start_ms, hosts) for _ in range(count)]
    with serving(daemon) as url:
        pages = json.loads(drive("read_views.mjs", url, work, *(
            urllib.parse.urlencode({**view, **table}) for view, table in views)))
    checked = 0
    for index, (page, (view, table)) in enumerate(zip(pages, views)):
        print(view, table)
        checked += check_view(daemon, page, view, table, work / str(index))
    assert checked > count * 0.6


@pytest.mark.soak
def test_on_a_host(daemon, work, soak):
    running = shop.fill(daemon)
    check_views(daemon, work, running[0].started_ms, [], 200 if soak else 16)


@pytest.mark.soak
def test_on_a_collector(fleet, work, soak):
    collector, names = fleet.collector(), ["web-1", "web-2"]
    hosts = [fleet.host(name, collector.url).start() for name in names]
    running = [shop.fill(host, seed) for seed, host in enumerate(hosts)]
    drain(*hosts)
    check_views(collector, work, running[0][0].started_ms, names, 200 if soak else 16)
