"""A year of 20 services on an injected clock: the room that it takes, and a query over it."""
import math
import random

from measuring import best_seconds, seconds, show
from support import faults, wire
from support.daemon import Daemon
from support.traffic import DAY, HOUR, MINUTE, used_bytes

SERVICES, DAYS, DEPTH, SAMPLE_BYTES = 20, 365, 24, 512 * 1024
# For each size of window: how many contexts it has, and the samples of an average one.
CONTEXTS, SAMPLES = {MINUTE: 300, HOUR: 1500, DAY: 3000}, {MINUTE: 2, HOUR: 24, DAY: 288}
VARIANTS, GIB = 3, 2**30
TAGS = [tag for tag, name in wire.NAMES.items()
        if not any(word in name for word in ("Access", "Overlaps", "Same"))]
STACKS = b"".join(
    wire.message(wire.STACK, wire.varints(n + 1, 0, DEPTH, *(
        value for level in range(DEPTH) for value in (1, 16 + 16 * (n >> level // 2)))))
    for n in range(CONTEXTS[DAY]))


def tally(samples, size):
    weight = round(-1 / math.expm1(-size / SAMPLE_BYTES))
    spread = samples * weight * (weight - 1)
    return samples * weight, samples * weight * size, samples, spread, spread * size * size


def records(span_ms, chance):
    """One window's. Sizes are of 16 bytes to 32 KiB, and the counts of samples have a long tail."""
    record, content = wire.Producer(None, tags=TAGS, sample_bytes=SAMPLE_BYTES).record, []
    for n in range(CONTEXTS[span_ms]):
        size, longest_ms = 16 << n % 12, 1 << n % 14
        allocated = tally(math.ceil(chance.paretovariate(2) * SAMPLES[span_ms] / 2), size)
        born_ms = chance.randrange(7 * DAY)
        freed = {"AllocCount": allocated[0], "TotalSize": allocated[1], "MinSize": size,
                 "MaxSize": size, "AllocTimestamp": born_ms, "DataTypeId": 0,
                 "DeallocTimestamp": born_ms + chance.randrange(longest_ms),
                 "TotalLifetime": allocated[0] * chance.randrange(longest_ms), "MinLifetime": 0,
                 "MaxLifetime": longest_ms, "AllocCpuId": chance.randrange(16),
                 "DeallocCpuId": chance.randrange(16),
                 "NumMigratedCpu": chance.randrange(allocated[0])}
        content.append(record(n + 1, allocated, freed,
                              None if n % 3 else tally(chance.randrange(1, 50), size)))
    return b"".join(content)


class Services:
    def __init__(self, daemon):
        chance = random.Random(1)
        self.daemon, self.processes, self.reports = daemon, [], 0
        self.records = {span_ms: [records(span_ms, chance) for _ in range(VARIANTS)]
                        for span_ms in CONTEXTS}

    def release(self, time_ms):
        for process in self.processes:
            process.report(wire.status(wire.GOODBYE, 0), time_ms=time_ms)
            process.sync()
            process.close()
        self.processes = []
        for number in range(SERVICES):
            build_id = random.Random(time_ms + number).randbytes(20)
            process = wire.Producer(self.daemon, f"service{number}", None, build_id, TAGS,
                                    SAMPLE_BYTES, started_ms=time_ms).connect()
            process.module(1, build_id)
            process.send(STACKS)
            self.processes.append(process)

    def report(self, span_ms, time_ms):
        self.reports += 1
        for process in self.processes:
            process.report(self.records[span_ms][self.reports % VARIANTS], time_ms=time_ms)

    def sync(self):
        for process in self.processes:
            process.send(wire.message(wire.SYNC))
        for process in self.processes:
            while wire.receive(process.socket)[0] != wire.SYNCED:
                pass


def query_seconds(daemon):
    return best_seconds({"top": lambda: daemon.ctl("query", "--service", "service1")}, 3)["top"]


def main(directory):
    # Every stack is kept. With the default max-contexts, those of old builds would be folded.
    daemon = Daemon(directory / "daemon", "--max-disk", "9GiB", "--max-contexts", "9000000")
    clock = faults.inject(daemon)
    clock.set_time_of_day(23 * HOUR + 30 * MINUTE)
    end_ms = clock.now_ms()
    first_ms = end_ms // DAY * DAY - (DAYS - 1) * DAY
    services, sizes, times = Services(daemon.start()), [], {}
    for day in range(DAYS):
        if day % 7 == 0:
            services.sync()
            sizes.append(used_bytes(daemon))
            services.release(first_ms + day * DAY)
        if day == DAYS // 10:
            services.sync()
            times[day] = query_seconds(daemon)
        services.report(DAY, first_ms + day * DAY)
    services.sync()
    days_bytes = used_bytes(daemon)
    for span_ms, count in [(HOUR, 7 * 24), (MINUTE, 6 * 60)]:
        for back in range(count, 0, -1):
            services.report(span_ms, end_ms - back * span_ms)
    services.sync()
    fine_bytes, times[DAYS] = used_bytes(daemon) - days_bytes, query_seconds(daemon)
    show("a year, with 7 days of hours and 6 hours of minutes",
         f"{(days_bytes + fine_bytes) / GIB:.2f} GiB")
    fitting = 7 * sum(size + fine_bytes <= 2 * GIB for size in sizes[1:])
    fits = days_bytes + fine_bytes <= 2 * GIB
    show("days that fit in 2 GiB", f"all {DAYS}" if fits else fitting, ">= 365", fits)
    show("one service's top 20 over the year", f"{times[DAYS]:.2f} s")
    growth = times[DAYS] / times[DAYS // 10]
    show("to that over a tenth of the history", f"{growth:.1f}x", "<= 12x", growth <= 12)
    show("a clean stop and start", f"{seconds(lambda: (daemon.stop(), daemon.start())):.1f} s")
    for table, size in daemon.sql("SELECT name, pgsize FROM dbstat WHERE aggregate = TRUE"
                                  " ORDER BY 2 DESC LIMIT 6"):
        show(f"  {table}", f"{size / 2**20:.0f} MiB")
    daemon.stop()
