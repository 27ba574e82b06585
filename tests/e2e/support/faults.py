"""Moves a daemon's clocks and fails its calls, through tests/programs/faults.c."""
import ctypes
import mmap

from . import wire
from .programs import SANITIZER_OPTIONS, build


class Countdown(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("passing", "failing", "error")]

    def arm(self, error, after=0, times=2**62):
        self.failing = 0
        self.passing, self.error = after, error
        self.failing = times

    def disarm(self):
        """Returns whether every failure that was asked for has happened."""
        left, self.failing = self.failing, 0
        return left <= 0


class Faults(ctypes.Structure):
    _fields_ = [("wall_seconds", ctypes.c_int64), ("boot_seconds", ctypes.c_int64),
                ("writes", Countdown), ("allocations", Countdown)]

    def now_ms(self):
        return wire.now_ms() + self.wall_seconds * 1000

    def step(self, ms):
        """Sets the clock, without any time having passed."""
        self.wall_seconds += ms // 1000

    def wait(self, ms):
        self.boot_seconds += ms // 1000
        self.step(ms)

    def set_time_of_day(self, ms):
        self.step(ms - self.now_ms() % 86_400_000 + 1000)


def inject(daemon, allocations=False):
    """Call it before the daemon starts."""
    flags = ["-DFAIL_ALLOCATIONS"] if allocations else []
    path = daemon.log_path.with_name("faults")
    path.write_bytes(bytes(ctypes.sizeof(Faults)))
    daemon.own_env = {
        "FAULTS": str(path),
        "LD_PRELOAD": str(build("faults.c", "-shared", "-fPIC", *flags)),
        "ASAN_OPTIONS": SANITIZER_OPTIONS["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
    }
    with open(path, "r+b") as file:
        return Faults.from_buffer(mmap.mmap(file.fileno(), 0))


def start_at_noon(new_daemon, *options):
    daemon = new_daemon(*options)
    clock = inject(daemon)
    clock.set_time_of_day(12 * 3_600_000)
    return daemon.start(), clock
