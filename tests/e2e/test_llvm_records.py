"""On real code, our records equal those that llvm-profdata makes of the same file."""
import pytest

from support import llvm
from support.paths import ROOT
from support.programs import run

pytestmark = pytest.mark.release_only

GOOGLETEST = "/usr/src/googletest/googletest"
LINKINGS = [[pie, f"-fuse-ld={linker}"] for pie in ("-pie", "-no-pie") for linker in ("bfd", "lld")]


def assert_same_records(daemon, work, program, least):
    raw = llvm.profile(program, work / "in", options="malloc_context_size=100")
    daemon.ctl("import", "--binary", program, raw)
    llvm.exported(daemon, work / "ours")
    ours = llvm.summed_records(work / "ours")
    theirs = llvm.summed_records(llvm.merged_by_llvm(raw, program))
    assert ours[1] == theirs[1]
    assert ours[0] == theirs[0] and len(ours[0]) >= least


@pytest.mark.parametrize("linking", LINKINGS, ids=" ".join)
def test_nlohmann_json(daemon, work, linking):
    compiled = llvm.instrumented("documents.cpp", "-O2", "-fPIE", "-c")
    run("clang++-22", "-fmemory-profile", compiled, *linking, "-o", work / "program")
    assert_same_records(daemon, work, work / "program", 200)


@pytest.mark.parametrize("linking", LINKINGS[::3], ids=" ".join)
def test_c(daemon, work, linking):
    sources = [ROOT / f"proto/base/{name}.c" for name in ("buf", "hash", "memory", "table", "text")]
    program = llvm.instrumented("words.c", "-O2", f"-I{ROOT}", *map(str, sources), *linking)
    assert_same_records(daemon, work, program, 5)


def test_googletest(daemon, work):
    program = llvm.instrumented("suite.cpp", f"-I{GOOGLETEST}", f"-I{GOOGLETEST}/include",
                                f"{GOOGLETEST}/src/gtest-all.cc", "-O0", version=19)
    assert_same_records(daemon, work, program, 50)
