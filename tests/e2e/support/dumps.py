"""Other profilers' heap profiles: real ones, made-up pprof files, and what their own tools say."""
import functools
import gzip
import os
import re

from .paths import BUILD, PROGRAMS
from .programs import build, run
from .wire import varints

GO_ENVIRONMENT = {**os.environ, "GOCACHE": str(BUILD / "go-cache")}
TYPES = {"alloc_objects": "allocs", "alloc_space": "alloc_bytes",
         "inuse_objects": "live_objects", "inuse_space": "live_bytes"}


def _written(directory, *command, **env):
    """Runs a program in a new directory, and returns the files that it leaves, oldest first."""
    directory.mkdir()
    run(*command, cwd=directory, env=env)
    return sorted(directory.iterdir(), key=lambda path: (path.stat().st_mtime_ns, path.name))


def jemalloc_program(*flags):
    return build("dumps/heap.cpp", "-DJEMALLOC", "-ljemalloc", *flags)


def jemalloc(directory, *arguments, program=None, accumulate=True):
    settings = f"prof:true,prof_accum:{str(accumulate).lower()},lg_prof_sample:17"
    return _written(directory, program or jemalloc_program(), *arguments, MALLOC_CONF=settings)


def gperftools_program():
    return build("dumps/heap.cpp", "-ltcmalloc")


def gperftools(directory, *arguments, **env):
    return _written(directory, gperftools_program(), *arguments, **env)


@functools.cache
def _go_program():
    program = BUILD / "programs" / f"go-{os.environ.get('PYTEST_XDIST_WORKER')}" / "gopher"
    run("go", "build", "-o", program, PROGRAMS / "dumps/heap.go", env=GO_ENVIRONMENT)
    return program


def go(directory):
    """The profiles after one and two rounds, the latter as text, and a profile of goroutines."""
    _written(directory, _go_program(), "heap")
    return [directory / f"heap{end}" for end in ("1.pb.gz", "2.pb.gz", ".txt", ".goroutines")]


def by_go(kind, *files):
    """Each function's own share, by `go tool pprof`."""
    unit = ["-unit=B"] * kind.endswith("space")
    listing = run("go", "tool", "pprof", "-top", "-nodefraction=0", f"-sample_index={kind}", *unit,
                  *files, env=GO_ENVIRONMENT).stdout
    found = re.findall(r"^ *([1-9]\d*)B? +\S+% +\S+% +\S+ +\S+% +(.+?)(?: \(inline\))?$", listing,
                       re.M)
    return {name: int(value) for value, name in found}


def by_script(script, kind, program, dump):
    """The total and each function's share with its callees, by jeprof or gperftools' pprof."""
    listing = run(script, "--text", "--show_bytes", f"--{kind}", program, dump).stdout
    found = re.findall(r"^ *\d+ +\S+% +\S+% +([1-9]\d*) +\S+% (.+)$", listing, re.M)
    return int(re.search(r"Total: (\d+)", listing)[1]), {name: int(value) for value, name in found}


def _field(number, value):
    if isinstance(value, int):
        return varints(number << 3) + varints(value % 2**64)
    return varints(number << 3 | 2) + varints(len(value)) + value


def _numbers(*values):
    return b"".join(_field(number, value) for number, value in enumerate(values, 1))


def pprof(types, samples, mappings=(), time_ms=0, duration_ms=0, period=0):
    """Samples are (stack, values), and a frame is a name or an address.

    Mappings are (start, end, offset, path, build id).
    """
    strings, locations, parts = {b"": 0}, {}, []

    def string(text):
        return strings.setdefault(text if isinstance(text, bytes) else text.encode(), len(strings))

    def location(frame):
        if frame not in locations:
            number = locations[frame] = len(locations) + 1
            if isinstance(frame, int):
                parts.append(_field(4, _numbers(number, 0, frame)))
            else:
                parts.append(_field(5, _numbers(number, string(frame), 0, string("app.rs"))))
                parts.append(_field(4, _numbers(number, 0, 0, _numbers(number, 7))))
        return locations[frame]

    for name in types:
        unit = "bytes" if name.endswith("space") else "count"
        parts.append(_field(1, _numbers(string(name), string(unit))))
    for stack, values in samples:
        fields = [_field(1, location(each)) for each in stack] + [_field(2, v) for v in values]
        parts.append(_field(2, b"".join(fields)))
    for number, (start, end, offset, path, build_id) in enumerate(mappings, 1):
        parts.append(_field(3, _numbers(number, start, end, offset, string(str(path)),
                                        string(build_id))))
    parts += [_field(6, text) for text in strings]
    parts += [_field(9, time_ms * 10**6), _field(10, duration_ms * 10**6), _field(12, period)]
    return gzip.compress(b"".join(parts), mtime=0)
