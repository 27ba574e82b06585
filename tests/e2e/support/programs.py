"""Runs tools, and builds the programs in tests/programs."""
import fcntl
import hashlib
import re
import subprocess

from .paths import BUILD, PROGRAMS, ROOT

# A sanitizer's own default, 1, could pass for an expected failure. With the default quarantine of
# 256 MB, a fifth of the tests' time goes to faults of new pages.
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "exitcode=99:quarantine_size_mb=16",
                     "UBSAN_OPTIONS": "exitcode=99",
                     "TSAN_OPTIONS": f"suppressions={ROOT}/tests/e2e/support/tsan.supp"}


def run(*command, status=0, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    options = {"text": True, "timeout": 300, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    command = [each if isinstance(each, bytes) else str(each) for each in command]
    result = subprocess.run(command, stderr=subprocess.PIPE, **options)
    assert status in (None, result.returncode), (command, result.returncode, result.stderr)
    return result


def build(source, *flags, compiler=None):
    """Compiles a file of tests/programs, once for all tests. Copy the result before changing it."""
    path = PROGRAMS / source
    compiler = compiler or ("g++" if path.suffix == ".cpp" else "gcc")
    inputs = [path, *sorted(PROGRAMS.rglob("*.h"))]
    recipe = repr((compiler, flags, source)).encode() + b"".join(f.read_bytes() for f in inputs)
    output = BUILD / "programs" / hashlib.sha256(recipe).hexdigest()[:16] / path.stem
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(output.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            run(compiler, "-g", "-O1", "-pthread", "-D_GNU_SOURCE=1", path, *flags, "-o", output)
    return output


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def line_of(source, text):
    """The number of the one line of a program's source that holds the text."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if text in line]
    return number
