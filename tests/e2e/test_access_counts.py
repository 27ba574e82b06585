"""The runtime for code compiled with -fmemory-profile, beside LLVM's own."""
import re

import pytest
from support import llvm
from support.daemon import row_at
from support.paths import BUILD, PROGRAMS
from support.programs import build, run
from support.runtime import (COUNTING, COUNTING_DENSE, JEMALLOC, Mode, build_counting, clang_for,
                             flags, functions)

pytestmark = pytest.mark.release_only

RELEASES = [14, 16, 19, 22]


def compile_object(source, release):
    return build(source, "-Werror=unused-command-line-argument", "-c", *flags("--compile"),
                 compiler=clang_for(source, release))


def link_both(work, release, *inputs):
    """The same objects with our runtime and with LLVM's."""
    ours, theirs = work / "ours", work / "llvm"
    run(f"clang++-{release}", "-Werror", "-fmemory-profile", *inputs, *flags("--link"), "-o", ours)
    run(f"clang++-{release}", "-fmemory-profile", *inputs, "-Wl,--build-id", "-o", theirs)
    return ours, theirs


def by_context(daemon, service):
    """The rows where the program itself makes the call. LLVM's other stacks end inside libc."""
    rows = daemon.query("--service", service)["rows"]
    return {
        tuple((each["function"], each["line"], each["column"])
              for each in row["frames"] if each["module"] == service): row["mib"]
        for row in rows if row["frames"][0]["module"] == service and "main" in functions(row)}


def up_to_main(key):
    return key[:[frame[0] for frame in key].index("main") + 1]


@pytest.mark.parametrize("release", RELEASES)
def test_the_same_objects_give_what_llvms_runtime_gives(daemon, work, release):
    library = build("runtime/touching.c", "-w", "-shared", "-fPIC", *flags("--compile"),
                    compiler=f"clang-{release}")
    ours, theirs = link_both(work, release, compile_object("runtime/accesses.cpp", release),
                             library)
    run(ours, env=daemon.env)
    daemon.ctl("run", theirs, cwd=work)
    found, expected = ({up_to_main(key): mib for key, mib in by_context(daemon, name).items()}
                       for name in ("ours", "llvm"))
    assert found.keys() == expected.keys() and len(found) > 35
    for key, mib in expected.items():
        fields = ["AllocCount", "TotalSize", "MinSize"]
        if key[0][0].startswith("use_"):
            fields += ["TotalAccessCount", "MinAccessCount"]
            fields += ["MaxSize", "MaxAccessCount", "TotalAccessDensity"] * (release > 14)
        assert [found[key][name] for name in fields] == [mib[name] for name in fields], key

    def neighbours(contexts):
        totals = {key[0][0]: mib["TotalAccessCount"] for key, mib in contexts.items()}
        return totals["make_idle"], totals["make_busy"]

    assert neighbours(found) == (0, 5000)
    assert neighbours(expected)[0] > 0
    row = row_at(daemon.query("--service", "ours"), "touch_in_library")
    assert (row["accesses"], row["frames"][0]["module"]) == (25, "touching")
    assert [name for name, value in row["mib"].items() if value is None] == ["AccessHistogram"]


@pytest.mark.parametrize("release", [19, 22])
def test_the_exported_profile_gives_the_same_hints_in_clang(daemon, work, release):
    ours, theirs = link_both(work, release, compile_object("llvm/hints.cpp", release))
    daemon.ctl("run", ours)
    llvm.exported(daemon, work / "ours.profdata")
    run(f"llvm-profdata-{release}", "merge", llvm.profile(theirs, work / "raw"),
        "--profiled-binary", theirs, "-o", work / "llvm.profdata")
    found, expected = (llvm.optimized(PROGRAMS / "llvm/hints.cpp", work / name, release)
                       for name in ("ours.profdata", "llvm.profdata"))
    # Whether clang 19 calls a busy block hot depends on how long the run took.
    hints, llvms_hints = (llvm.hints(code.replace('"hot"', '"notcold"'))
                          for code in (found, expected))
    assert hints == llvms_hints
    assert (hints["_Z11cold_bufferv"], hints["_Z7wrapperv"]) == ("cold", "by context")
    assert hints["_Z11busy_bufferv"] == "notcold"
    assert cold_contexts(found) == cold_contexts(expected) != []


def cold_contexts(code):
    stacks = re.findall(r'= !\{(!\d+), !"cold"', code)
    return sorted(re.search(rf"^{stack} = (.*)", code, re.M)[1] for stack in stacks)


WORD_ACCESSES = 3 + 300 + 2


