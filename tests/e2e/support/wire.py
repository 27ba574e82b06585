"""A producer written from docs/protocol.md, which shares no code with the product."""
import os
import socket
import struct
import time

HELLO, MODULE, FILE, STACK, BATCH, SYNC = range(1, 7)
WELCOME, ACK, SYNCED, ERROR = range(64, 68)
RUNNING, GOODBYE, EXEC = range(3)

FIELDS = """AllocCount TotalAccessCount MinAccessCount MaxAccessCount TotalSize MinSize MaxSize
    AllocTimestamp DeallocTimestamp TotalLifetime MinLifetime MaxLifetime AllocCpuId DeallocCpuId
    NumMigratedCpu NumLifetimeOverlaps NumSameAllocCpu NumSameDeallocCpu DataTypeId
    TotalAccessDensity MinAccessDensity MaxAccessDensity TotalLifetimeAccessDensity
    MinLifetimeAccessDensity MaxLifetimeAccessDensity""".split()
NAMES = dict(enumerate(FIELDS, 1))


def now_ms():
    return time.time_ns() // 10**6


def varints(*values):
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def read_varints(payload):
    values, value, shift = [], 0, 0
    for byte in payload:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            values.append(value)
            value = shift = 0
    return values


def optional(value):
    return varints(0 if value is None else value + 1)


def sized(content):
    content = content.encode() if isinstance(content, str) else content
    return varints(len(content)) + content


def message(kind, payload=b""):
    return struct.pack("<IB", len(payload), kind) + payload


def section(tag, content):
    return varints(tag) + sized(content)


def status(ending=RUNNING, exit_status=None, dropped=0):
    return section(2, varints(ending) + optional(exit_status) + varints(dropped))


def receive(connection):
    """The next message as (type, payload), or None at the end."""
    content, size = b"", 0
    while len(content) < 5 + size:
        try:
            more = connection.recv(5 + size - len(content))
        except ConnectionResetError:
            more = b""
        if not more:
            return None
        content += more
        if len(content) >= 4:
            (size,) = struct.unpack_from("<I", content)
    return content[4], content[5:]


class Producer:
    """One process. MIBs are dicts by field name, with an optional "histogram"."""

    def __init__(self, daemon, service="test", labels=None, build_id=b"\xb1" * 20, tags=NAMES,
                 sample_bytes=0, histograms=False, flags=0, started_ms=0, program="/bin/test"):
        self.daemon = daemon
        self.tags, self.sample_bytes, self.histograms = list(tags), sample_bytes, histograms
        self.process_id = os.urandom(16)
        self.number = 0
        labels = labels or {}
        self.hello = message(HELLO, b"".join([
            b"MEMPROFD", varints(1), self.process_id, varints(started_ms),
            sized(service), sized(program), sized(build_id), varints(len(labels)),
            *(sized(key) + sized(value) for key, value in labels.items()),
            varints(sample_bytes, flags | histograms, len(self.tags), *self.tags),
        ]))

    def connect(self):
        """Greets, and keeps the last committed batch's number in `committed`."""
        self.socket = self.daemon.connect()
        self.send(self.hello)
        kind, payload = receive(self.socket)
        assert kind == WELCOME, payload
        self.committed = read_varints(payload)[1]
        return self

    def close(self):
        self.socket.close()

    def send(self, content):
        self.socket.sendall(content)

    def module(self, number, build_id, path="/bin/test", file=None):
        self.send(message(MODULE, varints(number) + sized(build_id) + sized(path)))
        if file:
            with open(file, "rb") as opened:
                socket.send_fds(self.socket, [message(FILE, varints(number))], [opened.fileno()])

    def stack(self, number, frames, cut=False):
        """`frames` are (module, address) pairs."""
        pairs = (value for frame in frames for value in frame)
        self.send(message(STACK, varints(number, cut, len(frames), *pairs)))

    def _tally(self, count, size, samples=None, count_variance=0, bytes_variance=0):
        if not self.sample_bytes:
            return varints(count, size)
        samples = count if samples is None else samples
        return varints(count, size, samples) + struct.pack("<dd", count_variance, bytes_variance)

    def _mib(self, mib):
        content = b"".join(optional(mib.get(NAMES.get(tag, tag))) for tag in self.tags)
        buckets = mib.get("histogram", [])
        return content + (varints(len(buckets), *buckets) if self.histograms else b"")

    def record(self, stack, allocated=None, freed=None, live=None, held=None):
        """`allocated` and `live` are (count, bytes), and then samples and variances if sampled."""
        parts = (allocated is not None) | (freed is not None) << 1 | (live is not None) << 2
        content = varints(stack, parts)
        content += self._tally(*allocated) if allocated is not None else b""
        content += self._mib(freed) if freed is not None else b""
        content += self._tally(*live) if live is not None else b""
        if live and live[0]:
            content += self._mib(held or {"AllocCount": live[0], "TotalSize": live[1]})
        return section(1, content)

    def batch(self, *sections, time_ms=None):
        """Numbers a batch and returns its message, unsent."""
        self.number += 1
        time_ms = now_ms() if time_ms is None else time_ms
        return message(BATCH, varints(self.number, time_ms) + b"".join(sections))

    def report(self, *sections, time_ms=None):
        self.send(self.batch(*sections, time_ms=time_ms))

    def sync(self):
        """Waits until all is stored."""
        self.send(message(SYNC))
        while (reply := receive(self.socket))[0] != SYNCED:
            assert reply[0] != ERROR, reply

    def refusal(self):
        """Waits for the daemon to hang up, and returns its reason."""
        while (reply := receive(self.socket))[0] != ERROR:
            pass
        assert receive(self.socket) is None
        return reply[1][1:].decode()
