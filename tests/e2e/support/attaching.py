"""Programs that run without the profiler, for it to attach to."""
import contextlib

from .paths import IS_X86
from .runtime import build_plain, started


def program(*flags):
    wide = ["-mavx"] if IS_X86 else []
    return build_plain("attached.cpp", *wide, *flags)


@contextlib.contextmanager
def running(*command, **options):
    """The process has printed its first line, which is its `stage`."""
    with started(*command, **options) as process:
        process.stage = process.stdout.readline().decode().strip()
        assert process.stage
        yield process