@pytest.mark.parametrize("mode", [COUNTING, Mode(True, "all", JEMALLOC), COUNTING_DENSE], ids=str)
@pytest.mark.parametrize("callbacks", ["false", "true"])
def test_accesses_are_counted_in_freed_and_live_blocks(daemon, mode, callbacks):
    run(mode.build("words.c", "-mllvm", f"-memprof-use-callbacks={callbacks}"),
        env=mode.env(daemon))
    daemon.sync()
    mib = row_at(daemon.query(), "touch_words")["mib"]
    assert (mib["MinAccessCount"], mib["MaxAccessCount"]) == (WORD_ACCESSES, WORD_ACCESSES)
    assert (mib["AllocCount"], mib["TotalAccessDensity"]) == (4, 4 * (WORD_ACCESSES * 100 // 36))


def test_sampled_blocks_weigh_their_accesses(daemon):
    program = build_counting("accesses.cpp", build_counting("touching.c", "-shared", "-fPIC"))
    daemon.ctl("run", "--sample", 200, "--", program, env={"MEMPROFD_SEED": "1"})
    answer = daemon.query()
    idle, busy = row_at(answer, "make_idle"), row_at(answer, "make_busy")
    assert 0 < busy["samples"] < 25 and abs(busy["allocs"] - 50) < 3 * busy["standard_error"][
        "allocs"]
    assert (idle["accesses"], busy["accesses"]) == (0, 100 * busy["allocs"])
    assert busy["mib"]["MaxAccessCount"] == 100


HISTOGRAM = ("-mllvm", "-memprof-histogram")


@pytest.mark.parametrize("release, sample, more", [(19, "all", None), (22, "all", None),
                                                   (22, "1", None), (22, "all", HISTOGRAM)])
def test_histogram_builds_count_by_word_up_to_255(daemon, release, sample, more):
    program = build_counting("words.c", *(more or flags("--compile", "--histogram")),
                             release=release)
    daemon.ctl("run", "--sample", sample, "--", program)
    answer = daemon.query()
    mib = row_at(answer, "touch_words")["mib"]
    assert (mib["AccessHistogram"], mib["TotalAccessCount"]) == ([12, 0, 1020, 4, 4], 1040)
    mib = row_at(answer, "touch_long_block")["mib"]
    assert (mib["AccessHistogram"], mib["TotalAccessCount"]) == ([0] * 511 + [1], 2)


def test_clang_19_without_callbacks_has_access_counts_but_no_histogram(daemon):
    daemon.ctl("run", build_counting("words.c", *HISTOGRAM, release=19))
    mib = row_at(daemon.query(), "touch_words")["mib"]
    assert (mib["AccessHistogram"], mib["MaxAccessCount"]) == (None, WORD_ACCESSES)


def test_the_flags_of_pkg_config_work_for_an_installation_that_was_moved(daemon, work):
    run("cmake", "--install", BUILD, "--prefix", work / "first")
    (work / "first").rename(work / "moved")
    (found,) = work.glob("moved/**/memprofd_rt.pc")
    words = run("pkg-config", "--cflags", "--libs", "memprofd_rt",
                env={"PKG_CONFIG_PATH": str(found.parent)}).stdout.split()
    installed = run(work / "moved/bin/memprofctl", "flags", "--compile", "--link").stdout.split()
    for name, (given, more) in {"pc": (words, ["-Wl,--as-needed"]),
                                "lld": (installed,
                                        ["-fuse-ld=lld", "-no-pie", "-fno-pic"])}.items():
        run("clang-22", "-O2", "-Werror", "-w", *more, *given, PROGRAMS / "runtime/words.c", "-o",
            work / name)
        assert f"{work}/moved/" in run("ldd", work / name).stdout
        run(work / name, env=daemon.env)
        daemon.sync()
        assert row_at(daemon.query("--service", name),
                      "touch_words")["accesses"] == 4 * WORD_ACCESSES


def test_flags_needs_to_be_told_which(daemon):
    assert "--compile, --link or both" in daemon.ctl("flags", status=2).stderr


def test_run_collects_llvms_profile_or_says_why_not(new_daemon, work):
    program = build("runtime/habits.c", "-w", "-fmemory-profile", "-fno-omit-frame-pointer",
                    compiler="clang-22")
    daemon, temporary = new_daemon(), work / "with space"
    temporary.mkdir()

    def collect(habit, status):
        return daemon.ctl("run", program, habit, status=status, cwd=work,
                          env={"TMPDIR": str(temporary), "MEMPROFD_LABELS": "a=b"})

    result = collect("exit_with_status", 3)
    assert result.stdout == "buffered\n" and "the profile is not stored" in result.stderr
    (kept,) = temporary.iterdir()
    assert f"memprofctl import --binary {program} {kept}" in result.stderr
    daemon.start()
    assert "wrote no profile" in collect("exit_at_once", 4).stderr
    collect("exit_with_status", 3)
    assert list(temporary.iterdir()) == [kept] and not list(work.glob("memprof.*"))
    assert row_at(daemon.query("--service", "habits", "--label", "a=b"),
                  "make_marked")["allocs"] == 10
