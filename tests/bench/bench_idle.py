"""Redis under load with a 2 GiB heap: with --idle, beside the same server unprofiled."""
import contextlib
import statistics

from measuring import resident_mib, show
from support.daemon import Daemon
from support.programs import run
from support.runtime import Mode, started
from support.waiting import wait_for

KEYS, VALUE_BYTES, ROUNDS = 1_600_000, 1200, 9


@contextlib.contextmanager
def redis(socket, env):
    with started("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", "--logfile",
                 "/dev/null", "--enable-debug-command", "yes", env=env) as server:
        try:
            wait_for(lambda: run("redis-cli", "-s", socket, "ping", status=None).stdout == "PONG\n")
            run("redis-cli", "-s", socket, "debug", "populate", KEYS, "key", VALUE_BYTES)
            yield server
        finally:
            server.kill()


def load(socket):
    """Requests per second, and the longest one in ms. Each round lasts about one interval."""
    line = run("redis-benchmark", "-s", socket, "--csv", "-n", 1_500_000, "-c", 8, "-r", KEYS // 10,
               "-t", "set", "-d", 100).stdout.splitlines()[-1].replace('"', "").split(",")
    return float(line[1]), float(line[-1])


def main(directory):
    daemon = Daemon(directory / "daemon").start()
    envs = {"plain": daemon.env, "idle": Mode(False, "512KiB", idle=True).env(daemon)}
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(redis(directory / name, env))
                   for name, env in envs.items()}
        rounds = [{name: load(directory / name) for name in envs} for _ in range(ROUNDS)]
        memory = {name: resident_mib(server.pid) for name, server in servers.items()}
    daemon.stop()
    speed = statistics.median(each["idle"][0] / each["plain"][0] for each in rounds)
    show(f"throughput, to {rounds[0]['plain'][0]:.0f} requests a second", f"{speed:.3f}x",
         ">= 0.98x", speed >= 0.98)
    growth = memory["idle"] / memory["plain"]
    show(f"RSS, to {memory['plain']:.0f} MiB", f"{growth:.3f}x", "<= 1.02x", growth <= 1.02)
    longest = {name: statistics.median(each[name][1] for each in rounds) for name in envs}
    show(f"a round's longest request; unprofiled {longest['plain']:.1f} ms",
         f"{longest['idle']:.1f} ms", "<= 5 ms", longest["idle"] <= 5)
