"""The daemon's reading of shared tables, which it may trust in nothing."""
import ctypes
import fcntl
import os
import random
import select
import struct

import pytest
from support import table as shared, wire
from support.table import Table, figures
from support.traffic import AsUser
from support.waiting import wait_for

pytestmark = [pytest.mark.threaded, pytest.mark.as_root]


def total(daemon, service="test"):
    return daemon.query("--service", service)["total"]


def process_of(daemon, service="test"):
    (process,) = daemon.json("processes", "--service", service)["rows"]
    return process


def test_a_change_that_death_cuts_short_leaves_the_copy_before_it(daemon):
    tables = []
    for length in range(0, shared.FIGURES_BYTES + 1, 24):
        table = Table(daemon, f"cut{length}", interval_ms=60000)
        context = table.context(0x1000)
        table.write(context, 0, figures(4, allocated=4, live=4))
        table.write(context, 1, figures(5, allocated=5, live=5))
        newer = figures(6, allocated=6, live=6, size=200)
        table.write(context, 0, newer[:length])
        tables.append((length, table.bytes[context:context + len(newer)] == newer))
        table.hand_over().die()
    daemon.sync()
    assert {is_whole for _, is_whole in tables} == {False, True}
    for length, is_whole in tables:
        assert total(daemon, f"cut{length}")["alloc_bytes"] == (1200 if is_whole else 500)
        assert process_of(daemon, f"cut{length}")["gaps"] == []


def test_totals_count_once_from_a_table_a_connection_and_the_next_daemon(daemon):
    table = Table(daemon)
    context = table.context(0x1000)
    table.write(context, 0, figures(1, allocated=10, live=4))
    table.hand_over()
    assert table.receipt()[0] > wire.now_ms()
    daemon.stop()
    assert table.receipt()[0] == 0
    table.write(context, 1, figures(2, allocated=15, live=1))
    daemon.start()
    table.hand_over().hand_over()
    producer = table.producer.connect()
    producer.module(1, b"\xb1" * 20)
    producer.stack(1, [(1, 0x1000)])
    for count in 12, 15:
        producer.report(wire.TOTALS, producer.record(1, (count, count * 100)))
    producer.sync()
    (row,) = daemon.query()["rows"]
    assert (row["allocs"], row["live_objects"], row["mib"]["AllocCount"]) == (15, 1, 15)


def test_a_window_gets_the_extremes_of_its_own_frees(daemon):
    table = Table(daemon)
    context = table.context(0x1000)
    table.write(context, 0, figures(1, allocated=5, extremes=[(0, 1, 900)] * 3))
    table.hand_over()
    daemon.ctl("delete", "--all")
    table.write(context, 1, figures(2, 9, extremes=[(7, 90, 110), (5, 80, 100), (0, 1, 900)]))
    (row,) = wait_for(lambda: daemon.query()["rows"])
    assert (row["allocs"], row["mib"]["MinSize"], row["mib"]["MaxSize"]) == (4, 80, 110)


def test_a_later_release_may_add_figures_and_kinds_of_entries(daemon):
    table = Table(daemon, figures_bytes=shared.FIGURES_BYTES + 16)
    table.append(77, b"\xff" * 100000)
    table.write(table.context(0x1000), 1, figures(1, allocated=3, more=b"\x01" * 16))
    table.hand_over()
    assert total(daemon)["allocs"] == 3


def test_only_a_sealed_memfd_with_a_table_is_taken(daemon, work):
    (work / "file").write_bytes(Table(daemon).bytes[:4096])
    pipe = os.pipe()
    with open(work / "file", "r+b") as plain:
        for fd in plain.fileno(), pipe[0], Table(daemon, seals=0).fd, Table(
                daemon, seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL).fd:
            assert "must be a memfd" in Table(daemon).offer(fd).refusal()
    for offset, value, reason in (0, 0, "not a shared table"), (8, 2, "version 1 only"), (
            16, 8, "damaged"), (shared.HEADER_BYTES, 0, "damaged"):
        table = Table(daemon)
        struct.pack_into("<I", table.bytes, offset, value)
        assert reason in table.offer().refusal()
    assert daemon.counters()["tables"] == 0


