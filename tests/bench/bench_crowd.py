"""An idle daemon, and one with 2,000 connected processes while queries run."""
import collections
import resource
import selectors
import statistics
import subprocess
import time

from measuring import resident_mib, show, thread_seconds
from support import wire
from support.daemon import Daemon
from support.paths import MEMPROFCTL
from support.traffic import Sender, sent_by, stored

PROCESSES, SERVICES = 2000, 50
STACKS, REPORTED = 500, 100
INTERVAL, ROUNDS = 10, 4
QUERIES = 'while "$0" query --service s1 && "$0" query --by live-bytes; do echo >&2; done'


def connect_all(daemon):
    """Each service is a build of its own. Its processes know 500 stacks, and report 100."""
    senders = []
    for number in range(PROCESSES):
        service = number % SERVICES
        sender = Sender(daemon, STACKS, depth=24, service=f"s{service}",
                        build_id=bytes([service]) * 20).connect()
        sender.numbers = range(1, REPORTED + 1)
        senders.append(sender)
    return senders


def report_in_turn(senders):
    """Every level changes in every report. Returns the wait for each acknowledgement."""
    selector = selectors.DefaultSelector()
    for sender in senders:
        selector.register(sender.socket, selectors.EVENT_READ, sender)
    due_at = collections.defaultdict(dict)
    waits, sent, began = [], 0, time.monotonic()
    while len(waits) < ROUNDS * PROCESSES:
        due = began + sent * INTERVAL / PROCESSES
        if sent < ROUNDS * PROCESSES and due <= time.monotonic():
            sender = senders[sent % PROCESSES]
            sender.send(sender.numbered(live=1 + sent // PROCESSES))
            due_at[sender][sender.number] = due
            sent += 1
            continue
        for key, _ in selector.select(0.005):
            kind, payload = wire.receive(key.fileobj)
            assert kind == wire.ACK, payload
            pending = due_at[key.data]
            for number in [n for n in pending if n <= wire.read_varints(payload)[0]]:
                waits.append(time.monotonic() - pending.pop(number))
    return waits


def main(directory):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    daemon = Daemon(directory / "daemon").start()
    daemon.query()
    idle = resident_mib(daemon.process.pid)
    show("an idle daemon", f"{idle:.1f} MiB", "< 20 MiB", idle < 20)

    senders = connect_all(daemon)
    daemon.sync()
    with subprocess.Popen(["sh", "-c", QUERIES, MEMPROFCTL], env=daemon.env,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as queries:
        waits = report_in_turn(senders)
        assert queries.poll() is None, queries.stderr.read()
        queries.terminate()
        answered = 2 * queries.stderr.read().count(b"\n")
    assert stored(daemon) == sent_by(*senders)
    peak, slow = resident_mib(daemon.process.pid, "VmHWM"), statistics.quantiles(waits, n=100)[98]
    wal = daemon.database.with_name("profiles.db-wal").stat().st_size / 2**20
    show("2,000 processes: queries answered meanwhile", answered)
    show("2,000 processes: peak memory", f"{peak:.0f} MiB", "<= 256 MiB", peak <= 256)
    busiest = max(thread_seconds(daemon.process.pid)) / (ROUNDS * INTERVAL)
    show("2,000 processes: the busiest thread", f"{busiest:.0%} of a core")
    show("2,000 processes: WAL at the end", f"{wal:.0f} MiB")
    show("2,000 processes: acknowledgement, median", f"{statistics.median(waits):.2f} s")
    show("2,000 processes: acknowledgement, 99th percentile", f"{slow:.2f} s", "<= 2 s", slow <= 2)
    daemon.stop()
