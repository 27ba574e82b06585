"""Where the sources and the build under test are."""
import os
import pathlib
import platform

ROOT = pathlib.Path(__file__).resolve().parents[3]
PROGRAMS = ROOT / "tests/programs"
BUILD = pathlib.Path(os.environ.get("MEMPROFD_BUILD", ROOT / "build/release"))
MEMPROFD = BUILD / "bin/memprofd"
MEMPROFCTL = BUILD / "bin/memprofctl"
LIB = BUILD / "lib"
RUNTIME = LIB / "libmemprofd_rt.so"
IS_X86 = platform.machine() == "x86_64"
SANITIZED = "MEMPROFD_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
# ./dev only unpacks these servers, because installing their packages would start a service.
SERVERS = ROOT / "build/servers/usr/sbin"
os.environ["PATH"] = f"{SERVERS}:{SERVERS.parent}/bin:{os.environ['PATH']}"
