"""A collector that writes to two shards on this machine, and queries over them."""
import time

from measuring import best_seconds, resident_mib, show
from simulated import Simulation, cpu_seconds, finish
from support.clickhouse import Cluster, cluster_state
from support.first_release import build_first_release
from support.fleet import configure
from support.profiles import HOUR, MINUTE, seconds
from support.waiting import wait_for

ROWS = 10_000_000


def catch_up(collector):
    wait_for(lambda: time.sleep(0.2) or not cluster_state(collector)["waiting_rows"], timeout=1200)


def write(simulation, shards):
    collector = simulation.collector
    pids = [collector.process.pid, *(shard.process.pid for shard in shards)]
    simulation.warm_up()
    catch_up(collector)
    hosts = simulation.start(spread_ms=MINUTE)
    began, cpu = time.monotonic(), [cpu_seconds(pid) for pid in pids]
    sent = collector.counters()["cluster_rows_sent"]
    finish(hosts)
    loaded = time.monotonic()
    catch_up(collector)
    behind, taken = time.monotonic() - loaded, loaded - began
    cores = [(cpu_seconds(pid) - before) / 60 for pid, before in zip(pids, cpu)]
    show("a minute of 1,000 hosts is acknowledged after", f"{taken:.1f} s", "< 70 s", taken < 70)
    show("and the cluster has all of it after another", f"{behind:.1f} s", "< 30 s", behind < 30)
    show("rows written for it", f"{collector.counters()['cluster_rows_sent'] - sent:,}")
    show("CPU of the collector, and of both shards", f"{cores[0]:.2f} + {sum(cores[1:]):.2f} cores")
    show("the collector's peak memory", f"{resident_mib(pids[0], 'VmHWM'):.0f} MiB")


def fill_hours(shards):
    """Copies the summed rows of one hour to the hours and collectors before it, up to ROWS."""
    for shard in shards:
        columns = [line.split("\t")[0]
                   for line in shard.sql("DESCRIBE memprofd.windows_local").splitlines()]
        changed = {"collector": "toInt64(n % 100)",
                   "start_ms": "start_ms - toInt64(intDiv(n, 100) + 2) * 3600000"}
        selected = ", ".join(changed.get(name, name) for name in columns)
        shard.sql(f"INSERT INTO memprofd.windows_local SELECT {selected}"
                  " FROM (SELECT * FROM memprofd.windows_local FINAL WHERE resolution = 1"
                  f" LIMIT 1 BY context) ARRAY JOIN range({ROWS // 5000}) AS n")


def query(collector, earlier, shard):
    plain = "SELECT sum(alloc_bytes) FROM memprofd.windows {} WHERE resolution = 1 GROUP BY context"
    hour_ms = int(shard.sql("SELECT min(start_ms) FROM memprofd.windows WHERE resolution = 1"))

    def over(hours):
        return "--since", seconds(hour_ms), "--until", seconds(hour_ms + hours * HOUR)

    for case, options in [("one hour, 500,000 rows", over(1)),
                          ("all 10 million rows", over(ROWS // 500_000)),
                          ("--group host, 5 million rows", ("--group", "host"))]:
        times = best_seconds({"now": lambda options=options: collector.ctl("query", *options),
                              "first": lambda options=options: earlier.ctl("query", *options)}, 5)
        ratio = times["now"] / times["first"]
        show(f"top 20 of {case}; to the first release", f"{times['now']:.2f} s; {ratio:.2f}",
             "< 1 s or 0.5", times["now"] < 1 or ratio <= 0.5)
    times = best_seconds({"final": lambda: shard.sql(plain.format("FINAL")),
                          "plain": lambda: shard.sql(plain.format(""))}, 5)
    show("one column of the 10 million, with FINAL and without",
         f"{times['final']:.2f} s, {times['plain']:.2f} s")


def start_first_release(directory, simulation):
    """A second collector over the same cluster."""
    earlier = simulation.fleet.new_daemon()
    earlier.command[0] = build_first_release(directory) / "bin/memprofd"
    return configure(earlier, **{**simulation.collector.settings, "listen": "127.0.0.1:0"}).start()


def main(directory):
    with Cluster(directory) as cluster:
        simulation = Simulation(directory, **cluster.settings)
        collector, shards = simulation.collector, cluster.shards
        collector.ctl("cluster", "create", *cluster.creation)
        write(simulation, shards)
        fill_hours(shards)
        parts = "SELECT sum(bytes) FROM system.parts WHERE active AND table = 'windows_local'"
        size = sum(int(shard.sql(parts)) for shard in shards)
        rows = int(shards[0].sql("SELECT count() FROM memprofd.windows"))
        show(f"bytes on disk for each of {rows:,} rows", f"{size / rows:.0f}")
        earlier = start_first_release(directory, simulation)
        query(collector, earlier, shards[0])
        earlier.stop()
        collector.stop()
