"""The directory that the daemon watches for profiles."""
import os
import time

import pytest

from support import llvm, wire
from support.daemon import row_at
from support.programs import build_id
from support.waiting import wait_for

pytestmark = pytest.mark.threaded


@pytest.fixture
def spool(work):
    return work / "spool"


@pytest.fixture
def watcher(new_daemon, spool):
    daemon = new_daemon()
    daemon.config.write_text(f"spool-dir = {spool}\n")
    return daemon.start()


def allocs(daemon, *filters):
    return daemon.query(*filters)["total"]["allocs"]


def pass_scans(spool):
    """Returns once the daemon has had all that is in the spool before its eyes, settled."""
    for _ in range(2):
        marker = spool / "marker"
        marker.write_bytes(llvm.dump([]))
        wait_for(lambda: not marker.exists())


def reason(spool, name):
    wait_for(lambda: os.path.lexists(spool / "rejected" / name))
    return (spool / "rejected" / f"{name}.reason").read_text()


def test_a_program_with_llvms_runtime_needs_only_log_path(watcher, spool):
    program = llvm.instrumented("sizes.c")
    llvm.run(program, env={"MEMPROF_OPTIONS": f"log_path={spool}/api"})
    wait_for(lambda: not list(spool.iterdir()))
    watcher.ctl("symbols", "add", program)
    row = row_at(watcher.query("--service", "api"), "make_buffer")
    assert (row["allocs"], row["alloc_bytes"], row["frames"][0]["module"]) == (3, 1110, "sizes")


def test_a_half_written_file_is_waited_for(watcher, spool):
    content, path = llvm.simple_dump(count=7), spool / "copied"
    path.write_bytes(content[:100])
    pass_scans(spool)
    assert path.exists() and allocs(watcher, "--service", "copied") in (0, None)
    with open(path, "ab") as file:
        file.write(content[100:])
    wait_for(lambda: not path.exists())
    assert allocs(watcher) == 7


def test_a_file_that_is_still_open_stays_and_each_dump_counts_once(watcher, spool):
    path = spool / f"api.{os.getpid()}"
    with open(path, "wb", buffering=0) as file:
        for count, total in [(1, 1), (10, 11)]:
            file.write(llvm.simple_dump(count=count))
            wait_for(lambda: allocs(watcher) == total)
        pass_scans(spool)
        assert path.exists()
    path.rename(spool / "api")
    wait_for(lambda: not (spool / "api").exists())
    assert allocs(watcher) == 11


def test_bad_files_are_set_aside_with_the_reason(watcher, spool, work):
    (work / "secret").write_bytes(llvm.simple_dump())
    (spool / "link").symlink_to(work / "secret")
    os.mkfifo(spool / "pipe")
    (spool / "foreign").write_bytes(b"\x00\x01junk")
    (spool / ".cut").write_bytes(llvm.simple_dump()[:-8])
    os.utime(spool / ".cut", (time.time() - 120,) * 2)
    (spool / ".cut").rename(spool / "cut")
    assert "link" in reason(spool, "link") and "special file" in reason(spool, "pipe")
    assert "neither a raw MemProf profile" in reason(spool, "foreign")
    assert "truncated" in reason(spool, "cut")
    (spool / "foreign").write_bytes(b"\x00\x02again")
    assert "neither" in reason(spool, "foreign~1")
    assert (spool / "rejected/foreign").read_bytes() == b"\x00\x01junk"
    assert (work / "secret").exists() and watcher.query()["rows"] == []


def test_a_link_in_place_of_the_rejected_directory_is_not_followed(watcher, spool, work):
    (work / "elsewhere").mkdir()
    (spool / "rejected").symlink_to(work / "elsewhere")
    (spool / "foreign").write_bytes(b"\x00\x01junk")
    wait_for(lambda: "cannot move foreign" in watcher.log)
    assert not list((work / "elsewhere").iterdir()) and (spool / "foreign").exists()


def test_a_report_of_our_runtime_counts_once_with_what_it_had_sent(watcher, spool):
    program = llvm.instrumented("sizes.c")
    sender = wire.Producer(watcher).connect()
    address = int(llvm.run("nm", program).stdout.split(" t make_buffer")[0].split()[-1], 16)
    definitions = wire.message(wire.MODULE, wire.varints(1)
                               + wire.sized(bytes.fromhex(build_id(program)))
                               + wire.sized(str(program)))
    definitions += wire.message(wire.STACK, wire.varints(1, 0, 1, 1, address))
    first = sender.batch(sender.record(1, allocated=(1, 8)))
    last = sender.batch(sender.record(1, allocated=(10, 80)), wire.status(wire.GOODBYE, 0))
    sender.send(definitions + first)
    sender.sync()
    sender.close()
    (spool / ".report").write_bytes(sender.hello + definitions + first + last)
    (spool / ".report").rename(spool / "report.memprofd")
    wait_for(lambda: not list(spool.iterdir()))
    assert row_at(watcher.query(), "make_buffer")["allocs"] == 11
    assert watcher.json("processes")["rows"][0]["state"] == "exited"
