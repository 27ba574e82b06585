"""The arm64 build under QEMU's user mode. `./dev arm64` tests far more, on an emulated machine."""
import resource

import pytest
from support.fleet import drain
from support.paths import ROOT
from support.programs import build, run
from support.runtime import ALL, functions

pytestmark = pytest.mark.release_only

BUILD, SYSTEM = ROOT / "build/arm64", ROOT / "build/arm64-root"
EMULATOR = ["qemu-aarch64-static", "-cpu", "max,pauth-impdef=on", "-L", SYSTEM]


def keep_the_table_private():
    """QEMU cannot extend a shared mapping."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))


def test_a_collector_has_the_same_exact_counts_from_both_architectures(fleet):
    def counts(host):
        return sorted((names[:names.index("main")], row["allocs"], row["alloc_bytes"], row["cut"])
                      for row in collector.query("--host", host)["rows"]
                      if "main" in (names := functions(row)) and "by_" in str(names[0]))

    collector = fleet.collector()
    # An emulated daemon cannot start its symbolizer, and a collector needs none.
    collector.stop()
    collector.command[:1] = [*EMULATOR, BUILD / "bin/memprofd"]
    collector.start()
    arm, x86 = (fleet.host(name, collector.url).start() for name in ("arm", "x86"))
    program = build("runtime/families.cpp", "-w", "-mbranch-protection=standard",
                    compiler="aarch64-linux-gnu-g++")
    run(*EMULATOR, "-E", f"LD_PRELOAD={BUILD}/lib/libmemprofd_rt.so", program,
        env={**arm.env, "MEMPROFD_SAMPLE": "all"}, preexec_fn=keep_the_table_private)
    ALL.run(x86, "families.cpp")
    drain(arm, x86)
    assert counts("arm") == counts("x86") and len(counts("arm")) > 20
