"""What sampling costs an unmodified program, beside jemalloc's profiler and heaptrack."""
from contenders import FRAME_POINTERS, Arena
from measuring import show
from support.daemon import Daemon
from support.paths import PROGRAMS, RUNTIME
from support.runtime import JEMALLOC, MIMALLOC, build_plain

ROUNDS = 21
PRELOAD = f"LD_PRELOAD={RUNTIME}"
PYTHON_WORK = """
import json, re
orders = [{"id": i, "customer": f"customer {i * 7919 % 5000}", "items": list(range(i % 90))}
          for i in range(2000)]
for _ in range(15):
    assert len(re.findall("customer", json.dumps(json.loads(json.dumps(orders))))) == 4000
"""
PERL_WORK = 'for (1..12) { my %h = map { $_ => "x" x ($_ % 200) } 1..20000; join "", sort keys %h }'
LUA_WORK = """
for _ = 1, 15 do
  local rows = {}
  for i = 1, 20000 do rows[i] = {id = i, name = "row " .. i} end
end
"""


def show_ratio(label, cpu, counts, name, base, limit=None):
    time = cpu[name] / cpu[base]
    count = f"{counts[name] / counts[base]:.3f}x" if name in counts else "-"
    show(f"  {label}", f"{time:.3f}x {count:>7}", f"<= {limit}x" if limit else "",
         limit and time <= limit)


def measure(arena, contenders, text=""):
    cpu = {name: cost.cpu for name, cost in arena.costs(contenders, ROUNDS, text).items()}
    return cpu, {name: arena.instructions(each, text) for name, each in contenders.items()}


def compare(arena, case, command, text="", limit=1.02):
    cpu, counts = measure(arena, {
        "plain": command,
        "ours": [PRELOAD, *command],
        "stats": [PRELOAD, "MEMPROFD_STATS=1", *command],
        "jemalloc": [f"LD_PRELOAD={JEMALLOC}", *command],
        "prof": [f"LD_PRELOAD={JEMALLOC}", "MALLOC_CONF=prof:true", *command],
    }, text)
    cpu["heaptrack"] = arena.costs({"": ["heaptrack", "-o", "trace", *command]}, 1, text)[""].cpu
    show(f"{case} ({cpu['plain']:.2f} s)", "CPU  instr.")
    show_ratio("sampled, to the plain program", cpu, counts, "ours", "plain", limit)
    show_ratio("sampled with --stats, to the plain program", cpu, counts, "stats", "plain")
    show_ratio("jemalloc with prof:true, to jemalloc", cpu, counts, "prof", "jemalloc")
    show_ratio("heaptrack, to the plain program", cpu, counts, "heaptrack", "plain")


def compare_native(arena):
    show("The loop through native functions", "CPU  instr.")
    for library, allocate, release in ((JEMALLOC, "mallocx(size,0)", "dallocx(block,0)"),
                                       (MIMALLOC, "mi_zalloc(size)", "mi_free_size(block,1)")):
        command = [build_plain("speed/loop.c", "-O2", *FRAME_POINTERS, f"-l:{library}",
                               "-include", "jemalloc/jemalloc.h", "-include", "mimalloc.h",
                               f"-DALLOCATE(size)={allocate}", f"-DRELEASE(block)={release}"),
                   10000]
        cpu, counts = measure(arena, {"plain": command, "ours": [PRELOAD, *command]})
        show_ratio(f"{allocate.split('(')[0]}, to the plain program", cpu, counts, "ours", "plain")


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    daemon.env.update(PYTHONHASHSEED="0", PERL_HASH_SEED="0")
    arena = Arena(daemon, directory)
    workload = (PROGRAMS / "workload.sql").read_text().replace("300000", "100000")
    loop = build_plain("speed/loop.c", "-O2", *FRAME_POINTERS)
    try:
        compare(arena, "sqlite3", ["sqlite3"], workload)
        compare(arena, "python3", ["/usr/bin/python3"], PYTHON_WORK)
        compare(arena, "perl", ["perl"], PERL_WORK)
        compare(arena, "Lua", ["lua5.4", "-"], LUA_WORK)
        compare(arena, "JSON in C++", [build_plain("speed/documents.cpp", "-O2"), 8000])
        compare(arena, "shared_ptr in C++", [build_plain("speed/shared_pointers.cpp", "-O2"), 750])
        compare(arena, "5 million mallocs and frees", [loop, 10000], limit=1.08)
        compare(arena, "The same on each of two threads", [loop, 10000, 2], limit=1.08)
        compare_native(arena)
    finally:
        daemon.stop()
