"""Disks that fill or fail, memory and descriptors that run out, bad databases and bad peers."""
import contextlib
import errno
import itertools
import pathlib
import resource
import sqlite3
import subprocess

import pytest

from support import faults, wire
from support.programs import run
from support.traffic import Sender, count, has_reply, sent_by, stored, totals
from support.waiting import wait_for


def write_error(daemon):
    return daemon.json("status")["database"]["error"]


@pytest.mark.parametrize("error, words", [(errno.ENOSPC, "disk is full"), (errno.EIO, "I/O error")])
def test_a_failing_disk_stops_acknowledgements_and_heals(new_daemon, error, words):
    daemon = new_daemon("--max-memory", "4MiB")
    disk = faults.inject(daemon).writes
    sender = Sender(daemon.start(), contexts=1000).connect().store()
    before = sent_by(sender)
    disk.arm(error)
    sender.send(sender.numbered())
    assert words in wait_for(lambda: write_error(daemon))
    sender.send(sender.numbered(live=1))
    wait_for(lambda: daemon.counters()["ingest_pauses"] and daemon.counters()["failed_commits"] > 2)
    sender.send(sender.numbered())
    assert "FAILING" in daemon.ctl("status").stdout and words in daemon.log
    assert totals(daemon) == before and not has_reply(sender.socket)
    disk.disarm()
    assert sender.acknowledged()
    assert totals(daemon) == sent_by(sender) and write_error(daemon) is None


@pytest.fixture
def small_disk(work):
    """The command that enters a namespace where work/disk holds 4 MiB, and that path from here."""
    (work / "disk").mkdir()
    script = 'mount -t tmpfs -o size=4m none "$0" && echo && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, work / "disk"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield (["nsenter", "--user", "--mount", "--preserve-credentials", f"--target={holder.pid}"],
               pathlib.Path(f"/proc/{holder.pid}/root{work}/disk"))


def test_it_starts_answers_and_heals_on_a_disk_that_is_really_full(small_disk, new_daemon, work):
    enter, disk = small_disk
    daemon = new_daemon("--state-dir", work / "disk")
    daemon.command[:0] = enter
    sender = Sender(daemon.start()).connect().store()
    before = sent_by(sender)
    daemon.stop()
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(5 << 20))
    daemon.start()
    sender.connect().send(sender.numbered())
    assert "disk is full" in wait_for(lambda: write_error(daemon))
    assert totals(daemon) == before and not has_reply(sender.socket)
    (disk / "filler").unlink()
    assert sender.acknowledged()
    assert totals(daemon) == sent_by(sender) and write_error(daemon) is None


def test_a_stop_that_cannot_write_says_so(new_daemon):
    daemon = new_daemon()
    disk = faults.inject(daemon).writes
    sender = Sender(daemon.start()).connect()
    disk.arm(errno.EIO)
    sender.send(sender.numbered())
    daemon.process.terminate()
    assert daemon.process.wait() == 1 and "could not be written" in daemon.log
    assert not sender.acknowledged()
    disk.disarm()
    daemon.start()
    assert sender.connect().committed == 0


def deliver(daemon, sender, batches):
    """As a real sender does, whatever happens to its connections."""
    for _ in range(100):
        with contextlib.suppress(ConnectionError, AssertionError, TypeError), \
                contextlib.closing(sender):
            sender.connect()
            for batch in batches[sender.committed:]:
                sender.send(batch)
                sender.sync()
            return
        assert daemon.process.poll() is None, daemon.log
    pytest.fail("it never got through")


@pytest.mark.parametrize("kind, error", [("writes", errno.EIO), ("allocations", errno.ENOMEM)])
def test_failing_the_nth_call_for_every_n_loses_nothing(new_daemon, kind, error):
    daemon = new_daemon()
    countdown = getattr(faults.inject(daemon, allocations=True), kind)
    daemon.start()
    senders = []
    for nth in itertools.count():
        sender = Sender(daemon, 2, service=f"s{nth}", build_id=nth.to_bytes(4, "big"),
                        labels={"a": "b"})
        senders.append(sender)
        batches = [sender.numbered(live=1), sender.numbered(live=2, ending=wire.GOODBYE)]
        countdown.arm(error, after=nth, times=1)
        deliver(daemon, sender, batches)
        if not countdown.disarm():
            break
    assert nth > 20 and daemon.counters()["failed_commits"] > 5
    daemon.stop()
    assert stored(daemon, 0) == stored(daemon, 1) == stored(daemon, 2) == sent_by(*senders)
    assert daemon.sql("SELECT sum(AllocCount) FROM windows WHERE resolution = 2") == [
        (len(senders) * 2 * (2 + 2),)]
    assert count(daemon, "series") == count(daemon, "series WHERE labels = '{\"a\":\"b\"}'") == len(
        senders)
    assert daemon.sql("PRAGMA integrity_check") == [("ok",)]


