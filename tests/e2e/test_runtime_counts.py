"""The runtime's figures for heaps that are known."""
import math
import re
import statistics

import pytest
from support.daemon import row_at, rows_at
from support.paths import LIB, ROOT, RUNTIME
from support.programs import run
from support.runtime import (ALL, COUNTING, COUNTING_DENSE, DENSE, EVERY_MODE, EXACT_MODES,
                             JEMALLOC, TCMALLOC, Mode, advance, finish, functions,
                             total_at)
from support.waiting import wait_for

pytestmark = pytest.mark.release_only

# The sites of families.cpp make 2, 3, 4, ... blocks, of these sizes.
SIZES = {
    "malloc": 100, "empty_malloc": 0, "large_malloc": 3 << 20, "calloc": 210,
    "realloc_of_null": 50, "reallocarray": 120, "posix_memalign": 130, "aligned_alloc": 1024,
    "memalign": 70, "valloc": 5000, "new": 24, "new_array": 25, "sized_delete": 26,
    "sized_delete_array": 27, "nothrow_new": 28, "nothrow_new_array": 29, "aligned_new": 30,
    "aligned_new_array": 31, "aligned_sized_delete": 32, "aligned_sized_delete_array": 33,
    "aligned_nothrow_new": 34, "aligned_nothrow_new_array": 35, "pvalloc": 100,
}
UNDERNEATH = [Mode(counts, "all", name) for counts in (False, True)
              for name in (JEMALLOC, TCMALLOC)]


def by_site(answer):
    """posix() is inlined into its site."""
    sites = {}
    for row in answer["rows"]:
        for name in functions(row)[:2]:
            if (name or "").startswith("by_"):
                sites.setdefault(name.removeprefix("by_"), []).append(row)
    return sites


def figures(row):
    mib = row["mib"]
    return row["allocs"], row["alloc_bytes"], mib["AllocCount"], mib["MinSize"], mib["MaxSize"]


@pytest.mark.parametrize("mode", EXACT_MODES + UNDERNEATH, ids=str)
def test_every_allocation_function_gives_its_exact_count_and_size(daemon, mode):
    has_pvalloc = mode.allocator != JEMALLOC
    mode.run(daemon, "families.cpp", *([] if has_pvalloc else ["without pvalloc"]))
    (process,) = daemon.json("processes")["rows"]
    sites, held = by_site(daemon.query()), by_site(daemon.query("--pid", process["pid"]))

    for count, (site, size) in enumerate(list(SIZES.items())[:None if has_pvalloc else -1], 2):
        assert [figures(row) for row in sites[site]] == [(count, count * size, count, size, size)]
        assert [(row["live_objects"], row["live_bytes"]) for row in held[site]] == [(1, size)], site
    assert [figures(row) for row in sites["realloc"]] == [(300, 45150000, 300, 1000, 300000)]
    assert [row["live_bytes"] for row in held["realloc"]] == [300000]
    # A failed `new` throws, and that allocates.
    assert {functions(row)[0] for row in sites.get("failure", [])} <= {"__cxa_allocate_exception"}
    assert (sites["malloc"][0]["accesses"] is not None) == mode.counts


@pytest.mark.parametrize("sample", ["1", "3000", "1GiB"])
@pytest.mark.parametrize("counts", [False, True])
def test_every_allocation_function_works_whichever_blocks_are_samples(daemon, counts, sample):
    Mode(counts, sample).run(daemon, "families.cpp", seed=1, stats=int(counts))
    assert daemon.json("processes")["rows"][0]["exit_status"] == 0


def test_twenty_runs_under_aslr_give_one_context_for_each_site(daemon):
    maps = {run("grep", "libc", "/proc/self/maps").stdout for _ in range(2)}
    assert len(maps) == 2, "this test needs address space layout randomization"
    for _ in range(20):
        run(ALL.build("families.cpp"), env=ALL.env(daemon))
    daemon.sync()
    sites = by_site(daemon.query())
    for count, (site, size) in enumerate(SIZES.items(), 2):
        assert [figures(row)[:2] for row in sites[site]] == [(20 * count, 20 * count * size)]


@pytest.mark.parametrize("mode, runs", [(Mode(False, "64KiB"), 120), (Mode(False, ""), 120),
                                        (Mode(True, "512KiB"), 40)], ids=str)
