"""Each limit has a message and a counter, and one user can neither starve nor alter another."""
import resource
import signal
import struct

import pytest

from support import wire
from support.daemon import row_at
from support.programs import build, build_id, run
from support.traffic import AsUser, Sender, count, sent_by, stacks, totals
from support.waiting import wait_for

pytestmark = [pytest.mark.threaded, pytest.mark.as_root]

ALICE, BOB = 2001, 2002


def refusal_of_greeting(daemon, **options):
    sender = Sender(daemon, **options)
    sender.socket = daemon.connect()
    try:
        sender.send(sender.hello)
    except BrokenPipeError:
        pass
    return sender.refusal()


def modules(numbers):
    return b"".join(wire.message(wire.MODULE, wire.varints(n) + wire.sized("b") + wire.sized(""))
                    for n in numbers)


def test_message_size(daemon):
    sender = Sender(daemon).connect()
    sender.send(wire.message(200, bytes(2**20)))
    sender.store().send(struct.pack("<IB", 2**20 + 1, 200))
    assert "larger than 1 MiB" in sender.refusal()
    sender.connect().report(*[sender.record(1, (0, 0))] * 4096)
    sender.sync()
    sender.report(*[sender.record(1, (0, 0))] * 4097)
    assert "more than 4096 records" in sender.refusal()
    assert daemon.counters()["limit_message_size"] == 2


def test_stack_depth(daemon):
    sender = Sender(daemon, depth=256).connect().store()
    sender.send(stacks(range(4, 5), 257))
    assert "more than 256 frames" in sender.refusal()
    assert daemon.counters()["limit_stack_depth"] == 1


def test_labels(daemon):
    Sender(daemon, labels={f"k{n}": "" for n in range(32)}).connect().store()
    assert "more than 32 labels" in refusal_of_greeting(
        daemon, labels={f"k{n}": "" for n in range(33)})
    assert daemon.counters()["limit_labels"] == 1


def test_modules_on_one_connection(daemon):
    sender = Sender(daemon).connect()
    sender.send(modules(n * 1000 for n in range(2, 4097)))
    sender.store().send(modules([2]))
    assert "more than 4096 modules" in sender.refusal()
    assert daemon.counters()["limit_definitions"] == 1


@pytest.mark.release_only
def test_stacks_on_one_connection(daemon):
    sender = Sender(daemon, contexts=0).connect()
    sender.send(b"".join(b"\5\0\0\0\4%c%c%c\0\0" % (n & 127 | 128, n >> 7 & 127 | 128, n >> 14)
                         for n in range(2**20)))
    sender.sync()
    sender.stack(2**20, [])
    assert "more than 1048576 stacks" in sender.refusal()
    assert daemon.counters()["limit_definitions"] == 1


def test_series(new_daemon):
    daemon = new_daemon("--max-series", 2).start()
    alice = AsUser(daemon, ALICE)
    Sender(alice, service="stored").connect().store(ending=wire.GOODBYE).close()
    unstored = Sender(alice, service="only greeted").connect()
    assert "max-series" in refusal_of_greeting(alice, service="third")
    assert daemon.counters()["limit_series"] == 1 and "max-series" in daemon.log
    Sender(alice, service="stored").connect().store()
    Sender(AsUser(daemon, BOB), service="third").connect().store()
    unstored.close()
    daemon.sync()
    Sender(alice, service="third").connect().store()


def test_connections(new_daemon):
    daemon = new_daemon("--max-connections", 3).start()
    alice = AsUser(daemon, ALICE)
    senders = [Sender(alice).connect() for _ in range(3)]
    assert "max-connections" in refusal_of_greeting(alice)
    assert daemon.counters()["limit_connections"] == 1
    Sender(AsUser(daemon, BOB)).connect().store()
    senders.pop().close()
    daemon.sync()
    Sender(alice).connect().store()


def overflow_row(answer):
    (row,) = [row for row in answer["rows"] if not row["frames"]]
    return row


def test_contexts_beyond_the_cap_share_one_and_the_totals_stay_true(new_daemon):
    daemon = new_daemon()
    daemon.config.write_text("max-contexts = 4")
    daemon.start()
    sender = Sender(AsUser(daemon, ALICE), contexts=10).connect().store(live=2)
    assert overflow_row(daemon.query())["live_bytes"] == 2 * sum(range(5, 11))
    assert daemon.counters()["limit_contexts"] == 6 and "max-contexts" in daemon.log
    assert count(daemon, "contexts") == 5

    daemon.kill()
    daemon.start()
    sender.connect().report(sender.record(10, live=(7, 70)), sender.record(9, live=(0, 0)))
    sender.sync()
    live_bytes = 2 * sum(range(1, 9)) + 70
    assert daemon.query()["total"]["live_bytes"] == live_bytes
    assert overflow_row(daemon.query())["mib"]["AllocCount"] == 6 + 2 * 4 + 7
    assert daemon.sql("SELECT sum(live_bytes) FROM (SELECT live_bytes, max(changed_ms) FROM levels"
                      " GROUP BY context)") == [(live_bytes,)]
    assert totals(daemon) == sent_by(sender)

    Sender(AsUser(daemon, BOB), contexts=4).connect().store()
    assert all(row["frames"] for row in daemon.query("--uid", BOB)["rows"])

    daemon.stop()
    daemon.config.write_text("")
    daemon.start()
    sender.connect().store(live=1)
    answer = daemon.query("--uid", ALICE)
    assert answer["total"]["live_bytes"] == 55 and overflow_row(answer)["live_bytes"] == 0


