"""Hosts forward to a collector, exactly once."""
import collections
import random
import shutil
import signal

import pytest

from support import llvm, traffic, wire
from support.fleet import Network, configure, drain, upstream
from support.paths import PROGRAMS
from support.profiles import Binary, Process, touched
from support.traffic import Sender, sent_by, totals
from support.waiting import wait_for

pytestmark = pytest.mark.threaded

RULES = {"Min": min, "Max": max, "Tot": sum, "Num": sum, "AllocCount": sum}
FIGURES = ["allocs", "alloc_bytes", "live_objects", "live_bytes", "samples"]


def merged(*daemons):
    """Their answers by context, in all that does not depend on the order."""
    rows = collections.defaultdict(list)
    for daemon in daemons:
        for row in daemon.query()["rows"]:
            rows[row["id"]].append(row)

    def field(name, parts):
        values = [part["mib"][name] for part in parts if part["mib"]]
        return None if None in values or not values else (RULES.get(name)
                                                          or RULES[name[:3]])(values)

    return {
        context: ([sum(part[key] or 0 for part in parts) for key in FIGURES], parts[0]["frames"],
                  [field(name, parts) for name in wire.FIELDS if name in RULES
                   or name[:3] in RULES])
        for context, parts in rows.items()}


def processes(*daemons):
    rows = [row for daemon in daemons for row in daemon.json("processes", "--limit", 0)["rows"]]
    return sorted(rows, key=lambda row: row["id"])


def only_host(collector):
    (row,) = collector.json("hosts")["rows"]
    return row


def test_five_hosts_through_partitions_lost_replies_and_kills(fleet, work):
    generator, binary = random.Random(7), Binary(*(f"f{n}" for n in range(30)))
    collector = fleet.collector()
    networks = [Network(collector, seed) for seed in range(5)]
    hosts = [fleet.host(f"web-{n}", network.url).start() for n, network in enumerate(networks)]
    program = llvm.instrumented("hints.cpp")
    for turn in range(12):
        for host, network in zip(hosts, networks):
            network.is_cut, network.loss = generator.random() < 0.3, generator.choice([0, 0.1, 0.3])
            process = Process(host, binary, "api", labels={"turn": str(turn % 3)}, tags=wire.NAMES)
            for _ in range(2):
                count, size = generator.randrange(1, 1000), generator.randrange(1, 10**6)
                process.store(*(process.at(
                    (f"f{n}", "f0"), allocated=(count, count * size), live=(n % 3, n % 3 * size),
                    freed=touched(count, size, generator.randrange(1, 9999), n),
                ) for n in generator.sample(range(30), 8)))
            if generator.random() < 0.5:
                process.store(wire.status(wire.GOODBYE, 0))
            process.close()
        hosts[turn % 5].ctl("import", "--binary", program, llvm.profile(program, work / "raw"))
        victim = generator.choice([collector, collector, *hosts])
        victim.kill()
        victim.start()
    for network in networks:
        network.is_cut, network.loss = False, 0
    drain(*hosts)
    assert sum(network.replies_lost for network in networks)
    assert merged(collector) == merged(*hosts)
    assert processes(collector) == processes(*hosts)
    by_host = {row["key"]: row["alloc_bytes"] for row in collector.query("--group", "host")["rows"]}
    assert by_host == {f"web-{n}": totals(host)[1] for n, host in enumerate(hosts)}
    assert [(row["gaps"], row["notes"]) for row in collector.json("hosts")["rows"]] == [(0, [])] * 5
    assert not list((collector.state_dir / "symbols").glob("*/*/*"))
    llvm.exported(collector, work / "out", "--service", "hints", *fleet.reading(collector))
    hints = llvm.hints(llvm.optimized(PROGRAMS / "llvm/hints.cpp", work / "out", 22))
    assert (hints["_Z11cold_bufferv"], hints["_Z11busy_bufferv"]) == ("cold", "notcold")


def test_a_batch_whose_reply_is_lost_counts_once(fleet):
    collector = fleet.collector(tls=False)
    network = Network(collector)
    host = fleet.host("web", network.url).start()
    sender = Sender(host).connect().store()
    drain(host)
    network.loss = 1
    sender.store(count=10)
    wait_for(lambda: collector.counters()["fleet_batches_repeated"])
    sender.store(count=100)
    network.loss = 0
    drain(host)
    assert totals(collector) == sent_by(sender)


def test_a_host_keeps_its_data_through_an_outage_and_says_so(fleet):
    collector = fleet.collector()
    collector.stop()
    host = fleet.host("web", collector.url).start()
    sender = Sender(host, service="gone").connect().store(ending=wire.GOODBYE)
    assert "no answer from" in wait_for(lambda: upstream(host)["error"])
    assert "FAILING" in host.ctl("status").stdout and upstream(host)["waiting_batches"]
    host.ctl("delete", "--service", "gone")
    host.stop()
    collector.start()
    drain(host.start())
    assert totals(collector) == sent_by(sender) and totals(host) == (0, 0)
    assert len(collector.query()["rows"][0]["frames"]) == 1
    assert upstream(host)["error"] is None


def test_a_clean_stop_forwards_what_is_left(fleet):
    collector = fleet.collector()
    host = fleet.host("web", collector.url, forward_interval="1h").start()
    wait_for(lambda: upstream(host)["succeeded"])
    sender = Sender(host).connect().store()
    host.stop()
    assert totals(collector) == sent_by(sender)


