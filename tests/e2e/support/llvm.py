"""LLVM's side of the tests: instrumented builds, raw files, and what llvm-profdata reads."""
import collections
import re
import struct

from .programs import build, run
from .wire import FIELDS

DEBUG_FLAGS = ["-gmlt", "-fdebug-info-for-profiling", "-fno-optimize-sibling-calls"]
FLAGS = ["-fmemory-profile", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer",
         *DEBUG_FLAGS]
WIDTHS = "IQQQQIIIIQIIIIIIIIQQIIQII"
BUILD_ID, BIAS = b"\xab" * 20, 0x550000000000
CLANG_FIELDS = ["AllocCount", "TotalSize", "TotalLifetime", "TotalLifetimeAccessDensity"]


def compiler(source, version):
    return f"clang++-{version}" if str(source).endswith(".cpp") else f"clang-{version}"


def instrumented(name, *flags, version=22):
    return build(f"llvm/{name}", *FLAGS, *flags, compiler=compiler(name, version))


def profile(program, directory, *arguments, options=""):
    """Runs a program that has LLVM's runtime, and returns the file that it wrote."""
    directory.mkdir(exist_ok=True)
    before = set(directory.iterdir())
    run(program, *arguments, env={"MEMPROF_OPTIONS": f"log_path={directory}/raw:{options}"})
    (written,) = set(directory.iterdir()) - before
    return written


def _section(entries):
    content = struct.pack("<Q", len(entries)) + b"".join(entries)
    return content + bytes(-len(content) % 8)


def dump(contexts, version=4, segments=((BIAS + 0x1000, BIAS + 0x9000, BIAS, BUILD_ID),)):
    """A raw profile of (stack id, PCs, MIB) triples. The PCs follow one in the runtime."""
    sections = [
        _section([struct.pack("<4Q32s", *each[:3], len(each[3]), each[3]) for each in segments]),
        _section([struct.pack(f"<Q{WIDTHS}IQ", number, *(mib.get(f, 0) for f in FIELDS), 0, 0)
                  for number, _, mib in contexts]),
        _section([struct.pack(f"<{len(pcs) + 3}Q", number, len(pcs) + 1, 1, *pcs)
                  for number, pcs, _ in contexts]),
    ]
    ends = [48 + sum(map(len, sections[:count])) for count in range(4)]
    header = struct.pack("<6Q", 0xFF6D70726F667281, version, ends[3], *ends[:3])
    return header + b"".join(sections)


def simple_dump(count=1, size=100, site=0, **fields):
    mib = {"AllocCount": count, "TotalSize": count * size, "MinSize": size, "MaxSize": size}
    return dump([(1, [BIAS + 0x1000 + site], {**mib, **fields})])


def random_mib(generator):
    mib = {name: generator.randrange(1, 10**6) for name in FIELDS}
    return {**mib, "DataTypeId": 0, "AllocCpuId": generator.randrange(2),
            "DeallocCpuId": generator.randrange(2)}


def _frames(text):
    found = re.findall(r"Function: +(\w+),? +LineOffset: +(\d+),? +Column: +(\d+),? +"
                       r"IsInlineFrame: +(\w+)", text)
    return tuple((int(guid, 0), int(offset) % 65536, int(column), inlined == "true")
                 for guid, offset, column, inlined in found)


def records(indexed):
    """An indexed file's allocations, as {(function, frames): [MIB, ...]}, and its calls."""
    listing = run("llvm-profdata-22", "show", "--memory", indexed).stdout
    allocations, calls = collections.defaultdict(list), set()
    for record in listing.split("\n  - GUID:")[1:]:
        function = int(record.split()[0], 0)
        allocation_sites, _, call_sites = record.partition("CallSites:")
        for site in allocation_sites.split("- Callstack:")[1:]:
            frames, _, fields = site.partition("MemInfoBlock:")
            mib = {name: int(value) for name, value in re.findall(r"(\w+): +(\d+)", fields)}
            allocations[function, _frames(frames)].append(mib)
        calls |= {(function, _frames(site)) for site in call_sites.split("- Frames:")[1:]}
    return allocations, calls


def summed_records(indexed):
    """The same, with the duplicates that llvm-profdata keeps added up."""
    allocations, calls = records(indexed)
    sums = {key: [sum(mib[f] for mib in mibs) for f in CLANG_FIELDS]
            for key, mibs in allocations.items()}
    return sums, calls


def merged_by_llvm(raw, binary, *options):
    output = raw.with_name(raw.name + ".llvm")
    run("llvm-profdata-22", "merge", raw, "--profiled-binary", binary, *options, "-o", output)
    return output


def exported(daemon, path, *options, format="memprof"):
    """Writes the file, and returns the summary."""
    return daemon.json("export", "--format", format, "-o", path, *options)


def optimized(source, indexed, version, *flags, cold_seconds=0):
    """The IR that clang makes with a profile."""
    return run(compiler(source, version), "-O1", *DEBUG_FLAGS, "-S", "-emit-llvm", "-o", "-",
               f"-fmemory-profile-use={indexed}", source, *flags,
               "-mllvm", f"-memprof-ave-lifetime-cold-threshold={cold_seconds}").stdout


def hints(code):
    """For each function in IR that has a `new`: its attribute, or "by context"."""
    found = {}
    for name, body in re.findall(r"^define [^@]*@([\w.]+)\((.*?)^}", code, re.M | re.S):
        if not (call := re.search(r"call [^\n]*@_Znam\([^\n]*?#(\d+)([^\n]*)", body)):
            continue
        attributes = re.search(rf"^attributes #{call[1]} = (.*)", code, re.M)[1]
        attribute = re.search(r'"memprof"="(\w+)"', attributes)
        found[name] = attribute[1] if attribute else None
        if "!memprof" in call[2]:
            found[name] = "by context"
    return found
