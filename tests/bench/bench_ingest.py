"""Acknowledged records a second, beside one UPSERT for each record and beside the bare socket."""
import shutil
import socket
import subprocess
import time

from measuring import plain_database, resident_mib, seconds, show, thread_seconds
from support import wire
from support.daemon import Daemon
from support.paths import ROOT
from support.programs import run
from support.traffic import MINUTE, Sender, totals

CONTEXTS = 10_000
PER_BATCH = 1000
ROUNDS = 3


def full_records(sender):
    """One report of all contexts, as batches' contents: all 25 fields, in a shuffled order."""
    numbers = [i * 7919 % CONTEXTS + 1 for i in range(CONTEXTS)]
    records = [
        sender.record(n, (3, 3 * n), {name: 1 + n * tag % 5000 for tag, name in wire.NAMES.items()})
        for n in numbers]
    return [b"".join(records[at:at + PER_BATCH]) for at in range(0, CONTEXTS, PER_BATCH)]


def fresh_daemon(directory):
    shutil.rmtree(directory / "daemon", ignore_errors=True)
    return Daemon(directory / "daemon", "--keep-minutes", "7d").start()


def stream(directory, contents, reports, step_ms, services=1):
    """Returns records a second, the same by the busiest thread's CPU time, and peak memory."""
    daemon = fresh_daemon(directory)
    senders = [Sender(daemon, CONTEXTS, depth=16, service=f"s{n}").connect()
               for n in range(services)]
    start_ms = wire.now_ms() - (reports + 1) * step_ms

    def report(sender, time_ms):
        for content in contents:
            sender.send(sender.batch(content, time_ms=time_ms))

    def report_all():
        for number in range(1, reports + 1):
            report(senders[number % services], start_ms + number * step_ms)
        daemon.sync()

    report(senders[0], start_ms)
    daemon.sync()
    before = thread_seconds(daemon.process.pid)
    rate = reports * CONTEXTS / seconds(report_all)
    busiest = max(b - a for a, b in zip(before, thread_seconds(daemon.process.pid)))
    peak = resident_mib(daemon.process.pid, "VmHWM")
    assert totals(daemon)[0] == 3 * CONTEXTS * (reports + 1)
    daemon.stop()
    return rate, reports * CONTEXTS / busiest, peak


def upsert(directory, kind, records):
    rates = run(directory / "upsert", plain_database(directory / "plain.db"),
                CONTEXTS, records, kind).stdout
    return map(float, rates.split())


def bare_socket(contents, reports):
    ours, theirs = socket.socketpair()
    with subprocess.Popen(["cat"], stdin=theirs, stdout=subprocess.DEVNULL), ours, theirs:
        began = time.perf_counter()
        for content in contents * reports:
            ours.sendall(content)
        return reports * CONTEXTS / (time.perf_counter() - began)


def per_second(rate):
    return f"{rate / 1e6:.2f} M/s"


def compare(directory, contents, title, kind, reports, target):
    step_ms = MINUTE if kind == "new" else 0
    rounds = [(*upsert(directory, kind, 200_000), *stream(directory, contents, reports, step_ms))
              for _ in range(ROUNDS)]
    baseline, baseline_by_cpu, rate, by_cpu, _ = map(max, zip(*rounds))
    show(f"{title}: one UPSERT each", per_second(baseline))
    show(f"{title}: memprofd, acknowledged", per_second(rate))
    show(f"{title}: ratio", f"{rate / baseline:.1f}x", f">= {target}x", rate >= target * baseline)
    show(f"{title}: ratio by CPU time", f"{by_cpu / baseline_by_cpu:.1f}x")
    tenfold, _, peak = stream(directory, contents, 10 * reports, step_ms)
    show(f"{title}: time for ten times the load", f"{10 * rate / tenfold:.1f}x", "<= 12x",
         10 * rate <= 12 * tenfold)
    show(f"{title}: peak memory under that", f"{peak:.0f} MiB", "<= 256 MiB", peak <= 256)
    return baseline


def upkeep(directory):
    """On the last run's database."""
    daemon = Daemon(directory / "again", "--state-dir", directory / "daemon/state",
                    "--keep-minutes", "7d")
    size = (directory / "daemon/state/profiles.db").stat().st_size / 2**20
    daemon.start().kill()
    show(f"a start on {size:.0f} MiB after a crash", f"{seconds(daemon.start):.1f} s")
    daemon.stop()


def main(directory):
    run("cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", ROOT / "tests/bench/upsert.c", "-lsqlite3",
        "-o", directory / "upsert")
    contents = full_records(Sender(None))
    show("the bare socket, the same bytes", per_second(bare_socket(contents, 500)))
    compare(directory, contents, "10,000 recurring contexts", "recurring", 400, 30)
    baseline = compare(directory, contents, "every record a new row", "new", 40, 2)
    upkeep(directory)
    rate, _, _ = stream(directory, contents, 20, 0, services=21)
    show("a new minute, hour and day row each: ratio", f"{rate / baseline:.1f}x")
