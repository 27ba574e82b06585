"""Builds and starts the programs of tests/programs/runtime, in each of the runtime's modes."""
import contextlib
import dataclasses
import functools
import re
import subprocess

from .daemon import rows_at
from .paths import MEMPROFCTL, RUNTIME
from .programs import build, run

JEMALLOC = "libjemalloc.so.2"
TCMALLOC = "libtcmalloc_minimal.so.4"
MIMALLOC = "libmimalloc.so.2"


@functools.cache
def flags(*options):
    return tuple(run(MEMPROFCTL, "flags", *options).stdout.split())


def clang_for(source, release=22):
    return f"clang{'++' if source.endswith('.cpp') else ''}-{release}"


def build_plain(source, *more):
    return build(f"runtime/{source}", "-w", *more)


def build_counting(source, *more, release=22):
    """In one step, with the flags ahead of the libraries that `more` may name."""
    standard = ["-std=c++17", "-fsized-deallocation"] if source.endswith(".cpp") else []
    return build(f"runtime/{source}", "-w", *standard, *flags("--compile", "--link"), *more,
                 compiler=clang_for(source, release))


@contextlib.contextmanager
def started(*command, **options):
    """A process with pipes for `advance`, which is killed at the end if it still runs."""
    with subprocess.Popen([str(each) for each in command], stdin=subprocess.PIPE, bufsize=0,
                          stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def peak_mib(process):
    with open(f"/proc/{process.pid}/status") as status:
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) / 1024


@dataclasses.dataclass(frozen=True)
class Mode:
    counts: bool
    sample: str
    allocator: str = ""
    idle: bool = False

    def __str__(self):
        allocator = self.allocator.removeprefix("lib").split(".")[0].split("_")[0]
        return "-".join(filter(None, ["counting" * self.counts, "idle" * self.idle, self.sample,
                                      allocator]))

    def build(self, source, *more):
        return (build_counting if self.counts else build_plain)(source, *more)

    def env(self, daemon, **variables):
        """A program that counts accesses needs no preloading, unless an allocator gets that."""
        preload = [str(RUNTIME)] * (not self.counts or bool(self.allocator)) + [self.allocator]
        named = {f"MEMPROFD_{name.upper()}": str(value) for name, value in variables.items()}
        return {**daemon.env, "LD_PRELOAD": " ".join(preload), "MEMPROFD_SAMPLE": self.sample,
                "MEMPROFD_IDLE": str(int(self.idle)), **named}

    def run(self, daemon, source, *arguments, status=0, **variables):
        result = run(self.build(source), *arguments, env=self.env(daemon, **variables),
                     status=status)
        if daemon.process:
            daemon.sync()
        return result

    def start(self, daemon, source, *arguments, **variables):
        return started(self.build(source), *arguments, env=self.env(daemon, **variables))


ALL = Mode(False, "all")
COUNTING = Mode(True, "all")
# At a mean distance of one byte, a block of 40 bytes or more is always a sample of weight 1.
DENSE = Mode(False, "1")
COUNTING_DENSE = Mode(True, "1")
IDLE = Mode(False, "all", idle=True)
EXACT_MODES = [ALL, COUNTING]
EVERY_MODE = [ALL, DENSE, COUNTING, COUNTING_DENSE]


def advance(process, byte=b"\n"):
    """Lets a program go on from where it waits, and returns the next stage that it reaches."""
    process.stdin.write(byte)
    return process.stdout.readline().decode().strip()


def finish(process):
    process.stdin.close()
    assert process.wait(60) == 0


def functions(row):
    return [frame["function"] for frame in row["frames"]]


def total_at(answer, function, key="allocs"):
    return sum(row[key] for row in rows_at(answer, function))


class Outcome:
    """What the daemon has of the first process: all that it allocated, and what it held last."""

    def __init__(self, daemon):
        daemon.sync()
        process = min(daemon.json("processes")["rows"], key=lambda row: row["pid"])
        self.gaps = process["gaps"]
        self.answer, self.held = daemon.query(), daemon.query("--pid", process["pid"])

    def at(self, function, key="allocs"):
        return total_at(self.held if key.startswith("live_") else self.answer, function, key)