def test_memory_first_overflows_stacks_and_then_closes_the_greedy(new_daemon):
    daemon = new_daemon("--max-memory", "2MiB").start()
    alice = AsUser(daemon, ALICE)
    sender = Sender(alice, contexts=500, depth=100).connect().store(live=1)
    answer = daemon.query()
    assert 100 < len(answer["rows"]) < 500 and overflow_row(answer)["allocs"] > 1
    assert totals(daemon) == sent_by(sender) and answer["total"]["live_objects"] == 500
    assert "near its share of max-memory" in daemon.log
    overflowed = daemon.counters()["limit_memory"]
    assert overflowed == overflow_row(answer)["allocs"]

    greedy = Sender(alice).connect()
    with pytest.raises(ConnectionError):
        greedy.send(wire.message(200, bytes(2**20)))
    assert "share of max-memory" in greedy.refusal()
    assert daemon.counters()["limit_memory"] > overflowed

    Sender(AsUser(daemon, BOB), depth=100).connect().store()
    assert all(row["frames"] for row in daemon.query("--uid", BOB)["rows"])
    assert sent_by(sender.store()) == totals(daemon, "--uid", ALICE)


def test_a_sync_outlasts_pauses_for_memory(new_daemon):
    daemon = new_daemon("--max-memory", "2MiB").start()
    senders = [Sender(daemon, contexts=500, service=f"s{n}").connect() for n in range(20)]
    daemon.process.send_signal(signal.SIGSTOP)
    for sender in senders:
        sender.send(sender.numbered())
    daemon.process.send_signal(signal.SIGCONT)
    daemon.sync()
    assert totals(daemon) == sent_by(*senders) and daemon.counters()["ingest_pauses"] > 0


def test_one_user_cannot_take_all_descriptors(new_daemon):
    daemon = new_daemon().start(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    alice = AsUser(daemon, ALICE)
    hoarder = Sender(alice).connect()
    for number in range(2, 200):
        hoarder.module(number, b"\xb2", file=__file__)
    hoarder.sync()
    idle = [alice.connect() for _ in range(200)]
    wait_for(lambda: daemon.counters()["limit_connections"] >= len(idle) - 64)
    assert "file descriptors" in daemon.log and daemon.counters()["files_refused"] > 100
    assert sent_by(Sender(AsUser(daemon, BOB)).connect().store()) == totals(daemon)
    assert daemon.counters()["accept_pauses"] == 0


def test_one_user_alters_neither_the_series_nor_the_processes_of_another(daemon):
    alice = Sender(AsUser(daemon, ALICE)).connect().store(live=1)
    before = daemon.query("--uid", ALICE)["rows"]
    Sender(AsUser(daemon, BOB)).connect().store(100, live=100, ending=wire.GOODBYE)
    goodbye = alice.hello + wire.message(wire.BATCH, wire.varints(9, 0) + wire.status(wire.GOODBYE))
    reply = run("setpriv", "--reuid", BOB, "/usr/bin/python3", "-c",
                "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
                "s.sendall(sys.stdin.buffer.read()); print(s.recv(99))",
                daemon.runtime_dir / "ingest.sock", input=goodbye, text=False).stdout
    assert b"belongs to another user" in reply
    assert daemon.query("--uid", ALICE)["rows"] == before
    assert daemon.sql("SELECT state FROM processes WHERE token = ?", alice.process_id) == [
        ("running",)]


def test_one_user_cannot_alter_the_symbols_of_another(daemon, work):
    program = build("service.c")
    (work / "forged").write_bytes(program.read_bytes().replace(b"fill_cache", b"forged_one"))
    address = int(run("nm", program).stdout.split(" t fill_cache")[0][-16:], 16)
    for uid, file in ((BOB, work / "forged"), (ALICE, program), (BOB, work / "forged")):
        sender = wire.Producer(AsUser(daemon, uid)).connect()
        sender.module(1, bytes.fromhex(build_id(program)), file=file)
        sender.stack(1, [(1, address)])
        sender.report(sender.record(1, (1, 1)))
        sender.sync()
    assert row_at(daemon.query("--uid", ALICE), "fill_cache")["allocs"] == 1
    assert row_at(daemon.query("--uid", BOB), "forged_one")["allocs"] == 2
