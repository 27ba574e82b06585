"""Looking up 10,000 return addresses: the daemon's child beside llvm-symbolizer."""
import struct

from measuring import best_seconds, show
from support.debug_forms import LIBC, in_forms, system_debug_file
from support.paths import MEMPROFD
from support.programs import build_id, run
from support.symbolizers import LLVM_SYMBOLIZER, return_addresses

ROUNDS = 5


def measure(directory, title, program, *debug_files):
    addresses, peaks = return_addresses(program), {}
    (directory / "ours").write_bytes(struct.pack(f"<{len(addresses)}Q", *addresses))
    (directory / "llvm").write_text("".join(f"{address:#x}\n" for address in addresses))
    # The arguments are those of daemon/symbols/child.h.
    commands = {"ours": ["-a", "memprofd-symbolizer", MEMPROFD, 4 << 30, "debug-info",
                         build_id(program), -1, program, "", *debug_files, program],
                "llvm": [*LLVM_SYMBOLIZER, f"--obj={program}"]}

    def look_up(name):
        with open(directory / name) as given, open(directory / "answer", "w") as answer:
            result = run("/usr/bin/time", "-f", "%M", "bash", "-c", 'exec "$@"', "bash",
                         *commands[name], stdin=given, stdout=answer)
        peaks[name] = int(result.stderr.split()[-1]) / 1024
        assert (directory / "answer").stat().st_size > 10 * len(addresses)

    times = best_seconds({name: lambda name=name: look_up(name) for name in commands}, ROUNDS)
    print(f"{title}: {len(addresses)} addresses")
    for what, figures, unit in ("time", times, "s"), ("memory", peaks, "MiB"):
        ratio = figures["ours"] / figures["llvm"]
        show(f"  {what}, to llvm-symbolizer's {figures['llvm']:.2f} {unit}", f"{ratio:.2f}x",
             "<= 1x", ratio <= 1)


def main(directory):
    measure(directory, "C: Debian's libc", LIBC, system_debug_file(LIBC))
    for compiler, title in ("g++", "C++: GoogleTest and GoogleMock"), ("rustc", "Rust's tests"):
        (directory / compiler).mkdir()
        for _, program, _ in in_forms(compiler, ["dwarf5"], directory / compiler, is_large=True):
            measure(directory, title, program)
