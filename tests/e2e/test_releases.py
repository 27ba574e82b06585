"""What earlier releases stored and sent, as kept in tests/releases, still gives their answers."""
import contextlib
import gzip
import json
import re
import socket
import sqlite3
import struct
import subprocess
import urllib.request
from collections import Counter

import pytest

from support import faults, wire
from support.fleet import WRITE_TOKEN, configure, drain
from support.paths import MEMPROFD, ROOT
from support.traffic import DAY, totals
from support.waiting import wait_for

RELEASES = sorted(path for path in (ROOT / "tests/releases").iterdir() if path.name[0].isdigit())
# Advice for people, which a release may reword.
PROSE = {"warnings", "hint", "reason"}
DOCUMENTED_SQL = [
    *(f"SELECT * FROM {view}" for view in ("allocations", "live_now", "sites", "stacks")),
    "SELECT datetime(start_ms / 1000, 'unixepoch') AS hour, sum(alloc_bytes) FROM windows"
    " JOIN series ON series.id = series WHERE resolution = 1 AND service = 'api' GROUP BY start_ms",
]
SUMS = "SELECT count(*), sum(alloc_bytes) FROM windows WHERE resolution = 2"


def peak_kib(pid):
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])


class Release:
    def __init__(self, path):
        self.path = path
        self.answers = json.loads(self.read("answers.json"))

    def read(self, name):
        return gzip.decompress((self.path / f"{name}.gz").read_bytes())

    def start(self, daemon, database=None):
        """Starts the daemon at the time of the recording, so that nothing has expired."""
        daemon.stop()
        if database:
            daemon.state_dir.mkdir(exist_ok=True)
            for stale in daemon.state_dir.glob("profiles.db*"):
                stale.unlink()
            daemon.database.write_bytes(self.read(database))
        clock = faults.inject(daemon)
        clock.step(self.answers["time_ms"] + 5000 - clock.now_ms())
        return daemon.start()

    def collector(self, fleet, database):
        return self.start(fleet.collector(tls=False), database)

    def assert_answers(self, daemon, of):
        for report, expected in self.answers[of].items():
            answer = daemon.json(*report.split())
            assert as_far_as(answer, expected) == without_prose(expected), report


def as_far_as(answer, old):
    """The answer without the keys that were added since the old one."""
    if isinstance(old, dict) and isinstance(answer, dict):
        return {key: as_far_as(answer[key], old[key]) for key in old.keys() - PROSE}
    if isinstance(old, list) and isinstance(answer, list) and len(old) == len(answer):
        return list(map(as_far_as, answer, old))
    return answer


def without_prose(answer):
    return as_far_as(answer, answer)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return Release(request.param)


def test_a_hosts_database_opens_whole(release, new_daemon):
    release.assert_answers(release.start(new_daemon(), "host.db"), "host")


def test_the_parts_and_history_of_rss_are_unknown(release, new_daemon):
    daemon = release.start(new_daemon(), "host.db")
    rows = daemon.json("stats")["rows"]
    assert any(row["resident_bytes"] for row in rows)
    assert {row["resident"][f"{part}_bytes"] for row in rows
            for part in ("heap", "other_anonymous", "file", "shared", "swap")} == {None}
    assert {row["peak_resident_bytes"] for row in daemon.json("processes")["rows"]} == {None}
    assert {row["value"] for row in daemon.json("timeline", "--by", "rss-bytes")["rows"]} == {None}


def test_a_collectors_database_opens_whole(release, fleet):
    release.assert_answers(release.collector(fleet, "collector.db"), "collector")


