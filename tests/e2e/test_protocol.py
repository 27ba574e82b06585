"""What docs/protocol.md promises to those who write a producer."""
import re
import socket
import struct

import pytest
import xxhash

from support import wire
from support.paths import ROOT

MIB = {name: 100 + tag for tag, name in wire.NAMES.items()}


def only_row(daemon):
    (row,) = daemon.query()["rows"]
    return row


def test_the_manuals_exchange_byte_for_byte(daemon):
    exchange = re.search(r"```exchange\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)[1]
    with daemon.connect() as connection:
        for line in exchange.splitlines():
            content = bytes.fromhex(line[2:].split("   ")[0])
            if line[0] == ">":
                connection.sendall(content)
            else:
                assert connection.recv(len(content), socket.MSG_WAITALL) == content, line
        (row,) = daemon.query("--service", "api", "--label", "env=test", "--build", "b1d0")["rows"]
    assert [row[key] for key in ("allocs", "alloc_bytes", "live_objects",
                                 "live_bytes")] == [3, 1110, 1, 1000]
    known = {name: value for name, value in row["mib"].items() if value is not None}
    assert known == {"AllocCount": 3, "TotalSize": 1110, "MinSize": 10, "MaxSize": 1000}
    assert [(frame["module"], frame["address"]) for frame in row["frames"]] == [("api", "0x1187"),
                                                                                ("api", "0x1210")]


@pytest.mark.parametrize("tags",
                         [[1, 5], list(range(25, 0, -1)), [40, 5, 26, 1, 300, *range(6, 26)]],
                         ids=["fewer", "reordered", "more"])
def test_a_peer_may_have_other_fields(daemon, tags):
    sender = wire.Producer(daemon, tags=tags).connect()
    sender.stack(1, [])
    sender.report(sender.record(1, (1, 8), {**MIB, 26: 1, 40: 2**40, 300: 3}))
    sender.sync()
    mib = only_row(daemon)["mib"]
    assert [mib[name] for name in wire.FIELDS] == [100 + tag if tag in tags else None
                                                   for tag in wire.NAMES]


def test_what_a_later_release_may_add_is_skipped(daemon):
    sender = wire.Producer(daemon)
    sender.hello = wire.message(wire.HELLO, sender.hello[5:] + b"more")
    sender.connect().send(wire.message(200, b"a new message"))
    sender.send(wire.message(wire.STACK, wire.varints(1, 0, 0) + b"more"))
    sender.report(wire.section(99, b"a new section"),
                  wire.section(1, wire.varints(1, 1, 2, 64) + b"more"))
    sender.sync()
    assert only_row(daemon)["alloc_bytes"] == 64


def test_context_ids_are_as_defined(daemon):
    sender = wire.Producer(daemon).connect()
    sender.module(7, b"\x01\x02\x03")
    sender.stack(1, [(7, 0x1187), (0, 0xDEAD)], cut=True)
    sender.report(sender.record(1, (1, 8)))
    sender.sync()
    definition = b"\x01" + b"\x03\x01\x02\x03" + struct.pack("<Q", 0x1187) + bytes(9)
    assert only_row(daemon)["id"] == xxhash.xxh3_64_hexdigest(definition)


def test_large_values_survive_and_sums_saturate_all_the_way(daemon):
    sender = wire.Producer(daemon).connect()
    sender.stack(1, [])
    for _ in range(3):
        sender.report(sender.record(1, (1, 2**62),
                                    {"AllocCount": 1, "TotalSize": 2**62, "MaxSize": 5 << 30}))
        sender.sync()
    row = only_row(daemon)
    assert (row["alloc_bytes"], row["mib"]["TotalSize"]) == (2**63 - 1,) * 2
    assert row["mib"]["MaxSize"] == 5 << 30
