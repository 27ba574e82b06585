"""The whole loop with real compilers: their runtimes write, we merge, and they apply the result."""
import re
import shutil

import pytest

from support import llvm
from support.daemon import row_at
from support.paths import PROGRAMS, ROOT
from support.programs import build, run

pytestmark = pytest.mark.release_only

HINTS = PROGRAMS / "llvm/hints.cpp"
NEVER_HOT = ["-mllvm", "-memprof-min-ave-lifetime-access-density-hot-threshold=1000000000"]


def import_run(daemon, work, program, *binaries, options=""):
    raw = llvm.profile(program, work / "in", options=options)
    return daemon.ctl("import", *(f"--binary={each}" for each in (program, *binaries)), raw)


@pytest.mark.parametrize("version", [14, 16, 19, 22])
@pytest.mark.parametrize("linking", [["-pie"], ["-no-pie", "-fuse-ld=lld"]])
def test_the_profile_of_each_release_is_imported(daemon, work, version, linking):
    program = llvm.instrumented("sizes.c", *linking, version=version)
    # Another build of the same size must not be taken for it.
    decoy = llvm.instrumented("sizes.c", *linking, "-O0", version=version)
    if version < 19:
        raw = llvm.profile(program, work / "refused")
        assert "--binary" in daemon.ctl("import", raw, status=1).stderr
    import_run(daemon, work, program, *([decoy] if version >= 19 else []))
    row = row_at(daemon.query("--service", "sizes"), "make_buffer")
    assert [frame["function"] for frame in row["frames"][:2]] == ["make_buffer", "main"]
    assert (row["allocs"], row["alloc_bytes"], row["mib"]["MinSize"]) == (3, 1110, 10)
    assert row["mib"]["MaxSize"] == (None if version == 14 else 1000)
    assert (row["class"] is None) == (version == 14)


def test_a_profile_without_build_ids_is_not_matched_to_another_program(daemon, work):
    raw = llvm.profile(llvm.instrumented("hints.cpp", version=16), work / "in")
    other = llvm.instrumented("hints.cpp", "-O0", version=16)
    assert "--binary" in daemon.ctl("import", "--binary", other, raw, status=1).stderr


def test_a_program_linked_without_a_build_id(daemon, work):
    import_run(daemon, work, llvm.instrumented("sizes.c", "-Wl,--build-id=none"))
    assert row_at(daemon.query(), "make_buffer")["allocs"] == 3


def test_real_dumps_histograms_and_statistics_text(daemon, work):
    program = llvm.instrumented("sizes.c", "-mllvm", "-memprof-histogram")
    raw = llvm.profile(program, work / "in", "dump", options="atexit=1")
    assert "several dumps" in daemon.ctl("import", "--binary", program, raw).stderr
    mib = row_at(daemon.query(), "make_buffer")["mib"]
    assert mib["AllocCount"] == 6 and mib["AccessHistogram"][0] == 48
    assert mib["AccessHistogram"][13:] == [16] * 112
    assert "histogram builds" in llvm.exported(daemon, work / "out")["warnings"][0]


@pytest.mark.parametrize("version", [19, 22])
def test_clang_marks_the_cold_new_and_no_other(daemon, work, version):
    import_run(daemon, work, llvm.instrumented("hints.cpp"))
    import_run(daemon, work, llvm.instrumented("hints.cpp", version=19))
    llvm.exported(daemon, work / "out")
    hints = llvm.hints(llvm.optimized(HINTS, work / "out", version, *NEVER_HOT))
    assert hints == {"_Z11cold_bufferv": "cold", "_Z11busy_bufferv": "notcold",
                     "_Z12cold_inlinedv": "cold", "_Z12busy_inlinedv": "notcold",
                     "_Z7wrapperv": "by context"}


@pytest.mark.parametrize("version", [19, 22])
def test_a_wrapper_is_cold_for_its_cold_caller_alone(daemon, work, version):
    import_run(daemon, work, llvm.instrumented("hints.cpp"))
    llvm.exported(daemon, work / "out")
    # The pass of link-time optimization that clones a function for each class of its callers.
    code = run(f"opt-{version}", "-S", "-passes=memprof-context-disambiguation",
               "-supports-hot-cold-new",
               input=llvm.optimized(HINTS, work / "out", version, *NEVER_HOT)).stdout
    callees = dict(re.findall(r"^define [^@]*@_Z12(\w+)_wrappedv.*?call [^@]*@([\w.]+)", code,
                              re.M | re.S))
    assert {caller: llvm.hints(code)[callee] for caller, callee in callees.items()} == {
        "cold": "cold", "busy": "notcold"}


