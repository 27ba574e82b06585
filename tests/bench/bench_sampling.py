"""What sampling costs an unmodified program, beside jemalloc's profiler and heaptrack."""
from contenders import FRAME_POINTERS, Arena, idle_thread
from measuring import show
from support.daemon import Daemon
from support.paths import PROGRAMS, RUNTIME
from support.runtime import JEMALLOC, build_plain

ROUNDS = 21
PYTHON_WORK = """
import json, re
orders = [{"id": i, "customer": f"customer {i * 7919 % 5000}", "items": list(range(i % 90))}
          for i in range(2000)]
for _ in range(15):
    assert len(re.findall("customer", json.dumps(json.loads(json.dumps(orders))))) == 4000
"""


def compare(arena, case, command, text, target):
    contenders = {
        "plain": command,
        "idle": [f"LD_PRELOAD={idle_thread()}", *command],
        "ours": [f"LD_PRELOAD={RUNTIME}", *command],
        "stats": [f"LD_PRELOAD={RUNTIME}", "MEMPROFD_STATS=1", *command],
        "jemalloc": [f"LD_PRELOAD={JEMALLOC}", *command],
        "prof": [f"LD_PRELOAD={JEMALLOC}", "MALLOC_CONF=prof:true", *command],
    }
    cpu = {name: cost.cpu for name, cost in arena.costs(contenders, ROUNDS, text).items()}
    cpu["heaptrack"] = arena.costs({"": ["heaptrack", "-o", "trace", *command]}, 1, text)[""].cpu
    counts = {name: arena.instructions(each, text) for name, each in contenders.items()}

    def line(label, name, base, limit=None):
        time = cpu[name] / cpu[base]
        count = f"{counts[name] / counts[base]:.3f}x" if name in counts else "-"
        show(f"  {label}", f"{time:.3f}x {count:>7}", f"<= {limit}x" if limit else "", limit
             and time <= limit)

    show(f"{case} ({cpu['plain']:.2f} s)", "CPU  instr.")
    line("sampled, to the program with an idle thread", "ours", "idle", target)
    line("sampled, to the plain program", "ours", "plain", 1.05 if case == "sqlite3" else None)
    line("sampled with --stats, to it with an idle thread", "stats", "idle")
    line("jemalloc with prof:true, to jemalloc", "prof", "jemalloc")
    line("heaptrack, to the plain program", "heaptrack", "plain")


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    daemon.env["PYTHONHASHSEED"] = "0"
    arena = Arena(daemon, directory)
    workload = (PROGRAMS / "workload.sql").read_text().replace("300000", "100000")
    try:
        compare(arena, "sqlite3", ["sqlite3"], workload, 1.02)
        compare(arena, "python3", ["/usr/bin/python3"], PYTHON_WORK, 1.02)
        compare(arena, "JSON in C++", [build_plain("speed/documents.cpp", "-O2"), 8000], "", 1.02)
        compare(arena, "5 million mallocs and frees",
                [build_plain("speed/loop.c", "-O2", *FRAME_POINTERS), 10000], "", 1.12)
    finally:
        daemon.stop()
