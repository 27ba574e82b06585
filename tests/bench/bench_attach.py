"""For how long attaching stops a process, and what it costs afterwards."""
import re
import statistics

from measuring import show, thread_seconds
from support.attaching import running
from support.daemon import Daemon
from support.paths import PROGRAMS
from support.programs import build
from support.runtime import advance

ROUNDS = 8
LARGE = ["-Wl,--no-as-needed", "-L/usr/lib/llvm-19/lib", "-l:libclang-cpp.so.19.1",
         "-lcurl", "-ldw"]
PYTHON = """
import json, re, sys
orders = [{"id": i, "customer": f"customer {i * 7919 % 5000}", "items": list(range(i % 90))}
          for i in range(2000)]
while print("ready", flush=True) or sys.stdin.buffer.read(1):
    for _ in range(4):
        assert len(re.findall("customer", json.dumps(json.loads(json.dumps(orders))))) == 4000
"""


def longest_stop(daemon, case, program):
    stops = {"attach": [], "detach": []}
    for _ in range(5):
        with running(program) as process:
            modules = len(set(re.findall(r"/\S+\.so", open(f"/proc/{process.pid}/maps").read())))
            for command, found in stops.items():
                advance(process)
                daemon.ctl(command, process.pid)
                found.append(int(advance(process)) / 1e6)
    for command, found in stops.items():
        show(f"{command}, {case} with {modules} libraries: longest stop", f"{max(found):.1f} ms",
             "<= 200 ms", max(found) <= 200)


def cost_afterwards(daemon, case, command, step):
    """A second process that is left alone takes turns with it, to show the machine's noise."""
    def seconds_of(process):
        before = sum(thread_seconds(process.pid))
        step(process)
        return sum(thread_seconds(process.pid)) - before

    ratios = {"attached": [], "detached": []}
    for _ in range(5):
        with running(*command) as plain, running(*command) as process:
            def ratio():
                times = [(seconds_of(process), seconds_of(plain)) for _ in range(ROUNDS)]
                return min(own for own, _ in times) / min(other for _, other in times)

            before = ratio()
            for name, action in (("attached", "attach"), ("detached", "detach")):
                daemon.ctl(action, process.pid)
                ratios[name].append(ratio() / before)
    for name, found in ratios.items():
        middle = statistics.median(found)
        show(f"{case}, {name}, to its own time before", f"{middle:.3f}x", "<= 1.02x",
             middle <= 1.02)


def run_workload(process):
    process.stdin.write(WORKLOAD)
    while process.stdout.readline() != b"done\n":
        pass


WORKLOAD = (".open :memory:\n" + (PROGRAMS / "workload.sql").read_text().replace("300000", "20000")
            + ".print done\n").encode()


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    try:
        longest_stop(daemon, "a program", build("runtime/speed/stops.c"))
        longest_stop(daemon, "clang's code", build("runtime/speed/stops.c", *LARGE))
        cost_afterwards(daemon, "python3", ["/usr/bin/python3", "-c", PYTHON], advance)
        cost_afterwards(daemon, "sqlite3", ["sqlite3", "-cmd", ".print ready"], run_workload)
    finally:
        daemon.stop()
