"""A collector's past equals the merge of its hosts' pasts, whatever happened on the way."""
import random
import signal

import pytest

from support import llvm, wire
from support.fleet import Network, configure, drain
from support.profiles import HOUR, MINUTE, Binary, Process, seconds
from support.waiting import wait_for

pytestmark = pytest.mark.threaded

FUNCTIONS = [f"f{n}" for n in range(6)]
BINARY = Binary(*FUNCTIONS)


@pytest.fixture
def start_ms():
    return wire.now_ms() // HOUR * HOUR - 4 * HOUR


def history(daemon, start_ms, metric="live-bytes", step="1m", *filters):
    rows = daemon.json("timeline", "--by", metric, "--step", step, "--since", seconds(start_ms),
                       "--until", seconds(start_ms + 3 * HOUR), *filters)["rows"]
    return [row["value"] or 0 for row in rows]


def summed(histories):
    return [sum(values) for values in zip(*histories)]


def reconnect(process):
    process.close()
    process.stacks = {}
    process.connect().module(1, BINARY.build_id, "/bin/app")


def hold(process, time_ms, **sizes):
    process.store(*(process.at(name, allocated=(1, size), live=(int(size > 0), size))
                    for name, size in sizes.items()), time_ms=time_ms)


def restart_with_a_waiting_snapshot(host, network):
    """The link fails just after the collector has asked for the snapshot."""
    host.kill()
    network.is_cut, network.loss, network.cut_after = False, 0, rb'"resync_since":\s*\d'
    host.start()
    wait_for(lambda: host.sql("SELECT 1 FROM outbox WHERE snapshot") and network.is_cut)


def merge_like_the_first_release(host):
    """That release sends a snapshot in one batch with the entries after it."""
    host.kill()
    llvm.run("sqlite3", host.database, "UPDATE outbox SET snapshot = 1 WHERE NOT snapshot"
             " AND number > (SELECT max(number) FROM outbox WHERE snapshot = 2)")
    host.start()


@pytest.mark.parametrize("merges", [False, True])
def test_a_waiting_snapshot_leaves_the_past_as_it_was(fleet, start_ms, merges):
    collector = fleet.collector(tls=False)
    network = Network(collector)
    host = fleet.host("web", network.url).start()
    process = Process(host, BINARY, started_ms=start_ms)
    hold(process, start_ms, f0=100, f1=20, f2=3)
    drain(host)
    restart_with_a_waiting_snapshot(host, network)
    reconnect(process)
    hold(process, start_ms + 70 * MINUTE, f1=40)
    hold(process, start_ms + 130 * MINUTE, f2=0)
    if merges:
        merge_like_the_first_release(host)
    network.is_cut = False
    drain(host)
    assert history(collector, start_ms) == [123] * 70 + [143] * 60 + [140] * 50
    assert history(collector, start_ms, "live-bytes", "1h", "--host", "web") == [123, 143, 140]


def test_a_process_that_was_lost_during_a_gap_stops_counting(fleet, start_ms):
    """The host dates its end back to its last report, which is before the gap began."""
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    hold(Process(host, BINARY, started_ms=start_ms), start_ms, f0=100)
    drain(host)
    host.stop()
    llvm.run("sqlite3", host.database,
             f"UPDATE processes SET state = 'lost', ended_ms = {start_ms + 10 * MINUTE};"
             " UPDATE origin SET number = number + 1, dropped_records = 1")
    host.start()
    wait_for(lambda: collector.query()["total"]["live_bytes"] == 0)
    assert history(collector, start_ms) == history(host, start_ms) == [100] * 10 + [0] * 170


def test_a_process_that_its_host_forgot_during_a_gap_stops_counting(fleet, start_ms):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    hold(Process(host, BINARY, "forgotten", started_ms=start_ms), start_ms, f0=100)
    hold(Process(host, BINARY, "idle", started_ms=start_ms), start_ms, f0=7)
    drain(host)
    host.stop()
    llvm.run("sqlite3", host.database,
             "DELETE FROM processes WHERE id = (SELECT min(id) FROM processes);"
             " UPDATE origin SET number = number + 1, dropped_records = 1")
    host.start()
    wait_for(lambda: collector.query()["total"]["live_bytes"] == 7)
    assert {row["service"]: row["state"] for row in collector.json("processes")["rows"]} == {
        "forgotten": "lost", "idle": "disconnected"}


