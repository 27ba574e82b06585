"""Acknowledgements, stopping and starting, and wrong messages."""
import contextlib
import re
import signal
import sqlite3
import struct

import pytest

from support import wire
from support.paths import MEMPROFD, ROOT
from support.programs import build, run
from support.traffic import DAY, HOUR, Sender, count, has_reply, sent_by, stored, totals
from support.waiting import wait_for

pytestmark = pytest.mark.threaded


def test_the_acknowledgement_waits_for_the_commit(daemon):
    sender = Sender(daemon).connect()
    with contextlib.closing(sqlite3.connect(daemon.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        sender.send(sender.numbered())
        wait_for(lambda: daemon.counters()["batches"])
        assert totals(daemon) == (0, 0) and not has_reply(sender.socket)
    assert sender.acknowledged()
    daemon.kill()
    assert stored(daemon) == sent_by(sender) == (3, 6)


def test_a_batch_sent_again_counts_once(daemon):
    sender = Sender(daemon).connect()
    first, last = sender.numbered(live=5), sender.numbered(live=7, ending=wire.GOODBYE)
    sender.send(first + first)
    sender.sync()
    for committed in (1, 2):
        daemon.kill()
        daemon.start()
        assert sender.connect().committed == committed
        sender.send(first + last + last)
        sender.sync()
    assert daemon.counters()["duplicate_batches"] == 3
    answer = daemon.query()
    assert (answer["total"]["allocs"], answer["total"]["alloc_bytes"]) == sent_by(sender)
    assert [row["mib"]["AllocCount"] for row in answer["rows"]] == [2 + 7] * 3


def test_a_closed_connection_is_read_to_its_end(daemon):
    sender = Sender(daemon).connect()
    daemon.process.send_signal(signal.SIGSTOP)
    sender.send(b"".join(sender.numbered() for _ in range(100)))
    sender.close()
    daemon.process.send_signal(signal.SIGCONT)
    daemon.sync()
    assert totals(daemon) == sent_by(sender)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_clean_stop_stores_and_acknowledges_all_that_was_sent(daemon, number):
    sender = Sender(daemon).connect()
    daemon.process.send_signal(signal.SIGSTOP)
    sender.send(b"".join(sender.numbered() for _ in range(100)))
    daemon.process.send_signal(number)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.process.wait() == 0 and daemon.log.endswith("stopped\n")
    assert sender.acknowledged()
    assert not list(daemon.runtime_dir.glob("*.sock"))
    assert daemon.database.with_name("profiles.db-wal").read_bytes() == b""
    assert stored(daemon) == sent_by(sender)


def test_a_second_daemon_is_refused_in_either_directory(daemon, work):
    for flags in ([], ["--state-dir", work / "other"], ["--runtime-dir", work / "other"]):
        refusal = run(*daemon.command, *flags, status=1, env=daemon.env).stderr
        assert "another memprofd is already running" in refusal and "hint: " in refusal
    assert totals(daemon) == (0, 0)
    Sender(daemon).connect().store()


def test_stale_sockets_are_replaced_but_other_files_are_not(daemon):
    daemon.kill()
    assert (daemon.runtime_dir / "ingest.sock").is_socket()
    daemon.start()
    assert sent_by(Sender(daemon).connect().store()) == totals(daemon)
    daemon.stop()
    (daemon.runtime_dir / "control.sock").write_text("mine")
    assert "in the way" in run(*daemon.command, status=1, env=daemon.env).stderr
    assert (daemon.runtime_dir / "control.sock").read_text() == "mine"


def test_the_xdg_defaults_of_an_ordinary_user(work):
    become = ["unshare", "--map-user=1000"]
    (work / ".config").mkdir()
    (work / ".config/memprofd.conf").write_text("host = mine\n")
    shown = run(*become, MEMPROFD, "--check-config",
                env={"HOME": str(work), "XDG_RUNTIME_DIR": "/run/user/1000"}).stdout
    assert f"state-dir = {work}/.local/state/memprofd\n" in shown
    assert "runtime-dir = /run/user/1000/memprofd\n" in shown and "host = mine\n" in shown


def wrong_messages(sender):
    good = sender.record(1, (1, 1))
    yield sender.batch(good)[:-1], "middle of a message"
    yield sender.batch(good, good[:-1]), "middle of a value"
    yield struct.pack("<IB", 2**20 + 1, wire.BATCH), "larger than 1 MiB"
    yield b"GET / HTTP/1.1\r\n\r\n", "not memprofd's protocol"
    yield wire.message(99), "unknown type"
    yield sender.hello, "second greeting"
    yield sender.batch(good, sender.record(4, (1, 1))), "stack that is not defined"
    yield sender.batch(good, sender.record(1, (0, 5))), "bytes without blocks"
    yield sender.batch(good, wire.status(9)), "ending"
    yield wire.message(wire.BATCH, wire.varints(0, 0)), "start at 1"
    yield wire.message(wire.STACK, wire.varints(1, 0, 0)), "defined twice"
    yield wire.message(wire.STACK, wire.varints(9, 0, 1, 7, 7)), "module that is not defined"


def test_a_wrong_message_closes_one_connection_and_changes_nothing(daemon):
    def contents():
        with contextlib.closing(sqlite3.connect(daemon.database)) as db:
            return list(db.iterdump())

    bystander = Sender(daemon).connect().store()
    wait_for(lambda: not count(daemon, "locations WHERE pending"))
    before = contents()
    sender = Sender(daemon, service="wrong")
    for number, (content, reason) in enumerate(wrong_messages(sender), 1):
        sender.connect().send(content)
        if reason == "middle of a message":
            sender.socket.shutdown(1)
        assert reason in sender.refusal() and reason in daemon.log.splitlines()[-1]
        assert daemon.counters()["bad_messages"] == number
    daemon.sync()
    assert contents() == before
    assert sent_by(bystander.store()) == totals(daemon)


def test_minutes_hours_and_days_hold_the_same(daemon):
    senders = [Sender(daemon, contexts=40 * n).connect() for n in (1, 2, 30)]
    start_ms = wire.now_ms() - 4 * HOUR
    for step in range(12):
        for sender in senders:
            sender.send(sender.numbered(1 + step, time_ms=start_ms + step // 2 * 31 * 60_000))
        if step % 5 == 0:
            daemon.sync()
    daemon.sync()
    merged = ("SELECT context, sum(allocs), sum(alloc_bytes), sum(AllocCount), max(MaxSize)"
              " FROM windows WHERE resolution = ? GROUP BY context")
    assert daemon.sql(merged, 0) == daemon.sql(merged, 1) == daemon.sql(merged, 2)
    assert stored(daemon, 0) == totals(daemon) == sent_by(*senders)
    assert daemon.sql("SELECT max(start_ms % ?) FROM windows WHERE resolution = 2", DAY) == [(0,)]


def test_the_stock_shell_gives_a_top_ten_from_the_manuals_select(daemon):
    daemon.ctl("run", "--sample", "all", "--", build("service.c"), "once")
    daemon.query()
    manual = (ROOT / "docs/database.md").read_text()
    top_ten, *others = re.findall(r"```sql\n(.*?)```", manual, re.S)
    first = run("sqlite3", "-readonly", daemon.database, top_ten).stdout.splitlines()[0]
    assert re.fullmatch(r"service\|fill_cache\|.*service\.c\|10\|1000\|4096000", first)
    for select in others:
        run("sqlite3", "-readonly", daemon.database, select)

    tables = daemon.sql("SELECT name, type, strict FROM pragma_table_list WHERE schema = 'main'"
                        " AND name NOT LIKE 'sqlite%'")
    assert all(strict or kind == "view" for _, kind, strict in tables)
    prefixes = "|".join(re.findall(r"`(\w+_)`", manual))
    names = {re.sub(f"^({prefixes})", "", name) for name, _, _ in tables}
    assert [name for name in names if f"`{name}`" not in manual] == []
    assert daemon.sql("PRAGMA journal_mode") == [("wal",)]
