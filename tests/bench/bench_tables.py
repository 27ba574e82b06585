"""What shared tables cost: at a fork, in address space, and to a daemon with 2,000 idle ones."""
import time

from contenders import Arena
from measuring import resident_mib, show, thread_seconds
from support.daemon import Daemon
from support.paths import RUNTIME
from support.programs import run
from support.runtime import Mode, build_plain, finish, started
from support.waiting import wait_for

PROCESSES, IDLE_SECONDS, FORKS = 2000, 60, 300
SAMPLED = Mode(False, "")


def forks(arena, program):
    loop = f"for i in {{1..{FORKS}}}; do (:); done"
    for name, plain in {"fork and exit": [program, "exit", FORKS],
                        "fork and exec": [program, "exec", FORKS],
                        "a subshell of bash": ["bash", "-c", loop]}.items():
        costs = arena.costs({"plain": plain, "ours": [f"LD_PRELOAD={RUNTIME}", *plain]}, 25)
        ratio = costs["ours"].cpu / costs["plain"].cpu
        show(f"{name}, CPU time; plain {costs['plain'].cpu / FORKS * 1e6:.0f} µs",
             f"{ratio:.2f}x", "<= 1.1x", ratio <= 1.1)


def address_space(daemon):
    plain, ours = (int(run(build_plain("confined.c"), "print_address_space", env=env).stdout)
                   for env in (daemon.env, SAMPLED.env(daemon)))
    mib = (ours - plain) / 2**20
    show("address space added at the start", f"{mib:.2f} MiB", "<= 2 MiB", mib <= 2)


def idle_crowd(daemon, program):
    """Each process holds blocks at 10 stacks."""
    with started(program, "idle", PROCESSES, env=SAMPLED.env(daemon)) as parent:
        for _ in range(PROCESSES):
            assert parent.stdout.readline() == b"holding\n"
        wait_for(lambda: daemon.counters()["tables"] == PROCESSES + 1)
        # Each table is read twice more before the daemon knows that it stands still.
        time.sleep(25)
        before = sum(thread_seconds(daemon.process.pid))
        time.sleep(IDLE_SECONDS)
        load = (sum(thread_seconds(daemon.process.pid)) - before) / IDLE_SECONDS
        show("2,000 idle processes: the daemon's CPU", f"{load:.2%} of a core", "<= 1%",
             load <= 0.01)
        show("2,000 idle processes: its memory", f"{resident_mib(daemon.process.pid):.0f} MiB")
        finish(parent)


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    program = build_plain("speed/forks.c", "-O2")
    try:
        address_space(daemon)
        forks(Arena(daemon, directory), program)
        idle_crowd(daemon, program)
    finally:
        daemon.stop()