@pytest.mark.parametrize("version", [19, 22])
def test_classes_at_the_thresholds_are_those_of_clang(daemon, work, version):
    program = llvm.instrumented("hints.cpp")
    import_run(daemon, work, program)
    frame = row_at(daemon.query(), "cold_buffer()")["frames"][0]
    address = int(frame["address"], 16)
    segment = (llvm.BIAS, llvm.BIAS + 2**30, llvm.BIAS, bytes.fromhex(frame["build_id"]))
    seen = set()
    for number, (count, lifetime, density) in enumerate([
        (1, 200000, 4), (1, 200000, 5), (1, 199999, 0), (100, 20000000, 499), (1000, 199999999, 0),
        (1, 1, 100000), (1, 1, 100001),
    ]):
        mib = dict(zip(llvm.CLANG_FIELDS, (count, 64, lifetime, density)))
        (work / "case").write_bytes(llvm.dump([(1, [llvm.BIAS + address], mib)],
                                              segments=[segment]))
        daemon.ctl("import", "--service", number, work / "case")
        llvm.exported(daemon, work / "out", "--service", number)
        flags = ["-mllvm", "-memprof-use-hot-hints"] * (version == 22)
        code = llvm.optimized(HINTS, work / "out", version, *flags, cold_seconds=200)
        theirs = llvm.hints(code)["_Z11cold_bufferv"]
        assert daemon.query("--service", number)["rows"][0]["class"] == theirs
        seen.add(theirs)
    assert seen == {"cold", "notcold", "hot"}


def test_a_shared_library_gets_hints_too(daemon, work):
    library = work / "libtable.so"
    shutil.copy(llvm.instrumented("library.cpp", "-shared", "-fPIC"), library)
    source = PROGRAMS / "llvm/library.cpp"
    run("clang++-22", *llvm.FLAGS, "-O1", "-DPROGRAM", source, library, "-o", work / "program")
    import_run(daemon, work, work / "program", library)
    llvm.exported(daemon, work / "out")
    for version in (19, 22):
        code = llvm.optimized(source, work / "out", version)
        assert llvm.hints(code) == {"_Z13library_tablev": "cold"}


def test_check_tells_what_an_edit_has_spoilt(daemon, work):
    def check(source, profile=work / "out"):
        (work / "edited.cpp").write_text(source)
        run("clang++-22", "-O2", *llvm.DEBUG_FLAGS, work / "edited.cpp", "-o", work / "edited")
        answer = daemon.json("check", profile, "--binary", work / "edited")
        counts = [answer[key]["contexts"]
                  for key in ("matching", "callers_changed", "site_changed")]
        return counts, {row["function"] for row in answer["rows"]}

    program, source = llvm.instrumented("hints.cpp"), HINTS.read_text()
    import_run(daemon, work, program)
    llvm.exported(daemon, work / "out")
    assert check("// Moves every function down.\n\n" + source) == ([6, 0, 0], set())
    edited = source.replace("\treturn new char[kSize + 2]", "\n\n\treturn new char[kSize + 2]")
    edited = edited.replace("busy_wrapped", "renamed")
    assert check(edited) == ([4, 1, 1], {"cold_buffer", None})
    shown = daemon.ctl("check", work / "out", "--binary", work / "edited").stdout
    assert re.search(r"Every frame matches +4 +256 KiB +66.7%",
                     shown) and "(in no --binary)" in shown
    (raw,) = (work / "in").iterdir()
    for version in (2, 3, 4):
        theirs = llvm.merged_by_llvm(raw, program, f"--memprof-version={version}")
        assert check(edited, theirs)[0] == [4, 1, 1]
    assert "not an indexed profile" in daemon.ctl("check", raw, "--binary", program,
                                                  status=1).stderr
    run("strip", work / "edited")
    assert "debug information" in daemon.ctl("check", work / "out", "--binary", work / "edited",
                                             status=1).stderr


def test_sanitizer_statistics_agree_with_sanstats_and_add_up(daemon, work):
    program = build("llvm/checks.cpp", "-fsanitize=cfi", "-flto", "-fvisibility=hidden",
                    "-fsanitize-stats", "-fuse-ld=lld", compiler="clang++-22")
    for name in ("first", "second"):
        run(program, env={"SANITIZER_STATS_PATH": str(work / name)})
    assert "Checks" in daemon.ctl("import", work / "first").stdout
    rows = daemon.json("sanstats")["rows"]
    layout = "0x{0:016x} {file}:{line} {linkage_name} {kind} {count}"
    ours = {layout.format(int(row["address"], 16), **row) for row in rows}
    assert ours == set(run("sanstats-22", work / "first").stdout.splitlines())
    assert [(row["kind"], row["count"]) for row in rows[:2]] == [("cfi-vcall", 7), ("cfi-icall", 3)]
    assert daemon.json("import", work / "first", work / "second")["already_imported"] == 1
    assert [row["count"] for row in daemon.json("sanstats")["rows"]] == [2 * r["count"]
                                                                         for r in rows]
    assert re.search(r"14 +\S+ +cfi-vcall +ask\(\) +\S*checks.cpp:\d+",
                     daemon.ctl("sanstats").stdout)
    assert daemon.query()["rows"] == []


def test_the_walk_through_in_the_manual_works(daemon, work):
    page = (ROOT / "docs/llvm.md").read_text().split("\n## ")[1]
    (work / "app.cpp").write_text(re.search(r"```cpp\n(.*?)```", page, re.S)[1])
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    path = f"{daemon.command[0].parent}:{daemon.env['PATH']}"
    result = run("bash", "-e", "-c", script, cwd=work, env={**daemon.env, "PATH": path})
    assert "make_archive" in result.stdout
    assert f"(cold): {1 << 20} bytes in 1 block\n" in result.stderr