class Model:
    """Three hosts whose processes report at made-up times, while things fail at random."""

    def __init__(self, fleet, seed, start_ms):
        self.random, self.time_ms = random.Random(seed), start_ms
        self.collector = fleet.collector(tls=False)
        self.networks = [Network(self.collector, seed + n) for n in range(3)]
        self.hosts = [fleet.host(f"web-{n}", network.url).start()
                      for n, network in enumerate(self.networks)]
        self.running = [[] for _ in self.hosts]

    def report(self):
        for host, running in zip(self.hosts, self.running):
            if len(running) < 3:
                running.append(Process(host, BINARY, started_ms=self.time_ms))
            for process in list(running):
                self.time_ms += self.random.randrange(MINUTE)
                hold(process, self.time_ms, **{
                    name: self.random.choice([0, self.random.randrange(10**6)])
                    for name in self.random.sample(FUNCTIONS, 2)})
                if self.random.random() < 0.15:
                    process.store(wire.status(wire.GOODBYE, 0), time_ms=self.time_ms + 1)
                    running.remove(process)
                    process.close()

    def disturb_a_host(self):
        index = self.random.randrange(len(self.hosts))
        host, network = self.hosts[index], self.networks[index]
        if self.random.random() < 0.3:
            host.kill()
            host.start()
        else:
            restart_with_a_waiting_snapshot(host, network)
        for process in self.running[index]:
            reconnect(process)
        self.report()
        if network.is_cut and self.random.random() < 0.5:
            merge_like_the_first_release(host)
            for process in self.running[index]:
                reconnect(process)

    def time_out_the_silent(self):
        self.networks[0].is_cut = True
        configure(self.collector, host_timeout="1s").process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.collector.sql("SELECT 1 FROM hosts WHERE silent"))
        configure(self.collector, host_timeout="1h").process.send_signal(signal.SIGHUP)

    def run(self, turns):
        self.report()
        drain(*self.hosts)
        for turn in range(turns):
            for network in self.networks:
                network.is_cut = self.random.random() < 0.4
                network.loss = self.random.choice([0, 0.2])
            if turn == turns // 2:
                self.time_out_the_silent()
            if self.random.random() < 0.3:
                self.collector.kill()
                self.collector.start()
            self.disturb_a_host()
            self.report()
        for network in self.networks:
            network.is_cut, network.loss = False, 0
        wait_for(lambda: not self.collector.sql("SELECT 1 FROM hosts WHERE resync_ms NOT NULL"))
        drain(*self.hosts)


@pytest.mark.soak
def test_under_kills_and_outages_every_past_window_equals_the_hosts(fleet, start_ms, soak):
    for seed in range(20 if soak else 1):
        model = Model(fleet, seed, start_ms)
        model.run(turns=10)
        collector, hosts = model.collector, model.hosts
        for metric in ("live-bytes", "live-objects", "alloc-bytes"):
            expected = summed(history(host, start_ms, metric) for host in hosts)
            assert len(set(expected)) > 10 and history(collector, start_ms, metric) == expected
        for n, host in enumerate(hosts):
            by_hour = start_ms, "live-bytes", "1h", "--host", f"web-{n}"
            assert history(collector, *by_hour) == history(host, *by_hour)
        for minute in range(10, 180, 20):
            until = "--until", seconds(start_ms + minute * MINUTE)
            assert live_by_function([collector], *until) == live_by_function(hosts, *until)
        for daemon in (*hosts, collector):
            daemon.stop()


def live_by_function(daemons, *filters):
    rows = [row for daemon in daemons for row in daemon.query(*filters)["rows"]]
    return [sum(row["live_bytes"] for row in rows if row["frames"][0]["function"] == name)
            for name in FUNCTIONS]