def test_tables_count_as_connections(new_daemon):
    daemon = new_daemon("--max-connections", 3).start()
    held = []
    for _ in range(2):
        held.append(Table(daemon).hand_over())
        wait_for(lambda: daemon.counters()["connections"] == 0)
    assert "max-connections" in Table(daemon).offer().refusal()
    held.pop().die()
    wait_for(lambda: daemon.counters()["tables"] == 1 and not daemon.counters()["connections"])
    Table(daemon).hand_over()


def test_a_damaged_table_is_dropped_and_shown_as_a_gap(daemon):
    table = Table(daemon)
    context = table.context(0x1000)
    table.write(context, 0, figures(1, allocated=3))
    table.hand_over()
    table.write(context, 1, figures(2, allocated=3, live=9))
    wait_for(lambda: process_of(daemon)["gaps"] == ["unreadable"])
    assert total(daemon)["allocs"] == 3 and "shared table is damaged" in daemon.log


def pin_first_page(table, pipe):
    """The kernel waits about 150 ms for such a page whenever it is asked to seal the table."""
    first = ctypes.c_char.from_buffer(table.bytes)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(first), 1)
    assert ctypes.CDLL(None).vmsplice(pipe, vector, 1, 0) == 1


def test_tables_that_are_slow_to_read_delay_only_their_own_user(daemon):
    daemon.state_dir.parent.chmod(0o755)
    stranger, pipes = AsUser(daemon, 12345), [os.pipe() for _ in range(60)]
    slow = [Table(stranger, "slow", interval_ms=60000).hand_over() for _ in pipes]
    for table, (_, pipe) in zip(slow, pipes):
        pin_first_page(table, pipe)
        table.die()
    with stranger.connect() as waiting:
        waiting.sendall(wire.message(wire.SYNC, b"\x01"))
        own = Table(daemon)
        own.write(own.context(0x1000), 0, figures(1, allocated=7))
        own.hand_over()
        assert total(daemon)["allocs"] == 7
        assert wire.receive(waiting) == (wire.WORKING, b"")
        while select.select([waiting], [], [], 0)[0]:
            assert wire.receive(waiting) == (wire.WORKING, b"")
        for pipe in pipes:
            os.close(pipe[0])
            os.close(pipe[1])
        while (reply := wire.receive(waiting)[0]) == wire.WORKING:
            pass
        assert reply == wire.SYNCED


@pytest.mark.soak
def test_scribbling_on_tables_while_they_are_read_harms_nobody_else(daemon, soak):
    chance, honest = random.Random(4), Table(daemon, "honest")
    counted = honest.context(0x1000)
    honest.hand_over()
    rounds = 2000 if soak else 60
    for number in range(1, rounds + 1):
        table = Table(daemon, "scribbled")
        contexts = [table.context(0x1000 + i) for i in range(20)]
        table.hand_over()
        # Some rounds spare the header, or the damage would never get further than that.
        first = chance.choice([0, shared.HEADER_BYTES, contexts[0]])
        for step in range(300):
            context = chance.choice(contexts)
            if chance.random() < 0.9:
                table.write(context, step % 2, figures(step, step, chance.randint(0, step)))
            elif chance.random() < 0.3:
                words = chance.randbytes(shared.FIGURES_BYTES - 8)
                table.write(context, 0, struct.pack("<Q", shared.checksum(words)) + words)
            else:
                table.bytes[chance.randrange(first, table.used)] = chance.choice([0, 1, 127, 255])
        honest.write(counted, number % 2, figures(number, allocated=number, live=1))
        table.die()
    honest.die()
    daemon.sync()
    assert total(daemon, "honest")["allocs"] == rounds
    assert process_of(daemon, "honest")["gaps"] == []
    counters = daemon.counters()
    assert counters["bad_messages"] > rounds // 4 and counters["failed_commits"] == 0
    wait_for(lambda: daemon.counters()["tables"] == 0)
    daemon.json("query")
