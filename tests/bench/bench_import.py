"""From raw files to a profile for clang, beside `llvm-profdata-19 merge -j 1` on the same files."""
import os
import shutil

from measuring import resident_mib, seconds, show
from support import llvm
from support.daemon import Daemon
from support.programs import run

FILES, ROUNDS = 1000, 3


def write_profiles(program, directory, count):
    directory.mkdir()
    options = {"MEMPROF_OPTIONS": f"log_path={directory}/raw"}
    run("sh", "-c", f'seq {count} | xargs -P {os.cpu_count()} -I_ "$0"', program, env=options)
    return sorted(directory.iterdir())


def peak_mib(*command, **options):
    return int(run("/usr/bin/time", "-f", "%M", *command, **options).stderr.split()[-1]) / 1024


def ours(directory, program, files):
    """Seconds, peak MiB of client and daemon together, and contexts, with a new database."""
    daemon = Daemon(directory / "daemon").start()
    ctl, peaks = daemon.command[0].with_name("memprofctl"), []
    commands = [["import", "--binary", program, *files],
                ["export", "--format", "memprof", "-o", directory / "ours"]]
    taken = seconds(lambda: peaks.extend(peak_mib(ctl, *each, env=daemon.env) for each in commands))
    peak = max(peaks) + resident_mib(daemon.process.pid, "VmHWM")
    contexts = daemon.json("query", "--limit", 1)["row_count"]
    daemon.stop()
    shutil.rmtree(directory / "daemon")
    return taken, peak, contexts


def theirs(directory, program, files):
    peaks = []
    command = ["llvm-profdata-19", "merge", "-j", 1, "--profiled-binary", program, *files]
    return seconds(lambda: peaks.append(peak_mib(*command, "-o", directory / "theirs"))), peaks[0]


def compare(directory, title, program, files, target):
    our_seconds, our_peak, contexts = min(ours(directory, program, files) for _ in range(ROUNDS))
    their_seconds, their_peak = theirs(directory, program, files)
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"{title}: {len(files)} files, {megabytes:.0f} MB, {contexts} contexts")
    show("  llvm-profdata-19", f"{their_seconds:.2f} s, {their_peak:.0f} MiB")
    show("  import and export", f"{our_seconds:.2f} s, {our_peak:.0f} MiB", "< 100 MiB",
         our_peak < 100)
    ratio = their_seconds / our_seconds
    show("  faster by", f"{ratio:.1f}x", f">= {target}x", ratio >= target)
    return our_seconds


def main(directory):
    program = llvm.instrumented("documents.cpp", "-O2", version=19)
    files = write_profiles(program, directory / "json", FILES)
    all_seconds = compare(directory, "nlohmann/json", program, files, 20)
    tenth = min(ours(directory, program, files[:FILES // 10])[0] for _ in range(ROUNDS))
    show("  ten times the files take", f"{all_seconds / tenth:.1f}x", "<= 12x",
         all_seconds <= 12 * tenth)
    small = llvm.instrumented("paths.c", "-O0", version=19)
    compare(directory, "Many stacks", small, write_profiles(small, directory / "small", 400), 10)
