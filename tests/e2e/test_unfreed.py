"""unfreed-bytes: what processes held at their end."""
import pytest

from support import faults, wire
from support.fleet import drain
from support.profiles import DAY, HOUR, Binary, Process, seconds, sites
from support.runtime import ALL
from support.waiting import wait_for

BINARY = Binary("leak", "cache")
UNFREED = ("--by", "unfreed-bytes")
START = wire.now_ms() // HOUR * HOUR - 3 * HOUR
GONE = 3


def unfreed(daemon, *options):
    return [each for each in sites(daemon.query(*UNFREED, *options), "unfreed_bytes") if each[1]]


def end(daemon, ending, time_ms=START, labels=None, **held):
    process = Process(daemon, BINARY, labels=labels, started_ms=START - 1)
    return process.store(*(process.at(site, allocated=(1, size), live=(1, size))
                           for site, size in held.items()), wire.status(ending), time_ms=time_ms)


@pytest.fixture
def pair(fleet):
    collector = fleet.collector()
    return fleet.host("web", collector.url).start(), collector


def test_every_kind_of_end_counts_once_and_outlives_its_process(pair):
    host, collector = pair
    end(host, wire.GOODBYE, labels={"v": "old"}, leak=100)
    end(host, wire.GOODBYE, labels={"v": "old"})
    end(host, GONE, START + HOUR, {"v": "new"}, leak=300, cache=7)
    running = end(host, wire.RUNNING, labels={"v": "new"}, cache=5000)
    drain(host)
    for daemon in pair:
        daemon.edit_database("DELETE FROM live; DELETE FROM level_packs; DELETE FROM processes")
        assert unfreed(daemon) == [("leak", 400), ("cache", 7)]
        assert unfreed(daemon, "--until", seconds(START + HOUR)) == [("leak", 100)]
        assert unfreed(daemon, "--group", "label:v") == [("new", 307), ("old", 100)]
        diff = daemon.json("diff", *UNFREED, "--label", "v=new", "--base-label", "v=old",
                           "--normalize")
        assert (diff["per"], diff["diff"]["base"], diff["diff"]["value"]) == ("process", 50, 307)
        steps = daemon.json("timeline", *UNFREED, "--step", "1h", "--since", seconds(START))["rows"]
        assert [step["value"] for step in steps[:3]] == [100, 307, 0]
        daemon.ctl("delete", "--service", "test", "--since", seconds(START + HOUR))
        assert unfreed(daemon) == [("leak", 100)]
    running.close()


@pytest.mark.parametrize("ending", [GONE, wire.EXEC])
def test_an_end_that_is_taken_back_does_not_count(pair, ending):
    host, _ = pair
    process = end(host, ending, leak=100, cache=50)
    for status, expected in ((None, [("leak", 100), ("cache", 50)]), (wire.RUNNING, []),
                             (wire.GOODBYE, [("leak", 100), ("cache", 20)])):
        if status is not None:
            process.store(process.at("cache", live=(1, 20)), wire.status(status))
        drain(host)
        for daemon in pair:
            assert unfreed(daemon) == expected
            total = daemon.query(*UNFREED)["total"]["unfreed_bytes"]
            assert total == (sum(size for _, size in expected) or None)


def test_the_processes_of_a_silent_host_count_only_until_it_returns(fleet):
    collector = fleet.collector(host_timeout="1s")
    host = fleet.host("web", collector.url).start()
    process = end(host, wire.RUNNING, leak=100)
    drain(host)
    host.stop()
    wait_for(lambda: unfreed(collector) == [("leak", 100)])
    host.start()
    wait_for(lambda: not unfreed(collector))
    process.close()


def test_a_real_exec_counts_and_a_failed_one_does_not(daemon):
    with ALL.start(daemon, "peaks.c", "failed_exec") as process:
        process.stdout.readline()
        daemon.sync()
        assert not unfreed(daemon)
        process.stdin.close()
        assert process.wait(60) == 0
    daemon.sync()
    assert unfreed(daemon) == [("later", 3 << 20)]


def test_it_expires_with_the_days(new_daemon):
    daemon = new_daemon("--keep-days", "2d", "--keep-hours", "1d", "--keep-minutes", "1h")
    clock = faults.inject(daemon)
    process = Process(daemon.start(), BINARY)
    process.store(process.at("leak", live=(1, 9)), wire.peak(wire.now_ms(), 9),
                  wire.status(wire.GOODBYE))
    assert unfreed(daemon) == [("leak", 9)]
    daemon.stop()
    clock.wait(4 * DAY)
    daemon.start()
    wait_for(lambda: not daemon.sql("SELECT 1 FROM unfreed UNION SELECT 1 FROM peaks"))


def test_live_metrics_of_ended_processes_point_to_the_others(daemon):
    end(daemon, wire.GOODBYE, labels={"v": "old"}, leak=100)
    end(daemon, wire.GOODBYE, labels={"v": "new"}, leak=300)
    for command in (["query"], ["timeline"],
                    ["diff", "--label", "v=new", "--base-label", "v=old"]):
        result = daemon.ctl(*command, "--by", "live-bytes")
        assert "unfreed-bytes" in result.stderr and "peak-bytes" in result.stderr
        assert "Nothing changed" not in result.stdout
    assert not daemon.query()["warnings"]


def test_one_process_says_which_metric_it_lacks(daemon):
    end(daemon, wire.GOODBYE, leak=100)
    pid = daemon.json("processes")["rows"][0]["pid"]
    assert unfreed(daemon, "--pid", pid) == [("leak", 100)]
    assert not daemon.query("--pid", pid)["warnings"]
    (warning,) = daemon.query("--pid", pid, "--by", "allocs")["warnings"]
    assert "allocs is not kept" in warning and "live-objects" in warning
