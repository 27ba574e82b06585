"""One collector under 500, 1,000 and 5,000 hosts; and what forwarding costs a real host."""
import time

from measuring import best_seconds, resident_mib, show
from simulated import HOSTS, Simulation, cpu_seconds, finish, written_mib
from support import wire
from support.fleet import drain
from support.paths import PROGRAMS
from support.profiles import HOUR, MINUTE, seconds

# In the two hours before, so many hosts report each minute, filling the summed rows as all would.
HISTORY_HOSTS = 25


def database_mib(collector):
    return collector.json("status")["database"]["bytes"] / 2**20


def host_hour_bytes(collector):
    """What the packs by host take of their tables' pages, for each host and hour."""
    def part_of(table):
        [(pages,)] = collector.sql("SELECT sum(pgsize) FROM dbstat WHERE aggregate = TRUE AND"
                                   " name IN (SELECT name FROM sqlite_schema WHERE tbl_name = ?)",
                                   table)
        [(share,)] = collector.sql("SELECT total(iif(resolution = 3, length(digits), 0))"
                                   f" / total(length(digits)) FROM {table}")
        return pages * share

    [(rows,)] = collector.sql("SELECT sum(row_count) FROM window_packs WHERE resolution = 3")
    return (part_of("window_packs") + part_of("level_packs")) / (rows / 5000)


def query_times(collector):
    """A whole hour is one row for each context; another start is read from up to 59 minutes."""
    hour_ms = wire.now_ms() // HOUR * HOUR - HOUR

    def ask(minutes, *options):
        return lambda: collector.ctl("query", "--since", seconds(hour_ms + minutes * MINUTE),
                                     *options)

    times = best_seconds({"whole": ask(0), "half": ask(30), "worst": ask(1),
                          "one": ask(0, "--host", "host-7")}, 7)
    for key, title in [("whole", "on the hour"), ("half", "at half past"),
                       ("worst", "a minute past")]:
        show(f"fleet-wide top 20, from {title}", f"{times[key] * 1000:.0f} ms", "< 200 ms",
             times[key] < 0.2)
    show("top 20 of one host", f"{times['one'] * 1000:.0f} ms")


def real_host(simulation):
    host = simulation.fleet.host("real", simulation.collector.url, forward_interval="1s").start()
    for sample in ("512KiB", "all"):
        sent = []
        for _ in range(2):
            with open(PROGRAMS / "workload.sql") as workload:
                host.ctl("run", "--sample", sample, "--", "sqlite3", ":memory:", stdin=workload)
            drain(host)
            sent.append([host.counters()[f"fleet_{what}_sent"] for what in ("bytes", "records")])
        size, records = (after - before for before, after in zip(*sent))
        show(f"sqlite3 with --sample {sample}: {records} records, bytes for each",
             f"{size / records:.1f}")
    host.stop()


def one_minute(simulation):
    """Returns the collector's cores, and the records and bytes that were sent."""
    pid, count = simulation.collector.process.pid, len(simulation.numbers)
    began = time.monotonic()
    simulation.warm_up()
    show(f"{count:,} hosts: catching up, records a second",
         f"{5000 * count / (time.monotonic() - began):,.0f}")
    cpu = cpu_seconds(pid)
    hosts = simulation.start(spread_ms=MINUTE)
    show("  CPU for each new connection", f"{(cpu_seconds(pid) - cpu) / count * 1000:.1f} ms")
    began, cpu, written = time.monotonic(), cpu_seconds(pid), written_mib(pid)
    records, size = finish(hosts)
    taken = time.monotonic() - began
    cores, peak = (cpu_seconds(pid) - cpu) / 60, resident_mib(pid, "VmHWM")
    # A busy collector gathers batches for up to 8 s before it commits them.
    show("  a minute of them is acknowledged after", f"{taken:.1f} s", "< 70 s", taken < 70)
    show("  the collector's writes", f"{(written_mib(pid) - written) / 60:.0f} MiB/s")
    show("  its peak memory", f"{peak:.0f} MiB", "< 1 GiB", peak < 1024)
    show("  its database", f"{database_mib(simulation.collector):.0f} MiB")
    each = host_hour_bytes(simulation.collector) / 1e6
    show("  its disk for each host and hour", f"{each:.2f} MB", "<= 0.2 MB", each <= 0.2)
    return cores, records, size


def cores_for(directory, hosts):
    simulation = Simulation(directory, hosts)
    cores, _, _ = one_minute(simulation)
    simulation.collector.stop()
    return cores


def main(directory):
    simulation = Simulation(directory)
    collector = simulation.collector
    for oldest in range(120, 0, -HOSTS // HISTORY_HOSTS):
        for hosts in [simulation.start(oldest - first // HISTORY_HOSTS, first, HISTORY_HOSTS)
                      for first in range(0, HOSTS, HISTORY_HOSTS)]:
            finish(hosts)
    cores, records, size = one_minute(simulation)
    show("the collector's CPU for 1,000 hosts", f"{cores:.3f} cores", "<= 0.15", cores <= 0.15)
    show("bytes on the wire for each record", f"{size / records:.1f}", "<= 40",
         size <= 40 * records)
    query_times(collector)
    assert not any(row["gaps"] for row in collector.json("hosts", "--limit", 0)["rows"])
    real_host(simulation)
    collector.stop()
    few, many = (cores_for(directory, hosts) for hosts in (HOSTS // 2, 5 * HOSTS))
    show("the collector's CPU for 5,000 hosts, and to 500", f"{many:.2f} cores, {many / few:.1f}x",
         "<= 12x", many <= 12 * few)
