"""Runs the same work in several ways, for the benchmarks of the runtime."""
import dataclasses
import re
import subprocess

from support.programs import build, run
from support.runtime import build_plain, clang_for, flags

FRAME_POINTERS = ["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]


@dataclasses.dataclass
class Cost:
    wall: float
    cpu: float
    mib: float


def idle_thread():
    return build_plain("speed/idle_thread.c", "-shared", "-fPIC")


class Arena:
    """A contender is a list: NAME=VALUE for its environment, then its command."""

    def __init__(self, daemon, directory):
        self.daemon, self.directory = daemon, directory
        self.result = directory / "result"

    def launch(self, how, contender, text="", sync=True):
        run(build_plain("speed/measure.c"), how, self.result, *contender, input=text, timeout=None,
            stdout=subprocess.DEVNULL, env=self.daemon.env, cwd=self.directory)
        if sync:
            self.daemon.sync()
        return [float(word) for word in self.result.read_text().split()]

    def costs(self, contenders, rounds, text=""):
        """The least of each figure. All run in turn, so that they meet the same noise."""
        runs = [{name: self.launch("time", each, text) for name, each in contenders.items()}
                for _ in range(rounds)]
        least = {name: [min(each[name][i] for each in runs) for i in range(3)]
                 for name in contenders}
        return {name: Cost(wall, cpu, kib / 1024) for name, (wall, cpu, kib) in least.items()}

    def instructions(self, contender, text=""):
        """Of a whole run, with all its threads."""
        variables = [each for each in contender if "=" in str(each)]
        log = self.directory / "valgrind"
        self.launch("time", [*variables, "valgrind", "--tool=cachegrind", "--cache-sim=no",
                             "--cachegrind-out-file=/dev/null", f"--log-file={log}",
                             *contender[len(variables):]], text)
        return int(re.search(r"I +refs: +([\d,]+)", log.read_text())[1].replace(",", ""))

    def steps(self, contender):
        """The instructions of one round, where valgrind has no room for the counters."""
        return self.launch("steps", contender)[0]


def linked_every_way(source, directory, *more_sources, options=()):
    """The same instrumented objects with each runtime, and the program without instrumentation."""
    compiler = clang_for(source)

    def objects(*more):
        return [build(each, "-w", "-O2", "-c", *options, *more, compiler=compiler)
                for each in (f"runtime/speed/{source}", *more_sources)]

    instrumented = objects(*flags("--compile"))
    stub = build_plain("speed/untracked.c", "-O2", "-shared", "-fPIC")
    ways = {"plain": objects(*FRAME_POINTERS), "untracked": [*instrumented, stub],
            "ours": [*instrumented, *flags("--link")], "llvm": [*instrumented, "-fmemory-profile"]}
    for way, inputs in ways.items():
        run(compiler, *inputs, "-o", directory / f"{source.split('.')[0]}-{way}")
    return {way: directory / f"{source.split('.')[0]}-{way}" for way in ways}
