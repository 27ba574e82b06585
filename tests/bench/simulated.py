"""A collector, and the simulated hosts of hosts.c."""
import os
import resource
import subprocess

from support import wire
from support.daemon import Daemon
from support.fleet import WRITE_TOKEN, Fleet
from support.paths import BUILD, ROOT
from support.profiles import MINUTE
from support.programs import run

HOSTS = 1000


class Simulation:
    def __init__(self, directory, hosts=HOSTS, **settings):
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.program, self.numbers = directory / "hosts", [0] * hosts
        run("cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", ROOT / "tests/bench/hosts.c",
            BUILD / "proto/libproto_formats.a",
            BUILD / "proto/libproto.a", "-ljansson", "-lzstd", "-lz", "-lm", "-o", self.program)
        self.fleet = Fleet(directory,
                           lambda: Daemon(directory / f"daemon{len(os.listdir(directory))}"))
        self.collector = self.fleet.collector(max_disk="20GiB", **settings)

    def start(self, minutes_ago=0, first=0, count=None, spread_ms=0, reports_all=False):
        """One batch from each of some hosts, which have all sent equally many."""
        number, count = self.numbers[first] + 1, count or len(self.numbers)
        self.numbers[first:first + count] = [number] * count
        time_ms = wire.now_ms() // MINUTE * MINUTE - minutes_ago * MINUTE
        arguments = [self.program, self.collector.url, self.fleet.certificate, WRITE_TOKEN, first,
                     count, number, time_ms, spread_ms, int(reports_all)]
        hosts = subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, text=True)
        if spread_ms:
            assert hosts.stdout.readline() == "connected\n"
        return hosts

    def warm_up(self):
        """Gives every host all of its hour's rows."""
        finish(self.start(reports_all=True))


def finish(hosts):
    """Returns the records and the bytes that were sent."""
    with hosts:
        sent = [int(word) for word in hosts.stdout.read().split()]
    assert hosts.returncode == 0
    return sent


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return sum(map(int, stat.read().rsplit(")")[1].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def written_mib(pid):
    with open(f"/proc/{pid}/io") as io:
        return int(dict(line.split(": ") for line in io)["wchar"]) / 2**20
