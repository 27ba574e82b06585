"""Answers of many megabytes: whole, in little memory, and with no transaction left open."""
import csv
import errno
import http.client
import io
import json
import os
import pathlib
import re
import resource
import sqlite3
import urllib.request

import pytest

from support import wire
from support.traffic import Sender, sent_by
from support.waiting import wait_for
from support.web import serving

CONTEXTS, DEPTH = 3000, 20  # about 12 MiB of JSON, which memprofctl too takes in pieces
ALL_ROWS = "/v1/query?limit=0"


def filled(daemon, contexts=CONTEXTS, depth=DEPTH):
    sender = Sender(daemon, contexts, depth).connect()
    numbers = sender.numbers
    for first in range(0, contexts, 4000):
        sender.numbers = numbers[first:first + 4000]
        sender.store()
    wait_for(lambda: not daemon.json("status")["stored"]["pending_addresses"])
    return sender


def assert_whole(answer, sender, contexts=CONTEXTS, depth=DEPTH):
    assert [row["alloc_bytes"] for row in answer["rows"]] == list(range(contexts, 0, -1))
    assert all(row["mib"]["TotalSize"] == row["alloc_bytes"] for row in answer["rows"])
    assert all([frame["address"] for frame in row["frames"]] == [hex(row["alloc_bytes"])] * depth
               for row in answer["rows"])
    assert (answer["row_count"], answer["total"]["alloc_bytes"]) == sent_by(sender)


def answer_files(daemon):
    """The descriptors of the files without a name in the state directory."""
    found = []
    for path in pathlib.Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        try:
            found += re.findall(rf"{daemon.state_dir}/#\d+", os.readlink(path))
        except OSError as error:
            assert error.errno == errno.ENOENT
    return found


def begin_download(daemon):
    connection = http.client.HTTPConnection("memprofd")
    connection.sock = daemon.connect("control.sock")
    connection.request("GET", ALL_ROWS)
    return connection, connection.getresponse()


def peak_mib(daemon):
    status = pathlib.Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def test_every_way_of_asking_gets_the_whole_answer(fleet, work):
    daemon = fleet.collector()
    sender = filled(daemon)
    assert_whole(daemon.query(), sender)
    assert_whole(daemon.query(*fleet.reading(daemon)), sender)
    with serving(daemon) as url, urllib.request.urlopen(url + ALL_ROWS[1:]) as page:
        assert_whole(json.load(page), sender)
    assert daemon.ctl("query", "--limit", 0).stdout.count(" < ") >= CONTEXTS
    rows = list(csv.DictReader(io.StringIO(daemon.ctl("query", "--limit", 0, "--csv").stdout)))
    assert [int(row["mib.TotalSize"]) for row in rows] == list(range(CONTEXTS, 0, -1))
    daemon.ctl("export", "--format", "text", "-o", work / "text")
    assert (work / "text").read_text().count("\n    #") == CONTEXTS * DEPTH
    wait_for(lambda: not answer_files(daemon))


def test_json_is_printed_in_ascii_with_an_indent_of_two(daemon):
    service = 'a"b\\\u00e9\u009b\U0001f600\t],{'
    Sender(daemon, service=service, labels={"rows": "[]"}).connect().store()
    for command in ("processes", "services", "query"):
        text = daemon.ctl(command, "--json").stdout
        expected = json.dumps(json.loads(text), indent=2) + "\n"
        assert text.isascii() and text.lower() == expected.lower()
    assert daemon.json("services")["rows"][0]["service"] == service
    assert "rows=[]" in daemon.ctl("processes").stdout


def test_a_stalled_download_holds_no_transaction(daemon):
    sender = filled(daemon)
    before = sent_by(sender)
    connection, response = begin_download(daemon)
    assert len(answer_files(daemon)) == 1
    sender.store()
    with sqlite3.connect(daemon.database, timeout=30) as db:
        assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
    answer = json.load(response)
    assert (len(answer["rows"]), answer["total"]["alloc_bytes"]) == before
    connection.request("GET", "/v1/status")
    assert connection.getresponse().status == 200


def test_a_download_ends_with_its_client_or_with_the_daemon(daemon):
    filled(daemon)
    for each in begin_download(daemon):
        each.close()
    wait_for(lambda: not answer_files(daemon))
    _, response = begin_download(daemon)
    daemon.stop()
    with pytest.raises(http.client.IncompleteRead):
        response.read()


def test_without_room_on_disk_the_answer_stays_in_memory(daemon):
    sender = filled(daemon)
    daemon.sync()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (3 << 20, -1))
    assert_whole(daemon.query(), sender)
    assert "a large answer stays in memory" in daemon.log
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))


def test_an_answer_held_in_memory_counts_until_it_is_sent(new_daemon):
    daemon = new_daemon("--query-memory", "25MiB").start()
    filled(daemon)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, -1))
    _, stalled = begin_download(daemon)
    refused = daemon.http(ALL_ROWS)
    assert refused.status == 503 and b"this query and others" in refused.body
    assert daemon.json("query")["row_count"] == CONTEXTS
    stalled.read()
    wait_for(lambda: daemon.http(ALL_ROWS).status == 200)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))


@pytest.mark.parametrize("command", [["query", "--limit", 0, "--json"], ["growth", "--csv"],
                                     ["export", "--format", "pprof", "-o", "-"]])
def test_a_query_beyond_the_limit_gets_an_error_and_no_part_of_an_answer(new_daemon, command):
    daemon = new_daemon("--query-memory", "4MiB").start()
    filled(daemon, 20_000, 1)
    refused = daemon.ctl(*command, status=1)
    assert "more memory than query-memory, 4 MiB" in refused.stderr and not refused.stdout
    assert daemon.counters()["limit_query_memory"] == 1 and not answer_files(daemon)


def test_columns_that_come_late_are_in_every_row_of_a_csv(daemon):
    """The last row, whose process started first, alone has the label `late`."""
    padding = {f"k{i}": "v" * 250 for i in range(24)}
    senders = [Sender(daemon, labels={**padding, **({} if i else {"late": "yes"})},
                      started_ms=wire.now_ms() - 60_000 + i).connect() for i in range(250)]
    for sender in senders:
        sender.send(sender.numbered())
    daemon.sync()
    text = daemon.ctl("processes", "--limit", 0, "--csv").stdout
    titles, *rows = csv.reader(io.StringIO(text))
    assert len(text) > 1 << 20 and {len(row) for row in rows} == {len(titles)}
    assert [row[titles.index("labels.late")] for row in rows] == [""] * 249 + ["yes"]


@pytest.mark.release_only
def test_memory_does_not_follow_the_size_of_the_answer(daemon):
    """Several batches of rows, and a file whose end is compressed."""
    sender = filled(daemon, 27_000, 30)
    daemon.stop()
    body = daemon.start().http(ALL_ROWS).body
    assert len(body) > 130 << 20 and peak_mib(daemon) < 75
    assert_whole(json.loads(body), sender, 27_000, 30)