def test_sampling_is_unbiased_and_states_its_spread(daemon, mode, runs):
    program = mode.build("heaps.c")
    for seed in range(runs):
        run(program, "mix", env=mode.env(daemon, seed=seed, labels=f"seed={seed}", stats=seed % 2))
    daemon.sync()
    rows = daemon.query("--group", "label:seed")["rows"]
    assert len(rows) == runs
    for key, truth in ("allocs", 40020), ("alloc_bytes", 40000 * 16 + (20 << 20)):
        values = [row[key] for row in rows]
        stated = math.sqrt(statistics.mean(row["standard_error"][key] ** 2 for row in rows))
        assert abs(statistics.mean(values) - truth) < 3 * stated / math.sqrt(runs)
        assert statistics.stdev(values) == pytest.approx(stated, rel=0.25)


def test_a_seed_repeats_the_samples_and_runs_without_one_differ(daemon):
    for service, seed in ("a", 7), ("b", 7), *((f"free{i}", "") for i in range(6)):
        Mode(False, "1KiB").run(daemon, "heaps.c", "mix", service=service, seed=seed)
    allocs = {row["key"]: row["allocs"] for row in daemon.query("--group", "service")["rows"]}
    assert allocs.pop("a") == allocs.pop("b")
    assert len(set(allocs.values())) > 1


def test_sampling_leaves_unknown_what_it_cannot_know(daemon):
    DENSE.run(daemon, "heaps.c", "hold")
    mib = row_at(daemon.query(), "make_held")["mib"]
    unknown = {name for name, value in mib.items() if value is None}
    assert unknown == {name for name in mib if "Access" in name} | {
        "NumLifetimeOverlaps", "NumSameAllocCpu", "NumSameDeallocCpu"}


def reports_of(daemon, process):
    rows = daemon.sql("SELECT batch FROM processes WHERE pid = ?", process.pid)
    return rows[0][0] if rows else 0


def wait_for_reports(daemon, process, count):
    daemon.sync()
    wanted = reports_of(daemon, process) + count
    wait_for(lambda: daemon.sync() or reports_of(daemon, process) >= wanted)


@pytest.mark.parametrize("mode", EVERY_MODE, ids=str)
def test_blocks_held_across_reports_count_once_and_outlast_a_kill(daemon, mode):
    with mode.start(daemon, "heaps.c", "hold", interval="2ms") as process:
        assert process.stdout.readline() == b"holding\n"
        wait_for_reports(daemon, process, 30)
        row = row_at(daemon.query(), "make_held")
        assert (row["allocs"], row["mib"]["AllocCount"]) == (1000, 1000)
        assert (row["live_objects"], row["live_bytes"]) == (1000, 100000)
        assert advance(process) == "freed 400"
        wait_for_reports(daemon, process, 3)

    wait_for(lambda: daemon.json("processes")["rows"][0]["state"] == "lost")
    assert daemon.json("processes")["rows"][0]["clean_exit"] is False
    assert "no clean exit" in daemon.ctl("processes").stdout
    assert row_at(daemon.query("--pid", process.pid), "make_held")["live_bytes"] == 60000
    row = row_at(daemon.query(), "make_held")
    assert (row["allocs"], row["mib"]["AllocCount"], row["live_objects"]) == (1000, 1000, 0)


def test_a_dump_reports_at_once(daemon):
    with COUNTING.start(daemon, "heaps.c", "hold_and_report", interval="1h") as process:
        assert process.stdout.readline() == b"reported\n"
        wait_for(lambda: total_at(daemon.query(), "make_held", "live_objects") == 1000)
        finish(process)


@pytest.mark.parametrize("mode", EXACT_MODES, ids=str)
def test_eight_threads_free_each_others_blocks_through_1000_reports(daemon, mode):
    mode.run(daemon, "heaps.c", "cross_free", 1000)
    ((pid, reports),) = daemon.sql("SELECT pid, batch FROM processes")
    assert reports > 1000
    row = row_at(daemon.query(), "make_passing")
    count, size = 8 * 1000 * 100, 8 * 1000 * sum(range(1, 1000, 10))
    assert figures(row) == (count, size, count, 1, 991)
    assert row["mib"]["TotalSize"] == size
    assert row_at(daemon.query("--pid", pid), "make_passing")["live_objects"] == 64