def test_an_overflowing_outbox_leaves_a_counted_gap_and_true_levels(fleet):
    collector = fleet.collector()
    network = Network(collector)
    host = fleet.host("web", network.url, max_outbox="1MiB").start()
    holder = Sender(host, service="holder").connect().store(live=5)
    quitter = Sender(host, service="quitter").connect().store(live=1)
    drain(host)
    network.is_cut = True
    holder.store(live=9)
    quitter.store(live=1, ending=wire.GOODBYE)
    flood = Sender(host, contexts=3000, service="flood").connect()
    while not host.counters()["limit_outbox"] > 4:
        flood.store()
    assert upstream(host)["waiting_bytes"] <= 1 << 20
    network.is_cut = False
    wait_for(lambda: processes(collector) == processes(host))
    drain(host)
    row = only_host(collector)
    assert row["gaps"] == 1 and row["dropped_records"] == upstream(host)["dropped_records"] > 0
    assert 0 < totals(collector)[0] < totals(host)[0] and row["notes"] == []
    answer = collector.query("--service", "holder")
    assert answer["total"]["live_objects"] == 27 and "never arrived" in answer["warnings"][0]


def test_a_reinstalled_host_starts_afresh(fleet):
    collector = fleet.collector()
    senders = []
    for _ in range(2):
        host = fleet.host("web", collector.url).start()
        senders.append(Sender(host).connect().store())
        drain(host)
        host.stop()
    assert totals(collector, "--host", "web") == sent_by(*senders)
    assert [row["notes"] for row in collector.json("hosts")["rows"]] == [["reinstalled"]] * 2


@pytest.mark.parametrize("clone_name", ["web", "web-copy"])
def test_a_cloned_disk_sends_what_it_shares_once(fleet, clone_name):
    collector = fleet.collector()
    collector.stop()
    host, clone = fleet.host("web", collector.url).start(), fleet.host(clone_name, collector.url)
    shared = Sender(host).connect().store(live=2)
    host.stop()
    shutil.copytree(host.state_dir, clone.state_dir)
    collector.start()
    own = [Sender(each.start()).connect().store(count=10) for each in (host, clone)]
    drain(host, clone)
    assert totals(collector) == sent_by(shared, *own)
    assert collector.query()["total"]["live_objects"] == 6
    wait_for(lambda: any("cloned" in row["notes"] for row in collector.json("hosts")["rows"]))


def test_a_clone_of_a_running_daemon_is_noticed_by_its_numbers(fleet):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    first = Sender(host).connect().store()
    drain(host)
    collector.stop()
    # As if a twin had gone on in the same epoch.
    llvm.run("sqlite3", collector.database, "UPDATE epochs SET number = number + 1, digest = 2")
    first.store(count=1000)
    collector.start()
    wait_for(lambda: "a clone of this running daemon" in host.log)
    later = Sender(host).connect().store(count=10)
    drain(host)
    assert totals(collector)[0] == 3 + later.allocs and upstream(host)["dropped_records"] >= 3


def test_a_collector_restored_from_a_backup_counts_a_gap(fleet, work):
    collector, binary = fleet.collector(), Binary("kept", "lost", "new")
    host = fleet.host("web", collector.url).start()
    process = Process(host, binary)
    process.store(process.at("kept", allocated=(1, 1), live=(1, 1)))
    drain(host)
    collector.ctl("backup", work / "backup.db")
    process.store(process.churn("lost", 10, 1), process.at("kept", live=(7, 7)))
    drain(host)
    collector.stop()
    for path in collector.state_dir.glob("profiles.db*"):
        path.unlink()
    shutil.copy(work / "backup.db", collector.database)
    # This takes the number that the host knows "lost" by.
    host.process.send_signal(signal.SIGSTOP)
    Sender(collector.start(), service="local").connect().store()
    host.process.send_signal(signal.SIGCONT)
    process.store(process.churn("lost", 100, 1), process.churn("new", 1000, 1))
    wait_for(lambda: collector.query("--service", "test")["total"]["live_objects"] == 7)
    drain(host)
    rows = collector.query("--service", "test")["rows"]
    assert {row["frames"][0]["function"]: row["allocs"] for row in rows} == {"kept": 1, "lost": 100,
                                                                             "new": 1000}
    assert (only_host(collector)["gaps"], only_host(collector)["notes"]) == (1,
                                                                             ["collector restored"])


def test_the_processes_of_a_silent_host_are_lost_until_it_is_back(fleet):
    collector = fleet.collector(host_timeout="1s")
    network = Network(collector)
    host = fleet.host("web", network.url).start()
    Sender(host).connect().store(live=2)
    drain(host)
    network.is_cut = True
    wait_for(lambda: only_host(collector)["state"] == "silent")
    assert processes(collector)[0]["state"] == "lost"
    assert collector.query()["total"]["live_objects"] == 0 and only_host(collector)["lag"] >= 1000
    configure(collector, host_timeout="1h").process.send_signal(signal.SIGHUP)
    network.is_cut = False
    wait_for(lambda: processes(collector) == processes(host))
    assert collector.query()["total"]["live_objects"] == 6
    assert "web" in collector.ctl("hosts").stdout


def test_a_damaged_entry_does_not_stop_the_outbox(fleet):
    collector = fleet.collector()
    collector.stop()
    host = fleet.host("web", collector.url).start()
    Sender(host).connect().store(count=1000)
    host.stop()
    llvm.run("sqlite3", host.database, "UPDATE outbox SET content = x'03ff'")
    collector.start()
    sender = Sender(host.start()).connect().store()
    drain(host)
    assert totals(collector) == sent_by(sender) and only_host(collector)["gaps"] == 1
    assert traffic.count(host, "outbox") == 0
