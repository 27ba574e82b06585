"""Collectors over ClickHouse answer as one collector over SQLite does."""
import gzip
import json
import shutil
import signal

import pytest

from support import estate, wire
from support.clickhouse import Cluster, Engine, collector_over, push
from support.fleet import configure, drain
from support.profiles import HOUR, MINUTE, seconds
from support.waiting import wait_for


def suite(start_ms, context):
    """The reports and exports to compare."""
    start, middle, end = (seconds(start_ms + n * MINUTE) for n in (10, 60, 110))
    ranges = [[], ["--since", start, "--until", end], ["--until", middle]]
    filters = [["--host", "web-1"], ["--host", "web-[02]"], ["--service", "a*", "--uid", "0"],
               ["--label", f"owner={estate.ODD}"], ["--label", f"owner!={estate.ODD}"],
               ["--label", "owner=o'brien \\\\' *"], ["--label", "owner=team\\*"],
               ["--label", "zone!=[b]"],
               ["--service", "x' OR '1'='1"], ["--host", "\\\\"], ["--label", "a'\\=b"],
               ["--build", estate.BINARIES[1].build_id.hex()[:6]],
               ["--focus", "leak"], ["--min-lifetime", "1m"], ["--skip", "parse"]]
    span = ["--since", seconds(start_ms), "--until", seconds(start_ms + 2 * HOUR)]
    return [
        *(["query", *each] for each in ranges + filters),
        *(["query", "--group", key, *each] for each in ranges[:2]
          for key in ("function", "line", "module", "service", "host", "build", "label:zone")),
        *(["query", "--by", by, "--limit", "3"] for by in ("live-bytes", "accesses", "lifetime")),
        *(["timeline", "--by", by, *span, *each] for by in ("alloc-bytes", "live-bytes")
          for each in ([], ["--host", "web-2"], [context])),
        *([report, "--by", by, *each] for by in ("peak-bytes", "unfreed-bytes")
          for report, each in (("query", []), ("query", ["--group", "host"]),
                               ("query", ["--until", middle]), ("timeline", span))),
        ["timeline", "--until", end], ["show", context], ["show", "0000000"], ["growth"],
        ["cold", "--cold-density", "0.001", "--service", "api"],
        ["diff", "--label", "zone=a", "--base-label", "zone=b", "--normalize"],
        ["diff", "--since", middle, "--base-since", start, "--base-until", middle],
        ["diff", "--label", "zone=a", "--base-label", "zone=b", "--fail-above", "1%"],
        ["growth", "--fail-above", "1KiB/h"],
        ["processes"], ["stats"], ["sanstats"], ["services"], ["labels"],
        *(["export", "-o", "-", "--format", name]
          for name in ("memprof", "raw", "yaml", "text", "folded")),
    ]


def answers(collector, commands):
    def answer(command):
        result = collector.ctl(*command, *["--json"] * (command[0] != "export"), status=None,
                               text=False)
        assert result.returncode in (0, 3) or command == ["show", "0000000"], result.stderr
        if command[0] == "export" or result.returncode == 1:
            return sorted(result.stdout.splitlines()) if "folded" in command else result.stdout
        parsed = json.loads(result.stdout)
        # An open range ends now, and by host it starts where those rows do.
        for end in ("since", "until"):
            for side in (parsed, parsed.get("base", parsed)) if f"--{end}" not in command else ():
                side["range"].pop(end, None)
        return parsed

    return [answer(command) for command in commands]


def assert_same(ours, expected, commands):
    for command, one, other in zip(commands, ours, expected):
        assert one == other, command


@pytest.mark.parametrize("kind", ["two shards",
                                  pytest.param("a current engine", marks=pytest.mark.release_only)])
def test_two_collectors_answer_as_one_does_also_when_all_is_sent_twice(fleet, work, kind):
    start_ms, single = wire.now_ms() // HOUR * HOUR - 3 * HOUR, fleet.collector()
    single.stop()
    hosts = [fleet.host(f"web-{n}", single.url).start() for n in range(3)]
    estate.fill_all(hosts, start_ms, work)
    with Cluster(work) if kind == "two shards" else Engine(work, fleet.certificate,
                                                           fleet.key) as store:
        pair = [collector_over(fleet, store) for _ in range(2)]
        # Each host has a twin, so that both sides get the very same.
        twins = [fleet.host(f"web-{n}", pair[n % 2].url) for n in range(3)]
        for host, twin in zip(hosts, twins):
            wait_for(lambda: not host.json("status")["stored"]["pending_addresses"])
            host.stop()
            shutil.copytree(host.state_dir, twin.state_dir)
        single.start()
        drain(*(each.start() for each in hosts + twins))
        for each in hosts + twins:
            each.stop()
        push(*pair)
        for collector in pair:
            configure(collector, clickhouse_interval="1h").process.send_signal(signal.SIGHUP)
        commands = suite(start_ms, single.json("query", "--by", "live-bytes")["rows"][0]["id"])
        expected = answers(single, commands)
        assert len(expected[0]["rows"]) > 10 and expected[6]["total"]["allocs"]
        assert_same(answers(pair[0], commands), expected, commands)
        for collector in pair:
            sent = collector.counters()["cluster_rows_sent"]
            rows = collector.json("cluster", "resend")["rows"]
            push(collector)
            assert collector.counters()["cluster_rows_sent"] >= sent + rows > sent + 50
        assert_same(answers(pair[1], commands), expected, commands)
        assert sorted(row["host"] for row in pair[1].json("hosts")["rows"]) == ["web-0", "web-1",
                                                                                "web-2"]
        assert b"leak" in gzip.decompress(pair[1].http("/v1/export?format=pprof").body)
        assert b"leak" in pair[1].http("/v1/flame").body + pair[1].http(
            "/v1/export?format=svg").body
        for collector in pair:
            collector.stop()
