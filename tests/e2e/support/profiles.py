"""Profiles with chosen names, figures and times, sent over the wire."""
import hashlib
import struct

from . import wire
from .waiting import wait_for

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
TEXT_ADDRESS, FUNCTION_SIZE = 0x100000, 4096
# Without fields 2 to 4 and 20 to 25, as from a program that does not count accesses.
WITHOUT_ACCESSES = [1, *range(5, 20)]
ODD_NAMES = ["<script>alert(1)</script>", "=1+1", "a;b", "two\nlines", "\x1b[31mred", "q\"uo'te\\"]


def minutes_ago(count):
    """The start of a minute."""
    return wire.now_ms() // MINUTE * MINUTE - count * MINUTE


def seconds(time_ms):
    """A time as an option takes it."""
    return f"{time_ms / 1000:.3f}"


def mib(count, size, lifetime=1, **fields):
    """Of `count` blocks that are all alike."""
    return {
        "AllocCount": count, "TotalSize": count * size, "MinSize": size, "MaxSize": size,
        "TotalLifetime": count * lifetime, "MinLifetime": lifetime, "MaxLifetime": lifetime,
        **fields,
    }


def touched(count, size, lifetime, accesses, **fields):
    density = accesses * 100 // size * 1000 // lifetime
    return mib(count, size, lifetime, TotalAccessCount=count * accesses,
               TotalLifetimeAccessDensity=count * density, **fields)


class Binary:
    """An ELF file whose symbol table has these functions, whatever bytes their names hold."""

    def __init__(self, *functions):
        names = [name if isinstance(name, bytes) else name.encode() for name in functions]
        self.build_id = hashlib.sha1(repr(names).encode()).digest()
        self.addresses = {f: TEXT_ADDRESS + i * FUNCTION_SIZE for i, f in enumerate(functions)}
        self.content = self._elf(names)

    def _elf(self, names):
        note = struct.pack("<III4s", 4, 20, 3, b"GNU") + self.build_id
        strings, symbols = bytearray(b"\0.note.gnu.build-id\0.text\0.symtab\0.strtab\0"), bytes(24)
        for name, address in zip(names, self.addresses.values()):
            symbols += struct.pack("<IBBHQQ", len(strings), 0x12, 0, 2, address, FUNCTION_SIZE)
            strings += name + b"\0"
        body = note.ljust(40, b"\0") + symbols + strings
        body += bytes(-len(body) % 8)
        at = 64 + 56
        sections = [
            (0,) * 10,
            (1, 7, 2, at, at, len(note), 0, 0, 4, 0),
            (20, 8, 6, TEXT_ADDRESS, at, len(names) * FUNCTION_SIZE, 0, 0, 16, 0),
            (26, 2, 0, 0, at + 40, len(symbols), 4, 1, 8, 24),
            (34, 3, 0, 0, at + 40 + len(symbols), len(strings), 0, 0, 1, 0),
        ]
        return b"".join([
            struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, at + len(body), 0,
                        64, 56, 1, 64, len(sections), 4),
            struct.pack("<IIQQQQQQ", 4, 4, at, at, at, len(note), len(note), 4),
            body, *(struct.pack("<IIQQQQIIQQ", *section) for section in sections),
        ])

    def frame(self, name):
        """A name that ends in +N is N bytes into its function."""
        if name in self.addresses:
            return self.addresses[name]
        function, offset = name.rsplit("+", 1)
        return self.addresses[function] + int(offset)


class Process(wire.Producer):
    """Runs a Binary. Stacks are tuples of its functions' names, innermost first."""

    def __init__(self, daemon, binary, service="test", symbols=True, **options):
        options = {"tags": WITHOUT_ACCESSES, "started_ms": minutes_ago(1), **options}
        super().__init__(daemon, service, build_id=binary.build_id, **options)
        self.binary, self.stacks = binary, {}
        path = daemon.state_dir.parent / binary.build_id.hex()
        if not path.exists():
            path.write_bytes(binary.content)
        self.connect().module(1, binary.build_id, "/bin/app", path if symbols else None)

    def at(self, stack, cut=False, **parts):
        """A record, for report()."""
        stack = stack if isinstance(stack, tuple) else (stack,)
        if stack not in self.stacks:
            self.stacks[stack] = len(self.stacks) + 1
            self.stack(self.stacks[stack], [(1, self.binary.frame(f)) for f in stack], cut)
        return self.record(self.stacks[stack], **parts)

    def churn(self, stack, count, size, lifetime=1, **options):
        """A record of blocks that were allocated and freed."""
        return self.at(stack, allocated=(count, count * size), freed=mib(count, size, lifetime),
                       **options)

    def peak(self, time_ms, **held):
        """The records of a day's highest peak, with the bytes that each callee of main held."""
        for function in held:
            self.at((function, "main"))
        return [wire.peak(time_ms, sum(held.values()), 2),
                *(wire.peak(time_ms, size, 3, self.stacks[function, "main"])
                  for function, size in held.items())]

    def store(self, *sections, time_ms=None):
        self.report(*sections, time_ms=time_ms)
        self.sync()
        return self


def settle(daemon):
    """Waits until every stored address has been looked up."""
    wait_for(lambda: not daemon.json("status")["stored"]["pending_addresses"], timeout=600)


def sites(answer, key="alloc_bytes"):
    """The rows as (innermost function or key, figure), in their order."""
    return [(row["key"] if "key" in row else row["frames"][0]["function"], row[key])
            for row in answer["rows"]]
