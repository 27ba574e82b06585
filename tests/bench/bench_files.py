"""`run -o` and `query --file`, beside heaptrack's record and report of the same program."""
from measuring import best_seconds, show
from support.paths import MEMPROFCTL, PROGRAMS
from support.programs import run

ROUNDS = 10


def main(directory):
    def sqlite(*launcher):
        with open(PROGRAMS / "workload.sql") as workload:
            run(*launcher, "sqlite3", ":memory:", stdin=workload)

    command = ["-o", directory / "nothing", "/bin/true"]
    times = best_seconds({"ours": lambda: run(MEMPROFCTL, "run", *command),
                          "heaptrack": lambda: run("heaptrack", *command)}, ROUNDS)
    show(f"run -o -- true; heaptrack takes {times['heaptrack'] * 1000:.0f} ms",
         f"{times['ours'] * 1000:.0f} ms", "<= 100 ms", times["ours"] <= 0.1)

    sqlite(MEMPROFCTL, "run", "--sample", "all", "-o", directory / "profile", "--")
    sqlite("heaptrack", "-o", directory / "trace")
    (trace,) = directory.glob("trace.*")
    times = best_seconds({"ours": lambda: run(MEMPROFCTL, "query", "--file", directory / "profile"),
                          "heaptrack": lambda: run("heaptrack_print", trace)}, ROUNDS)
    show(f"query --file of sqlite3; heaptrack_print takes {times['heaptrack'] * 1000:.0f} ms",
         f"{times['ours'] * 1000:.0f} ms", "<= 100 ms", times["ours"] <= 0.1)
