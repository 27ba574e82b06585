"""Every way to allocate, resize and free, with the real allocators."""
import math
import re

import pytest
from support.daemon import rows_at
from support.programs import run
from support.runtime import (ALL, COUNTING, COUNTING_DENSE, DENSE, JEMALLOC, MIMALLOC, TCMALLOC,
                             IDLE, Mode, Outcome, build_plain, functions)

pytestmark = pytest.mark.release_only

LIBRARIES = {"glibc": None, "jemalloc": JEMALLOC, "tcmalloc": TCMALLOC, "mimalloc": MIMALLOC}
MEAN = 8000
# Sizes from a thousandth of the mean to ten times it, each with the number of calls.
REPEATS = {8: 200000, 80: 50000, 800: 10000, 5600: 2000, 80000: 50}


def build_with(mode, source, allocator):
    library = LIBRARIES[allocator]
    more = [f"-DWITH_{allocator.upper()}", f"-l:{library}"] if library else []
    return mode.build(source, *more, *["-std=c++17"] * source.endswith(".cpp"))


def profile(daemon, mode, program, *arguments, **variables):
    """The program's output, and its profile."""
    output = run(program, *arguments, env=mode.env(daemon, **variables)).stdout
    outcome = Outcome(daemon)
    assert outcome.gaps == []
    return output, outcome


@pytest.mark.parametrize("allocator", LIBRARIES)
@pytest.mark.parametrize("mode", [ALL, COUNTING, IDLE], ids=str)
def test_every_way_is_counted_exactly(daemon, mode, allocator):
    output, outcome = profile(daemon, mode, build_with(mode, "ways.cpp", allocator), "mix")
    sizes = [8 + i * 7 % 40 * 8 for i in range(600)]
    assert len(output.splitlines()) > 20
    for way, kind in map(str.split, output.splitlines()):
        found = [outcome.at(f"by_{way}", key)
                 for key in ("allocs", "alloc_bytes", "live_objects", "live_bytes")]
        assert found == [600, sum(sizes), 20, sum(sizes[-20:])], way
        if mode.counts and kind == "allocates":
            assert outcome.at(f"by_{way}", "accesses") == 600 * 4 - 20 * 2, way
    assert outcome.at("make_first", "live_bytes") == 0
    (stats,) = daemon.json("stats")["rows"]
    assert stats["malloced"] - stats["freed"] == outcome.held["total"]["live_bytes"]


@pytest.mark.parametrize("allocator", LIBRARIES)
@pytest.mark.parametrize("counts", [False, True])
def test_every_way_works_whichever_blocks_are_samples(daemon, counts, allocator):
    mode = Mode(counts, "200")
    output, outcome = profile(daemon, mode, build_with(mode, "ways.cpp", allocator), "mix", seed=1)
    for way, _ in map(str.split, output.splitlines()):
        assert outcome.at(f"by_{way}", "live_bytes") < outcome.at(f"by_{way}", "alloc_bytes") / 8


@pytest.mark.parametrize("allocator", LIBRARIES)
@pytest.mark.parametrize("counts, stats", [(False, 0), (False, 1), (True, 0)],
                         ids=["sampled", "with statistics", "with access counts"])
def test_every_way_is_unbiased_at_every_size(daemon, counts, stats, allocator):
    mode = Mode(counts, str(MEAN))
    output, outcome = profile(daemon, mode, build_with(mode, "ways.cpp", allocator), "repeat",
                              *(each for pair in REPEATS.items() for each in pair), seed=1,
                              stats=stats)
    for depth, (size, calls) in enumerate(REPEATS.items(), 1):
        chance = 1 - math.exp(-(size + 1) / MEAN)
        # Rounding a weight at random adds up to 1/4 to its variance.
        error = math.sqrt(calls * ((1 - chance) / chance + chance * min(1 / chance - 1, 0.25)))
        scores = []
        for way in output.split():
            (row,) = [row for row in rows_at(outcome.answer, f"by_{way}")
                      if functions(row).count("repeat_from") == depth]
            assert row["alloc_bytes"] == row["allocs"] * size, way
            scores.append((row["allocs"] - calls) / max(error, 1))
            assert abs(scores[-1]) < 4.5, (way, size, row["allocs"])
        assert abs(sum(scores)) < 4 * math.sqrt(len(scores)), size
    assert [way for way in output.split() if outcome.at(f"by_{way}", "live_bytes")] == []


