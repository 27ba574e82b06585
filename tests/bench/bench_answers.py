"""Reports and exports, from memprofctl's start to its end, and the page's first flame graph."""
from large_profile import LargeProcess
from measuring import best_seconds, resident_mib, show
from support.daemon import Daemon
from support.paths import PROGRAMS
from support.profiles import settle
from support.web import drive, serving

CONTEXTS = 100_000


def show_time(case, seconds, most=None):
    target = (f"< {most * 1000:.0f} ms", seconds < most) if most else ()
    show(case, f"{seconds * 1000:.0f} ms", *target)


def main(directory):
    daemon = Daemon(directory / "daemon", "--max-memory", "1GiB").start()
    try:
        measure(daemon, directory)
    finally:
        daemon.stop()


def measure(daemon, directory):
    daemon.ctl("run", "--service", "db", "--", "sqlite3", ":memory:",
               input=(PROGRAMS / "workload.sql").read_text())
    processes = [LargeProcess(daemon, "api", 10_000),
                 *(LargeProcess(daemon, "large", CONTEXTS, release) for release in (2, 3))]
    for process in processes:
        process.report_all().sync()
    settle(daemon)
    large = ["--service", "large", "--label", "release=3"]
    assert daemon.json("query", *large)["row_count"] == CONTEXTS
    assert daemon.json("diff", *large, "--base-label=release=2")["row_count"] <= CONTEXTS

    def export(form):
        return ["export", *large, "--format", form, "-o", directory / form]

    cases = {
        "query, sqlite3's profile": (["query", "--service", "db"], 0.05),
        "query, a service of 10,000 contexts": (["query", "--service", "api"], 0.05),
        "query, 100,000 contexts": (["query", *large], None),
        "query --group function, 100,000 contexts": (["query", *large, "--group=function"], None),
        "diff, 100,000 contexts in each build": (["diff", *large, "--base-label=release=2"], 1),
        "export pprof, 100,000 contexts": (export("pprof"), 1),
        "export svg, 100,000 contexts": (export("svg"), None),
        "export folded, 100,000 contexts": (export("folded"), None),
    }
    actions = {case: lambda words=words: daemon.ctl(*words) for case, (words, _) in cases.items()}
    for case, seconds in best_seconds(actions, rounds=5).items():
        show_time(case, seconds, cases[case][1])
    with serving(daemon, *large) as url:
        milliseconds, frames = map(float, drive("first_flame.mjs", url).split())
    show_time(f"the page's first flame graph, {frames:.0f} frames drawn", milliseconds / 1000, 1)
    show("the daemon's peak memory", f"{resident_mib(daemon.process.pid, 'VmHWM'):.0f} MiB")
