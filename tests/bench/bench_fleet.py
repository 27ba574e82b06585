"""One collector under 1,000 hosts; and what forwarding costs a host with a real program."""
import time

from measuring import best_seconds, resident_mib, show
from simulated import HOSTS, Simulation, cpu_seconds, finish, written_mib
from support import wire
from support.fleet import drain
from support.paths import PROGRAMS
from support.profiles import HOUR, MINUTE, seconds
from support.traffic import count

# In the two hours before, so many hosts report each minute, filling the summed rows as all would.
HISTORY_HOSTS = 25


def database_mib(collector):
    return collector.json("status")["database"]["bytes"] / 2**20


def row_bytes(collector):
    rows = sum(count(collector, table) for table in ("windows", "live", "levels", "summed_live"))
    return database_mib(collector) * 2**20 / rows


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


def main(directory):
    simulation = Simulation(directory)
    collector, pid = simulation.collector, simulation.collector.process.pid
    for oldest in range(120, 0, -HOSTS // HISTORY_HOSTS):
        for hosts in [simulation.start(oldest - first // HISTORY_HOSTS, first, HISTORY_HOSTS)
                      for first in range(0, HOSTS, HISTORY_HOSTS)]:
            finish(hosts)
    began = time.monotonic()
    simulation.warm_up()
    show("catching up, records a second", f"{5e6 / (time.monotonic() - began):,.0f}")
    show("database, with 5 million rows by host", f"{database_mib(collector):.0f} MiB")
    show("bytes for each stored row", f"{row_bytes(collector):.0f}")
    cpu = cpu_seconds(pid)
    hosts = simulation.start(spread_ms=MINUTE)
    show("CPU for each new connection", f"{(cpu_seconds(pid) - cpu) / HOSTS * 1000:.1f} ms")
    began, cpu, written = time.monotonic(), cpu_seconds(pid), written_mib(pid)
    records, size = finish(hosts)
    taken = time.monotonic() - began
    cores, peak = (cpu_seconds(pid) - cpu) / 60, resident_mib(pid, "VmHWM")
    # A busy collector gathers batches for up to 8 s before it commits them.
    show("a minute of 1,000 hosts is acknowledged after", f"{taken:.1f} s", "< 70 s", taken < 70)
    show("the collector's CPU", f"{cores:.2f} cores", "< 0.5", cores < 0.5)
    show("its writes", f"{(written_mib(pid) - written) / 60:.0f} MiB/s")
    show("its peak memory", f"{peak:.0f} MiB", "< 1 GiB", peak < 1024)
    show("bytes on the wire for each record", f"{size / records:.1f}", "<= 40",
         size <= 40 * records)
    query_times(collector)
    assert not any(row["gaps"] for row in collector.json("hosts", "--limit", 0)["rows"])
    real_host(simulation)
    collector.stop()
