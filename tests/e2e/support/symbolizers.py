"""Has the daemon and llvm-symbolizer look up the same addresses, and sorts their differences."""
import collections
import json
import random
import re

from . import wire
from .programs import build_id, run
from .waiting import wait_for

LLVM_SYMBOLIZER = ["llvm-symbolizer-22", "--no-debuginfod"]
DEPTH = 100
COPY_SUFFIX = re.compile(r"(\.(cold|part|isra|constprop|llvm|lto_priv|localalias|\d+))*(@.*)?$")


def return_addresses(program, count=10_000):
    """The last bytes of calls, which is what stacks hold; a seeded choice if there are more."""
    listing = run("objdump", "-d", "--no-show-raw-insn", "-j", ".text", program).stdout
    found = [int(after, 16) - 1 for after in re.findall(r"\tcall.*\n(?= *([0-9a-f]+):)", listing)]
    return sorted(random.Random(1).sample(found, min(count, len(found))))


def send_addresses(daemon, program, addresses):
    sender = wire.Producer(daemon).connect()
    sender.module(1, bytes.fromhex(build_id(program)), str(program), program)
    starts = range(0, len(addresses), DEPTH)
    for number, start in enumerate(starts, 1):
        sender.stack(number, [(1, address) for address in addresses[start:start + DEPTH]])
    sender.report(*(sender.record(number, (1, 8)) for number in range(1, len(starts) + 1)))
    sender.sync()
    sender.close()


def our_frames(daemon, program, addresses):
    """By address, a list of (linkage name, file, line, column), innermost first."""
    send_addresses(daemon, program, addresses)
    wait_for(lambda: daemon.json("query", "--limit", 1) and
             not daemon.sql("SELECT 1 FROM locations WHERE pending"))
    frames = {address: [] for address in addresses}
    for address, function, *frame in daemon.sql(
            'SELECT address, function, linkage_name, file, line, "column" FROM locations'
            " JOIN frames ON location = id ORDER BY id, depth"):
        if re.match("_Z|_R[A-Z]", function or ""):
            assert run("c++filt", function).stdout.strip() == function, "it can be demangled"
        frames[address].append(tuple(frame))
    return frames


def llvm_frames(program, addresses):
    output = run(*LLVM_SYMBOLIZER, "--output-style=JSON", "--no-demangle", f"--obj={program}",
                 input="".join(f"{address:#x}\n" for address in addresses)).stdout
    keys = "FunctionName", "FileName", "Line", "Column"
    return {address: [tuple(frame[key] or None for key in keys)
                      for frame in json.loads(line)["Symbol"]]
            for address, line in zip(addresses, output.splitlines(), strict=True)}


def function_symbols(program):
    """By name, the ranges of addresses that the symbol table gives it."""
    ranges = collections.defaultdict(list)
    for line in run("nm", "--format=posix", "--defined-only", program).stdout.splitlines():
        name, _, start, size = (line.split() + ["0"])[:4]
        ranges[name.split("@")[0]].append(range(int(start, 16), int(start, 16) + int(size, 16)))
    return ranges


def kind_of_difference(address, ours, theirs, symbols):
    """llvm-symbolizer names the outermost frame by the symbol table, and we by DWARF."""
    name, file, line, _ = theirs[-1]
    if len(theirs) == 1 and file and not line and ours and ours[0][1:] == (None,) * 3:
        theirs = [(name, None, None, None)]
        if ours == theirs:
            return "a file without a line, from the symbol table"
    if ours == theirs or (not ours and theirs == [(None,) * 4]):
        return "equal"
    if not name:
        is_listed = len(ours) == 1 and any(address in each for each in symbols[ours[0][0]])
        return "a name from the debug file's symbol table" if is_listed else None
    if not any(address in each for each in symbols[name.split("@")[0]]):
        return "a neighbour's name" if not ours and not line else None
    if not ours or ours[:-1] != theirs[:-1] or ours[-1][1:] != theirs[-1][1:]:
        return None
    own, plain = ours[-1][0], COPY_SUFFIX.sub("", name)
    if COPY_SUFFIX.sub("", own) == plain:
        return "the suffix of a copy"
    starts = {each.start for each in symbols[name.split("@")[0]] + symbols[plain]}
    if any(each.start in starts for each in symbols[own]):
        return "an alias"
    if plain.startswith("_Z") and not own.startswith("_Z") and ours[-1][2]:
        return "no linkage name in DWARF"
    # gcc folds functions with equal code. DWARF may then have one's name, and the symbol another's.
    if plain != name and not symbols[own]:
        return "an alias"
    if re.sub(r"([CD])\d", r"\1", own) == re.sub(r"([CD])\d", r"\1", plain):
        return "an alias"
    return None


def compare(daemon, program, reference, addresses, symbol_file=None):
    """Counts the addresses by their kind of difference. It fails on one that has no known kind."""
    ours, theirs = our_frames(daemon, program, addresses), llvm_frames(reference, addresses)
    symbols = function_symbols(symbol_file or reference)
    kinds = {address: kind_of_difference(address, ours[address], theirs[address], symbols)
             for address in addresses}
    wrong = [(hex(each), ours[each], theirs[each]) for each in addresses if not kinds[each]]
    assert not wrong, f"{len(wrong)} of {len(addresses)} differ in {program}, such as {wrong[:3]}"
    return collections.Counter(kinds.values())
