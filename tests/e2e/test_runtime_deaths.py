"""However a program or its daemon ends, each sample that was recorded is stored once."""
import contextlib
import os
import pathlib
import random
import signal
import struct
import time

import pytest
from support.old_daemon import OldDaemon
from support.paths import RUNTIME
from support.programs import run
from support.runtime import ALL, COUNTING, DENSE, advance, finish, started, total_at
from support.waiting import wait_for

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]


def own_count(path):
    """What the program had allocated and freed, by its own count."""
    return struct.unpack("QQ", path.read_bytes())


def counted(daemon, *filters, key="allocs"):
    return total_at(daemon.query(*filters), "make_counted", key)


def only_process(daemon):
    (process,) = daemon.json("processes")["rows"]
    return process


@contextlib.contextmanager
def obeying(daemon, work, mode=ALL, **variables):
    with mode.start(daemon, "deaths.c", "obey", work / "count", **variables) as process:
        assert process.stdout.readline() == b"done\n"
        yield process


@pytest.mark.soak
def test_a_kill_at_any_moment_loses_at_most_the_allocation_in_flight(daemon, work, soak):
    chance, runs = random.Random(1), {}
    for number in range(2000 if soak else 200):
        mode, threads = chance.choice([ALL, DENSE]), chance.choice([1, 1, 1, 2])
        with mode.start(daemon, "deaths.c", "steady" if threads == 1 else "steady_threads",
                        work / "count", service=number,
                        interval=chance.choice(["1ms", "10s"])) as process:
            assert process.stdout.readline() == b"running\n"
            time.sleep(chance.uniform(0, 0.005))
        runs[number] = process.pid, threads, *own_count(work / "count")
    daemon.sync()
    for number, (pid, threads, allocated, freed) in runs.items():
        stored = counted(daemon, "--service", number)
        live = counted(daemon, "--service", number, "--pid", pid, key="live_objects")
        assert 0 <= stored - allocated <= threads and 0 <= stored - live - freed <= threads, number
    assert sum(allocated for _, _, allocated, _ in runs.values()) > 100 * len(runs)
    assert {(row["state"], *row["gaps"]) for row in
            daemon.json("processes", "--limit", 0)["rows"]} == {("lost",)}


def memory_cgroup():
    """This process's memory cgroup, and the name of the file that limits one; or None."""
    for line in open("/proc/self/cgroup"):
        _, controllers, path = line.strip().split(":", 2)
        if controllers == "memory":
            return pathlib.Path("/sys/fs/cgroup/memory" + path), "memory.limit_in_bytes"
    own = pathlib.Path("/sys/fs/cgroup" + path)
    enabled = own / "cgroup.subtree_control"
    return (own, "memory.max") if enabled.exists() and "memory" in enabled.read_text() else None


def test_the_oom_killer_loses_at_most_the_allocation_in_flight(daemon, work):
    if not (found := memory_cgroup()) or not os.access(found[0], os.W_OK):
        pytest.skip("this machine lets us make no cgroup with a memory limit")
    cgroup, program = found[0] / f"memprofd-test-{os.getpid()}", ALL.build("deaths.c")
    cgroup.mkdir()
    try:
        (cgroup / found[1]).write_text(str(32 << 20))
        for name, value in ("memory.swappiness", "0"), ("memory.swap.max", "0"):
            if (cgroup / name).exists():
                (cgroup / name).write_text(value)
        run(program, "hog", work / "count", env=ALL.env(daemon), status=-signal.SIGKILL,
            preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))
        daemon.sync()
    finally:
        cgroup.rmdir()
    allocated, _ = own_count(work / "count")
    process = only_process(daemon)
    assert allocated > 100 and counted(daemon) - allocated in (0, 1)
    assert counted(daemon, "--pid", process["pid"], key="live_objects") == counted(daemon)
    assert (process["state"], process["gaps"]) == ("lost", [])


@pytest.mark.parametrize("order, state, exit_status", [
    (b"a", "lost", None), (b"e", "replaced", None), (b"r", "lost", None), (b"x", "exited", 7)])
def test_every_kind_of_ending_is_found_without_being_asked(daemon, work, order, state, exit_status):
    with obeying(daemon, work) as process:
        assert advance(process, b"f") == "done"
        process.stdin.write(order)
        wait_for(lambda: counted(daemon) == 200 and only_process(daemon)["state"] == state)
    row = only_process(daemon)
    assert (row["exit_status"], row["gaps"]) == (exit_status, [])
    wait_for(lambda: daemon.counters()["tables"] == 0)


