"""Made-up traffic whose totals are easy to know: the blocks of stack N have N bytes."""
import functools
import os
import socket

from . import wire

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def freed(count, size):
    """The time and the CPU are scattered, since a row takes no room for what can be predicted."""
    return {"AllocCount": count, "TotalSize": count * size, "MinSize": size, "MaxSize": size,
            "AllocTimestamp": size * 618_033_989 % 10**9, "AllocCpuId": size * 617 % 1000}


@functools.cache
def stacks(numbers, depth=1):
    return b"".join(
        wire.message(wire.STACK, wire.varints(n, 0, depth, *[1, n] * depth)) for n in numbers)


@functools.cache
def records(numbers, count, live):
    record = wire.Producer(None).record
    return b"".join(record(n, (count, count * n), freed(count, n),
                           None if live is None else (live, live * n)) for n in numbers)


class Sender(wire.Producer):
    """Defines its stacks on each connection, and knows the totals of all that it has numbered."""

    def __init__(self, daemon, contexts=3, depth=1, build_id=b"\xb1" * 20, **options):
        super().__init__(daemon, build_id=build_id, **options)
        self.numbers, self.depth, self.build_id = range(1, contexts + 1), depth, build_id
        self.allocs = self.alloc_bytes = 0

    def connect(self):
        return super().connect().define()

    def define(self):
        self.module(1, self.build_id)
        self.send(stacks(self.numbers, self.depth))
        return self

    def numbered(self, count=1, live=None, ending=None, time_ms=None):
        """A batch in which every stack allocates and frees `count` blocks, and holds `live`."""
        self.allocs += count * len(self.numbers)
        self.alloc_bytes += count * sum(self.numbers)
        status = b"" if ending is None else wire.status(ending, 0)
        return self.batch(records(self.numbers, count, live), status, time_ms=time_ms)

    def store(self, *arguments, **options):
        self.send(self.numbered(*arguments, **options))
        self.sync()
        return self

    def acknowledged(self):
        """Waits for the acknowledgement of the last batch. False if the daemon hangs up first."""
        while reply := wire.receive(self.socket):
            if reply == (wire.ACK, wire.varints(self.number)):
                return True
        return False


def totals(daemon, *filters):
    total = daemon.json("query", *filters)["total"]
    return total["allocs"], total["alloc_bytes"]


def sent_by(*senders):
    return sum(each.allocs for each in senders), sum(each.alloc_bytes for each in senders)


def stored(daemon, resolution=2):
    """The totals of one resolution's rows, read without the daemon."""
    return daemon.sql("SELECT coalesce(sum(allocs), 0), coalesce(sum(alloc_bytes), 0) FROM windows"
                      " WHERE resolution = ?", resolution)[0]


def count(daemon, table):
    return daemon.sql(f"SELECT count(*) FROM {table}")[0][0]


def used_bytes(daemon):
    [(used,)] = daemon.sql("SELECT (page_count - freelist_count) * page_size"
                           " FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
    return used


def has_reply(connection):
    timeout = connection.gettimeout()
    connection.setblocking(False)
    try:
        return bool(connection.recv(1, socket.MSG_PEEK))
    except BlockingIOError:
        return False
    finally:
        connection.settimeout(timeout)


class AsUser:
    """Stands in for a daemon, and connects to it as another user. It takes root."""

    def __init__(self, daemon, uid):
        self.daemon, self.uid = daemon, uid

    def connect(self):
        os.seteuid(self.uid)
        try:
            return self.daemon.connect()
        finally:
            os.seteuid(0)
