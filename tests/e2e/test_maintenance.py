"""memprofctl backup and memprofctl delete."""
import contextlib
import errno
import shutil
import sqlite3
import threading

import pytest

from support import faults, wire
from support.programs import build
from support.traffic import DAY, HOUR, MINUTE, Sender, count, sent_by, stored, totals
from support.waiting import wait_for

pytestmark = pytest.mark.threaded


def test_a_backup_under_load_is_consistent_and_can_be_restored(daemon, new_daemon, work):
    sender = Sender(daemon, contexts=2000).connect().store()
    done = threading.Event()

    def load():
        while not done.is_set():
            sender.store()

    loader = threading.Thread(target=load)
    loader.start()
    try:
        wait_for(lambda: sender.number > 2)
        acknowledged = sender.number - 1
        assert "Saved" in daemon.ctl("backup", work / "copy.db").stdout
    finally:
        done.set()
        loader.join()

    restored = new_daemon()
    restored.state_dir.mkdir()
    shutil.copy(work / "copy.db", restored.database)
    assert restored.sql("PRAGMA integrity_check") == [("ok",)]
    [(batches,)] = restored.sql("SELECT batch FROM processes")
    assert batches >= acknowledged
    assert totals(restored.start()) == stored(restored, 0) == (2000 * batches, 2001000 * batches)
    assert restored.sql("PRAGMA auto_vacuum") == [(2,)]
    assert not list(daemon.state_dir.rglob("backup*"))


def test_a_backup_to_a_pipe(daemon, work):
    sender = Sender(daemon).connect().store()
    (work / "piped.db").write_bytes(daemon.ctl("backup", "-", text=False).stdout)
    with contextlib.closing(sqlite3.connect(work / "piped.db")) as db:
        found = db.execute("SELECT sum(allocs), sum(alloc_bytes) FROM allocations").fetchone()
    assert found == sent_by(sender)


def test_a_failed_backup_leaves_the_last_one(new_daemon, work):
    daemon = new_daemon()
    injected = faults.inject(daemon)
    daemon.start()
    (work / "copy.db").write_text("the last one")
    injected.writes.arm(errno.ENOSPC)
    assert "disk is full" in daemon.ctl("backup", work / "copy.db", status=1).stderr
    injected.writes.disarm()
    assert [path.read_text() for path in work.glob("copy*")] == ["the last one"]
    assert "No such file" in daemon.ctl("backup", work / "no/copy.db", status=1).stderr
    assert "Is a directory" in daemon.ctl("backup", work, status=1).stderr
    assert "No space" in daemon.ctl("backup", "/dev/full", status=1).stderr
    assert "in use" in daemon.ctl("backup", daemon.database, status=1).stderr
    daemon.ctl("backup", status=2)
    daemon.ctl("backup", work / "copy.db")


def test_delete_removes_all_that_only_the_match_used(daemon):
    tables = ["series", "processes", "windows", "live", "levels", "allocator_stats", "contexts",
              "locations", "frames", "modules", "quotas"]

    def census():
        daemon.query()
        files = [path for path in (daemon.state_dir / "symbols").rglob("*") if path.is_file()]
        return {"files": len(files), **{table: count(daemon, table) for table in tables}}

    kept = Sender(daemon, service="kept").connect().store(live=1, ending=wire.GOODBYE)
    before = census()
    daemon.ctl("run", "--sample", "all", "--service", "gone", "--", build("service.c"), "once")
    assert census()["files"] > 0
    outcome = daemon.json("delete", "--service", "go*")
    assert (outcome["series"], outcome["processes"]) == (1, 1) and outcome["stored_rows"] > 0
    assert daemon.sql("SELECT contexts FROM quotas") == [(3,)]
    assert census() == before and totals(daemon) == sent_by(kept)
    assert "Nothing matches" in daemon.ctl("delete", "--service", "gone").stdout
    daemon.ctl("delete", "--all")
    assert set(census().values()) == {0}


def test_a_running_process_goes_on_after_a_delete(daemon):
    sender = Sender(daemon).connect()
    first = sender.numbered(live=0)
    sender.send(first)
    sender.sync()
    assert "Kept" in daemon.ctl("delete", "--all").stdout
    assert count(daemon, "contexts") == 0
    other = Sender(daemon, build_id=b"\xb2" * 20, service="other").connect().store()
    sender.send(first)
    sender.store(5)
    rows = daemon.query("--service", "test")["rows"]
    assert [(row["allocs"], row["frames"][0]["build_id"]) for row in rows] == [(5, "b1" * 20)] * 3
    assert totals(daemon, "--service", "other") == sent_by(other)


def test_a_range_is_narrowed_and_all_resolutions_still_agree(new_daemon):
    daemon = new_daemon()
    clock = faults.inject(daemon)
    clock.set_time_of_day(4 * HOUR)
    daemon.start()
    midnight = clock.now_ms() // DAY * DAY
    times = [-10 * DAY, -9 * DAY + HOUR, -DAY + HOUR, -DAY + 2 * HOUR, HOUR, HOUR + 10 * MINUTE,
             2 * HOUR + 10 * MINUTE, 2 * HOUR + 20 * MINUTE]
    sender = Sender(daemon, contexts=1).connect()
    for bit, time_ms in enumerate(times):
        sender.store(1 << bit, time_ms=midnight + time_ms)

    def delete(since, until, status=0):
        daemon.ctl("delete", "--since", (midnight + since) // 1000,
                   "--until", (midnight + until) // 1000, status=status)
        return totals(daemon)[0]

    assert delete(HOUR + 1000, 2 * HOUR + 20 * MINUTE + 59000) == 0b10011111
    assert (stored(daemon, 0)[0], stored(daemon, 1)[0]) == (0b10010000, 0b10011100)
    assert delete(-DAY + HOUR + MINUTE, -DAY + 3 * HOUR) == 0b10010111
    assert delete(-9 * DAY + MINUTE, -9 * DAY + 5 * HOUR, status=2) == 0b10010111
    assert delete(-11 * DAY, -9 * DAY + 5 * HOUR) == 0b10010110
    assert daemon.query()["rows"][0]["mib"]["AllocCount"] == 0b10010110


def test_delete_does_not_guess(daemon):
    sender = Sender(daemon).connect().store()
    for arguments in ([], ["--all", "--service", "test"], ["--pid", 1], ["test"]):
        assert "hint: " in daemon.ctl("delete", *arguments, status=2).stderr
    assert daemon.http("/v1/delete?all=true").status == 405
    assert totals(daemon) == sent_by(sender)
