"""What go tool pprof and promtool make of the daemon's answers."""
import os
import re

from .programs import run


def pprof(path, *options):
    environment = {**os.environ, "HOME": str(path.parent), "PPROF_TMPDIR": str(path.parent)}
    return run("go", "tool", "pprof", *options, path, env=environment).stdout


def top(path, sample_type):
    """The total, and each function's own value."""
    unit = ["-unit=B"] if sample_type.endswith("space") else []
    text = pprof(path, "-top", "-nodefraction=0", f"-sample_index={sample_type}", *unit)
    own = {name: int(value) for value, name in
           re.findall(r"^ *(-?\d+)B? +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(\S*inline\))?$", text,
                      re.M)}
    return int(re.search(r"of (\d+)B? total", text)[1]), {k: v for k, v in own.items() if v}


def metrics(daemon):
    text = daemon.http("/metrics").body.decode()
    run("promtool", "check", "metrics", input=text)
    return dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
