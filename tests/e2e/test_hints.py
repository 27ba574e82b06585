"""From idle time to a running program that keeps its cold blocks apart."""
import json
import re

import pytest

from support.daemon import Daemon
from support.paths import MEMPROFCTL, PROGRAMS, ROOT
from support.programs import run
from support.runtime import JEMALLOC, TCMALLOC, flags, started
from support.waiting import wait_for

pytestmark = pytest.mark.release_only

SOURCE = PROGRAMS / "llvm/containers.cpp"
DEBUG = ["-O2", "-g", "-fdebug-info-for-profiling"]
CLONING = re.search(r"-flto=thin.*\n.*", (ROOT / "docs/hints.md").read_text())[0].split()
BUFFER_BYTES, NODE_BYTES = 1000 * 100, 1000 * 48


@pytest.fixture(scope="module")
def profiled(tmp_path_factory, request):
    """Holds a build that inlines nothing, and its profile without and with --any-inlining."""
    directory = tmp_path_factory.mktemp("h")
    daemon = Daemon(directory / "d").start()
    request.addfinalizer(daemon.stop)
    run("clang++-22", *DEBUG, "-fno-inline", SOURCE, "-o", directory / "app")
    export = ["--format", "memprof", "--from-idle", "--idle-for", "1s", "-o"]

    def has_both():
        result = daemon.ctl("export", "--json", *export, directory / "plain", status=None)
        summary = json.loads(result.stdout or "{}")
        return summary.get("cold", {}).get("bytes") == BUFFER_BYTES + NODE_BYTES and summary

    with started(MEMPROFCTL, "run", "--idle", "--sample", "all", "--interval", "100ms", "--",
                 directory / "app", env=daemon.env) as process:
        assert "derived" in " ".join(wait_for(has_both)["warnings"])
        daemon.ctl("export", "--any-inlining", *export, directory / "any")
        process.stdin.close()
    return directory


def hinted(work, profile, options=("-mllvm", "-optimize-hot-cold-new"), version=22, **env):
    """What the program prints, and the bytes that got the cold hint."""
    run(f"clang++-{version}", *DEBUG, f"-fmemory-profile-use={profile}", SOURCE, *options,
        *flags("--hints"), "-o", work / "hinted")
    result = run(work / "hinted", env={"MEMPROFD_PRINT_HINTS": "1", **env})
    return result, int(re.search(r"\(cold\): (\d+) bytes", result.stderr)[1])


@pytest.mark.parametrize("version", [19, 22])
@pytest.mark.parametrize("allocator", ["", JEMALLOC])
def test_the_cold_new_alone_is_hinted_and_gets_its_own_pages(profiled, work, version, allocator):
    assert not run(profiled / "app").stdout.startswith("0 ")
    result, cold_bytes = hinted(work, profiled / "plain", version=version, LD_PRELOAD=allocator)
    assert cold_bytes == BUFFER_BYTES and result.stdout.startswith("0 busy blocks")


def test_over_another_allocator_the_program_only_runs(profiled, work):
    assert "not kept apart" in hinted(work, profiled / "plain", LD_PRELOAD=TCMALLOC)[0].stderr


def test_a_containers_nodes_need_cloning_and_check_says_so(profiled, work):
    checked = run(MEMPROFCTL, "check", "--json", profiled / "any", "--binary", profiled / "app")
    assert json.loads(checked.stdout)["needs_cloning_bytes"] == NODE_BYTES
    assert hinted(work, profiled / "any", CLONING)[1] == BUFFER_BYTES + NODE_BYTES
    assert hinted(work, profiled / "plain", CLONING)[1] == BUFFER_BYTES