@pytest.mark.parametrize("mode", EVERY_MODE, ids=str)
def test_children_do_not_count_the_blocks_that_they_inherit(daemon, mode):
    mode.run(daemon, "heaps.c", "fork_four")
    answer = daemon.query()
    assert figures(row_at(answer, "make_held")) == (1000, 100000, 1000, 100, 100)
    assert total_at(answer, "make_passing") == 40
    processes = daemon.json("processes")["rows"]
    assert sorted(each["live_objects"] for each in processes) == [0, 0, 0, 0, 1000]


@pytest.mark.parametrize("mode", [ALL, COUNTING, COUNTING_DENSE], ids=str)
def test_five_gibibytes_are_recorded_as_such(daemon, mode):
    mode.run(daemon, "heaps.c", "huge")
    assert figures(row_at(daemon.query(), "make_passing")) == (1, 5 << 30, 1, 5 << 30, 5 << 30)


@pytest.mark.parametrize("mode", EXACT_MODES, ids=str)
def test_a_lifetime_lies_between_the_sleep_and_the_process(daemon, mode):
    mode.run(daemon, "heaps.c", "live_a_while")
    mib = row_at(daemon.query(), "make_held")["mib"]
    ((age,),) = daemon.sql("SELECT reported_ms - started_ms FROM processes")
    assert 50 <= mib["TotalLifetime"] == mib["DeallocTimestamp"] - mib["AllocTimestamp"] <= age + 2


@pytest.mark.parametrize("mode", EVERY_MODE, ids=str)
def test_stacks_have_up_to_128_frames(daemon, mode):
    for depth in 100, 200:
        mode.run(daemon, "heaps.c", "recurse", depth, service=depth)
    whole, cut = (row_at(daemon.query("--service", depth), "make_held") for depth in (100, 200))
    assert functions(whole)[:104] == ["make_held", *["descend"] * 101, "recurse", "main"]
    assert (functions(whole)[-1], whole["cut"], whole["allocs"]) == ("_start", False, 3)
    assert (functions(cut), cut["cut"]) == (["make_held", *["descend"] * 127], True)


@pytest.mark.parametrize("mode", EXACT_MODES, ids=str)
def test_stacks_that_differ_only_far_down_stay_apart(daemon, mode):
    mode.run(daemon, "heaps.c", "branch", 11)
    found = sorted(figures(row) for row in rows_at(daemon.query(), "make_passing"))
    assert found == [(3, 3 * size, 3, size, size) for size in range(1, 2049)]


@pytest.mark.parametrize("mode", EXACT_MODES, ids=str)
def test_stacks_run_through_libc_and_signal_frames(daemon, mode):
    mode.run(daemon, "heaps.c", "call_back")
    answer = daemon.query()
    for row in row_at(answer, "make_held"), row_at(answer, "make_passing"):
        inner = row["frames"][:functions(row).index("call_back")]
        assert "libc.so.6" in [frame["module"] for frame in inner]
        assert functions(row)[len(inner) + 1] == "main" and not row["cut"]
        # On arm64, a handler returns into the vDSO.
        assert {frame["module"] for frame in row["frames"]} - {"linux-vdso.so.1"} == {
            "heaps", "libc.so.6"}


def test_a_program_at_a_fixed_address_that_takes_mallocs_address_is_profiled(daemon, work):
    (work / "taken.c").write_text(
        "#include <stdlib.h>\n"
        "void *(*volatile allocate)(size_t);\n"
        "int main(void) { allocate = malloc; return !allocate(77); }\n")
    run("gcc", "-no-pie", "-fno-pic", work / "taken.c", "-o", work / "taken")
    daemon.ctl("run", "--sample", "all", "--", work / "taken")
    assert row_at(daemon.query(), "main")["alloc_bytes"] == 77


def test_the_runtime_links_only_libc_and_exports_only_what_the_manual_lists():
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", RUNTIME).stdout)
    assert sorted(name.split("-linux")[0] for name in needed) == ["ld", "libc.so.6"]
    manual = "".join((ROOT / f"docs/{page}.md").read_text()
                     for page in ("runtime", "access-counts"))
    for library in RUNTIME, LIB / "libmemprofd_rt_libc.so":
        names = [line.split()[2]
                 for line in run("nm", "-D", "--defined-only", library).stdout.splitlines()]
        assert [name for name in names if f"`{name}`" not in manual
                and not name.startswith(("_Zn", "_Zd", "__memprofd_"))] == []