def enlarged(release, path, days):
    """The host's database, with 2,000 more contexts' rows for each of so many days."""
    path.write_bytes(release.read("host.db"))
    with contextlib.closing(sqlite3.connect(path)) as old, old:
        old.execute(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
            " INSERT INTO windows (resolution, series, start_ms, context, allocs, alloc_bytes,"
            " samples, count_variance, bytes_variance, AllocCount, reported_ms)"
            " SELECT 2, 1, ? - i / 2000 * 86400000, 100000 + i % 2000, i, 7 * i, 1, i, i, 0, 0"
            " FROM n", (2000 * days - 1, release.answers["time_ms"] // DAY * DAY))
        return old.execute(SUMS).fetchall()


@pytest.mark.release_only
def test_a_large_migration_survives_kills_in_bounded_memory(release, new_daemon, work):
    def log_bytes():
        return log.stat().st_size if log.exists() else 0

    def version():
        return daemon.sql("PRAGMA user_version")[0][0]

    sums = enlarged(release, work / "old.db", 360)
    daemon = release.start(new_daemon(), "host.db")
    idle_kib = peak_kib(daemon.process.pid)
    daemon.stop()
    for stale in daemon.state_dir.glob("profiles.db*"):
        stale.unlink()
    (work / "old.db").rename(daemon.database)
    log, versions = daemon.state_dir / "profiles.db-wal", []
    for size in (1, 2_000_000, 5_000_000):
        with subprocess.Popen(daemon.command, env={**daemon.env, **daemon.own_env},
                              stderr=subprocess.DEVNULL) as process:
            wait_for(lambda: log_bytes() >= size or version() > 3)
            process.kill()
        assert daemon.sql(SUMS) == sums
        versions.append(version())
    assert versions[0] == 3
    daemon.start()
    assert peak_kib(daemon.process.pid) < idle_kib + 24 * 1024
    assert daemon.sql(SUMS) == sums


@pytest.mark.parametrize("name", ["host.db", "collector.db"])
def test_migrating_keeps_every_row_and_the_documented_sql(release, new_daemon, work, name):
    (work / name).write_bytes(release.read(name))
    daemon = release.start(new_daemon(), name)
    with contextlib.closing(sqlite3.connect(work / name)) as old:
        statements = list(DOCUMENTED_SQL)
        for table in ("series", "windows", "processes", "live", "levels", "contexts", "frames"):
            columns = old.execute(f"SELECT group_concat('\"' || name || '\"')"
                                  f" FROM pragma_table_info('{table}')").fetchone()[0]
            statements.append(f"SELECT {columns} FROM {table}")
        for statement in statements:
            assert Counter(daemon.sql(statement)) == Counter(old.execute(statement)), statement
    assert daemon.sql("PRAGMA user_version") == [(len(list(ROOT.glob("sql/[0-9]*.sql"))),)]
    assert daemon.sql("SELECT total(series) FROM quotas") == daemon.sql(
        "SELECT count(*) FROM series WHERE kind = 0")


@pytest.mark.parametrize("name", ["host.db", "collector.db"])
def test_peaks_and_unfreed_bytes_are_unknown(release, new_daemon, name):
    daemon = release.start(new_daemon(), name)
    for by, key in (("peak-bytes", "peak_bytes"), ("unfreed-bytes", "unfreed_bytes")):
        answer = daemon.query("--by", by)
        assert {row[key] for row in [answer["total"], *answer["rows"]]} == {None}
    assert {row["peak_bytes"] for row in daemon.json("processes")["rows"]} == {None}


def test_an_outbox_reaches_the_collector_after_both_are_upgraded(release, fleet):
    collector = release.collector(fleet, "collector.db")
    assert totals(collector, "--service", "late") == (0, 0)
    host = release.start(fleet.host("web1", collector.url), "host.db")
    drain(host)
    assert totals(collector, "--service", "late") == (3 * 7, 6 * 7)
    assert totals(collector) == totals(host)
    assert [row["gaps"] for row in collector.json("hosts")["rows"]] == [0]


def test_a_hosts_requests_are_stored_once(release, fleet):
    collector = fleet.collector(tls=False)
    collector.stop()
    collector.database.unlink()
    release.start(collector)
    for is_repeat in (False, True):
        for sent in json.loads(release.read("fleet.json")):
            reply = urllib.request.urlopen(urllib.request.Request(
                collector.url + sent["path"], bytes.fromhex(sent["body"]),
                {"Authorization": f"Bearer {WRITE_TOKEN}", "Content-Type": sent["content_type"]}))
            assert is_repeat or as_far_as(json.load(reply), sent["reply"]) == sent["reply"]
        release.assert_answers(collector, "collector")


def assert_has_the_services_profile(release, daemon):
    def figures(answer):
        (row,) = [row for row in answer["rows"] if row["allocs"] == 1000]
        return row["id"], row["alloc_bytes"], row["mib"]["AllocCount"], row["mib"]["MaxSize"]

    expected = figures(release.answers["host"]["query"])
    assert figures(daemon.query()) == expected and expected[1:] == (4096000, 1000, 4096)
    assert [row["state"] for row in daemon.json("processes")["rows"]] == ["exited"]


def test_a_runtimes_session_is_stored_once(release, new_daemon):
    daemon = release.start(new_daemon())
    for _ in range(2):
        session = release.read("session.wire")
        # The program's files are not recorded, so another ELF file stands in for each.
        with daemon.connect() as connection, open(MEMPROFD, "rb") as file:
            while session:
                size, kind = struct.unpack_from("<IB", session)
                attached = [file.fileno()] if kind == wire.FILE else []
                socket.send_fds(connection, [session[:5 + size]], attached)
                session = session[5 + size:]
            connection.sendall(wire.message(wire.SYNC))
            while (reply := wire.receive(connection))[0] != wire.SYNCED:
                assert reply[0] in (wire.WELCOME, wire.ACK), reply
        assert_has_the_services_profile(release, daemon)


def test_a_runtimes_spool_file_is_stored(release, new_daemon, work):
    (work / "spool").mkdir()
    (work / "spool/service.memprofd").write_bytes(release.read("spool"))
    daemon = release.start(configure(new_daemon(), spool_dir=work / "spool"))
    wait_for(lambda: daemon.counters()["spool_files_stored"])
    assert_has_the_services_profile(release, daemon)