def damage_a_page(daemon):
    [(page, size)] = daemon.sql("SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size"
                                " WHERE name = 'window_packs'")
    with open(daemon.database, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * 100)


def cut_short(daemon):
    daemon.database.write_bytes(daemon.database.read_bytes()[:20000])


def overwrite(daemon):
    daemon.database.write_text("not a database\n" * 100)


def executing(sql):
    def change(daemon):
        with contextlib.closing(sqlite3.connect(daemon.database)) as db:
            db.executescript(sql)
    return change


def newer_and_killed(daemon):
    run("sqlite3", daemon.database, ".dbconfig no_ckpt_on_close on", "PRAGMA user_version = 999")
    assert daemon.database.with_name("profiles.db-wal").stat().st_size


@pytest.mark.parametrize("change, cause, hint", [
    (damage_a_page, "damaged", "restore a backup"),
    (cut_short, "malformed", "restore a backup"),
    (overwrite, "not a database", "restore a backup"),
    (executing("PRAGMA application_id = 7"), "not a memprofd database", "move the file"),
    (executing("PRAGMA user_version = 999"), "newer release", "run the newer"),
    (newer_and_killed, "newer release", "run the newer"),
])
def test_a_wrong_database_is_refused_and_left_untouched(daemon, change, cause, hint):
    def contents():
        paths = [daemon.database, daemon.database.with_name("profiles.db-wal")]
        return [path.read_bytes() if path.exists() else b"" for path in paths]

    Sender(daemon).connect().store()
    daemon.stop()
    change(daemon)
    before = contents()
    first, second = run(*daemon.command, status=1, env=daemon.env).stderr.splitlines()
    assert str(daemon.database) in first and cause in first and hint in second
    assert contents() == before


def test_the_database_is_checked_unless_a_clean_stop_left_it(daemon):
    def is_checked():
        before = daemon.log.count("checked the database")
        return daemon.start().log.count("checked the database") > before

    Sender(daemon).connect().store()
    daemon.stop()
    assert not is_checked()
    daemon.kill()
    assert is_checked()
    daemon.stop()
    assert not is_checked()
    daemon.stop()
    daemon.database.write_bytes(daemon.database.read_bytes())
    assert is_checked()


def test_damage_found_while_running_is_checked_at_the_next_start(daemon):
    Sender(daemon).connect().store()
    daemon.stop()
    daemon.start()
    ((page, size),) = daemon.sql("SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size"
                                 " WHERE name = 'contexts'")
    with open(daemon.database, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * 64)
    assert "malformed" in daemon.ctl("query", status=1).stderr
    daemon.stop()
    assert "restore a backup" in run(*daemon.command, status=1, env=daemon.env).stderr


def test_running_out_of_descriptors_pauses_accepting_and_nothing_else(new_daemon):
    daemon = new_daemon().start(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (96, 96)))
    sender = Sender(daemon).connect().store()
    idle = [daemon.connect("control.sock") for _ in range(100)]
    wait_for(lambda: "Too many open files" in daemon.log)
    sender.store()
    for connection in idle:
        connection.close()
    newcomer = Sender(daemon).connect().store()
    assert totals(daemon) == sent_by(sender, newcomer)
    assert 0 < daemon.counters()["accept_pauses"] < 2000


def test_peers_that_send_byte_by_byte_hold_up_no_one(daemon):
    slow, other = Sender(daemon, service="slow").connect(), Sender(daemon).connect()
    asker = daemon.connect("control.sock")
    request = b"GET /v1/status HTTP/1.0\r\n\r\n"
    for byte, letter in itertools.zip_longest(slow.numbered(), request):
        slow.send(bytes([byte]))
        if letter:
            asker.sendall(bytes([letter]))
        other.store()
    assert slow.acknowledged() and b" 200 " in asker.recv(100)
    assert totals(daemon) == sent_by(slow, other)


def test_peers_that_never_read_hold_up_no_one(daemon):
    deaf = Sender(daemon, contexts=3000, service="deaf").connect().store()
    askers = [daemon.connect("control.sock") for _ in range(5)]
    for asker in askers:
        asker.sendall(b"GET /v1/query?limit=0 HTTP/1.1\r\n\r\n")
    deaf.send(wire.message(wire.SYNC) * 100_000)
    for _ in range(10):
        deaf.send(deaf.numbered() + wire.message(wire.SYNC))
    other = Sender(daemon).connect().store()
    daemon.sync()
    assert totals(daemon) == sent_by(deaf, other)