def test_a_late_daemon_gets_the_table_at_the_next_sample(new_daemon, work):
    daemon = new_daemon()
    with obeying(daemon, work, interval="1ms") as process:
        advance(process)
        daemon.start()
        wait_for(lambda: advance(process) and counted(daemon))
    daemon.sync()
    assert counted(daemon) == own_count(work / "count")[0]
    assert only_process(daemon)["gaps"] == []


def test_a_daemon_that_is_killed_at_any_moment_loses_and_doubles_nothing(daemon, work):
    chance = random.Random(2)
    with DENSE.start(daemon, "deaths.c", "steady_threads", work / "count", interval="3ms"):
        for _ in range(12):
            time.sleep(chance.uniform(0, 0.25))
            chance.choice([daemon.kill, daemon.kill, daemon.stop])()
            daemon.start()
        wait_for(lambda: daemon.counters()["tables"])
    daemon.sync()
    assert 0 <= counted(daemon) - own_count(work / "count")[0] <= 2
    answer = daemon.query()
    assert all(row["mib"]["TotalSize"] == row["alloc_bytes"] for row in answer["rows"])
    assert only_process(daemon)["gaps"] == []


def test_a_table_that_no_daemon_holds_is_a_gap_until_it_is_offered_again(daemon, work):
    def restart():
        wait_for(lambda: counted(daemon) == own_count(work / "count")[0])
        daemon.kill()
        daemon.start().sync()
        assert only_process(daemon)["gaps"] == ["unreadable"]

    with obeying(daemon, work, interval="1ms") as process:
        advance(process)
        restart()
        wait_for(lambda: advance(process) and not only_process(daemon)["gaps"])
        restart()
    daemon.sync()
    assert only_process(daemon)["gaps"] == ["end_unseen"]
    assert "without a last report" in daemon.ctl("query").stderr


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_with_a_spool_a_daemon_may_be_killed_right_after_an_exit(new_daemon, work, mode):
    spool, chance = work / "spool", random.Random(3)
    daemon = new_daemon("--spool-dir", spool).start()
    for _ in range(8):
        with obeying(daemon, work, mode, spool_dir=spool) as process:
            advance(process)
            process.stdin.close()
            time.sleep(chance.choice([0, 0.001, 0.03]))
            daemon.kill()
            assert process.wait() == 0
        daemon.start()
    wait_for(lambda: not list(spool.glob("*.memprofd")))
    daemon.sync()
    assert counted(daemon) == 800
    assert [row["state"] for row in daemon.json("processes")["rows"]] == ["exited"] * 8


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_no_spool_file_is_left_when_the_daemon_confirms(daemon, work, mode):
    """A busy machine can make the daemon miss the 200 ms, so one run in several is enough."""
    def leaves_none():
        before = len(list(work.glob("*.memprofd")))
        with obeying(daemon, work, mode, spool_dir=work) as process:
            advance(process)
            finish(process)
        return len(list(work.glob("*.memprofd"))) == before

    assert any(leaves_none() for _ in range(10))


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_table_that_cannot_be_shared_is_sent_at_exit_or_missed(daemon, work, is_killed):
    with started("prlimit", "--fsize=100000", "env", f"LD_PRELOAD={RUNTIME}", "MEMPROFD_SAMPLE=all",
                 ALL.build("deaths.c"), "obey", work / "count", env=daemon.env) as process:
        assert process.stdout.readline() == b"done\n" and advance(process) == "done"
        daemon.sync()
        assert only_process(daemon)["gaps"] == ["unreadable"]
        if not is_killed:
            finish(process)
    daemon.sync()
    assert (counted(daemon), only_process(daemon)["gaps"]) == (
        (0, ["end_unseen"]) if is_killed else (100, []))


def test_a_large_table_is_whole_when_run_returns(daemon, work):
    program = ALL.build("deaths.c")
    daemon.ctl("run", "--sample", "all", "--", program, "spread", work / "count", 30000)
    answer = daemon.json("query", "--limit", 1)
    assert (answer["total"]["allocs"], only_process(daemon)["state"]) == (30000, "exited")


@pytest.mark.parametrize("orders, state", [(b"..", "exited"), (b"e", "replaced"),
                                           (b"f.f.", "exited"), (b"fe", "replaced")])
def test_a_daemon_that_reads_no_tables_gets_the_profile_at_the_end(daemon, work, orders, state):
    with OldDaemon(daemon, work / "old") as old:
        with obeying(daemon, work, runtime_dir=old.runtime_dir) as process:
            process.stdin.write(orders)
            finish(process)
    daemon.sync()
    for key in "allocs", "alloc_bytes":
        assert counted(daemon, key=key) == len(orders) * (100 if key == "allocs" else 10000)
    assert all(row["mib"]["AllocCount"] == row["allocs"] for row in daemon.query()["rows"])
    assert only_process(daemon)["state"] == state