# What the libraries export besides: it measures, tunes, prints or walks, and moves no block.
HARMLESS = re.compile(
    r"_Z[^nd]|.*(_size|allocx|stats|mallinfo|mallopt|version|_new_mode)$|MallocExtension_|"
    r"MallocHook_|RunningOnValgrind|TCMallocGetenvSafe|m(un|re)?map|sbrk|mallctlnametomib|"
    r"malloc_stats_print|mi_wdupenv_s|mi_(arena|check|collect|debug|is|manage|option|process|"
    r"register|reserve|stats|thread)|mi_heap_(check|collect|contains|delete|get|new|set|visit)")


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_dlsym_finds_the_runtime_for_every_function_that_moves_blocks(daemon, allocator):
    path = run("gcc", f"-print-file-name={LIBRARIES[allocator]}").stdout.strip()
    symbols = run("nm", "-D", "--defined-only", path).stdout.splitlines()
    names = [name for _, kind, name in map(str.split, symbols)
             if kind in "TW" and (not HARMLESS.match(name) or re.search(
                 r"^(m|r|x|d|sd)allocx|free_size$", name))]
    found = run(build_with(ALL, "ways.cpp", allocator), "find", *names, env=ALL.env(daemon)).stdout
    assert len(names) > 30
    assert [line for line in found.splitlines() if "libmemprofd_rt" not in line] == []


@pytest.mark.parametrize("allocator", ["", JEMALLOC, TCMALLOC, MIMALLOC])
def test_a_probe_finds_what_it_finds_unprofiled(daemon, allocator):
    plain = run(build_plain("loading.c"), "probe", env={"LD_PRELOAD": allocator}).stdout
    assert Mode(False, "all", allocator).run(daemon, "loading.c", "probe").stdout == plain
    assert ("mallocx 1" in plain) == (allocator == JEMALLOC)


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("sample", ["all", "200"])
def test_c23s_sized_frees_get_sizes_that_the_allocator_knows(daemon, counts, sample):
    allocator = build_plain("sized_allocator.c", "-shared", "-fPIC", "-fno-builtin")
    Mode(counts, sample, str(allocator)).run(daemon, "loading.c", "free_with_sizes", seed=1)
    outcome = Outcome(daemon)
    assert outcome.at("make_passing") == pytest.approx(10000, rel=0.05 * (sample != "all"))
    assert outcome.at("make_passing", "live_bytes") == 0
    assert daemon.query()["total"]["allocs"] < 10500


@pytest.mark.parametrize("allocator", ["jemalloc", "mimalloc"])
@pytest.mark.parametrize("mode", [ALL, DENSE, COUNTING, COUNTING_DENSE, IDLE], ids=str)
def test_destroying_a_heap_or_an_arena_frees_its_blocks_and_no_others(daemon, mode, allocator):
    _, outcome = profile(daemon, mode, build_with(mode, "bulk.c", allocator), "empty")
    assert (outcome.at("make_doomed"), outcome.at("make_doomed", "live_bytes")) == (2000, 0)
    assert outcome.at("make_kept", "live_bytes") == 1000 * 1000


@pytest.mark.parametrize("allocator", ["jemalloc", "mimalloc"])
@pytest.mark.parametrize("mode", [ALL, COUNTING, IDLE], ids=str)
def test_a_call_that_fails_changes_only_what_the_allocator_changes(daemon, mode, allocator):
    _, outcome = profile(daemon, mode, build_with(mode, "bulk.c", allocator), "fail",
                         service="seven")
    assert (outcome.at("make_unchanged", "live_bytes"), outcome.at("fail")) == (100, 0)
    if allocator == "mimalloc":
        assert outcome.at("copy_strings", "live_bytes") == len("/usr\0seven\0")
