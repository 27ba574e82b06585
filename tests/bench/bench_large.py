"""The memory and CPU time that a freshly started daemon needs for one very large answer."""
import subprocess

from large_profile import LargeProcess
from measuring import resident_mib, show
from simulated import cpu_seconds
from support.daemon import Daemon
from support.paths import MEMPROFCTL
from support.profiles import settle

CONTEXTS = 500_000
LARGE = ["--service", "large", "--label", "release=2"]
CASES = {
    "query --limit 0 --json, a tenth of the contexts": ["query", "--service", "tenth", "--limit",
                                                        "0", "--json"],
    "query --limit 0 --json": ["query", *LARGE, "--limit", "0", "--json"],
    "query --limit 0 --csv": ["query", *LARGE, "--limit", "0", "--csv"],
    **{f"export {form}": ["export", *LARGE, "--format", form, "-o", "-"]
       for form in ("text", "folded", "pprof")},
    "diff": ["diff", *LARGE, "--base-label", "release=1"],
}


def output_bytes(daemon, words):
    with subprocess.Popen([MEMPROFCTL, *words], env=daemon.env, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as asking:
        size = int(subprocess.check_output(["wc", "-c"], stdin=asking.stdout))
    assert asking.returncode == 0, words
    return size


def main(directory):
    daemon = Daemon(directory / "daemon", "--max-memory", "4GiB", "--max-contexts", 3 * CONTEXTS)
    daemon.start()
    for service, contexts, release in [("tenth", CONTEXTS // 10, 3), ("large", CONTEXTS, 1),
                                       ("large", CONTEXTS, 2)]:
        LargeProcess(daemon, service, contexts, release).report_all().sync()
    settle(daemon)
    daemon.stop()
    for case, words in CASES.items():
        pid = daemon.start().process.pid
        size = output_bytes(daemon, words)
        show(case, f"{size / 1e6:,.0f} MB, {resident_mib(pid, 'VmHWM'):.0f} MiB,"
             f" {cpu_seconds(pid):.0f} s")
        daemon.stop()
