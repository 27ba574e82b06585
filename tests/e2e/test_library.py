"""libmemprofd, driven by tests/programs/runtime/producer.c."""
import re
import signal

import pytest
from support.daemon import row_at
from support.paths import LIB, ROOT, SANITIZED
from support.programs import run
from support.runtime import advance, build_plain, finish, functions, peak_mib, started
from support.waiting import wait_for

LINK = [f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lmemprofd",
        *["-fsanitize=address,undefined"] * SANITIZED]


def producer():
    return build_plain("producer.c", f"-I{ROOT}", *LINK)


def start(daemon, scenario):
    return started(producer(), scenario, env=daemon.env)


def query(daemon, *filters):
    """ASan adds a frame of its own to what backtrace gives."""
    answer = daemon.query(*filters)
    for row in answer["rows"]:
        row["frames"] = row["frames"][SANITIZED:]
    return answer


def allocs(daemon):
    return daemon.query()["total"]["allocs"]


def test_the_manuals_example_builds_as_c_and_cxx_and_gives_what_the_manual_says(daemon, work):
    manual = (ROOT / "docs/library.md").read_text()
    (work / "arena.c").write_text(re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1])
    for compiler, standard in ("g++", "-std=c++11"), ("gcc", "-std=c99"):
        run(compiler, standard, "-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror",
            f"-I{ROOT}/client/lib", work / "arena.c", "-o", work / "arena", *LINK)
    run(work / "arena", env=daemon.env)
    row = row_at(query(daemon, "--service", "arena", "--label", "env=test"), "arena_alloc")
    assert (row["allocs"], row["alloc_bytes"], functions(row)[1]) == (100, 4800, "main")
    assert "100 blocks of 48 bytes" in manual


def test_a_flush_stores_freed_and_live_blocks_with_their_symbols(daemon):
    with start(daemon, "blocks") as process:
        assert process.stdout.readline() == b"flushed\n"
        row = row_at(query(daemon, "--service", "producer"), "name_this_stack")
        assert functions(row)[1:3] == ["blocks", "main"]
        assert (row["allocs"], row["alloc_bytes"]) == (3, (5 << 30) + 110)
        assert (row["live_objects"], row["live_bytes"]) == (1, 10)
        assert (row["accesses"], row["mib"]["MaxAccessDensity"]) == (50, 50)
        finish(process)
    row = row_at(query(daemon), "name_this_stack")
    assert (row["mib"]["AllocCount"], row["live_objects"]) == (3, 0)
    assert daemon.json("processes")["rows"][0]["clean_exit"]


def test_whole_mibs_merge_saturate_and_keep_their_gaps(daemon):
    run(producer(), "mibs", env=daemon.env)
    (row,) = daemon.query()["rows"]
    frame, mib = row["frames"][0], row["mib"]
    assert (frame["module"], frame["build_id"], frame["address"]) == ("libmade.so", "12345678",
                                                                      "0x1")
    assert (row["allocs"], row["alloc_bytes"], mib["MaxSize"], mib["MinSize"]) == (4, 72, 24, None)
    assert (mib["TotalAccessCount"], mib["AccessHistogram"]) == (2**63 - 1, [8, 10, 3])


def test_mistakes_get_their_errors_and_store_nothing(daemon):
    run(producer(), "mistakes", env=daemon.env)
    assert daemon.query()["rows"] == []


def test_many_calls_make_one_batch(daemon):
    with start(daemon, "step") as process:
        assert advance(process, b"p") == "Success"
        assert daemon.sql("SELECT batch FROM processes") == [(1,)]
        assert allocs(daemon) == 100


def test_reports_go_out_by_the_interval_without_a_flush(daemon):
    with start(daemon, "tick"):
        wait_for(lambda: (allocs(daemon) or 0) > 30)


def test_batches_are_kept_and_sent_again_until_they_are_stored(new_daemon):
    daemon = new_daemon()
    with start(daemon, "step") as process:
        assert advance(process) == "Connection timed out"
        daemon.start()
        assert advance(process, b"p") == "Success"
        daemon.process.send_signal(signal.SIGSTOP)
        assert [advance(process) for _ in range(3)] == ["Connection timed out"] * 3
        daemon.kill()
        advance(process)
        daemon.start()
        assert advance(process, b"p") == "Success"
        assert allocs(daemon) == 700
        # Stored, but the program has not read the acknowledgement.
        advance(process)
        daemon.sync()
        daemon.kill()
        daemon.start()
        finish(process)
    assert allocs(daemon) == 800
    assert len(daemon.json("processes")["rows"]) == 1


def test_threads_record_while_another_waits_in_a_flush(new_daemon):
    daemon = new_daemon()
    with start(daemon, "threads") as process:
        assert process.stdout.readline() == b"recorded\n"
        daemon.start()
        finish(process)
    assert allocs(daemon) == 40000


@pytest.mark.release_only
def test_without_a_daemon_memory_is_bounded_and_nothing_is_lost(new_daemon):
    daemon = new_daemon()
    with start(daemon, "flood") as process:
        assert process.stdout.readline() == b"flooded\n"
        assert peak_mib(process) < 16
        daemon.start()
        finish(process)
    assert allocs(daemon) == 500 * 2000


@pytest.mark.release_only
def test_the_limits_on_depth_stacks_and_live_blocks(daemon):
    run(producer(), "overflow", env=daemon.env)
    answer = daemon.query()
    found = {(row["allocs"], row["cut"], len(row["frames"])) for row in answer["rows"]}
    assert found == {(1, True, 256), (5, True, 0), (1 << 22, False, 1)}
    assert daemon.json("processes")["rows"][0]["dropped"] == 1
