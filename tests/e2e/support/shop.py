"""Two hours of a small shop's services, for the tests of views and of the page."""
import random

from . import wire
from .profiles import HOUR, MINUTE, Binary, Process, mib, minutes_ago, settle, touched

MIB = 1 << 20
FUNCTIONS = ["main", "serve", "parse", "render", "cache", "leak", "xmalloc", "flush"]
OLD, NEW = (Binary(*FUNCTIONS, release) for release in ("old", "new"))
STACKS = [("parse", "serve", "main"), ("parse+8", "serve", "main"), ("parse", "flush", "main"),
          ("xmalloc", "render", "serve", "main"), ("cache", "main")]
MINUTES = 120


def start_ms():
    """A whole hour, so that all of the shop's time is past."""
    return wire.now_ms() // HOUR * HOUR - 3 * HOUR


def resident(size):
    return wire.section(20, wire.varints(1) + wire.optional(size) + wire.sized(""))


def run_api(daemon, binary, version, chance, start):
    """Only the old build flushes. Both leak, and report every three minutes."""
    process = Process(daemon, binary, "api", labels={"version": version}, started_ms=start,
                      tags=wire.NAMES, sample_bytes=4096, histograms=True)
    stacks = [stack for stack in STACKS if binary is OLD or "flush" not in stack]
    for step, time_ms in enumerate(range(start, start + MINUTES * MINUTE, 3 * MINUTE), 1):
        records = []
        for stack in stacks:
            count, size = chance.randint(1, 900), 1024 * (1 + STACKS.index(stack))
            records.append(process.at(stack, allocated=(count, count * size, count, count, 9e7),
                                      freed=touched(count, size, 1 + len(stack) * step, size)))
        leaked = step * 64 * 1024
        process.report(*records, process.at(("leak", "main"), allocated=(1, 64 * 1024),
                                            live=(step, leaked)),
                       *process.peak(time_ms + 1, leak=leaked, cache=chance.randint(1, 9) * 1024),
                       resident(40 * MIB + 2 * leaked), time_ms=time_ms + 1)
    process.sync()
    return process


def run_worker(daemon, start):
    """It is killed at its peak."""
    process = Process(daemon, OLD, "worker", started_ms=start)
    process.report(process.at(("cache", "main"), allocated=(3, 300 * MIB), live=(3, 300 * MIB),
                              held=mib(3, 100 * MIB)),
                   *process.peak(start + MINUTE, cache=300 * MIB), time_ms=start + MINUTE)
    process.store(wire.status(wire.GONE), time_ms=start + 2 * MINUTE).close()


def fill(daemon, seed=0):
    """Returns the processes that still run, which must be kept."""
    chance, start = random.Random(seed), start_ms()
    run_worker(daemon, start)
    running = [run_api(daemon, OLD, "1.4", chance, start),
               run_api(daemon, NEW, "1.5", chance, start + 30 * MINUTE)]
    settle(daemon)
    return running


def run_steady(daemon, minutes):
    """Allocates 1 KiB every ten seconds, to the end of this minute, so it looks steady."""
    start = minutes_ago(minutes)
    process = Process(daemon, OLD, "steady", started_ms=start)
    for time_ms in range(start, start + (minutes + 1) * MINUTE, 10_000):
        process.report(process.churn(("parse", "main"), 1, 1024), time_ms=time_ms)
    process.sync()
    return process
