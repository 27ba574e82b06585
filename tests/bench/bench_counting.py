"""What access counts cost, beside LLVM's runtime with the same objects."""
from contenders import Arena, idle_thread, linked_every_way
from measuring import show
from support.daemon import Daemon

ROUNDS = 11
GOOGLETEST = "/usr/src/googletest"


def compare(arena, case, programs, rounds, arguments, speedup, is_real):
    def contenders(count):
        command = {way: [program, count, *arguments] for way, program in programs.items()}
        return {**command, "sampled": ["MEMPROFD_SAMPLE=512KiB", *command["ours"]],
                "idle": [f"LD_PRELOAD={idle_thread()}", *command["untracked"]]}

    costs = arena.costs(contenders(rounds), ROUNDS)
    # Stepping takes a second for 70,000 instructions, so a variant of a program goes without.
    steps = {} if arguments else {name: arena.steps(each) for name, each in contenders(20).items()}

    def line(label, name, base, target="", met=None):
        time = costs[name].cpu / costs[base].cpu
        count = f"{steps[name] / steps[base]:.2f}x" if steps else "-"
        show(f"  {label}", f"{time:.2f}x {count:>7}", target, met and met(time))

    show(f"{case} ({costs['plain'].cpu:.2f} s)", "CPU  instr.")
    line("LLVM's runtime, to ours", "llvm", "ours", f">= {speedup}x", lambda time: time >= speedup)
    line("LLVM's runtime, to the plain program", "llvm", "plain")
    line("every allocation, to the plain program", "ours", "plain")
    line("instrumented without tracking, to the plain program", "untracked", "plain")
    line("sampled, to that", "sampled", "untracked")
    line("sampled, to that with an idle thread", "sampled", "idle", "<= 1.1x",
         lambda time: time <= 1.1)
    ours, llvm = costs["ours"].mib, costs["llvm"].mib
    show("  peak RSS in MiB: ours, LLVM's", f"{ours:.0f}, {llvm:.0f}",
         *("less", ours < llvm) * is_real)


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    arena = Arena(daemon, directory)
    try:
        loop = linked_every_way("loop.c", directory)
        compare(arena, "5 million mallocs and frees", loop, 10000, [], 3, False)
        assert sum(row["frames"][0]["function"] == "allocate" and len(row["frames"]) >= 18
                   for row in daemon.query()["rows"]) >= 512, "the optimizer has folded stacks"
        compare(arena, "the same on two threads", loop, 5000, [2], 2.5, False)
        documents = linked_every_way("documents.cpp", directory)
        compare(arena, "JSON in C++", documents, 6000, [], 1.4, True)
        compare(arena, "the same, holding every document", documents, 6000, ["hold"], 1.4, True)
        matchers = linked_every_way(
            "matchers.cpp", directory, f"{GOOGLETEST}/googletest/src/gtest-all.cc",
            f"{GOOGLETEST}/googlemock/src/gmock-all.cc",
            options=[f"-I{GOOGLETEST}/google{part}{folder}" for part in ("test", "mock")
                     for folder in ("", "/include")])
        compare(arena, "GoogleMock", matchers, 20000, [], 1.4, True)
    finally:
        daemon.stop()
