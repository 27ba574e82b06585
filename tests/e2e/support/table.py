"""A shared table written from docs/protocol.md, which shares no code with the product."""
import fcntl
import mmap
import os
import socket
import struct

from . import wire

HELLO, MODULE, CONTEXT, CALLS = range(1, 5)
HEADER_BYTES, FIGURES_BYTES = 192, 336
USED, CHANGED_MS, EDITION, RECEIPT = 24, 56, 88, 128
SAMPLED_TAGS = [1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19]


def checksum(words):
    return sum(word * pow(0x9E3779B97F4A7C15, place, 1 << 64) for place, word in
               enumerate(struct.unpack(f"<{len(words) // 8}Q", words), 1)) % (1 << 64)


def figures(changes, allocated, live=0, size=100, extremes=None, more=b""):
    """Blocks of one size. `extremes` are three of (first, least size, greatest size)."""
    def tally(count):
        return struct.pack("<qqqdd", count, count * size, count, 0, 0)

    words = b"".join([
        struct.pack("<q", changes), tally(allocated), tally(live), bytes(64),
        *(struct.pack("<5q", *each, 0, 0) for each in extremes or [(0, size, size)] * 3),
        struct.pack("<7q", 0, 0, 0, size, size, 0, 0), more])
    return struct.pack("<Q", checksum(words)) + words


class Table:
    """This process stands for the profiled one. Unmapping the table stands for its death."""

    def __init__(self, daemon, service="test", interval_ms=1, figures_bytes=FIGURES_BYTES,
                 size=1 << 20, seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW):
        self.producer = wire.Producer(daemon, service, tags=SAMPLED_TAGS, started_ms=wire.now_ms())
        self.fd = os.memfd_create("table", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)
        os.ftruncate(self.fd, size)
        self.bytes = mmap.mmap(self.fd, size)
        fcntl.fcntl(self.fd, fcntl.F_ADD_SEALS, seals)
        self.used, self.figures_bytes, self.changes = HEADER_BYTES, figures_bytes, 0
        struct.pack_into("<8s4I11q", self.bytes, 0, b"MEMPROFT", 1, HEADER_BYTES, figures_bytes, 0,
                         self.used, interval_ms, 0, wire.now_ms(), 0, 0, 0, -1, 0, 0, -1)
        self.append(HELLO, self.producer.hello)
        self.append(MODULE, wire.message(
            wire.MODULE, wire.varints(1) + wire.sized(b"\xb1" * 20) + wire.sized("/bin/test")))

    def append(self, kind, content):
        """Returns where the content lies."""
        start, size = self.used, -(-(8 + len(content)) // 64) * 64
        self.bytes[start:start + 8 + len(content)] = struct.pack("<II", size, kind) + content
        self.used += size
        struct.pack_into("<q", self.bytes, USED, self.used)
        return start + 8

    def context(self, address):
        """Returns where its two copies of the figures lie."""
        return 8 + self.append(CONTEXT, struct.pack("<II", 1, 0) + bytes(2 * self.figures_bytes) +
                               struct.pack("<Q", 1 << 48 | address))

    def write(self, context, copy, content):
        start = context + copy * self.figures_bytes
        self.bytes[start:start + len(content)] = content
        self.changes += 1
        struct.pack_into("<q", self.bytes, CHANGED_MS, self.changes)

    def receipt(self):
        return struct.unpack_from("<4q", self.bytes, RECEIPT)

    def offer(self, fd=None):
        """Returns the producer, which is still connected."""
        self.producer.connect()
        socket.send_fds(self.producer.socket, [wire.message(wire.TABLE)],
                        [self.fd if fd is None else fd])
        return self.producer

    def hand_over(self):
        self.offer().sync()
        self.producer.close()
        return self

    def die(self):
        self.bytes.close()
        os.close(self.fd)
