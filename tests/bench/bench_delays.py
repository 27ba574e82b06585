"""What the runtime adds to a start and exit, and how long it holds a thread up."""
import signal

from contenders import Arena, linked_every_way
from measuring import show
from support.daemon import Daemon
from support.paths import RUNTIME
from support.programs import run

PRELOAD = f"LD_PRELOAD={RUNTIME}"


def start_and_exit(arena):
    programs = linked_every_way("empty.c", arena.directory)
    contenders = {"plain": [programs["plain"]], "sampling": [PRELOAD, programs["plain"]],
                  "access counts": [programs["ours"]], "LLVM's runtime": [programs["llvm"]]}
    costs = arena.costs(contenders, 100)
    plain = costs.pop("plain")
    for name, cost in costs.items():
        ms, mib = (cost.wall - plain.wall) * 1000, cost.mib - plain.mib
        show(f"start and exit, added by {name}", f"{ms:.1f} ms {mib:.1f} MiB",
             *("<= 3 and 3", ms <= 3 and mib <= 3) * ("LLVM" not in name))
    added = arena.instructions(contenders["sampling"]) - arena.instructions(contenders["plain"])
    show("  instructions added by sampling", f"{added:,}")

    arena.daemon.process.send_signal(signal.SIGSTOP)
    spooling = [PRELOAD, f"MEMPROFD_SPOOL_DIR={arena.directory}", programs["plain"]]
    ms = 1000 * min(arena.launch("time", spooling, sync=False)[0] for _ in range(5))
    arena.daemon.process.send_signal(signal.SIGCONT)
    show("start and exit, with a frozen daemon and a spool", f"{ms:.0f} ms", "<= 250 ms", ms <= 250)


def pauses(arena):
    programs = linked_every_way("pauses.c", arena.directory)
    preloaded = ["MEMPROFD_SAMPLE=all", PRELOAD, programs["plain"]]
    contenders = {"no report (the machine's own noise)": [programs["ours"], "none"],
                  "access counts": [programs["ours"], "other"],
                  "--sample all": [*preloaded, "other"],
                  "LLVM's runtime": [programs["llvm"], "self"]}
    env = {**arena.daemon.env, "MEMPROFD_INTERVAL": "1h"}

    def pause(contender):
        result = run("env", *contender, env=env, cwd=arena.directory, status=-signal.SIGKILL)
        return float(result.stdout)

    runs = [{name: pause(each) for name, each in contenders.items()} for _ in range(5)]
    for name, each in contenders.items():
        ms = sorted(one[name] for one in runs)[2]
        show(f"longest pause, {name}", f"{ms:.2f} ms",
             *("<= 5 ms", ms <= 5) * (each[-1] == "other"))


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    try:
        start_and_exit(Arena(daemon, directory))
        pauses(Arena(daemon, directory))
    finally:
        daemon.stop()
